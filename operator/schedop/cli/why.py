"""`schedop why`"""

import argparse
import json
from collections.abc import Iterator

from schedop.api.profile import KAI
from schedop.cli import simulation_options as shared
from schedop.gojson.values import Object
from schedop.problems.errors import InputError
from schedop.problems.output import emit, say
from schedop.problems.problem import nearest
from schedop.resources.routes import Applicant
from schedop.schedulers.kube.config import DEFAULT_SCHEDULER
from schedop.simulation.cluster.parts import Pod
from schedop.simulation.cluster.scene import Scene, scene_for
from schedop.simulation.cluster.snapshot import Snapshot
from schedop.simulation.running.contender import KAI_REFUSAL, contender_of, default_verdict
from schedop.simulation.showing.outline import some
from schedop.simulation.showing.terminal import show_table
from schedop.simulation.why import Explanation, explain

_BEST_SHOWN = 3
_AS_IT_IS_NOW = (
    "This speaks of the cluster as it is now, without this Pod. It may have been different when the Pod was placed."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pod", metavar="NAMESPACE/POD")
    parser.add_argument("--profile", metavar="FILE", help="ask this config instead of the one that serves the Pod")
    parser.add_argument("-o", "--output", choices=["text", "json"], default="text")
    shared.add_source_options(parser)


def run(options: argparse.Namespace) -> int:
    if "/" not in options.pod:
        raise InputError(f"write the Pod with its namespace, such as default/{options.pod}")
    snapshot, release = shared.snapshot_for(options)
    scene = scene_for(snapshot, options.pod)
    [pod] = scene.replayed
    saved = snapshot.profile_serving(pod.scheduler_name)
    if options.profile:
        contender = shared.contenders_in([options.profile], options, release)[0]
    elif saved and saved.spec.get("scheduler") == KAI:
        raise InputError(f"{_server(snapshot, pod)}. {KAI_REFUSAL}")
    else:
        verdict = shared.verdict_on(saved, release) if saved else default_verdict(release)
        contender = contender_of(saved.name if saved else "default", verdict, options.binary)
    contender = contender.without_route()  # The question is what this config makes of the Pod.
    routed, routing = _routing(snapshot, scene)
    found, notes = shared.to_its_end(explain(scene, contender)), [*contender.notes, *scene.notes]
    if options.output == "json":
        about = {
            "pod": pod.key,
            "node": pod.node,
            "schedulerName": pod.scheduler_name,
            "servedBy": saved and saved.name,
            "routedTo": routed,
        }
        emit(json.dumps(about | _as_json(found) | {"note": _AS_IT_IS_NOW, "leftOut": notes}, indent=2) + "\n")
        return 0
    say(f"{pod.key} {_place(pod)}.", f"{_server(snapshot, pod)}.", *routing)
    say(
        f"Asked: {contender.scheduler}, with the config {contender.name}.", "", *_refusal_lines(found, len(scene.nodes))
    )
    if found.scores:
        say("")
        show_table(_score_rows(found, pod))
    say("", _AS_IT_IS_NOW, *(f"Left out: {note}" for note in notes))
    return 0


def _routing(snapshot: Snapshot, scene: Scene) -> tuple[str | None, list[str]]:
    """The profile whose route takes such a Pod, and what to say of that."""
    [pod], rules = scene.replayed, [rule for each in snapshot.profiles or () if (rule := each.rule)]
    unnamed = pod._replace(spec=pod.spec | {"schedulerName": DEFAULT_SCHEDULER})
    rule, saved = scene.route_of(unnamed, rules), snapshot.profile_serving(pod.scheduler_name)
    if pod.scheduler_name != DEFAULT_SCHEDULER:
        is_routed = rule is not None and saved is not None and rule.profile == saved.name
        return (rule.profile, ["That profile's route selects it."]) if rule and is_routed else (None, [])
    if rule:
        return rule.profile, [
            f"The route of {rule.profile} takes new Pods like it; this one came earlier or fell back."
        ]
    exemption = Applicant.like(pod.metadata, pod.spec).exemption or "none selects it or its share of the workloads"
    return None, [f"No route takes it, because {exemption}."] if rules else []


def _place(pod: Pod) -> str:
    if gates := pod.spec.get("schedulingGates"):
        return f"is held by the gate {', '.join(str(gate.get('name')) for gate in gates)}, so no scheduler tries it yet"
    return f"is on {pod.node}" if pod.node else "has no node"


def _server(snapshot: Snapshot, pod: Pod) -> str:
    name = pod.scheduler_name
    if saved := snapshot.profile_serving(name):
        return f"The SchedulerProfile {saved.name} serves its scheduler name, {name}"
    if name == DEFAULT_SCHEDULER:
        return "The cluster's own scheduler serves it, and is taken to have the default config"
    if snapshot.profiles is None:
        return f"The input has no SchedulerProfiles, so it does not show who serves its scheduler name, {name}"
    likely = nearest(
        name, [DEFAULT_SCHEDULER, *(served for each in snapshot.profiles for served in each.scheduler_names)]
    )
    hint = f" (did you mean {likely}?)" if likely else ""
    return f"No profile serves its scheduler name, {name}{hint}, so nobody does unless another scheduler runs"


def _refusal_lines(found: Explanation, total: int) -> Iterator[str]:
    yield f"It fits {len(found.fitting)} of {total} nodes" + (f": {some(found.fitting)}" if found.fitting else ".")
    for plugins, nodes in found.refusals:
        yield f"  {len(nodes)} refused by {' and '.join(plugins)}: {some(nodes)}"
    yield from (f"  {plugin} says: {words}" for plugin, words in found.reasons.items())
    if found.verdict and not (found.reasons and not found.fitting):
        yield f"  The scheduler says: {found.verdict}"
    if len(found.fitting) == 1:
        yield "With only one node to choose from, nothing is scored."


def _score_rows(found: Explanation, pod: Pod) -> list[list[str]]:
    nodes = list(found.scores)[:_BEST_SHOWN]
    nodes += [pod.node] if pod.node in found.scores and pod.node not in nodes else []
    titles = [f"{node} (its own)" if node == pod.node else node for node in nodes]
    rows = [[plugin, *(str(found.scores[node][plugin]) for node in nodes)] for plugin in found.scores[nodes[0]]]
    return [["Weighted score", *titles], *rows, ["Total", *(str(sum(found.scores[node].values())) for node in nodes)]]


def _as_json(found: Explanation) -> Object:
    return {
        "fitting": found.fitting,
        "refusals": [each._asdict() for each in found.refusals],
        "reasons": found.reasons,
        "scores": [{"node": node, "total": sum(each.values()), "plugins": each} for node, each in found.scores.items()],
    }
