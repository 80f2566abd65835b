"""KubeSchedulerConfiguration v1: its fields, and the defaults and rules of its top level."""

import struct
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from schedop.gojson.decoding import Int32, Int64, Model, Number, omit_empty
from schedop.gojson.gotypes import SECOND, ValueDuration, nanoseconds
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range, one_of, repeats
from schedop.problems.text import show
from schedop.schedulers.kube_scheduler.extenders import Extender

GROUP = "kubescheduler.config.k8s.io"
API_VERSION = f"{GROUP}/v1"
KIND = "KubeSchedulerConfiguration"

_PROTOBUF = "application/vnd.kubernetes.protobuf"
_CONTENT_TYPES = [_PROTOBUF, "application/json", "application/yaml", "application/cbor"]
_FLOAT32_MAX = 3.4028234e38


def media_type(text: str) -> str:
    return text.partition(";")[0].strip().lower()


class ZeroMeansUnset(Model):
    def restore_defaults(self) -> None:
        for name, field in type(self).model_fields.items():
            if getattr(self, name) in ("", "0s", 0) and not isinstance(field.default, bool):
                setattr(self, name, field.default)


class LeaderElection(ZeroMeansUnset):
    leader_elect: bool = True
    lease_duration: ValueDuration = "15s"
    renew_deadline: ValueDuration = "10s"
    retry_period: ValueDuration = "2s"
    resource_lock: str = "leases"
    resource_name: str = "kube-scheduler"
    resource_namespace: str = "kube-system"

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        if not self.leader_elect:
            return
        yield from one_of(at / "resourceLock", self.resource_lock, ["leases"])
        texts = {"leaseDuration": self.lease_duration, "renewDeadline": self.renew_deadline}
        texts["retryPeriod"] = self.retry_period
        negative = [(name, text) for name, text in texts.items() if text.startswith("-")]
        for name, text in negative:
            yield error(Code.OUT_OF_RANGE, at / name, f"is {text}; use more than 0s")
        if negative:
            return
        lease, renew, retry = map(nanoseconds, texts.values())
        if lease <= renew:
            field = "leaseDuration" if "lease_duration" in self.model_fields_set else "renewDeadline"
            text = f"leaseDuration ({self.lease_duration}) must be longer than renewDeadline ({self.renew_deadline})"
            yield error(Code.CONFLICT, at / field, text)
        elif lease < SECOND:
            yield error(Code.CANNOT_SCHEDULE, at / "leaseDuration", "a Lease counts whole seconds; use 1s or more")
        if renew <= int(1.2 * retry):
            field = "renewDeadline" if "renew_deadline" in self.model_fields_set else "retryPeriod"
            text = (
                f"renewDeadline ({self.renew_deadline}) must be more than 1.2 times retryPeriod ({self.retry_period})"
            )
            yield error(Code.CANNOT_SCHEDULE, at / field, f"{text}, or the election never starts")


class ClientConnection(ZeroMeansUnset):
    kubeconfig: str = omit_empty("")
    accept_content_types: str = omit_empty("")
    content_type: str = _PROTOBUF
    qps: Annotated[Number, Field(ge=-_FLOAT32_MAX, le=_FLOAT32_MAX)] = 50
    burst: Int32 = 100

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from in_range(at / "burst", self.burst, 0)
        if self.content_type not in _CONTENT_TYPES:
            text = (
                f"is {show(self.content_type)}, which the scheduler cannot write; use {_PROTOBUF} or application/json"
            )
            yield error(Code.CANNOT_SCHEDULE, at / "contentType", text)
        accepted = {media_type(part) for part in self.accept_content_types.split(",")}
        if self.accept_content_types and not accepted & {*_CONTENT_TYPES[:3], "*/*", "application/*"}:
            text = f"is {show(self.accept_content_types)}, which the API server never sends; remove it"
            yield error(Code.CANNOT_SCHEDULE, at / "acceptContentTypes", text)


class PluginRef(Model):
    name: str = ""
    weight: Int32 = omit_empty(0)


class PluginSet(Model):
    enabled: list[PluginRef] = omit_empty([])
    disabled: list[PluginRef] = omit_empty([])


class PluginConfig(Model):
    name: str = ""
    args: Any = None


class Profile(Model):
    scheduler_name: str | None = None
    percentage_of_nodes_to_score: Int32 | None = None
    # The keys are extension points, which differ by release.
    plugins: dict[str, PluginSet] = omit_empty({})
    plugin_config: list[PluginConfig] = omit_empty([])


class Configuration(Model):
    api_version: str = ""
    kind: str = ""
    parallelism: Int32 = 16
    leader_election: LeaderElection = Field(default_factory=LeaderElection)
    client_connection: ClientConnection = Field(default_factory=ClientConnection)
    enable_profiling: bool = True
    enable_contention_profiling: bool | None = None
    percentage_of_nodes_to_score: Int32 = 0
    pod_initial_backoff_seconds: Int64 = 1
    pod_max_backoff_seconds: Int64 = 10
    delay_cache_until_active: bool = omit_empty(False)
    extenders: list[Extender] = omit_empty([])
    profiles: list[Profile] = omit_empty([])

    def apply_defaults(self, scheduler_name: str) -> None:
        connection = self.client_connection
        # Go holds qps in 32 bits, where a tiny number is zero.
        if not struct.unpack("f", struct.pack("f", connection.qps))[0]:
            connection.qps = 0
        written = set(self.leader_election.model_fields_set)
        self.leader_election.restore_defaults()
        self.leader_election.model_fields_set.intersection_update(written)
        connection.restore_defaults()
        if self.enable_contention_profiling is None:
            self.enable_contention_profiling = self.enable_profiling
        self.profiles = self.profiles or [Profile()]
        if len(self.profiles) == 1 and self.profiles[0].scheduler_name is None:
            self.profiles[0].scheduler_name = scheduler_name

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from in_range(at / "parallelism", self.parallelism, 1)
        yield from in_range(at / "percentageOfNodesToScore", self.percentage_of_nodes_to_score, 0, 100)
        initial, longest = self.pod_initial_backoff_seconds, self.pod_max_backoff_seconds
        yield from in_range(at / "podInitialBackoffSeconds", initial, 1)
        if longest < initial:
            wrote_max = "pod_max_backoff_seconds" in self.model_fields_set
            text = f"podMaxBackoffSeconds ({longest}) must be at least podInitialBackoffSeconds ({initial})"
            yield error(Code.CONFLICT, at / ("podMaxBackoffSeconds" if wrote_max else "podInitialBackoffSeconds"), text)
        yield from self.leader_election.problems(at / "leaderElection")
        yield from self.client_connection.problems(at / "clientConnection")
        named = []
        for index, profile in enumerate(self.profiles):
            here = at / "profiles" / index
            yield from in_range(here / "percentageOfNodesToScore", profile.percentage_of_nodes_to_score, 0, 100)
            if profile.scheduler_name:
                named.append((here / "schedulerName", profile.scheduler_name))
            else:
                yield error(Code.REQUIRED, here / "schedulerName", "is empty; each profile needs a name of its own")
        yield from repeats(named)
