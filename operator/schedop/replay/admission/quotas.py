"""Which new Pods and claims a namespace's ResourceQuotas allow."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from schedop.gojson.gotypes import amount
from schedop.pods.requests import Amounts, amounts, requests_of
from schedop.replay.admission.defaults import containers_of
from schedop.replay.state import ClusterState
from schedop.snapshot import kinds, matching
from schedop.snapshot.fields.admission import QuotaObject, Scope
from schedop.snapshot.fields.pods import PREFERRED, REQUIRED, PodSpec
from schedop.snapshot.fields.storage import ClaimObject
from schedop.snapshot.objects import Pod
from schedop.snapshot.quantities import quantity
from schedop.snapshot.volumes import class_of, size_of

# A quota on one of these refuses every container that does not state the resource.
_MUST_BE_STATED = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")
_ROUNDING = 1e-6


class Quotas:
    def __init__(self, state: ClusterState, namespace: str, without: Pod | None = None) -> None:
        """Count what the namespace uses now. A terminating Pod soon stops counting."""
        self._used: list[tuple[QuotaObject, Amounts]] = []
        for quota in state.snapshot.in_namespace(kinds.QUOTA, namespace):
            pods = (pod for pod in state.pods_in(namespace) if not pod.is_terminating and pod is not without)
            self._used.append((quota, _usage(quota, pods, state.snapshot.in_namespace(kinds.CLAIM, namespace))))

    def admit(self, pod: Pod, claims: Sequence[ClaimObject]) -> str:
        """Count a new Pod and its new claims, and return "". If a quota refuses them, return a sentence instead."""
        needs = [_usage(quota, [pod], claims) for quota, _ in self._used]
        for (quota, used), needed in zip(self._used, needs, strict=True):
            if refusal := _unstated(quota, pod) or _exceeded(quota, used, needed):
                return refusal
        for (_, used), needed in zip(self._used, needs, strict=True):
            for name, size in needed.items():
                used[name] += size
        return ""


def _unstated(quota: QuotaObject, pod: Pod) -> str:
    spec = pod.written["spec"]
    if not _covers(quota, pod) or spec.get("resources"):
        return ""
    for name in (resource for resource in _MUST_BE_STATED if resource in quota.get("spec", {}).get("hard", {})):
        part, _, resource = name.rpartition(".")
        for container in containers_of(spec):
            resources = container.get("resources", {})
            if resource not in (resources.get("limits", {}) if part == "limits" else resources.get("requests", {})):
                where = f"in the container {container.get('name')}"
                return f"The ResourceQuota {quota['metadata']['name']} needs {name} {where}."
    return ""


def _exceeded(quota: QuotaObject, used: Amounts, needed: Amounts) -> str:
    for name, most in amounts(quota.get("spec", {}).get("hard", {})).items():
        if needed[name] and used[name] + needed[name] > most + _ROUNDING:
            resource = name.removeprefix("requests.").removeprefix("limits.")
            allowed, taken, more = (quantity(resource, value) for value in (most, used[name], needed[name]))
            return (
                f"The ResourceQuota {quota['metadata']['name']} allows {name}={allowed}. "
                f"The namespace uses {taken}, and the next Pod needs {more}."
            )
    return ""


def _usage(quota: QuotaObject, pods: Iterable[Pod], claims: Iterable[ClaimObject]) -> Amounts:
    usage: Amounts = defaultdict(float)
    counts_limits = any(name.startswith("limits.") for name in quota.get("spec", {}).get("hard", {}))
    for pod in (other for other in pods if _covers(quota, other)):
        usage["pods"] += 1
        usage["count/pods"] += 1
        for resource, size in pod.requests.items():
            usage[resource] += size
            usage[f"requests.{resource}"] += size
        for resource, size in requests_of(pod.written["spec"], "limits").items() if counts_limits else ():
            usage[f"limits.{resource}"] += size
    for claim in () if _scopes(quota) else claims:
        usage["count/persistentvolumeclaims"] += 1
        for prefix in ("", f"{class_of(claim)}.storageclass.storage.k8s.io/"):
            usage[f"{prefix}persistentvolumeclaims"] += 1
            usage[f"{prefix}requests.storage"] += amount(size_of(claim))
    return usage


def _scopes(quota: QuotaObject) -> list[Scope]:
    spec = quota.get("spec", {})
    plain: list[Scope] = [{"scopeName": name, "operator": "Exists"} for name in spec.get("scopes", [])]
    return plain + spec.get("scopeSelector", {}).get("matchExpressions", [])


def _covers(quota: QuotaObject, pod: Pod) -> bool:
    return all(_is_in_scope(scope, pod) for scope in _scopes(quota))


def _is_in_scope(scope: Scope, pod: Pod) -> bool:
    spec = pod.written["spec"]
    if scope["scopeName"] == "PriorityClass":
        labels = {"class": spec["priorityClassName"]} if spec.get("priorityClassName") else {}
        return matching.holds(
            {"key": "class", "operator": scope["operator"], "values": scope.get("values", [])}, labels
        )
    is_best_effort = not (pod.requests.get("cpu") or pod.requests.get("memory"))
    return {
        "Terminating": "activeDeadlineSeconds" in spec,
        "NotTerminating": "activeDeadlineSeconds" not in spec,
        "BestEffort": is_best_effort,
        "NotBestEffort": not is_best_effort,
        "CrossNamespacePodAffinity": _names_other_namespaces(spec),
    }.get(scope["scopeName"], False)


def _names_other_namespaces(spec: PodSpec) -> bool:
    affinity = spec.get("affinity", {})
    for rules in (affinity.get("podAffinity", {}), affinity.get("podAntiAffinity", {})):
        terms = [*rules.get(REQUIRED, []), *(weighted["podAffinityTerm"] for weighted in rules.get(PREFERRED, []))]
        if any(term.get("namespaces") or "namespaceSelector" in term for term in terms):
            return True
    return False
