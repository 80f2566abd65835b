"""One Pod's life. A scheduler runs as the real binary; anything else is only marked Running."""

import asyncio
import contextlib
import json
import logging
import re
import shutil
import subprocess
import time
from pathlib import Path

import aiohttp

from schedop.api import names
from schedop.controlplane import binaries, credentials, processes
from schedop.gojson.gotypes import timestamp
from schedop.gojson.values import Object, dig, map_at
from schedop.gojson.yaml_reader import read_documents
from schedop.kubeclient.client import ApiError, Client
from schedop.problems.errors import ControlPlaneError, InputError
from schedop.sandbox.kubelet.admission import Rejection
from schedop.sandbox.kubelet.volumes import MissingVolumeError, account_sources, volume_sources, write_volume

_OFFICIAL = re.compile(r"registry\.k8s\.io/kube-scheduler:v1\.([0-9]+)\.[0-9]+")
_FIRST_BACK_OFF, _LAST_BACK_OFF = 10, 300
# A real kubelet waits 10 seconds. The sandbox waits less, so that a mistake shows soon.
_FIRST_PULL_BACK_OFF = 1


class PodRunner:
    def __init__(
        self, client: Client, requests: asyncio.Semaphore, pod: Object, custom_binaries: dict[str, Path]
    ) -> None:
        self._requests, self.node = requests, pod["spec"]["nodeName"]
        self._client, self._pod, self._custom_binaries = client, pod, custom_binaries
        metadata = pod["metadata"]
        self._namespace = f"/api/v1/namespaces/{metadata['namespace']}"
        self._path = f"{self._namespace}/pods/{metadata['name']}"
        self._folder = Path.cwd() / "pods" / metadata["namespace"] / f"{metadata['name']}-{metadata['uid'][:4]}"
        self._container: Object = next(
            (container for container in pod["spec"]["containers"] if self._is_scheduler(container)), {}
        )
        self._deleted = asyncio.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._history: Object = {"restartCount": 0}

    def _is_scheduler(self, container: Object) -> bool:
        is_ours = (
            self._pod["metadata"]["namespace"] == names.SCHEDULER_NAMESPACE and container["name"] == names.CONTAINER
        )
        return is_ours or "kube-scheduler" in container["image"]

    def delete(self) -> None:
        self._deleted.set()

    async def run(self, rejection: Rejection | None) -> None:
        failed = {"phase": "Failed", **rejection._asdict()} if rejection else None
        life = asyncio.create_task(self._write_status(failed) if failed else self._live())
        try:
            await self._deleted.wait()
            await asyncio.sleep(self._seconds_before_the_stop())
            life.cancel()
            if self._process:
                self._process.terminate()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._pod["spec"]["terminationGracePeriodSeconds"]):
                        await self._exit()
        finally:
            if self._process:
                processes.stop(self._process)
        shutil.rmtree(self._folder, ignore_errors=True)
        # A kubelet ends a Pod's phase before it removes the Pod.
        ended = self._ending(self._process) if self._process else {"exitCode": 137 if self._container else 0}
        await self._report({"terminated": ended}, "Failed" if ended["exitCode"] else "Succeeded")
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._pod["metadata"]["uid"]}}
        await self._request_with_retries("DELETE", self._path, options)

    def _seconds_before_the_stop(self) -> float:
        spec = self._pod["spec"]
        sleeps = [dig(container, "lifecycle", "preStop", "sleep", "seconds") or 0 for container in spec["containers"]]
        return float(min(max(sleeps), spec["terminationGracePeriodSeconds"]))

    async def _live(self) -> None:
        if not self._container:
            await self._report({"running": {"startedAt": timestamp(time.time())}}, ready=True)
            return
        await self._mount_volumes()
        binary = await self._pull()
        back_off = 0
        while True:
            await self._run_once(binary)
            await self._report({"waiting": {"reason": "CrashLoopBackOff"}} if back_off else self._history["lastState"])
            await asyncio.sleep(back_off)
            back_off = min(max(back_off * 2, _FIRST_BACK_OFF), _LAST_BACK_OFF)
            self._history["restartCount"] += 1

    async def _mount_volumes(self) -> None:
        """Write the Pod's volumes. Like a kubelet, report a missing volume only in an Event, and keep trying."""
        told = ""
        while True:
            try:
                for source in volume_sources(self._pod):
                    found = await self._request_with_retries("GET", f"{self._namespace}/{source.kind}s/{source.name}")
                    write_volume(source, found, self._folder / "volumes" / source.volume)
                return
            except MissingVolumeError as failure:
                if str(failure) != told:
                    told = str(failure)
                    await self._report({"waiting": {"reason": "ContainerCreating"}}, "Pending")
                    await self._request_with_retries(
                        "POST", f"{self._namespace}/events", self._event("FailedMount", told)
                    )
                await asyncio.sleep(0.5)

    def _event(self, reason: str, message: str) -> Object:
        about = {key: self._pod["metadata"][key] for key in ("name", "namespace", "uid")}
        return {
            "metadata": {"generateName": f"{about['name']}."},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **about},
            "source": {"component": "kubelet"},
            "firstTimestamp": timestamp(time.time()),
            "type": "Warning",
            "reason": reason,
            "message": message,
        }

    async def _pull(self) -> Path:
        image, back_off = self._container["image"], _FIRST_PULL_BACK_OFF
        while (binary := await self._binary()) is None:
            for reason, message in (
                ("ErrImagePull", f'failed to pull image "{image}": the sandbox has no binary for it; see --binary'),
                ("ImagePullBackOff", f'Back-off pulling image "{image}"'),
            ):
                await self._report({"waiting": {"reason": reason, "message": message}}, "Pending")
                await asyncio.sleep(back_off / 2)
            back_off = min(back_off * 2, _LAST_BACK_OFF)
        return binary

    async def _binary(self) -> Path | None:
        image = self._container["image"]
        official = _OFFICIAL.fullmatch(image)
        if custom_binaries := self._custom_binaries.get(image) or self._custom_binaries.get(image.rpartition(":")[0]):
            return custom_binaries
        if official and int(official[1]) in binaries.RELEASES:
            with contextlib.suppress(ControlPlaneError):
                return await asyncio.to_thread(binaries.server, "kube-scheduler", int(official[1]))
        return None

    async def _run_once(self, binary: Path) -> None:
        address = processes.own_loopback_address()
        port = processes.free_port(address)
        arguments = [*await self._prepare(), f"--bind-address={address}", f"--secure-port={port}"]
        log = self._folder / "scheduler.log"
        log.unlink(missing_ok=True)
        self._process = process = processes.spawn([binary, *arguments], log, host_name=self._pod["metadata"]["name"])
        self._history["containerID"] = f"sandbox://{process.pid}"
        probing = asyncio.create_task(self._probe(f"{address}:{port}"))
        try:
            await self._exit()
        finally:
            probing.cancel()
        self._history["lastState"] = {"terminated": self._ending(process, log)}

    def _ending(self, process: subprocess.Popen[bytes], log: Path | None = None) -> Object:
        code = process.returncode if process.returncode >= 0 else 128 - process.returncode
        shows_log = code and self._container["terminationMessagePolicy"] == "FallbackToLogsOnError"
        message = processes.tail(log) if log and shows_log else ""
        reason, now = "Error" if code else "Completed", timestamp(time.time())
        return {"exitCode": code, "reason": reason, "message": message, "finishedAt": now}

    async def _exit(self) -> None:
        while self._process and self._process.poll() is None:
            await asyncio.sleep(0.05)

    async def _prepare(self) -> list[str]:
        """Write the Pod's token, and return its arguments with the paths changed to where its volumes are."""
        self._folder.mkdir(parents=True, exist_ok=True)
        kubeconfig, mounts = await self._write_kubeconfig(), self._mounts()

        def moved(text: str) -> str:
            for mount, folder in mounts.items():
                text = re.sub(rf'(^|[="]){re.escape(mount)}(?=/|"|$)', lambda found: f"{found[1]}{folder}", text)  # noqa: B023
            return text

        written = [*self._container.get("command", [])[1:], *self._container.get("args", [])]
        arguments = [moved(word.replace("$$", "$")) for word in written]
        for file in (
            Path(argument.removeprefix("--config=")) for argument in arguments if argument.startswith("--config=")
        ):
            # --kubeconfig is ignored beside --config, so the path goes into the config. If the config cannot be read,
            # the binary will report that.
            with contextlib.suppress(OSError, InputError, IndexError):
                if file.resolve().is_relative_to(self._folder.resolve()):
                    config = json.loads(moved(json.dumps(read_documents(file.read_bytes())[0].value)))
                    config["clientConnection"] = map_at(config, "clientConnection") | {"kubeconfig": str(kubeconfig)}
                    file.write_text(json.dumps(config))
        return [*arguments, *(f"--{use}kubeconfig={kubeconfig}" for use in ("", "authentication-", "authorization-"))]

    async def _write_kubeconfig(self) -> Path:
        """Write what a client in the container would find at the usual path and in the usual variables."""
        projected = account_sources(self._pod, self._container)
        wanted = {"expirationSeconds": 2**25, "boundObjectRef": {"kind": "Pod", "name": self._pod["metadata"]["name"]}}
        wanted |= {"audiences": [projected.audience]} if projected.audience else {}
        account = f"{self._namespace}/serviceaccounts/{self._pod['spec']['serviceAccountName']}/token"
        issued = await self._request_with_retries("POST", account, {"spec": wanted}, until_found=True)
        server, certificate = self._client.server, Path.cwd() / "server.crt"
        variables = {variable["name"]: variable.get("value") for variable in self._container.get("env", [])}
        if host := variables.get("KUBERNETES_SERVICE_HOST"):
            server, certificate = f"https://{host}:{variables['KUBERNETES_SERVICE_PORT']}", self._folder / "ca.crt"
            path = f"{self._namespace}/configmaps/{projected.authority}"
            certificate.write_text((await self._request_with_retries("GET", path, until_found=True))["data"]["ca.crt"])
        return credentials.write_kubeconfig(self._folder / "kubeconfig", server, certificate, issued["status"]["token"])

    def _mounts(self) -> dict[str, Path]:
        folders = {source.volume: self._folder / "volumes" / source.volume for source in volume_sources(self._pod)}
        return {
            mount["mountPath"].rstrip("/"): folders[mount["name"]] / mount.get("subPath", "")
            for mount in self._container.get("volumeMounts", [])
            if mount["name"] in folders
        }

    async def _probe(self, endpoint: str) -> None:
        probe, running = map_at(self._container, "readinessProbe"), {"running": {"startedAt": timestamp(time.time())}}
        is_ready, failures = "httpGet" not in probe, 0
        await self._report(running, ready=is_ready)
        if is_ready:
            return
        url = f"{probe['httpGet']['scheme'].lower()}://{endpoint}{probe['httpGet']['path']}"
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(probe["timeoutSeconds"])) as session:
            while True:
                await asyncio.sleep(probe["periodSeconds"] if is_ready and not failures else 0.3)
                try:
                    async with session.get(url, ssl=False) as response:
                        failures = 0 if response.ok else failures + 1
                except (aiohttp.ClientError, TimeoutError):
                    failures += 1
                if is_ready != (passes := failures < (probe["failureThreshold"] if is_ready else 1)):
                    is_ready = passes
                    await self._report(running, ready=is_ready)

    async def _report(self, state: Object, phase: str = "Running", *, ready: bool = False) -> None:
        def status_of(container: Object) -> Object:
            base = {"name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0}
            is_real = container is self._container or not self._container
            if is_real:
                return base | self._history | {"state": state, "ready": ready}
            pretended = {"Running": {"running": {}}, "Pending": {"waiting": {"reason": "ContainerCreating"}}}
            return base | {"state": pretended.get(phase, {"terminated": {"exitCode": 0}}), "ready": phase == "Running"}

        now = timestamp(time.time())
        holds = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
        status = {
            "phase": phase,
            "qosClass": self._pod["status"].get("qosClass"),
            "conditions": [{"type": kind, "status": str(on), "lastTransitionTime": now} for kind, on in holds.items()],
            "containerStatuses": [status_of(container) for container in self._pod["spec"]["containers"]],
        }
        await self._write_status(status)

    async def _write_status(self, status: Object) -> None:
        uid_matches = {"op": "test", "path": "/metadata/uid", "value": self._pod["metadata"]["uid"]}
        await self._request_with_retries(
            "PATCH", f"{self._path}/status", [uid_matches, {"op": "add", "path": "/status", "value": status}]
        )

    async def _request_with_retries(
        self, method: str, path: str, body: object = None, *, until_found: bool = False
    ) -> Object:
        while True:
            try:
                async with self._requests:
                    return (await self._client.request(method, path, body)).body
            except ApiError as failure:
                if failure.code in (404, 409, 422) and not until_found:
                    return {}
                logging.warning("%s %s: %s", method, path, failure)
                await asyncio.sleep(0.5)
