"""Refuses an invalid SchedulerProfile in the words of `schedop validate`."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from schedop.api import names
from schedop.api.profile import BESIDE_REVISIONS, Spec
from schedop.api.status import MAX_MESSAGE, MAX_PROBLEMS
from schedop.gojson.decoding import decode
from schedop.gojson.values import Object, map_at, too_deep
from schedop.kubeclient.client import Client
from schedop.problems.problem import ROOT, Problem, has_errors
from schedop.problems.text import clipped
from schedop.resources.limits import size_problems
from schedop.resources.revision import Revision
from schedop.schedulers.release import Release, served_release
from schedop.schedulers.validation import validate_spec
from schedop.state import kinds, parsing

# This is shorter than the API server's timeout, so that specs cannot pile up behind a slow validation.
_PATIENCE_SECONDS = 4


class AdmissionResult(NamedTuple):
    refusal: str = ""
    warnings: Sequence[str] = ()


class Admission:
    def __init__(self, client: Client) -> None:
        self._client = client
        # One thread, so that routing keeps its share of the interpreter.
        self._thread = ThreadPoolExecutor(max_workers=1)

    async def rule_on(self, request: Object) -> AdmissionResult:
        new, old = map_at(request, "object"), map_at(request, "oldObject")
        if not new or (old and new.get("spec") == old.get("spec")):
            return AdmissionResult()
        name, spec = new["metadata"].get("name") or "generated", map_at(new, "spec")
        async with asyncio.timeout(_PATIENCE_SECONDS):
            release = served_release(await self._client.find("/version") or {})
            problems = await asyncio.wrap_future(self._thread.submit(_problems, name, spec, release))
            if not (old and has_errors(problems)):
                return admission_result(problems, is_excused=False)
            own = kinds.REVISION._replace(selector=f"{names.PROFILE_LABEL}={name}")
            records = [parsing.revision(raw).record async for raw in self._client.items(own)]
            stored = [record.revision.spec for record in records if record]
            excusing = self._thread.submit(is_earlier_spec, spec, map_at(old, "spec"), stored, problems)
            return admission_result(problems, is_excused=await asyncio.wrap_future(excusing))


def _problems(name: str, spec: Object, release: Release | None) -> list[Problem]:
    validated = validate_spec(name, spec, release)
    return [*size_problems(Revision.render(validated)), *validated.problems] if validated.valid else validated.problems


def is_earlier_spec(spec: Object, old: Object, stored: Sequence[Object], problems: Sequence[Problem]) -> bool:
    """Return whether the cluster has had this spec before, apart from the fields that a rollback keeps or sets."""
    blamed = {str(problem.field[1]) for problem in problems if problem.is_error and problem.field[1:]}
    if too_deep(spec) or any(spec.get(field) != old.get(field) for field in blamed & {"version", *BESIDE_REVISIONS}):
        return False
    return _revision_fields(spec) in (
        _revision_fields(known_spec) for known_spec in (old, *stored) if not too_deep(known_spec)
    )


def _revision_fields(spec: Object) -> Object:
    essence = decode(Spec, spec, ROOT)[0].model_dump(exclude={"version", *BESIDE_REVISIONS})
    del essence["workload"]["replicas"]
    return essence


def admission_result(problems: Sequence[Problem], *, is_excused: bool) -> AdmissionResult:
    refusing = [] if is_excused else [problem for problem in problems if problem.is_error]
    others = [problem for problem in problems if is_excused or not problem.is_error]
    lines = _lines(refusing)
    return AdmissionResult("\n".join(lines if len(lines) < 2 else [f"{len(refusing)} errors:", *lines]), _lines(others))


def _lines(problems: Sequence[Problem]) -> list[str]:
    lines = [
        f"{problem.field}: {clipped(problem.message, MAX_MESSAGE)} [{problem.code}]"
        for problem in problems[:MAX_PROBLEMS]
    ]
    rest = len(problems) - len(lines)
    return [*lines, f"and {rest} more; `schedop validate` lists them all"] if rest else lines
