"""The `schedop` command. Each subcommand is imported only when it runs, so the offline ones start fast."""

import argparse
import gc
import os
import sys
from importlib import import_module

from schedop import __version__
from schedop.problems.errors import ControlPlaneError, InputError
from schedop.problems.output import warn

COMMANDS = {
    "validate": "check SchedulerProfiles and scheduler configs, without a cluster",
    "render": "print the objects that the operator would write",
    "explain": "show which plugins run where, with their weights and args",
    "diff": "show the effective difference between two files, two versions, or a file and the cluster",
    "schema": "print a JSON Schema for editors",
    "migrate": "turn an existing scheduler set-up into a SchedulerProfile",
    "adopt": "take over a running, hand-written scheduler",
    "manifests": "print the objects that install the operator",
    "status": "show profiles' problems, rollouts, leaders and pending Pods",
    "history": "list a profile's revisions, with who changed what and what became of it",
    "rollback": "give a profile the spec of an earlier revision",
    "snapshot": "save what a cluster's scheduling depends on",
    "simulate": "show what a config would do to a cluster",
    "tune": "search for the config that needs the fewest nodes",
    "why": "show which plugins refuse a Pod each node, and how they score the rest",
    "sandbox": "run a real local control plane with the operator in it",
    "run": "run the operator",
    "webhook": "run the webhook that routes Pods and refuses invalid profiles",
}


def main() -> int:
    # A short command ends before its garbage matters, and the collector's passes cost a tenth of its time.
    gc.set_threshold(20_000)
    if os.path.expanduser("~") == "~":  # A container's user may have no home, and the Kubernetes client needs one.
        os.environ["HOME"] = "/"
    code = dispatch(sys.argv[1:])
    gc.freeze()  # Freezing skips the last garbage collection, at exit.
    return code


def dispatch(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("schedop", description="A scheduler's configuration as a custom resource.")
    parser.add_argument("--version", action="version", version=f"schedop {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if arguments[:1] == [name]:
            command = import_module(f"schedop.cli.{name}")
            command.add_arguments(subparser)
    # What follows `--` in `migrate` is the old scheduler's command line.
    split = arguments.index("--") if arguments[:1] == ["migrate"] and "--" in arguments else len(arguments)
    try:
        options = parser.parse_args(arguments[:split], argparse.Namespace(rest=arguments[split + 1 :]))
        code: int = command.run(options)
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
    return code
