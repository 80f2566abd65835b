"""The real controller in a fake cluster, on a fake clock. The profile under test is called "p"."""

import asyncio
import logging
from contextlib import asynccontextmanager

from schedop.api import names
from schedop.controller.controller import Controller, Options
from schedop.gojson.values import dig
from schedop.kubeclient.informer import Informer
from schedop.kubeclient.oversized import OVERSIZED
from schedop.state.history import History, RevisionRecord
from schedop.state.timings import Timings
from tests.support import harness
from tests.support.fake import workloads
from tests.support.fake.api import FakeApi, error
from tests.support.fake.schedulers import Schedulers
from tests.support.fake.time import now

GPU = "example.com/gpu"
_REACTION_SECONDS, _RESYNC_SECONDS, _WATCH_SECONDS = 0.3, 10, 10**6


def with_extender(behaviour, **fields):
    return harness.configured(extenders=[{"urlPrefix": f"http://e/{behaviour}", "filterVerb": "filter", **fields}])


def with_binder(behaviour):
    return harness.configured(extenders=[{"urlPrefix": f"http://e/{behaviour}", "bindVerb": "bind"}])


def one_trial_at_a_time(api):
    """Return an admission check that stands for a quota with room for one trial's Pod."""

    def check(request):
        is_trial = (request.method, request.plural, request.namespace) == ("POST", "pods", names.SCHEDULER_NAMESPACE)
        if is_trial and api.all("pods", names.SCHEDULER_NAMESPACE, labelSelector=names.TRIAL_LABEL):
            raise error(403, "exceeded quota: pods")

    return check


def refusing_probes(code, message):
    def refuse(request):
        if request.method == "POST" and request.namespace == names.TEST_POD_NAMESPACE:
            raise error(code, message)

    return refuse


def refusing_trials(code, message):
    def refuse(request):
        if (request.method, request.plural, request.namespace) == ("POST", "pods", names.SCHEDULER_NAMESPACE):
            raise error(code, message)

    return refuse


class _Bugs(logging.Handler):
    def __init__(self):
        super().__init__()
        self.found = []

    def emit(self, record):
        if record.exc_info:
            self.found.append(record.exc_info[1])


