"""Fields that today's schedop renders otherwise. They reach a running scheduler only with its next rollout."""

from collections.abc import Iterator
from typing import Any

from schedop.api import names
from schedop.gojson.values import Object, dig
from schedop.gojson.yaml_reader import read_documents
from schedop.problems.problem import ROOT, FieldPath
from schedop.resources.revision import Revision


def outdated_fields(stored: Revision, today: Revision) -> list[FieldPath]:
    """Return the fields in which two renderings of the same spec differ."""
    if stored.id == today.id:
        return []
    return list(_differences(_comparable(stored), _comparable(today), ROOT))


def written_for(spec: Object, field: FieldPath) -> Any:
    """Return the part of a spec in which a user would set one of the `outdated_fields`."""
    if field[0] == "config":
        return dig(spec, *field[:2])
    in_template = dig(spec, "workload", "podTemplate", *field[1:3])
    return (in_template, dig(spec, "workload", "resources")) if "resources" in field else in_template


def _comparable(revision: Revision) -> Object:
    """Return the revision's config and Pod without their hashes, which differ whenever anything differs."""
    template = revision.template
    labels = template["metadata"]["labels"] | {names.REVISION_LABEL: ""}
    volumes = [volume for volume in template["spec"]["volumes"] if dig(volume, "name") != names.CONFIG_VOLUME]
    pod = {"metadata": template["metadata"] | {"labels": labels}, "spec": template["spec"] | {"volumes": volumes}}
    return {"config": read_documents(revision.config_text.encode())[0].value, "pod": pod}


def _differences(old: Any, new: Any, at: FieldPath) -> Iterator[FieldPath]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), at / key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, at / index)
    else:
        yield at
