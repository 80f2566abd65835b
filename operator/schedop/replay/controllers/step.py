"""What a controller does next."""

import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from schedop.snapshot.objects import Pod
from schedop.snapshot.workloads import Revision, Workload


class NewPod(NamedTuple):
    revision: Revision
    # Only a StatefulSet chooses the name, and only a DaemonSet the node.
    name: str = ""
    node: str = ""


class Step(NamedTuple):
    workload: Workload
    create: Sequence[NewPod] = ()
    delete: Sequence[Pod] = ()


def surplus(pods: Sequence[Pod], wanted: int, related: Sequence[Pod]) -> list[Pod]:
    """Return the Pods that a ReplicaSet deletes: first those without a node, not ready, or with most related Pods."""
    if len(pods) <= wanted:
        return []
    crowd = Counter(pod.node for pod in related)
    ranked = sorted(
        pods, key=lambda pod: (bool(pod.node), pod.is_ready, -crowd[pod.node], zlib.crc32(pod.key.encode()))
    )
    return ranked[: len(pods) - wanted]
