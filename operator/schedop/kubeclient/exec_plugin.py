"""Runs a kubeconfig's credential plugin as kubectl does. The client library hides its prompts and its failures."""

import asyncio
import base64
import json
import os
import sys
from pathlib import Path

from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.errors import InputError

_CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
_EXTENSION = "client.authentication.k8s.io/exec"


def cluster_info(cluster: Object, certificate_authority: str | None) -> Object:
    info = {key: cluster[key] for key in _CLUSTER_FIELDS if key in cluster}
    if certificate_authority:
        info["certificate-authority-data"] = base64.b64encode(Path(certificate_authority).read_bytes()).decode()
    for extension in list_at(cluster, "extensions"):
        if dig(extension, "name") == _EXTENSION:
            info["config"] = extension.get("extension")
    return info


async def run_plugin(plugin: Object, folder: Path, cluster: Object) -> Object:
    """Run a credential plugin, and return the status of its ExecCredential. `folder` is the kubeconfig's folder."""
    name, mode = plugin["command"], plugin.get("interactiveMode", "IfAvailable")
    is_interactive = mode != "Never" and os.isatty(0)
    if mode == "Always" and not is_interactive:
        raise InputError(f"the credential plugin {name} needs a terminal on standard input")
    spec = {"interactive": is_interactive} | ({"cluster": cluster} if plugin.get("provideClusterInfo") else {})
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    variables = {variable["name"]: variable["value"] for variable in list_at(plugin, "env")}
    try:
        process = await asyncio.create_subprocess_exec(
            folder / name if os.sep in name else name,
            *list_at(plugin, "args"),
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=sys.stdin if is_interactive else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
    except OSError as failure:
        hint = plugin.get("installHint") or ""
        raise InputError(
            f"cannot run the credential plugin {name}: {failure.strerror}", *hint.splitlines()
        ) from failure
    output, _ = await process.communicate()
    if process.returncode:
        raise InputError(f"the credential plugin {name} failed with exit code {process.returncode}")
    return _credential_in(output, name)


def _credential_in(output: bytes, name: str) -> Object:
    try:
        status = map_at(json.loads(output), "status")
    except ValueError:
        raise InputError(f"the credential plugin {name} printed no JSON") from None
    if not status.get("token") and not (status.get("clientCertificateData") and status.get("clientKeyData")):
        raise InputError(f"the credential plugin {name} gave neither a token nor a certificate with its key")
    return status
