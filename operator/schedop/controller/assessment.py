"""Decides whether a profile's spec becomes its target, by the offline verdict and by what only a cluster knows."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import NamedTuple

from schedop.api import names
from schedop.api.codes import Code
from schedop.api.problem import SPEC, Problem, error
from schedop.api.status import MAX_PROBLEMS, Reason
from schedop.api.values import Object, dig, map_at, too_deep
from schedop.controller import kinds
from schedop.controller.claims import Claims
from schedop.controller.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.controller.facts import Facts
from schedop.controller.history import Record
from schedop.controller.observed import Observed
from schedop.controller.writer import ObstacleError, StaleError, Writer
from schedop.resources.dry_run import refusal_problems, security_problems
from schedop.resources.revision import Revision, fingerprint
from schedop.schedulers.base import Dependency, Rival
from schedop.schedulers.judge import SERVED_NAMES, Choice, dropped_names, judge
from schedop.schedulers.release import Release

# A spec above this many characters is judged on a thread, so that other profiles do not queue behind it.
_LARGE_SPEC = 20_000


class Findings(NamedTuple):
    """The first problems, and how many there are."""

    first: tuple[Problem, ...] = ()
    errors: int = 0
    warnings: int = 0

    def plus(self, problems: list[Problem]) -> "Findings":
        if not problems:
            return self
        errors = sum(problem.is_error for problem in problems)
        first = sorted([*self.first, *problems], key=lambda problem: not problem.is_error)[:MAX_PROBLEMS]
        spelled_out = tuple(problem._replace(text=problem.message, near=None) for problem in first)
        return Findings(spelled_out, self.errors + errors, self.warnings + len(problems) - errors)


class Assessment(NamedTuple):
    findings: Findings
    wanted: Record | None = None
    obstacle: ObstacleError | None = None


@dataclass
class _Judged:
    """What is worked out once for each generation."""

    basis: tuple[str, int, Release]
    findings: Findings
    record: Record
    dependencies: tuple[Dependency, ...]
    rival: Rival | None
    needs_dry_run: bool
    ignored: list[str]
    fingerprint: str
    # For each stored revision, the fingerprint that its input gets from today's code.
    stored_fingerprints: dict[str, str] = field(default_factory=dict)


class Assessor:
    def __init__(self, client: Client, writer: Writer, facts: Facts, claims: Claims) -> None:
        self._client, self._writer, self._facts, self._claims = client, writer, facts, claims
        self._judged: dict[str, _Judged] = {}

    def forget(self, name: str) -> None:
        self._judged.pop(name, None)
        self._facts.forget(name)

    async def assess(self, seen: Observed) -> Assessment:
        """Nothing is awaited after the claims are checked, so the caller can reserve them."""
        self._facts.forget(seen.name)  # Only what is asked again below still matters to this profile.
        judged = await self._judge(seen)
        obstacle = None
        try:
            if not judged.findings.errors:
                judged.record = self._as_stored(seen, judged)
            if judged.needs_dry_run and (judged.findings.errors or judged.record.id not in seen.history.records):
                judged.findings = judged.findings.plus(await self._dry_run(seen, judged.record.revision))
            judged.needs_dry_run = False
            if not judged.findings.errors:
                await self._check_dependencies(seen, judged)
        except ApiError as failure:
            obstacle = ObstacleError.of(failure, "check the spec against the cluster")
        except ObstacleError as found:
            obstacle = found

        findings = judged.findings
        if not findings.errors:
            findings = findings.plus(_edit_problems(seen, judged))
        if findings.errors or obstacle:
            return Assessment(findings, None, obstacle)
        if conflict := self._claims.conflict(seen.profile, judged.record.revision.claims):
            return Assessment(findings, None, ObstacleError(Reason.SCHEDULER_NAME_CONFLICT, conflict))
        return Assessment(findings, judged.record)

    async def _judge(self, seen: Observed) -> _Judged:
        metadata, spec = seen.profile["metadata"], map_at(seen.profile, "spec")
        basis = metadata["uid"], metadata["generation"], await self._facts.cluster(seen.name)
        judged = self._judged.get(seen.name)
        if judged is None or judged.basis != basis:
            earlier = seen.history.target.choice if seen.history.target else None
            is_large = not too_deep(spec) and len(json.dumps(spec)) > _LARGE_SPEC
            arguments = seen.name, spec, basis, earlier
            judged = await asyncio.to_thread(_judged, *arguments) if is_large else _judged(*arguments)
            self._judged[seen.name] = judged
        return judged

    @staticmethod
    def _as_stored(seen: Observed, judged: _Judged) -> Record:
        """The stored revision that means the same, if any: a new operator's way of rendering must roll nothing."""
        for stored in (seen.history.target, seen.history.current):
            if stored is None:
                continue
            if stored.id != judged.record.id and stored.id not in judged.stored_fingerprints:
                revision = stored.revision
                verdict = judge(seen.name, revision.spec | {"version": revision.release}, judged.basis[2])
                judged.stored_fingerprints[stored.id] = fingerprint(verdict) if verdict.valid else ""
            if stored.id == judged.record.id or judged.stored_fingerprints[stored.id] == judged.fingerprint:
                return judged.record._replace(revision=stored.revision)
        return judged.record

    async def _dry_run(self, seen: Observed, revision: Revision) -> list[Problem]:
        name = names.child_name(seen.name)
        method, path = ("PUT", kinds.DEPLOYMENT.path(name)) if seen.deployment else ("POST", kinds.DEPLOYMENT.path())
        if method == "POST":
            await self._writer.recheck_conflict(seen.profile, kinds.DEPLOYMENT, name)
        try:
            reply = await self._client.request(
                method, path, revision.deployment, REQUEST_TIMEOUT, dryRun="All", fieldValidation="Strict"
            )
        except ApiError as failure:
            if problems := refusal_problems(failure.status, revision):
                return problems
            if seen.deployment and failure.code == 404:
                await self._writer.refresh(kinds.DEPLOYMENT, seen.deployment)
                raise StaleError from failure
            if failure.code == 409 and method == "POST":
                await self._writer.check_owner(seen.profile, kinds.DEPLOYMENT, name)
            raise ObstacleError.of(failure, f"write Deployment {name}") from failure
        return list(security_problems(reply.warnings, revision))

    async def _check_dependencies(self, seen: Observed, judged: _Judged) -> None:
        revision, missing = judged.record.revision, []
        account = dig(revision.template, "spec", "serviceAccountName") or "default"
        if not await self._facts.has_account(seen.name, account):
            option = "" if account == "kube-scheduler" else f" --with {account}"
            remedy = f"apply `schedop manifests{option}`" if account == revision.scheduler else "create it"
            missing.append(f"the ServiceAccount {names.SCHEDULER_NAMESPACE}/{account} is missing: {remedy}")
        for resource, remedy in judged.dependencies:
            if not await self._facts.serves(seen.name, resource):
                missing.append(f"the API {resource.plural}.{resource.group}/{resource.version} is missing: {remedy}")
        if missing:
            raise ObstacleError(Reason.MISSING_DEPENDENCY, "; ".join(missing))
        if judged.rival and (holder := await self._facts.rival(seen.name, judged.rival)):
            raise ObstacleError(Reason.SCHEDULER_NAME_CONFLICT, judged.rival.explanation.format(name=holder))


