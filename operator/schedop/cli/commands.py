"""The commands, their groups in --help, and the parser for them."""

import argparse
import textwrap
from collections.abc import Collection
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from schedop import __version__
from schedop.cli.arguments import LastOneCounts


class Command(NamedTuple):
    summary: str
    # The arguments of one typical call.
    example: str


GROUPS = {
    "Check and convert files, without a cluster": {
        "validate": Command(
            "check SchedulerProfiles and scheduler configs", "-f profiles/ --kubernetes-version 1.33,1.34"
        ),
        "render": Command("print the objects that the operator would write", "-f profile.yaml"),
        "explain": Command("show which plugins run where, with their weights and args", "-f profile.yaml --mine"),
        "diff": Command("compare two files, two versions, or a file and the cluster", "old.yaml new.yaml"),
        "migrate": Command("turn an existing scheduler set-up into a SchedulerProfile", "-f scheduler.yaml"),
        "schema": Command("print a JSON Schema for editors", "> schedop.schema.json"),
    },
    "Ask about any cluster": {
        "why": Command("explain why Pods are Pending, with fixes that the scheduler accepts", "-n shop deployment/api"),
        "what-if": Command(
            "ask whether manifests fit, or what a lost zone or a drain would do", "--lose topology.kubernetes.io/zone=a"
        ),
        "simulate": Command("show what a config would do to a cluster", "-f profile.yaml"),
        "shrink": Command(
            "list the nodes that could be removed today, and what holds the others", "--prices prices.yaml"
        ),
        "tune": Command("search for the config that saves most, and say what it saves", "> tuned.yaml"),
        "snapshot": Command("save what a cluster's scheduling depends on", "> cluster.json"),
    },
    "Work with the operator's profiles": {
        "status": Command("show profiles' problems, rollouts, leaders and pending Pods", "binpack"),
        "history": Command("list a profile's edits, with who made each and what became of it", "binpack"),
        "rollback": Command("undo a profile's latest edit, or go back to an earlier revision", "binpack --to 3"),
        "adopt": Command("take over a running, hand-written scheduler", "deployment/my-scheduler -n kube-system"),
    },
    "Install and run": {
        "manifests": Command(
            "print the objects that install the operator", "--image YOUR-REGISTRY/schedop --with routing,admission"
        ),
        "sandbox": Command("run a real local control plane with the operator in it", "--once"),
        "run": Command("run the operator", "--listen :8080"),
        "webhook": Command("run the webhook that routes Pods and refuses invalid profiles", "--listen-tls :9443"),
        "guard": Command("run the webhook that keeps two schedulers from taking the same room", "--listen-tls :9443"),
    },
    "Other": {
        "completion": Command("print a completion script for bash, zsh or fish", "bash"),
        "version": Command("print schedop's version", "-o json"),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}


def module_of(command: str) -> ModuleType:
    return import_module(f"schedop.cli.{command.replace('-', '_')}")


def build_parser(program: str, loaded: Collection[str]) -> argparse.ArgumentParser:
    """Build the parser. Only the `loaded` commands are imported and get their options, so that a start is fast."""
    parser = argparse.ArgumentParser(
        program,
        usage="%(prog)s COMMAND [OPTIONS]",
        description="A scheduler's configuration as a custom resource.",
        epilog=_overview(program),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"schedop {__version__}")
    # Completion needs a help text for each command, and --help has its own list.
    is_complete = set(loaded) == COMMANDS.keys()
    commands = parser.add_subparsers(
        dest="command",
        required=True,
        metavar="COMMAND",
        prog=program,
        help=argparse.SUPPRESS if not is_complete else None,
    )
    for name in loaded:
        summary, example = COMMANDS[name]
        subparser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.\n\nexample:\n  {program} {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.register("action", None, LastOneCounts)
        module_of(name).add_arguments(subparser)
        subparser.epilog = subparser.epilog and textwrap.fill(subparser.epilog, 78)
    return parser


def _overview(program: str) -> str:
    groups = [
        "\n".join([f"{title}:", *(f"  {name:<12}{command.summary}" for name, command in group.items())])
        for title, group in GROUPS.items()
    ]
    return "\n\n".join([*groups, f"`{program} COMMAND --help` shows a command's options and an example."])
