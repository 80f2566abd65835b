"""Posts Events about a profile, and logs them."""

import logging

from schedop.api import names
from schedop.api.status import MAX_MESSAGE
from schedop.controller.decide.events import Event
from schedop.gojson.gotypes import timestamp
from schedop.gojson.values import Object
from schedop.kubeclient.client import ApiError, Client
from schedop.kubeclient.meta import Meta
from schedop.problems.text import clipped

# Events about a cluster-scoped object go to `default`.
EVENTS_PATH = "/api/v1/namespaces/default/events"
log = logging.getLogger(__name__)


async def post(client: Client, profile: Meta, event: Event, now: float) -> None:
    """Log the Event and post it. An Event that cannot be posted is no reason to fail a reconcile."""
    log.info("%s: %s", event.reason, event.message, extra={"profile": profile.name})
    try:
        await client.request("POST", EVENTS_PATH, event_object(profile, event, now))
    except ApiError as failure:
        log.warning("cannot post an Event: %s", failure, extra={"profile": profile.name})


def event_object(profile: Meta, event: Event, now: float) -> Object:
    about = {"apiVersion": names.API_VERSION, "kind": names.KIND, "name": profile.name, "uid": profile.uid}
    return {
        "metadata": {"generateName": f"{profile.name}-"},
        "involvedObject": about,
        "type": event.type,
        "reason": event.reason,
        "message": clipped(event.message, MAX_MESSAGE),
        "source": {"component": names.OPERATOR_NAME},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
