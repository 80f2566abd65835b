"""What has happened to a revision since its spec was last accepted."""

from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from schedop.gojson.values import Object

# After this many rollbacks of one edit, the old revision stays, whether or not that helps.
MOST_ROLLBACKS = 3


class Phase(StrEnum):
    PROVING = "Proving"
    PROOF_FAILED = "ProofFailed"
    # The revision is allowed to run. Revisions that were stored before proofs existed have this phase too.
    ADMITTED = "Admitted"
    ROLLED_BACK = "RolledBack"


class ProofOutcome(StrEnum):
    PROVED = "Proved"
    FAILED = "Failed"
    INCONCLUSIVE = "Untried"
    # The proof is switched off, or there was no working scheduler to protect.
    SKIPPED = "Skipped"


class FailedPod(BaseModel):
    """The Pod that a revision did not place on trial, with only the fields that cause the failure."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    body: Object
    # The number of Pods that its workload had, or 0 for a made-up Pod.
    replicas: int = 0


class RolloutState(NamedTuple):
    """The state of a revision's rollout. Times are by the operator's clock, and 0 means never."""

    phase: Phase = Phase.ADMITTED
    accepted_at: int = 0
    generation: int = 0
    # The field manager that made the edit, and a one-line summary of the edit.
    manager: str = ""
    change: str = ""
    # The last value of the retry annotation that the operator acted on.
    retry: str = ""
    proof: ProofOutcome = ProofOutcome.SKIPPED
    # Why the proof failed or was inconclusive, what the proof left out, or why the revision was rolled back.
    cause: str = ""
    started_at: int = 0
    promoted_at: int = 0
    # The id of the revision that a rollback would restore. Only faults that begin at or after the time below count.
    fallback: str = ""
    faults_count_from: int = 0
    failed_pod: FailedPod | None = None
    # How often the revision has been rolled back.
    rollbacks: int = 0
    # The UIDs of the Pods that a rollback was meant to help, until it is known whether the rollback did help.
    stuck_pods: tuple[str, ...] = ()

    @property
    def awaits_proof(self) -> bool:
        return self.phase in (Phase.PROVING, Phase.PROOF_FAILED)


class RolloutPolicy(NamedTuple):
    """The values of `spec.rollout`. They are stored with the revision, so that an invalid spec cannot change them."""

    proof: bool = True
    auto_rollback: bool = True
    history_limit: int = 10
