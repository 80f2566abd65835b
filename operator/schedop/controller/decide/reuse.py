"""Whether a stored revision already is what a spec asks for. A new operator's way of rendering must roll nothing."""

from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.problems.problem import FieldPath
from schedop.resources.outdated import outdated_fields, written_for
from schedop.resources.revision import Revision, fingerprint
from schedop.schedulers.base import Installation
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from schedop.state.history import RevisionRecord


class Revalidation(NamedTuple):
    """A stored revision's input, validated again."""

    # None if today's code finds an error in the input.
    fingerprint: str | None
    # The fields that today's code would render otherwise.
    outdated: list[FieldPath]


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
    if not validated.is_runnable:
        return Revalidation(None, [])
    return Revalidation(fingerprint(validated), outdated_fields(revision, Revision.render(validated)))


def is_equivalent(today: Revalidation, wanted_fingerprint: str, *, has_run: bool) -> bool:
    """Return whether a stored revision means the same as the wanted spec. Only one that has run may be outdated."""
    return today.fingerprint == wanted_fingerprint and (has_run or not today.outdated)


def spells_out(outdated: list[FieldPath], stored_spec: Object, wanted_spec: Object) -> bool:
    """Return whether an edit sets an outdated field to today's default. The user then expects that value at once."""
    return any(written_for(stored_spec, field) != written_for(wanted_spec, field) for field in outdated)
