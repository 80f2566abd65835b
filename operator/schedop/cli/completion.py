"""`schedop completion`"""

import argparse
import sys

import shtab

from schedop.cli.commands import COMMANDS, build_parser, module_of
from schedop.problems.output import emit

_PATHS = ("FILE", "PROFILE", "PATH", "OLD", "NEW")
# The last line tells kubectl whether the shell may also offer file names.
_FILES, _NO_FILES = ":0", ":4"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.epilog = (
        "For bash, add `source <(schedop completion bash)` to ~/.bashrc. For zsh, save the script as _schedop in a "
        "folder of $fpath. For fish, save the script as ~/.config/fish/completions/schedop.fish."
    )


def run(options: argparse.Namespace) -> int:
    parser = build_parser("schedop", COMMANDS)
    _mark_paths(parser)
    emit(shtab.complete(parser, options.shell) + "\n")
    return 0


def complete_for_kubectl() -> None:
    """Print the choices for the last argument. kubectl runs this as `kubectl_complete-schedop`."""
    *before, typed = sys.argv[1:] or [""]
    choices = _choices_after(before, typed)
    matches = [choice for choice in choices if choice.startswith(typed)]
    emit("".join(f"{line}\n" for line in (*matches, _NO_FILES if choices else _FILES)))


def _choices_after(before: list[str], typed: str) -> list[str]:
    if not before:
        return list(COMMANDS)
    if before[0] not in COMMANDS:
        return []
    parser = argparse.ArgumentParser()
    module_of(before[0]).add_arguments(parser)
    options = parser._option_string_actions
    if typed.startswith("-"):
        return [name for name in options if name.startswith("--")]
    return list(options[before[-1]].choices or ()) if before[-1] in options else []


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if action.metavar in _PATHS:
            vars(action)["complete"] = shtab.FILE
        for subparser in action.choices.values() if isinstance(action.choices, dict) else ():
            _mark_paths(subparser)
