"""Which kube-scheduler a machine gets. conda-forge is a stand-in, and the official host is a mirror on loopback."""

import hashlib
import io
import tarfile
import zipfile

import pytest

from schedop.controlplane import binaries, processes
from schedop.problems.errors import ControlPlaneError
from schedop.replay.scheduler_binary import given_binary, scheduler_binary
from schedop.schedulers.release import Release
from schedop.schedulers.table import kubernetes_releases
from tests.support.mirror import running_mirror


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    async def install(requirement, prefix, downloads):
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin/kube-scheduler").write_text(requirement)

    with running_mirror() as server:
        for variable in (binaries.URL_VARIABLE, binaries.ETCD_URL_VARIABLE):
            monkeypatch.setenv(variable, f"{server.url}/")
        monkeypatch.setattr(binaries, "cache_folder", lambda: tmp_path)
        monkeypatch.setattr(binaries, "_install", install)
        server.on = lambda platform: monkeypatch.setattr(binaries, "this_platform", lambda: platform)
        server.on("linux/amd64")
        yield server


def program(version):
    return f"#!/bin/sh\necho Kubernetes {version}\n"


def get(version):
    found = scheduler_binary.__wrapped__(Release.parse(version))
    return found.path.read_text(), found.cause


@pytest.mark.parametrize("platform", ["linux/amd64", "linux/arm64"])
def test_the_clusters_own_release_is_downloaded_once(mirror, platform):
    mirror.on(platform)
    mirror.publish("v1.36.1", program("v1.36.1").encode(), platform=platform)
    assert [get("v1.36.1-eks-1"), get("1.36.1")] == [(program("v1.36.1"), "")] * 2
    assert len(mirror.asked) == 2


def test_a_file_of_another_release_is_taken_for_what_it_is(mirror):
    mirror.publish("v1.36.1", program("v1.34.3").encode())
    found = scheduler_binary.__wrapped__(Release(1, 36, 1))
    assert found.release == Release(1, 34, 3)
    assert found.cause == "the file that was served as v1.36.1 says that it is v1.34.3"


@pytest.mark.parametrize(
    ("content", "words"), [("<html>", "cannot run"), (program("?"), "names no Kubernetes release")]
)
def test_a_file_that_is_no_scheduler_is_not_used(mirror, content, words):
    mirror.publish("v1.36.1", content.encode())
    ran, cause = get("1.36.1")
    assert ran == "kubernetes-server==1.34.3"
    assert words in cause
    mirror.publish("v1.36.1", program("v1.36.1").encode())
    assert get("1.36.1") == (program("v1.36.1"), "")


@pytest.mark.parametrize(
    ("says", "minor", "stands_in", "is_assumed"),
    [
        ("v1.34.1", 34, False, False),
        ("v1.33.4", 33, True, False),
        ("v0.33.5", 33, True, False),
        ("v0.0.0", 34, False, True),
    ],
)
def test_a_users_binary_is_asked_for_its_release(tmp_path, says, minor, stands_in, is_assumed):
    (tmp_path / "own").write_text(program(says))
    (tmp_path / "own").chmod(0o755)
    found = given_binary(tmp_path / "own", Release(1, 34))
    assert found.release[:2] == (1, minor)
    assert bool(found.cause) == stands_in
    assert found.is_assumed == is_assumed


@pytest.mark.parametrize("content", [b"forged", b"offi"])
def test_a_file_with_another_checksum_is_not_kept(mirror, tmp_path, content):
    mirror.files[mirror.publish("v1.36.1", b"official")] = content
    ran, cause = get("1.36.1")
    assert ran == "kubernetes-server==1.34.3"
    assert "SHA-256" in cause
    assert not [
        path for path in (tmp_path / "official-linux-amd64").rglob("*") if path.is_file() and path.stat().st_size
    ]


def test_the_nearest_release_of_the_mirror_is_taken_and_the_cause_is_told(mirror):
    mirror.publish(str(kubernetes_releases()[35]), program("v1.35.0").encode())
    ran, cause = get("1.36.1")
    assert ran == program("v1.35.0")
    assert cause.endswith("/release/v1.36.1/bin/linux/amd64/kube-scheduler.sha256 answered 404")


def test_another_patch_of_the_same_minor_needs_no_note(mirror):
    assert get("1.33.9") == ("kubernetes-server==1.33.4", "")


def test_without_any_source_the_error_names_the_ways_out(mirror, monkeypatch):
    mirror.on("linux/arm64")
    monkeypatch.setenv(binaries.URL_VARIABLE, "http://127.0.0.1:9")
    with pytest.raises(ControlPlaneError, match=r"cannot download.*SCHEDOP_DOWNLOAD_URL.*--binary"):
        get("1.34")


def test_apple_silicon_has_only_conda_forge_and_an_intel_mac_nothing(mirror):
    mirror.on("darwin/arm64")
    assert get("1.36.1") == ("kubernetes-server==1.34.3", "none is published for darwin/arm64")
    assert mirror.asked == []
    mirror.on("darwin/amd64")
    with pytest.raises(ControlPlaneError, match="in schedop's image"):
        get("1.34")


@pytest.mark.parametrize(("platform", "suffix"), [("darwin/arm64", ".zip"), ("linux/arm64", ".tar.gz")])
def test_etcd_comes_from_its_own_release_where_conda_forge_lacks_it(mirror, platform, suffix):
    stem, archive = f"etcd-v3.5.21-{platform.replace('/', '-')}", io.BytesIO()
    if suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as file:
            file.writestr(f"{stem}/etcd", "")
    else:
        with tarfile.open(fileobj=archive, mode="w:gz") as file:
            file.addfile(tarfile.TarInfo(f"{stem}/etcd"))
    sums = f"{'0' * 64}  other.zip\n{hashlib.sha256(archive.getvalue()).hexdigest()}  {stem}{suffix}\n"
    mirror.files |= {f"/v3.5.21/{stem}{suffix}": archive.getvalue(), "/v3.5.21/SHA256SUMS": sums.encode()}
    mirror.on(platform)
    assert binaries.etcd().stat().st_mode & 0o111


def test_off_linux_a_child_starts_without_linuxs_calls_and_on_the_one_loopback_address(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "IS_LINUX", False)
    monkeypatch.setattr(processes.ctypes, "CDLL", lambda name: object())
    assert processes.spawn(["/bin/sh", "-c", "exit 3"], tmp_path / "log", host_name="pod").wait() == 3
    assert processes.own_loopback_address() == "127.0.0.1"
