"""AdmissionReviews, from the HTTP request to the answer."""

import asyncio
import base64
import json
import tempfile
from types import SimpleNamespace

import pytest

from schedop.api import names
from schedop.gojson.gotypes import timestamp
from schedop.problems.errors import InputError
from schedop.serving.review_server import ServerOptions
from schedop.webhook.admission import Admission
from schedop.webhook.main import run_webhook
from schedop.webhook.reviews import Reviews
from schedop.webhook.router import Router
from tests.support.fake.api import FakeApi
from tests.support.harness import configured, profile, weighted
from tests.support.offline import table

ALLOWED = {"uid": "u", "allowed": True}
NEW_POD = {"uid": "u", "namespace": "team", "object": {"metadata": {"name": "web"}, "spec": {}}}


def stored(name, uid, version=1, **fields):
    metadata = {"name": name, "uid": uid, "resourceVersion": version, "creationTimestamp": timestamp(0)}
    return {"metadata": metadata, **fields}


def routing_profile(uid="first", version=1, available="True"):
    status = {"route": {"to": "batch"}, "conditions": [{"type": "Available", "status": available}]}
    return stored("p", uid, version, spec={"route": {}}, status=status)


def router_with(*profiles):
    router = Router()
    profile_store, namespaces, leases = router.stores
    for raw in profiles:
        profile_store.put(raw)
    namespaces.put(stored("team", "team"))
    leases.put(stored("schedop-p", "lease", spec={"holderIdentity": "a", "renewTime": "2999-01-01T00:00:00Z"}))
    return router


def post(path, asked, router=None, length=1):
    async def read():
        return asked if isinstance(asked, bytes) else json.dumps({"request": asked})

    request = SimpleNamespace(path=path, content_length=length, clone=lambda **_: SimpleNamespace(read=read))
    response = asyncio.run(Reviews(router or Router(), Admission(FakeApi())).handle(request))
    return json.loads(response.text)["response"] if response.status == 200 else response.status


def test_a_selected_pod_gets_the_scheduler_name():
    answer = post("/route-pod", NEW_POD, router_with(routing_profile()))
    patch = json.loads(base64.b64decode(answer.pop("patch")))
    assert answer == ALLOWED | {"patchType": "JSONPatch"}
    assert patch == [
        {"op": "add", "path": "/spec/schedulerName", "value": "batch"},
        {"op": "add", "path": "/metadata/annotations", "value": {"schedop.io/routed": "batch"}},
    ]


UNCHANGED = {
    "no route": (NEW_POD, []),
    "a scheduler that is down": (NEW_POD, [routing_profile(available="False")]),
    "an unknown namespace": (NEW_POD | {"namespace": "new"}, [routing_profile()]),
    "a review that makes the router raise": ({"uid": "u"}, [routing_profile()]),
}


@pytest.mark.parametrize(("asked", "profiles"), **table(UNCHANGED))
def test_any_other_pod_is_allowed_unchanged(asked, profiles):
    assert post("/route-pod", asked, router_with(*profiles)) == ALLOWED


def test_the_late_deletion_of_a_replaced_profile_keeps_the_new_profiles_route():
    router = router_with(routing_profile("first", 1), routing_profile("second", 3))
    router.stores[0].apply("DELETED", routing_profile("first", 2))
    assert "patch" in post("/route-pod", NEW_POD, router)


def test_what_is_no_review_gets_an_http_error():
    answers = (
        post("/other", NEW_POD),
        post("/route-pod", b"{"),
        post("/route-pod", {}),
        post("/route-pod", NEW_POD, length=2**23),
    )
    assert answers == (404, 400, 400, 413)


def test_an_invalid_profile_is_refused_unless_the_cluster_has_that_spec_already():
    valid, invalid = profile("p", weighted(2)), profile("p", configured(paralelism=1))
    assert post("/validate", {"uid": "u", "object": valid}) == ALLOWED | {"warnings": []}
    refusal = post("/validate", {"uid": "u", "object": invalid, "oldObject": valid})
    assert refusal["allowed"] is False
    assert "spec.config.paralelism" in refusal["status"]["message"]
    suspended = profile("p", invalid["spec"] | {"suspend": True})
    assert post("/validate", {"uid": "u", "object": suspended, "oldObject": invalid})["allowed"]


def test_a_certificate_that_cannot_be_loaded_ends_the_webhook_with_the_cause(monkeypatch, tmp_path):
    async def run():
        api = FakeApi()
        api.put("secrets", {"metadata": {"name": names.WEBHOOK_NAME}}, names.OPERATOR_NAMESPACE)
        async with asyncio.timeout(20):
            await run_webhook(api, ServerOptions(("127.0.0.1", 0), None, drain_seconds=0, certificate_lifetime=86400))

    monkeypatch.setattr("schedop.webhook.main.REGISTRY.register", lambda collector: None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    with pytest.raises(InputError, match="needs a writable /tmp"):
        asyncio.run(run())


def test_large_pods_are_read_a_few_at_a_time_and_hold_up_no_small_pod():
    async def run():
        reviews, arrived = Reviews(Router(), Admission(FakeApi())), asyncio.Event()

        async def read():
            await arrived.wait()
            return json.dumps({"request": NEW_POD})

        def request(length):
            return SimpleNamespace(
                path="/route-pod", content_length=length, clone=lambda **_: SimpleNamespace(read=read)
            )

        asyncio.get_running_loop().call_later(0.01, arrived.set)
        answers = await asyncio.gather(*(reviews.handle(request(size)) for size in [500_000] * 5 + [5_000, 2_000_000]))
        return [answer.status for answer in answers]

    assert asyncio.run(run()) == [200, 200, 200, 200, 503, 200, 413]
