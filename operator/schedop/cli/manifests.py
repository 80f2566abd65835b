"""`schedop manifests`"""

import argparse

from schedop.cli.arguments import comma_separated, one_of
from schedop.cli.inputs import add_defaults
from schedop.cli.output_formats import add_output, emit_objects
from schedop.install.bundle import COMPONENTS, DEFAULT_IMAGE, bundle


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--image", default=DEFAULT_IMAGE, help="the operator's image, which you built and pushed")
    add_defaults(parser)
    parser.add_argument(
        "--with",
        dest="components",
        action="extend",
        type=comma_separated(one_of(COMPONENTS)),
        default=[],
        metavar="COMPONENTS",
        help=f"add any of these, separated by commas: {', '.join(COMPONENTS)}",
    )
    add_output(parser, "yaml", "json")


def run(options: argparse.Namespace) -> int:
    emit_objects(options.output, bundle(options.image, tuple(options.components), options.defaults))
    return 0