class FakeCluster:
    def __init__(self, timings):
        self.api = api = FakeApi()
        self._timings, self._records = timings, {}
        self.schedulers, self.crashing = Schedulers(api), set()
        self._operator, self._next_round = [], None
        # Each function here is called after every round of the cluster's controllers.
        self.invariants = []
        api.listeners.append(lambda: self._run_controllers_after(_REACTION_SECONDS))
        api.put("serviceaccounts", {"metadata": {"name": "kube-scheduler"}}, names.SCHEDULER_NAMESPACE)
        api.put("namespaces", {"metadata": {"name": "team", "labels": {"tier": "test"}}})
        for pool in ("a", "b"):
            labels = {"pool": pool, "kubernetes.io/os": "linux"}
            status = {"allocatable": {"cpu": "8", GPU: "1"}}
            api.put("nodes", {"metadata": {"name": f"node-{pool}", "labels": labels}, "status": status})

    def _run_controllers_after(self, seconds):
        loop = asyncio.get_running_loop()
        if self._next_round and self._next_round.when() <= loop.time() + seconds:
            return
        if self._next_round:
            self._next_round.cancel()
        self._next_round = loop.call_later(seconds, self._run_controllers)

    def _run_controllers(self):
        self._next_round = None
        workloads.collect_garbage(self.api)
        workloads.run_kubelet(self.api, self.crashing)
        workloads.run_replica_sets(self.api)
        workloads.run_deployments(self.api)
        self.schedulers.run()
        self._run_controllers_after(_RESYNC_SECONDS)
        for check in self.invariants:
            check()

    def start_operator(self):
        controller = Controller(
            self.api, self.schedulers, now, Options(timings=self._timings, watch_timeout=_WATCH_SECONDS)
        )
        profiles = Informer(self.api, controller.cache.profiles, _WATCH_SECONDS, lambda: None)
        informers = [*controller.informers, profiles]

        async def work():
            for informer in informers:
                await informer.synced.wait()
            await asyncio.gather(
                controller.reconcile_for_ever(), *(job() for job in controller.background_jobs().values())
            )

        jobs = [*(informer.run() for informer in informers), controller.pending_watcher.run(), work()]
        self._operator = [asyncio.create_task(job) for job in jobs]

    async def kill_operator(self):
        """End every task but the caller's, without a chance to clean up."""
        for task in self._operator:
            if task.done():
                task.result()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)
        self._operator = []

    async def restart_operator(self):
        await self.kill_operator()
        self.start_operator()

    @property
    def profile(self):
        return self.api.get(names.PLURAL, None, "p")

    def condition(self, kind):
        return harness.condition(self.profile, kind)

    @property
    def reason(self):
        """Return Ready's reason, if the status is about the latest edit."""
        ready = self.condition("Ready")
        return (
            ready.get("reason") if ready.get("observedGeneration") == self.profile["metadata"]["generation"] else None
        )

    @property
    def warnings(self):
        return {problem["code"]: problem["message"] for problem in dig(self.profile, "status", "problems") or []}

    @property
    def history(self):
        stored = {raw["metadata"]["resourceVersion"]: raw for raw in self.api.all("controllerrevisions")}
        self._records = {key: self._records.get(key) or RevisionRecord.read(raw) for key, raw in stored.items()}
        return History.of(self._records.values())

    @property
    def deployed(self):
        deployment = self.api.get("deployments", names.SCHEDULER_NAMESPACE, "schedop-p")
        return dig(deployment, "spec", "template", "metadata", "labels", names.REVISION_LABEL)

    @property
    def leftovers(self):
        """Return the names of all trials and canaries."""
        trials = [
            item for plural in ("pods", "configmaps") for item in self.api.all(plural, labelSelector=names.TRIAL_LABEL)
        ]
        return [item["metadata"]["name"] for item in (*trials, *self.api.all("pods", names.TEST_POD_NAMESPACE))]

    def apply(self, spec):
        self.api.put(names.PLURAL, (self.profile or harness.profile("p", {})) | {"spec": spec})

    def retry(self):
        annotations = {"annotations": {names.RETRY_ANNOTATION: str(now())}}
        self.api.put(names.PLURAL, self.profile | {"metadata": self.profile["metadata"] | annotations})

    async def until(self, holds, seconds=300):
        deadline = now() + seconds
        while not holds():
            assert now() < deadline, f"after {seconds}s: {self._summary()}"
            await asyncio.sleep(0.5)

    def _summary(self):
        conditions = [self.condition(kind) for kind in ("Ready", "Scheduling")]
        return (
            [(condition.get("reason"), condition.get("message")) for condition in conditions],
            self.warnings,
            self.leftovers,
        )

    async def wait(self, reason="RolledOut", seconds=300):
        await self.until(lambda: self.reason == reason, seconds)

    async def settle(self, spec, reason="RolledOut"):
        """Apply a spec, wait for that reason, and return the revision that the Deployment then has."""
        self.apply(spec)
        await self.wait(reason)
        return self.deployed

    def create_pod(self, gpus=0, is_oversized=False, namespace="team", **spec):
        """Create a tenant's Pod for the profile, and return a function that reads the Pod's node."""
        pod = harness.pod("p", **spec)
        pod |= {OVERSIZED: True} if is_oversized else {}
        pod["spec"]["containers"][0]["resources"]["requests"] |= {GPU: str(gpus)} if gpus else {}
        name = self.api.put("pods", pod, namespace)["metadata"]["name"]
        return lambda: dig(self.api.get("pods", namespace, name), "spec", "nodeName")

    def create_replicas(self, nodes, cpu="1m", scheduler="p", name="web", **spec):
        """Create a running Pod of one StatefulSet on each of these nodes, and return the Pods."""
        owner = {"kind": "StatefulSet", "name": name, "uid": None, "controller": True}
        pods = []
        for number, node in enumerate(nodes):
            pod = harness.pod(scheduler, cpu, nodeName=node, **spec)
            pod["metadata"] |= {"name": f"{name}-{number}", "ownerReferences": [owner]}
            pods.append(self.api.put("pods", pod, "team"))
        return pods

    def delete_pods(self, namespace="team"):
        for pod in self.api.all("pods", namespace):
            self.api.delete("pods", pod)

    async def place(self, seconds=30, **fields):
        await self.until(self.create_pod(**fields), seconds)


@asynccontextmanager
async def fake_cluster(**timings):
    """Start the operator. Fail at the end if it logged a traceback, or if a stand-in or an invariant raised."""
    cluster, bugs = FakeCluster(Timings(**timings)), _Bugs()
    asyncio.get_running_loop().set_exception_handler(lambda _, context: bugs.found.append(context.get("exception")))
    logging.getLogger("schedop").addHandler(bugs)
    cluster.start_operator()
    try:
        yield cluster
    finally:
        logging.getLogger("schedop").removeHandler(bugs)
        await cluster.kill_operator()
        for bug in filter(None, bugs.found):
            raise bug
