"""The objects of a trial: a revision's own Pod, run once, whose scheduler talks to the operator's proxy."""

import json
from typing import NamedTuple, Self

from schedop.api import names
from schedop.gojson.values import Object, list_at, map_at
from schedop.gojson.yaml_reader import read_documents
from schedop.resources.objects import content_hash
from schedop.resources.revision import Revision
from schedop.schedulers.kube_scheduler.trial import trial_config

_ACCOUNT_VOLUME = "schedop-trial-account"
_AUTHORITY_KEY = "ca.crt"
# With any of these variables, a plugin's own client would pass by the proxy.
_CONNECTION_VARIABLES = (
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "KUBERNETES_MASTER",
    "KUBECONFIG",
    "KUBE_CONFIG",
)


class ProxyAddress(NamedTuple):
    host: str
    port: int
    certificate: str

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class TrialOwner(NamedTuple):
    """The profile that a trial is for."""

    name: str
    uid: str

    @property
    def selector(self) -> str:
        return f"{names.TRIAL_LABEL}={self.name}"

    def metadata(self, labels: Object) -> Object:
        owner = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": self.name, "uid": self.uid}
        return {"labels": labels, "ownerReferences": [owner | {"controller": True}]}


class Trial(NamedTuple):
    config_map: Object
    pod: Object

    @classmethod
    def of(cls, owner: TrialOwner, revision: Revision, proxy: ProxyAddress) -> Self:
        # A kubelet caches an immutable ConfigMap by its name, so another certificate needs another name.
        name = f"{names.child_name(owner.name)}-trial-{content_hash([revision.id, proxy.certificate])}"
        config = trial_config(read_documents(revision.config_text.encode())[0].value)
        # The operator watches ConfigMaps by the profile label. On the Pod, the Deployment's selector would match it.
        labels = {names.TRIAL_LABEL: owner.name, names.REVISION_LABEL: revision.id}
        config_map = {
            "metadata": owner.metadata(labels | {names.PROFILE_LABEL: owner.name}) | {"name": name},
            "immutable": True,
            "data": {names.CONFIG_KEY: json.dumps(config, separators=(",", ":")), _AUTHORITY_KEY: proxy.certificate},
        }
        own_labels, annotations = (
            dict(map_at(revision.template, "metadata", kind)) for kind in ("labels", "annotations")
        )
        del own_labels[names.PROFILE_LABEL], annotations[names.UNIQUE_NAMES_ANNOTATION]
        # The Cluster Autoscaler would otherwise keep the node of a Pod that no ReplicaSet owns.
        annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true"
        metadata = owner.metadata(own_labels | labels) | {"name": name, "annotations": annotations}
        return cls(config_map, {"metadata": metadata, "spec": _pod_spec(revision.template["spec"], name, proxy)})

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def has_sidecar(self) -> bool:
        always = [
            container for container in list_at(self.pod, "spec", "initContainers") if container.get("restartPolicy")
        ]
        return len(self.pod["spec"]["containers"]) + len(always) > 1


def _pod_spec(spec: Object, config_map: str, proxy: ProxyAddress) -> Object:
    volumes = [
        volume | {"configMap": {"name": config_map}} if volume["name"] == names.CONFIG_VOLUME else volume
        for volume in spec["volumes"]
    ]
    token_volumes = {volume["name"] for volume in volumes if _has_token_for_the_api_server(volume)}
    containers = [
        _behind_the_proxy(container, proxy, token_volumes) if container["name"] == names.CONTAINER else container
        for container in spec["containers"]
    ]
    return spec | {
        "containers": containers,
        "volumes": [*volumes, _account_volume(config_map)],
        # A trial holds no Lease, so it needs no time to stop.
        "terminationGracePeriodSeconds": 0,
        # No Service selects a trial, so nothing would ever set a readiness gate.
        "readinessGates": [],
    }


def _has_token_for_the_api_server(volume: Object) -> bool:
    tokens = [source.get("serviceAccountToken") for source in list_at(volume, "projected", "sources")]
    return any(token is not None and not token.get("audience") for token in tokens)


def _behind_the_proxy(container: Object, proxy: ProxyAddress, token_volumes: set[str]) -> Object:
    """Point every in-cluster client of the container at the proxy, and take away its tokens for the API server.

    The API server mounts no token of its own into a container that has a mount at that path.
    """
    variables = [variable for variable in list_at(container, "env") if variable["name"] not in _CONNECTION_VARIABLES]
    variables += [
        {"name": "KUBERNETES_SERVICE_HOST", "value": proxy.host},
        {"name": "KUBERNETES_SERVICE_PORT", "value": str(proxy.port)},
    ]
    mounts = [
        mount
        for mount in container["volumeMounts"]
        if mount["name"] not in token_volumes and mount["mountPath"].rstrip("/") != names.ACCOUNT_FOLDER
    ]
    mounts.append({"name": _ACCOUNT_VOLUME, "mountPath": names.ACCOUNT_FOLDER, "readOnly": True})
    return container | {"env": variables, "volumeMounts": mounts}


def _account_volume(config_map: str) -> Object:
    sources = [
        {"serviceAccountToken": {"path": "token", "audience": names.TRIAL_PROXY_AUDIENCE, "expirationSeconds": 600}},
        {"configMap": {"name": config_map, "items": [{"key": _AUTHORITY_KEY, "path": _AUTHORITY_KEY}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]
    return {"name": _ACCOUNT_VOLUME, "projected": {"sources": sources}}
