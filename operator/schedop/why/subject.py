"""One Pod that is asked about, with the cluster and the config that judge the Pod."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from schedop.replay.config import SimulatedConfig, SimulatedProfile
from schedop.replay.state import ClusterState
from schedop.snapshot.objects import Pod

T = TypeVar("T")


@dataclass
class Subject:
    pod: Pod
    cluster: ClusterState
    config: SimulatedConfig
    # Whether `config` is known to serve the Pod's scheduler name, or the user chose that config.
    is_served: bool = True
    # Whether the user chose the config, so that the Pod's own status is about another config.
    is_hypothetical: bool = False
    _computed: dict[Callable[["Subject"], Any], Any] = field(default_factory=dict, init=False)

    @property
    def profile(self) -> SimulatedProfile:
        name = self.config.scheduler_name_for(self.pod, self.cluster.namespace_labels[self.pod.namespace])
        return self.config.profiles_by_name.get(name) or self.config.main_profile

    def once(self, compute: Callable[["Subject"], T]) -> T:
        """Return something that is the same for all nodes, and compute it only on the first call."""
        if compute not in self._computed:
            self._computed[compute] = compute(self)
        return cast(T, self._computed[compute])
