"""The files of earlier releases, from git's history."""

import io
import subprocess
import tarfile

import pytest

from tests.support.offline import ROOT

FIRST, SECOND, THIRD = "ea28cb2", "31ff8ff", "92b9b42"


def unpack_release(commit, folder):
    done = subprocess.run(["git", "archive", commit, "operator", "charts", "manifests"], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"needs a clone that has the commit {commit}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder
