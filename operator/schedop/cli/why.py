"""`schedop why`"""

import argparse
from functools import cache, partial

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KAI
from schedop.cli import simulation_options as shared
from schedop.cli.cluster_options import kubectl_for
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.display.terminal import show_table
from schedop.kubeclient.client import ApiError, Client
from schedop.problems.errors import InputError
from schedop.problems.output import say
from schedop.problems.text import counted
from schedop.replay.config import SimulatedConfig, default_config, simulated_config
from schedop.replay.state import ClusterState
from schedop.schedulers.release import Release
from schedop.snapshot import kinds
from schedop.snapshot.capture import capture, capture_namespace
from schedop.snapshot.objects import Pod
from schedop.snapshot.snapshot import Snapshot
from schedop.why.context import notes_on, routing_of, who_serves
from schedop.why.explain import explain
from schedop.why.explanation import Explanation
from schedop.why.output import text as why_text
from schedop.why.output.data import PodsOutput, RefusedOutput, pod_output
from schedop.why.subject import Subject
from schedop.why.targets import Refused, Target, namespaces_in, refused, target_of

AS_IT_IS_NOW = (
    "This answer is for the cluster as it is now, without this Pod. The cluster may have been different earlier."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="POD, NAMESPACE/POD or KIND/NAME (default: every Pending Pod)"
    )
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("-n", "--namespace", help="the namespace to look in (default: the context's)")
    scope.add_argument("-A", "--all-namespaces", action="store_true", help="explain the Pending Pods of all namespaces")
    parser.add_argument(
        "-f", "--profile", metavar="FILE", help="ask this config instead of the config that serves the Pod"
    )
    add_output(parser, "text", *DATA_FORMATS)
    shared.add_source_options(parser)
    parser.set_defaults(baseline=None)
    parser.epilog = "KIND is deployment, statefulset, daemonset or job. Exits 0 with an answer, and 2 without."


def run(options: argparse.Namespace) -> int:
    if options.name and options.all_namespaces:
        raise InputError("-A takes no name; give the namespace with -n")
    snapshot, release = shared.snapshot_for(options, live=partial(_read_cluster, options))
    target, cluster = _target(options, snapshot), _state_of(snapshot)
    subjects = _subjects(cluster, _pods(cluster, target), options, release)
    present = shared.present_config(snapshot, options, release)
    found = shared.run_interruptibly(explain(subjects, present, with_scores=bool(target.pod_key)))
    refusals = [
        refusal for refusal in refused(snapshot) if target.covers(refusal.workload.partition("/")[0], refusal.workload)
    ]
    kubectl = kubectl_for(options)
    if options.output in DATA_FORMATS:
        pods = [
            pod_output(explanation, routing_of(explanation.subject)[0], list(notes_on(explanation)), kubectl)
            for explanation in found
        ]
        workloads = [RefusedOutput(**refusal._asdict()) for refusal in refusals]
        emit_data(options.output, (pods[0] if target.pod_key else PodsOutput(pods=pods, refused=workloads)).text())
    elif target.pod_key:
        _show_one(found[0], kubectl)
    else:
        _show_many(found, refusals, cluster, target, kubectl)
    return 0


def _target(options: argparse.Namespace, snapshot: Snapshot) -> Target:
    scope = _scope(options, snapshot.default_namespace) or snapshot.only_namespace or None
    return target_of(options.name, options.namespace if options.name else scope, snapshot)


def _state_of(snapshot: Snapshot) -> ClusterState:
    """Return the cluster. Unlike the other commands, `why` can answer without nodes."""
    has_no_nodes = snapshot.is_whole and not snapshot.of(kinds.NODE) and not snapshot.skipped
    return ClusterState(snapshot, [] if has_no_nodes or kinds.NODE.name in snapshot.forbidden else None)


def _scope(options: argparse.Namespace, usual: str) -> str | None:
    """Return the namespace whose Pending Pods are meant, or None for all namespaces."""
    return options.namespace or (None if options.all_namespaces or usual == "default" else usual)


async def _read_cluster(options: argparse.Namespace, client: Client) -> Snapshot:
    namespaces = namespaces_in(options.name, options.namespace, client.namespace)
    is_about_all = not options.name and not _scope(options, client.namespace)
    try:
        return await capture(client, with_use=False, about=() if is_about_all else namespaces)
    except ApiError as failure:
        if failure.code != 403 or options.all_namespaces:
            raise
    return await capture_namespace(client, namespaces[0])


def _pods(cluster: ClusterState, target: Target) -> list[Pod]:
    if target.pod_key:
        return [cluster.pods[target.pod_key]]
    pending = (pod for pod in cluster.pods.values() if not pod.node or pod.status.get("phase") == "Pending")
    return [pod for pod in pending if target.covers(pod.namespace, pod.workload) and not pod.is_terminating]


def _subjects(cluster: ClusterState, pods: list[Pod], options: argparse.Namespace, release: Release) -> list[Subject]:
    if options.profile:
        chosen = shared.configs_in([options.profile], options, release)[0].without_route()
        return [Subject(pod, cluster, chosen, is_hypothetical=True) for pod in pods]

    @cache
    def config_for(scheduler_name: str) -> tuple[SimulatedConfig, bool]:
        saved = cluster.snapshot.profile_serving(scheduler_name)
        if saved is None or saved.spec.get("scheduler") == KAI:
            usual = simulated_config("default", default_config(release), options.binary)
            return usual, scheduler_name == DEFAULT_SCHEDULER
        return simulated_config(saved.name, shared.validate_saved(saved, release), options.binary).without_route(), True

    return [Subject(pod, cluster, *config_for(pod.scheduler_name)) for pod in pods]


def _show_one(found: Explanation, kubectl: list[str]) -> None:
    subject = found.subject
    say(why_text.headline(found), *why_text.fix_lines(found, kubectl))
    say(*why_text.unknowns(found), *why_text.details(found))
    if found.verdict is None:
        return
    if found.scores:
        say("")
        show_table(why_text.score_rows(found.scores, subject.pod))
    say("", who_serves(subject), *routing_of(subject)[1])
    say(f"Asked: {subject.config.scheduler}, with the config {subject.config.name}.")
    say(*([AS_IT_IS_NOW] if subject.pod.node else []), *(f"Note: {note}" for note in notes_on(found)))


def _show_many(
    found: list[Explanation], refusals: list[Refused], cluster: ClusterState, target: Target, kubectl: list[str]
) -> None:
    where = f" of {target.kind.lower()}/{target.name}" if target.kind else ""
    where += f" in {target.namespace}" if target.namespace else ""
    say(f"{counted(len(found), 'Pending Pod')}{where}.")
    groups = why_text.groups_of(found)
    if target.kind and len(groups) == 1:
        say("")
        _show_one(found[0], kubectl)
        found, groups = [], []
    say(*why_text.grouped_lines(groups, kubectl), *why_text.refused_lines(refusals))
    unread = [
        str(skipped)
        for skipped in cluster.snapshot.skipped
        if skipped.kind == "Pod" and not skipped.node and not target.kind
    ]
    notes = [
        f"Note: {note}"
        for note in dict.fromkeys([*unread[:5], *(n for explanation in found for n in notes_on(explanation))])
    ]
    if found:
        notes.append("`schedop why NAMESPACE/POD` shows all of a Pod's fixes, and why each node refuses the Pod.")
    say(*(["", *notes] if notes else []))
