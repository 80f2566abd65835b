"""How a revision has fared since its spec was last accepted. Times are by the operator's clock, and 0 is never."""

from enum import StrEnum
from typing import NamedTuple, Self

from schedop.gojson.values import Object


class Phase(StrEnum):
    PROVING = "Proving"
    PROOF_FAILED = "ProofFailed"
    # It may run. So may every revision from before there were proofs.
    ADMITTED = "Admitted"
    ROLLED_BACK = "RolledBack"


class Outcome(StrEnum):
    PROVED = "Proved"
    FAILED = "Failed"
    UNTRIED = "Untried"
    # No proof was wanted, or nothing worked that it could have protected.
    SKIPPED = "Skipped"


class Course(NamedTuple):
    phase: Phase = Phase.ADMITTED
    accepted_at: int = 0
    generation: int = 0
    # The field manager of the edit, and what it changed, in one line.
    manager: str = ""
    change: str = ""
    # The last value of the retry annotation that was acted on.
    retry: str = ""
    proof: Outcome = Outcome.SKIPPED
    # Why the proof failed or was not tried, what it left out, or why the revision was rolled back.
    cause: str = ""
    started_at: int = 0
    promoted_at: int = 0
    # The id of the last good revision, and the moment from which a fault leads back to it.
    fallback: str = ""
    liable_from: int = 0

    @classmethod
    def read(cls, state: Object) -> Self:
        """A later release may have added fields."""
        return cls(**{key: type(default)(state.get(key, default)) for key, default in cls._field_defaults.items()})

    def written(self) -> Object:
        return {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}

    @property
    def awaits_proof(self) -> bool:
        return self.phase in (Phase.PROVING, Phase.PROOF_FAILED)


class Policy(NamedTuple):
    """`spec.rollout`. It is stored with the revision, so that an invalid spec changes none of it."""

    proof: bool = True
    auto_rollback: bool = True
    history_limit: int = 10
