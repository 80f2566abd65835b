"""Which image and release the profile runs."""

from typing import NamedTuple

from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.image import ImageReference
from schedop.files.sources import Origin, refuse
from schedop.migrate.report import MigrationReport
from schedop.problems.text import show
from schedop.schedulers.base import Scheduler
from schedop.schedulers.release import Release
from schedop.schedulers.version_choice import default_release

_PROGRAMS = ("kube-scheduler", "/usr/local/bin/kube-scheduler", "/workspace/app")


class Image(NamedTuple):
    release: Release
    version: str = ""
    reference: str = ""
    # For an image of the user's own: how its scheduler is started, if not as ours is.
    command: list[str] | None = None
    # It is the user's own build, and nothing but `release` says what it was built on.
    is_guessed: bool = False


def choose_image(
    running: SchedulerContainer | None,
    scheduler: Scheduler,
    cluster: Release | None,
    has_custom_plugins: bool,
    report: MigrationReport,
) -> Image:
    """Keep the old image where it still fits the target cluster or holds custom plugins, and else use upstream's."""
    target = default_release(scheduler, cluster)
    upstreams = Image(target, "" if scheduler.tracks_kubernetes else str(target))
    if running is None or running.container.get("image") is None:
        return upstreams
    written, origin = running.container["image"], running.origin / "image"
    if not isinstance(written, str):
        refuse(origin, "must be a string")
    if kept := _keep_tagged_release(running, scheduler, cluster, has_custom_plugins, report):
        return kept
    reference, release = running.image, running.image.release(scheduler)
    if reference.is_stock or (release and not has_custom_plugins):
        mirror = _mirror(reference, release)
        now = "upstream's image runs instead"
        if mirror:
            now = f"its tag follows the version, so the registry needs {target}"
        report.changed(origin, f"{show(written)} is not the target's {target.series}; {now}")
        return upstreams._replace(reference=mirror)
    report.add("note", origin, f"is taken to be built on {scheduler.name} {target}; correct spec.version if it is not")
    is_pinned = reference.tag or reference.has_digest
    return Image(target, str(target), written if is_pinned else f"{written}:latest", _command(running), is_guessed=True)


def _keep_tagged_release(
    running: SchedulerContainer,
    scheduler: Scheduler,
    cluster: Release | None,
    has_custom_plugins: bool,
    report: MigrationReport,
) -> Image | None:
    """Return the old image, if its tag names a supported release and there is a reason to keep that release."""
    reference, release = running.image, running.image.release(scheduler)
    if release is None or release.patch is None or release.minor < min(scheduler.releases):
        return None
    target = default_release(scheduler, cluster)
    fits = cluster is None or not scheduler.tracks_kubernetes or release.minor == target.minor
    if fits and reference.is_stock and not reference.has_digest:
        return _stock(release, target, scheduler, running.origin / "image", report)
    if fits or has_custom_plugins:
        return Image(release, str(release.upstream()), running.container["image"], _command(running))
    return None


def _stock(release: Release, target: Release, scheduler: Scheduler, origin: Origin, report: MigrationReport) -> Image:
    if not scheduler.tracks_kubernetes:
        return Image(release, str(release))
    if release.minor == target.minor:
        report.changed(origin, "the profile names no version, so it follows the cluster through its upgrades")
        return Image(release)
    text = f"version is pinned to {release}, as no --kubernetes-version was given; remove it to follow the cluster"
    report.add("note", origin, text)
    return Image(release, str(release))


def _mirror(reference: ImageReference, release: Release | None) -> str:
    """Return the repository if it looks like a mirror of upstream's, and otherwise an empty text."""
    is_copy = release and not release.suffix and not reference.repository.endswith("hyperkube")
    return reference.repository if is_copy and not reference.is_stock else ""


def _command(running: SchedulerContainer) -> list[str] | None:
    """Return the `command` that the profile needs, or None for the usual one. An empty list means the entrypoint."""
    words = [word for word, _ in running.words()]
    program = words[: next((index for index, word in enumerate(words) if word.startswith("-")), len(words))]
    return None if len(program) == 1 and program[0] in _PROGRAMS else program
