"""The latest changes of a profile's route. A route is not part of a revision, since a change of it rolls no Pod."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from schedop.api import names

# On a ControllerRevision.
ROUTE_LOG_ANNOTATION = f"{names.GROUP}/route-log"
MOST_ROUTE_CHANGES = 20


class RouteChange(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    at: int
    generation: int
    manager: str
    change: str
    # The id of the revision that was the target then.
    revision: str
    # The edit changed nothing else that a revision stores.
    is_alone: bool


class RouteLog(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    # The oldest is first.
    changes: tuple[RouteChange, ...] = Field(min_length=1)
    # `spec.route` after and before the last change. None stands for no route.
    route: dict[str, Any] | None
    previous: dict[str, Any] | None
