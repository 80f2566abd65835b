"""The spec for an old KAI set-up."""

from schedop.api import names
from schedop.api.profile import KAI
from schedop.files.setup.command_line import FlagValue
from schedop.files.sources import Origin
from schedop.gojson.values import Object, dig, list_at
from schedop.migrate.draft import Draft, profile_name
from schedop.migrate.from_kai import old_scheduler
from schedop.migrate.image import choose_image
from schedop.migrate.read.flags import feature_gates
from schedop.migrate.read.inventory import Inventory
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.text import show
from schedop.schedulers.kai import plugins as kai_plugins
from schedop.schedulers.kai.flags import DEFAULTS, lease_name
from schedop.schedulers.kai.scheduler import KUBERNETES as KAI_KUBERNETES
from schedop.schedulers.release import Release
from schedop.schedulers.table import table
from schedop.schedulers.validation import scheduler_named


def kai_draft(
    inventory: Inventory,
    flags: dict[str, FlagValue],
    chosen_name: str | None,
    cluster: Release | None,
    report: MigrationReport,
) -> Draft:
    image = choose_image(inventory.running, scheduler_named(KAI), cluster, False, report)
    environment: list[Object] = []
    if inventory.shard and not inventory.running:
        config, from_shard, environment = old_scheduler.expand_shard(inventory.shard, image.release.minor, report)
        flags = from_shard | flags
    else:
        source = inventory.config(flags.pop("scheduler-conf", None), KAI)
        refuse_errors(Origin(source), source.duplicates() if source else ())
        config = source.value if source else {}
        if not config.get("tiers"):
            report.changed("the config", "has no tiers, so it gets those of KAI's operator, which add podaffinity")
    gates = feature_gates(flags.pop("feature-gates", None), table(KAI_KUBERNETES).gates, report)
    carried = old_scheduler.carried_flags(flags, report)
    served = [carried.get("scheduler-name", DEFAULTS["scheduler-name"])]
    profile = profile_name(chosen_name, [lease_name(DEFAULTS | carried)])

    custom = _custom_plugins(config, image.release.minor)
    for name in custom:
        report.changed(
            "the config", f"{show(name)} is not a plugin that schedop knows, and is listed under customPlugins"
        )
    template = {"spec": {"containers": [{"name": names.CONTAINER, "env": environment}]}}
    spec = {
        "scheduler": KAI,
        "version": image.version,
        "customPlugins": [{"name": name} for name in custom],
        "config": config,
        "flags": carried,
        "featureGates": gates,
        "workload": {"podTemplate": template} if environment else None,
    }
    return Draft(profile, spec, image, served)


def _custom_plugins(config: Object, minor: int) -> list[str]:
    """List the plugins and actions in the config that this release of KAI does not have."""
    listed = [dig(plugin, "name") for tier in list_at(config, "tiers") for plugin in list_at(tier, "plugins")]
    listed += [name.strip() for name in str(config.get("actions") or "").split(",")]
    known = ("", None, *kai_plugins.ACTIONS, *kai_plugins.known_plugins(minor))
    return list(dict.fromkeys(str(name) for name in listed if name not in known))
