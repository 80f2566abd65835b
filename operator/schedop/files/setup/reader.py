"""Sorts the input into running schedulers and their files, and follows the references between them."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from schedop.api.profile import KAI, KUBE_SCHEDULER
from schedop.files.setup.command_line import FlagValue, value_of
from schedop.files.setup.container import Mounted, SchedulerContainer, containers_in
from schedop.files.setup.formats import FORMATS, values_at
from schedop.files.setup.installed import installer_container
from schedop.files.sources import RefusalError, Source, Unreadable
from schedop.gojson.values import Object, dig, list_at
from schedop.gojson.yaml_reader import YamlError
from schedop.schedulers.validation import scheduler_named

KUBE_MARKS = ("KubeSchedulerConfiguration", "kubescheduler.config.k8s.io")
# Text inside an object is parsed only if it holds one of these.
_MARKS = (*KUBE_MARKS, "Policy", "predicates", "priorities", "actions", "tiers", "queueDepthPerAction", "usageDBConfig")
_SCHEDULER_FLAGS = ("--policy-config", "--algorithm-provider", "--scheduler-conf")
_ANY = "*"
DocumentTest = Callable[[Object], bool]


def is_policy(document: Object) -> bool:
    """Return whether a document is a scheduler Policy. Other projects use that kind too, and old files have no kind."""
    has_rules = not document.keys().isdisjoint(("predicates", "priorities"))
    is_core = str(document.get("apiVersion", "v1")).removeprefix("kubescheduler.config.k8s.io/") == "v1"
    return is_core and (document.get("kind") == "Policy" or ("kind" not in document and has_rules))


def is_kube_config(document: Object) -> bool:
    return scheduler_named(KUBE_SCHEDULER).is_config(document)


class BrokenText(NamedTuple):
    """Text that looks like a scheduler's config and is not valid YAML. The caller decides whether that matters."""

    text: str
    key: str
    unreadable: Unreadable


class _NearestFileIndex:
    """Finds the nearest file of a name, since a repository may hold that name once for each environment."""

    def __init__(self) -> None:
        self._filed: dict[tuple[object, ...], list[Source]] = defaultdict(list)

    def add(self, key: tuple[object, ...], source: Source) -> None:
        for scope in _scopes(source.file):
            self._filed[key, scope].append(source)

    def find(self, key: tuple[object, ...], file: str) -> list[Source]:
        return next((self._filed[key, scope] for scope in _scopes(file) if (key, scope) in self._filed), [])


def _scopes(file: str) -> tuple[str, ...]:
    return file, f"{posixpath.dirname(file)}/", ""


class _DocumentIndex:
    """Finds a scheduler's files by their ConfigMap, by their file name, or by nothing but their nearness."""

    def __init__(self, documents: list[Source]) -> None:
        self._by_config_map, self._by_file_name, self._all = (_NearestFileIndex() for _ in range(3))
        for document in documents:
            self._add(document)

    def _add(self, document: Source) -> None:
        path = document.file
        if document.holder:
            outer, at = document.holder
            path = str(dig(outer.value, *at[:-1], "path") if at[-1] == "content" else at[-1])
            for namespace in (document.namespace, _ANY):
                self._by_config_map.add((document.name, at[-1], namespace), document)
        for own_file_only in (False,) if document.holder else (True, False):
            self._by_file_name.add((posixpath.basename(path), own_file_only), document)
            self._all.add((own_file_only,), document)

    def in_config_map(self, mounted: Mounted, namespace: str, near: str) -> list[Source]:
        found = self._by_config_map.find((mounted.config_map, mounted.key, namespace), near)
        return found or self._by_config_map.find((mounted.config_map, mounted.key, _ANY), near)

    def with_file_name(self, name: str, near: str, *, own_file_only: bool) -> list[Source]:
        return self._by_file_name.find((name, own_file_only), near)

    def any_document(self, near: str, *, own_file_only: bool) -> list[Source]:
        return self._all.find((own_file_only,), near)


class FileMatch(NamedTuple):
    documents: list[Source]
    # False if the documents were chosen only because the input has no other candidates.
    is_certain: bool


