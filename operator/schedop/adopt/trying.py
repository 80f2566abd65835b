"""The operator's trial, run for a profile that does not exist yet."""

from schedop.adopt.plan import Plan
from schedop.controller.act.examination import Examination
from schedop.controller.act.running_trial import InterruptedTrialError, sweep
from schedop.controller.decide.proof import Assignment, Finding, Purpose, Question
from schedop.gojson.values import list_at, map_at
from schedop.kube.client import Client
from schedop.resources import kinds
from schedop.resources.course import Outcome
from schedop.resources.history import Record
from schedop.resources.revision import Revision
from schedop.resources.trial import Subject, Trial
from schedop.schedulers.version_choice import Choice


async def try_out(client: Client, plan: Plan) -> Finding:
    verdict, subject = plan.verdict, Subject(plan.verdict.name, plan.old.uid, exists=False)
    choice = Choice(verdict.scheduler.name, verdict.spec.version, verdict.release.minor, str(verdict.release))
    record = Record.of(Revision.render(verdict), 1, choice)
    assignment = Assignment(Question.of(Purpose.PROOF, record), record, record)
    await sweep(client, subject)  # What a run that was killed has left.
    try:
        finding = await Examination(client, subject, assignment, lambda _: None).run()
        if finding.outcome is Outcome.UNTRIED:
            causes = await _why_it_did_not_start(client, Trial.of(subject, record.revision))
            return finding._replace(message="; ".join([finding.message, *causes]))
    except InterruptedTrialError as failure:
        return Finding(Outcome.UNTRIED, str(failure))
    else:
        return finding
    finally:
        await sweep(client, subject)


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
