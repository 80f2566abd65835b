"""The webhook's two kinds of AdmissionReview: the route of a Pod, and the validation of a profile."""

import asyncio
import base64
import json

from aiohttp import web

from schedop.api import names
from schedop.gojson.values import Object, map_at
from schedop.serving.reviews import answer_review, denial
from schedop.webhook.admission import Admission
from schedop.webhook.router import Router

# A profile's review has the old object and the new, and the API server takes 3 MiB in a request.
_LARGEST_PROFILE_REVIEW = 7 * 2**20
# Any tenant can send Pods. So few large Pods are read at once, and the others keep the default scheduler.
_LARGEST_POD, _LARGE_POD, _MOST_LARGE_PODS = 2**20, 128 * 2**10, 4


class Reviews:
    def __init__(self, router: Router, admission: Admission) -> None:
        self._router, self._admission = router, admission
        self._large_pods = asyncio.Semaphore(_MOST_LARGE_PODS)

    async def handle(self, request: web.BaseRequest) -> web.Response:
        if request.path == "/validate":
            return await answer_review(request, self._validate, _LARGEST_PROFILE_REVIEW)
        if request.path != "/route-pod":
            return web.Response(status=404)
        is_large = _LARGE_POD < (request.content_length or _LARGEST_POD) <= _LARGEST_POD
        if is_large and self._large_pods.locked():
            return web.Response(status=503, text="too many large Pods are being reviewed")
        return await answer_review(request, self._route, _LARGEST_POD, self._large_pods if is_large else None)

    async def _route(self, asked: Object) -> Object:
        name = self._router.scheduler_for(asked)
        if name is None:
            return {}
        # `add` works whether or not the field exists. A patch that failed would make the API server refuse the Pod.
        annotations = map_at(asked, "object", "metadata", "annotations") | {names.ROUTED_ANNOTATION: name}
        changes = {"/spec/schedulerName": name, "/metadata/annotations": annotations}
        patch = json.dumps([{"op": "add", "path": path, "value": value} for path, value in changes.items()])
        return {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}

    async def _validate(self, asked: Object) -> Object:
        refusal, warnings = await self._admission.rule_on(asked)
        return (denial(400, refusal) if refusal else {}) | {"warnings": list(warnings)}
