"""Which proxy is used, by the rules that kubectl follows."""

import pytest

from schedop.kubeclient.proxies import proxy_for
from schedop.problems.errors import InputError
from tests.support.offline import table

PROXY, SERVER = "http://proxy.example:3128", "https://api.corp.example:6443"
CASES = {
    "the variable applies": (SERVER, "", PROXY),
    "never on loopback": ("https://127.0.0.1:6443", "", None),
    "nor for localhost": ("https://localhost", "", None),
    "only for its scheme": ("http://api.corp.example", "", None),
    "a domain covers its hosts": (SERVER, "other, corp.example", None),
    "with a dot too": (SERVER, ".corp.example", None),
    "but no mere suffix": (SERVER, "orp.example", PROXY),
    "a port must match": (SERVER, "api.corp.example:443", PROXY),
    "and then exempts": (SERVER, "api.corp.example:6443", None),
    "a network": ("https://192.0.2.7", "192.0.2.0/24", None),
    "another network": ("https://192.0.2.7", "198.51.100.0/24", PROXY),
    "everything": (SERVER, "*", None),
}


@pytest.mark.parametrize(("server", "exempt", "expected"), **table(CASES))
def test_the_variables(server, exempt, expected):
    assert proxy_for(server, None, {"HTTPS_PROXY": "proxy.example:3128", "no_proxy": exempt}) == expected


def test_the_kubeconfigs_proxy_wins():
    assert proxy_for(SERVER, PROXY, {"HTTPS_PROXY": "http://other.example", "NO_PROXY": "*"}) == PROXY


def test_socks_is_refused_by_name():
    with pytest.raises(InputError, match="speaks socks5"):
        proxy_for(SERVER, "socks5://user:secret@proxy.example", {})
