"""Downloads one file, and keeps it only if it has its published SHA-256."""

import hashlib
import http.client
import shutil
import sys
import tempfile
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from schedop.problems.errors import ControlPlaneError
from schedop.problems.output import warn

_TIMEOUT_SECONDS = 20
_LONGEST_CHECKSUM_FILE = 2**16


class UnreachableError(ControlPlaneError):
    """The server gave no answer at all, so its other files need not be tried."""


def download(url: str, checksums_url: str, target: Path) -> None:
    """Write an executable file to `target` in one step, or raise ControlPlaneError and leave nothing behind."""
    expected = _published_checksum(checksums_url, url.rpartition("/")[2])
    warn(f"Downloading {url}")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        partial = Path(folder, target.name)
        with _opened(url) as response, partial.open("w+b") as file:
            _copy_with_progress(response, file)
            file.seek(0)
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        if actual != expected:
            raise ControlPlaneError(f"{url} does not have its published SHA-256")
        partial.chmod(0o755)
        partial.replace(target)


def _published_checksum(url: str, name: str) -> str:
    """Read a file that has either a single checksum, or a line with a checksum and a name for each file."""
    with _opened(url) as response:
        lines = response.read(_LONGEST_CHECKSUM_FILE).decode(errors="replace").splitlines()
    for words in filter(None, map(str.split, lines)):
        if words[1:] in ([], [name]):
            return words[0].lower()
    raise ControlPlaneError(f"{url} has no checksum for {name}")


@contextmanager
def _opened(url: str) -> Iterator[http.client.HTTPResponse]:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            yield response
    except urllib.error.HTTPError as failure:
        raise ControlPlaneError(f"{url} answered {failure.code}") from failure
    except (OSError, ValueError, http.client.HTTPException) as failure:
        raise UnreachableError(f"cannot download {url}: {getattr(failure, 'reason', failure)}") from failure


def _copy_with_progress(response: http.client.HTTPResponse, file: IO[bytes]) -> None:
    from rich.console import Console
    from rich.progress import wrap_file

    size = int(response.headers.get("Content-Length") or 0)
    console, is_hidden = Console(stderr=True), not (size and sys.stderr.isatty())
    with wrap_file(response, size, description="", console=console, transient=True, disable=is_hidden) as reader:
        shutil.copyfileobj(reader, file)
