"""One reconcile: observe, decide, write the differences, report."""

import logging
import time
from typing import NamedTuple

from schedop.api.status import Reason
from schedop.controller import metrics
from schedop.controller.act.assessor import Assessor
from schedop.controller.act.errors import ObstacleError, StaleError
from schedop.controller.act.prover import Prover
from schedop.controller.act.reporter import Reporter
from schedop.controller.act.route_keeper import RouteKeeper
from schedop.controller.act.witnesses import Witnesses
from schedop.controller.act.writer import Writer
from schedop.controller.cache import Cache
from schedop.controller.decide.acceptance import proof_warnings
from schedop.controller.decide.claims import Claims
from schedop.controller.decide.decision import Decision, Obstacle
from schedop.controller.decide.going_back import fault
from schedop.controller.decide.leases import abandoned_lease
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.plan import plan_children, plan_history
from schedop.controller.decide.progress import advanced
from schedop.controller.decide.readiness import readiness
from schedop.controller.decide.rollout import next_step
from schedop.controller.decide.routing import routing
from schedop.controller.decide.status import status_for
from schedop.controller.decide.timing import next_look
from schedop.controller.decide.views import Profile
from schedop.kube.client import ApiError
from schedop.kube.queue import Queue
from schedop.problems.text import safe, secrets_in
from schedop.resources.routes import Rule, overlap_warnings

# A reconcile mostly waits for the API server, so many can run at once.
WORKERS = 48
# After an edit is acted on, further edits wait this long and are then taken together.
FOLD_SECONDS = 1.0
log = logging.getLogger(__name__)


class _Edit(NamedTuple):
    uid: str
    generation: int
    folds_until: float


class Actors(NamedTuple):
    assessor: Assessor
    prover: Prover
    witnesses: Witnesses
    writer: Writer
    reporter: Reporter
    routes: RouteKeeper


