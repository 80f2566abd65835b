"""The files of the first release, from git's history."""

import io
import subprocess
import tarfile

import pytest

from tests.support.offline import ROOT

COMMIT = "ea28cb2"


def unpack_first_release(folder):
    done = subprocess.run(["git", "archive", COMMIT, "operator", "charts", "manifests"], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"needs a clone that has the commit {COMMIT}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder
