"""Checks that the API server calls the guard, with a dry run of a binding that the guard always refuses."""

import asyncio
import logging
from collections.abc import Callable

from schedop.api import names
from schedop.api.status import Reason
from schedop.controller.decide.readiness import ConditionReason
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.pods.pending import guards_refusal
from schedop.state import kinds

_CONFIGURATION = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{names.GUARD_NAME}"
_AT_REST_SECONDS, _WHILE_UNREACHABLE_SECONDS = 60, 10
_GUARDED = ConditionReason(Reason.GUARDED, "the guard checks each binding")
_NOT_INSTALLED = ConditionReason(Reason.NOT_INSTALLED, "")
_UNREACHABLE = ConditionReason(
    Reason.GUARD_UNREACHABLE,
    "the API server does not reach the guard, so two schedulers can take the same room; check the Deployment "
    f"{names.GUARD_NAME} in {names.OPERATOR_NAMESPACE}, and that the control plane may call its Pod",
)
log = logging.getLogger(__name__)


class GuardMonitor:
    def __init__(self, client: Client, wake_all: Callable[[], None]) -> None:
        self._client, self._wake_all = client, wake_all
        # None until the first check has an answer.
        self.result: ConditionReason | None = None

    async def keep_checking(self) -> None:
        while True:
            found = self.result
            try:
                found = await self._check()
            except ApiError as failure:
                log.warning("cannot check the guard: %s", failure)
            if found != self.result:
                self.result = found
                self._wake_all()
            await asyncio.sleep(_AT_REST_SECONDS if found in (_GUARDED, _NOT_INSTALLED) else _WHILE_UNREACHABLE_SECONDS)

    async def _check(self) -> ConditionReason:
        """Check the guard, with one request if it was working.

        A miss is tried again, since the guard may be restarting.
        """
        if self.result == _GUARDED and await self._is_called():
            return _GUARDED
        if await self._client.find(_CONFIGURATION) is None:
            return _NOT_INSTALLED
        return _GUARDED if await self._is_called() else _UNREACHABLE

    async def _is_called(self) -> bool:
        binding = {"metadata": {"name": names.GUARD_CHECK}, "target": {"name": names.GUARD_CHECK}}
        path = kinds.TEST_POD.path(f"{names.GUARD_CHECK}/binding")
        try:
            await self._client.request("POST", path, binding, REQUEST_TIMEOUT, dryRun="All")
        except ApiError as failure:
            if guards_refusal(str(failure)):
                return True
            if failure.code != 404:  # The API server looks for the Pod only after it has called the webhooks.
                raise
        return False
