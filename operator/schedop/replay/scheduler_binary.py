"""Gets the kube-scheduler of a cluster's release, or else of the nearest release that can be had."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from schedop.controlplane import binaries
from schedop.controlplane.downloads import UnreachableError
from schedop.controlplane.processes import why_it_cannot_start
from schedop.problems.errors import ControlPlaneError
from schedop.schedulers.release import Release
from schedop.schedulers.table import OLDEST, kubernetes_releases


class SchedulerBinary(NamedTuple):
    path: Path
    release: Release
    # Why the binary is of another minor than was asked for.
    cause: str = ""
    # Whether the binary names no release, so that it is taken to be of the release that was asked for.
    is_assumed: bool = False


class Source(NamedTuple):
    release: Release
    is_official: bool

    @property
    def version(self) -> str:
        return str(self.release).removeprefix("v")

    @property
    def is_cached(self) -> bool:
        if self.is_official:
            return binaries.official_path("kube-scheduler", self.version).exists()
        return binaries.is_installed("kubernetes-server", self.version)

    def fetch(self) -> Path:
        if self.is_official:
            return binaries.official("kube-scheduler", self.version)
        return binaries.server("kube-scheduler", self.release.minor)


@cache
def scheduler_binary(wanted: Release) -> SchedulerBinary:
    """Return a binary of the wanted minor if there is any. Patch releases place Pods alike."""
    binaries.require_supported_platform()
    failures: list[str] = []
    unreachable: set[bool] = set()
    for source in sources_for(wanted):
        if source.is_official in unreachable and not source.is_cached:
            continue
        try:
            path = source.fetch()
            release = _release_of_download(path) if source.is_official else source.release
        except ControlPlaneError as failure:
            failures.append(str(failure))
            if isinstance(failure, UnreachableError) or not source.is_official:
                unreachable.add(source.is_official)
        else:
            if release.minor != source.release.minor:
                failures.append(f"the file that was served as {source.release} says that it is {release}")
            cause = failures[0] if failures else f"none is published for {binaries.this_platform()}"
            return SchedulerBinary(path, release, "" if release.minor == wanted.minor else cause)
    advice = f"set {binaries.URL_VARIABLE} to a mirror, or give a binary with --binary"
    raise ControlPlaneError(f"no kube-scheduler is available: {failures[0]}; {advice}")


@cache
def given_binary(path: Path, wanted: Release) -> SchedulerBinary:
    """Describe the user's own binary. A build of scheduler-plugins calls itself v0.34 for Kubernetes 1.34."""
    release = _reported_release(path)
    if release is None or release.minor < OLDEST:
        return SchedulerBinary(path, wanted, is_assumed=True)
    cause = "" if release.minor == wanted.minor else "--binary names it"
    return SchedulerBinary(path, Release(1, release.minor, release.patch), cause)


def _release_of_download(path: Path) -> Release:
    """Ask a download for its release, as a mirror may serve another. A file that cannot answer leaves the cache."""
    try:
        if release := _reported_release(path):
            return release
        raise ControlPlaneError(f"{path} --version names no Kubernetes release")
    except ControlPlaneError:
        with suppress(OSError):
            path.unlink()
        raise


def _reported_release(path: Path) -> Release | None:
    try:
        done = subprocess.run(
            [path, "--version"], capture_output=True, text=True, errors="replace", timeout=60, check=False
        )
    except (OSError, subprocess.SubprocessError) as failure:
        raise ControlPlaneError(f"cannot run {path}: {why_it_cannot_start(failure)}") from failure
    return Release.parse(done.stdout.strip().removeprefix("Kubernetes "))


def sources_for(wanted: Release) -> Iterator[Source]:
    """Yield the places to try: the wanted minor first, and then the other minors, the nearest and older first."""
    minors = sorted({wanted.minor, *kubernetes_releases()}, key=lambda minor: (abs(minor - wanted.minor), minor))
    for minor in minors:
        own = [Release(1, minor, wanted.patch)] if minor == wanted.minor and wanted.patch is not None else []
        patches = dict.fromkeys([*own, kubernetes_releases().get(minor, Release(1, minor, 0))])
        official = [Source(patch, is_official=True) for patch in patches] if binaries.has_official_servers() else []
        on_conda = minor in binaries.RELEASES and binaries.is_on_conda_forge()
        conda = [Source(_conda_release(minor), is_official=False)] if on_conda else []
        # A site that names a mirror may not reach conda-forge.
        is_mirror_first = binaries.URL_VARIABLE in os.environ and not any(source.is_cached for source in conda)
        is_official_first = is_mirror_first or any(source.is_cached for source in official[:1])
        yield from [*official, *conda] if is_official_first else [*conda, *official]


def _conda_release(minor: int) -> Release:
    return Release(1, minor, int(binaries.RELEASES[minor].rpartition(".")[2]))
