"""`schedop why`"""

import argparse
from functools import cache

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KAI
from schedop.cli import simulation_options as shared
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.display.terminal import show_table
from schedop.gojson.values import dig
from schedop.problems.errors import InputError
from schedop.problems.output import say
from schedop.problems.text import counted
from schedop.replay.config import SimulatedConfig, default_config, simulated_config
from schedop.replay.state import ClusterState
from schedop.schedulers.release import Release
from schedop.snapshot.objects import Pod
from schedop.why.context import notes_on, routing_of, who_serves
from schedop.why.explain import Explanation, explain
from schedop.why.output import text as why_text
from schedop.why.output.data import PodOutput, PodsOutput, RefusedOutput, pod_output
from schedop.why.subject import Subject
from schedop.why.targets import Refused, Target, refused, target_of

AS_IT_IS_NOW = (
    "This answer is for the cluster as it is now, without this Pod. The cluster may have been different earlier."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="POD, NAMESPACE/POD or KIND/NAME (default: every Pending Pod)"
    )
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("-n", "--namespace", help="the namespace to look in")
    scope.add_argument("-A", "--all-namespaces", action="store_true", help="explain the Pending Pods of all namespaces")
    parser.add_argument(
        "-f", "--profile", metavar="FILE", help="ask this config instead of the config that serves the Pod"
    )
    add_output(parser, "text", *DATA_FORMATS)
    shared.add_source_options(parser)
    parser.epilog = "KIND is deployment, statefulset, daemonset or job. Exits 0 with an answer, and 2 without."


def run(options: argparse.Namespace) -> int:
    if options.name and options.all_namespaces:
        raise InputError("-A takes no name; give the namespace with -n")
    snapshot, release = shared.snapshot_for(options)
    target = target_of(options.name, options.namespace, snapshot)
    cluster = ClusterState(snapshot)
    subjects = _subjects(cluster, _pods(cluster, target), options, release)
    if target.pod_key:
        cluster.remove_pod(subjects[0].pod)
    found = shared.run_interruptibly(explain(subjects, with_scores=bool(target.pod_key)))
    refusals = [each for each in refused(snapshot) if target.covers(each.workload.partition("/")[0], each.workload)]
    if options.output in DATA_FORMATS:
        pods, workloads = list(map(_output, found)), [RefusedOutput(**each._asdict()) for each in refusals]
        emit_data(options.output, (pods[0] if target.pod_key else PodsOutput(pods=pods, refused=workloads)).text())
    elif target.pod_key:
        _show_one(found[0])
    else:
        _show_many(found, refusals, cluster, target)
    return 0


def _pods(cluster: ClusterState, target: Target) -> list[Pod]:
    if target.pod_key:
        return [cluster.pods[target.pod_key]]
    pending = (pod for pod in cluster.pods.values() if not pod.node or dig(pod.written, "status", "phase") == "Pending")
    return [pod for pod in pending if target.covers(pod.namespace, pod.workload) and not pod.is_terminating]


def _subjects(cluster: ClusterState, pods: list[Pod], options: argparse.Namespace, release: Release) -> list[Subject]:
    if options.profile:
        chosen = shared.configs_in([options.profile], options, release)[0].without_route()
        return [Subject(pod, cluster, chosen, is_hypothetical=True) for pod in pods]

    @cache
    def config_for(scheduler_name: str) -> tuple[SimulatedConfig, bool]:
        saved = cluster.snapshot.profile_serving(scheduler_name)
        if saved is None or saved.spec.get("scheduler") == KAI:
            return simulated_config(
                "default", default_config(release), options.binary
            ), scheduler_name == DEFAULT_SCHEDULER
        return simulated_config(saved.name, shared.validate_saved(saved, release), options.binary).without_route(), True

    return [Subject(pod, cluster, *config_for(pod.scheduler_name)) for pod in pods]


def _output(found: Explanation) -> PodOutput:
    return pod_output(found, routing_of(found.subject)[0], list(notes_on(found)))


def _show_one(found: Explanation) -> None:
    subject = found.subject
    say(why_text.headline(found))
    if found.not_scheduled:
        return
    say(*why_text.details(found), *why_text.fix_lines(found))
    if found.scores:
        say("")
        show_table(why_text.score_rows(found.scores, subject.pod))
    say("", who_serves(subject), *routing_of(subject)[1])
    say(f"Asked: {subject.config.scheduler}, with the config {subject.config.name}.")
    say(*([AS_IT_IS_NOW] if subject.pod.node else []), *(f"Note: {note}" for note in notes_on(found)))


def _show_many(found: list[Explanation], refusals: list[Refused], cluster: ClusterState, target: Target) -> None:
    where = f" of {target.kind.lower()}/{target.name}" if target.kind else ""
    where += f" in {target.namespace}" if target.namespace else ""
    say(f"{counted(len(found), 'Pending Pod')}{where}.")
    if target.kind and len(found) == 1:
        say("")
        _show_one(found[0])
        found = []
    say(*why_text.grouped_lines(found), *why_text.refused_lines(refusals))
    unread = [
        str(each) for each in cluster.snapshot.skipped if each.kind == "Pod" and not each.node and not target.kind
    ]
    notes = [f"Note: {note}" for note in dict.fromkeys([*unread[:5], *(n for each in found for n in notes_on(each))])]
    if found:
        notes.append("Each Pod was tried alone. `schedop why NAMESPACE/POD` shows all of a Pod's causes and fixes.")
    say(*(["", *notes] if notes else []))
