"""Which failed lists a snapshot can do without."""

import asyncio

import pytest

from schedop.kubeclient.client import ApiError
from schedop.snapshot.capture import capture
from tests.support.fake.api import FakeApi, error


def captured(failing_plural, code):
    def fail(request):
        if request.plural == failing_plural:
            raise error(code)

    api = FakeApi()
    api.namespace = "default"
    api.admission.append(fail)
    return asyncio.run(capture(api))


@pytest.mark.parametrize(("code", "forbidden"), [(403, ["Service"]), (404, [])])
def test_a_kind_that_cannot_be_listed_is_left_out(code, forbidden):
    snapshot = captured("services", code)
    assert "Service" not in snapshot.objects
    assert snapshot.forbidden == forbidden


@pytest.mark.parametrize(("plural", "code"), [("services", 500), ("pods", 403), ("nodes", 403)])
def test_any_other_failure_stops_the_snapshot(plural, code):
    with pytest.raises(ApiError):
        captured(plural, code)
