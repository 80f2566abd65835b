"""Why a Pod can go where it can: the plugins that refuse each node, and the scores of the rest.

The scheduler logs no result by node. So each filter plugin gets a profile and a copy of the Pod, and an extender notes
which nodes it lets through.
"""

import json
import re
from collections import defaultdict
from typing import NamedTuple

from schedop.gojson.values import Object
from schedop.schedulers.base import PluginStep
from schedop.schedulers.kube_scheduler.messages import filter_reasons
from schedop.simulation.cluster.replay_input import ReplayInput
from schedop.simulation.replay.config import SimulatedConfig, SimulatedProfile
from schedop.simulation.replay.fake_api_server import FakeApiServer
from schedop.simulation.replay.session import lists_of, session

_WHOLE = "whole"
_QUOTED = r'("(?:[^"\\]|\\.)*+")'
_SCORE_LINE = re.compile(rf'"Plugin scored node for pod".*? plugin={_QUOTED} node={_QUOTED} score=(-?[0-9]+)')
_ALL_NODES = 100


class Refusal(NamedTuple):
    plugins: tuple[str, ...]
    nodes: list[str]


class PodExplanation(NamedTuple):
    # The largest first.
    refusals: list[Refusal]
    # Each refusing plugin's own words.
    reasons: dict[str, str]
    fitting: list[str]
    # By node, the best first, and then by plugin. Nothing is scored where only one node fits.
    scores: dict[str, dict[str, int]]
    # The scheduler's words, if it finds no node.
    message: str


async def explain(replay: ReplayInput, simulated: SimulatedConfig) -> PodExplanation:
    [pod], survivors = replay.replayed, defaultdict[str, list[str]](list)
    whole = simulated.profiles_by_name[simulated.profile_name_for(pod, replay)]._replace(percentage_of_nodes=_ALL_NODES)
    filters = {f"only-{number}": stage for number, stage in enumerate(whole.stages.get("filter", ()))}
    profiles_by_name = {name: _only(stage, whole) for name, stage in filters.items()} | {_WHOLE: whole}

    def note_survivors(request: Object) -> str:
        name = request["Pod"]["metadata"]["name"]
        survivors[name] = request["NodeNames"]
        return json.dumps({"NodeNames": survivors[name] if name == _WHOLE else []})

    api_server = FakeApiServer(
        lists_of(replay, [pod.as_object(name, name, name) for name in profiles_by_name]), {"note": note_survivors}
    )
    profiles, messages = [lane.as_profile(name) for name, lane in profiles_by_name.items()], dict[str, str]()
    verbs, flags = {"filterVerb": "note"}, ["--vmodule=schedule_one=10"]
    async with session(simulated, replay, api_server, profiles, verbs, flags) as running:
        while len(messages) < len(profiles_by_name):
            name, _, message = await running.next_attempt()
            messages[name] = filter_reasons(message)
        scores = _scores(running.log.read_text(errors="replace"))

    passed = {stage.plugin: set(survivors[name]) for name, stage in filters.items()}
    reasons = {
        stage.plugin: messages[name].partition("available: ")[2] or messages[name]
        for name, stage in filters.items()
        if len(passed[stage.plugin]) < len(replay.nodes)
    }
    return PodExplanation(_refusals(replay, passed), reasons, sorted(survivors[_WHOLE]), scores, messages[_WHOLE])


def _refusals(replay: ReplayInput, passed: dict[str, set[str]]) -> list[Refusal]:
    """Group the nodes by the plugins that refuse them. `passed` has the nodes that each plugin lets through."""
    groups = defaultdict(list)
    for node in replay.nodes:
        if refusing := tuple(plugin for plugin, nodes in passed.items() if node.name not in nodes):
            groups[refusing].append(node.name)
    return sorted((Refusal(*each) for each in groups.items()), key=lambda each: -len(each.nodes))


def _only(stage: PluginStep, whole: SimulatedProfile) -> SimulatedProfile:
    points = ["filter", *(["preFilter"] if stage in whole.stages.get("preFilter", ()) else [])]
    return whole._replace(stages={point: [stage] for point in points})


def _scores(log: str) -> dict[str, dict[str, int]]:
    scores: dict[str, dict[str, int]] = defaultdict(dict)
    for plugin, node, score in _SCORE_LINE.findall(log):
        scores[_unquoted(node)][_unquoted(plugin)] = int(score)
    return dict(sorted(scores.items(), key=lambda each: (-sum(each[1].values()), each[0])))


def _unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1])
