"""`schedop migrate`"""

import argparse
import sys
from pathlib import Path

from schedop.api.sources import Source
from schedop.api.values import InputError
from schedop.api.yaml_writer import to_yaml
from schedop.cli import inputs
from schedop.migrate.migration import Migration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE ...] [--name NAME] [--kubernetes-version VERSION] [--allow-loss] [-- OLD FLAGS]"
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="Policy files, configs and manifests; - for standard input"
    )
    parser.add_argument(
        "--name", help="the profile's name, which also replaces default-scheduler (default: the input's)"
    )
    inputs.add_version(parser)
    parser.add_argument("--allow-loss", action="store_true", help="print the profile even though behaviour is lost")


def _read_local(file: str) -> list[Source]:
    return inputs.read_all([file]) if Path(file).is_file() else []


def run(options: argparse.Namespace) -> int:
    if not options.files and not options.rest:
        raise InputError("give a FILE, or the old scheduler's flags after --")
    migration = Migration(
        inputs.read_all(options.files), options.rest, options.name, options.kubernetes_version, _read_local
    )
    profile, report = migration.run(), migration.report
    for finding in sorted(dict.fromkeys(report.findings), key=lambda finding: finding.kind == "loss"):
        print(finding, file=sys.stderr)
    # Nothing is printed, so that a pipe into kubectl applies nothing.
    is_refused = bool(report.losses) and not options.allow_loss
    if is_refused:
        print(
            "schedop: behaviour would be lost; read the losses above, then run again with --allow-loss", file=sys.stderr
        )
    else:
        print(to_yaml(profile), end="", flush=True)
    if report.hand_over:
        steps = (f"  {number}. {step}" for number, step in enumerate(report.hand_over, 1))
        print("To hand over:", *steps, sep="\n", file=sys.stderr)
    return int(is_refused)
