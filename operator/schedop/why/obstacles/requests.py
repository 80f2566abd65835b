"""What each container of a Pod requests, and the changes of those requests."""

import math
from collections.abc import Iterator

from schedop.gojson.gotypes import amount
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.problems.text import some
from schedop.snapshot.fields.pods import PodSpec
from schedop.snapshot.objects import Pod
from schedop.snapshot.quantities import MEBIBYTE, quantity
from schedop.why.remedies import Edit, Remedy, Step, edited
from schedop.why.slips import meant_quantity

Path = tuple[str | int, ...]
# A Pod can run with less of these resources, rounded to these amounts. It cannot run with fewer devices or huge pages.
_ROUND_AMOUNTS = {"cpu": 0.05, "memory": 16 * MEBIBYTE, "ephemeral-storage": 256 * MEBIBYTE}
_LOSSES = {
    "cpu": "The Pod is then slower on a busy node.",
    "memory": "If the Pod needs the memory that it asked for, it is killed or evicted.",
    "ephemeral-storage": "If the Pod needs the disk space that it asked for, it is evicted.",
}
_LEAST_SHARE = 0.5


def containers_by_path(spec: PodSpec) -> Iterator[tuple[Path, Object]]:
    for kind in ("containers", "initContainers"):
        yield from (((kind, index), container) for index, container in enumerate(list_at(spec, kind)))


def _requests(pod: Pod, resource: str) -> dict[Path, str]:
    """Return what each container requests, by its path. The empty path is the Pod's own request."""
    if (own := dig(pod.spec, "resources", "requests", resource)) is not None:
        return {(): own}
    sizes = {
        path: map_at(container, "resources", "requests").get(resource)
        for path, container in containers_by_path(pod.spec)
    }
    return {path: size for path, size in sizes.items() if size is not None and amount(size)}


def _limit(pod: Pod, holder: Path, resource: str) -> str:
    return dig(pod.written["spec"], *holder, "resources", "limits", resource) or "0"


def _edit(holder: Path, part: str, resource: str, value: str | None) -> Edit:
    return Edit((*holder, "resources", part, resource), value)


def what_it_asks(pod: Pod, resource: str) -> str:
    holders = {path: amount(size) for path, size in _requests(pod, resource).items() if path}
    parts = [f"{quantity(resource, size)} for {_container_name(pod, path)}" for path, size in holders.items()]
    if overhead := dig(pod.spec, "overhead", resource):
        parts.append(f"{overhead} of overhead")
    whole = f"The Pod requests {resource}={quantity(resource, pod.requests[resource])}"
    if len(parts) == 1 and holders:
        return f"{whole}, for {_container_name(pod, next(iter(holders)))}"
    return f"{whole}: {some(parts)}" if parts else whole


def _container_name(pod: Pod, path: Path) -> str:
    return f"the {'container' if path[0] == 'containers' else 'init container'} {dig(pod.spec, *path, 'name')}"


def with_the_meant_unit(pod: Pod, resource: str, largest: float) -> Remedy | None:
    """Correct the unit of each request that has slipped, and of a limit that has slipped with the request."""
    edits, meant, cores = list[Edit](), "", pod.requests.get("cpu", 0)
    for holder, typed in _requests(pod, resource).items():
        if corrected := meant_quantity(resource, typed, largest, cores):
            meant, limit = corrected, meant_quantity(resource, _limit(pod, holder, resource), largest, cores)
            edits.append(_edit(holder, "requests", resource, corrected))
            edits += [_edit(holder, "limits", resource, limit)] if limit else []
    return Remedy(f"request {resource}={meant}", edits, step=Step.SLIP) if edits else None


def with_the_name(pod: Pod, resource: str, meant: str) -> Remedy:
    edits = [
        _edit(holder, part, name, value)
        for holder, size in _requests(pod, resource).items()
        for part in ("requests", "limits")
        for name, value in ((resource, None), (meant, size))
    ]
    return Remedy(f"request {meant}", edits, step=Step.SLIP)


def smaller_requests(pod: Pod, resource: str, free: float) -> list[Remedy]:
    """Return the largest request that fits, and half of the request, which may fit all of the workload's Pods."""
    least = pod.requests[resource] * _LEAST_SHARE
    sizes = dict.fromkeys((free, least)) if resource in _ROUND_AMOUNTS and free >= least else ()
    return [_smaller(pod, resource, size) for size in sizes] if _requests(pod, resource) else []


def _smaller(pod: Pod, resource: str, size: float) -> Remedy:
    """Shrink the largest container's request if that is enough, or else all requests."""
    holders, total = (
        {path: amount(request) for path, request in _requests(pod, resource).items()},
        pod.requests[resource],
    )
    overhead, largest = amount(dig(pod.spec, "overhead", resource) or "0"), max(holders, key=holders.__getitem__)
    edits = _lowered(pod, largest, resource, holders[largest] - (total - size))
    if total - size > holders[largest] * _LEAST_SHARE or edited(pod, edits)[0].requests[resource] > size:
        share = max(size - overhead, 0) / (total - overhead)
        edits = [edit for path, own in holders.items() for edit in _lowered(pod, path, resource, own * share)]
    smaller = edited(pod, edits)[0].requests[resource]
    return Remedy(f"request {resource}={quantity(resource, smaller)}", edits, _LOSSES[resource], 1 - size / total)


def _lowered(pod: Pod, holder: Path, resource: str, size: float) -> list[Edit]:
    """Lower a request. A limit that equals the request follows, so that the Pod keeps its quality of service."""
    unit = _ROUND_AMOUNTS[resource]
    value = quantity(resource, math.floor(round(max(size, 0) / unit, 6)) * unit or max(size, 0))
    follows = amount(_limit(pod, holder, resource)) == amount(_requests(pod, resource)[holder])
    return [_edit(holder, part, resource, value) for part in ("requests", "limits")[: 1 + follows]]
