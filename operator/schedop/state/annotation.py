"""The JSON in a ControllerRevision's state annotation.

Earlier releases wrote these keys, so a key is never renamed, and a new fact gets a new key. Unknown keys are ignored.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from schedop.api import names
from schedop.state.rollout_state import FailedProbe, Phase, ProofOutcome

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
    failed_probe: FailedProbe | None = None
    rollbacks: int = 0
    stuck_pods: tuple[str, ...] = ()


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
