"""The objects of a trial: a revision's own Pod, run once, that no real Pod can reach."""

import json
from typing import NamedTuple, Self

from schedop.api import names
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.gojson.yaml_reader import read_documents
from schedop.resources.objects import content_hash
from schedop.resources.revision import Revision
from schedop.schedulers.base import served_names
from schedop.schedulers.kube_scheduler.trial import trial_config


class TrialOwner(NamedTuple):
    """The profile that a trial is for."""

    name: str
    # For an adoption, this is the UID of the Deployment that is being adopted.
    uid: str
    # A profile that is yet to be created can own nothing, and the operator would sweep up what has its labels.
    exists: bool = True

    @property
    def selector(self) -> str:
        return f"{names.TRIAL_LABEL}={self.name}" if self.exists else f"{names.ADOPTION_LABEL}={self.uid}"

    def metadata(self, labels: Object) -> Object:
        if not self.exists:
            kept = {key: each for key, each in labels.items() if key not in (names.PROFILE_LABEL, names.REVISION_LABEL)}
            return {"labels": kept | {names.ADOPTION_LABEL: self.uid}}
        owner = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": self.name, "uid": self.uid}
        return {"labels": labels | {names.TRIAL_LABEL: self.name}, "ownerReferences": [owner | {"controller": True}]}


class Trial(NamedTuple):
    config_map: Object
    pod: Object
    # For each scheduler name, the one that the trial answers to. Only who may read the profile can work these out.
    aliases: dict[str, str]
    image: str

    @classmethod
    def of(cls, owner: TrialOwner, revision: Revision) -> Self:
        name = f"{names.child_name(owner.name)}-trial-{revision.id}"
        served = served_names(revision.claims)
        aliases = {each: f"schedop-trial-{content_hash([owner.uid, revision.id, each])}" for each in served}
        config = trial_config(read_documents(revision.config_text.encode())[0].value, aliases)
        # The operator watches ConfigMaps by the profile label. On the Pod, the Deployment's selector would match it.
        labels = {names.PROFILE_LABEL: owner.name, names.REVISION_LABEL: revision.id}
        config_map = {
            "metadata": owner.metadata(labels) | {"name": name},
            "immutable": True,
            "data": {names.CONFIG_KEY: json.dumps(config, separators=(",", ":"))},
        }
        return cls(config_map, _pod(owner, revision.template, name), aliases, revision.image)

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def has_sidecar(self) -> bool:
        always = [each for each in list_at(self.pod, "spec", "initContainers") if each.get("restartPolicy")]
        return len(self.pod["spec"]["containers"]) + len(always) > 1


def _pod(owner: TrialOwner, template: Object, name: str) -> Object:
    labels, annotations = (dict(map_at(template, "metadata", kind)) for kind in ("labels", "annotations"))
    del labels[names.PROFILE_LABEL], annotations[names.CLAIMS_ANNOTATION]
    volumes = [
        each | {"configMap": {"name": name}} if dig(each, "name") == names.CONFIG_VOLUME else each
        for each in template["spec"]["volumes"]
    ]
    # It holds nothing that it would have to hand over, and no load balancer will ever open a gate for it.
    spec = template["spec"] | {"volumes": volumes, "terminationGracePeriodSeconds": 0, "readinessGates": []}
    # The Cluster Autoscaler would otherwise keep the node of a Pod that no ReplicaSet owns.
    annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true"
    return {"metadata": owner.metadata(labels) | {"name": name, "annotations": annotations}, "spec": spec}
