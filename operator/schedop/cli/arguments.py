"""Options that behave as kubectl's do."""

import argparse
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from schedop.problems.codes import RISKS
from schedop.problems.output import warn


class LastOneCounts(argparse.Action):
    """Stores an option's value, and says so if that replaces an earlier value."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("given_options", set())
        if option and self.dest in given and getattr(namespace, self.dest) != values:
            warn(f"note: {self.option_strings[-1]} was given more than once, and only its last value counts")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


def add_accepted_risks(parser: argparse.ArgumentParser) -> None:
    codes = [str(code) for code in RISKS]
    parser.add_argument(
        "--ignore-warnings",
        action="extend",
        type=comma_separated(one_of(codes)),
        default=[],
        metavar="CODES",
        help=f"accept these risks, and list them in the profile's ignoreWarnings: {', '.join(codes)}",
    )


def comma_separated(parse: Callable[[str], Any] = str) -> Callable[[str], list[Any]]:
    """Return an argument type for `action="extend"`, so that an option may be repeated or hold a list."""
    return lambda text: [parse(word.strip()) for word in text.split(",")]


def one_of(choices: Collection[str]) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"invalid choice: {text!r} (choose from {', '.join(choices)})")
        return text

    return parse


def add_files_argument(parser: argparse.ArgumentParser, metavar: str, help_text: str) -> None:
    """Take files by position or by -f. Both fill `options.files`."""
    parser.add_argument("files", nargs="*", action=_AddFiles, metavar=metavar, help=help_text)
    parser.add_argument(
        "-f",
        "--filename",
        dest="files",
        action=_AddFiles,
        metavar=metavar,
        help="another way to give a file; may be repeated",
    )
    parser.set_defaults(files=[])


class _AddFiles(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, option: str | None = None
    ) -> None:
        if option is None:
            added: Sequence[str] = values
        else:
            added = [values] if Path(values).exists() else values.split(",")
        namespace.files = [*namespace.files, *added]
