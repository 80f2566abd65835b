"""The errors with which a failed request ends a reconcile."""

from typing import Self

from schedop.api.status import Reason
from schedop.controller.decide.decision import Blocker
from schedop.kubeclient.client import ApiError


class BlockedError(Exception):
    def __init__(self, blocker: Blocker) -> None:
        super().__init__(blocker.message)
        self.blocker = blocker

    @classmethod
    def of(cls, failure: ApiError, doing: str) -> Self:
        reason = Reason.APPLY_FAILED if failure.is_refusal else Reason.RETRYING
        return cls(Blocker(reason, f"cannot {doing}: {failure}"))


class StaleError(Exception):
    """The cache was behind. It has been corrected, so looking again is enough."""
