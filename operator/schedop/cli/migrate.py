"""`schedop migrate`"""

import argparse
from pathlib import Path

from schedop.cli import inputs
from schedop.cli.arguments import add_accepted_risks, add_files_argument
from schedop.cli.output_formats import add_output, emit_objects
from schedop.files.setup.skipped import skipped_by_the_reader
from schedop.files.sources import Source, read_all
from schedop.migrate.migration import Migration
from schedop.problems.errors import InputError
from schedop.problems.output import warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [FILE ...] [OPTIONS] [-- OLD FLAGS]"
    add_files_argument(parser, "FILE", "Policy files, configs and manifests; - for standard input")
    add_output(parser, "yaml", "json")
    parser.add_argument(
        "--name", help="the profile's name, which also replaces default-scheduler (default: the input's)"
    )
    inputs.add_version(parser)
    parser.add_argument("--allow-loss", action="store_true", help="print the profile even though behaviour is lost")
    add_accepted_risks(parser)


def _read_local(file: str) -> list[Source]:
    return read_all([file]) if Path(file).is_file() else []


def run(options: argparse.Namespace) -> int:
    if not options.files and not options.rest:
        raise InputError("give a FILE, or the old scheduler's flags after --")
    sources = read_all(options.files)
    warn(*(f"note: {note}" for note in skipped_by_the_reader(sources)))
    migration = Migration(sources, options.rest, options.name, options.kubernetes_version, _read_local)
    profile, report = migration.run(options.ignore_warnings), migration.report
    warn(*report.lines())
    # Nothing is printed, so that a pipe into kubectl applies nothing.
    if refusals := report.refusals(allow_loss=options.allow_loss):
        warn(*refusals)
        return 1
    emit_objects(options.output, [profile])
    if report.hand_over:
        warn("To hand over:", *(f"  {number}. {step}" for number, step in enumerate(report.hand_over, 1)))
    return 0
