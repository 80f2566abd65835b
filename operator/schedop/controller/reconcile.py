"""One reconcile: observe, decide, write the differences, report."""

import logging
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller import metrics
from schedop.controller.act.errors import BlockedError, StaleError
from schedop.controller.act.guard_monitor import GuardMonitor
from schedop.controller.act.name_usage import NameUsage
from schedop.controller.act.recheck import recheck_live
from schedop.controller.act.route_monitor import RouteMonitor
from schedop.controller.act.scheduler_remover import SchedulerRemover
from schedop.controller.act.spec_checker import SpecChecker
from schedop.controller.act.status_writer import StatusWriter
from schedop.controller.act.trial_manager import TrialManager
from schedop.controller.act.writer import Writer
from schedop.controller.cache import Cache
from schedop.controller.decide import stuck_pods
from schedop.controller.decide.acceptance import not_proved_warnings
from schedop.controller.decide.decision import Blocker, Decision
from schedop.controller.decide.dropped_names import NameUsers, dropped_names
from schedop.controller.decide.leases import abandoned_lease
from schedop.controller.decide.name_owners import NameOwners, Resolution, resolve_names
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.plan import Change, plan_children, plan_history
from schedop.controller.decide.progress import advanced
from schedop.controller.decide.readiness import not_scheduling, readiness
from schedop.controller.decide.requeue import requeue_after
from schedop.controller.decide.rollback import Fault, fault
from schedop.controller.decide.rollout import next_step
from schedop.controller.decide.route_changes import with_route_change
from schedop.controller.decide.routing import routing
from schedop.controller.decide.status import status_for
from schedop.controller.decide.wanted_trials import wanted_trials
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.clock import loop_time
from schedop.kubeclient.queue import Queue
from schedop.problems.codes import Code
from schedop.problems.text import safe, secrets_in
from schedop.routing.rules import RouteRule, overlap_warnings
from schedop.state.views import Profile

# A reconcile mostly waits for the API server, so many can run at once.
WORKERS = 48
# After an edit is acted on, further edits wait this long and are then taken together.
DEBOUNCE_SECONDS = 1.0
log = logging.getLogger(__name__)


class _Edit(NamedTuple):
    uid: str
    generation: int
    debounce_until: float


class Actors(NamedTuple):
    checker: SpecChecker
    trials: TrialManager
    writer: Writer
    status_writer: StatusWriter
    routes: RouteMonitor
    usage: NameUsage
    remover: SchedulerRemover
    guard: GuardMonitor


