"""The files of a dump, which may be one file, a folder or an archive. Nothing is unpacked to disk."""

import bz2
import gzip
import io
import lzma
import os
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from schedop.problems.errors import InputError

MAX_FILE_BYTES = 2**31
MAX_EXPANDED_BYTES = 2**33
# JSON and logs shrink to a tenth or a fiftieth. Only an archive that was made to exhaust its reader shrinks much more.
MAX_RATIO, _ALWAYS_ALLOWED_BYTES = 300, 2**26
_SUFFIXES = (".json", ".yaml", ".yml")
_TAR_BLOCK = 512
# tarfile would detect these too, but a compressed file need not be a tar.
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}


class DumpFile(NamedTuple):
    # Its path inside the folder or archive, or "" if the user named this very file.
    member: str
    content: bytes


class _Allowance:
    """How many more bytes an archive may expand to."""

    def __init__(self, archive_bytes: int) -> None:
        self._limit = self.left = min(max(archive_bytes * MAX_RATIO, _ALWAYS_ALLOWED_BYTES), MAX_EXPANDED_BYTES)

    def take(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise InputError(f"expands to more than {self._limit // 2**20:,} MiB, the limit for an archive of its size")


def files_in(path: str) -> Iterator[DumpFile]:
    """Yield each file that may hold objects. In a folder or an archive, those are the JSON and YAML files."""
    try:
        if path == "-":
            yield from _files_in_stream(io.BytesIO(_read(sys.stdin.buffer)))
        elif os.path.isdir(path):
            yield from _files_in_folder(Path(path))
        else:
            with open(path, "rb") as stream:
                yield from _files_in_stream(stream if stream.seekable() else io.BytesIO(_read(stream)))
    except (
        OSError,
        ValueError,
        EOFError,
        RuntimeError,
        tarfile.TarError,
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
    ) as failure:
        raise InputError(f"cannot be read: {getattr(failure, 'strerror', None) or failure}") from None


def _files_in_folder(folder: Path) -> Iterator[DumpFile]:
    for file in sorted(folder.rglob("*")):
        if file.name.endswith(_SUFFIXES) and file.is_file():
            _check_file_size(file.stat().st_size)
            yield DumpFile(str(file.relative_to(folder)), file.read_bytes())


def _files_in_stream(stream: IO[bytes]) -> Iterator[DumpFile]:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(0)
    start, allowance = _start_of(stream), _Allowance(size)
    if start.startswith(b"PK\x03\x04"):
        yield from _files_in_zip(stream, allowance)
    elif expand := next((compression for magic, compression in _COMPRESSIONS.items() if start.startswith(magic)), None):
        with expand(stream) as expanded:
            yield from _files_in_tar_or_text(expanded, allowance)
    else:
        if not _is_tar(start):
            _check_file_size(size)
        yield from _files_in_tar_or_text(stream, allowance)


def _files_in_tar_or_text(stream: IO[bytes], allowance: _Allowance) -> Iterator[DumpFile]:
    if not _is_tar(_start_of(stream)):
        yield DumpFile("", _read(stream, allowance))
        return
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            allowance.take(member.size + _TAR_BLOCK)
            if member.isfile() and member.name.endswith(_SUFFIXES) and (file := archive.extractfile(member)):
                _check_file_size(member.size)
                yield DumpFile(member.name, file.read())


def _files_in_zip(stream: IO[bytes], allowance: _Allowance) -> Iterator[DumpFile]:
    with zipfile.ZipFile(stream) as archive:
        members = [info for info in archive.infolist() if info.filename.endswith(_SUFFIXES)]
        allowance.take(sum(member.file_size for member in members))
        for member in members:
            _check_file_size(member.file_size)
            with archive.open(member) as file:
                yield DumpFile(member.filename, file.read(member.file_size))


def _start_of(stream: IO[bytes]) -> bytes:
    start = stream.read(_TAR_BLOCK)
    stream.seek(0)
    return start


def _is_tar(start: bytes) -> bool:
    return start[257:263] in (b"ustar\0", b"ustar ")


def _read(stream: IO[bytes], allowance: _Allowance | None = None) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(2**20):
        content.write(chunk)
        _check_file_size(content.tell())
        if allowance:
            allowance.take(len(chunk))
    return content.getvalue()


def _check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"has a file that is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB")
