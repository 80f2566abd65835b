"""A revision: an accepted input with the objects it was rendered to. Repairs use these, never today's code."""

import json
from functools import lru_cache
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from schedop.api import names
from schedop.api.defaults import NO_DEFAULTS, SchedulerDefaults
from schedop.gojson.values import Object, dig
from schedop.resources import objects
from schedop.resources.merge import merged
from schedop.schedulers.base import LEASE_NAME, UniqueName
from schedop.schedulers.validation import ValidatedSpec

# The format of a ControllerRevision's `data`. A change needs a migration in `Revision.load`.
FORMAT = 1


class Revision(NamedTuple):
    id: str
    scheduler: str
    release: str
    image: str
    spec: Object
    config_map: Object
    deployment: Object
    service: Object
    defaults: SchedulerDefaults = NO_DEFAULTS

    @classmethod
    def render(cls, validated: ValidatedSpec) -> "Revision":
        config_map = objects.config_map(validated)
        template = objects.pod_template(validated, config_map["metadata"]["name"])
        identity = objects.content_hash(template)
        template = merged(template, {"metadata": {"labels": {names.REVISION_LABEL: identity}}})
        spec = validated.spec.model_dump(by_alias=True, exclude_defaults=True, exclude={"rollout", "route"})
        deployment = objects.deployment(validated.name, template)
        what = validated.scheduler.name, str(validated.release), validated.image
        return cls(
            identity, *what, spec, config_map, deployment, objects.service(validated), validated.installation.defaults
        )

    @classmethod
    def load(cls, data: Object) -> "Revision":
        if data.get("format") != FORMAT:
            raise ValueError(f"it has the format {data.get('format')}, and this release reads {FORMAT}")
        return _parsed(data["json"], data.get("defaults"))

    def dump(self) -> Object:
        """Return the ControllerRevision's data."""
        fields = self._asdict()
        defaults = fields.pop("defaults")
        data = {"format": FORMAT, "json": _as_one_string(fields)}
        return data if defaults == NO_DEFAULTS else data | {"defaults": _as_one_string(defaults._asdict())}

    @property
    def template(self) -> Object:
        template: Object = self.deployment["spec"]["template"]
        return template

    @property
    def config_map_name(self) -> str:
        return str(self.config_map["metadata"]["name"])

    @property
    def config_text(self) -> str:
        return str(self.config_map["data"][names.CONFIG_KEY])

    @property
    def unique_names(self) -> tuple[UniqueName, ...]:
        return unique_names_in(self.template)

    @property
    def account(self) -> str:
        return str(dig(self.template, "spec", "serviceAccountName") or "default")

    def scaled(self, replicas: int, restarted_at: str | None = None) -> Object:
        """Return the Deployment with its replicas.

        The annotation of `kubectl rollout restart` is kept, because its removal would roll the Pods again.
        """
        restart = {"metadata": {"annotations": {names.RESTARTED_ANNOTATION: restarted_at}}}
        deployment: Object = merged(self.deployment, {"spec": {"replicas": replicas, "template": restart}})
        return deployment

    def children(self, profile: str, replicas: int) -> list[Object]:
        budget = [objects.disruption_budget(profile)] if replicas > 1 else []
        return [self.config_map, self.scaled(replicas), self.service, *budget]


def fingerprint(validated: ValidatedSpec) -> str:
    """Return a hash that is equal for two specs whose schedulers behave alike, and so need no rollout."""
    return objects.content_hash([validated.runtime.meaning, objects.pod_template(validated, "")])


class _StoredData(BaseModel):
    """The JSON in a ControllerRevision's data."""

    model_config = ConfigDict(defer_build=True)

    id: str
    scheduler: str
    release: str
    image: str
    spec: Object
    config_map: Object
    deployment: Object
    service: Object


class _StoredDefaults(BaseModel):
    model_config = ConfigDict(defer_build=True)

    registry_mirror: str = ""
    pod_spec: Object = {}


@lru_cache(maxsize=64)  # Revisions never change, and one reconcile reads them several times.
def _parsed(text: str, defaults: str | None) -> Revision:
    data = _StoredData.model_validate(json.loads(text))
    stored_defaults = _StoredDefaults.model_validate(json.loads(defaults or "{}"))
    return Revision(**dict(data), defaults=SchedulerDefaults(**dict(stored_defaults)))


def _as_one_string(value: Object) -> str:
    """Encode a value as text that Go re-encodes unchanged.

    The server compares `data` byte by byte on updates.
    """
    text = json.dumps(value, separators=(",", ":"))
    for character in "<>&":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return text


def unique_names_in(annotated: Object) -> tuple[UniqueName, ...]:
    try:
        listed = json.loads(dig(annotated, "metadata", "annotations", names.UNIQUE_NAMES_ANNOTATION))
        return tuple(
            UniqueName(str(kind), str(name), None if partition is None else str(partition))
            for kind, name, partition in listed
        )
    except (TypeError, ValueError):
        return ()  # Someone else has written the annotation.


def lease_of(unique_names: tuple[UniqueName, ...]) -> str:
    return next((unique.name for unique in unique_names if unique.kind == LEASE_NAME), "")
