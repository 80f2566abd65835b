"""Who schedules a Pod, and what else a reader should know beside the answer."""

from collections.abc import Iterator

from schedop.api.names import DEFAULT_SCHEDULER, GKE_SCHEDULER
from schedop.api.profile import KAI
from schedop.pods.workloads import controller_of
from schedop.replay.limits import device_resources
from schedop.routing.rules import RoutablePod, Routes
from schedop.snapshot import kinds
from schedop.why.explanation import Explanation
from schedop.why.subject import Subject


def who_serves(subject: Subject) -> str:
    snapshot, name = subject.cluster.snapshot, subject.pod.scheduler_name
    if saved := snapshot.profile_serving(name):
        which = " That profile runs KAI, which cannot be simulated." if saved.spec.get("scheduler") == KAI else ""
        return f"The SchedulerProfile {saved.name} serves its scheduler name, {name}.{which}"
    if name == DEFAULT_SCHEDULER:
        return "The cluster's own scheduler serves the Pod, and is taken to have the default config."
    if snapshot.profiles is None:
        return f"The input has no SchedulerProfiles, so it does not show who serves its scheduler name, {name}."
    return f"No profile serves its scheduler name, {name}, so the Pod waits unless another scheduler has that name."


def routing_of(subject: Subject) -> tuple[str | None, list[str]]:
    """Return the profile whose route would take a Pod like this Pod, and the lines that explain that."""
    pod, snapshot = subject.pod, subject.cluster.snapshot
    rules = [rule for profile in snapshot.profiles or () if (rule := profile.rule)]
    unnamed = RoutablePod.like(
        pod.metadata, pod.spec | {"schedulerName": DEFAULT_SCHEDULER}, device_resources(snapshot)
    )
    rule = Routes(rules).match(unnamed, subject.cluster.namespace_labels[pod.namespace])
    if pod.scheduler_name != DEFAULT_SCHEDULER:
        saved = snapshot.profile_serving(pod.scheduler_name)
        is_routed = rule is not None and saved is not None and rule.profile == saved.name
        return (rule.profile, ["That profile's route selects the Pod."]) if rule and is_routed else (None, [])
    if rule:
        text = (
            f"The route of {rule.profile} takes such Pods. This Pod is older than the route, or the route was paused."
        )
        return rule.profile, [text]
    exemption = unnamed.exemption or "the Pod is outside each route's selectors or percent"
    return None, [f"No route takes the Pod, because {exemption}."] if rules else []


def notes_on(found: Explanation) -> Iterator[str]:
    """Yield only what can change this answer."""
    if found.verdict is None:
        return
    pod, snapshot = found.subject.pod, found.subject.cluster.snapshot
    yield from found.subject.config.notes
    yield from (
        str(skipped) for skipped in snapshot.skipped if skipped.node in found.verdict.fitting and not found.doubts
    )
    if found.scores:
        yield from _notes_on_scores(found.subject)
    if pod.spec.get("priorityClassName") and not pod.priority and "PriorityClass" not in snapshot.objects:
        yield "The input lacks the kind PriorityClass, so the Pod's priority is taken to be 0."


def _notes_on_scores(subject: Subject) -> Iterator[str]:
    pod, owner = subject.pod, controller_of(subject.pod.metadata)
    kind = owner.get("kind", "")
    if kind in ("ReplicaSet", "StatefulSet") and not subject.cluster.snapshot.find(
        kinds.WORKLOAD_KINDS[kind], owner["name"], pod.namespace
    ):
        yield f"The input lacks the Pod's {kind}, so the scores have no default spreading."
    if not (pod.requests.get("cpu") or pod.requests.get("memory")):
        yield "The Pod has no requests. The scheduler counts requests and not use, so a busy node can look empty."
    if pod.spec.get("schedulerName") == GKE_SCHEDULER:
        yield "GKE's scheduler packs Pods in this cluster, so its scores differ from these."
