"""One scheduler process beside its fake API server."""

import asyncio
import json
import subprocess
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from schedop.controlplane import processes
from schedop.gojson.values import Object
from schedop.problems.errors import InputError
from schedop.replay.config import SimulatedConfig
from schedop.replay.fake_api_server import Attempt, FakeApiServer
from schedop.replay.replay_input import ReplayInput
from schedop.schedulers.crash_logs import last_error
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND

_SILENT_SECONDS = 120
# Collecting seldom saves a sixth of the CPU. For a large cluster, the limit makes it collect sooner.
_GO_SETTINGS = {"GOMAXPROCS": "1", "GOGC": "400"}
_LEAST_MEMORY_MIB, _KIB_FOR_AN_OBJECT = 400, 35


class Session:
    def __init__(self, name: str, api_server: FakeApiServer, process: subprocess.Popen[bytes], log: Path) -> None:
        self._name, self._api_server, self._process, self.log = name, api_server, process, log

    async def next_attempt(self) -> Attempt:
        for _ in range(_SILENT_SECONDS * 2):
            try:
                async with asyncio.timeout(0.5):
                    return await self._api_server.attempts.get()
            except TimeoutError:
                if self._process.poll() is not None:
                    raise self._failure(f"exited with code {self._process.returncode}") from None
        raise self._failure(f"gave no answer for {_SILENT_SECONDS} seconds")

    def _failure(self, what: str) -> InputError:
        return InputError(f"{self._name}: the scheduler {what}: {last_error(processes.tail(self.log))}")


def lists_of(replay: ReplayInput, waiting: list[Object]) -> dict[str, list[Object]]:
    """Return the objects that the scheduler lists. Waiting Pods in this list are all queued before any Pod is tried."""
    present = {node.name for node in replay.nodes}
    staying = [
        pod.as_object(f"staying-{number}", f"staying-{number}", "none", pod.node)
        for number, pod in enumerate(replay.staying)
        if pod.node in present
    ]
    return replay.others | {"nodes": [node.body for node in replay.nodes], "pods": [*staying, *waiting]}


@asynccontextmanager
async def session(
    simulated: SimulatedConfig,
    api_server: FakeApiServer,
    profiles: list[Object],
    verbs: Object,
    flags: Sequence[str] = (),
) -> AsyncIterator[Session]:
    async with api_server.serving() as url:
        with tempfile.TemporaryDirectory(prefix="schedop-simulation-") as folder:
            kubeconfig, config, log = (Path(folder, name) for name in ("kubeconfig", "config.json", "scheduler.log"))
            kubeconfig.write_text(json.dumps(_kubeconfig(url)))
            config.write_text(json.dumps(_config(kubeconfig, profiles, [extender_at(url) | verbs])))
            command = [str(simulated.binary), f"--config={config}", "--secure-port=0", *simulated.arguments, *flags]
            memory = {"GOMEMLIMIT": f"{_LEAST_MEMORY_MIB + api_server.size * _KIB_FOR_AN_OBJECT // 1024}MiB"}
            try:
                process = processes.spawn(command, log, _GO_SETTINGS | memory)
            except OSError as failure:
                raise InputError(f"cannot start {simulated.binary}: {failure.strerror}") from failure
            try:
                yield Session(simulated.name, api_server, process, log)
            finally:
                processes.stop(process)


def extender_at(url: str) -> Object:
    return {"urlPrefix": f"{url}/extender", "nodeCacheCapable": True, "httpTimeout": f"{_SILENT_SECONDS}s"}


def _kubeconfig(url: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "replay", "cluster": {"server": url}}],
        "contexts": [{"name": "replay", "context": {"cluster": "replay"}}],
        "current-context": "replay",
    }


def _config(kubeconfig: Path, profiles: list[Object], extenders: list[Object]) -> Object:
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "parallelism": 1,  # With more, it is chance which nodes a sample holds.
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(kubeconfig), "contentType": "application/json", "qps": -1},
        "profiles": profiles,
        "extenders": extenders,
    }
