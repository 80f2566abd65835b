"""Which real Pods a proof tries, and in which order. The memory is bounded, however many Pods there are."""

import heapq
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from schedop.gojson.values import Object
from schedop.kubeclient.oversized import OVERSIZED
from schedop.proof.copies import TrialPod, scheduling_fields, why_it_cannot_be_tried

# This is enough for about 11,000 usual Pods.
MOST_BYTES = 8 * 2**20
_BYTES_BESIDE_THE_BODY = 200
# A failed Pod is stored in an annotation, and an object's annotations may have 256 KiB in all.
_LARGEST_POD = 32 * 2**10
_MOST_WORKLOADS = 20_000
TOO_LARGE, TOO_MANY, NO_TIME = "that are too large", "beyond the number that a proof takes", "for lack of time"


class _Entry(NamedTuple):
    # The position in the order, negated, so that the heap's first entry is the Pod that would be tried last.
    position: int
    workload: int
    compressed: bytes


class LeftOut:
    """Counts the Pods that a proof has not judged, by the reason, with an example of each."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, reason: str, example: str = "", count: int = 1) -> None:
        self._counts[reason] += count
        self._examples.setdefault(reason, example)

    def update(self, other: "LeftOut") -> None:
        for reason, count in other._counts.items():
            self.add(reason, other._examples[reason], count)

    def phrases(self) -> Iterator[str]:
        for reason, count in (+self._counts).items():
            example = f", such as {self._examples[reason]}" if self._examples[reason] else ""
            yield f"{count:,} Pod{'s' if count > 1 else ''} {reason}{example}"


class Sample:
    """Orders the Pods to try.

    The first Pod of every workload comes first, then every second Pod, and the namespaces take turns.
    """

    def __init__(self, *, one_for_each_workload: bool = False) -> None:
        self._one_for_each_workload = one_for_each_workload
        self._entries: list[_Entry] = []
        self._bytes = 0
        # By the hash of a workload's name, which a tenant can make very long.
        self._replicas: Counter[int] = Counter()
        self._turns: dict[int, int] = {}
        self._workloads_in: Counter[str] = Counter()
        self.left_out = LeftOut()

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, pod: Object, scheduler_name: str) -> None:
        """Add a real Pod, whose copy is to name that scheduler."""
        name = f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
        if reason := TOO_LARGE if OVERSIZED in pod else why_it_cannot_be_tried(pod):
            self.left_out.add(reason, name)
            return
        tried = TrialPod(scheduling_fields(pod)).changed("spec", schedulerName=scheduler_name)
        text = msgspec.json.encode(tried.body)
        if len(text) > _LARGEST_POD:
            self.left_out.add(TOO_LARGE, name)
        elif hash(tried.workload) not in self._turns and len(self._turns) >= _MOST_WORKLOADS:
            self.left_out.add(TOO_MANY)
        else:
            self._keep(tried, text)

    def _keep(self, pod: TrialPod, text: bytes) -> None:
        workload = hash(pod.workload)
        if workload not in self._turns:
            self._turns[workload] = self._workloads_in[pod.namespace] * _MOST_WORKLOADS + len(self._turns)
            self._workloads_in[pod.namespace] += 1
        earlier_replicas = self._replicas[workload]
        self._replicas[workload] += 1
        if self._one_for_each_workload and earlier_replicas:
            return
        entry = _Entry(-(earlier_replicas * _MOST_WORKLOADS**2 + self._turns[workload]), workload, zlib.compress(text))
        heapq.heappush(self._entries, entry)
        self._bytes += len(entry.compressed) + _BYTES_BESIDE_THE_BODY
        while self._bytes > MOST_BYTES:
            self._bytes -= len(heapq.heappop(self._entries).compressed) + _BYTES_BESIDE_THE_BODY
            self.left_out.add(TOO_MANY)

    def in_order(self) -> Iterator[TrialPod]:
        return map(self._pod, sorted(self._entries, reverse=True))

    def take_the_place_of_a_replica(self, failed: TrialPod) -> TrialPod:
        """Let a Pod that failed earlier replace the Pod of the same name, or else another Pod of its workload.

        That Pod leaves the sample. If there is no such Pod, the failed Pod has to find room as a further Pod.
        """
        workload = hash(failed.workload)
        replicas = [entry for entry in self._entries if entry.workload == workload]
        namesakes = [entry for entry in replicas if self._pod(entry).name == failed.name]
        successors = replicas if self._replicas[workload] >= failed.replicas else []
        if not (namesakes or successors):
            return failed
        replaced = min(namesakes or successors)
        self._entries.remove(replaced)
        return failed._replace(replaces=self._pod(replaced).body)

    def _pod(self, entry: _Entry) -> TrialPod:
        body = msgspec.json.decode(zlib.decompress(entry.compressed))
        return TrialPod(body, self._replicas[entry.workload], body if body["spec"].get("nodeName") else None)
