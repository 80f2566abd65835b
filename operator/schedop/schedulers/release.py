"""Release numbers."""

import re
from typing import NamedTuple

from schedop.gojson.values import Object

_RELEASE = re.compile(r"v?([0-9]{1,3})\.([0-9]{1,3})(?:\.([0-9]{1,4})([-+][-+.A-Za-z0-9]{1,80})?)?")


class Release(NamedTuple):
    major: int
    minor: int
    patch: int | None = None
    suffix: str = ""

    @classmethod
    def parse(cls, text: str) -> "Release | None":
        """Parse 1.34, v1.34.3 and vendors' forms such as v1.31.2-eks-7f9249a."""
        found = _RELEASE.fullmatch(text)
        return found and cls(int(found[1]), int(found[2]), found[3] and int(found[3]), found[4] or "")  # type: ignore[arg-type]

    def upstream(self) -> "Release":
        """Return the release without a vendor's suffix, for which upstream's registry has no image."""
        return self if re.fullmatch(r"-(alpha|beta|rc)\.[0-9]+", self.suffix) else self._replace(suffix="")

    @property
    def series(self) -> str:
        return f"{self.major}.{self.minor}"

    def __str__(self) -> str:
        return f"v{self.series}" if self.patch is None else f"v{self.series}.{self.patch}{self.suffix}"


def served_release(version: Object) -> Release | None:
    """Return the release from /version. From 1.33, an API server can emulate an earlier minor than its binary's."""
    binary = Release.parse(str(version.get("gitVersion")))
    emulated = str(version.get("emulationMinor")).removesuffix("+")
    if binary and emulated.isdecimal() and int(emulated) != binary.minor:
        return Release(binary.major, int(emulated))
    return binary
