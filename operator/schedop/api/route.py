"""`spec.route`: which new Pods a profile's scheduler gets without their asking."""

from typing import Annotated

from pydantic import Field

from schedop.gojson.decoding import Int32, Model, described
from schedop.gojson.values import Object


class LabelRequirement(Model):
    key: str = described("", "A label's key.")
    operator: str = described("", "In, NotIn, Exists or DoesNotExist.")
    values: list[str] = described([], "For In and NotIn.")


class LabelSelector(Model):
    match_labels: dict[str, str] = described({}, "Labels that must all be there, with these values.")
    match_expressions: list[LabelRequirement] = described([], "Requirements that must all hold.")


class Route(Model):
    namespace_selector: LabelSelector = Field(
        default_factory=LabelSelector, description="By the namespace's labels. Default: all but the system's."
    )
    pod_selector: LabelSelector = Field(default_factory=LabelSelector, description="By the Pod's labels. Default: all.")
    percent: Annotated[Int32, Field(json_schema_extra={"minimum": 0})] = described(
        100, "The share of the selected workloads, from 0 to 100. Raising it only adds workloads. Default: 100."
    )
    scheduler_name: str = described("", "Where to send them. Needed only if the profile serves several names.")

    def as_written(self) -> Object:
        """Return the route as a user would write it, without defaults."""
        return self.model_dump(by_alias=True, exclude_defaults=True, include=set(Route.model_fields))