class Reconciler:
    def __init__(self, cache: Cache, queue: Queue, claims: Claims, actors: Actors) -> None:
        self._cache, self._queue, self._claims = cache, queue, claims
        self._assessor, self._prover, self._witnesses, self._writer, self._reporter, self._routes = actors
        self._last_edits: dict[str, _Edit] = {}

    async def work_on(self, name: str) -> None:
        profile = self._cache.profiles.named(name)
        with metrics.DURATION.time():
            if profile is None or profile.meta.is_deleting:  # Owner references remove the children.
                await self._forget(name)
            elif wait := self._folding(profile):
                self._queue.add(name, wait)
            else:
                await self._reconcile_or_retry(profile)
        metrics.RECONCILES.inc()

    async def _reconcile(self, profile: Profile) -> None:
        name, seen = profile.meta.name, self._observe(profile)
        if seen.unreadable:
            decision = Decision(obstacle=Obstacle(Reason.RESOURCE_CONFLICT, seen.unreadable))
        else:
            if record := await self._assessor.salvage(seen):
                self._cache.remember(profile, [*seen.history.essential, record])
                seen = self._observe(profile)
            decision = await self._assessor.assess(seen)
            decision = await self._carry_out(profile, decision)
            seen = self._observe(profile)
            decision = self._with_notices(seen, decision)

        ready, routed = readiness(seen, decision), routing(seen, decision, self._routes.webhook)
        log.debug("state: %s", ready.state, extra={"profile": name})
        await self._reporter.report(profile, status_for(seen, decision.problems, ready, routed))
        if wait := next_look(seen, decision):
            self._queue.add(name, wait)
        if decision.obstacle and decision.obstacle.is_worth_a_retry:
            raise ObstacleError(decision.obstacle)

    def _with_notices(self, seen: Observed, decision: Decision) -> Decision:
        if decision.problems.errors:
            return decision
        notices = proof_warnings(seen, decision.ignored_warnings)
        if decision.route:
            rule = Rule.of(seen.name, decision.route)
            notices += overlap_warnings(rule, self._routes.rules.values(), decision.ignored_warnings)
        return decision._replace(problems=decision.problems.plus(notices))

    async def _carry_out(self, profile: Profile, decision: Decision) -> Decision:
        """A spec that was not accepted changes nothing, but the last accepted one is still kept in repair."""
        cause = None if profile.is_suspended else await self._confirmed_fault(profile)
        seen, wanted, obstacle = self._observe(profile), decision.wanted, decision.obstacle
        # Nothing may be awaited between these checks of the claims and their reservation.
        if wanted and (obstacle := self._claims.conflict(profile, wanted.outline.claims, seen.now)):
            wanted = None
        fallback = seen.history.fallback if cause else None
        if fallback and self._claims.conflict(profile, fallback.outline.claims, seen.now):
            cause = fallback = None
        if profile.is_suspended:
            return decision._replace(wanted=wanted, obstacle=obstacle or await self._follow_trials(seen))
        refusal = None
        if changes := list(plan_history(seen, advanced(seen, wanted, cause))):
            claims = tuple(claim for each in (wanted, fallback) if each for claim in each.outline.claims)
            with self._claims.reserved(seen.name, claims):
                refusal = await self._writer.apply(profile, changes)
            metrics.ROLLBACKS.inc(bool(cause) and not refusal)
            seen = self._observe(profile)
        refusal = await self._follow_trials(seen) or refusal  # First, since a trial takes the room of a new Pod.
        refusal = await self._write_children(seen) or refusal
        return decision._replace(wanted=wanted, obstacle=obstacle or refusal)

    async def _confirmed_fault(self, profile: Profile) -> str | None:
        """A watch that hangs looks like a scheduler that does nothing, so the server itself is asked."""
        seen = self._observe(profile)
        found = fault(seen)
        if found is None or not await self._witnesses.confirm(seen, found):
            return None
        return found.cause if fault(self._observe(profile)) else None

    async def _follow_trials(self, seen: Observed) -> Obstacle | None:
        try:
            await self._prover.follow(seen)
        except ApiError as failure:
            return ObstacleError.of(failure, "remove a trial").obstacle
        return None

    async def _write_children(self, seen: Observed) -> Obstacle | None:
        goal = seen.history.goal
        if goal is None:
            return None
        step = next_step(seen, goal)
        log.debug("step: %s, %d x %s", step.move, step.replicas, step.record.id, extra={"profile": seen.name})
        refusal = await self._writer.apply(seen.profile, list(plan_children(seen, goal, step)))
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
            is_bug = not isinstance(failure, ApiError | ObstacleError)
            delay, cause = self._queue.retry(name), safe(str(failure), secrets_in(profile.spec))
            log.warning("trying again in %.1fs: %s", delay, cause, exc_info=is_bug, extra={"profile": name})
        else:
            self._queue.forget_failures(name)

    def _observe(self, profile: Profile) -> Observed:
        return self._cache.observe(profile, time.time(), self._prover.trials(profile.meta.name, profile.meta.uid))

    def _folding(self, profile: Profile) -> float:
        """The seconds that this edit must wait."""
        meta, now = profile.meta, time.monotonic()
        last = self._last_edits.get(meta.name)
        if last and (last.uid, last.generation) == (meta.uid, meta.generation):
            return 0
        if last and now < last.folds_until:
            return last.folds_until - now
        self._last_edits[meta.name] = _Edit(meta.uid, meta.generation, now + FOLD_SECONDS)
        return 0

    async def _forget(self, name: str) -> None:
        self._assessor.forget(name)
        self._cache.forget(name)
        self._last_edits.pop(name, None)
        try:
            await self._prover.close(name, has_leftovers=self._cache.has_trial(name))
        except ApiError as failure:
            log.warning("cannot remove a trial: %s", failure, extra={"profile": name})
            self._queue.retry(name)
        else:
            self._queue.forget_failures(name)
