"""Whether a spec may become a profile's target, as far as that needs no request."""

from collections.abc import Mapping
from typing import NamedTuple

from schedop.api.route import Route
from schedop.controller.decide.decision import Decision, ProblemList
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.reuse import Meaning, Reread, can_stand_for, follows_as_before
from schedop.gojson.values import Object
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, error, warning
from schedop.resources.course import Outcome, Phase, Policy
from schedop.resources.history import Dropped, Record
from schedop.resources.limits import size_problems
from schedop.resources.revision import Revision
from schedop.schedulers.base import Dependency, Installation, OtherOperator, Right
from schedop.schedulers.judge import dropped_name_warnings, judge
from schedop.schedulers.release import Release
from schedop.schedulers.version_choice import Choice


class Needs(NamedTuple):
    """What the cluster must have, or not have, for the scheduler to work."""

    account: str
    dependencies: tuple[Dependency, ...]
    rights: tuple[Right, ...]
    rights_remedy: str
    borrows_rights: bool
    other_operator: OtherOperator | None


class Candidate(NamedTuple):
    """One generation of a spec, judged and rendered."""

    problems: ProblemList
    record: Record
    meaning: Meaning
    needs: Needs
    # Its Pod template is worth showing to the API server.
    is_fit_for_dry_run: bool
    ignored_warnings: tuple[str, ...]
    route: Route | None


def candidate_for(
    name: str, spec: Object, cluster: Release, installation: Installation, earlier: Choice | None
) -> Candidate:
    verdict = usable = judge(name, spec, cluster, earlier, installation)
    workload, runtime = verdict.spec.workload, verdict.runtime
    # Beside other errors, the Pod template is still tried on the server, so that all mistakes come at once.
    is_workload_sound = not any(each.is_error and each.field.is_within(SPEC / "workload") for each in verdict.problems)
    is_fit = verdict.valid or (is_workload_sound and bool(workload.pod_template or workload.resources))
    if not verdict.valid:
        usable = judge(name, {"workload": spec["workload"]} if is_fit else {}, cluster, None, installation)
    revision = Revision.render(usable)
    too_large = size_problems(revision)
    choice = Choice(verdict.scheduler.name, verdict.spec.version, cluster.minor, str(verdict.release))
    return Candidate(
        problems=ProblemList().plus([*verdict.problems, *too_large]),
        record=Record.of(revision, workload.replicas, choice)._replace(policy=Policy(**dict(verdict.spec.rollout))),
        meaning=Meaning.of(usable),
        needs=Needs(
            revision.account,
            runtime.dependencies,
            runtime.rights,
            runtime.rights_remedy,
            runtime.borrows_rights,
            runtime.other_operator,
        ),
        is_fit_for_dry_run=is_fit and not too_large,
        ignored_warnings=tuple(verdict.spec.ignore_warnings),
        route=verdict.spec.route,
    )


def reusable(seen: Observed) -> list[Record]:
    """The stored revisions that a spec may turn out to mean."""
    return [record for record in (seen.history.target, seen.history.goal, seen.history.current) if record]


def rights_to_ask(seen: Observed, scheduler: str, needs: Needs) -> tuple[Right, ...]:
    """None for an account that works already, or that the manifests bind. That keeps the operator quiet at rest."""
    trusted = seen.history.current.revision.account if seen.history.current else scheduler
    return needs.rights if needs.borrows_rights or needs.account != trusted else ()


def proof_warnings(seen: Observed, ignored: tuple[str, ...]) -> list[Problem]:
    target = seen.history.target
    if target is None or target.course.proof is not Outcome.UNTRIED or target.course.phase is not Phase.ADMITTED:
        return []
    if not target.policy.proof or Code.NOT_PROVED in ignored:
        return []
    text = f"revision {target.id} was rolled out without a proof: {target.course.cause}"
    return [warning(Code.NOT_PROVED, SPEC / "rollout" / "proof", text)]


def proven_choice(seen: Observed) -> Choice | None:
    """How the release of the latest revision that ran was chosen."""
    return next((record.choice for record in reusable(seen) if seen.has_run(record)), None)


def accept(seen: Observed, candidate: Candidate, rereads: Mapping[str, Reread]) -> Decision:
    """`rereads` has each reusable revision whose id is not the candidate's."""
    if candidate.problems.errors:
        return Decision(candidate.problems)
    record, notices = _as_stored(seen, candidate, rereads)
    serving = seen.history.current or (seen.history.goal if seen.has_ready_pod else None)
    if serving and serving.outline.lease != record.outline.lease:
        return Decision(candidate.problems.plus([_lease_change(serving, record)]))
    dropped = _dropped(seen, serving, record)
    warnings = dropped_name_warnings(dropped.names if dropped else (), candidate.ignored_warnings)
    return Decision(candidate.problems.plus([*warnings, *notices]), record._replace(dropped=dropped))


def _as_stored(seen: Observed, candidate: Candidate, rereads: Mapping[str, Reread]) -> tuple[Record, list[Problem]]:
    """The stored revision that means the same, if any, and a warning if today's defaults differ from it."""
    wanted = candidate.record
    for stored in reusable(seen):
        reused = wanted._replace(data=stored.data, outline=stored.outline)
        if stored.id == wanted.id:
            return reused, []
        today = rereads[stored.id]
        if not can_stand_for(today, candidate.meaning, has_run=seen.has_run(stored)):
            continue
        if follows_as_before(stored, wanted):
            reused = reused._replace(choice=stored.choice)
        if not today.outdated or Code.OUTDATED_DEFAULTS in candidate.ignored_warnings:
            return reused, []
        text = f"keeps an earlier schedop's defaults; its next rollout will change {', '.join(today.outdated)}"
        return reused, [warning(Code.OUTDATED_DEFAULTS, SPEC, text)]
    return wanted, []


def _lease_change(serving: Record, wanted: Record) -> Problem:
    old, new = serving.outline, wanted.outline
    at = SPEC / ("scheduler" if old.scheduler != new.scheduler else "flags")
    text = f"would move the scheduler from the Lease {old.lease} to {new.lease}, so two leaders would run"
    return error(Code.LEASE_CHANGE, at, f"{text}; delete the profile and create it again")


def _dropped(seen: Observed, serving: Record | None, wanted: Record) -> Dropped | None:
    """The rollout soon ends the comparison, so its outcome is kept with the record, for that generation."""
    generation, known = seen.profile.meta.generation, seen.history.records.get(wanted.id)
    if known and known.dropped and known.dropped.generation == generation:
        return known.dropped
    before, after = serving.outline.scheduler_names if serving else [], wanted.outline.scheduler_names
    names = tuple(name for name in before if name not in after)
    return Dropped(generation, names) if names else None
