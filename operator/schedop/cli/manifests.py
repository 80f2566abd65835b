"""`schedop manifests`"""

import argparse

from schedop.cli.arguments import comma_separated, one_of
from schedop.cli.inputs import add_defaults, add_version
from schedop.cli.output_formats import add_output, emit_objects
from schedop.install.bundle import COMPONENTS, DEFAULT_IMAGE, bundle
from schedop.schedulers.table import NEWEST


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--image", default=DEFAULT_IMAGE, help="the operator's image, which you built and pushed")
    add_defaults(parser)
    add_version(parser)
    parser.add_argument(
        "--with",
        dest="components",
        action="extend",
        type=comma_separated(one_of(COMPONENTS)),
        default=[],
        metavar="COMPONENTS",
        help=f"add any of these, separated by commas: {', '.join(COMPONENTS)}",
    )
    parser.add_argument(
        "--no-guard",
        action="store_true",
        help="leave out the guard that keeps two schedulers from taking the same room",
    )
    add_output(parser, "yaml", "json")


def run(options: argparse.Namespace) -> int:
    minor = options.kubernetes_version.minor if options.kubernetes_version else NEWEST
    objects = bundle(options.image, tuple(options.components), options.defaults, minor, with_guard=not options.no_guard)
    emit_objects(options.output, objects)
    return 0
