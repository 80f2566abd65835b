"""AdmissionReviews over HTTP. Whatever goes wrong, the request is allowed."""

import asyncio
import base64
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext

from aiohttp import web

from schedop.api import names
from schedop.gojson.values import Object, map_at
from schedop.webhook.admission import Admission
from schedop.webhook.router import Router

# A profile's review has the old object and the new, and the API server takes 3 MiB in a request.
_LARGEST = {"/route-pod": 2**20, "/validate": 7 * 2**20}
# Any tenant can send Pods. So few large Pods are read at once, and the others keep the default scheduler.
_LARGE_POD, _MOST_LARGE_PODS, _READ_SECONDS = 128 * 2**10, 4, 5
log = logging.getLogger(__name__)


class Reviews:
    def __init__(self, router: Router, admission: Admission) -> None:
        self._router, self._admission = router, admission
        self._deciders: dict[str, Callable[[Object], Awaitable[Object]]] = {
            "/route-pod": self._route,
            "/validate": self._validate,
        }
        self._large_pods = asyncio.Semaphore(_MOST_LARGE_PODS)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """Answer an AdmissionReview. Under `failurePolicy: Ignore`, the API server takes an HTTP error as a yes."""
        decide = self._deciders.get(request.path)
        if decide is None:
            return web.Response(status=404)
        largest = _LARGEST[request.path]
        size = request.content_length or largest
        if size > largest:
            return web.Response(status=413, text=f"a review may have {largest:,} bytes")
        is_large_pod = request.path == "/route-pod" and size > _LARGE_POD
        if is_large_pod and self._large_pods.locked():
            return web.Response(status=503, text="too many large Pods are being reviewed")
        try:
            async with self._large_pods if is_large_pod else nullcontext(), asyncio.timeout(_READ_SECONDS):
                asked = map_at(json.loads(await request.clone(client_max_size=largest).read()), "request")
        except (ConnectionError, RecursionError, TimeoutError, ValueError):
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
        annotations = map_at(asked, "object", "metadata", "annotations") | {names.ROUTED_ANNOTATION: name}
        changes = {"/spec/schedulerName": name, "/metadata/annotations": annotations}
        patch = json.dumps([{"op": "add", "path": path, "value": value} for path, value in changes.items()])
        return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}

    async def _validate(self, asked: Object) -> Object:
        refusal, warnings = await self._admission.rule_on(asked)
        denial = {"allowed": False, "status": {"code": 400, "message": refusal}} if refusal else {}
        return denial | {"warnings": list(warnings)}
