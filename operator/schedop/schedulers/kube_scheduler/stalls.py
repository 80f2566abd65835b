"""Values that the scheduler accepts and then stalls on, mostly where no trial would show it.

The bounds are wide, so that what real clusters use passes: single-node OpenShift's 270s, 240s and 60s, Stork's 5m.
"""

from collections.abc import Iterator
from typing import NamedTuple

from schedop.gojson.gotypes import nanoseconds
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error
from schedop.problems.text import show
from schedop.schedulers.kube_scheduler.args.placement import PREFERRED, NodeAffinityArgs
from schedop.schedulers.kube_scheduler.config import ClientConnection, Configuration, media_type
from schedop.schedulers.kube_scheduler.profile import BuiltProfile

_LEAST_QPS = 1
_LONGEST_FIRST_BACKOFF = 300
# From this minor, a client that may not speak CBOR falls back to JSON.
_CBOR_FALLS_BACK = 32


class _Bound(NamedTuple):
    limit: str
    consequence: str


def stall_problems(config: Configuration, profiles: list[BuiltProfile], at: FieldPath, minor: int) -> Iterator[Problem]:
    yield from _election(config, at / "leaderElection")
    yield from _connection(config.client_connection, at / "clientConnection", minor)
    if config.pod_initial_backoff_seconds > _LONGEST_FIRST_BACKOFF:
        text = "a Pod that misses once, or preempts another, would wait that long"
        text = f"is {config.pod_initial_backoff_seconds}: {text}; use {_LONGEST_FIRST_BACKOFF} or less"
        yield error(Code.STALLS, at / "podInitialBackoffSeconds", text)
    for index, extender in enumerate(config.extenders):
        if extender.filter_verb or extender.prioritize_verb or extender.preempt_verb or extender.bind_verb:
            yield from _timeout(at / "extenders" / index / "httpTimeout", extender.http_timeout)
    for built in profiles:
        yield from _preferences(built)


def _election(config: Configuration, at: FieldPath) -> Iterator[Problem]:
    election = config.leader_election
    if not election.leader_elect:
        return
    yield from _at_most(
        at / "leaseDuration", election.lease_duration, _Bound("5m", "a lost leader would stop scheduling for that long")
    )
    yield from _at_least(
        at / "renewDeadline", election.renew_deadline, _Bound("1s", "one slow request would make the leader exit")
    )
    retry_at, retry = at / "retryPeriod", election.retry_period
    yield from _at_most(retry_at, retry, _Bound("1m", "each hand-over would take up to twice as long"))
    yield from _at_least(retry_at, retry, _Bound("50ms", "the election would flood the API server"))


def _connection(connection: ClientConnection, at: FieldPath, minor: int) -> Iterator[Problem]:
    if 0 < connection.qps < _LEAST_QPS:
        text = f"is {show(connection.qps)}: once the burst is spent, each Pod would wait for its turn to be bound"
        yield error(Code.STALLS, at / "qps", f"{text}; use {_LEAST_QPS} or more")
    remedy = "use application/vnd.kubernetes.protobuf or application/json"
    accepted = [media_type(part) for part in connection.accept_content_types.split(",")]
    if "application/yaml" in accepted:
        yield error(
            Code.STALLS, at / "acceptContentTypes", f"has YAML, which the API server cannot use for a watch; {remedy}"
        )
    if connection.content_type == "application/yaml" and not connection.accept_content_types:
        yield error(Code.STALLS, at / "contentType", f"is YAML, which the API server cannot use for a watch; {remedy}")
    if connection.content_type == "application/cbor" and minor < _CBOR_FALLS_BACK:
        yield error(Code.STALLS, at / "contentType", f"is CBOR, which 1.{minor} cannot write; {remedy}")


def _preferences(built: BuiltProfile) -> Iterator[Problem]:
    args = built.args.get("NodeAffinity")
    if not (isinstance(args, NodeAffinityArgs) and args.added_affinity and built.plugins.runs("NodeAffinity", "score")):
        return
    for index, preference in enumerate(args.added_affinity.preferred):
        if preference.weight < 0:
            at = built.args_at["NodeAffinity"] / "addedAffinity" / PREFERRED / index / "weight"
            text = "a negative score fails the Pod; use 1 to 100, with NotIn for the nodes to avoid"
            yield error(Code.STALLS, at, f"is {preference.weight}: {text}")


def _timeout(at: FieldPath, timeout: str) -> Iterator[Problem]:
    consequence = "one call that hangs would hold up every other Pod"
    if timeout.startswith("-"):
        yield error(Code.STALLS, at, f"is {timeout}, which means no limit: {consequence}; use 5s, for example")
    yield from _at_most(at, timeout, _Bound("5m", consequence))
    yield from _at_least(at, timeout, _Bound("10ms", "hardly any call would finish in time"))


def _at_most(at: FieldPath, duration: str, bound: _Bound) -> Iterator[Problem]:
    if nanoseconds(duration) > nanoseconds(bound.limit):
        yield error(Code.STALLS, at, f"is {duration}: {bound.consequence}; use {bound.limit} or less")


def _at_least(at: FieldPath, duration: str, bound: _Bound) -> Iterator[Problem]:
    if 0 < nanoseconds(duration) < nanoseconds(bound.limit):
        yield error(Code.STALLS, at, f"is {duration}: {bound.consequence}; use {bound.limit} or more")
