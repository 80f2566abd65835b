"""The option -o. Each of its values means the same in every command that has that value."""

import argparse
import json

from schedop.gojson.values import Object
from schedop.gojson.yaml_writer import to_yaml, to_yaml_stream
from schedop.problems.output import emit, say

_MEANINGS = {
    "text": "text for people",
    "json": "json for programs",
    "yaml": "yaml for the same data as json",
    "markdown": "markdown for a comment on a pull request",
    "commands": "commands for a shell",
    "github": "github for annotations in GitHub Actions",
}
DATA_FORMATS = ("json", "yaml")


def add_output(parser: argparse.ArgumentParser, default: str, *others: str) -> None:
    formats = [default, *others]
    # A command whose default is YAML prints objects.
    meanings = _MEANINGS | {"yaml": "yaml for kubectl"} if default == "yaml" else _MEANINGS
    listed = ", ".join(meanings[name] for name in formats)
    parser.add_argument("-o", "--output", choices=formats, default=default, help=f"{listed} (default: {default})")


def emit_data(form: str, json_text: str) -> None:
    emit(json_text if form == "json" else to_yaml(json.loads(json_text)))


def emit_objects(form: str, objects: list[Object], *, sort_keys: bool = False) -> None:
    """Print objects for kubectl. In JSON, several objects become a List."""
    if form == "yaml":
        emit(to_yaml_stream(objects, sort_keys=sort_keys))
        return
    whole = objects[0] if len(objects) == 1 else {"apiVersion": "v1", "kind": "List", "items": objects}
    emit(json.dumps(whole, indent=2, sort_keys=sort_keys) + "\n")


def annotate(level: str, text: str, **properties: object) -> None:
    """Print an annotation for GitHub Actions. Standard input is not a file, so its annotation has no position."""
    if properties.get("file") == "-":
        properties = {key: value for key, value in properties.items() if key not in ("file", "line", "col")}
    listed = ",".join(f"{key}={_escaped(str(value), '%:,')}" for key, value in properties.items())
    say(f"::{level} {listed}::{_escaped(text)}" if listed else f"::{level}::{_escaped(text)}")


def _escaped(text: str, special: str = "%") -> str:
    return text.translate({ord(character): f"%{ord(character):02X}" for character in f"{special}\r\n"})
