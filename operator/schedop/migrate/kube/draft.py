"""The spec for an old kube-scheduler or scheduler-plugins set-up."""

from schedop.api.profile import KUBE_SCHEDULER, SCHEDULER_PLUGINS
from schedop.files.setup.command_line import Given
from schedop.files.setup.running import Running
from schedop.gojson.decoding import decode
from schedop.gojson.values import Object, map_at
from schedop.migrate.draft import Draft, profile_name
from schedop.migrate.image import Image, choose_image
from schedop.migrate.kube import tables
from schedop.migrate.kube.old_profile import OldProfile, Ref
from schedop.migrate.kube.old_scheduler import OldSetup
from schedop.migrate.kube.plugins import modernise
from schedop.migrate.read.flags import feature_gates
from schedop.migrate.read.inventory import Inventory
from schedop.migrate.report import Report
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.problem import ROOT
from schedop.problems.text import show
from schedop.schedulers.kube import pipeline
from schedop.schedulers.kube.config import DEFAULT_SCHEDULER
from schedop.schedulers.kube.flags import RESERVED_FLAGS
from schedop.schedulers.kube.legacy import RETIRED_PLUGINS
from schedop.schedulers.kube.plugin import Registry
from schedop.schedulers.kube.scheduler import SCHEDULER as KUBE
from schedop.schedulers.kube.scheduler import KubeScheduler
from schedop.schedulers.release import Release
from schedop.schedulers.scheduler_plugins.scheduler import SCHEDULER as PLUGINS
from schedop.schedulers.table import NEWEST, OLDEST, table
from schedop.schedulers.version_choice import usual_release

_FIRST_WITH_PLUGINS = 15


def kube_draft(
    inventory: Inventory, flags: dict[str, Given], chosen_name: str | None, cluster: Release | None, report: Report
) -> Draft:
    has_flags = bool(flags)
    old = OldSetup(inventory, flags, report)
    if inventory.found_nothing and not has_flags:
        raise InputError("found no scheduler, config, Policy or flags to migrate")
    running = inventory.running
    scheduler, custom = _scheduler_and_custom_plugins(old.profiles, running, cluster)
    needs_plugins = scheduler is PLUGINS
    for ref in custom:
        report.changed(ref.origin, f"{show(ref.name)} is no plugin that we know, and is listed under customPlugins")
    image = choose_image(inventory.running, scheduler, cluster, bool(custom), report)
    if running and image.reference and (sign := _sign_of_age(inventory, old.era, image, scheduler)):
        text = f"{sign}, so it is older than 1.{OLDEST}; build it on {image.release.series}, and set workload.image"
        report.lost(running.origin / "image", text)
    minor = min(image.release.minor, max(scheduler.releases))
    old.apply_policy(table(minor))

    served = [profile.name or DEFAULT_SCHEDULER for profile in old.profiles]
    name = profile_name(chosen_name, served)
    for profile in old.profiles:
        if profile.name in (None, DEFAULT_SCHEDULER):
            profile.name = name
            report.changed("the scheduler name", f"{DEFAULT_SCHEDULER} is now {name}, which Pods must name")
    if old.era != "v1" and (old.source or not _is_recent(running, scheduler)):
        report.add("note", "", _defaults_note(old.era, f"{scheduler.name} {image.release.series}"))
    profiles = [modernise(profile, scheduler.registry(minor), minor, report) for profile in old.profiles]
    gates = feature_gates(flags.pop("feature-gates", None), table(minor).gates, report)
    spec = {
        "scheduler": SCHEDULER_PLUGINS if needs_plugins else None,
        "version": image.version,
        "customPlugins": [{"name": ref.name} for ref in custom],
        "config": {"profiles": profiles, **old.settings},
        "flags": _carried_flags(flags, minor, report, is_own_build=bool(custom) or image.is_guessed),
        "featureGates": gates,
    }
    return Draft(name, spec, image, served)


def _scheduler_and_custom_plugins(
    profiles: list[OldProfile], running: Running | None, cluster: Release | None
) -> tuple[KubeScheduler, list[Ref]]:
    enabled = {ref.name: ref for profile in profiles for refs in profile.enabled.values() for ref in refs}
    ours, family = {*table(NEWEST).plugins, *RETIRED_PLUGINS, "", "*"}, running.image.scheduler if running else None
    may_be_namesakes = running and running.image.is_own_build and family != SCHEDULER_PLUGINS
    registry = PLUGINS.registry(usual_release(PLUGINS, cluster).minor)
    if may_be_namesakes and any(_differs_from_upstreams(profile, registry) for profile in profiles):
        return KUBE, [ref for name, ref in enabled.items() if name not in ours]
    scheduler = PLUGINS if family == SCHEDULER_PLUGINS or enabled.keys() & pipeline.SCHEDULER_PLUGINS else KUBE
    return scheduler, [
        ref for name, ref in enabled.items() if name not in ours and name not in pipeline.SCHEDULER_PLUGINS
    ]


def _differs_from_upstreams(profile: OldProfile, registry: Registry) -> bool:
    """A plugin with a name from scheduler-plugins has a step or an argument that theirs lacks."""
    for name in registry.keys() & pipeline.SCHEDULER_PLUGINS:
        plugin, args = registry[name], profile.args.get(name)
        if any(profile.enables(name, point) for point in profile.enabled.keys() - {pipeline.MULTI, *plugin.points}):
            return True
        written = {key: each for key, each in map_at(args and args.value).items() if key not in ("apiVersion", "kind")}
        if written and (
            plugin.args is None or any(p.code is Code.UNKNOWN_FIELD for p in decode(plugin.args, written, ROOT)[1])
        ):
            return True
    return False


def _is_recent(running: Running | None, scheduler: KubeScheduler) -> bool:
    tagged = running.image.release(scheduler) if running else None
    return tagged is not None and tagged.minor >= OLDEST


def _sign_of_age(inventory: Inventory, era: str, image: Image, scheduler: KubeScheduler) -> str | None:
    """For an own build that the profile would run as it is."""
    if not (image.is_guessed and inventory.running):
        return None
    if inventory.had_policy:
        return "this build reads a Policy"
    if inventory.old_config and era != "v1":
        return f"this build reads {era}"
    tagged = inventory.running.image.release(scheduler)
    # Below that, a tag is more likely a project's own number.
    return f"this build is tagged {tagged}" if tagged and _FIRST_WITH_PLUGINS <= tagged.minor < OLDEST else None


def _carried_flags(flags: dict[str, Given], minor: int, report: Report, *, is_own_build: bool) -> Object:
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


def _defaults_note(era: str, target: str) -> str:
    changes = (
        "SchedulingGates and DynamicResources run where it has them, and the per-cloud volume limits are gone from 1.31"
    )
    if era != "v1beta3":
        changes += "; TaintToleration now weighs 3, and NodeAffinity, InterPodAffinity and PodTopologySpread 2"
    if era not in ("v1beta2", "v1beta3"):
        changes += "; NodePreferAvoidPods and SelectorSpread are gone"
    return f"defaults that the input does not write follow {target}: {changes}"
