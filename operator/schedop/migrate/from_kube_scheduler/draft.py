"""The spec for an old kube-scheduler or scheduler-plugins set-up."""

from schedop.api.names import DEFAULT_SCHEDULER
from schedop.api.profile import KUBE_SCHEDULER, SCHEDULER_PLUGINS
from schedop.files.setup.command_line import FlagValue
from schedop.files.setup.container import SchedulerContainer
from schedop.gojson.decoding import decode
from schedop.gojson.values import Object, map_at
from schedop.migrate.draft import Draft, profile_name
from schedop.migrate.from_kube_scheduler import tables
from schedop.migrate.from_kube_scheduler.old_profile import OldProfile, Ref
from schedop.migrate.from_kube_scheduler.old_scheduler import OldSetup
from schedop.migrate.from_kube_scheduler.plugins import modernise
from schedop.migrate.image import Image, choose_image
from schedop.migrate.read.flags import feature_gates
from schedop.migrate.read.inventory import Inventory
from schedop.migrate.report import MigrationReport
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT
from schedop.problems.text import show
from schedop.schedulers.kube_scheduler import pipeline
from schedop.schedulers.kube_scheduler.flags import RESERVED_FLAGS
from schedop.schedulers.kube_scheduler.legacy import RETIRED_PLUGINS
from schedop.schedulers.kube_scheduler.plugin import Registry
from schedop.schedulers.kube_scheduler.scheduler import SCHEDULER as KUBE
from schedop.schedulers.kube_scheduler.scheduler import KubeScheduler
from schedop.schedulers.release import Release
from schedop.schedulers.scheduler_plugins.scheduler import SCHEDULER as PLUGINS
from schedop.schedulers.table import NEWEST, OLDEST, table
from schedop.schedulers.version_choice import default_release

_FIRST_WITH_PLUGINS = 15


def kube_draft(
    inventory: Inventory,
    flags: dict[str, FlagValue],
    chosen_name: str | None,
    cluster: Release | None,
    report: MigrationReport,
) -> Draft:
    has_flags = bool(flags)
    old = OldSetup(inventory, flags, report)
    if inventory.found_nothing and not has_flags:
        raise InputError("found no scheduler, config, Policy or flags to migrate")
    running = inventory.running
    scheduler, custom = _scheduler_and_custom_plugins(old.profiles, running, cluster)
    for ref in custom:
        report.changed(
            ref.origin, f"{show(ref.name)} is not a plugin that schedop knows, and is listed under customPlugins"
        )
    image = choose_image(inventory.running, scheduler, cluster, bool(custom), report)
    _report_outdated_build(inventory, old.api_version, image, scheduler, report)
    minor = min(image.release.minor, max(scheduler.releases))
    old.apply_policy(table(minor))

    served = [profile.name or DEFAULT_SCHEDULER for profile in old.profiles]
    name = profile_name(chosen_name, served)
    _rename_default_scheduler(old.profiles, name, report)
    if old.api_version != "v1" and (old.source or not _is_recent(running, scheduler)):
        report.add("note", "", _defaults_note(old.api_version, f"{scheduler.name} {image.release.series}"))
    profiles = [modernise(profile, scheduler.registry(minor), minor, report) for profile in old.profiles]
    gates = feature_gates(flags.pop("feature-gates", None), table(minor).gates, report)
    spec = {
        "scheduler": SCHEDULER_PLUGINS if scheduler is PLUGINS else None,
        "version": image.version,
        "customPlugins": [{"name": ref.name} for ref in custom],
        "config": {"profiles": profiles, **old.settings},
        "flags": _carried_flags(flags, minor, report, is_own_build=bool(custom) or image.is_guessed),
        "featureGates": gates,
    }
    return Draft(name, spec, image, served)


def _report_outdated_build(
    inventory: Inventory, api_version: str, image: Image, scheduler: KubeScheduler, report: MigrationReport
) -> None:
    if inventory.running and image.reference and (sign := _sign_of_age(inventory, api_version, image, scheduler)):
        text = f"{sign}, so it is older than 1.{OLDEST}; build it on {image.release.series}, and set workload.image"
        report.lost(inventory.running.origin / "image", text)


def _rename_default_scheduler(profiles: list[OldProfile], name: str, report: MigrationReport) -> None:
    for profile in profiles:
        if profile.name in (None, DEFAULT_SCHEDULER):
            profile.name = name
            report.changed("the scheduler name", f"{DEFAULT_SCHEDULER} is now {name}, which Pods must name")


