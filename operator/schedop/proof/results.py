"""What a trial is asked, and what its answers amount to.

A Pod counts against a revision only if the *baseline*, a config that is known to work, does better with that Pod. So a
full cluster, an extender that is down for both, and a tenant's odd Pod fail no edit.
"""

import json
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import NamedTuple

from schedop.api import names
from schedop.gojson.values import Object, map_at
from schedop.problems.problem import FieldPath
from schedop.proof.answers import Answer, Result
from schedop.proof.copies import TrialPod
from schedop.routing.rules import RouteRule
from schedop.schedulers.kube_scheduler.config import API_VERSION, KIND
from schedop.schedulers.kube_scheduler.messages import unreachable_url
from schedop.schedulers.kube_scheduler.scoring import without_scoring
from schedop.schedulers.kube_scheduler.trial import BIND_CHECK_RESOURCE, BIND_CHECK_VERB
from schedop.state.edits import edits
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import FailedPod, ProofOutcome

# If the scheduler's message has the key, an edited field whose path has the value is the likely cause.
_LIKELY_FIELDS = {
    "extender": "extenders",
    "http": "extenders",
    "scheduler-enforced node affinity": "addedAffinity",
    "spread": "defaultConstraints",
    "Insufficient": "ignoredResource",
}
_FIELDS_NAMED = 3
_DEFAULT_CONFIG = "default"


class Purpose(StrEnum):
    # May this revision replace the baseline?
    PROOF = "proof"
    # May a route send this revision more Pods?
    ROUTE = "route's proof"
    # Does this revision give errors to made-up Pods, or to stuck Pods that the baseline places?
    DIAGNOSIS = "diagnosis"
    # Does the serving scheduler answer a canary? This needs no trial.
    CANARY = "canary"


class TrialKey(NamedTuple):
    """Identifies a check. A check with a new key starts without the results of earlier checks."""

    purpose: Purpose
    revision: str
    # These change when the user applies the revision again, or gives the retry annotation a new value.
    accepted: int
    retry: str
    route: RouteRule | None = None

    @classmethod
    def of(cls, purpose: Purpose, record: RevisionRecord) -> "TrialKey":
        return cls(purpose, record.id, record.accepted, record.state.retry)


class RoutedPods(NamedTuple):
    """The default scheduler's Pods that a route would send to a scheduler name, once they are created again."""

    rule: RouteRule
    scheduler_name: str


class TrialRequest(NamedTuple):
    key: TrialKey
    record: RevisionRecord
    # The revision to compare with. If no revision is known to work, this is the revision under test.
    baseline: RevisionRecord
    # The Pod that failed an earlier proof. That Pod has to be placed.
    failed_pod: FailedPod | None = None
    # The running scheduler has bound Pods lately, or the operator cannot tell yet.
    is_binding_pods: bool = False
    # When the latest Pod became stuck. A check that is older than that is repeated soon.
    suspected_at: float = 0
    routed: RoutedPods | None = None
    changes_only_scores: bool = False

    @property
    def has_baseline(self) -> bool:
        return self.baseline.id != self.record.id

    @property
    def baseline_name(self) -> str:
        return "the default config" if self.baseline.id == _DEFAULT_CONFIG else "the running revision"


class TrialResult(NamedTuple):
    outcome: ProofOutcome
    # Why the check failed or was inconclusive, or what the check left out.
    message: str = ""
    # The check was inconclusive for a reason that can end by itself.
    is_transient: bool = False
    failed_pod: FailedPod | None = None
    # From a diagnosis: the error that a made-up Pod got, and whether the baseline does better.
    own_error: str = ""
    is_regression: bool = False
    # When the check began, by the operator's wall clock.
    started_at: float = 0


class TrialProgress(NamedTuple):
    # The API server's words, while it refuses the trial's Pod.
    refusal: str = ""
    # How far the proof has come, for Ready's message.
    step: str = ""


class TrialResults(NamedTuple):
    results: Mapping[TrialKey, TrialResult] = {}
    progress: TrialProgress = TrialProgress()
    # Why a check's last run ended without a result.
    interruptions: Mapping[TrialKey, str] = {}

    def why_inconclusive(self, key: TrialKey) -> str:
        """Return why the last run of a check gave no answer, or an empty text."""
        result = self.results.get(key)
        is_inconclusive = result is not None and result.outcome is ProofOutcome.INCONCLUSIVE
        return self.interruptions.get(key) or (result.message if result and is_inconclusive else "")

    def failed_pod(self, key: TrialKey) -> FailedPod | None:
        return self.results[key].failed_pod if key in self.results else None


