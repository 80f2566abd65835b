"""An object's metadata, as far as a controller reads it."""

import json
from datetime import datetime
from typing import NamedTuple, Self

from schedop.gojson.values import Object, list_at

# What others may have added, and an update must not take away.
_CARRIED_OVER = ("labels", "annotations", "finalizers", "ownerReferences")


class Owner(NamedTuple):
    kind: str
    name: str
    uid: str


class Meta(NamedTuple):
    name: str
    uid: str
    version: int = 0
    generation: int = 0
    created: float = 0
    is_deleting: bool = False
    owner: Owner | None = None
    # As JSON, which takes a fifth of the memory of its dicts.
    carried_over: str = "{}"

    @classmethod
    def of(cls, raw: Object, *, for_updates: bool = False) -> Self:
        metadata = raw["metadata"]
        controllers = (reference for reference in metadata.get("ownerReferences", ()) if reference.get("controller"))
        owner = next(controllers, None)
        carried_over = {key: metadata[key] for key in _CARRIED_OVER if key in metadata}
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            version=version_of(raw),
            generation=metadata.get("generation", 0),
            created=datetime.fromisoformat(metadata["creationTimestamp"]).timestamp(),
            is_deleting="deletionTimestamp" in metadata,
            owner=Owner(owner["kind"], owner["name"], owner["uid"]) if owner else None,
            carried_over=json.dumps(carried_over) if for_updates else "{}",
        )

    @property
    def preconditions(self) -> Object:
        """Return the preconditions that make a write fail if the object has changed since it was read."""
        return {"uid": self.uid, "resourceVersion": str(self.version)}

    def for_update(self) -> Object:
        return {"name": self.name, **self.preconditions, **json.loads(self.carried_over)}


def version_of(raw: Object) -> int:
    return int(raw["metadata"]["resourceVersion"])


def condition(raw: Object, kind: str) -> Object:
    return next((entry for entry in list_at(raw, "status", "conditions") if entry["type"] == kind), {})
