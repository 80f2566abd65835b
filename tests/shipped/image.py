"""Builds and runs the Dockerfile without Docker, in bubblewrap's private namespaces.

This machine's Python and system libraries stand in for the base image.
"""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from schedop.controlplane import binaries

_SYSTEM = ["/usr", "/bin", "/lib", "/lib64", sys.base_prefix]
_BASE = "/base"


def bubblewrap():
    return str(binaries.program("bubblewrap", "0.11.1", "bwrap"))


def why_namespaces_fail():
    probe = [bubblewrap(), "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"]
    done = subprocess.run(probe, capture_output=True, text=True)
    return done.stderr.strip() if done.returncode else ""


def admitted_files(root):
    """Return the files that .dockerignore admits. The last pattern that matches a file or its folder decides."""
    admitted = set()
    for pattern in (root / ".dockerignore").read_text().split():
        if pattern.startswith("!"):
            for match in root.glob(pattern[1:]):
                admitted |= {match, *match.rglob("*")}
        elif pattern.startswith("**/"):
            admitted = {path for path in admitted if pattern[3:] not in path.relative_to(root).parts}
        else:
            assert pattern == "*", f"teach this test the pattern {pattern}"
            admitted = set()
    return [path for path in admitted if path.is_file()]


@dataclass
class Stage:
    root: Path
    folder: str = "/"
    user: str = "0:0"
    entrypoint: list[str] = field(default_factory=list)

    def mounts(self, option):
        for path in _SYSTEM:  # On GitHub's runners, Python lies inside /opt, which the stage mounts read-only.
            if (self.root / Path(path).parts[1]).exists():
                self.path(path).mkdir(parents=True, exist_ok=True)
        own = [(option, path, f"/{path.relative_to(self.root)}") for path in self.root.iterdir()]
        system = [("--ro-bind-try", path, path) for path in _SYSTEM]
        return [str(word) for mount in (*own, *system) for word in mount] + ["--dev", "/dev"]

    def path(self, inside):
        return self.root / os.path.join(self.folder, inside).lstrip("/")

    def run(self, command):
        """Run a build step with this machine's network settings and download cache, as a Docker engine would."""
        cache = platformdirs.user_cache_path("schedop") / "image-build"
        cache.mkdir(parents=True, exist_ok=True)
        custom_binaries = ["--ro-bind", "/etc", "/etc", "--ro-bind-try", "/run", "/run", "--bind", cache, "/cache"]
        scratch = ["--tmpfs", "/tmp", "--ro-bind", "/proc", "/proc", "--chdir", self.folder]
        variables = binaries.download_environment() | {
            "PATH": f"{_BASE}/bin:{sys.base_prefix}/bin:/usr/bin:/bin",
            "HOME": "/tmp",
        }
        variables |= {"UV_CACHE_DIR": "/cache", "UV_LINK_MODE": "copy", "XDG_CACHE_HOME": "/tmp"}
        jail = [bubblewrap(), "--unshare-user", "--die-with-parent", *scratch, *self.mounts("--bind"), *custom_binaries]
        done = subprocess.run([*jail, "sh", "-ec", command], env=variables, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def build(context, scratch):
    """Build every stage, and return the last stage."""
    stages = {}
    text = (context / "Dockerfile").read_text().replace("\\\n", "")
    for line in (line for line in text.splitlines() if line.strip() and not line.startswith("#")):
        verb, *words = line.split()
        if verb == "FROM":
            assert words[0].startswith("python:")
            stage = stages[words[-1]] = Stage(scratch / f"stage-{len(stages)}")
            for folder in (_BASE, "/opt"):
                stage.path(folder).mkdir(parents=True)
        else:
            _follow(line, stage, stages, context)
    return stage


def _follow(line, stage, stages, context):
    verb, _, rest = line.partition(" ")
    words = rest.split()
    if verb == "RUN":
        if not stage.path(f"{_BASE}/bin").exists():
            stage.run(f"{os.path.realpath(sys.executable)} -m venv {_BASE}")
        # The local standard library stands in for the base image's, and is read-only here.
        stage.run(f"export PYTHONPYCACHEPREFIX=/tmp; {rest}" if "sysconfig" in rest else rest)
    elif verb == "WORKDIR":
        stage.folder = rest
        stage.path(".").mkdir(parents=True, exist_ok=True)
    elif verb == "COPY" and words[0].startswith("--from="):
        source = stages[words[0].removeprefix("--from=")].path(words[1])
        shutil.copytree(source, stage.path(words[2]), symlinks=True)
    elif line == "COPY . .":
        for file in admitted_files(context):
            copy = stage.path(file.relative_to(context))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
    elif verb == "USER":
        stage.user = rest
    elif verb == "ENTRYPOINT":
        stage.entrypoint = json.loads(rest)
    else:
        assert verb == "CMD", f"teach this test the line {line}"
