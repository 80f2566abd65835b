"""Why a revision's Pods do not come up, in the cluster's own words."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from schedop.api.values import Object, dig, list_at, map_at
from schedop.controller.observed import Observed, condition, is_leaving, revision_of

# An autoscaler needs about this long to notice a Pod without a node.
UNSCHEDULABLE_SECONDS = 30
_CANNOT_START = {
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
}
_KLOG_HEADER = re.compile(r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] ")
_ERROR_LINE = re.compile(r'^([EF]\d{4} |panic: |Error: |fatal error: )|"err":')


class Failure(NamedTuple):
    message: str
    # Fewer replicas could be the cure.
    lacks_room: bool = False
    # The kubelet alternates between the cause and "backing off". The cause is the one to keep.
    is_vague: bool = False


def find_failure(seen: Observed, revision: str, *, is_patient: bool = False) -> Failure | None:
    """`is_patient` overlooks a single restart, as after a lost Lease."""
    pods = [pod for pod in seen.pods if revision_of(pod) == revision and not is_leaving(pod)]
    pods.sort(key=lambda pod: str(pod["metadata"]["name"]))
    found = [failure for pod in pods for failure in _pod_failures(pod, seen.now, is_patient)]
    for replica_set in seen.sets_of(revision):
        if (refusal := condition(replica_set, "ReplicaFailure")).get("status") == "True":
            found.append(Failure(f"{refusal.get('reason')}: {refusal.get('message')}", lacks_room=True))
    progress = condition(seen.deployment, "Progressing")
    if progress.get("status") == "False" and seen.is_noticed:
        waiting = "; a new Pod does not turn ready, so read its log" if pods else ""
        found.append(Failure(f"{progress.get('reason')}: {progress.get('message')}{waiting}", lacks_room=True))
    return found[0] if found else None


def waits_for_node(seen: Observed) -> bool:
    return any(condition(pod, "PodScheduled").get("status") == "False" for pod in seen.pods)


def _pod_failures(pod: Object, now: float, is_patient: bool) -> Iterator[Failure]:
    placement = condition(pod, "PodScheduled")
    age = now - datetime.fromisoformat(pod["metadata"]["creationTimestamp"]).timestamp()
    if placement.get("status") == "False" and age > UNSCHEDULABLE_SECONDS:
        yield Failure(f"{placement.get('reason')}: {placement.get('message')}", lacks_room=True)
    if dig(pod, "status", "phase") in ("Failed", "Succeeded"):
        return  # Evicted, and already replaced.
    for status in (*list_at(pod, "status", "initContainerStatuses"), *list_at(pod, "status", "containerStatuses")):
        waiting = map_at(status, "state", "waiting")
        ended = map_at(status, "state", "terminated") or map_at(status, "lastState", "terminated")
        is_looping = waiting.get("reason") == "CrashLoopBackOff"
        if status.get("ready"):
            continue
        if waiting.get("reason") in _CANNOT_START:
            text = f"container {status['name']}: {waiting['reason']}: {waiting.get('message') or status.get('image')}"
            yield Failure(text, is_vague=waiting["reason"] == "ImagePullBackOff")
        elif ended and (is_looping or (ended.get("exitCode") and not is_patient)):
            cause = last_error(ended.get("message", "")) or ended.get("reason")
            yield Failure(f"container {status['name']} exited with code {ended.get('exitCode')}: {cause}")


def last_error(log: str) -> str:
    """Without its timestamp, which would change the status at every restart."""
    lines = [line for line in log.splitlines() if line.strip()]
    chosen = next((line for line in reversed(lines) if _ERROR_LINE.search(line)), lines[-1] if lines else "")
    return re.sub(r'"ts":[\d.]+,', "", _KLOG_HEADER.sub("", chosen)).strip()
