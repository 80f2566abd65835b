"""Which proxy leads to the API server, by the rules of Go's HTTP client."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from schedop.problems.errors import InputError


def proxy_for(server: str, configured: str | None, environment: Mapping[str, str]) -> str | None:
    """Return the proxy for a server. `configured` is the kubeconfig's `proxy-url`, which no variable overrides."""
    url = urlsplit(server)

    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    exemptions = ["127.0.0.0/8", "::1", *variable("no_proxy").lower().split(",")]
    is_exempt = host == "localhost" or any(_exempts(entry.strip(), host, port) for entry in exemptions)
    proxy = configured or ("" if is_exempt else variable(f"{url.scheme}_proxy"))
    if not proxy:
        return None
    scheme, has_scheme, _ = proxy.partition("://")
    if has_scheme and scheme not in ("http", "https"):
        way_round = "run `kubectl proxy` and point a kubeconfig at that"
        raise InputError(f"the cluster's proxy speaks {scheme}, and schedop only http and https; {way_round}")
    return proxy if has_scheme else f"http://{proxy}"


def _exempts(entry: str, host: str, port: int) -> bool:
    """Return whether an entry of NO_PROXY matches. An entry is `*`, a network, or a domain with an optional port."""
    if entry == "*":
        return True
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        name = entry.removesuffix(f":{port}").removeprefix("*").strip("[]")
        return bool(name) and (host == name or host.endswith("." + name.removeprefix(".")))
