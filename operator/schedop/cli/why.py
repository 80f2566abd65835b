"""`schedop why`"""

import argparse
from collections.abc import Iterator

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KAI
from schedop.cli import simulation_options as shared
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.gojson.output import JsonOutput
from schedop.problems.errors import InputError
from schedop.problems.output import say
from schedop.problems.problem import nearest
from schedop.routing.rules import RoutablePod
from schedop.simulation.cluster.objects import Pod
from schedop.simulation.cluster.replay_input import ReplayInput, input_for_pod
from schedop.simulation.cluster.snapshot import Snapshot
from schedop.simulation.output.summary import some
from schedop.simulation.output.terminal import show_table
from schedop.simulation.replay.config import KAI_REFUSAL, default_config, simulated_config
from schedop.simulation.why import PodExplanation, explain

_BEST_SHOWN = 3
_AS_IT_IS_NOW = (
    "This answer is for the cluster as it is now, without this Pod. The cluster may have been different earlier."
)


class _RefusalOutput(JsonOutput):
    plugins: list[str]
    nodes: list[str]


class _ScoreOutput(JsonOutput):
    node: str
    total: int
    plugins: dict[str, int]


class _Output(JsonOutput):
    pod: str
    node: str | None
    scheduler_name: str
    served_by: str | None
    routed_to: str | None
    fitting: list[str]
    refusals: list[_RefusalOutput]
    reasons: dict[str, str]
    scores: list[_ScoreOutput]
    note: str
    left_out: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pod", metavar="[NAMESPACE/]POD")
    parser.add_argument("-n", "--namespace", help="the Pod's namespace")
    parser.add_argument(
        "-f", "--profile", metavar="FILE", help="ask this config instead of the config that serves the Pod"
    )
    add_output(parser, "text", *DATA_FORMATS)
    shared.add_source_options(parser)


def run(options: argparse.Namespace) -> int:
    key = _pod_key(options.pod, options.namespace)
    snapshot, release = shared.snapshot_for(options)
    replay = input_for_pod(snapshot, key)
    [pod] = replay.replayed
    saved = snapshot.profile_serving(pod.scheduler_name)
    if options.profile:
        simulated = shared.configs_in([options.profile], options, release)[0]
    elif saved and saved.spec.get("scheduler") == KAI:
        raise InputError(f"{_server(snapshot, pod)}. {KAI_REFUSAL}")
    else:
        validated = shared.validate_saved(saved, release) if saved else default_config(release)
        simulated = simulated_config(saved.name if saved else "default", validated, options.binary)
    simulated = simulated.without_route()  # The question is what this config makes of the Pod.
    routed, routing = _routing(snapshot, replay)
    found, notes = shared.run_interruptibly(explain(replay, simulated)), [*simulated.notes, *replay.notes]
    if options.output in DATA_FORMATS:
        emit_data(options.output, _output(pod, saved.name if saved else None, routed, found, notes).text())
        return 0
    say(f"{pod.key} {_place(pod)}.", f"{_server(snapshot, pod)}.", *routing)
    say(
        f"Asked: {simulated.scheduler}, with the config {simulated.name}.",
        "",
        *_refusal_lines(found, len(replay.nodes)),
    )
    if found.scores:
        say("")
        show_table(_score_rows(found, pod))
    say("", _AS_IT_IS_NOW, *(f"Note: {note}" for note in notes))
    return 0


def _pod_key(written: str, namespace: str | None) -> str:
    if namespace:
        return f"{namespace}/{written.rpartition('/')[2]}"
    return written if "/" in written else f"default/{written}"


def _routing(snapshot: Snapshot, replay: ReplayInput) -> tuple[str | None, list[str]]:
    """Return the profile whose route would take a Pod like this Pod, and the lines that explain that."""
    [pod], rules = replay.replayed, [rule for each in snapshot.profiles or () if (rule := each.rule)]
    unnamed = pod._replace(spec=pod.spec | {"schedulerName": DEFAULT_SCHEDULER})
    rule, saved = replay.route_of(unnamed, rules), snapshot.profile_serving(pod.scheduler_name)
    if pod.scheduler_name != DEFAULT_SCHEDULER:
        is_routed = rule is not None and saved is not None and rule.profile == saved.name
        return (rule.profile, ["That profile's route selects the Pod."]) if rule and is_routed else (None, [])
    if rule:
        return rule.profile, [
            f"The route of {rule.profile} takes such Pods. This Pod is older than the route, or the route was paused."
        ]
    exemption = RoutablePod.like(pod.metadata, pod.spec).exemption or "none selects it or its share of the workloads"
    return None, [f"No route takes the Pod, because {exemption}."] if rules else []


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


def _refusal_lines(found: PodExplanation, total: int) -> Iterator[str]:
    yield f"The Pod fits {len(found.fitting)} of {total} nodes" + (f": {some(found.fitting)}" if found.fitting else ".")
    for plugins, nodes in found.refusals:
        yield f"  {len(nodes)} refused by {' and '.join(plugins)}: {some(nodes)}"
    yield from (f"  {plugin} says: {words}" for plugin, words in found.reasons.items())
    if found.message and not (found.reasons and not found.fitting):
        yield f"  The scheduler says: {found.message}"
    if len(found.fitting) == 1:
        yield "With only one node to choose from, nothing is scored."


def _score_rows(found: PodExplanation, pod: Pod) -> list[list[str]]:
    nodes = list(found.scores)[:_BEST_SHOWN]
    nodes += [pod.node] if pod.node in found.scores and pod.node not in nodes else []
    titles = [f"{node} (its own)" if node == pod.node else node for node in nodes]
    rows = [[plugin, *(str(found.scores[node][plugin]) for node in nodes)] for plugin in found.scores[nodes[0]]]
    return [["Weighted score", *titles], *rows, ["Total", *(str(sum(found.scores[node].values())) for node in nodes)]]


def _output(pod: Pod, served_by: str | None, routed_to: str | None, found: PodExplanation, notes: list[str]) -> _Output:
    return _Output(
        pod=pod.key,
        node=pod.node,
        scheduler_name=pod.scheduler_name,
        served_by=served_by,
        routed_to=routed_to,
        fitting=found.fitting,
        refusals=[_RefusalOutput(plugins=list(each.plugins), nodes=each.nodes) for each in found.refusals],
        reasons=found.reasons,
        scores=[_ScoreOutput(node=node, total=sum(each.values()), plugins=each) for node, each in found.scores.items()],
        note=_AS_IT_IS_NOW,
        left_out=notes,
    )
