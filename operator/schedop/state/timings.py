"""How long the operator waits for things."""

from typing import NamedTuple, Self


class Timings(NamedTuple):
    """The operator's waiting times, in seconds."""

    # A Pod is stuck once it has had an error, or no answer from its scheduler, for this long.
    stuck_after: float = 60
    # A new revision is rolled back once it has been crashing for this long. A single crash is over sooner.
    crashing_for: float = 30
    # For this long after its rollout, a revision can be rolled back automatically.
    rollback_window: float = 15 * 60
    # Up to Kubernetes 1.30, a scheduler turns ready before it has read the cluster, so its first answer can be slow.
    first_trial_answer: float = 60
    trial_answer: float = 15
    trial_start: float = 120
    # A trial that has run for this long without calling the proxy is taken to be cut off from the proxy.
    proxy_contact: float = 20
    # A proof stops trying further Pods after this long.
    proof: float = 120
    canary_answer: float = 30
    # A scheduler that has bound a Pod within this time counts as working, even if it places no Pod on trial.
    bound_lately: float = 300
    # How often the pending Pods are looked through for stuck Pods.
    scan_interval: float = 2
    # A sidecar without a readiness probe may need this long before it listens.
    sidecar_start: float = 20
    # A trial whose result changed nothing is repeated after the first delay, which then doubles up to the longest.
    first_proof_delay: float = 10
    longest_trial_delay: float = 600

    @classmethod
    def stuck_after_seconds(cls, seconds: float) -> Self:
        """Return the default timings, with the waits that decide a rollback scaled to `seconds`."""
        return cls(stuck_after=seconds, crashing_for=seconds / 2, canary_answer=seconds / 2, bound_lately=5 * seconds)
