"""`schedop status`"""

import argparse
import asyncio
import time
from collections.abc import Iterator
from urllib.parse import quote

from schedop.api.names import child_name
from schedop.api.status import Reason
from schedop.cli.cluster_options import add_cluster_options
from schedop.controller import parsing
from schedop.controller.decide.views import Profile
from schedop.gojson.values import Object
from schedop.kube.client import ApiError, Client
from schedop.kube.connection import Connection
from schedop.kube.meta import condition
from schedop.problems.errors import InputError
from schedop.problems.output import say
from schedop.resources import kinds
from schedop.resources.revision import lease_of

_PENDING_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="(default: every profile)")
    add_cluster_options(parser)
    parser.epilog = "Exits 0 if every profile shown is Ready, 1 if not, and 2 if the cluster cannot be asked."


def run(options: argparse.Namespace) -> int:
    return asyncio.run(_run(options.name, Connection(options.context, options.kubeconfig)))


async def _run(name: str | None, connection: Connection) -> int:
    await connection.load()
    client = Client(connection)
    try:
        if name:
            found = [(await client.request("GET", kinds.PROFILE.path(quote(name, safe="")))).body]
        else:
            found = [item async for page in client.pages(kinds.PROFILE) for item in page["items"]]
        profiles, lines = [parsing.profile(each) for each in found], []
        for profile in profiles:
            lines += ["", *_own_lines(profile), *await _cluster_lines(client, profile)]
    except ApiError as failure:
        advice = "; is schedop installed?" if failure.code == 404 and not failure.status.get("details") else ""
        raise InputError(f"{failure}{advice}") from failure
    finally:
        await client.session.close()
    say(*lines[1:] or ["There are no SchedulerProfiles."])
    return int(not all(each.is_observed and _is_ready(each) for each in profiles))


def _is_ready(profile: Profile) -> bool:
    ready = profile.status.condition("Ready")
    return ready is not None and ready.status == "True"


def _row(label: str, text: str) -> str:
    return f"  {label:<10} {text}"


def _own_lines(profile: Profile) -> Iterator[str]:
    status, ready = profile.status, profile.status.condition("Ready")
    yield f"{profile.meta.name}: {'Ready' if _is_ready(profile) else 'not Ready'} ({ready.reason if ready else 'New'})"
    if not profile.is_observed:
        yield _row("Note", "the operator has not seen the latest edit yet; is it running?")
    if ready and ready.reason != Reason.ROLLED_OUT:
        yield _row("Why", ready.message)
    current, target = status.current, status.target
    if target:
        yield _row("Runs", f"{target.scheduler} {target.version} as {', '.join(target.scheduler_names)}")
        pods = f"{status.updated_replicas} of {status.replicas} Pods updated, {status.ready_replicas} ready"
        origin = f"{current.revision} -> " if current and current.revision != target.revision else ""
        yield _row("Rollout", f"{origin}{target.revision}; {pods}")
    for problem in status.problems:
        yield _row(problem.severity, f"{problem.field}: {problem.message} [{problem.code}]")
    if hidden := status.error_count + status.warning_count - len(status.problems):
        yield _row("", f"and {hidden} more; `schedop validate` lists them all")


async def _cluster_lines(client: Client, profile: Profile) -> list[str]:
    lines = []
    for label, describe in (("Leader", _leader), ("Pending", _pending)):
        try:
            lines += [
                _row("" if number else label, text) for number, text in enumerate(await describe(client, profile))
            ]
        except ApiError as failure:
            lines.append(_row(label, f"unknown: {failure}"))
    return lines


async def _leader(client: Client, profile: Profile) -> list[str]:
    deployment = await client.find(kinds.DEPLOYMENT.path(child_name(profile.meta.name)))
    name = lease_of(parsing.deployment(deployment).claims) if deployment else ""
    found = await client.find(kinds.LEASE.path(name)) if name else None
    lease = parsing.lease(found) if found else None
    if lease is None or not lease.holder or not lease.renewed:
        return ["none"]
    age = max(time.time() - lease.renewed, 0)
    state = "expired, last renewed" if age > lease.duration else "renewed"
    return [f"{lease.host}, {state} {age:.0f}s ago"]


async def _pending(client: Client, profile: Profile) -> list[str]:
    revisions = profile.status.current, profile.status.target
    served = {name for each in revisions if each for name in each.scheduler_names}
    pods: list[Object] = []
    for name in sorted(served or [profile.meta.name]):
        escaped = "".join(f"\\{each}" if each in "\\,=" else each for each in name)
        everywhere = kinds.POD._replace(namespace=None, selector="")
        async for page in client.pages(everywhere, fieldSelector=f"spec.nodeName=,spec.schedulerName={escaped}"):
            pods += page["items"]
    lines = ["1 Pod" if len(pods) == 1 else f"{len(pods)} Pods"]
    for pod in pods[:_PENDING_SHOWN]:
        why = condition(pod, "PodScheduled").get("message", "not tried yet")
        lines.append(f"{pod['metadata']['namespace']}/{pod['metadata']['name']}: {why}")
    return lines
