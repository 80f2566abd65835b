"""Whether a stored revision already is what a spec asks for. A new operator's way of rendering must roll nothing."""

from typing import NamedTuple

from schedop.resources.corrections import Correction, corrections_for, outdated_fields
from schedop.resources.revision import Revision, fingerprint
from schedop.schedulers.base import Installation
from schedop.schedulers.release import Release
from schedop.schedulers.validation import ValidatedSpec, validate_spec
from schedop.state.history import RevisionRecord


class EffectiveSpec(NamedTuple):
    """What an input amounts to under today's code."""

    fingerprint: str
    corrections: frozenset[Correction]

    @classmethod
    def of(cls, validated: ValidatedSpec) -> "EffectiveSpec":
        return cls(fingerprint(validated), frozenset(corrections_for(validated)))


class Revalidation(NamedTuple):
    """A stored revision's input, validated again."""

    meaning: EffectiveSpec | None
    # The fields that today's code would render otherwise.
    outdated: list[str]


def follows_as_before(stored: RevisionRecord, wanted: RevisionRecord) -> bool:
    """Return whether both revisions follow the same minor of the cluster without naming a version.

    If their releases differ all the same, the cause is only a newer default of schedop.
    """
    same_minor = stored.choice.cluster_minor == wanted.choice.cluster_minor
    return same_minor and not stored.choice.wanted and not wanted.choice.wanted


def revalidate(
    name: str, stored: RevisionRecord, wanted: RevisionRecord, cluster: Release, api_groups: frozenset[str]
) -> Revalidation:
    revision = stored.revision
    spec = revision.spec | {"version": "" if follows_as_before(stored, wanted) else revision.release}
    validated = validate_spec(name, spec, cluster, stored.choice, Installation(revision.defaults, api_groups))
    if not validated.valid:
        return Revalidation(None, [])
    return Revalidation(EffectiveSpec.of(validated), outdated_fields(revision, Revision.render(validated)))


def is_equivalent(stored: Revalidation, wanted: EffectiveSpec, *, has_run: bool) -> bool:
    if stored.meaning is None or stored.meaning.fingerprint != wanted.fingerprint:
        return False
    if not stored.outdated:
        return True
    # Only a running revision is spared a rollout. A spec that spells out a corrected default gets the default now.
    return has_run and stored.meaning.corrections <= wanted.corrections
