"""Whether the cluster has what a scheduler needs."""

from schedop.api import names
from schedop.api.profile import install_remedy
from schedop.api.status import Reason
from schedop.controller.act.cluster_info import ClusterInfo
from schedop.controller.decide.acceptance import Dependencies, rights_to_ask
from schedop.controller.decide.decision import Blocker
from schedop.controller.decide.observed import Observed
from schedop.schedulers.base import POD_TEMPLATE


async def unmet(cluster_info: ClusterInfo, seen: Observed, scheduler: str, needs: Dependencies) -> Blocker | None:
    profile, account, missing = seen.name, needs.account, []
    at = "" if account == scheduler else f"{POD_TEMPLATE / 'spec' / 'serviceAccountName'}: "
    subject = f"{at}the ServiceAccount {names.SCHEDULER_NAMESPACE}/{account}"
    if not await cluster_info.has_account(profile, account):
        remedy = install_remedy(scheduler) if account == scheduler else "create it"
        missing.append(f"{subject} is missing: {remedy}")
    for resource, remedy in needs.dependencies:
        if not await cluster_info.serves(profile, resource):
            api = f"{resource.plural}.{resource.group}/{resource.version}".removesuffix("/")
            missing.append(f"the API {api} is missing: {remedy}")
    if missing:
        return Blocker(Reason.MISSING_DEPENDENCY, "; ".join(missing))
    rights = rights_to_ask(seen, scheduler, needs)
    if denied := [str(right) for right in rights if not await cluster_info.allows(profile, account, right)]:
        return Blocker(Reason.MISSING_DEPENDENCY, f"{subject} may not {', '.join(denied)}: {needs.rights_remedy}")
    other = needs.other_operator
    if other and (holder := await cluster_info.run_by(profile, other)):
        return Blocker(Reason.SCHEDULER_NAME_CONFLICT, other.explanation.format(name=holder))
    return None
