"""Real Kubernetes programs for this machine, from conda-forge or from their makers, kept in the user's cache."""

import asyncio
import atexit
import fcntl
import os
import platform
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import platformdirs

from schedop.controlplane.downloads import download
from schedop.problems.errors import ControlPlaneError
from schedop.problems.output import warn

# The newest patch that conda-forge has of each minor.
RELEASES = {29: "1.29.4", 30: "1.30.3", 31: "1.31.4", 32: "1.32.3", 33: "1.33.4", 34: "1.34.3"}
NEWEST = max(RELEASES)
ETCD = "3.4.16"
# conda-forge builds etcd only for linux/amd64. Elsewhere it comes from etcd's own release.
_ETCD_RELEASE = "v3.5.21"
URL_VARIABLE, ETCD_URL_VARIABLE = "SCHEDOP_DOWNLOAD_URL", "SCHEDOP_ETCD_DOWNLOAD_URL"
_URL, _ETCD_URL = "https://dl.k8s.io", "https://github.com/etcd-io/etcd/releases/download"
LINUX_AMD64, LINUX_ARM64, APPLE_SILICON = "linux/amd64", "linux/arm64", "darwin/arm64"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def this_platform() -> str:
    """Return this machine's platform as Go names it."""
    return f"{sys.platform}/{_ARCHITECTURES.get(platform.machine(), platform.machine())}"


def is_on_conda_forge() -> bool:
    """Return whether conda-forge's builds can be used. The image leaves out rattler, which is their large installer."""
    return this_platform() in (LINUX_AMD64, APPLE_SILICON) and find_spec("rattler") is not None


def has_official_servers() -> bool:
    return this_platform() in (LINUX_AMD64, LINUX_ARM64)


def require_supported_platform() -> None:
    if not (is_on_conda_forge() or has_official_servers()):
        raise ControlPlaneError(
            f"no kube-scheduler can be downloaded for {this_platform()}; "
            "run the command in schedop's image, or give a simulation your own build with --binary"
        )


@cache
def cache_folder() -> Path:
    """Return the folder for downloads. A user without a writable home, as in a container, gets a temporary folder."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or platformdirs.user_cache_path(), "schedop")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if folder.is_dir():
        return folder
    warn(f"note: cannot create {folder}, so downloads are not kept; XDG_CACHE_HOME names another folder")
    temporary = tempfile.mkdtemp(prefix="schedop-downloads-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary, "schedop")


def download_environment() -> dict[str, str]:
    """Return the variables that let a child process use the same cache, mirrors and proxy."""
    passed_on = ("_PROXY", "SSL_CERT_FILE", URL_VARIABLE, ETCD_URL_VARIABLE)
    network = {key: value for key, value in os.environ.items() if key.upper().endswith(passed_on)}
    return network | {"XDG_CACHE_HOME": str(cache_folder().parent)}


def program(package: str, version: str, name: str) -> Path:
    """Return the path of a program from conda-forge, after downloading its package if that is missing."""
    prefix = cache_folder() / f"{package}-{version}"
    if not is_installed(package, version):
        with _locked(prefix):
            if not is_installed(package, version):
                warn(f"Downloading {package} {version} from conda-forge into {prefix.parent}")
                try:
                    asyncio.run(_install(f"{package}=={version}", prefix, prefix.parent / "downloads"))
                except Exception as failure:  # rattler's errors share no base class.
                    raise ControlPlaneError(f"cannot download {package} {version}: {failure}") from failure
                (prefix / ".installed").touch()
    return prefix / "bin" / name


def is_installed(package: str, version: str) -> bool:
    return (cache_folder() / f"{package}-{version}" / ".installed").exists()


def official_path(name: str, version: str) -> Path:
    return cache_folder() / f"official-{this_platform().replace('/', '-')}" / version / name


def official(name: str, version: str) -> Path:
    """Return the path of a program from Kubernetes' own releases, after downloading it if that is missing."""
    path = official_path(name, version)
    if not path.exists():
        url = f"{_base_url(URL_VARIABLE, _URL)}/release/v{version}/bin/{this_platform()}/{name}"
        with _locked(path.parent):
            if not path.exists():
                download(url, f"{url}.sha256", path)
    return path


def server(name: str, minor: int = NEWEST) -> Path:
    return _kubernetes("kubernetes-server", name, RELEASES[minor])


def kubectl() -> Path:
    return _kubernetes("kubernetes-client", "kubectl", RELEASES[NEWEST])


def etcd() -> Path:
    require_supported_platform()
    if this_platform() == LINUX_AMD64 and is_on_conda_forge():
        return program("etcd", ETCD, "etcd")
    path = official_path("etcd", _ETCD_RELEASE)
    with _locked(path.parent):
        if not path.exists():
            _download_etcd(path)
    return path


def _kubernetes(package: str, name: str, version: str) -> Path:
    require_supported_platform()
    return program(package, version, name) if is_on_conda_forge() else official(name, version)


def _base_url(variable: str, default: str) -> str:
    return (os.environ.get(variable) or default).rstrip("/")


def _download_etcd(path: Path) -> None:
    release = f"{_base_url(ETCD_URL_VARIABLE, _ETCD_URL)}/{_ETCD_RELEASE}"
    stem, is_zip = f"etcd-{_ETCD_RELEASE}-{this_platform().replace('/', '-')}", this_platform() == APPLE_SILICON
    with tempfile.TemporaryDirectory(dir=path.parent.parent) as folder:
        archive = Path(folder, stem + (".zip" if is_zip else ".tar.gz"))
        download(f"{release}/{archive.name}", f"{release}/SHA256SUMS", archive)
        if is_zip:
            with zipfile.ZipFile(archive) as opened:
                opened.extract(f"{stem}/etcd", folder)
        else:
            with tarfile.open(archive) as tar:
                tar.extract(f"{stem}/etcd", folder, filter="data")
        unpacked = Path(folder, stem, "etcd")
        unpacked.chmod(0o755)
        path.parent.mkdir(exist_ok=True)
        unpacked.replace(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other processes from downloading into the same folder meanwhile."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as failure:
        raise ControlPlaneError(f"cannot write to the download cache; set XDG_CACHE_HOME: {failure}") from failure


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
