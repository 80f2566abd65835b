"""The operator's trial, run for a profile that does not exist yet."""

from schedop.adopt.plan import AdoptionPlan
from schedop.gojson.values import list_at, map_at
from schedop.kubeclient.client import Client
from schedop.proof.pod_requests import InterruptedTrialError
from schedop.proof.results import Purpose, TrialKey, TrialRequest, TrialResult
from schedop.proof.runner import run_trial
from schedop.proof.running_trial import sweep
from schedop.proof.trial import Trial, TrialOwner
from schedop.proof.trial_pair import TrialPair
from schedop.resources.revision import Revision
from schedop.schedulers.version_choice import ReleaseChoice
from schedop.state import kinds
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import ProofOutcome
from schedop.state.timings import Timings


async def prove(client: Client, plan: AdoptionPlan) -> TrialResult:
    validated, owner = plan.validated, TrialOwner(plan.validated.name, plan.old.uid, exists=False)
    choice = ReleaseChoice(
        validated.scheduler.name, validated.spec.version, validated.release.minor, str(validated.release)
    )
    record = RevisionRecord.of(Revision.render(validated), 1, choice)
    request = TrialRequest(TrialKey.of(Purpose.PROOF, record), record, record)
    await sweep(client, owner)  # Remove what a killed run has left behind.
    try:
        result = await run_trial(TrialPair(client, owner, request, Timings()))
        if result.outcome is ProofOutcome.INCONCLUSIVE:
            causes = await _why_it_did_not_start(client, Trial.of(owner, record.revision))
            return result._replace(message="; ".join([result.message, *causes]))
    except InterruptedTrialError as failure:
        return TrialResult(ProofOutcome.INCONCLUSIVE, str(failure))
    else:
        return result
    finally:
        await sweep(client, owner)


async def _why_it_did_not_start(client: Client, trial: Trial) -> list[str]:
    found = await client.find(kinds.POD.path(trial.name))
    causes = [
        each.get("message", "") for each in list_at(found, "status", "conditions") if each["type"] == "PodScheduled"
    ]
    for each in (*list_at(found, "status", "initContainerStatuses"), *list_at(found, "status", "containerStatuses")):
        state = (
            map_at(each, "lastState", "terminated")
            or map_at(each, "state", "terminated")
            or map_at(each, "state", "waiting")
        )
        if state and not each.get("ready"):
            words = state.get("message", "").strip().splitlines()[-1:]
            causes.append(": ".join([f"the container {each['name']}", state.get("reason", "waits"), *words]))
    return [each for each in causes if each]
