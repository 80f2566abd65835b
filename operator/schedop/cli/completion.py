"""`schedop completion`"""

import argparse

import shtab

from schedop.cli.commands import COMMANDS, build_parser
from schedop.problems.output import emit

_PATHS = ("FILE", "PROFILE", "PATH", "OLD", "NEW")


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


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if action.metavar in _PATHS:
            vars(action)["complete"] = shtab.FILE
        for subparser in action.choices.values() if isinstance(action.choices, dict) else ():
            _mark_paths(subparser)
