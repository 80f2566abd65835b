"""The scheduler profiles that one simulation runs: for each of the config's profiles, one for each kind of question."""

from schedop.gojson.values import Object
from schedop.replay.config import ALL_NODES, PREEMPTION, SimulatedConfig, SimulatedProfile
from schedop.replay.markers import CHECKING_MARKERS
from schedop.schedulers.base import PluginStep

# What a question runs, apart from a single plugin: the whole profile, or the whole profile with preemption.
WHOLE, PREEMPTING = "whole", "preempting"
FOR_CHECKING_PODS, FOR_NOMINATED_PODS = "checking", "nominated"
_PREEMPTING_STAGES = {"postFilter": [PluginStep(PREEMPTION)]}
# With fewer candidates, the scheduler would start at a random node.
_ALL_CANDIDATES = {PREEMPTION: {"minCandidateNodesPercentage": ALL_NODES}}


class Profiles:
    def __init__(self, config: SimulatedConfig) -> None:
        self._profiles: list[SimulatedProfile] = []
        for profile in config.profiles_by_name.values():
            self._profiles += [] if profile in self._profiles else [profile]

    def name_of(self, profile: SimulatedProfile, what: str = WHOLE) -> str:
        return f"{self._profiles.index(profile)}-{what}"

    def written(self, factor: int, *, only_places: bool, explains: bool) -> list[Object]:
        """Return the profiles for the scheduler's config file. Each profile makes the scheduler's start slower."""
        if only_places:
            return [profile.as_profile(self.name_of(profile), factor) for profile in self._profiles]
        by_name = {
            FOR_CHECKING_PODS: CHECKING_MARKERS,
            FOR_NOMINATED_PODS: SimulatedProfile(_PREEMPTING_STAGES, {}, ALL_NODES),
        }
        for given in self._profiles:
            # A sample of the nodes would start where the last Pod's sample ended,
            # and the number of checking Pods varies.
            profile = given._replace(percentage_of_nodes=ALL_NODES)
            by_name[self.name_of(given)] = profile
            filters = {point: steps for point, steps in profile.stages.items() if point in ("preFilter", "filter")}
            preempting = profile._replace(stages=filters | _PREEMPTING_STAGES, args={**profile.args, **_ALL_CANDIDATES})
            by_name[self.name_of(given, PREEMPTING)] = preempting
            # The scheduler logs no result by node, so each filter plugin gets a profile of its own.
            for step in filters.get("filter", ()) if explains else ():
                own = {point: [step] for point, steps in filters.items() if step in steps}
                by_name[self.name_of(given, step.plugin)] = profile._replace(stages=own)
        return [profile.as_profile(name, factor) for name, profile in by_name.items()]
