"""Shows a revision's Deployment to the API server, which alone knows whether it would take it."""

from schedop.api import names
from schedop.controller.act.errors import BlockedError, StaleError
from schedop.controller.act.writer import Writer
from schedop.controller.decide.observed import Observed
from schedop.kubeclient.client import REQUEST_TIMEOUT, ApiError, Client
from schedop.problems.problem import Problem
from schedop.resources.refusals import refusal_problems, security_problems
from schedop.state.history import RevisionRecord
from schedop.state.kinds import DEPLOYMENT


async def dry_run(client: Client, writer: Writer, seen: Observed, record: RevisionRecord) -> list[Problem]:
    """Send the Deployment as a dry run, and return the problems. Raise if the server refuses without naming a field."""
    name, live, revision = names.child_name(seen.name), seen.deployment, record.revision
    method, path = ("PUT", DEPLOYMENT.path(name)) if live else ("POST", DEPLOYMENT.path())
    if live is None:
        await writer.recheck_conflict(seen.profile, DEPLOYMENT, name)
    body = revision.scaled(record.replicas)
    try:
        reply = await client.request(method, path, body, REQUEST_TIMEOUT, dryRun="All", fieldValidation="Strict")
    except ApiError as failure:
        if problems := refusal_problems(failure.status, revision):
            return problems
        if live and failure.code == 404:
            await writer.refresh(DEPLOYMENT, live.meta)
            raise StaleError from failure
        if live is None and failure.code == 409:
            await writer.check_owner(seen.profile, DEPLOYMENT, name)
        raise BlockedError.of(failure, f"write Deployment {name}") from failure
    return list(security_problems(reply.warnings, revision))
