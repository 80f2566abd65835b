"""Views for the pure decisions: a profile "p", and its revisions "a" to "f"."""

from dataclasses import replace

from schedop.api.status import Condition, OperatorState, ProfileState, RevisionSummary, Status
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.pending import PendingPod, PendingPods, PendingQueue
from schedop.kubeclient.meta import Meta, Owner
from schedop.pods.pending import PendingState
from schedop.proof.results import Purpose, TrialKey, TrialResult, TrialResults
from schedop.resources.contents import budget_contents
from schedop.resources.objects import disruption_budget
from schedop.resources.revision import Revision
from schedop.schedulers.kube_scheduler.trial import ConfigTraits
from schedop.schedulers.release import Release
from schedop.schedulers.validation import validate_spec
from schedop.schedulers.version_choice import ReleaseChoice
from schedop.state import views
from schedop.state.history import RevisionRecord
from schedop.state.rollout_state import Phase, ProofOutcome, RolloutState
from schedop.state.views import Container, FailedPulls, PodCounts

NOW = 1_800_000_000.0
PROVING = RolloutState(Phase.PROVING)
FILTER_ERROR = "failed filter with extender at URL http://a/filter, code 500"
BIND_ERROR = 'Post "https://a/bind": tls: failed to verify certificate'
TYPO_ERROR = 'running PreScore plugin "NodeAffinity": values[0]: Invalid value: "Post \\"https://a/bind\\""'
CLUSTER = Release(1, 34)
OWNER, BY_DEPLOYMENT = Owner("SchedulerProfile", "p", "p-uid"), Owner("Deployment", "schedop-p", "schedop-p-uid")
BUDGET_CONTENTS = budget_contents(disruption_budget("p"))
UNPULLABLE = (Container("scheduler", waiting_reason="ErrImagePull", failed_pulls=FailedPulls(2, "no image", False)),)
PULLED_ONCE = (Container("scheduler", waiting_reason="ErrImagePull", failed_pulls=FailedPulls(1, "no image", False)),)


def record_of(spec):
    verdict = validate_spec("p", spec, CLUSTER)
    choice = ReleaseChoice(verdict.scheduler.name, verdict.spec.version, CLUSTER.minor, str(verdict.release))
    return RevisionRecord.of(Revision.render(verdict), 1, choice)


SPECS = {letter: {"config": {"parallelism": number}} for number, letter in enumerate("abcdef", 1)}
RECORDS = {letter: record_of(spec) for letter, spec in SPECS.items()}
LETTERS = {record.id: letter for letter, record in RECORDS.items()}


def with_config(letter, **config):
    """Return the revision as if its config had these fields too."""
    return RECORDS[letter]._replace(info=RECORDS[letter].info._replace(traits=ConfigTraits.of(config)))


def waiting(seconds, state=PendingState.UNANSWERED, namespace="team", **fields):
    return PendingPod(f"{namespace}-{seconds}", namespace, f"web-{seconds}", state, NOW - seconds, **fields)


def failing(seconds, error=FILTER_ERROR, **fields):
    return waiting(seconds, PendingState.ERROR, error=error, **fields)


def pending(*pods, name="p", bound_at=None, **fields):
    queue = PendingQueue({pod.uid: pod for pod in pods}, **fields)
    return PendingPods({name: queue} if pods else {}, {name: bound_at or {}})


def checked(seen, purpose, outcome, ago=1, **fields):
    """Add a result for the serving revision, from a check that began `ago` seconds earlier."""
    result = TrialResult(outcome, "on trial", started_at=NOW - ago, **fields)
    return replace(seen, trials=TrialResults({TrialKey.of(purpose, seen.serving): result}))


def canary_unanswered(seen, ago=1):
    return checked(seen, Purpose.CANARY, ProofOutcome.FAILED, ago)


def canary_answered(seen):
    return checked(seen, Purpose.CANARY, ProofOutcome.PROVED)


def made_up_pod_failed(seen, **fields):
    return checked(seen, Purpose.DIAGNOSIS, ProofOutcome.FAILED, own_error=FILTER_ERROR, **fields)


def child(name, owner=None, created=NOW - 1, is_deleting=False):
    meta = Meta(name, f"{name}-uid", 1, 1, created, is_deleting, owner)
    return {"meta": meta, "group": "p", "label": "p"}


def running(letter):
    info = RECORDS[letter].info
    return {"revision": info.id, "config_map": info.config_map, "unique_names": info.unique_names}


