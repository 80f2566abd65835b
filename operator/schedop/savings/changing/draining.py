"""Drains a node by really rescheduling its Pods, and undoes a drain."""

import random

from schedop.savings.changing.cluster import ChangingCluster, Replica
from schedop.snapshot.mobility import goes_with_its_node


def to_evict(cluster: ChangingCluster, node: str) -> list[Replica]:
    return [each for each in cluster.on[node] if not goes_with_its_node(each.pod)]


async def drain(cluster: ChangingCluster, node: str, dice: random.Random) -> list[Replica]:
    """Evict the Pods of a cordoned node in any order, as kubectl does, and return the replicas that were moved.

    A replica that found no other node is returned without a node. So is one that tolerates the cordon and came back.
    """
    evicted = to_evict(cluster, node)
    for each in evicted:
        cluster.unbind(each)
    await cluster.place(dice.sample(evicted, len(evicted)))
    for each in to_evict(cluster, node):
        cluster.unbind(each)
    return evicted


def put_back(cluster: ChangingCluster, node: str, evicted: list[Replica]) -> None:
    for each in evicted:
        cluster.unbind(each)
        cluster.bind(each, node)
