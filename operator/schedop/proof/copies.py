"""The Pods that a trial is asked to place: copies of real Pods, and a few made-up Pods. None exists in the cluster."""

import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from schedop.api import names
from schedop.gojson.values import Object, list_at, map_at
from schedop.pods.outline import GANG_LABELS
from schedop.pods.workloads import workload_of
from schedop.routing.rules import POD_GROUP_FIELDS
from schedop.schedulers.kube_scheduler.trial import BIND_CHECK_RESOURCE
from schedop.state.rollout_state import FailedPod

_METADATA_FIELDS = ("namespace", "name", "uid", "labels", "ownerReferences", "creationTimestamp")
_CONTAINER_FIELDS = ("name", "image", "resources", "ports", "restartPolicy", "restartPolicyRules", "securityContext")
_CONTAINER_LISTS = ("containers", "initContainers")
_UNUSED_SPEC_FIELDS = ("ephemeralContainers", "hostname", "subdomain", "hostAliases", "dnsConfig", "imagePullSecrets")
_UNUSED_VOLUME_KINDS = frozenset({"configMap", "secret", "projected", "downwardAPI", "emptyDir"})
# This annotation repeats the whole manifest, with its environment.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class TrialPod(NamedTuple):
    """A Pod that a trial is asked to place."""

    body: Object
    # The number of Pods that its workload has, or 0 for a made-up Pod.
    replicas: int = 0
    # The running Pod that is hidden from the trial meanwhile, so that its room is free.
    replaces: Object | None = None
    # It failed an earlier proof, so it must be placed whatever the baseline does.
    has_failed_before: bool = False

    @classmethod
    def made_up(cls, scheduler_name: str, resource: str = "", image: str = "") -> Self:
        """Build a Pod that requests zero and tolerates everything, so that it fits any node and reaches an extender."""
        zero = {resource: "0"} if resource else {}
        container = {"name": "never-runs", "image": image, "resources": {"requests": zero, "limits": zero}}
        spec = {"schedulerName": scheduler_name, "tolerations": [{"operator": "Exists"}], "containers": [container]}
        metadata = {"namespace": names.TEST_POD_NAMESPACE, "labels": {names.TEST_POD_LABEL: "true"}}
        return cls({"metadata": metadata, "spec": spec})

    @classmethod
    def from_stored(cls, stored: FailedPod) -> Self:
        return cls(stored.body, stored.replicas, has_failed_before=True)

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"]["namespace"])

    @property
    def name(self) -> str:
        return str(self.body["metadata"].get("name", ""))

    @property
    def scheduler_name(self) -> str:
        return str(self.body["spec"]["schedulerName"])

    @property
    def workload(self) -> str:
        """Return the Pod's workload as namespace/Kind/name."""
        return workload_of(self.body["metadata"]) or f"{self.namespace}/Pod/{self.name}"

    @property
    def is_made_up(self) -> bool:
        return not self.replicas

    @property
    def extender_resource(self) -> str:
        """Return the resource by which a made-up Pod reaches an extender, or an empty text."""
        requests = map_at(self.body, "spec", "containers", 0, "resources", "requests")
        return next(iter(requests), "") if self.is_made_up else ""

    @property
    def is_plain(self) -> bool:
        return self.is_made_up and not self.extender_resource

    @property
    def checks_the_binder(self) -> bool:
        return self.extender_resource == BIND_CHECK_RESOURCE

    def changed(self, part: str, **fields: object) -> Self:
        """Return the Pod with other fields in its "metadata" or its "spec"."""
        return self._replace(body=self.body | {part: self.body[part] | fields})

    def pending_copy(self) -> Object:
        """Return the Pod without its node, and with a new name and UID, so that no extender can act on the real Pod."""
        uid = str(uuid.uuid4())
        metadata = self.body["metadata"] | {"name": f"schedop-trial-{uid[-12:]}", "uid": uid}
        return {"metadata": metadata, "spec": self.body["spec"] | {"nodeName": ""}, "status": {"phase": "Pending"}}

    def stored(self) -> FailedPod:
        metadata = _without(self.body["metadata"], "uid", "creationTimestamp")
        body = {"metadata": metadata, "spec": _without(self.body["spec"], "nodeName")}
        return FailedPod(body=body, replicas=self.replicas)

    def __str__(self) -> str:
        if self.is_made_up:
            return f"a Pod that asks for {self.extender_resource}" if self.extender_resource else "a plain Pod"
        _, kind, name = self.workload.split("/", 2)
        return f"the Pod {self.namespace}/{self.name}" + ("" if kind == "Pod" else f" of the {kind} {name}")


def scheduling_fields(pod: Object) -> Object:
    """Return what a scheduler or an extender may read of a Pod. That excludes the environment and the arguments."""
    metadata = _only(pod["metadata"], _METADATA_FIELDS)
    metadata["annotations"] = _without(map_at(pod, "metadata", "annotations"), _LAST_APPLIED)
    spec = _without(pod["spec"], *_UNUSED_SPEC_FIELDS)
    for listed in _CONTAINER_LISTS:
        spec[listed] = [_only(container, _CONTAINER_FIELDS) for container in list_at(spec, listed)]
    spec["volumes"] = [volume for volume in list_at(spec, "volumes") if _UNUSED_VOLUME_KINDS.isdisjoint(volume)]
    return {"metadata": metadata, "spec": spec}


def why_it_cannot_be_tried(pod: Object) -> str:
    """Return which kind of Pod this is, if a renamed copy of the Pod alone would not behave like the Pod."""
    spec = pod["spec"]
    if any("ephemeral" in volume for volume in list_at(spec, "volumes")):
        return "with an ephemeral volume"
    has_claim_template = any("resourceClaimTemplateName" in claim for claim in list_at(spec, "resourceClaims"))
    if has_claim_template or map_at(pod, "status", "extendedResourceClaimStatus"):
        return "with a device claim that was made for that Pod"
    has_gang_label = not GANG_LABELS.isdisjoint(map_at(pod, "metadata", "labels"))
    return "in a gang" if has_gang_label or any(spec.get(field) for field in POD_GROUP_FIELDS) else ""


class Detail(NamedTuple):
    """A part of a Pod that may be private, and that matters only to some extenders and plugins."""

    field: str
    # Of an annotation or a volume.
    name: str = ""


def details_of(pod: TrialPod) -> Iterator[Detail]:
    yield Detail("images")
    yield from (Detail("annotations", key) for key in map_at(pod.body, "metadata", "annotations"))
    volumes = list_at(pod.body, "spec", "volumes")
    yield from (Detail("volumes", volume["name"]) for volume in volumes if "persistentVolumeClaim" not in volume)


def without_details(pod: TrialPod, details: Sequence[Detail]) -> TrialPod:
    annotations = map_at(pod.body, "metadata", "annotations")
    annotations = {key: value for key, value in annotations.items() if Detail("annotations", key) not in details}
    volumes = [
        volume for volume in list_at(pod.body, "spec", "volumes") if Detail("volumes", volume["name"]) not in details
    ]
    dropped = ["image"] if Detail("images") in details else []
    containers = {
        listed: [_without(container, *dropped) for container in list_at(pod.body, "spec", listed)]
        for listed in _CONTAINER_LISTS
    }
    return pod.changed("metadata", annotations=annotations).changed("spec", volumes=volumes, **containers)


def _only(fields: Object, keys: Sequence[str]) -> Object:
    return {key: fields[key] for key in keys if key in fields}


def _without(fields: Object, *keys: str) -> Object:
    return {key: value for key, value in fields.items() if key not in keys}
