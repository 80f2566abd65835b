"""The controller's parts, wired together: the cache, its watches, the queue and the reconciler."""

from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from schedop.api.defaults import NO_DEFAULTS, SchedulerDefaults
from schedop.controller import metrics
from schedop.controller.act.cluster_info import ClusterInfo
from schedop.controller.act.guard_monitor import GuardMonitor
from schedop.controller.act.name_usage import NameUsage
from schedop.controller.act.pending_pod_watcher import PendingPodWatcher
from schedop.controller.act.route_monitor import RouteMonitor
from schedop.controller.act.scheduler_remover import SchedulerRemover
from schedop.controller.act.spec_checker import SpecChecker
from schedop.controller.act.status_writer import StatusWriter
from schedop.controller.act.trial_manager import TrialManager
from schedop.controller.act.writer import Writer
from schedop.controller.cache import Cache
from schedop.controller.decide.name_owners import NameOwners
from schedop.controller.reconcile import WORKERS, Actors, Reconciler
from schedop.controller.triggers import BURST_SECONDS, Triggers
from schedop.kubeclient.client import Client
from schedop.kubeclient.clock import WallClock
from schedop.kubeclient.informer import Informer
from schedop.kubeclient.queue import Queue
from schedop.proof.proxy import Proxy
from schedop.state.timings import Timings

Job = Callable[[], Coroutine[Any, Any, None]]


class Options(NamedTuple):
    defaults: SchedulerDefaults = NO_DEFAULTS
    timings: Timings = Timings()
    watch_timeout: int = 90


class Controller:
    """Runs the operator with a client and a clock. The caller watches the SchedulerProfiles into `cache.profiles`."""

    def __init__(self, client: Client, proxy: Proxy, clock: WallClock, options: Options) -> None:
        self.queue, self.cache = Queue(), Cache(clock, options.timings)
        queue, cache = self.queue, self.cache
        self._cluster, owners = ClusterInfo(client, queue.add), NameOwners(queue.add)
        Triggers(queue, owners, clock).listen_to(cache)

        children = [store for store in cache.stores.values() if store is not cache.profiles]
        self.informers = [Informer(client, store, options.watch_timeout, self._note_outage) for store in children]
        self.pending_watcher = PendingPodWatcher(client, cache, options.watch_timeout, self._wake_soon)

        writer = Writer(client, cache)
        self._routes = RouteMonitor(client, cache.profiles, self._wake_soon)
        self._trials = TrialManager(client, proxy, queue.add, metrics.count_proof)
        self._guard = GuardMonitor(client, self._wake_all)
        usage = NameUsage(client, queue.add)
        actors = Actors(
            checker=SpecChecker(client, writer, self._cluster, options.defaults),
            trials=self._trials,
            writer=writer,
            status_writer=StatusWriter(client, cache, writer),
            routes=self._routes,
            guard=self._guard,
            usage=usage,
            remover=SchedulerRemover(client, cache, owners, usage, queue.add),
        )
        self._reconciler = Reconciler(client, cache, queue, owners, actors)

    def background_jobs(self) -> dict[str, Job]:
        """Return the jobs to start once the informers have synced, by their names for the log."""
        return {
            "polling": self._cluster.poll,
            "the scan of pending Pods": self.pending_watcher.scan,
            "the removal of old canaries": self._trials.canaries.delete_leftovers,
            "the check of the webhook": self._routes.keep_checking,
            "the check of the guard": self._guard.keep_checking,
        }

    async def reconcile_for_ever(self) -> None:
        await self.queue.run(self._reconciler.work_on, WORKERS)

    def _note_outage(self) -> None:
        self._cluster.poll_soon()
        self.cache.note_outage()

    def _wake_all(self) -> None:
        for profile in self.cache.profiles.all():
            self._wake_soon(profile.meta.name)

    def _wake_soon(self, name: str) -> None:
        self.queue.add(name, BURST_SECONDS)
