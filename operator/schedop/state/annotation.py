"""The JSON in a ControllerRevision's state annotation.

Earlier releases wrote these keys, so a key is never renamed, and a new fact gets a new key. Unknown keys are ignored.
"""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from schedop.api import names
from schedop.state.rollout_state import FailedPod, Phase, ProofOutcome, RolloutState

# A revision's data is immutable, so whatever may change without a rollout is in this annotation.
STATE_ANNOTATION = f"{names.GROUP}/state"


class _Stored(BaseModel):
    model_config = ConfigDict(extra="ignore", validate_by_name=True, serialize_by_alias=True, defer_build=True)


class StoredChoice(_Stored):
    scheduler: str
    wanted: str
    cluster_minor: int
    release: str


class StoredPolicy(_Stored):
    proof: bool = True
    auto_rollback: bool = Field(True, alias="autoRollback")
    history_limit: int = Field(10, alias="historyLimit")


class _StoredProbe(_Stored):
    """A failed Pod as the release 92b9b42 stored it. `pod` is empty for a made-up Pod."""

    scheduler_name: str
    resources: tuple[str, ...]
    constraints: str
    pod: str
    requests: dict[str, float]

    def as_pod(self) -> FailedPod:
        namespace, _, name = (self.pod or f"{names.TEST_POD_NAMESPACE}/").partition("/")
        constraints = json.loads(self.constraints)
        sizes = dict.fromkeys(self.resources, "0") | {key: f"{size:.3f}" for key, size in self.requests.items()}
        spec = {
            "schedulerName": self.scheduler_name,
            "nodeSelector": constraints.get("nodeSelector", {}),
            "tolerations": constraints["tolerations"],
            "containers": [{"name": "main", "resources": {"requests": sizes, "limits": sizes}}],
        }
        if terms := [{"matchExpressions": expressions} for expressions in constraints.get("terms", [])]:
            required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
            spec["affinity"] = {"nodeAffinity": required}
        metadata = {"namespace": namespace, "name": name, "labels": {} if name else {names.TEST_POD_LABEL: "true"}}
        return FailedPod(body={"metadata": metadata, "spec": spec}, replicas=1 if name else 0)


class StoredRolloutState(_Stored):
    phase: Phase = Phase.ADMITTED
    accepted_at: int = 0
    generation: int = 0
    manager: str = ""
    change: str = ""
    retry: str = ""
    proof: ProofOutcome = ProofOutcome.SKIPPED
    cause: str = ""
    started_at: int = 0
    promoted_at: int = 0
    fallback: str = ""
    faults_count_from: int = Field(0, alias="liable_from")
    failed_pod: FailedPod | None = None
    failed_probe: _StoredProbe | None = Field(None, exclude=True)
    rollbacks: int = 0
    stuck_pods: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _convert_the_failed_probe(self) -> Self:
        if self.failed_probe:
            self.failed_pod = self.failed_probe.as_pod()
        return self

    def read(self) -> RolloutState:
        return RolloutState(**{field: getattr(self, field) for field in RolloutState._fields})


class StoredState(_Stored):
    replicas: int
    choice: StoredChoice
    rolled_out: int = Field(alias="rolledOut")
    # The first release did not write this key, and let every accepted revision run.
    admitted: int | None = None
    retired: bool = False
    rollout_state: StoredRolloutState = Field(default_factory=StoredRolloutState.model_construct, alias="course")
    rollout_policy: StoredPolicy | None = Field(None, alias="rolloutPolicy")
    # The second release wrote the policy as a list.
    policy_as_list: list[Any] = Field([], alias="policy", exclude=True)

    def policy_in_either_form(self) -> StoredPolicy:
        """Return the policy from its map, or from the list if the second release wrote this annotation."""
        fields = ("proof", "auto_rollback", "history_limit")
        listed = dict(zip(fields, self.policy_as_list, strict=False))
        return self.rollout_policy or StoredPolicy.model_validate(listed)
