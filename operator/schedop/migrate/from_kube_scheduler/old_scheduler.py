"""Puts flags, a config and a Policy together as the old kube-scheduler did."""

from typing import NamedTuple

from schedop.files.setup.command_line import FlagValue
from schedop.files.sources import Origin, Source, refuse
from schedop.gojson.values import Object, dig, map_at
from schedop.migrate.from_kube_scheduler import tables
from schedop.migrate.from_kube_scheduler.old_config import api_version_of, convert_config
from schedop.migrate.from_kube_scheduler.old_profile import Ref
from schedop.migrate.from_kube_scheduler.policy import apply_policy
from schedop.migrate.read.inventory import Inventory
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.problem import ROOT, one_of
from schedop.problems.text import show
from schedop.schedulers.table import Table


class _Algorithm(NamedTuple):
    """The ways in which an old scheduler could be told its plugins."""

    file: FlagValue | None = None
    config_map: FlagValue | None = None
    provider: FlagValue | None = None
    namespace: str = ""
    prefers_file: bool = False

    @property
    def given(self) -> list[FlagValue]:
        return [flag for flag in (self.file, self.config_map, self.provider) if flag]

    @property
    def policy(self) -> FlagValue | None:
        return self.file if self.prefers_file else self.config_map or self.file


def _algorithm_in_config(chosen: Object, origin: Origin) -> _Algorithm:
    def given(*path: str) -> FlagValue | None:
        value = dig(chosen, *path)
        return FlagValue(value, origin) if isinstance(value, str) else None

    return _Algorithm(
        file=given("policy", "file", "path"),
        config_map=given("policy", "configMap", "name"),
        provider=given("provider"),
        namespace=str(dig(chosen, "policy", "configMap", "namespace") or ""),
    )


class OldSetup:
    """An old kube-scheduler set-up. Reading the set-up takes the flags that are understood out of `flags`."""

    def __init__(self, inventory: Inventory, flags: dict[str, FlagValue], report: MigrationReport) -> None:
        self._inventory, self._report = inventory, report
        self.source = inventory.config(flags.pop("config", None))
        origin = Origin(self.source)
        self.api_version = api_version_of(self.source.value, origin) if self.source else "v1beta1"
        refuse_errors(origin, self.source.duplicates() if self.source else ())
        written = self._with_flags(self.source.value if self.source else {}, flags)
        self.settings, self.profiles, chosen = convert_config(written, origin, self.api_version, report)
        self._policy = self._algorithm(chosen, origin / "algorithmSource", flags)
        weight = self._hard_weight
        if weight and self._policy:
            report.dropped(weight.origin, "had no effect beside a Policy")
        elif weight:
            self.profiles[0].set_arg(
                *tables.MOVED_TO_ARGS["hardPodAffinitySymmetricWeight"], weight.typed("int32"), weight.origin
            )
            report.changed(weight.origin, "is now InterPodAffinity's argument hardPodAffinityWeight")

    def _with_flags(self, config: Object, flags: dict[str, FlagValue]) -> Object:
        self._hard_weight: FlagValue | None = None
        for name, (path, kind) in tables.FLAG_FIELDS.items():
            given = flags.pop(name, None)
            if given is None:
                continue
            value = given.typed(kind)
            if name == "hard-pod-affinity-symmetric-weight" and not 0 <= value <= 100:
                refuse(given.origin, f"is {value}; use 0 to 100")
            # A config file made the scheduler ignore these flags. From v1beta2 on, the election's flags count again.
            if self.source and (path[0] != "leaderElection" or self.api_version in ("v1alpha1", "v1alpha2", "v1beta1")):
                self._report.dropped(given.origin, "had no effect beside --config")
            elif name == "hard-pod-affinity-symmetric-weight":
                self._hard_weight = given
            elif value != "":
                config = config | {path[0]: map_at(config, path[0]) | {path[1]: value} if path[1:] else value}
                self._report.changed(given.origin, f"is now {'.'.join(path)} in the config")
        return config

    def _algorithm(self, chosen: Object, origin: Origin, flags: dict[str, FlagValue]) -> Source | None:
        """Apply the algorithm source from the flags or the config, and return the Policy if one was in use."""
        algorithm = self._algorithm_by_flags(flags)
        if not algorithm.given:
            algorithm = _algorithm_in_config(chosen, origin)
        winner = algorithm.policy
        policy: Source | None
        if winner is None:
            policy = self._inventory.loose_policy()
        elif winner is algorithm.file:
            policy = self._inventory.policy_file(winner)
        else:
            policy = self._inventory.policy_map(winner, algorithm.namespace or "kube-system")
        if policy:
            text = f"had no effect, because the Policy from {winner.origin if winner else 'the file'} comes first"
            for loser in (flag_value for flag_value in algorithm.given if flag_value is not winner):
                self._report.dropped(loser.origin, text)
        elif algorithm.provider:
            self._provide(algorithm.provider)
        return policy

    def _algorithm_by_flags(self, flags: dict[str, FlagValue]) -> _Algorithm:
        given = {name: flags.pop(name) for name in tables.POLICY_FLAGS if name in flags}
        filled = {name: flag_value for name, flag_value in given.items() if flag_value.value}
        legacy, namespace = given.get("use-legacy-policy-config"), given.get("policy-configmap-namespace")
        prefers_file = bool(legacy and legacy.typed("bool"))
        if legacy and prefers_file and "policy-config-file" not in filled:
            refuse(legacy.origin, "needs --policy-config-file")
        if self.source and self.api_version.startswith(
            "v1alpha"
        ):  # From v1beta1 on, these flags count beside --config.
            for flag_value in given.values():
                self._report.dropped(flag_value.origin, "had no effect beside --config")
            return _Algorithm()
        return _Algorithm(
            file=filled.get("policy-config-file"),
            config_map=filled.get("policy-configmap"),
            provider=filled.get("algorithm-provider"),
            namespace=namespace.value if namespace else "",
            prefers_file=prefers_file,
        )

    def _provide(self, provider: FlagValue) -> None:
        for problem in one_of(ROOT, provider.value, tables.PROVIDERS):
            refuse(provider.origin, problem.message)
        if provider.value == "DefaultProvider":
            self._report.dropped(provider.origin, f"{show(provider.value)} is the default plugins")
            return
        for profile in self.profiles:
            profile.provided = Ref(tables.PROVIDERS[provider.value], 0, provider.origin)
            if not profile.is_before("v1beta2"):
                refuse(
                    provider.origin,
                    f"no scheduler reads both this flag and a {self.api_version} config; give one of the two",
                )

    def apply_policy(self, target: Table) -> None:
        """Apply the Policy. This needs the target version, because a Policy switches off whatever it does not list."""
        if self._policy is None:
            return
        profile, origin = self.profiles[0], Origin(self.source)
        is_configured = any(profile.enabled.values()) or any(
            r.name != "DefaultPreemption" for refs in profile.disabled.values() for r in refs
        )
        if len(self.profiles) > 1 or is_configured:
            refuse(
                origin,
                "has plugins or several profiles, which no scheduler allowed beside a Policy; give one of the two",
            )
        if self.settings["extenders"]:
            self._report.dropped(origin / "extenders", "had no effect beside a Policy")
        profile.api_version = "v1beta1"
        self.settings["extenders"] = apply_policy(self._policy, profile, target, self._report)