_STATES = {
    "InvalidSpec": ProfileState.INVALID,
    "RolledOut": ProfileState.ROLLED_OUT,
    "RollingOut": ProfileState.ROLLING_OUT,
    "RolloutFailed": ProfileState.FAILED,
    "NoLeader": ProfileState.DOWN,
    "NoVerdict": ProfileState.STALLED,
    "SchedulerErrors": ProfileState.STALLED,
}


def profile(reason=None, target="a", generation=1, name="p", created=NOW - 100, **fields):
    """Build the profile. With a `reason`, its Ready condition has that reason for generation 1."""
    status = Status()
    if reason:
        ready = Condition(type="Ready", status=str(reason == "RolledOut"), reason=reason, last_transition_time="then")
        status = Status(observed_generation=1, conditions=[ready], target=RevisionSummary(revision=RECORDS[target].id))
        status.operator_state = OperatorState(progress=str(_STATES.get(reason, ProfileState.BLOCKED)))
        status.operator_state.blocker = "" if reason in _STATES else reason
    return views.Profile(
        **{"meta": Meta(name, f"{name}-uid", 1, generation, created), "spec": {}} | fields, status=status
    )


def stored(letter, rolled_out=0, replicas=1, record=None, state=None, **meta):
    """Build a stored revision. The letters give the order, and a revision is admitted unless `state` differs."""
    accepted = "abcdef".index(letter) + 1
    record = (record or RECORDS[letter])._replace(accepted=accepted, rolled_out=rolled_out, replicas=replicas)
    record = record._replace(state=state or record.state)
    record = record._replace(admitted=0 if record.state.awaits_proof else accepted)
    fields = child(f"schedop-p-{record.id}", **meta)
    return views.ControllerRevision(**fields, accepted=accepted, record=record, unique_names=record.info.unique_names)


def unreadable(letter):
    return replace(stored(letter), record=None, fault="cannot be read")


def deployment(letter, replicas=1, finished=True, **fields):
    pods = (
        PodCounts(replicas, replicas, replicas, replicas)
        if finished
        else PodCounts(replicas + 1, 1, replicas, replicas)
    )
    return views.Deployment(**child("schedop-p"), **running(letter), replicas=replicas, pods=pods, **fields)


def replica_set(letter, replicas=1, ready=None, **fields):
    ready = replicas if ready is None else ready
    pods = PodCounts(replicas, replicas, ready, ready)
    named = child(f"set-{letter}", BY_DEPLOYMENT)
    return views.ReplicaSet(**named, **running(letter), replicas=replicas, pods=pods, **fields)


def pod(letter, is_ready=True, age=1, **fields):
    named = child(f"schedop-p-pod-{letter}", created=NOW - age)
    return views.Pod(**named, **running(letter), is_ready=is_ready, **fields)


def config_map(letter, **fields):
    info = RECORDS[letter].info
    usual = child(info.config_map) | {"contents": info.config_map_contents, "is_immutable": True}
    return views.SimpleChild(**usual | fields)


def plain(contents, **fields):
    return views.SimpleChild(**child("schedop-p") | fields, contents=contents)


def led_by(letter, renewed_ago=1, **fields):
    holder = f"schedop-p-pod-{letter}_random" if letter else ""
    usual = {"holder": holder, "duration": 15, "renewed": NOW - renewed_ago, "acquired": NOW - 1000}
    return {"schedop-p": views.Lease(meta=Meta("schedop-p", "l"), **usual | fields)}


def scene(**changes):
    """Build a view of revision "a" at rest with one replica, and then apply the changes."""
    at_rest = Observed(
        profile=profile(),
        now=NOW,
        revisions=[stored("a", 1)],
        deployment=deployment("a"),
        config_maps=[config_map("a")],
        services=[plain(RECORDS["a"].info.service_contents)],
        replica_sets=[replica_set("a")],
        pods=[pod("a")],
        leases=led_by("a"),
    )
    return replace(at_rest, **changes)


def rolling(**changes):
    """Build a view of a rollout from "a" to "b", whose first Pod is not ready yet."""
    under_way = scene(
        revisions=[stored("a", 1), stored("b")],
        deployment=deployment("b", finished=False),
        config_maps=[config_map("a"), config_map("b")],
        replica_sets=[replica_set("a"), replica_set("b", ready=0)],
        pods=[pod("a"), pod("b", is_ready=False)],
    )
    return replace(under_way, **changes)


def new(**changes):
    return replace(Observed(profile(), NOW), **changes)
