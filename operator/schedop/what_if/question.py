"""The changes that a user asks about, with every name looked up."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from schedop.problems.errors import InputError
from schedop.problems.text import counted, show
from schedop.replay.state import ClusterState
from schedop.snapshot.naming import did_you_mean, no_such_label, nodes_named, workload_named
from schedop.snapshot.objects import ZONE, Node
from schedop.snapshot.snapshot import LIMITS
from schedop.snapshot.workloads import JOBS, SCALABLE
from schedop.what_if.manifests import Manifests, read_node


class Addition(NamedTuple):
    like: Node
    number: int
    is_from_a_file: bool


class Scaling(NamedTuple):
    workload: str
    # None asks for the largest number that fits.
    replicas: int | None


class Question(NamedTuple):
    manifests: Manifests
    additions: Sequence[Addition] = ()
    # Each is a name or a selector. It is looked up after the additions, since an outage also takes new nodes.
    lose: Sequence[str] = ()
    lose_each: str = ""
    drain: Sequence[Node] = ()
    scalings: Sequence[Scaling] = ()

    def clauses(self, state: ClusterState, lose: Sequence[str]) -> list[str]:
        """Describe the changes, each as a clause that follows "If"."""
        clauses = [
            f"{counted(addition.number, 'node')} like {addition.like.name} {_is(addition.number)} added"
            for addition in self.additions
        ]
        clauses += [_lost(text, state) for text in lose]
        if self.drain:
            nodes = self.drain[0].name if len(self.drain) == 1 else counted(len(self.drain), "node")
            clauses.append(f"{nodes} {_is(len(self.drain))} drained")
        if keys := [*self.manifests.workloads, *self.manifests.unknown]:
            clauses.append(f"{keys[0] if len(keys) == 1 else counted(len(keys), 'workload')} {_is(len(keys))} applied")
        for workload, replicas in self.scalings:
            clauses.append(f"{workload} is scaled {'as far as it fits' if replicas is None else f'to {replicas:,}'}")
        return clauses


def _is(number: int) -> str:
    return "is" if number == 1 else "are"


def _lost(text: str, state: ClusterState) -> str:
    nodes = nodes_named(text, state.nodes, "--lose")
    if text == f"{ZONE}={nodes[0].zone}":
        return f"zone {nodes[0].zone} is lost"
    if len(nodes) == 1:
        return f"the node {nodes[0].name} is lost"
    return f"the {len(nodes):,} nodes {'with ' * ('=' in text)}{text} are lost"


def addition_of(text: str, state: ClusterState) -> Addition:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        name, number = text, "1"
    if len(number) > 9 or not 0 < int(number) <= LIMITS["Node"] - len(state.nodes):
        raise InputError(f"--add-nodes {show(text)}: add 1 or more nodes, up to {LIMITS['Node']:,} in all")
    if name not in state.nodes and Path(name).is_file():
        return Addition(read_node(name), int(number), is_from_a_file=True)
    if name not in state.nodes:
        advice = did_you_mean(name, state.nodes) or "; write it like NODE=3 or node.yaml=3"
        raise InputError(f"--add-nodes {show(text)}: there is no node or file {show(name)}{advice}")
    return Addition(state.nodes[name], int(number), is_from_a_file=False)


def scaling_of(text: str, keys: Sequence[str], namespace: str) -> Scaling:
    name, _, number = text.rpartition("=")
    if not name or not (number == "max" or (number.isdecimal() and len(number) < 9 and int(number) <= LIMITS["Pod"])):
        raise InputError(
            f"--scale {show(text)}: write it like deployment/web=50 or deployment/web=max, up to {LIMITS['Pod']:,}"
        )
    key = workload_named(name, keys, namespace, "--scale")
    if key.split("/")[1] not in (*SCALABLE, *JOBS):
        raise InputError(f"--scale {show(text)}: a {key.split('/')[1]} has no replicas")
    return Scaling(key, None if number == "max" else int(number))


def checked_label(key: str, state: ClusterState) -> str:
    keys = {label for node in state.nodes.values() for label in node.labels}
    if key not in keys:
        raise InputError(f"--lose-each {show(key)} matches no node: {no_such_label(key, keys)}")
    return key
