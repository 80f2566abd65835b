"""The hand-written Deployment as the cluster has it, with the objects around it."""

from collections.abc import AsyncIterator
from typing import NamedTuple, Self
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from schedop.api import names
from schedop.files.setup.command_line import value_of
from schedop.files.setup.container import containers_in
from schedop.files.sources import Source, source_of
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.kubeclient.client import Client
from schedop.kubeclient.kind import Kind
from schedop.live.timeline import gitops_owner
from schedop.problems.errors import InputError
from schedop.state import kinds

_RBAC = "rbac.authorization.k8s.io"
_ADD_ON_MODE = "addonmanager.kubernetes.io/mode"
_BY_HAND = "would scale it up again; hand over as `schedop migrate` says"
_AUTOSCALER = Kind("HorizontalPodAutoscaler", "autoscaling", "v2", "horizontalpodautoscalers")


class AdoptionRecord(BaseModel):
    """The annotation on a Deployment that is being adopted. A later run needs nothing else to finish or undo."""

    profile: str = Field(pattern=f"^{names.NAME_PATTERN}$", max_length=names.NAME_LIMIT)
    replicas: int = Field(gt=0)


class SourceDeployment(NamedTuple):
    found: Object

    @classmethod
    async def read(cls, client: Client, namespace: str, name: str) -> Self:
        path = _within(kinds.DEPLOYMENT, quote(namespace, safe="")).path(quote(name, safe=""))
        return cls((await client.request("GET", path)).body)

    @property
    def name(self) -> str:
        return str(self.found["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.found["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return str(self.found["metadata"]["uid"])

    @property
    def replicas(self) -> int:
        return int(self.found["spec"]["replicas"])

    @property
    def path(self) -> str:
        return _within(kinds.DEPLOYMENT, self.namespace).path(self.name)

    @property
    def annotations(self) -> Object:
        return map_at(self.found, "metadata", "annotations")

    @property
    def progress(self) -> AdoptionRecord | None:
        """Return the record of an adoption that is under way or was interrupted."""
        written = self.annotations.get(names.ADOPTING_ANNOTATION)
        try:
            return None if written is None else AdoptionRecord.model_validate_json(written)
        except ValidationError:
            text = f"the annotation {names.ADOPTING_ANNOTATION} of {self} was not written by schedop; remove it"
            raise InputError(text) from None

    def __str__(self) -> str:
        return f"the Deployment {self.namespace}/{self.name}"

    async def has_pods(self, client: Client) -> bool:
        """Return whether the Deployment has a Pod, or a ReplicaSet that wants a Pod.

        Pods are found by their owners, because the Deployment's selector may match other Pods too.
        """
        sets = [
            replica_set
            async for replica_set in client.items(_within(kinds.REPLICA_SET, self.namespace))
            if _is_of(replica_set, {self.uid})
        ]
        owners = {replica_set["metadata"]["uid"] for replica_set in sets}
        pods = _within(kinds.POD, self.namespace).where("status.phase!=Succeeded,status.phase!=Failed")
        has_pod = any([_is_of(pod, owners) async for pod in client.items(pods)])
        return has_pod or any(replica_set["spec"]["replicas"] for replica_set in sets)


def _within(kind: Kind, namespace: str) -> Kind:
    return kind._replace(namespace=namespace, selector="")


def _is_of(found: Object, owners: set[str]) -> bool:
    return any(reference["uid"] in owners for reference in list_at(found, "metadata", "ownerReferences"))


def replica_owner(deployment: Object, autoscalers: list[Object]) -> str | None:
    """Describe what would scale the Deployment up again and what to do about that, or return None."""
    metadata = deployment["metadata"]
    if tool := gitops_owner(deployment):
        return (
            f"{tool} owns it and would scale it up again. In git: add the profile that `schedop migrate` prints, which "
            "is suspended; then set this Deployment's replicas to 0; once its Pods are gone, remove `suspend`"
        )
    for owner in (reference for reference in list_at(metadata, "ownerReferences") if reference.get("controller")):
        return f"its owner, the {owner['kind']} {owner['name']}, {_BY_HAND}"
    if dig(metadata, "labels", _ADD_ON_MODE) == "Reconcile":
        return f"the add-on manager {_BY_HAND}"
    for autoscaler in autoscalers:
        if (dig(autoscaler, "spec", "scaleTargetRef", "kind"), dig(autoscaler, "spec", "scaleTargetRef", "name")) == (
            "Deployment",
            metadata["name"],
        ):
            name = autoscaler["metadata"]["name"]
            return f"the {_AUTOSCALER.name} {name} sets its replicas; remove that first, in git too"
    return None


async def replica_owner_of(client: Client, old: SourceDeployment) -> str | None:
    return replica_owner(
        old.found, [autoscaler async for autoscaler in client.items(_within(_AUTOSCALER, old.namespace))]
    )


async def sources_of(client: Client, old: SourceDeployment) -> list[Source]:
    deployment = _source(kinds.DEPLOYMENT, old.found)
    sources = [deployment]
    for namespace, name in _config_maps(deployment):
        if found := await client.find(_within(kinds.CONFIG_MAP, quote(namespace, safe="")).path(quote(name, safe=""))):
            sources.append(_source(kinds.CONFIG_MAP, found))
    labels = map_at(old.found, "spec", "template", "metadata", "labels")
    async for service in client.items(_within(kinds.SERVICE, old.namespace)):
        if (selector := map_at(service, "spec", "selector")) and selector.items() <= labels.items():
            sources.append(_source(kinds.SERVICE, service))
    return sources + [right async for right in _rights(client, old)]


def _source(kind: Kind, found: Object) -> Source:
    metadata = {key: value for key, value in found["metadata"].items() if key != "managedFields"}
    whole = found | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    return source_of(f"{kind.name.lower()}/{metadata['name']}", whole)


def _config_maps(deployment: Source) -> list[tuple[str, str]]:
    volumes = list_at(deployment.value, "spec", "template", "spec", "volumes")
    parts = [part for volume in volumes for part in list_at(volume, "projected", "sources") or [volume]]
    found = [(deployment.namespace, name) for part in parts if (name := dig(part, "configMap", "name"))]
    for words in (container.written_words for container in containers_in(deployment)):
        policy, namespace = value_of("policy-configmap", words), value_of("policy-configmap-namespace", words)
        found += [(namespace.value if namespace else "kube-system", policy.value)] if policy and policy.value else []
    return list(dict.fromkeys(found))


async def _rights(client: Client, old: SourceDeployment) -> AsyncIterator[Source]:
    account = dig(old.found, "spec", "template", "spec", "serviceAccountName") or "default"
    for kind in (Kind(name, _RBAC, "v1", f"{name.lower()}s") for name in ("ClusterRoleBinding", "RoleBinding")):
        async for binding in client.items(kind):
            subjects = [
                (subject["kind"], subject.get("namespace"), subject["name"]) for subject in list_at(binding, "subjects")
            ]
            if ("ServiceAccount", old.namespace, account) in subjects:
                yield _source(kind, binding)
                named = binding["roleRef"]
                namespace = binding["metadata"].get("namespace") if named["kind"] == "Role" else None
                roles = Kind(named["kind"], _RBAC, "v1", f"{named['kind'].lower()}s", namespace)
                if role := await client.find(roles.path(quote(named["name"], safe=":"))):
                    yield _source(roles, role)
