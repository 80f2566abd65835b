"""Which plugins refuse which nodes, and why."""

from collections import defaultdict
from typing import NamedTuple

from schedop.gojson.values import list_at, map_at
from schedop.replay.cluster import SimulatedCluster
from schedop.replay.profiles import WHOLE
from schedop.snapshot import matching
from schedop.snapshot.matching import required_affinity
from schedop.snapshot.objects import HOST, ZONE, Node, Pod
from schedop.why.obstacles.plugins import obstacles_of
from schedop.why.obstacles.untried import before_any_filter
from schedop.why.remedies import Distance, Obstacle
from schedop.why.subject import Subject

_MOST_SAMPLES = 12


class Refusal(NamedTuple):
    """The nodes that the same plugins refuse."""

    plugins: tuple[str, ...]
    nodes: list[str]
    # For some nodes that differ from each other, the closest first: each obstacle, after the plugin that has it.
    obstacles: dict[str, list[tuple[str, Obstacle]]]

    @property
    def distance(self) -> int:
        return min(map(_distance, self.obstacles.values()))

    @property
    def closest(self) -> list[Obstacle]:
        """Return the obstacles of the closest node."""
        return [obstacle for _, obstacle in next(iter(self.obstacles.values()))]

    @property
    def causes(self) -> list[tuple[str, Obstacle]]:
        """Return one obstacle of each topic, with its plugin."""
        by_topic: dict[str, tuple[str, Obstacle]] = {}
        for plugin, obstacle in (obstacle for listed in self.obstacles.values() for obstacle in listed):
            by_topic.setdefault(obstacle.topic, (plugin, obstacle))
        return list(by_topic.values())


class Verdict(NamedTuple):
    # The nodes that all filters accept.
    fitting: list[str]
    # The closest first.
    refusals: list[Refusal]
    # Each refusing plugin's own words.
    reasons: dict[str, str]


async def judge(simulated: SimulatedCluster, subject: Subject) -> Verdict:
    """Ask each filter plugin about the Pod, and read the culprits from the objects."""
    plugins, nodes = subject.profile.filters, subject.cluster.nodes
    whole, *answers = await simulated.scheduler.ask(
        subject.profile, [(what, subject.pod) for what in (WHOLE, *plugins)]
    )
    passed = {plugin: set(answer.nodes) for plugin, answer in zip(plugins, answers, strict=True)}
    reasons = {
        plugin: _own_words(answer.message, len(nodes) - len(answer.nodes))
        for plugin, answer in zip(plugins, answers, strict=True)
        if len(answer.nodes) < len(nodes)
    }
    fitting, groups = set(whole.nodes), defaultdict(list)
    for node in nodes.values():
        refusing = tuple(plugin for plugin in reasons if node.name not in passed[plugin])
        refusing = refusing or (() if node.name in fitting else ("A custom plugin",))
        groups[refusing, _kind_of(node, subject.pod) if refusing else ()].append(node)
    words = defaultdict(lambda: whole.message, reasons)
    refusals = [_refusal(subject, refusing, members, words) for (refusing, _), members in groups.items()]
    refusals.sort(key=lambda refusal: (refusal.distance, -len(refusal.nodes)))
    return Verdict(whole.nodes, [refusal for refusal in refusals if refusal.plugins], reasons)


def _own_words(message: str, refused: int) -> str:
    reasons = message.partition("available:")[2] if "available:" in message else message
    return reasons.strip(" .") + "." if reasons.strip(" .") else f"{refused} node(s) were ruled out."


def _kind_of(node: Node, pod: Pod) -> tuple[object, ...]:
    """Return what sets apart nodes that the same plugins refuse: their taints, and the devices that they lack."""
    lacking = (name for name, size in pod.requests.items() if size and not node.allocatable.get(name))
    return (*sorted({taint["key"] for taint in matching.untolerated(node, pod)}), *lacking)


def _distance(obstacles: list[tuple[str, Obstacle]]) -> int:
    """Add up a node's obstacles. Several obstacles of one distance count little more than one."""
    # If only a typo keeps the Pod off a node, then the Pod was meant for that node.
    distances = {
        min(obstacle.distance, Distance.UNWELL) if obstacle.is_a_slip else obstacle.distance
        for _, obstacle in obstacles
    }
    return sum(distances) + len(obstacles)


def _refusal(subject: Subject, plugins: tuple[str, ...], nodes: list[Node], words: dict[str, str]) -> Refusal:
    everywhere, obstacles = list(before_any_filter(subject)), {}
    for node in _samples(subject, nodes):
        by_topic: dict[str, tuple[str, Obstacle]] = {}
        for plugin in plugins:
            for obstacle in obstacles_of(plugin, subject, node, words[plugin]):
                by_topic.setdefault(obstacle.topic, (plugin, obstacle))
        obstacles[node.name] = [*everywhere, *by_topic.values()]
    obstacles = dict(sorted(obstacles.items(), key=lambda entry: _distance(entry[1])))
    return Refusal((*(name for name, _ in everywhere), *plugins), [node.name for node in nodes], obstacles)


def _samples(subject: Subject, nodes: list[Node]) -> list[Node]:
    """Return the roomiest node for each combination of the taints and labels that matter to the Pod."""
    terms = list_at(required_affinity(subject.pod), "nodeSelectorTerms")
    keys = {expression["key"] for term in terms for expression in list_at(term, "matchExpressions")}
    keys = (keys | map_at(subject.pod.spec, "nodeSelector").keys() | {ZONE}) - {HOST}

    def room(node: Node) -> float:
        requested = subject.cluster.requested[node.name]
        asked = ((name, size) for name, size in subject.pod.requests.items() if size)
        return min(((node.allocatable.get(name, 0) - requested[name]) / size for name, size in asked), default=0)

    by_kind: dict[str, Node] = {}
    for node in sorted(nodes, key=room, reverse=True):
        by_kind.setdefault(repr((node.taints, node.pool, [node.labels.get(key) for key in keys])), node)
    return list(by_kind.values())[:_MOST_SAMPLES]
