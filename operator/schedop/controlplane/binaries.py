"""Real Kubernetes programs from conda-forge, kept in the user's cache."""

import asyncio
import fcntl
import os
import platform
import sys
from pathlib import Path

import platformdirs

from schedop.problems.errors import ControlPlaneError
from schedop.problems.output import warn

# The newest patch that conda-forge has of each minor.
RELEASES = {29: "1.29.4", 30: "1.30.3", 31: "1.31.4", 32: "1.32.3", 33: "1.33.4", 34: "1.34.3"}
NEWEST = max(RELEASES)
ETCD = "3.4.16"
_ELSEWHERE = "elsewhere, use kind in place of the sandbox, and lend a simulation its scheduler with --binary"


def program(package: str, version: str, name: str) -> Path:
    """Return the path of a program, after downloading its package if that is missing."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise ControlPlaneError(f"{name} can be downloaded for linux-64 only; {_ELSEWHERE}")
    try:
        cache = platformdirs.user_cache_path("schedop", ensure_exists=True)
    except OSError as failure:
        raise ControlPlaneError(f"cannot create the download cache; set XDG_CACHE_HOME: {failure}") from failure
    prefix = cache / f"{package}-{version}"
    installed = prefix / ".installed"
    with (cache / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            warn(f"Downloading {package} {version} from conda-forge into {cache}")
            try:
                asyncio.run(_install(f"{package}=={version}", prefix, cache / "downloads"))
            except Exception as failure:  # rattler's errors share no base class.
                raise ControlPlaneError(f"cannot download {package} {version}: {failure}") from failure
            installed.touch()
    return prefix / "bin" / name


def download_environment() -> dict[str, str]:
    """Return the variables that let a child process use the same cache and proxy."""
    network = {key: value for key, value in os.environ.items() if key.upper().endswith(("_PROXY", "SSL_CERT_FILE"))}
    return network | {"XDG_CACHE_HOME": str(platformdirs.user_cache_path())}


def server(name: str, minor: int = NEWEST) -> Path:
    return program("kubernetes-server", RELEASES[minor], name)


def kubectl() -> Path:
    return program("kubernetes-client", RELEASES[NEWEST], "kubectl")


def etcd() -> Path:
    return program("etcd", ETCD, "etcd")


async def _install(requirement: str, prefix: Path, downloads: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=downloads)
    records = await rattler.solve(
        ["conda-forge"], [requirement], gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    # kubernetes-server depends on the kubelet and its kin, which must never run here.
    unwanted = {"kubernetes-node", "cni", "cni-plugins"} - {requirement.partition("==")[0]}
    wanted = [record for record in records if record.name.normalized not in unwanted]
    await rattler.install(wanted, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())
