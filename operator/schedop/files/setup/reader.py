"""Sorts the input into running schedulers and their files, and follows the references between them."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from schedop.api.profile import KAI, KUBE_SCHEDULER
from schedop.files.setup.command_line import Given, value_of
from schedop.files.setup.hosts import HOSTS, values_at
from schedop.files.setup.installed import installed
from schedop.files.setup.running import Running, containers_in
from schedop.files.sources import RefusalError, Source, Unreadable
from schedop.gojson.values import Object, dig, list_at
from schedop.gojson.yaml_reader import YamlError
from schedop.schedulers.judge import scheduler_named

KUBE_MARKS = ("KubeSchedulerConfiguration", "kubescheduler.config.k8s.io")
# Text inside an object is parsed only if it holds one of these.
_MARKS = (*KUBE_MARKS, "Policy", "predicates", "priorities", "actions", "tiers", "queueDepthPerAction", "usageDBConfig")
_TELLING_FLAGS = ("--policy-config", "--algorithm-provider", "--scheduler-conf")
_ANY = "*"
Test = Callable[[Object], bool]


def is_policy(document: Object) -> bool:
    """Other projects have a kind named Policy too, and the earliest files have no kind."""
    has_rules = not document.keys().isdisjoint(("predicates", "priorities"))
    is_core = str(document.get("apiVersion", "v1")).removeprefix("kubescheduler.config.k8s.io/") == "v1"
    return is_core and (document.get("kind") == "Policy" or ("kind" not in document and has_rules))


def is_kube_config(document: Object) -> bool:
    return scheduler_named(KUBE_SCHEDULER).is_config(document)


class BrokenText(NamedTuple):
    """Text that holds one of the marks, and is no YAML. Whether that matters is for the caller to say."""

    text: str
    key: str
    unreadable: Unreadable


class _Nearest:
    """A repository may hold one name once for each environment, so the nearest to the asker counts."""

    def __init__(self) -> None:
        self._filed: dict[tuple[object, ...], list[Source]] = defaultdict(list)

    def add(self, key: tuple[object, ...], source: Source) -> None:
        for scope in _scopes(source.file):
            self._filed[key, scope].append(source)

    def find(self, key: tuple[object, ...], file: str) -> list[Source]:
        return next((self._filed[key, scope] for scope in _scopes(file) if (key, scope) in self._filed), [])


def _scopes(file: str) -> tuple[str, ...]:
    return file, f"{posixpath.dirname(file)}/", ""


class SetUp:
    def __init__(self, sources: list[Source]) -> None:
        self.sources = sources
        # All that may be a scheduler's file: the sources, and what hosts hold.
        self.documents: list[Source] = []
        self.broken: list[BrokenText] = []
        self._index, self._by_test = _Nearest(), dict[Test, _Nearest]()
        installers = [running for source in sources for running in self._read(source)]
        found = [each for source in sources for each in containers_in(source) if self._is_scheduler(each)]
        # `kubectl get` may have printed a Deployment's ReplicaSets and Pods too.
        has_deployment = any(each.source.kind == "Deployment" for each in found)
        self.running = [*installers, *(each for each in found if not (has_deployment and _is_owned(each.source)))]

    def objects(self, kind: str, name: str, near: Source, namespace: str = "") -> list[Source]:
        """An object that names no namespace could be applied to any."""
        choices = (namespace, "") if namespace else (_ANY,)
        return next(filter(None, (self._index.find((kind, name, each), near.file) for each in choices)), [])

    def bindings(self, running: Running) -> list[Source]:
        """Those that name its ServiceAccount."""
        account, namespace = running.account or "default", running.source.namespace
        found = self._index.find(("subject", account, namespace or _ANY), running.source.file)
        return found or self._index.find(("subject", account, ""), running.source.file)

    def files(self, flag: Given, running: Running | None, test: Test) -> tuple[list[Source], bool]:
        """What a path could mean, and whether more than the lack of another speaks for that."""
        index, near = self._index_for(test), running.source.file if running else ""
        mounted = running.mounted(flag.value) if running else None
        has_map = mounted and mounted.config_map
        keys: list[tuple[object, ...]] = []
        if running and mounted and has_map:
            keys += [("map", mounted.config_map, mounted.key, each) for each in (running.source.namespace, _ANY)]
        # A ConfigMap that is not in the input may be made from a file that is, but not from another ConfigMap.
        keys += [("named", mounted.key if mounted and has_map else posixpath.basename(flag.value), bool(has_map))]
        if found := next(filter(None, (index.find(key, near) for key in keys)), None):
            return found, True
        found = index.find(("any", bool(has_map)), near)
        return found, bool(found) and found[0].file == near

    def loose(self, test: Test, near: Source) -> list[Source]:
        return self._index_for(test).find(("any", True), near.file)

    def config_flag(self, running: Running) -> Given | None:
        return value_of("scheduler-conf" if is_kai(running) else "config", running.words())

    def _read(self, source: Source) -> Iterator[Running]:
        self.documents.append(source)
        for namespace in (source.namespace, _ANY):
            self._index.add((str(source.kind), source.name, namespace), source)
        for each in list_at(source.value, "subjects"):
            if dig(each, "kind") == "ServiceAccount":
                for namespace in (str(each.get("namespace") or ""), _ANY):
                    self._index.add(("subject", str(each.get("name")), namespace), source)
        host = next((each for each in HOSTS if each.holds(source.value)), None)
        if host is None:
            return
        for path in host.texts:
            self._read_texts(source, path)
        if config := host.config_in(source):
            self.documents.append(config)
        if running := installed(host, source, config):
            yield running

    def _read_texts(self, source: Source, path: str) -> None:
        for at, text in values_at(source.value, path):
            if isinstance(text, str) and any(mark in text for mark in _MARKS):
                try:
                    self.documents += source.embedded(at)
                except YamlError as failure:
                    self.broken.append(BrokenText(text, str(at[-1]), Unreadable(source.file, failure)))

    def _index_for(self, test: Test) -> _Nearest:
        if test not in self._by_test:
            index = self._by_test[test] = _Nearest()
            for each in (each for each in self.documents if not each.places and test(each.value)):
                for key in _keys_of(each):
                    index.add(key, each)
        return self._by_test[test]

    def _is_scheduler(self, candidate: Running) -> bool:
        words = candidate.written_words
        with suppress(RefusalError):  # Most likely another program's script.
            words = candidate.words()
        texts, image = [word for word, _ in words], candidate.image.repository
        programs = [posixpath.basename(each) for each in (image, *texts[:2])]
        if any(each.startswith("kube-scheduler") and "extender" not in each for each in programs):
            return True
        if any(word.startswith(_TELLING_FLAGS) for word in texts) or "kai-scheduler/scheduler" in image:
            return True
        flag = value_of("config", words)
        mounted = candidate.mounted(flag.value) if flag else None
        key = "map", mounted and mounted.config_map, mounted and mounted.key, _ANY
        return bool(mounted and self._index_for(is_kube_config).find(key, candidate.source.file))


def is_kai(running: Running) -> bool:
    return running.image.scheduler == KAI or any("--scheduler-conf" in word for word, _ in running.written_words)


def _is_owned(source: Source) -> bool:
    return any(dig(each, "kind") != "Node" for each in list_at(source.value, "metadata", "ownerReferences"))


def _keys_of(file: Source) -> Iterator[tuple[object, ...]]:
    """The last part says whether it is a file of its own."""
    if file.holder is None:
        for is_loose in (True, False):
            yield from (("named", posixpath.basename(file.file), is_loose), ("any", is_loose))
        return
    outer, at = file.holder
    path = dig(outer.value, *at[:-1], "path") if at[-1] == "content" else at[-1]
    yield from (("named", posixpath.basename(str(path)), False), ("any", False))
    yield from (("map", file.name, at[-1], namespace) for namespace in (file.namespace, _ANY))