class Reconciler:
    def __init__(self, client: Client, cache: Cache, queue: Queue, owners: NameOwners, actors: Actors) -> None:
        self._client, self._cache, self._queue, self._owners = client, cache, queue, owners
        self._checker, self._trials, self._writer = actors.checker, actors.trials, actors.writer
        self._status_writer, self._routes, self._guard = actors.status_writer, actors.routes, actors.guard
        self._usage, self._remover = actors.usage, actors.remover
        self._last_edits: dict[str, _Edit] = {}

    async def work_on(self, name: str) -> None:
        profile = self._cache.profiles.named(name)
        with metrics.DURATION.time():
            if profile is None or profile.meta.is_deleting:
                await self._clean_up_after(name)
            elif wait := self._debounce_wait(profile):
                self._queue.add(name, wait)
            else:
                await self._reconcile_or_retry(profile)
        metrics.RECONCILES.inc()

    async def _reconcile(self, profile: Profile) -> None:
        name, seen = profile.meta.name, self._observe(profile)
        self._remover.forget(name)
        if seen.unreadable:
            decision = Decision(blocker=Blocker(Reason.RESOURCE_CONFLICT, seen.unreadable))
        else:
            if record := await self._checker.recover_revision(seen):
                self._cache.remember(profile, [*seen.history.essential, record])
                seen = self._observe(profile)
            decision = await self._checker.check(seen)
            decision = decision._replace(name_users=await self._users_of_dropped_names(seen, decision))
            decision = await self._apply_decision(profile, decision)
            seen = self._observe(profile)
            decision = self._with_warnings(seen, decision)

        ready, routed = readiness(seen, decision), routing(seen, decision, self._routes.webhook)
        log.debug("state: %s", ready.state, extra={"profile": name})
        await self._status_writer.report(profile, status_for(seen, decision, ready, routed, self._guard.result))
        if wait := requeue_after(seen, decision):
            self._queue.add(name, wait)
        if decision.blocker and decision.blocker.is_worth_a_retry:
            raise BlockedError(decision.blocker)

    async def _users_of_dropped_names(self, seen: Observed, decision: Decision) -> NameUsers:
        """Look up the names that the spec or the stored target would drop."""
        records = [record for record in (decision.wanted, seen.history.target) if record]
        dropped = {name for record in records for name in dropped_names(seen, record)}
        is_accepted = Code.DROPS_SCHEDULER_NAME in decision.ignored_warnings
        needed = set() if is_accepted else self._owners.without_successor(seen.name, dropped)
        return dict.fromkeys(dropped) | await self._usage.users(seen.name, needed)

    def _with_warnings(self, seen: Observed, decision: Decision) -> Decision:
        stuck = [] if not_scheduling(seen) else stuck_pods.stuck(seen)
        metrics.STUCK_PODS.labels(seen.name).set(len(stuck))
        if decision.problems.errors:
            return decision
        notices = not_proved_warnings(seen, decision.ignored_warnings)
        notices += stuck_pods.stuck_pod_warnings(seen, stuck, decision.ignored_warnings)
        if decision.route:
            rule = RouteRule.of(seen.name, decision.route)
            notices += overlap_warnings(rule, self._routes.rules.values(), decision.ignored_warnings)
        return decision._replace(problems=decision.problems.plus(notices))

    async def _apply_decision(self, profile: Profile, decision: Decision) -> Decision:
        """Store the history, run the trials and write the children. Return the decision with any blocker that arose.

        A spec that was not accepted changes nothing, but the children of the last accepted spec are still repaired.
        """
        found_fault = None if profile.is_suspended else await self._confirmed_fault(profile)
        seen = self._observe(profile)
        # Nothing may be awaited between this check of the names and their reservation in `_write_history`.
        resolution = resolve_names(self._owners, seen, decision, found_fault)
        decision = decision._replace(wanted=resolution.wanted)
        if profile.is_suspended:
            blocked = await self._follow_trials(seen, decision)
        else:
            blocked = await self._write_everything(seen, resolution, decision)
        return decision._replace(blocker=resolution.blocker or blocked)

    async def _write_everything(self, seen: Observed, resolution: Resolution, decision: Decision) -> Blocker | None:
        history_blocker = None
        history = advanced(seen, resolution.wanted, resolution.fault, decision.name_users)
        history = with_route_change(seen, history, resolution.wanted, decision.route)
        if changes := list(plan_history(seen, history)):
            history_blocker = await self._write_history(seen, resolution, changes)
            seen = self._observe(seen.profile)
        # The trials come before the children, whose new Pod may need a trial's room.
        trial_blocker = await self._follow_trials(seen, decision)
        children_blocker = await self._write_children(seen)
        return children_blocker or trial_blocker or history_blocker

    async def _write_history(self, seen: Observed, resolution: Resolution, changes: list[Change]) -> Blocker | None:
        with self._owners.reserved(seen.name, resolution.unique_names):
            blocker = await self._writer.apply(seen.profile, changes)
        if resolution.fault and not blocker:
            metrics.ROLLBACKS.labels(resolution.fault.rule).inc()
        return blocker

    async def _confirmed_fault(self, profile: Profile) -> Fault | None:
        """Return the fault that calls for a rollback, once the API server confirms it.

        A hung watch looks like a dead scheduler.
        """
        seen = self._observe(profile)
        found = fault(seen)
        if found is None or not await recheck_live(self._client, self._cache, seen, found):
            return None
        return found if fault(self._observe(profile)) else None

    async def _follow_trials(self, seen: Observed, decision: Decision) -> Blocker | None:
        try:
            await self._trials.follow(seen, list(wanted_trials(seen, decision)))
        except ApiError as failure:
            return BlockedError.of(failure, "remove a trial").blocker
        return None

    async def _write_children(self, seen: Observed) -> Blocker | None:
        desired = seen.history.desired
        if desired is None:
            return None
        step = next_step(seen, desired)
        log.debug("step: %s, %d x %s", step.move, step.replicas, step.record.id, extra={"profile": seen.name})
        refusal = await self._writer.apply(seen.profile, list(plan_children(seen, desired, step)))
        if lease := abandoned_lease(seen):
            await self._writer.free(seen.profile, lease)
        return refusal

    async def _reconcile_or_retry(self, profile: Profile) -> None:
        name = profile.meta.name
        try:
            await self._reconcile(profile)
        except StaleError:
            self._queue.retry(name)
        except Exception as failure:
            metrics.ERRORS.inc()
            is_bug = not isinstance(failure, ApiError | BlockedError)
            delay, cause = self._queue.retry(name), safe(str(failure), secrets_in(profile.spec))
            log.warning("trying again in %.1fs: %s", delay, cause, exc_info=is_bug, extra={"profile": name})
        else:
            self._queue.forget_failures(name)

    def _observe(self, profile: Profile) -> Observed:
        return self._cache.observe(profile, self._trials.results(profile.meta.name, profile.meta.uid))

    def _debounce_wait(self, profile: Profile) -> float:
        """Return the seconds that this edit must wait."""
        meta, now = profile.meta, loop_time()
        last = self._last_edits.get(meta.name)
        if last and (last.uid, last.generation) == (meta.uid, meta.generation):
            return 0
        if last and now < last.debounce_until:
            return last.debounce_until - now
        self._last_edits[meta.name] = _Edit(meta.uid, meta.generation, now + DEBOUNCE_SECONDS)
        return 0

    async def _clean_up_after(self, name: str) -> None:
        self._checker.forget(name)
        self._cache.forget(name)
        self._last_edits.pop(name, None)
        self._trials.canaries.forget(name)
        metrics.STUCK_PODS.remove(name)
        try:
            await self._trials.close(name, has_leftovers=self._cache.has_trial(name))
            await self._remover.remove_if_unused(name)
        except ApiError as failure:
            log.warning("cannot clean up after the deleted profile: %s", failure, extra={"profile": name})
            self._queue.retry(name)
        else:
            self._queue.forget_failures(name)
