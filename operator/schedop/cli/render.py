"""`schedop render`"""

import argparse
import textwrap

from schedop.api.defaults import NO_DEFAULTS
from schedop.cli import inputs
from schedop.cli.output_formats import add_output, emit_objects
from schedop.files.check import CheckedConfig, check_all
from schedop.files.own_scheduler import INSTALLERS, cautions, installer_files
from schedop.files.sources import LocatedProblem, read_all
from schedop.gojson.values import Object
from schedop.gojson.yaml_writer import to_yaml
from schedop.problems.codes import Code
from schedop.problems.errors import InputError
from schedop.problems.output import emit, warn
from schedop.problems.problem import has_errors
from schedop.resources.revision import Revision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_files(parser)
    add_output(parser, "yaml", "json")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--only", choices=["config"], help="print just the merged config, as for a bare config")
    what.add_argument(
        "--for",
        dest="installer",
        choices=list(INSTALLERS),
        help="print the files that make the config the cluster's default scheduler",
    )


def run(options: argparse.Namespace) -> int:
    sources = read_all(inputs.files_of(options))
    if options.installer:
        return _for_an_installer(
            check_all(sources, options.scheduler, options.kubernetes_version, NO_DEFAULTS), options
        )
    found = inputs.checked(sources, options.scheduler, options.kubernetes_version, options.defaults)
    if not all(checked.validated.valid for checked in found):
        return 1
    documents: list[Object] = []
    for checked in found:
        validated = checked.validated
        if checked.is_profile and not options.only:
            documents += Revision.render(validated).children(validated.name, validated.spec.workload.replicas)
        else:
            documents.append(validated.runtime.config)
    emit_objects(options.output, documents, sort_keys=True)
    return 0


def _for_an_installer(found: list[CheckedConfig], options: argparse.Namespace) -> int:
    if options.output == "json":
        raise InputError("--for prints several files with instructions in comments, which JSON cannot hold")
    if len(found) > 1:
        raise InputError(f"--for takes one profile or config, and the input has {len(found)}")
    [checked] = found
    # This config replaces the cluster's own scheduler, so it may use the name default-scheduler.
    problems = [p for p in checked.validated.problems if (p.code, p.field[-1:]) != (Code.RESERVED, ("schedulerName",))]
    warn(*(str(LocatedProblem(checked.source, problem)) for problem in problems))
    if has_errors(problems):
        return 1
    pieces = installer_files(options.installer, checked.validated)
    warn(*(f"note: {caution}" for caution in cautions(checked.validated)))
    emit("---\n".join(textwrap.indent(f"{piece.what_to_do}\n", "# ") + to_yaml(piece.document) for piece in pieces))
    return 0
