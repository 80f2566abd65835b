"""Writes the files of a GitHub release: the wheel, one install manifest, the chart, and the notes.

python -m tools.release TAG IMAGE_REPOSITORY FOLDER
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from schedop import __version__
from schedop.controlplane import binaries
from schedop.install.bundle import PLACEHOLDER_REPOSITORY

ROOT = Path(__file__).parent.parent


def notes(version: str) -> str:
    """Return a version's entry in the changelog, or an empty text."""
    entry = re.search(rf"(?ms)^## {re.escape(version)}\n(.*?)(?=^## |\Z)", (ROOT / "CHANGELOG.md").read_text())
    return entry[1].strip() + "\n" if entry else ""


def write_release(repository: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "notes.md").write_text(notes(__version__))
    subprocess.run([ROOT / ".tools/bin/uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    with (folder / "install.yaml").open("w") as manifest:
        command = [sys.executable, "-m", "schedop", "manifests", f"--image={repository}:{__version__}"]
        subprocess.run(command, stdout=manifest, check=True)
    with tempfile.TemporaryDirectory() as scratch:
        chart = Path(shutil.copytree(ROOT / "charts/schedop", Path(scratch, "schedop")))
        values = chart / "values.yaml"
        values.write_text(values.read_text().replace(PLACEHOLDER_REPOSITORY, repository))
        helm = binaries.program("kubernetes-helm", "3.19.0", "helm")
        subprocess.run([helm, "package", chart, "--destination", folder], check=True)


if __name__ == "__main__":
    tag, repository, folder = sys.argv[1:]
    if tag != f"v{__version__}":
        sys.exit(f"The tag is {tag}, but the project's version is {__version__}.")
    write_release(repository, Path(folder))
