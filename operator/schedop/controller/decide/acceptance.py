"""Whether a spec may become a profile's target, as far as that needs no request."""

from collections.abc import Mapping
from typing import NamedTuple

from schedop.api import names
from schedop.api.route import Route
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.reuse import Revalidation, follows_as_before, is_equivalent, spells_out
from schedop.gojson.values import Object
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, error, warning
from schedop.resources.limits import size_problems
from schedop.resources.revision import Revision, fingerprint
from schedop.schedulers.base import Dependency, Installation, OtherOperator, Permission
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from schedop.schedulers.version_choice import ReleaseChoice
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import Phase, ProofOutcome, RolloutPolicy


class Dependencies(NamedTuple):
    """What the cluster must have, or not have, for the scheduler to work."""

    account: str
    dependencies: tuple[Dependency, ...]
    rights: tuple[Permission, ...]
    rights_remedy: str
    borrows_rights: bool
    other_operator: OtherOperator | None


class RenderedSpec(NamedTuple):
    """One generation of a spec, validated and rendered."""

    problems: ProblemList
    record: RevisionRecord
    fingerprint: str
    needs: Dependencies
    # The spec is sound enough for a dry run of its Pod template.
    needs_dry_run: bool
    ignored_warnings: tuple[str, ...]
    route: Route | None


def candidate_for(
    name: str, spec: Object, cluster: Release, installation: Installation, earlier: ReleaseChoice | None
) -> RenderedSpec:
    validated = usable = validate_spec(name, spec, cluster, earlier, installation)
    workload, runtime = validated.spec.workload, validated.runtime
    # Beside other errors, the Pod template is still tried on the server, so that all mistakes come at once.
    is_workload_sound = not any(
        problem.is_error and problem.field.is_within(SPEC / "workload") for problem in validated.problems
    )
    is_fit = validated.valid or (is_workload_sound and bool(workload.pod_template or workload.resources))
    if not validated.valid:
        usable = validate_spec(name, {"workload": spec["workload"]} if is_fit else {}, cluster, None, installation)
    revision = Revision.render(usable)
    too_large = size_problems(revision)
    choice = ReleaseChoice(validated.scheduler.name, validated.spec.version, cluster.minor, str(validated.release))
    return RenderedSpec(
        problems=ProblemList().plus([*validated.problems, *too_large]),
        record=RevisionRecord.of(revision, workload.replicas, choice)._replace(
            policy=RolloutPolicy(**dict(validated.spec.rollout))
        ),
        fingerprint=fingerprint(usable),
        needs=Dependencies(
            revision.account,
            runtime.dependencies,
            runtime.rights,
            runtime.rights_remedy,
            runtime.borrows_rights,
            runtime.other_operator,
        ),
        needs_dry_run=is_fit and not too_large,
        ignored_warnings=tuple(validated.spec.ignore_warnings),
        route=validated.spec.route,
    )


def reusable(seen: Observed) -> list[RevisionRecord]:
    """Return the stored revisions that a new spec might be equivalent to."""
    return [record for record in (seen.history.target, seen.history.desired, seen.history.current) if record]


def rights_to_ask(seen: Observed, scheduler: str, needs: Dependencies) -> tuple[Permission, ...]:
    """Return the rights to check.

    An account that already works, or that the manifests bind, is not checked. That keeps the operator quiet at rest.
    """
    trusted = seen.history.current.revision.account if seen.history.current else scheduler
    return needs.rights if needs.borrows_rights or needs.account != trusted else ()


def not_proved_warnings(seen: Observed, ignored: tuple[str, ...]) -> list[Problem]:
    target = seen.history.target
    if (
        target is None
        or target.state.proof is not ProofOutcome.INCONCLUSIVE
        or target.state.phase is not Phase.ADMITTED
    ):
        return []
    if not target.policy.proof or Code.NOT_PROVED in ignored:
        return []
    text = f"revision {target.id} was rolled out without a proof: {target.state.cause}"
    return [warning(Code.NOT_PROVED, SPEC / "rollout" / "proof", text)]


def proven_choice(seen: Observed) -> ReleaseChoice | None:
    """Return how the release was chosen for the latest revision that has run."""
    return next((record.choice for record in reusable(seen) if seen.has_run(record)), None)


def accept(seen: Observed, candidate: RenderedSpec, revalidations: Mapping[str, Revalidation]) -> Decision:
    """Decide whether the candidate may become the target.

    `revalidations` must have each reusable revision whose id is not the candidate's.
    """
    if candidate.problems.errors:
        return Decision(candidate.problems)
    record, notices = _as_stored(seen, candidate, revalidations)
    serving = seen.history.current or (seen.history.desired if seen.has_ready_pod else None)
    if serving and serving.info.lease != record.info.lease:
        return Decision(candidate.problems.plus([_lease_change(seen.name, serving, record)]))
    return Decision(candidate.problems.plus(notices), record)


def _as_stored(
    seen: Observed, candidate: RenderedSpec, revalidations: Mapping[str, Revalidation]
) -> tuple[RevisionRecord, list[Problem]]:
    """Return an equivalent stored revision, or else the candidate's. Add a warning if today's defaults differ."""
    wanted = candidate.record
    for stored in reusable(seen):
        reused = wanted._replace(data=stored.data, info=stored.info)
        if stored.id == wanted.id:
            return reused, []
        today = revalidations[stored.id]
        # An upgrade must not give a failed edit another try under a new revision.
        has_failed = stored.state.phase in (Phase.PROOF_FAILED, Phase.ROLLED_BACK)
        if not is_equivalent(today, candidate.fingerprint, has_run=has_failed or seen.has_run(stored)):
            continue
        if spells_out(today.outdated, stored.revision.spec, wanted.revision.spec):
            continue
        if follows_as_before(stored, wanted):
            reused = reused._replace(choice=stored.choice)
        if not today.outdated or Code.OUTDATED_DEFAULTS in candidate.ignored_warnings:
            return reused, []
        fields = ", ".join(map(str, today.outdated))
        text = f"keeps an earlier schedop's defaults; its next rollout will change {fields}"
        return reused, [warning(Code.OUTDATED_DEFAULTS, SPEC, text)]
    return wanted, []


def _lease_change(profile: str, serving: RevisionRecord, wanted: RevisionRecord) -> Problem:
    old, new = serving.info, wanted.info
    at = SPEC / ("scheduler" if old.scheduler != new.scheduler else "flags")
    text = f"would move the scheduler from the Lease {old.lease} to {new.lease}, so two leaders would run"
    way_out = f"delete the profile, run `{names.removal_command(profile)}`, and create the profile again"
    return error(Code.LEASE_CHANGE, at, f"{text}; {way_out}")
