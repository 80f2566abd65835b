"""What an adoption would create, and all that can be known against it before anything is touched."""

import time
from typing import NamedTuple

from schedop.adopt.source import SourceDeployment, replica_owner_of, sources_of
from schedop.api import names
from schedop.api.defaults import NO_DEFAULTS, VARIABLE, SchedulerDefaults
from schedop.api.names import DEFAULT_SCHEDULER
from schedop.files.defaults import defaults_in_variable
from schedop.gojson.values import Object, dig, list_at, map_at
from schedop.kubeclient.client import REQUEST_TIMEOUT, Client
from schedop.migrate.migration import Migration, accepting_risks
from schedop.migrate.report import MigrationReport
from schedop.problems.errors import InputError
from schedop.schedulers.base import RELEVANT_API_GROUPS, Installation
from schedop.schedulers.release import served_release
from schedop.schedulers.validation import ValidatedSpec, scheduler_named, validate_spec
from schedop.state import kinds, parsing


class AdoptionPlan(NamedTuple):
    old: SourceDeployment
    profile: Object
    validated: ValidatedSpec
    report: MigrationReport


async def plan_for(client: Client, old: SourceDeployment, name: str | None, accepted_risks: list[str]) -> AdoptionPlan:
    if "deletionTimestamp" in old.found["metadata"] or not old.replicas:
        raise InputError(f"{old} is not running, so there is nothing to hand over; use `schedop migrate`")
    if rival := await replica_owner_of(client, old):
        raise InputError(f"cannot adopt {old}: {rival}")
    release = served_release(await client.find("/version") or {})
    migration = Migration(await sources_of(client, old), [], name, release)
    if not migration.has_scheduler:
        raise InputError(f"{old} runs no scheduler that schedop knows")
    profile = migration.run(accepted_risks)
    if DEFAULT_SCHEDULER in migration.served:
        raise InputError(
            f"{old} must keep running, because it serves {DEFAULT_SCHEDULER} and no profile may serve that name"
        )
    spec = {key: value for key, value in profile["spec"].items() if key != "suspend"}
    validated = validate_spec(profile["metadata"]["name"], spec, release, installation=await _installation(client))
    spec = accepting_risks(spec, validated, accepted_risks, migration.report)  # The cluster's APIs can add a risk.
    profiles = [found async for found in client.items(kinds.PROFILE)]
    others = [found for found in profiles if not is_for_the_proof_of(found, old)]
    _refuse_conflicts(others, validated)
    if not migration.report.unaccepted_risks and others == profiles:
        await client.request("POST", kinds.PROFILE.path(), profile | {"spec": spec}, REQUEST_TIMEOUT, dryRun="All")
    return AdoptionPlan(old, profile | {"spec": spec}, validated, migration.report)


async def require_the_operator(client: Client) -> None:
    lease = await client.find(kinds.OPERATOR_LEASE.path(names.OPERATOR_NAME))
    # Allow for a minute's difference between this machine's clock and the cluster's.
    if lease is None or not parsing.lease(lease).holder or parsing.lease(lease).expires + 60 < time.time():
        raise InputError(
            f"no operator runs in {names.OPERATOR_NAMESPACE}, so nothing would start the profile's scheduler"
        )


async def _installation(client: Client) -> Installation:
    groups = {group["name"] for group in list_at(await client.find("/apis"), "groups")}
    return Installation(await _defaults(client), frozenset(groups.intersection(RELEVANT_API_GROUPS)))


async def _defaults(client: Client) -> SchedulerDefaults:
    operator = await client.find(
        kinds.DEPLOYMENT._replace(namespace=names.OPERATOR_NAMESPACE).path(names.OPERATOR_NAME)
    )
    variables = list_at(operator, "spec", "template", "spec", "containers", 0, "env")
    text = next((dig(variable, "value") for variable in variables if variable["name"] == VARIABLE), None)
    return defaults_in_variable(text) if text else NO_DEFAULTS


def is_for_the_proof_of(profile: Object, old: SourceDeployment) -> bool:
    """Return whether an adoption of that Deployment has created the profile, only to have it proved."""
    is_marked = dig(profile, "metadata", "annotations", names.ADOPTION_PROOF_ANNOTATION) == old.uid
    return bool(is_marked and dig(profile, "spec", "suspend"))


def _refuse_conflicts(profiles: list[Object], validated: ValidatedSpec) -> None:
    for profile in profiles:
        name, spec = profile["metadata"]["name"], map_at(profile, "spec")
        if name == validated.name:
            raise InputError(f"the {names.KIND} {name} exists; delete it, or choose another name with --name")
        for theirs in scheduler_named(spec.get("scheduler")).unique_names(name, spec):
            if any(theirs.clashes_with(ours) for ours in validated.runtime.unique_names):
                raise InputError(f"the {names.KIND} {name} has the {theirs.kind} {theirs.name} already")
