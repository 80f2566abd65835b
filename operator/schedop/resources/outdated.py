"""Defaults that a later schedop corrected. They reach a running scheduler only with its next rollout."""

from collections.abc import Iterator
from enum import Enum
from typing import Any

from schedop.api import names
from schedop.api.profile import KAI, SCHEDULER_PLUGINS
from schedop.gojson.values import Object, dig, map_at
from schedop.gojson.yaml_reader import read_documents
from schedop.problems.problem import ROOT, FieldPath
from schedop.resources.revision import Revision
from schedop.schedulers.release import Release
from schedop.schedulers.validation import ValidatedSpec


class Correction(Enum):
    """What changed since schedop 0.1.0, for the commands that cannot see the stored revision."""

    LINUX_NODES = "a node selector for Linux"
    KAI_PLUGINS = "the plugins of KAI's own operator, which adds podaffinity"
    KAI_REQUESTS = "requests of 250m CPU and 512Mi memory"
    PLUGINS_COMMAND = "the command /bin/kube-scheduler"


def corrections_for(validated: ValidatedSpec) -> list[Correction]:
    """Return the changed defaults that affect this spec, because the spec does not set those fields."""
    spec, is_kai = validated.spec, validated.scheduler.name == KAI
    is_v029 = validated.scheduler.name == SCHEDULER_PLUGINS and validated.release.minor == 29
    applies = {
        Correction.LINUX_NODES: names.OS_LABEL not in map_at(spec.workload.pod_template, "spec", "nodeSelector"),
        Correction.KAI_PLUGINS: is_kai and validated.is_known and not spec.config.get("tiers"),
        Correction.KAI_REQUESTS: is_kai and not spec.workload.resources,
        Correction.PLUGINS_COMMAND: is_v029 and validated.release != Release(0, 29, 7),
    }
    return [correction for correction, holds in applies.items() if holds]


def outdated_fields(stored: Revision, today: Revision) -> list[str]:
    """Return the fields in which two renderings of the same spec differ."""
    if stored.id == today.id:
        return []
    return [str(path) for path in _differences(_comparable(stored), _comparable(today), ROOT)]


def _comparable(revision: Revision) -> Object:
    """Return the revision's config and Pod without their hashes, which differ whenever anything differs."""
    template = revision.template
    labels = template["metadata"]["labels"] | {names.REVISION_LABEL: ""}
    volumes = [each for each in template["spec"]["volumes"] if dig(each, "name") != names.CONFIG_VOLUME]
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