def _scheduler_and_custom_plugins(
    profiles: list[OldProfile], running: SchedulerContainer | None, cluster: Release | None
) -> tuple[KubeScheduler, list[Ref]]:
    """Decide between kube-scheduler and scheduler-plugins, and list the plugins that the chosen scheduler lacks."""
    enabled = {ref.name: ref for profile in profiles for refs in profile.enabled.values() for ref in refs}
    known, scheduler = {*table(NEWEST).plugins, *RETIRED_PLUGINS, "", "*"}, KUBE
    if not _has_own_plugins_with_upstream_names(profiles, running, cluster):
        known |= pipeline.SCHEDULER_PLUGINS
        has_plugins_image = running is not None and running.image.scheduler == SCHEDULER_PLUGINS
        if has_plugins_image or enabled.keys() & pipeline.SCHEDULER_PLUGINS:
            scheduler = PLUGINS
    return scheduler, [ref for name, ref in enabled.items() if name not in known]


def _has_own_plugins_with_upstream_names(
    profiles: list[OldProfile], running: SchedulerContainer | None, cluster: Release | None
) -> bool:
    if running is None or not running.image.is_own_build or running.image.scheduler == SCHEDULER_PLUGINS:
        return False
    registry = PLUGINS.registry(default_release(PLUGINS, cluster).minor)
    return any(_differs_from_upstreams(profile, registry) for profile in profiles)


def _differs_from_upstreams(profile: OldProfile, registry: Registry) -> bool:
    """Return whether a plugin named like one of scheduler-plugins uses a point or an argument that upstream's lacks."""
    for name in registry.keys() & pipeline.SCHEDULER_PLUGINS:
        plugin, args = registry[name], profile.args.get(name)
        if any(profile.enables(name, point) for point in profile.enabled.keys() - {pipeline.MULTI, *plugin.points}):
            return True
        written = {
            key: value for key, value in map_at(args and args.value).items() if key not in ("apiVersion", "kind")
        }
        if written and (
            plugin.args is None or any(p.code is Code.UNKNOWN_FIELD for p in decode(plugin.args, written, ROOT)[1])
        ):
            return True
    return False


def _is_recent(running: SchedulerContainer | None, scheduler: KubeScheduler) -> bool:
    tagged = running.image.release(scheduler) if running else None
    return tagged is not None and tagged.minor >= OLDEST


def _sign_of_age(inventory: Inventory, api_version: str, image: Image, scheduler: KubeScheduler) -> str | None:
    """Return evidence that the user's own build is too old for the target version, or None."""
    if not (image.is_guessed and inventory.running):
        return None
    if inventory.had_policy:
        return "this build reads a Policy"
    if inventory.old_config and api_version != "v1":
        return f"this build reads {api_version}"
    tagged = inventory.running.image.release(scheduler)
    # A lower minor is more likely a project's own version than a Kubernetes version.
    return f"this build is tagged {tagged}" if tagged and _FIRST_WITH_PLUGINS <= tagged.minor < OLDEST else None


def _carried_flags(flags: dict[str, FlagValue], minor: int, report: MigrationReport, *, is_own_build: bool) -> Object:
    known, kept = table(minor).flags, {}
    for name, given in flags.items():
        if name in tables.GONE_FLAGS:
            report.dropped(given.origin, tables.GONE_FLAGS[name].why)
        elif name in RESERVED_FLAGS or "$(" in given.value:
            report.lost(given.origin, RESERVED_FLAGS.get(name, "refers to a variable, but flags are plain text"))
        elif name in known or is_own_build:
            kept[name] = given.typed(known[name]["type"]) if name in known else given.value
        else:
            report.lost(given.origin, f"{KUBE_SCHEDULER} 1.{minor} has no such flag")
    return kept


def _defaults_note(api_version: str, target: str) -> str:
    changes = (
        "SchedulingGates and DynamicResources run where it has them, and the per-cloud volume limits are gone from 1.31"
    )
    if api_version != "v1beta3":
        changes += "; TaintToleration now weighs 3, and NodeAffinity, InterPodAffinity and PodTopologySpread 2"
    if api_version not in ("v1beta2", "v1beta3"):
        changes += "; NodePreferAvoidPods and SelectorSpread are gone"
    return f"defaults that the input does not write follow {target}: {changes}"
