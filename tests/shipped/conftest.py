import pytest

from tests.shipped import image
from tests.support.harness import ROOT


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    if cause := image.why_namespaces_fail():
        pytest.skip(f"private namespaces are forbidden here: {cause}")
    return image.build(ROOT, tmp_path_factory.mktemp("image"))
