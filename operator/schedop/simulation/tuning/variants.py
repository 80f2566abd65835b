"""Other versions of a scene: a smaller one to search on, and other orders of its Pods."""

import math
import random
from collections import defaultdict

from schedop.simulation.cluster.parts import Pod
from schedop.simulation.cluster.scene import Scene

_SAMPLE_NODES, _SAMPLE_PODS = 200, 1000


def sample_of(scene: Scene) -> Scene:
    """Every n-th node of each size and zone, and every n-th workload. The scene itself, if that is small."""
    step = max(math.ceil(len(scene.nodes) / _SAMPLE_NODES), len(scene.replayed) // _SAMPLE_PODS)
    # With a few nodes of a size, leaving one out changes the answer.
    step = min(step, len(scene.nodes) // (_SAMPLE_NODES // 4))
    if step <= 1:
        return scene
    nodes = sorted(scene.nodes, key=lambda node: (sorted(node.allocatable.items()), node.zone))[::step]
    chosen = set(list(_by_workload(scene.replayed))[::step])
    return scene._replace(
        nodes=sorted(nodes, key=lambda node: node.name),
        replayed=[pod for pod in scene.replayed if _group(pod) in chosen],
    )


def reordered(scene: Scene, number: int, seed: int) -> Scene:
    """By turns: as it is, with its workloads shuffled, and with all its Pods shuffled. Priority still comes first."""
    dice, pods = random.Random(seed), scene.replayed
    if number % 3 == 1:
        groups = list(_by_workload(pods).values())
        pods = [pod for group in dice.sample(groups, len(groups)) for pod in group]
    elif number % 3 == 2:
        pods = dice.sample(pods, len(pods))
    return scene._replace(replayed=sorted(pods, key=lambda pod: -pod.priority))


def _by_workload(pods: list[Pod]) -> dict[str, list[Pod]]:
    groups = defaultdict(list)
    for pod in pods:
        groups[_group(pod)].append(pod)
    return groups


def _group(pod: Pod) -> str:
    return pod.workload or pod.key
