"""Gathers what acceptance needs from the cluster, and remembers what is worked out once for each generation."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from schedop.api.defaults import SchedulerDefaults
from schedop.controller.act.cluster_info import ClusterInfo
from schedop.controller.act.dependencies import unmet
from schedop.controller.act.dry_run import dry_run
from schedop.controller.act.errors import BlockedError
from schedop.controller.act.writer import Writer
from schedop.controller.decide.acceptance import RenderedSpec, accept, candidate_for, proven_choice, reusable
from schedop.controller.decide.decision import Blocker, Decision
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.recovery import lost_spec, recovered_record
from schedop.controller.decide.requeue import REFUSAL_SECONDS
from schedop.controller.decide.reuse import Revalidation, revalidate
from schedop.gojson.values import Object, is_larger, list_at
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.problems.problem import Problem
from schedop.schedulers.base import RELEVANT_API_GROUPS, Installation
from schedop.schedulers.release import Release
from schedop.state.history import RevisionRecord

# A larger spec is validated on a thread, so that neither the Lease nor other profiles wait for the validation.
_SMALL_SPEC, _FEW_PROFILES = 4_000, 4
T = TypeVar("T")


class _Setting(NamedTuple):
    """All that validation depends on, apart from the spec."""

    uid: str
    cluster: Release
    installation: Installation


@dataclass(slots=True)
class _Memo:
    setting: _Setting
    generation: int
    candidate: RenderedSpec
    revalidations: dict[str, Revalidation]
    has_passed_dry_run: bool = False
    refusal: list[Problem] = field(default_factory=list)
    refusal_expires: float = 0


class SpecChecker:
    def __init__(self, client: Client, writer: Writer, cluster_info: ClusterInfo, defaults: SchedulerDefaults) -> None:
        self._client, self._writer, self._cluster, self._defaults = client, writer, cluster_info, defaults
        self._memos: dict[str, _Memo] = {}
        # Use one thread, because each further thread would make the event loop wait longer for the GIL.
        self._thread = ThreadPoolExecutor(max_workers=1)

    def forget(self, name: str) -> None:
        self._memos.pop(name, None)
        self._cluster.forget(name)

    async def check(self, seen: Observed) -> Decision:
        # Forget this profile's earlier questions. The checks below ask again for what still matters.
        self._cluster.forget(seen.name)
        memo = await self._memo_for(seen)
        await self._revalidate_history(seen, memo)
        decision = accept(seen, memo.candidate, memo.revalidations)
        decision = decision._replace(ignored_warnings=memo.candidate.ignored_warnings, route=memo.candidate.route)
        try:
            blocker = await self._ask_cluster(seen, memo, decision)
        except ApiError as failure:
            blocker = BlockedError.of(failure, "check the spec against the cluster").blocker
        except BlockedError as failure:
            blocker = failure.blocker
        if memo.refusal:
            return Decision(memo.candidate.problems.plus(memo.refusal), None, blocker, is_refused=True)
        if blocker:
            self._cluster.await_change(seen.name)
            return decision._replace(wanted=None, blocker=blocker)
        return decision

    async def recover_revision(self, seen: Observed) -> RevisionRecord | None:
        spec = lost_spec(seen)
        if spec is None:
            return None
        _, cluster, installation = await self._setting(seen)
        return recovered_record(
            seen, await self._computed(partial(candidate_for, seen.name, spec, cluster, installation, None), spec)
        )

    async def _setting(self, seen: Observed) -> _Setting:
        cluster, groups = await self._cluster.cluster(seen.name), await self._cluster.api_groups(seen.name)
        return _Setting(
            seen.profile.meta.uid, cluster, Installation(self._defaults, groups.intersection(RELEVANT_API_GROUPS))
        )

    async def _memo_for(self, seen: Observed) -> _Memo:
        name, meta, spec = seen.name, seen.profile.meta, seen.profile.spec
        setting, last = await self._setting(seen), self._memos.get(name)
        if last and (last.setting, last.generation) == (setting, meta.generation):
            return last
        self._cluster.poll_soon()  # Whoever edits a profile may just have changed the cluster too.
        judging = partial(candidate_for, name, spec, setting.cluster, setting.installation, proven_choice(seen))
        memo = self._memos[name] = _Memo(setting, meta.generation, await self._computed(judging, spec), {})
        if last and last.setting == setting and not last.candidate.problems.errors:
            # Today's code rendered that revision, so its spec need not be validated again.
            memo.revalidations[last.candidate.record.id] = Revalidation(last.candidate.fingerprint, [])
        return memo

    async def _revalidate_history(self, seen: Observed, memo: _Memo) -> None:
        wanted, setting = memo.candidate.record, memo.setting
        for stored in reusable(seen):
            if memo.candidate.problems.errors or stored.id == wanted.id:
                return
            if stored.id not in memo.revalidations:
                reading = partial(
                    revalidate, seen.name, stored, wanted, setting.cluster, setting.installation.api_groups
                )
                memo.revalidations[stored.id] = await self._computed(reading, stored.revision.spec)

    async def _computed(self, job: Callable[[], T], spec: Object) -> T:
        if is_larger(spec, _SMALL_SPEC) or len(list_at(spec, "config", "profiles")) > _FEW_PROFILES:
            return await asyncio.get_running_loop().run_in_executor(self._thread, job)
        return job()

    async def _ask_cluster(self, seen: Observed, memo: _Memo, decision: Decision) -> Blocker | None:
        candidate, wanted = memo.candidate, decision.wanted
        stored = seen.history.records.get(wanted.id) if wanted else None
        is_stored = stored is not None and not stored.is_retired
        if is_stored:
            memo.refusal = []
        is_due = not memo.has_passed_dry_run and loop_time() > memo.refusal_expires
        if candidate.needs_dry_run and is_due and not is_stored:
            memo.refusal = await dry_run(self._client, self._writer, seen, wanted or candidate.record)
            memo.has_passed_dry_run, memo.refusal_expires = not memo.refusal, loop_time() + REFUSAL_SECONDS
        if memo.refusal or wanted is None:
            return None
        return await unmet(self._cluster, seen, candidate.record.info.scheduler, candidate.needs)
