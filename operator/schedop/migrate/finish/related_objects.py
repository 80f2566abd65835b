"""What depends on the old scheduler's Lease, account or labels, and so breaks when they go."""

import itertools
import re
from collections.abc import Iterator

from schedop.api import names
from schedop.api.profile import SCHEDULER_PLUGINS
from schedop.files.setup.container import SchedulerContainer
from schedop.files.setup.roles import BUILT_IN, Grant, allows, grants, policy_rule
from schedop.files.sources import Origin, Source
from schedop.gojson.values import dig, list_at, map_at
from schedop.migrate.read.inventory import Inventory
from schedop.migrate.report import MigrationReport
from schedop.problems.problem import SPEC
from schedop.problems.text import show
from schedop.resources.revision import lease_of
from schedop.schedulers.base import Permission
from schedop.schedulers.validation import ValidatedSpec

_ABOUT_A_LEASE = re.compile("lease|lock|leader|elect", re.IGNORECASE)
_OWN_PORTS = ("10251", "10259")
# The new scheduler does not miss these rights: its account has them, or they served only the old leader election.
_NOT_MISSED = [
    *(rule for rules in BUILT_IN.values() for rule in rules),
    policy_rule("coordination.k8s.io", "leases", "*"),
    policy_rule("", "endpoints", "create get update"),
    policy_rule(" events.k8s.io", "events", "*"),
]
# A rule grants every combination of its lists, which can be a very large number of rights.
_MOST_RIGHTS = 10_000


def report_related_objects(
    inventory: Inventory, lease: tuple[str, str] | None, validated: ValidatedSpec, report: MigrationReport
) -> None:
    if running := inventory.running:
        if lease:
            _sidecars_lease(running, lease[1], validated, report)
        _rights(inventory, running, validated, report)
        for service in _services(inventory, running):
            inventory.mark_used(service)
            _service(service, running, validated, report)
        for setting in running.unread if running.installer else ():
            report.lost(setting, "is a setting of the installer, which a profile lacks; carry it over by hand")
    for source in inventory.unused():
        if is_plugins_controller(source):
            text = f"keep {source.title}, its rights and its CRDs; it writes the status of PodGroups and quotas"
            report.add("note", Origin(source), text)
        elif "Scheduler" in str(source.kind) and map_at(source.value, "spec"):
            report.lost(Origin(source), f"{source.title} may hold an installer's settings; carry them over by hand")
        else:
            report.dropped(Origin(source), f"{source.title} is not part of a SchedulerProfile, and was not read")


def is_plugins_controller(source: Source) -> bool:
    containers = list_at(source.value, "spec", "template", "spec", "containers")
    return any(f"{SCHEDULER_PLUGINS}/controller" in str(dig(container, "image")) for container in containers)


def _sidecars_lease(running: SchedulerContainer, old: str, validated: ValidatedSpec, report: MigrationReport) -> None:
    """Report each sidecar that follows the old Lease.

    If the Lease is named like a scheduler, the name counts only next to a word about an election.
    """
    is_telling = old not in (*validated.scheduler_names, "kube-scheduler")
    named = re.compile(rf"(?<![-.\w]){re.escape(old)}(?![-.\w])")
    for helper in running.others():
        words = helper.written_words
        texts = [
            (f"{before} {word}", word, origin)
            for (before, _), (word, origin) in zip([("", None), *words], words, strict=False)
        ]
        for index, variable in enumerate(list_at(helper.container, "env")):
            texts.append((f"{dig(variable, 'name')}", str(dig(variable, "value")), helper.origin / "env" / index))
        for context, text, origin in texts:
            if named.search(text) and (is_telling or _ABOUT_A_LEASE.search(context)):
                new = f"{lease_of(validated.runtime.unique_names)} in {names.SCHEDULER_NAMESPACE}"
                report.lost(origin, f"follows the Lease {old}, which nobody will hold; the profile's is {new}")


def _rights(
    inventory: Inventory, running: SchedulerContainer, validated: ValidatedSpec, report: MigrationReport
) -> None:
    """Report the old account's extra rights.

    They are a loss only if a sidecar or the user's own build could use them.
    """
    may_need_more = running.image.is_own_build or any(running.others())
    for grant in grants(inventory.set_up, running):
        for source in (grant.binding, grant.source or grant.binding):
            inventory.mark_used(source)
        extra = _beyond_the_shipped(grant, validated) if may_need_more else None
        account = f"{names.SCHEDULER_NAMESPACE}/{validated.scheduler.name}"
        if extra:
            text = f"the role {grant.role} {extra}; if a sidecar or plugin needs it, bind it to the ServiceAccount"
            report.lost(Origin(grant.binding), f"{text} {account}, or to one of your own")
        else:
            report.dropped(Origin(grant.binding), f"the new scheduler runs as {account}, with the shipped rights")


def _beyond_the_shipped(grant: Grant, validated: ValidatedSpec) -> str | None:
    if grant.role in (*BUILT_IN, "kai-scheduler"):
        return None
    if grant.source is None:
        return "is not in the input, and may allow more than the shipped role"
    read = [
        policy_rule(dependency.resource.group, dependency.resource.plural, "get list watch")
        for dependency in validated.runtime.dependencies
    ]
    rights = itertools.islice(_rights_in(grant), _MOST_RIGHTS)
    extra = next((right for right in rights if not allows([*_NOT_MISSED, *read], right)), None)
    return f"allows more than the shipped role, such as to {extra}" if extra else None


def _rights_in(grant: Grant) -> Iterator[Permission]:
    for rule in grant.rules or []:
        lists = [list_at(rule, key) for key in ("verbs", "apiGroups", "resources")]
        for verb, group, resource, name in itertools.product(*lists, list_at(rule, "resourceNames") or [""]):
            yield Permission(str(verb), str(group), str(resource), name=str(name))


def _services(inventory: Inventory, running: SchedulerContainer) -> Iterator[Source]:
    labels = map_at(running.pod, "metadata", "labels")
    for source in inventory.set_up.sources:
        selector, places = map_at(source.value, "spec", "selector"), {source.namespace, running.source.namespace} - {""}
        if source.kind == "Service" and selector and len(places) < 2 and selector.items() <= labels.items():
            yield source


def _service(service: Source, running: SchedulerContainer, validated: ValidatedSpec, report: MigrationReport) -> None:
    """Report what becomes of a Service. A Service for only the scheduler's own port is replaced by the profile's."""
    own = {*_OWN_PORTS, str(validated.runtime.port)}
    own |= {
        str(dig(declared, "name"))
        for declared in list_at(running.container, "ports")
        if str(dig(declared, "containerPort")) in own
    }
    targets = [
        dig(service_port, "targetPort") or dig(service_port, "port")
        for service_port in list_at(service.value, "spec", "ports")
    ]
    others, at = [target for target in targets if str(target) not in own], Origin(service, SPEC / "selector")
    if others or not targets:
        port = f"the port {show(others[0])} of " if others else ""
        text = f"{service.title} leads to {port}the old Pods, and will have no endpoints"
        report.lost(
            at, f"{text}; make one in {names.SCHEDULER_NAMESPACE} that selects {names.PROFILE_LABEL}={validated.name}"
        )
    else:
        new = f"{names.SCHEDULER_NAMESPACE}/{names.child_name(validated.name)}"
        report.changed(at, f"{service.title} will have no endpoints; scrape the Service {new} instead")
