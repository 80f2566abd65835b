"""Names what looks like a scheduler's config and was not checked."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from schedop.files.setup.reader import SetUp, is_kube_config
from schedop.files.sources import Origin, Source, files_in, kustomizations_in
from schedop.gojson.yaml_reader import MAX_BYTES
from schedop.problems.problem import ROOT, FieldPath
from schedop.schedulers.kube_scheduler.config import KIND

_HEADER = re.compile(rf"kind\W{{1,6}}{KIND}")
_KAIS = re.compile(r"(?m)^tiers:")
_OTHER_SUFFIXES = {"", ".conf", ".cfg", ".config", ".tpl", ".tmpl", ".template", ".j2", ".tf", ".sh"}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def skipped_in(sources: Iterable[Source], checked: Iterable[Source]) -> Iterator[str]:
    read: set[tuple[int, FieldPath]] = set()
    for config in checked:
        outer, at = config.holder or (config, config.places.get(ROOT, ROOT))
        read.add((id(outer.document), at))
    for source in sources:
        for at, hint in _likely(source.value, ROOT, source, read):
            yield f"{Origin(source, at)}: looks like a scheduler config, and was not checked; {hint}"


def skipped_by_the_reader(sources: list[Source]) -> list[str]:
    """Name what looks like a config and is in no format that the reader of set-ups knows."""
    known = [document for document in SetUp(sources).documents if is_kube_config(document.value) or document.holder]
    return list(skipped_in(sources, known))


def _likely(
    value: Any, at: FieldPath, source: Source, read: set[tuple[int, FieldPath]]
) -> Iterator[tuple[FieldPath, str]]:
    if (id(source.document), at) in read or at[-1:] == (_LAST_APPLIED,):
        return
    if (isinstance(value, dict) and value.get("kind") == KIND) or (isinstance(value, str) and _HEADER.search(value)):
        yield at, "save it as a file of its own"
    elif isinstance(value, str) and "allocate" in value and _KAIS.search(value):
        yield at, "if it is KAI's, add --scheduler kai"
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _likely(child, at / key, source, read)


def kustomization_notes(arguments: list[str], unreadable: Collection[str]) -> Iterator[str]:
    for file in (path for path in kustomizations_in(arguments) if path not in unreadable):
        yield f"{file}: was not applied; to check its result, pipe in `kustomize build {Path(file).parent}` and give -"


def skipped_files(arguments: list[str]) -> Iterator[str]:
    for file in files_in([argument for argument in arguments if Path(argument).is_dir()], _OTHER_SUFFIXES):
        with suppress(OSError), open(file, encoding="utf-8", errors="replace") as stream:
            if _HEADER.search(stream.read(MAX_BYTES)):
                yield f"{file}: holds a scheduler config, but in a folder only YAML and JSON files are read"