class SetUp:
    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        # All that may be a scheduler's file: the sources, and the files inside installers' objects.
        self.documents: list[Source] = []
        self.broken: list[BrokenText] = []
        self._index, self._by_test = _NearestFileIndex(), dict[DocumentTest, _DocumentIndex]()
        installers = [running for source in sources for running in self._read(source)]
        found = [
            container for source in sources for container in containers_in(source) if self._is_scheduler(container)
        ]
        # `kubectl get` may have printed a Deployment's ReplicaSets and Pods too.
        has_deployment = any(container.source.kind == "Deployment" for container in found)
        self.running = [
            *installers,
            *(container for container in found if not (has_deployment and _is_owned(container.source))),
        ]

    def objects(self, kind: str, name: str, near: Source, namespace: str = "") -> list[Source]:
        """Find the objects of a kind and name. An object without a namespace matches every namespace."""
        choices = (namespace, "") if namespace else (_ANY,)
        return next(filter(None, (self._index.find((kind, name, choice), near.file) for choice in choices)), [])

    def bindings(self, running: SchedulerContainer) -> list[Source]:
        """Return the bindings that name the scheduler's ServiceAccount."""
        account, namespace = running.account or "default", running.source.namespace
        found = self._index.find(("subject", account, namespace or _ANY), running.source.file)
        return found or self._index.find(("subject", account, ""), running.source.file)

    def files(self, flag: FlagValue, running: SchedulerContainer | None, test: DocumentTest) -> FileMatch:
        """Find the documents that a flag's path could mean, by the most exact of three lookups that finds any."""
        index, near = self._index_for(test), running.source.file if running else ""
        mounted = running.mounted(flag.value) if running else None
        if running and mounted and mounted.config_map:
            # A ConfigMap that is not in the input may be made from a file that is, but not from another ConfigMap.
            exact = index.in_config_map(mounted, running.source.namespace, near)
            exact = exact or index.with_file_name(mounted.key, near, own_file_only=True)
            any_match = index.any_document(near, own_file_only=True)
        else:
            exact = index.with_file_name(posixpath.basename(flag.value), near, own_file_only=False)
            any_match = index.any_document(near, own_file_only=False)
        if exact:
            return FileMatch(exact, is_certain=True)
        return FileMatch(any_match, is_certain=bool(any_match) and any_match[0].file == near)

    def loose(self, test: DocumentTest, near: Source) -> list[Source]:
        return self._index_for(test).any_document(near.file, own_file_only=True)

    def config_flag(self, running: SchedulerContainer) -> FlagValue | None:
        return value_of("scheduler-conf" if is_kai(running) else "config", running.words())

    def _read(self, source: Source) -> Iterator[SchedulerContainer]:
        self.documents.append(source)
        for namespace in (source.namespace, _ANY):
            self._index.add((str(source.kind), source.name, namespace), source)
        for subject in list_at(source.value, "subjects"):
            if dig(subject, "kind") == "ServiceAccount":
                for namespace in (str(subject.get("namespace") or ""), _ANY):
                    self._index.add(("subject", str(subject.get("name")), namespace), source)
        form = next((form for form in FORMATS if form.holds(source.value)), None)
        if form is None:
            return
        for path in form.texts:
            self._read_texts(source, path)
        if config := form.config_in(source):
            self.documents.append(config)
        if running := installer_container(form, source, config):
            yield running

    def _read_texts(self, source: Source, path: str) -> None:
        for at, text in values_at(source.value, path):
            if isinstance(text, str) and any(mark in text for mark in _MARKS):
                try:
                    self.documents += source.embedded(at)
                except YamlError as failure:
                    self.broken.append(BrokenText(text, str(at[-1]), Unreadable(source.file, failure)))

    def _index_for(self, test: DocumentTest) -> _DocumentIndex:
        if test not in self._by_test:
            self._by_test[test] = _DocumentIndex(
                [document for document in self.documents if not document.places and test(document.value)]
            )
        return self._by_test[test]

    def _is_scheduler(self, candidate: SchedulerContainer) -> bool:
        words = candidate.written_words
        with suppress(RefusalError):  # Most likely another program's script.
            words = candidate.words()
        texts, image = [word for word, _ in words], candidate.image.repository
        programs = [posixpath.basename(text) for text in (image, *texts[:2])]
        if any(program.startswith("kube-scheduler") and "extender" not in program for program in programs):
            return True
        if any(word.startswith(_SCHEDULER_FLAGS) for word in texts) or "kai-scheduler/scheduler" in image:
            return True
        flag = value_of("config", words)
        mounted = candidate.mounted(flag.value) if flag else None
        return bool(mounted and self._index_for(is_kube_config).in_config_map(mounted, _ANY, candidate.source.file))


def is_kai(running: SchedulerContainer) -> bool:
    return running.image.scheduler == KAI or any("--scheduler-conf" in word for word, _ in running.written_words)


def _is_owned(source: Source) -> bool:
    """Return whether a controller made the object from another object. A static Pod's controller is its node."""
    owners = list_at(source.value, "metadata", "ownerReferences")
    return any(dig(owner, "controller") and dig(owner, "kind") != "Node" for owner in owners)
