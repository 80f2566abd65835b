"""Which release of a scheduler runs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from schedop.api.profile import Spec
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, error, warning
from schedop.problems.text import show
from schedop.schedulers.base import Scheduler
from schedop.schedulers.release import Release

VERSION = SPEC / "version"


class ReleaseChoice(NamedTuple):
    """An earlier choice of release, and what it was made from."""

    scheduler: str
    wanted: str
    cluster_minor: int
    release: str


def is_pinned(image: str) -> bool:
    return bool(re.search("[:@]", image.rpartition("/")[2]))


def default_release(scheduler: Scheduler, cluster: Release | None) -> Release:
    return (cluster and scheduler.release_for(cluster)) or scheduler.releases[max(scheduler.releases)]


def choose_release(
    scheduler: Scheduler, spec: Spec, cluster: Release | None, earlier: ReleaseChoice | None
) -> tuple[Release, list[Problem]]:
    """Choose the release to run. After an error, the release only serves to validate the rest of the spec."""
    release, refusal = _asked_for(scheduler, spec, cluster)
    if refusal:
        return release, [refusal]
    is_patch_open = release.patch is None or not spec.version
    if release.patch is None:
        release = scheduler.releases.get(release.minor, release._replace(patch=0))
    if not spec.workload.image:
        release = release.upstream()
    if is_patch_open and earlier and (earlier.scheduler, earlier.wanted) == (scheduler.name, spec.version):
        release = _with_earlier_patch(release, earlier)
    return release, [*_image_problems(scheduler, spec, release), *skew(scheduler, release, cluster)]


def _asked_for(scheduler: Scheduler, spec: Spec, cluster: Release | None) -> tuple[Release, Problem | None]:
    oldest, newest = scheduler.releases[min(scheduler.releases)], scheduler.releases[max(scheduler.releases)]
    supported = f"{scheduler.name} v{oldest.series} to v{newest.series} are known"
    if spec.version:
        release, asked = Release.parse(spec.version), show(spec.version)
        if release is None:
            return newest, error(Code.INVALID_VALUE, VERSION, f"is {asked}; use a release such as {newest}")
    elif not scheduler.tracks_kubernetes:
        return newest, error(Code.REQUIRED, VERSION, f"is needed because it cannot follow the cluster; {supported}")
    elif is_pinned(spec.workload.image):
        text = f"is needed because workload.image has a tag or digest; {supported}"
        return default_release(scheduler, cluster), error(Code.REQUIRED, VERSION, text)
    else:
        release = scheduler.release_for(cluster) if cluster else newest
        asked = f"not set, and the cluster runs {cluster}"
    if release is None or release.major != newest.major or release.minor < oldest.minor:
        return oldest, error(Code.UNSUPPORTED_VERSION, VERSION, f"is {asked}; {supported}")
    return release, None


def _with_earlier_patch(release: Release, earlier: ReleaseChoice) -> Release:
    """Keep the patch that was chosen earlier, because a new patch of the cluster or of our tables must roll nothing."""
    kept = Release.parse(earlier.release)
    return kept if kept and kept.minor == release.minor else release


def _image_problems(scheduler: Scheduler, spec: Spec, release: Release) -> Iterator[Problem]:
    published = scheduler.published
    if not published or is_pinned(spec.workload.image):
        return
    if release.minor not in scheduler.releases and spec.version.count(".") == 1:
        text = f"is {show(spec.version)}, whose patch is not known; name the full release, as its image is tagged"
        yield error(Code.REQUIRED, VERSION, text)
    elif release.minor in scheduler.releases and release not in published and not spec.workload.image:
        known = " and ".join(str(offered) for offered in published if offered.minor == release.minor)
        yield warning(Code.UNPUBLISHED_VERSION, VERSION, f"no image of {release} is known; upstream published {known}")


def skew(scheduler: Scheduler, release: Release, cluster: Release | None) -> Iterator[Problem]:
    if cluster and scheduler.tracks_kubernetes and not 0 <= cluster.minor - release.minor <= 1:
        text = f"{release} is built on Kubernetes 1.{release.minor}, but the cluster runs {cluster.series}"
        yield warning(Code.VERSION_SKEW, VERSION, f"{text}; use the cluster's minor or the one before")
