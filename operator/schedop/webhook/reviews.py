"""AdmissionReviews over HTTP. Whatever goes wrong, the request is allowed."""

import base64
import json
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web

from schedop.gojson.values import Object, map_at
from schedop.webhook.admission import Admission
from schedop.webhook.router import Router

# A review has the old object and the new, and the API server takes 3 MiB in a request.
_LARGEST = 7 * 2**20
log = logging.getLogger(__name__)


class Reviews:
    def __init__(self, router: Router, admission: Admission) -> None:
        self._router, self._admission = router, admission
        self._deciders: dict[str, Callable[[Object], Awaitable[Object]]] = {
            "/route": self._route,
            "/validate": self._validate,
        }

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """Answer an AdmissionReview. Under `failurePolicy: Ignore`, the API server takes an HTTP error as a yes."""
        decide = self._deciders.get(request.path)
        if decide is None:
            return web.Response(status=404)
        if (request.content_length or 0) > _LARGEST:
            return web.Response(status=413, text=f"a review may have {_LARGEST:,} bytes")
        try:
            asked = map_at(json.loads(await request.clone(client_max_size=_LARGEST).read()), "request")
        except (ConnectionError, RecursionError, ValueError):
            asked = {}
        if not isinstance(asked.get("uid"), str):
            return web.Response(status=400, text="this is no AdmissionReview")
        try:
            decided = await decide(asked)
        except Exception as failure:
            log.warning("allowing a request that could not be checked: %r", failure)
            decided = {}
        response = {"uid": asked["uid"], "allowed": True} | decided
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    async def _route(self, asked: Object) -> Object:
        name = self._router.scheduler_for(asked)
        if name is None:
            return {}
        # `add` applies whether the field is there or not. A patch that did not would fail the create.
        patch = json.dumps([{"op": "add", "path": "/spec/schedulerName", "value": name}])
        return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}

    async def _validate(self, asked: Object) -> Object:
        refusal, warnings = await self._admission.rule_on(asked)
        denial = {"allowed": False, "status": {"code": 400, "message": refusal}} if refusal else {}
        return denial | {"warnings": list(warnings)}
