"""How to get from the running scheduler to the profile. They hold different Leases, so they must not overlap."""

import shlex

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KUBE_SCHEDULER, install_remedy
from schedop.files.sources import Source
from schedop.migrate.read.inventory import Inventory


def must_wait(inventory: Inventory, served: list[str]) -> bool:
    """Return whether the profile must start suspended, because the old scheduler still serves one of its names."""
    return bool(inventory.running or inventory.shard) and served != [DEFAULT_SCHEDULER]


def hand_over(inventory: Inventory, name: str, served: list[str], scheduler: str) -> list[str]:
    source = inventory.shard or (inventory.running.source if inventory.running else None)
    if source is None:
        return []
    steps = [] if scheduler == KUBE_SCHEDULER else [f"First {install_remedy(scheduler)}."]
    ready = f"`kubectl wait --for=condition=Ready schedulerprofile/{name}`"
    if must_wait(inventory, served):
        steps += _replacing(source, name, ready, is_adoptable=DEFAULT_SCHEDULER not in served)
    else:
        steps.append(f"Leave the old scheduler running: it serves {DEFAULT_SCHEDULER}, and the profile does not.")
        steps.append(f"Apply the profile, and run {ready}.")
    if DEFAULT_SCHEDULER in served:
        steps.append(f"Give the Pods that should use it `schedulerName: {name}`, or give the profile a route.")
    return steps


def _replacing(source: Source, name: str, ready: str, *, is_adoptable: bool) -> list[str]:
    old = shlex.quote(f"{str(source.kind).lower()}/{source.name}")
    old += f" --namespace {shlex.quote(source.namespace)}" if source.namespace else ""
    if source.kind in ("Deployment", "StatefulSet"):
        stop = f"`kubectl scale {old} --replicas=0`"
    else:
        stop = f"`kubectl delete {old}`, or remove its manifest" if source.kind else "remove it from its installer"
    adopting = (
        f"`schedop adopt {old}` does the rest, and tries the profile while the old scheduler still serves. By hand:"
    )
    return [
        *([adopting] if source.kind == "Deployment" and is_adoptable else []),
        "Apply the profile, which has `suspend: true`, and check that its Valid condition is True.",
        f"Stop the old scheduler and wait until its Pods are gone: {stop}. It holds another Lease, so the two must "
        "never serve one name together. New Pods wait until the profile's image is pulled and runs.",
        f"Remove `suspend`, apply again, and run {ready}.",
        f"To go back, run `kubectl delete schedulerprofile/{name} --cascade=foreground`, "
        "then start the old scheduler again.",
    ]
