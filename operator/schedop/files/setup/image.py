"""What an image's name says of the scheduler in it."""

import re
from typing import NamedTuple, Self

from schedop.api.profile import KAI, KUBE_SCHEDULER, SCHEDULER_PLUGINS
from schedop.schedulers.base import Scheduler
from schedop.schedulers.release import Release
from schedop.schedulers.table import OLDEST

_STOCK = re.compile(r"(registry\.k8s\.io|k8s\.gcr\.io|gcr\.io/google[-_]containers|ghcr\.io/(nvidia|kai-scheduler))/.*")
_UPSTREAMS_NAME = re.compile(r"(.*/)?(kube-scheduler(-amd64|-arm64)?|kai-scheduler/scheduler)")


class ImageReference(NamedTuple):
    repository: str
    tag: str
    has_digest: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        named, at, _ = text.partition("@")
        repository, colon, tag = named.rpartition(":")
        if not colon or "/" in tag:  # That colon is before a registry's port.
            repository, tag = named, ""
        return cls(repository, tag, bool(at))

    @property
    def is_stock(self) -> bool:
        return bool(_STOCK.fullmatch(self.repository))

    @property
    def is_own_build(self) -> bool:
        """Return whether the image is the user's own build.

        An image with upstream's name and tag is a mirror's copy.
        """
        release = Release.parse(self.tag)
        has_their_tag = release is not None and release.patch is not None and release.minor > 9 and not release.suffix
        is_copy = has_their_tag and _UPSTREAMS_NAME.fullmatch(self.repository)
        return bool(self.repository) and not self.is_stock and not is_copy

    @property
    def scheduler(self) -> str | None:
        release = Release.parse(self.tag)
        if "kai-scheduler/" in self.repository:
            return KAI
        if SCHEDULER_PLUGINS in self.repository:
            return SCHEDULER_PLUGINS
        if self.is_own_build or not self.repository:
            return None
        return SCHEDULER_PLUGINS if release and release.major == 0 and release.minor >= OLDEST else KUBE_SCHEDULER

    def release(self, scheduler: Scheduler) -> Release | None:
        """Return the release that the tag names, or None if the tag follows another numbering."""
        release, major = Release.parse(self.tag), next(iter(scheduler.releases.values())).major
        return release if release and release.major == major else None
