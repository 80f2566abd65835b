"""Puts flags, a config and a Policy together as the old kube-scheduler did."""

from schedop.api.problem import ROOT, one_of
from schedop.api.sources import Source
from schedop.api.values import Object, dig, map_at, show
from schedop.migrate import tables
from schedop.migrate.command_line import Given
from schedop.migrate.inventory import Inventory
from schedop.migrate.old_config import convert_config, era_of
from schedop.migrate.old_profile import Ref
from schedop.migrate.policy import apply_policy
from schedop.migrate.report import Origin, Report, refuse, refuse_errors
from schedop.schedulers.table import Table


class OldSetup:
    """Reading one takes the flags that it understands out of `flags`."""

    def __init__(self, inventory: Inventory, flags: dict[str, Given], report: Report) -> None:
        self._inventory, self._report = inventory, report
        self.source = inventory.config(flags.pop("config", None))
        origin = Origin(self.source)
        self.era = era_of(self.source.value, origin) if self.source else "v1beta1"
        refuse_errors(origin, self.source.duplicates() if self.source else ())
        written = self._with_flags(self.source.value if self.source else {}, flags)
        self.settings, self.profiles, chosen = convert_config(written, origin, self.era, report)
        self._policy = self._algorithm(chosen, origin / "algorithmSource", flags)
        weight = self._hard_weight
        if weight and self._policy:
            report.dropped(weight.origin, "had no effect beside a Policy")
        elif weight:
            self.profiles[0].set_arg(
                *tables.MOVED_TO_ARGS["hardPodAffinitySymmetricWeight"], weight.typed("int32"), weight.origin
            )
            report.changed(weight.origin, "is now InterPodAffinity's argument hardPodAffinityWeight")

    def _with_flags(self, config: Object, flags: dict[str, Given]) -> Object:
        self._hard_weight: Given | None = None
        for name, (path, kind) in tables.FLAG_FIELDS.items():
            given = flags.pop(name, None)
            if given is None:
                continue
            value = given.typed(kind)
            if name == "hard-pod-affinity-symmetric-weight" and not 0 <= value <= 100:
                refuse(given.origin, f"is {value}; use 0 to 100")
            # Beside a config file the flags did nothing, until the election's came to count again with v1beta2.
            if self.source and (path[0] != "leaderElection" or self.era in ("v1alpha1", "v1alpha2", "v1beta1")):
                self._report.dropped(given.origin, "had no effect beside --config")
            elif name == "hard-pod-affinity-symmetric-weight":
                self._hard_weight = given
            elif value != "":
                config = config | {path[0]: map_at(config, path[0]) | {path[1]: value} if path[1:] else value}
                self._report.changed(given.origin, f"is now {'.'.join(path)} in the config")
        return config

    def _algorithm(self, chosen: Object, origin: Origin, flags: dict[str, Given]) -> Source | None:
        given = {name: flags.pop(name) for name in tables.POLICY_FLAGS if name in flags}
        is_legacy = "use-legacy-policy-config" in given and given["use-legacy-policy-config"].typed("bool")
        file, name, provider = (
            given[flag] if flag in given and given[flag].value else None
            for flag in ("policy-config-file", "policy-configmap", "algorithm-provider")
        )
        if is_legacy and not file:
            refuse(given["use-legacy-policy-config"].origin, "needs --policy-config-file")
        namespace = given["policy-configmap-namespace"].value if "policy-configmap-namespace" in given else ""
        if self.source and self.era.startswith("v1alpha"):  # From v1beta1 on, these flags count beside --config.
            for each in given.values():
                self._report.dropped(each.origin, "had no effect beside --config")
            is_legacy, file, name, provider = False, None, None, None
        if not (file or name or provider):
            file, name, provider = (
                Given(value, origin) if isinstance(value := dig(chosen, *path), str) else None
                for path in (("policy", "file", "path"), ("policy", "configMap", "name"), ("provider",))
            )
            namespace = str(dig(chosen, "policy", "configMap", "namespace") or "")

        winner = file if file and (is_legacy or not name) else name
        policy: Source | None
        if winner:
            policy = (
                self._inventory.policy_file(winner)
                if winner is file
                else self._inventory.policy_map(winner, namespace or "kube-system")
            )
        else:
            policy = self._inventory.loose_policy()
        for loser in (each for each in (file, name, provider) if each and policy and each is not winner):
            self._report.dropped(
                loser.origin,
                f"had no effect, because the Policy from {winner.origin if winner else 'the file'} comes first",
            )
        if provider and not policy:
            self._provide(provider)
        return policy

    def _provide(self, provider: Given) -> None:
        for problem in one_of(ROOT, provider.value, tables.PROVIDERS):
            refuse(provider.origin, problem.message)
        if provider.value == "DefaultProvider":
            self._report.dropped(provider.origin, f"{show(provider.value)} is the default plugins")
            return
        for profile in self.profiles:
            profile.provided = Ref(tables.PROVIDERS[provider.value], 0, provider.origin)
            if not profile.is_before("v1beta2"):
                refuse(
                    provider.origin, f"no scheduler reads both this flag and a {self.era} config; give one of the two"
                )

    def apply_policy(self, target: Table) -> None:
        """Waits for the target version, because a Policy switches off whatever it does not list."""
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
        profile.era = "v1beta1"
        self.settings["extenders"] = apply_policy(self._policy, profile, target, self._report)
