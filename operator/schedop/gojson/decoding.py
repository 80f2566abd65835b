"""Decodes JSON into models as Go's strict decoder would, but goes on after a mistake."""

import copy
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from schedop.gojson.values import Object, dig, whole_numbers
from schedop.problems.codes import Code
from schedop.problems.problem import FieldPath, Problem, error
from schedop.problems.text import SECRET_KEY, show

Int32 = Annotated[int, Field(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, Field(ge=-(2**63), le=2**63 - 1)]
# 50 and 50.0 must render alike, or a spelled-out default would roll the scheduler.
Number = Annotated[float, PlainSerializer(whole_numbers)]


class Model(BaseModel):
    """The base of all decoded models.

    Every field has a default, so that the rest of a value with a mistake can still be checked.
    """

    model_config = ConfigDict(alias_generator=to_camel, strict=True, extra="forbid", defer_build=True)

    def render(self) -> Object:
        return self.model_dump(by_alias=True, exclude_none=True)


M = TypeVar("M", bound=Model)
T = TypeVar("T")


def omit_empty(zero: T, alias: str | None = None) -> T:
    """Declare a field that is not rendered while it is empty, like Go's `omitempty`."""
    default: dict[str, Any] = {"default_factory": type(zero)} if isinstance(zero, list | dict) else {"default": zero}
    field: T = Field(**default, alias=alias, exclude_if=lambda value: not value)
    return field


def described(default: T, description: str) -> T:
    field: T = Field(default, description=description)
    return field


# For each of pydantic's errors: the expected type in words, and the zero value that Go would leave in the field.
_WANTED: dict[str, tuple[str, Any]] = {
    "model_type": ("a map", {}),
    "dict_type": ("a map", {}),
    "list_type": ("a list", []),
    "string_type": ("a string", ""),
    "string_unicode": ("valid Unicode text", ""),
    "int_type": ("a whole number", 0),
    "float_type": ("a number", 0),
    "bool_type": ("true or false", False),
}


def decode(model: type[M], value: Any, at: FieldPath, *, any_case: bool = False) -> tuple[M, list[Problem]]:
    """Decode the usable part of `value`, and return a problem for each part that was left out.

    With `any_case`, a key matches a field whatever its case, as in Go's loose decoder.
    """
    if any_case:
        spellings: dict[FieldPath, str] = {}
        decoded, found = decode(model, _recased(model, value, at, spellings), at)
        return decoded, [problem._replace(field=_as_written(problem.field, spellings)) for problem in found]
    if not isinstance(value, dict):
        wrong = [] if value is None else [error(Code.WRONG_TYPE, at, f"is {_shown(at, value)}; use a map")]
        return model.model_validate({}), wrong
    try:
        return model.model_validate(value), []
    except ValidationError as failure:
        mistakes = failure.errors(include_url=False)

    usable = copy.deepcopy(value)
    problems: list[Problem] = []
    for mistake in mistakes:
        *parents, last = mistake["loc"]
        parent = dig(usable, *parents)
        # Go reads null as "not set" in a field, and as the zero value in a list or map.
        is_null = mistake["input"] is None and mistake["type"] in (*_WANTED, "value_error")
        if isinstance(parent, list) or (is_null and mistake["type"] in _WANTED and not _model_at(model, parents)):
            parent[last] = _WANTED.get(mistake["type"], ("", 0))[1]
        else:
            del parent[last]
        if not is_null:
            problems.append(_problem(model, mistake, FieldPath((*at, *mistake["loc"]))))
    return model.model_validate(usable), problems


def recased(model: type[Model], value: Any) -> Any:
    """Return `value` with its keys in the case of the model's fields."""
    return _recased(model, value, FieldPath(), {})


def _recased(annotation: Any, value: Any, at: FieldPath, spellings: dict[FieldPath, str]) -> Any:
    annotation = next(_without_none(annotation))
    if isinstance(value, list) and get_args(annotation):
        return [_recased(get_args(annotation)[-1], item, at / index, spellings) for index, item in enumerate(value)]
    if not (isinstance(value, dict) and _is_model(annotation)):
        return value
    fields = _fields(annotation)
    proper = {name.lower(): name for name in fields if name not in value}
    renamed: dict[str, str] = {key: proper.get(key.lower()) or key for key in value}
    spellings.update({at / name: key for key, name in renamed.items()})
    return {name: _recased(fields.get(name), value[key], at / name, spellings) for key, name in renamed.items()}


def _as_written(path: FieldPath, spellings: dict[FieldPath, str]) -> FieldPath:
    return FieldPath(spellings.get(FieldPath(path[: n + 1]), step) for n, step in enumerate(path))


def _shown(at: FieldPath, value: Any) -> str:
    """Show a value in a message, unless the path suggests a credential."""
    hidden = isinstance(value, str | int) and any(SECRET_KEY.search(str(step)) for step in at)
    return "a value of another type" if hidden else show(value)


def _problem(model: type[Model], mistake: ErrorDetails, at: FieldPath) -> Problem:
    kind, value = mistake["type"], _shown(at, mistake["input"])
    if kind == "extra_forbidden":
        known = _fields(_model_at(model, list(mistake["loc"][:-1])) or model)
        return error(Code.UNKNOWN_FIELD, at, "unknown field", (str(at[-1]), known))
    if kind == "value_error":
        return error(Code.WRONG_TYPE, at, f"is {value}; {mistake['ctx']['error']}")
    if kind == "null_refused":
        return error(Code.WRONG_TYPE, at, f"is empty; {mistake['msg']}, or remove the field")
    if kind in _WANTED:
        quote = " (in quotes)" if kind == "string_type" and isinstance(mistake["input"], int | float) else ""
        return error(Code.WRONG_TYPE, at, f"is {value}; use {_WANTED[kind][0]}{quote}")
    return error(Code.OUT_OF_RANGE, at, f"is {value}; {mistake['msg'].replace('Input should be', 'use a number')}")


@cache
def _fields(model: type[Model]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


def _model_at(model: type[Model], path: list[str | int]) -> type[Model] | None:
    """Return the model that decodes the map at `path`, or None for a free-form map."""
    annotation: Any = model
    for step in path:
        if _is_model(annotation):
            annotation = _fields(annotation).get(str(step))
        else:
            annotation = next(reversed(get_args(annotation)), None)  # a list's items or a map's values
        annotation = next(_without_none(annotation))
    return annotation if _is_model(annotation) else None


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Model)


def _without_none(annotation: Any) -> Iterator[Any]:
    choices = get_args(annotation)
    yield from (choice for choice in choices if choice is not type(None)) if type(None) in choices else [annotation]
