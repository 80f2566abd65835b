"""From the inventory of an old set-up to one SchedulerProfile."""

import re
from collections.abc import Callable

from schedop.api import names
from schedop.api.codes import Code
from schedop.api.problem import FieldPath
from schedop.api.profile import KAI, KUBE_SCHEDULER, SCHEDULER_PLUGINS
from schedop.api.sources import Source
from schedop.api.values import InputError, Object, dig, list_at, map_at, show
from schedop.migrate import kai, tables
from schedop.migrate.command_line import Given, feature_gates, parse
from schedop.migrate.hand_over import hand_over
from schedop.migrate.image import Image, choose_image
from schedop.migrate.inventory import Inventory
from schedop.migrate.kube import OldSetup
from schedop.migrate.plugins import modernise
from schedop.migrate.report import Origin, Report, refuse_errors
from schedop.migrate.shorten import shorten
from schedop.migrate.steps import add_missing_steps
from schedop.migrate.workload import Workload
from schedop.resources.merge import merged
from schedop.schedulers.judge import Verdict, judge, scheduler_named
from schedop.schedulers.kai import plugins as kai_plugins
from schedop.schedulers.kai.flags import DEFAULTS, KNOWN, lease_name
from schedop.schedulers.kai.scheduler import KUBERNETES as KAI_KUBERNETES
from schedop.schedulers.kube import pipeline
from schedop.schedulers.kube.config import DEFAULT_SCHEDULER
from schedop.schedulers.kube.flags import RESERVED_FLAGS
from schedop.schedulers.kube.legacy import RETIRED_PLUGINS
from schedop.schedulers.kube.scheduler import SCHEDULER as KUBE
from schedop.schedulers.plugins.scheduler import SCHEDULER as PLUGINS
from schedop.schedulers.release import Release
from schedop.schedulers.table import NEWEST, table

_OLD_SWITCHES = (
    "use-legacy-policy-config add-dir-header alsologtostderr logtostderr one-output skip-headers skip-log-headers "
    "experimental-logging-sanitization"
)
_WITHOUT_EFFECT = {
    Code.UNKNOWN_FIELD,
    Code.UNUSED_ARGS,
    Code.DISABLES_NOTHING,
    Code.IGNORED,
    Code.IGNORED_WEIGHT,
    Code.REPLACED,
}


