"""Events for the changes of status that a person would want to find later."""

from collections.abc import Iterator

from schedop.api import names
from schedop.api.status import MAX_MESSAGE
from schedop.api.values import Object, clipped, dig
from schedop.controller.observed import condition

PATH = "/api/v1/namespaces/default/events"


def events_between(before: Object, after: Object, now: str) -> Iterator[Object]:
    old, new = condition(before, "Ready"), condition(after, "Ready")
    is_new_generation = old.get("observedGeneration") != new["observedGeneration"]
    if is_new_generation or old.get("reason") != new["reason"]:
        is_bad = bool(condition(after, "Stalled")) or new["reason"] in ("NoLeader", "NoReadyReplicas")
        yield event(after, "Warning" if is_bad else "Normal", new["reason"], new["message"], now)
    first = dig(after, "status", "problems", 0)
    if is_new_generation and first and first["severity"] == "Warning":
        yield event(after, "Warning", first["code"], f"{first['field']}: {first['message']}", now)


def event(profile: Object, kind: str, reason: str, message: str, now: str) -> Object:
    name, uid = profile["metadata"]["name"], profile["metadata"]["uid"]
    return {
        "metadata": {"generateName": f"{name}-"},
        "involvedObject": {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": name, "uid": uid},
        "type": kind,
        "reason": reason,
        "message": clipped(message, MAX_MESSAGE),
        "source": {"component": names.OPERATOR_NAME},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
