"""Other versions of a replay's input: a smaller cluster to search on, and other orders of its Pods."""

import math
import random
from collections import defaultdict

from schedop.savings.replay_input import ReplayInput
from schedop.snapshot.objects import Pod

_SAMPLE_NODES, _SAMPLE_PODS = 200, 1000
# With a few nodes of a size, leaving one out changes the answer.
_FEWEST_NODES = 50


def sample_of(replay: ReplayInput) -> ReplayInput:
    """Return every n-th node of each size and zone, and every n-th workload. A small input is returned as it is."""
    step = max(math.ceil(len(replay.nodes) / _SAMPLE_NODES), len(replay.replayed) // _SAMPLE_PODS)
    step = min(step, len(replay.nodes) // _FEWEST_NODES)
    if step <= 1:
        return replay
    nodes = sorted(replay.nodes, key=lambda node: (sorted(node.allocatable.items()), node.zone))[::step]
    chosen = set(list(_by_workload(replay.replayed))[::step])
    return replay._replace(
        nodes=sorted(nodes, key=lambda node: node.name),
        replayed=[pod for pod in replay.replayed if _group(pod) in chosen],
    )


def running_sample_of(replay: ReplayInput) -> ReplayInput:
    """Return every n-th node of each pool, size and zone, with the Pods that it runs. A small input stays whole."""
    step = min(math.ceil(len(replay.replayed) / _SAMPLE_PODS), len(replay.nodes) // _FEWEST_NODES)
    if step <= 1:
        return replay
    chosen = {node.name for node in sorted(replay.nodes, key=lambda node: (node.pool, node.cores, node.zone))[::step]}
    pending = {pod.key for pod in [pod for pod in replay.replayed if pod.node is None][::step]}
    return replay._replace(
        nodes=[node for node in replay.nodes if node.name in chosen],
        staying=[pod for pod in replay.staying if pod.node in chosen],
        replayed=[pod for pod in replay.replayed if pod.node in chosen or pod.key in pending],
    )


def reordered(replay: ReplayInput, number: int, seed: int) -> ReplayInput:
    """Reorder the Pods for run `number`: unchanged, shuffled by workload, or all shuffled.

    Priority still comes first.
    """
    dice, pods = random.Random(seed), replay.replayed
    if number % 3 == 1:
        groups = list(_by_workload(pods).values())
        pods = [pod for group in dice.sample(groups, len(groups)) for pod in group]
    elif number % 3 == 2:
        pods = dice.sample(pods, len(pods))
    return replay._replace(replayed=sorted(pods, key=lambda pod: -pod.priority))


def _by_workload(pods: list[Pod]) -> dict[str, list[Pod]]:
    groups = defaultdict(list)
    for pod in pods:
        groups[_group(pod)].append(pod)
    return groups


def _group(pod: Pod) -> str:
    return pod.workload or pod.key
