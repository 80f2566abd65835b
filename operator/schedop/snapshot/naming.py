"""Finds the nodes and workloads that a user names on the command line."""

from collections.abc import Collection, Mapping

from schedop.problems.errors import InputError
from schedop.problems.problem import nearest
from schedop.problems.text import show, some
from schedop.routing.selectors import Selector
from schedop.snapshot.objects import Node

_SHORT_NAMES = {"Pod": "po", "Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds", "Job": "job"}
_SHORT_NAMES |= {"CronJob": "cj", "ReplicaSet": "rs", "Rollout": "ro", "ReplicationController": "rc"}
# Each kind by the words that kubectl takes for it.
KIND_WORDS = {word: kind for kind, short in _SHORT_NAMES.items() for word in (kind.lower(), f"{kind.lower()}s", short)}


def nodes_named(text: str, nodes: Mapping[str, Node], flag: str) -> list[Node]:
    """Return the nodes of a name, of several names with commas, or of a label selector."""
    names = text.split(",")
    if all(name in nodes for name in names):
        return [nodes[name] for name in dict.fromkeys(names)]
    unknown = [name for name in names if name not in nodes and not any(name in node.labels for node in nodes.values())]
    if unknown and not set(text) & set("=!("):
        hint = did_you_mean(unknown[0], nodes) or _as_a_label(unknown[0], nodes)
        raise InputError(f"{flag} {show(text)} matches no node{hint or f'; the nodes are {some(list(nodes))}'}")
    return _selected(text, nodes, flag)


def _selected(text: str, nodes: Mapping[str, Node], flag: str) -> list[Node]:
    selector, keys = Selector.parse(text), {key for node in nodes.values() for key in node.labels}
    for requirement in selector.requirements:
        # A misspelt part of a selector would otherwise select too few nodes, or with != all nodes.
        values = sorted({node.labels[requirement.key] for node in nodes.values() if requirement.key in node.labels})
        if not values:
            raise InputError(f"{flag} {show(text)} matches no node: {no_such_label(requirement.key, keys)}")
        for value in sorted((requirement.values or set()) - set(values)):
            hint = did_you_mean(value, values, f"{requirement.key}=") or f"; the values are {some(values)}"
            raise InputError(f"{flag} {show(text)} matches no node: none has {requirement.key}={value}{hint}")
    if chosen := [node for node in nodes.values() if selector.matches(node.labels)]:
        return chosen
    raise InputError(f"{flag} {show(text)} matches no node")


def no_such_label(key: str, keys: Collection[str]) -> str:
    ending = sorted(
        (known for known in keys if known.endswith(f"/{key}")),
        key=lambda known: ("beta" in known, "topology.k" not in known),
    )
    return f"none has the label {key}" + (f"; did you mean {ending[0]}?" if ending else did_you_mean(key, keys))


def did_you_mean(word: str, choices: Collection[str], prefix: str = "") -> str:
    likely = nearest(word, choices)
    return f"; did you mean {prefix}{likely}?" if likely else ""


def _as_a_label(word: str, nodes: Mapping[str, Node]) -> str:
    labels = sorted({f"{key}={word}" for node in nodes.values() for key, value in node.labels.items() if value == word})
    return f"; did you mean {labels[-1]}?" if labels else ""


def workload_named(text: str, keys: Collection[str], namespace: str, flag: str) -> str:
    """Return the key of a workload that is written as KIND/NAME, or as NAMESPACE/KIND/NAME."""
    *front, name = text.split("/")
    kind = KIND_WORDS.get(front[-1].lower().partition(".")[0], "") if front else ""
    key = f"{front[0] if front[1:] else namespace}/{kind}/{name}"
    if key in keys:
        return key
    by_name = {
        known.rpartition("/")[2]: known
        for known in sorted(keys, key=lambda candidate: candidate.startswith(key.partition("/")[0]))
    }
    likely = by_name.get(nearest(name, by_name) or "")
    where = f" in {key.partition('/')[0]}" if kind else ""
    raise InputError(
        f"{flag}: there is no workload {show(text)}{where}" + (f"; did you mean {likely}?" if likely else "")
    )
