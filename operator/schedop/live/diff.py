"""The cluster's side of `schedop diff --live`."""

from typing import NamedTuple

from schedop.api.defaults import NO_DEFAULTS, SchedulerDefaults
from schedop.files.compare import FailedSpec
from schedop.files.sources import Source, source_of
from schedop.kubeclient.client import ApiError, Client
from schedop.live import timeline
from schedop.live.reading import LiveProfile, read_profile
from schedop.schedulers.release import Release, served_release
from schedop.state.rollout_state import Phase

_FAILURES = {Phase.PROOF_FAILED: "has failed its proof", Phase.ROLLED_BACK: "was rolled back"}


class LiveSide(NamedTuple):
    sources: list[Source]
    release: Release | None
    # As the latest revision stored them.
    defaults: SchedulerDefaults
    notes: list[str]
    # By the profile's name.
    failed: dict[str, FailedSpec]


async def live_side(client: Client, names: list[str]) -> LiveSide:
    release, profiles = served_release(await client.find("/version") or {}), []
    for name in names:
        try:
            profiles.append(await read_profile(client, name))
        except ApiError as failure:
            if failure.code != 404 or not failure.status.get("details"):
                raise
    targets = [profile.history.target for profile in profiles if profile.history.target]
    latest = max(targets, key=lambda record: record.state.accepted_at, default=None)
    sources, notes = [], []
    for live in profiles:
        source, note = _what_runs(live)
        sources += [source] if source else []
        notes += [f"{live.view.meta.name}: {note}"] if note else []
    failed = {live.view.meta.name: spec for live in profiles if (spec := _failed_spec(live))}
    return LiveSide(sources, release, latest.revision.defaults if latest else NO_DEFAULTS, notes, failed)


def _failed_spec(live: LiveProfile) -> FailedSpec | None:
    target = live.history.target
    if target is None or target.state.phase not in _FAILURES:
        return None
    return FailedSpec(timeline.spec_of(target, live.history, live.view.spec), _FAILURES[target.state.phase])


def _what_runs(live: LiveProfile) -> tuple[Source | None, str]:
    name, status, history = live.view.meta.name, live.view.status, live.history
    spec, note, desired = live.view.spec, "", history.desired
    is_held_back = history.target is not None and history.target.state.phase is not Phase.ADMITTED
    if status.error_count and desired is None:
        return None, "its spec in the cluster is invalid, and nothing runs"
    if desired and (status.error_count or is_held_back or live.view.is_suspended):
        spec = timeline.spec_of(desired, history, spec)
        note = f"compared with revision {desired.accepted}, which runs, and not with the spec in the cluster"
    document = timeline.document(name, spec) | {"status": status.render()}
    return source_of(f"the cluster's {name}", document), note