def with_the_default_config(record: RevisionRecord) -> RevisionRecord:
    """Return a revision that has the same Pod and the same scheduler names, and the default config."""
    revision, config = record.revision, {"profiles": [{"schedulerName": name} for name in record.info.scheduler_names]}
    text = json.dumps({"apiVersion": API_VERSION, "kind": KIND, **config})
    default = revision._replace(
        id=_DEFAULT_CONFIG,
        spec=revision.spec | {"config": config},
        config_map=revision.config_map | {"data": {names.CONFIG_KEY: text}},
    )
    return RevisionRecord.of(default, record.replicas, record.choice)


def differ_only_in_scores(old: RevisionRecord, new: RevisionRecord) -> bool:
    """Return whether two revisions are sure to accept the same nodes for every Pod."""

    def filtering(record: RevisionRecord) -> tuple[object, ...]:
        spec: Object = record.revision.spec
        program = (
            record.info.image,
            spec.get("flags"),
            spec.get("featureGates"),
            map_at(spec, "workload", "podTemplate"),
        )
        return *program, record.info.scheduler_names, without_scoring(map_at(spec, "config"))

    return filtering(old) == filtering(new)


def made_up_pods(record: RevisionRecord, resources: set[str]) -> list[TrialPod]:
    """Return a plain Pod for each scheduler name, a Pod for each extender, and a Pod that checks the bind extender.

    An extender is left out if it manages none of `resources`, since no Pod can reach that extender yet.
    """
    served, traits, image = record.info.scheduler_names, record.info.traits, record.info.image
    asked = [next((name for name in extender.resources if name in resources), "") for extender in traits.extenders]
    if traits.binder and traits.binder.manages(tuple(resources)):
        asked.append(BIND_CHECK_RESOURCE)
    plain = [TrialPod.made_up(name, image=image) for name in served]
    return plain + [TrialPod.made_up(served[0], resource, image) for resource in asked if resource]


def read_bind_check(answer: Answer) -> Answer:
    """Keep an error only if the bind extender could not be reached. A 404 for our made-up verb is a good sign."""
    is_unreachable = (unreachable_url(answer.words) or "").endswith(f"/{BIND_CHECK_VERB}")
    return answer if is_unreachable or answer.result is Result.NO_ANSWER else Answer(Result.NO_FIT)


def is_enough(pod: TrialPod, answer: Answer) -> bool:
    """Return whether an answer passes. An extender may refuse a made-up Pod, so such a Pod needs no node."""
    return answer.result is Result.PLACED or (bool(pod.extender_resource) and answer.result is Result.NO_FIT)


def failed(request: TrialRequest, pod: TrialPod, answer: Answer) -> TrialResult:
    """Describe a Pod that the revision has failed, and name the edited fields that are most likely the cause."""
    record = request.record
    changes = edits(request.baseline.revision, record.revision)
    changes = [edit for edit in changes if edit.field[-1] != "schedulerName"] or changes
    hints = [hint for words, hint in _LIKELY_FIELDS.items() if words in answer.words]
    hinted = (_first_field_named(hints, edit.field, edit.new or edit.old) for edit in changes)
    likely = [str(field) for field in hinted if field] or [str(edit.field) for edit in changes]
    at = ", ".join(likely[:_FIELDS_NAMED]) or "spec.version"
    who = f"{at}: on trial, revision {record.id}" if request.has_baseline else "on trial, the profile"
    text = f"{who} {shortcoming(record, pod)}: {answer.words}"
    return TrialResult(ProofOutcome.FAILED, text, failed_pod=pod.stored())


def _first_field_named(hints: list[str], at: FieldPath, value: object) -> FieldPath | None:
    """Return the first path at or inside an edited value that holds one of the hints."""
    if any(hint in str(at) for hint in hints):
        return at
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return next(filter(None, (_first_field_named(hints, at / key, part) for key, part in parts)), None)


def shortcoming(record: RevisionRecord, pod: TrialPod) -> str:
    if pod.checks_the_binder:
        return "does not reach its bind extender"
    whose = f" for the name {pod.scheduler_name}" if record.info.scheduler_names[1:] else ""
    return f"{'does not place' if pod.is_made_up else 'could not re-create'} {pod}{whose}"


def passed(request: TrialRequest, left_out: Iterable[str]) -> TrialResult:
    traits = request.record.info.traits
    untested = {"the bind extender": traits.binder, "the wait for a gang": traits.has_gangs}
    return TrialResult(ProofOutcome.PROVED, "; ".join([*(part for part, has in untested.items() if has), *left_out]))