def _judged(name: str, spec: Object, basis: tuple[str, int, Release], earlier: Choice | None) -> _Judged:
    cluster = basis[2]
    verdict = judge(name, spec, cluster, earlier)
    workload, runtime = verdict.spec.workload, verdict.runtime
    # Beside other errors, the Pod template is still tried on the server, so that all mistakes come at once.
    in_workload = any(problem.is_error and problem.field[:2] == SPEC / "workload" for problem in verdict.problems)
    needs_dry_run = verdict.valid or (bool(workload.pod_template or workload.resources) and not in_workload)
    usable = verdict if verdict.valid else judge(name, {"workload": spec["workload"]} if needs_dry_run else {}, cluster)
    choice = Choice(verdict.scheduler.name, verdict.spec.version, cluster.minor, str(verdict.release))
    record = Record(Revision.render(usable), workload.replicas, choice)
    findings = Findings().plus(verdict.problems)
    needs = runtime.dependencies, runtime.rival
    return _Judged(basis, findings, record, *needs, needs_dry_run, verdict.spec.ignore_warnings, fingerprint(usable))


def _edit_problems(seen: Observed, judged: _Judged) -> list[Problem]:
    """What is wrong only as a change from what runs now."""
    revision, history = judged.record.revision, seen.history
    serving = history.current or (history.target if seen.has_ready_pod else None)
    if serving is None:
        return []
    old = serving.revision
    if old.lease != revision.lease:
        at = SPEC / ("scheduler" if old.scheduler != revision.scheduler else "flags")
        text = f"would move the scheduler from the Lease {old.lease} to {revision.lease}, so two leaders would run"
        return [error(Code.LEASE_CHANGE, at, f"{text}; delete the profile and create it again")]
    # The warning stays for its generation, although the rollout soon ends the comparison.
    status = map_at(seen.profile, "status")
    if status.get("observedGeneration") == seen.profile["metadata"]["generation"]:
        for reported in status.get("problems", []):
            if reported["code"] == Code.DROPS_SCHEDULER_NAME:
                return [Problem("Warning", Code.DROPS_SCHEDULER_NAME, SERVED_NAMES, reported["message"])]
    return dropped_names(old.scheduler_names, revision.scheduler_names, judged.ignored)
