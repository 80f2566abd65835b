"""Checks whether the serving scheduler answers Pods, with a Pod of our own."""

from functools import partial

from schedop.api import names
from schedop.gojson.values import Object, map_at
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.kubeclient.retries import with_retries
from schedop.pods.pending import has_volume_claim
from schedop.proof.answers import answer_in
from schedop.proof.pod_requests import RefusedError, create, read_pod, wait_until
from schedop.proof.results import TrialResult
from schedop.proof.trial import TrialOwner
from schedop.resources.objects import RESTRICTED_CONTAINER, RESTRICTED_POD
from schedop.state import kinds
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import ProofOutcome

# The Cluster Autoscaler adds no node for a Pod before this age, and Karpenter adds none for a Pod with matchFields.
_NO_SCALE_UP = {"cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "87600h"}
_ANY_NODE = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["none.schedop.invalid"]}]}


def canary(owner: TrialOwner, scheduler_name: str, image: str) -> Object:
    """Build a canary: a Pod for the serving scheduler that fits no node, and so only shows whether Pods get answers."""
    container = {
        "name": "never-runs",
        # A policy on registries already allows the scheduler's image.
        "image": image,
        "command": ["/never-runs"],
        "resources": {"requests": {"cpu": "0", "memory": "0"}},
        "securityContext": RESTRICTED_CONTAINER,
    }
    spec = {
        "schedulerName": scheduler_name,
        "nodeSelector": {names.CANARY_LABEL: "no-node-has-this"},
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_ANY_NODE]}}
        },
        "automountServiceAccountToken": False,
        "securityContext": RESTRICTED_POD,
        "containers": [container],
    }
    metadata = {"generateName": f"{owner.name}-canary-", "annotations": _NO_SCALE_UP}
    return {"metadata": owner.metadata({names.CANARY_LABEL: owner.name}) | metadata, "spec": spec}


def harmful_rewrite(sent: Object, admitted: Object) -> str | None:
    """Return what an admission policy did that makes a canary unsafe or pointless, or None."""
    spec = admitted["spec"]
    harms = {
        "gave it a scheduling gate": spec.get("schedulingGates"),
        "changed its nodeSelector": not sent["spec"]["nodeSelector"].items() <= map_at(spec, "nodeSelector").items(),
        "changed its schedulerName": spec["schedulerName"] != sent["spec"]["schedulerName"],
        "gave it a claim": has_volume_claim(spec) or spec.get("resourceClaims"),
        "removed its label": names.CANARY_LABEL not in map_at(admitted, "metadata", "labels"),
    }
    return next((harm for harm, is_done in harms.items() if is_done), None)


async def send_canary(client: Client, owner: TrialOwner, serving: RevisionRecord, patience: float) -> TrialResult:
    """Create a canary, and wait for its answer. The caller deletes the canary."""
    body = canary(owner, serving.info.scheduler_names[0], serving.info.image)
    try:
        await _create_unchanged(client, body, dryRun="All")
        created = await _create_unchanged(client, body)
    except RefusedError as refusal:
        return TrialResult(ProofOutcome.INCONCLUSIVE, str(refusal), is_transient=refusal.is_transient)
    found = await wait_until(client, kinds.TEST_POD, created, lambda pod: answer_in(pod) is not None, patience)
    # Our watch may have hung, so a missing answer is read again.
    answer = answer_in(found) or answer_in(await read_pod(client, kinds.TEST_POD.path(created["metadata"]["name"])))
    return TrialResult(ProofOutcome.PROVED if answer else ProofOutcome.FAILED)


async def _create_unchanged(client: Client, body: Object, **query: str) -> Object:
    admitted = await with_retries(partial(create, client, kinds.TEST_POD, body, **query))
    if harm := harmful_rewrite(body, admitted):
        raise RefusedError(f"an admission policy rewrote the canary: it {harm}")
    return admitted


async def delete_canaries(client: Client, profile: str | None = None) -> None:
    """Delete the canaries of one profile, or of all profiles."""
    selector = f"{names.CANARY_LABEL}={profile}" if profile else names.CANARY_LABEL

    async def delete() -> None:
        if [pod async for pod in client.items(kinds.TEST_POD._replace(selector=selector))]:
            await client.request("DELETE", kinds.TEST_POD.path(), None, REQUEST_TIMEOUT, labelSelector=selector)

    try:
        await with_retries(delete)
    except ApiError as failure:
        if not failure.is_refusal:  # Without these rights, no canary was created either.
            raise
