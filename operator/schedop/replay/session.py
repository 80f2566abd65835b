"""One scheduler process beside its fake API server."""

import asyncio
import json
import subprocess
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from schedop.controlplane import processes
from schedop.gojson.values import Object
from schedop.problems.errors import InputError
from schedop.replay.config import SimulatedConfig
from schedop.replay.fake_api_server import Attempt, FakeApiServer
from schedop.schedulers.crash_logs import last_error
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND

SILENT_SECONDS = 120
# Running Go's garbage collector less often saves a sixth of the CPU. GOMEMLIMIT still bounds the memory for a large
# cluster.
_GO_SETTINGS = {"GOMAXPROCS": "1", "GOGC": "400"}
_LEAST_MEMORY_MIB, _KIB_FOR_AN_OBJECT = 400, 35


class Session:
    def __init__(self, name: str, api_server: FakeApiServer, process: subprocess.Popen[bytes], log: Path) -> None:
        self._name, self._api_server, self._process, self.log = name, api_server, process, log

    async def next_attempt(self) -> Attempt:
        if not self._api_server.attempts.empty():
            return self._api_server.attempts.get_nowait()
        for _ in range(SILENT_SECONDS * 2):
            try:
                async with asyncio.timeout(0.5):
                    return await self._api_server.attempts.get()
            except TimeoutError:
                if self._process.poll() is not None:
                    raise self.failure(f"exited with code {self._process.returncode}") from None
        raise self.failure(f"gave no answer for {SILENT_SECONDS} seconds")

    def failure(self, what: str) -> InputError:
        return InputError(f"{self._name}: the scheduler {what}: {last_error(processes.tail(self.log))}")


@asynccontextmanager
async def session(
    simulated: SimulatedConfig,
    api_server: FakeApiServer,
    profiles: list[Object],
    extenders: list[Object],
    flags: Sequence[str] = (),
) -> AsyncIterator[Session]:
    async with api_server.serving() as url, AsyncExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="schedop-simulation-"))
            kubeconfig, config, log = (Path(folder, name) for name in ("kubeconfig", "config.json", "scheduler.log"))
            kubeconfig.write_text(json.dumps(_kubeconfig(url)))
            config.write_text(
                json.dumps(_config(kubeconfig, profiles, [extender_at(url) | extender for extender in extenders]))
            )
        except OSError as failure:
            raise InputError(f"cannot write the scheduler's temporary files: {failure.strerror}") from failure
        command = [str(simulated.binary), f"--config={config}", "--secure-port=0", *simulated.arguments, *flags]
        memory = {"GOMEMLIMIT": f"{_LEAST_MEMORY_MIB + api_server.size * _KIB_FOR_AN_OBJECT // 1024}MiB"}
        try:
            process = processes.spawn(command, log, _GO_SETTINGS | memory)
        except OSError as failure:
            raise InputError(f"cannot start {simulated.binary}: {failure.strerror}") from failure
        stack.callback(processes.stop, process)
        yield Session(simulated.name, api_server, process, log)


def extender_at(url: str) -> Object:
    return {"urlPrefix": f"{url}/extender", "nodeCacheCapable": True, "httpTimeout": f"{SILENT_SECONDS}s"}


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
        "parallelism": 1,  # With more goroutines, the nodes in a sample would vary from run to run.
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(kubeconfig), "contentType": "application/json", "qps": -1},
        "profiles": profiles,
        "extenders": extenders,
    }
