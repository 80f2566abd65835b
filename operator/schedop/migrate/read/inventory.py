"""The one scheduler in the input, with its config and its Policy. A doubt about which is meant is refused."""

from collections.abc import Callable

from schedop.api import names
from schedop.api.profile import KAI, KUBE_SCHEDULER
from schedop.files.setup.command_line import FlagValue
from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.reader import KUBE_MARKS, DocumentTest, SetUp, is_kai, is_policy
from schedop.files.sources import Origin, Source, refuse
from schedop.gojson.values import Object, whole_numbers
from schedop.migrate.report import MigrationReport
from schedop.problems.errors import InputError
from schedop.problems.text import show
from schedop.schedulers.validation import scheduler_named


class Inventory:
    def __init__(
        self, sources: list[Source], read_local: Callable[[str], list[Source]] | None, report: MigrationReport
    ) -> None:
        """Index the input. `read_local` opens a file that a flag after `--` names."""
        self.set_up, self._read_local, self._report = (
            SetUp([_as_meant(source) for source in sources]),
            read_local,
            report,
        )
        # Other text may hold a scheduler's keyword by chance, but a scheduler's own file must be readable.
        for broken in self.set_up.broken:
            if KUBE_MARKS[0] in broken.text or broken.key == "policy.cfg":
                raise InputError(str(broken.unreadable))
        self._used: set[int] = set()
        # The volumes for the config, the Policy, a kubeconfig or the log, which the profile does not need.
        self.replaced_volumes: set[str] = set()
        self.old_config: Object = {}
        self.had_policy = False
        self.running = self._find_running()
        self.shard = self._only([source for source in sources if source.kind == "SchedulingShard"], "SchedulingShard")
        if ours := next((source for source in sources if source.kind == names.KIND), None):
            refuse(Origin(ours), "is a SchedulerProfile already; migrate the config that you pasted into it")

    @property
    def is_kai(self) -> bool:
        if self.running:
            return is_kai(self.running)
        return bool(self.shard or self._matching(scheduler_named(KAI).is_config))

    def config(self, flag: FlagValue | None, scheduler: str = KUBE_SCHEDULER) -> Source | None:
        def is_config(document: Object) -> bool:
            return scheduler_named(scheduler).is_config(document) and not is_policy(document)

        running, found = self.running, None
        if flag and flag.value:
            found = self._file(flag, is_config)
        elif running and running.config:
            found = running.config
        elif running is None or (running.installer and running.installer.takes_loose_config):
            found = self._only(self._matching(is_config), "scheduler config")
        self.old_config = found.value if found else {}
        return found

    def policy_file(self, flag: FlagValue) -> Source:
        self.had_policy = True
        return self._file(flag, is_policy)

    def policy_map(self, flag: FlagValue, namespace: str) -> Source:
        self.had_policy, policies = True, self._matching(is_policy)
        named = [
            policy
            for policy in policies
            if policy.holder and policy.name == flag.value and (policy.namespace in ("", namespace) or "$" in namespace)
        ]
        found = self._only(named or [policy for policy in policies if not policy.holder], "Policy")
        if found is None:
            refuse(flag.origin, f"names the ConfigMap {namespace}/{flag.value}, which is not in the input; add it")
        return found

    def loose_policy(self) -> Source | None:
        """Return a Policy that nothing refers to, unless a manifest shows that the scheduler did not read it."""
        return None if self.running else self._only(self._matching(is_policy), "Policy")

    def replace_volume_of(self, path: str) -> None:
        if path and self.running and (mounted := self.running.mounted(path)):
            self.replaced_volumes.add(mounted.volume)

    def mark_used(self, source: Source) -> None:
        self._used.add(id((source.holder[0] if source.holder else source).document))

    def unused(self) -> list[Source]:
        return [source for source in self.set_up.sources if self._used and id(source.document) not in self._used]

    @property
    def found_nothing(self) -> bool:
        return not self._used

    def _matching(self, test: DocumentTest) -> list[Source]:
        return [document for document in self.set_up.documents if test(document.value)]

    def _only(self, found: list[Source], what: str) -> Source | None:
        if len(found) > 1:
            refuse(Origin(found[1]), f"is a second {what}, after {Origin(found[0])}; migrate one scheduler at a time")
        for source in found:
            self.mark_used(source)
        return _as_meant(found[0]) if found else None

    def _file(self, flag: FlagValue, test: DocumentTest) -> Source:
        self.replace_volume_of(flag.value)
        found, _ = self.set_up.files(flag, self.running, test)
        if not found and self._read_local and flag.origin.source is None:
            found = [source for source in self._read_local(flag.value) if test(source.value)]
        chosen = self._only(found, f"candidate for {show(flag.value)}")
        if chosen is None:
            mounted = self.running.mounted(flag.value) if self.running else None
            where = f"the ConfigMap {mounted.config_map}" if mounted and mounted.config_map else "that file"
            refuse(flag.origin, f"names {show(flag.value)}, which is not in the input; add {where}")
        return chosen

    def _find_running(self) -> SchedulerContainer | None:
        found = [
            container for container in self.set_up.running if container.source.kind == "Deployment"
        ] or self.set_up.running
        self._only([container.source for container in found], "scheduler")
        return found[0] if found else None


def _as_meant(source: Source) -> Source:
    """Read 2.0 as 2. The scheduler refused that in a JSON file, but there is no doubt about what it means."""
    return source._replace(value=whole_numbers(source.value))
