"""Reads a profile and its revisions."""

from typing import NamedTuple
from urllib.parse import quote

from schedop.api import names
from schedop.gojson.values import Object
from schedop.kubeclient.client import Client
from schedop.problems.errors import InputError
from schedop.state import kinds, parsing
from schedop.state.history import History
from schedop.state.views import ControllerRevision, Profile


class LiveProfile(NamedTuple):
    found: Object
    view: Profile
    revisions: list[ControllerRevision]
    history: History


async def get_profile(client: Client, name: str) -> Object:
    if not name.strip("."):  # In a URL, such a name would mean the list of profiles or its parent.
        raise InputError(names.NAME_RULE)
    return (await client.request("GET", kinds.PROFILE.path(quote(name, safe="")))).body


async def read_profile(client: Client, name: str) -> LiveProfile:
    found = await get_profile(client, name)
    view, own = parsing.profile(found), kinds.REVISION._replace(selector=f"{names.PROFILE_LABEL}={name}")
    revisions = [parsing.revision(raw) async for raw in client.items(own)]
    revisions = [revision for revision in revisions if revision.belongs_to(view.meta)]
    return LiveProfile(found, view, revisions, History.of(revision.record for revision in revisions if revision.record))