class Migration:
    def __init__(
        self,
        sources: list[Source],
        command_line: list[str],
        name: str | None,
        cluster: Release | None,
        read_local: Callable[[str], list[Source]] | None = None,
    ) -> None:
        self.report = Report()
        self._name, self._cluster = name or "", cluster
        self._inventory = Inventory(sources, read_local, self.report)
        running = self._inventory.running
        typed = [(word, Origin(None)) for word in command_line]
        if running and typed:
            raise InputError("give the flags either in a manifest or after --, not both")
        self._is_kai = self._inventory.is_kai or any(word.startswith("--scheduler-conf") for word in command_line)
        known = KNOWN | {"leader-elect": table(NEWEST).flags["leader-elect"]} if self._is_kai else table(NEWEST).flags
        switches = {*_OLD_SWITCHES.split(), *(name for name, flag in known.items() if flag["type"] == "bool")}
        self._flags = parse(running.words() if running else typed, switches, self.report)
        self._has_flags = bool(self._flags)
        self._served: list[str] = []

    def run(self) -> Object:
        spec, image = self._kai() if self._is_kai else self._kube()
        inventory = self._inventory
        workload = (
            Workload(inventory.running, self._name, inventory.spent_volumes, self.report).convert(image)
            if inventory.running
            else {}
        )
        spec["workload"] = merged(
            ({"image": image.reference} if image.reference else {}) | workload, spec.get("workload")
        )
        if spec.get("customPlugins") and not image.reference:
            self.report.add(
                "note", "", "set workload.image to a build that has the custom plugins, and version to its release"
            )
        inventory.report_unused()

        spec = add_missing_steps({key: value for key, value in spec.items() if value}, self._judge, self.report)
        _refuse_faults(verdict := self._judge(spec))
        for problem in verdict.problems:
            if problem.code is Code.FILE_NOT_MOUNTED:  # With it, the scheduler would not start.
                file = map_at(spec, *problem.field[1:-1]).pop(str(problem.field[-1]))
                text = f"{show(file)} stays with the old scheduler; mount a Secret there under workload.podTemplate"
                self.report.lost(str(FieldPath(problem.field[2:])), f"{text}, then set {problem.field} again")
        spec = self._shortened(spec)
        verdict = self._judge(spec)
        for problem in verdict.problems:
            if problem.code is not Code.VERSION_SKEW or self._cluster:
                self.report.add("warning", f"in the result, {problem.field}", f"{problem.message} [{problem.code}]")
        self.report.hand_over = hand_over(inventory, self._name, self._served, verdict.scheduler.name)
        profile = {"apiVersion": names.API_VERSION, "kind": names.KIND, "metadata": {"name": self._name}}
        return profile | ({"spec": spec} if spec else {})

    def _judge(self, spec: Object) -> Verdict:
        return judge(self._name, spec, self._cluster)

    def _shortened(self, spec: Object) -> Object:
        shorter = shorten(spec, self._judge)
        remaining = {(problem.code, problem.text) for problem in self._judge(shorter).problems}
        for problem in self._judge(spec).problems:
            if problem.code in _WITHOUT_EFFECT and (problem.code, problem.text) not in remaining:
                self.report.dropped(str(FieldPath(problem.field[2:])), problem.message)
        if shorter != spec:
            self.report.add("note", "", "whatever equals the target version's default is left out")
        return shorter

    def _kube(self) -> tuple[Object, Image]:
        old = OldSetup(self._inventory, self._flags, self.report)
        if self._inventory.found_nothing and not self._has_flags:
            raise InputError("found no scheduler, config, Policy or flags to migrate")
        enabled = {ref.name: ref for profile in old.profiles for refs in profile.enabled.values() for ref in refs}
        running_image = str(dig(self._inventory.running and self._inventory.running.container, "image"))
        needs_plugins = "scheduler-plugins" in running_image or enabled.keys() & pipeline.SCHEDULER_PLUGINS
        scheduler = PLUGINS if needs_plugins else KUBE
        ours = {*table(NEWEST).plugins, *pipeline.SCHEDULER_PLUGINS, *RETIRED_PLUGINS, "", "*"}
        custom = [ref for name, ref in enabled.items() if name not in ours]
        for ref in custom:
            self.report.changed(
                ref.origin, f"{show(ref.name)} is no plugin that we know, and is listed under customPlugins"
            )
        image = choose_image(self._inventory.running, scheduler, self._cluster, bool(custom), self.report)
        minor = min(image.release.minor, max(scheduler.releases))
        old.apply_policy(table(minor))

        self._served = [profile.name or DEFAULT_SCHEDULER for profile in old.profiles]
        self._settle_name(self._served)
        for profile in old.profiles:
            if profile.name in (None, DEFAULT_SCHEDULER):
                profile.name = self._name
                self.report.changed(
                    "the scheduler name", f"{DEFAULT_SCHEDULER} is now {self._name}, which Pods must name"
                )
        if old.era != "v1":
            self.report.add("note", "", _defaults_note(old.era, f"{scheduler.name} {image.release.series}"))
        profiles = [modernise(profile, scheduler.registry(minor), minor, self.report) for profile in old.profiles]
        gates = feature_gates(self._flags.pop("feature-gates", None), table(minor).gates, self.report)
        return {
            "scheduler": SCHEDULER_PLUGINS if needs_plugins else None,
            "version": image.version,
            "customPlugins": [{"name": ref.name} for ref in custom],
            "config": {"profiles": profiles, **old.settings},
            "flags": self._kube_flags(minor, is_own_build=bool(custom)),
            "featureGates": gates,
        }, image

    def _kube_flags(self, minor: int, *, is_own_build: bool) -> Object:
        known, kept = table(minor).flags, {}
        for name, given in self._flags.items():
            if name in tables.GONE_FLAGS:
                self.report.dropped(given.origin, tables.GONE_FLAGS[name].why)
            elif name in RESERVED_FLAGS or "$(" in given.value:
                self.report.lost(
                    given.origin, RESERVED_FLAGS.get(name, "refers to a variable, but flags are plain text")
                )
            elif name in known or is_own_build:
                kept[name] = given.typed(known[name]["type"]) if name in known else given.value
            else:
                self.report.lost(given.origin, f"{KUBE_SCHEDULER} 1.{minor} has no such flag")
        return kept

    def _kai(self) -> tuple[Object, Image]:
        inventory = self._inventory
        image = choose_image(inventory.running, scheduler_named(KAI), self._cluster, False, self.report)
        flags: dict[str, Given] = self._flags
        environment: list[Object] = []
        if inventory.shard and not inventory.running:
            config, from_shard, environment = kai.expand_shard(inventory.shard, image.release.minor, self.report)
            flags = from_shard | flags
        else:
            source = inventory.config(flags.pop("scheduler-conf", None), KAI)
            refuse_errors(Origin(source), source.duplicates() if source else ())
            config = source.value if source else {}
        gates = feature_gates(flags.pop("feature-gates", None), table(KAI_KUBERNETES).gates, self.report)
        carried = kai.carried_flags(flags, self.report)
        self._served = [carried.get("scheduler-name", DEFAULTS["scheduler-name"])]
        self._settle_name([lease_name(DEFAULTS | carried)])

        listed = [dig(plugin, "name") for tier in list_at(config, "tiers") for plugin in list_at(tier, "plugins")]
        listed += [name.strip() for name in str(config.get("actions") or "").split(",")]
        ours = ("", None, *kai_plugins.ACTIONS, *kai_plugins.known_plugins(image.release.minor))
        custom = list(dict.fromkeys(str(name) for name in listed if name not in ours))
        for name in custom:
            self.report.changed(
                "the config", f"{show(name)} is no plugin that we know, and is listed under customPlugins"
            )
        template = {"spec": {"containers": [{"name": names.CONTAINER, "env": environment}]}}
        return {
            "scheduler": KAI,
            "version": image.version,
            "customPlugins": [{"name": name} for name in custom],
            "config": config,
            "flags": carried,
            "featureGates": gates,
            "workload": {"podTemplate": template} if environment else None,
        }, image

    def _settle_name(self, own: list[str]) -> None:
        if not self._name:
            if DEFAULT_SCHEDULER in own:
                raise InputError(
                    f"the input serves {DEFAULT_SCHEDULER}, which a second scheduler must not; give it a --name"
                )
            self._name = re.sub("[^a-z0-9]+", "-", own[0].lower())[: names.NAME_LIMIT].strip("-")
        if len(self._name) > names.NAME_LIMIT or not re.fullmatch(names.NAME_PATTERN, self._name):
            raise InputError(f"--name cannot be {show(self._name)}: {names.NAME_RULE}")


def _defaults_note(era: str, target: str) -> str:
    changes = (
        "SchedulingGates and DynamicResources run where it has them, and the per-cloud volume limits are gone from 1.31"
    )
    if era != "v1beta3":
        changes += "; TaintToleration now weighs 3, and NodeAffinity, InterPodAffinity and PodTopologySpread 2"
    if era not in ("v1beta2", "v1beta3"):
        changes += "; NodePreferAvoidPods and SelectorSpread are gone"
    return f"defaults that the input does not write follow {target}: {changes}"


def _refuse_faults(verdict: Verdict) -> None:
    if errors := [problem for problem in verdict.problems if problem.is_error]:
        lines = (f"  {problem.field}: {problem.message}" for problem in errors[:50])
        raise InputError("\n".join(["the input has faults that would carry over to the profile:", *lines]))
