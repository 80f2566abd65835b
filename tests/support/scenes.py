"""Views for the pure decisions: a profile "p", and its revisions "a" to "f"."""

from dataclasses import replace

from schedop.api.status import Condition, RevisionSummary, Status
from schedop.controller.decide import views
from schedop.controller.decide.backlog import Backlog, Line, Wait, WaitingPod
from schedop.controller.decide.observed import Observed
from schedop.controller.decide.views import Container, Counts, FailedPulls
from schedop.kube.meta import Meta, Owner
from schedop.resources.contents import budget_contents
from schedop.resources.course import Course, Phase
from schedop.resources.history import Record
from schedop.resources.objects import disruption_budget
from schedop.resources.revision import Revision
from schedop.schedulers.judge import judge
from schedop.schedulers.kube.trial import Traits
from schedop.schedulers.release import Release
from schedop.schedulers.version_choice import Choice

NOW = 1_800_000_000.0
PROVING = Course(Phase.PROVING)
CLUSTER = Release(1, 34)
OWNER, BY_DEPLOYMENT = Owner("SchedulerProfile", "p", "p-uid"), Owner("Deployment", "schedop-p", "schedop-p-uid")
BUDGET_CONTENTS = budget_contents(disruption_budget("p"))
UNPULLABLE = (Container("scheduler", waiting_reason="ErrImagePull", failed_pulls=FailedPulls(2, "no image", False)),)
PULLED_ONCE = (Container("scheduler", waiting_reason="ErrImagePull", failed_pulls=FailedPulls(1, "no image", False)),)


def record_of(spec):
    verdict = judge("p", spec, CLUSTER)
    choice = Choice(verdict.scheduler.name, verdict.spec.version, CLUSTER.minor, str(verdict.release))
    return Record.of(Revision.render(verdict), 1, choice)


SPECS = {letter: {"config": {"parallelism": number}} for number, letter in enumerate("abcdef", 1)}
RECORDS = {letter: record_of(spec) for letter, spec in SPECS.items()}
LETTERS = {record.id: letter for letter, record in RECORDS.items()}


def with_config(letter, **config):
    """That revision, as if its config had these fields too."""
    return RECORDS[letter]._replace(outline=RECORDS[letter].outline._replace(traits=Traits.of(config)))


def waiting(seconds, state=Wait.UNANSWERED, workload="web", priority=0):
    return WaitingPod("team", f"{workload}-{seconds}", workload, priority, NOW - seconds, state, NOW - seconds, "500")


def backlog(*pods, name="p", **fields):
    return Backlog({name: Line({str(each): each for each in pods}, **fields)})


def child(name, owner=OWNER, created=NOW - 1, is_deleting=False):
    meta = Meta(name, f"{name}-uid", 1, 1, created, is_deleting, owner)
    return {"meta": meta, "group": "p", "label": "p"}


def running(letter):
    outline = RECORDS[letter].outline
    return {"revision": outline.id, "config_map": outline.config_map, "claims": outline.claims}


def profile(reason=None, target="a", generation=1, name="p", created=NOW - 100, **fields):
    """With a `reason`, its status has that one for Ready, about generation 1."""
    status = Status()
    if reason:
        ready = Condition(type="Ready", status=str(reason == "RolledOut"), reason=reason, last_transition_time="then")
        status = Status(observed_generation=1, conditions=[ready], target=RevisionSummary(revision=RECORDS[target].id))
    return views.Profile(
        **{"meta": Meta(name, f"{name}-uid", 1, generation, created), "spec": {}} | fields, status=status
    )


def stored(letter, rolled_out=0, replicas=1, record=None, course=None, **meta):
    """Accepted, and admitted unless its `course` says otherwise, in the order of the alphabet."""
    accepted = "abcdef".index(letter) + 1
    record = (record or RECORDS[letter])._replace(accepted=accepted, rolled_out=rolled_out, replicas=replicas)
    record = record._replace(course=course or record.course)
    record = record._replace(admitted=0 if record.course.awaits_proof else accepted)
    fields = child(f"schedop-p-{record.id}", **meta)
    return views.StoredRevision(**fields, accepted=accepted, record=record, claims=record.outline.claims)


def unreadable(letter):
    return replace(stored(letter), record=None, fault="cannot be read")


def deployment(letter, replicas=1, finished=True, **fields):
    pods = Counts(replicas, replicas, replicas, replicas) if finished else Counts(replicas + 1, 1, replicas, replicas)
    return views.Deployment(**child("schedop-p"), **running(letter), replicas=replicas, pods=pods, **fields)


def replica_set(letter, replicas=1, ready=None, **fields):
    ready = replicas if ready is None else ready
    pods = Counts(replicas, replicas, ready, ready)
    named = child(f"set-{letter}", BY_DEPLOYMENT)
    return views.ReplicaSet(**named, **running(letter), replicas=replicas, pods=pods, **fields)


def pod(letter, is_ready=True, age=1, **fields):
    named = child(f"schedop-p-pod-{letter}", created=NOW - age)
    return views.Pod(**named, **running(letter), is_ready=is_ready, **fields)


def config_map(letter, **fields):
    outline = RECORDS[letter].outline
    usual = child(outline.config_map) | {"contents": outline.config_map_contents, "is_immutable": True}
    return views.PlainChild(**usual | fields)


def plain(contents, **fields):
    return views.PlainChild(**child("schedop-p") | fields, contents=contents)


def led_by(letter, renewed_ago=1, **fields):
    holder = f"schedop-p-pod-{letter}_random" if letter else ""
    usual = {"holder": holder, "duration": 15, "renewed": NOW - renewed_ago, "acquired": NOW - 1000}
    return {"schedop-p": views.Lease(meta=Meta("schedop-p", "l"), **usual | fields)}


def scene(**changes):
    """Revision "a" at rest with one replica, and then the changes."""
    at_rest = Observed(
        profile=profile(),
        now=NOW,
        revisions=[stored("a", 1)],
        deployment=deployment("a"),
        config_maps=[config_map("a")],
        services=[plain(RECORDS["a"].outline.service_contents)],
        replica_sets=[replica_set("a")],
        pods=[pod("a")],
        leases=led_by("a"),
    )
    return replace(at_rest, **changes)


def rolling(**changes):
    """From "a" to "b", whose first Pod is not ready yet."""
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
