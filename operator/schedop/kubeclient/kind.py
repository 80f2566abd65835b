"""A kind of object, and which of its objects are meant."""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    group: str
    version: str
    plural: str
    namespace: str | None = None
    selector: str = ""
    field_selector: str = ""
    # For objects that anyone can create: a TypedDict with the only fields that are read of an oversized object.
    outline: type | None = None

    def where(self, fields: str) -> "Kind":
        return self._replace(field_selector=f"{self.field_selector},{fields}".removeprefix(","))

    def only(self, name: str) -> "Kind":
        """Select the object of that name, whatever labels it has."""
        return self._replace(selector="").where(f"metadata.name={name}")

    @property
    def selection(self) -> dict[str, str]:
        return {"labelSelector": self.selector, "fieldSelector": self.field_selector}

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".removeprefix("/")

    def path(self, name: str = "") -> str:
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"/{'apis' if self.group else 'api'}/{self.api_version}{scope}/{self.plural}/{name}".removesuffix("/")
