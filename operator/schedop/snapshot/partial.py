"""Whether an input shows enough of a cluster for an answer about the whole cluster."""

from collections.abc import Iterator

from schedop.problems.errors import InputError
from schedop.problems.text import counted, some
from schedop.snapshot import kinds
from schedop.snapshot.contents import DUMP_ADVICE, pods_of
from schedop.snapshot.snapshot import FIELDS, Snapshot
from schedop.snapshot.volumes import volume_name

PARTIAL_DUMP = "partial-dump"
# No answer depends on these kinds.
_OPTIONAL = ("Event", "PodMetrics")


def namespaces_with_pods(snapshot: Snapshot) -> list[str]:
    return sorted({namespace for namespace, _ in snapshot.objects.get("Pod", {})})


def may_lack_pods(snapshot: Snapshot) -> bool:
    """Return whether a dump may have the Pods of only some namespaces.

    A kubelet's version shows a real cluster, and no real cluster has all its Pods in one namespace.
    """
    if snapshot.is_whole:
        return False
    is_real = snapshot.kubelets_release() is not None
    return snapshot.is_bundle or "Pod" not in snapshot.objects or (is_real and len(namespaces_with_pods(snapshot)) < 2)


def gaps_in(snapshot: Snapshot, *, for_a_drain: bool) -> list[str]:
    """Return what makes an input partial, each as the end of a sentence."""
    gaps = ["may lack the Pods of other namespaces"] if may_lack_pods(snapshot) else []
    if forbidden := sorted(set(snapshot.forbidden) - set(_OPTIONAL)):
        gaps.append(f"lacks {some(forbidden, 10)}, which the user may not list")
    if unread := [skipped for skipped in snapshot.skipped if skipped.kind in ("Node", "Pod")]:
        gaps.append(f"has the {unread[0].kind} {unread[0].name}, which cannot be read ({unread[0].problem})")
    if snapshot.fields == 1:
        gaps.append("was saved by a release that kept no budgets and no local volumes")
    if snapshot.is_whole:
        return gaps
    if missing := sorted(set(_missing_objects(snapshot))):
        gaps.append(f"lacks {some(missing, 3)}, which its Pods use")
    return gaps + ["has no PodDisruptionBudget"] * (for_a_drain and not snapshot.of(kinds.BUDGET))


def _missing_objects(snapshot: Snapshot) -> Iterator[str]:
    """Yield the nodes, claims and volumes that the dump lacks. A waiting Pod's claim may really not exist."""
    for pod in pods_of(snapshot):
        # A DaemonSet's Pod outlasts its deleted node by a minute.
        is_passing = pod.is_node_bound or pod.is_terminating
        if pod.node and not is_passing and snapshot.find(kinds.NODE, pod.node) is None:
            yield f"the node {pod.node}"
        for _, name in pod.claims():
            claim = snapshot.find(kinds.CLAIM, name, pod.namespace)
            if claim is None and (pod.node or "PersistentVolumeClaim" not in snapshot.objects):
                yield f"the claim {pod.namespace}/{name}"
            elif claim and volume_name(claim) and snapshot.find(kinds.VOLUME, volume_name(claim)) is None:
                yield f"the volume {volume_name(claim)}"


def coverage(snapshot: Snapshot) -> str:
    namespaces = namespaces_with_pods(snapshot)
    return f"{counted(len(namespaces), 'namespace')} ({some(namespaces, 12)})" if namespaces else "no namespace"


def limited_scope(snapshot: Snapshot) -> list[str]:
    """Return the first sentence of an answer from a dump that may lack Pods, or nothing for any other input."""
    sentence = f"This answer covers only {coverage(snapshot)}, so it is not the whole cluster's saving."
    return [sentence] if may_lack_pods(snapshot) else []


def check_is_whole(snapshot: Snapshot, *, for_a_drain: bool, is_accepted: bool) -> list[str]:
    """Refuse a partial input. If the user accepts that risk, return the notes that the answer must carry."""
    gaps = gaps_in(snapshot, for_a_drain=for_a_drain)
    if gaps and not is_accepted:
        advice = "ask as a user who may list all kinds" if snapshot.forbidden else DUMP_ADVICE
        raise InputError(
            f"cannot tell, because the input is partial. It has the Pods of {coverage(snapshot)}.",
            *(f"  - It {gap}." for gap in gaps),
            f"To get an answer, {advice}. If the input has all that the cluster has, add --accept {PARTIAL_DUMP}.",
        )
    return [f"The input {gap}." for gap in gaps]


def unknown_admission(snapshot: Snapshot) -> list[str]:
    """Return a note if the input cannot show what the API server does to a new Pod."""
    if snapshot.is_whole and snapshot.fields < FIELDS:
        return [
            "An earlier schedop saved the snapshot without templates and quotas, so each new Pod is like a running Pod."
        ]
    wanted = (kinds.QUOTA, kinds.LIMIT_RANGE, kinds.PRIORITY_CLASS)
    lacking = [kind.name for kind in wanted if kind.name not in snapshot.objects]
    return [f"The input has no {' and no '.join(lacking)}, so none was applied to new Pods."] if lacking else []


def unknown_peak(snapshot: Snapshot) -> list[str]:
    lacking = [kind.name for kind in (kinds.AUTOSCALER, kinds.CRON_JOB) if kind.name not in snapshot.objects]
    return [f"The input has no {' and no '.join(lacking)}, so the plan keeps no room for any."] if lacking else []
