"""NodeAffinity, InterPodAffinity and PodTopologySpread."""

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field

from schedop.gojson.decoding import Int32, Model, omit_empty
from schedop.gojson.gotypes import is_integer, label_key, label_value
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error, in_range, one_of, repeats, warning
from schedop.problems.text import show
from schedop.schedulers.kube_scheduler.plugin import Build, PluginArgs

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Requirement(Model):
    key: str = ""
    operator: str = ""
    values: list[str] = omit_empty([])

    def label_problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from label_key(at / "key", self.key)
        yield from one_of(at / "operator", self.operator, ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
        if self.operator in ("In", "NotIn") and not self.values:
            yield error(Code.REQUIRED, at / "values", f"{self.operator} needs at least one value")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            yield error(Code.CONFLICT, at / "values", f"{self.operator} takes no values")
        if self.operator in ("Gt", "Lt") and not (len(self.values) == 1 and is_integer(self.values[0])):
            yield error(Code.INVALID_VALUE, at / "values", f"{self.operator} needs exactly one whole number, in quotes")
        for index, value in enumerate(self.values):
            yield from label_value(at / "values" / index, value)

    def field_problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from one_of(at / "operator", self.operator, ["In", "NotIn"])
        if len(self.values) != 1:
            yield error(Code.INVALID_VALUE, at / "values", f"has {len(self.values)} values; use exactly one")
        if self.key != "metadata.name":
            yield warning(Code.IGNORED, at / "key", f"is {show(self.key)}; only metadata.name is ever set")


class Term(Model):
    match_expressions: list[Requirement] = omit_empty([])
    match_fields: list[Requirement] = omit_empty([])

    @property
    def is_empty(self) -> bool:
        return not self.match_expressions and not self.match_fields

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        for index, requirement in enumerate(self.match_expressions):
            yield from requirement.label_problems(at / "matchExpressions" / index)
        for index, requirement in enumerate(self.match_fields):
            yield from requirement.field_problems(at / "matchFields" / index)


class NodeSelector(Model):
    node_selector_terms: list[Term] = []


class Preference(Model):
    weight: Int32 = 0
    preference: Term = Field(default_factory=Term)


class Affinity(Model):
    required: NodeSelector | None = Field(None, alias="requiredDuringSchedulingIgnoredDuringExecution")
    preferred: list[Preference] = omit_empty([], alias=PREFERRED)


class NodeAffinityArgs(PluginArgs):
    added_affinity: Affinity | None = None

    checked_when_unused: ClassVar[bool] = True

    @property
    def matches_no_node(self) -> bool:
        required = self.added_affinity and self.added_affinity.required
        return bool(required and all(term.is_empty for term in required.node_selector_terms))

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        if self.added_affinity is None:
            return
        at /= "addedAffinity"
        required = self.added_affinity.required
        for index, term in enumerate(required.node_selector_terms if required else []):
            yield from term.problems(at / REQUIRED / "nodeSelectorTerms" / index)
        for index, preference in enumerate(self.added_affinity.preferred):
            if preference.weight:
                yield from preference.preference.problems(at / PREFERRED / index / "preference")
            else:
                yield warning(Code.IGNORED, at / PREFERRED / index / "weight", "a term without a weight is skipped")


class InterPodAffinityArgs(PluginArgs):
    hard_pod_affinity_weight: Int32 = 1
    ignore_preferred_terms_of_existing_pods: bool = False

    checked_when_unused: ClassVar[bool] = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from in_range(at / "hardPodAffinityWeight", self.hard_pod_affinity_weight, 0, 100)


class Constraint(Model):
    max_skew: Int32 = 0
    topology_key: str = ""
    when_unsatisfiable: str = ""
    label_selector: Any = None
    min_domains: Int32 | None = None
    node_affinity_policy: str | None = None
    node_taints_policy: str | None = None
    match_label_keys: list[str] = omit_empty([])

    def problems(self, at: FieldPath) -> Iterator[Problem]:
        yield from in_range(at / "maxSkew", self.max_skew, 1)
        yield from label_key(at / "topologyKey", self.topology_key)
        yield from one_of(at / "whenUnsatisfiable", self.when_unsatisfiable, ["DoNotSchedule", "ScheduleAnyway"])
        if self.label_selector is not None:
            yield error(Code.CONFLICT, at / "labelSelector", "is worked out for each Pod; remove it")
        for name, policy in (
            ("nodeAffinityPolicy", self.node_affinity_policy),
            ("nodeTaintsPolicy", self.node_taints_policy),
        ):
            if policy not in (None, "Honor", "Ignore"):
                yield warning(Code.REPLACED, at / name, f"is {show(policy)}, which acts as Ignore; use Honor or Ignore")


class PodTopologySpreadArgs(PluginArgs):
    defaulting_type: str = "System"
    default_constraints: list[Constraint] = omit_empty([])

    checked_when_unused: ClassVar[bool] = True

    def problems(self, at: FieldPath, build: Build) -> Iterator[Problem]:
        yield from one_of(at / "defaultingType", self.defaulting_type or "System", ["System", "List"])
        if self.defaulting_type in ("", "System") and self.default_constraints:
            yield error(Code.CONFLICT, at / "defaultingType", "is System, which allows no defaultConstraints; use List")
        constraints = [
            (at / "defaultConstraints" / i, constraint) for i, constraint in enumerate(self.default_constraints)
        ]
        for here, constraint in constraints:
            yield from constraint.problems(here)
        yield from repeats(
            (here, f"{constraint.topology_key} with {constraint.when_unsatisfiable}")
            for here, constraint in constraints
        )

    def apply_defaults(self, build: Build) -> None:
        self.defaulting_type = self.defaulting_type or "System"
