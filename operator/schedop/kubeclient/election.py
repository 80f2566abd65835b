"""The rules of an election on a Lease. Times are on the candidate's own clock, so clocks need not agree."""

from schedop.gojson.values import Object

DURATION = 20
# A leader stops this long after the start of its last renewal that worked, well before a standby may take over.
DEADLINE = 15


class Election:
    def __init__(self, identity: str) -> None:
        self.identity = identity
        self.held_until = 0.0
        self._spec: Object = {}
        self._unchanged_since = 0.0

    def see(self, spec: Object, now: float) -> None:
        """Note the Lease's latest spec. An empty spec means that there is no Lease."""
        if spec != self._spec:
            self._spec, self._unchanged_since = spec, now
        if self._is_anothers:
            self.resign()

    def seconds_until_open(self, now: float) -> float:
        if not self._is_anothers:
            return 0
        duration: int = self._spec.get("leaseDurationSeconds", DURATION)
        return max(self._unchanged_since + duration - now, 0)

    def bid(self, timestamp: str) -> Object:
        """Return the spec that acquires or renews the Lease."""
        spec: Object = self._spec | {"leaseDurationSeconds": DURATION, "renewTime": timestamp}
        if spec.get("holderIdentity") != self.identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self.identity, "acquireTime": timestamp, "leaseTransitions": transitions}
        return spec

    def win(self, bid_at: float) -> None:
        self.held_until = bid_at + DEADLINE

    def resign(self) -> None:
        self.held_until = 0

    @property
    def _is_anothers(self) -> bool:
        return self._spec.get("holderIdentity", "") not in ("", self.identity)
