"""The `schedop` command. Each subcommand is imported only when it runs, so the offline ones start fast."""

import argparse
import difflib
import gc
import os
import sys
import traceback

from schedop.cli.commands import COMMANDS, build_parser, module_of
from schedop.problems.errors import ControlPlaneError, InputError
from schedop.problems.output import warn


def main() -> int:
    # A short command ends before its garbage matters, and the collector's passes cost a tenth of its time.
    gc.set_threshold(20_000)
    if os.path.expanduser("~") == "~":  # A container's user may have no home, and the Kubernetes client needs one.
        os.environ["HOME"] = "/"
    if os.environ.get("PYTHONUNBUFFERED"):
        # Unbuffered, Python drops the rest of a long write to a pipe if the process is stopped in that write.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    is_plugin = os.path.basename(sys.argv[0]).startswith("kubectl-")
    try:
        code = dispatch(sys.argv[1:], "kubectl schedop" if is_plugin else "schedop")
    except Exception:  # Python would exit with 1, which several commands use for an answer.
        warn(*traceback.format_exc().splitlines(), "schedop: this is an internal error; please report it")
        code = 2
    gc.freeze()  # Freezing skips the last garbage collection, at exit.
    return code


def _unknown_command(name: str) -> str:
    likely = difflib.get_close_matches(name, COMMANDS, 1)
    return f"there is no command {name!r}; " + (f"did you mean {likely[0]}?" if likely else "--help lists the commands")


def dispatch(arguments: list[str], program: str = "schedop") -> int:
    name = arguments[0] if arguments else ""
    parser = build_parser(program, [name] if name in COMMANDS else [])
    if name in ("", "help"):
        parser.print_help(sys.stdout if name else sys.stderr)
        return 0 if name else 2
    if name not in COMMANDS and not name.startswith("-"):
        parser.error(_unknown_command(name))
    # What follows `--` in `migrate` is the old scheduler's command line.
    split = arguments.index("--") if arguments[:1] == ["migrate"] and "--" in arguments else len(arguments)
    return _run(parser, arguments[:split], arguments[split + 1 :])


def _run(parser: argparse.ArgumentParser, arguments: list[str], rest: list[str]) -> int:
    try:
        options = parser.parse_args(arguments, argparse.Namespace(rest=rest))
        code: int = module_of(options.command).run(options)
        sys.stdout.flush()
    except InputError as failure:
        warn(f"schedop: {failure.args[0]}", *failure.args[1:])
        return 2
    except ControlPlaneError as failure:
        warn(*f"schedop: {failure}".splitlines())
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As under `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as failure:  # Such as a full disk under standard output.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        warn(f"schedop: {failure}")
        return 2
    return code
