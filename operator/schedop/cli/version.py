"""`schedop version`"""

import argparse

from schedop import __version__
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.gojson.output import JsonOutput
from schedop.problems.output import say


class _Output(JsonOutput):
    version: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output(parser, "text", *DATA_FORMATS)


def run(options: argparse.Namespace) -> int:
    if options.output == "text":
        say(f"schedop {__version__}")
    else:
        emit_data(options.output, _Output(version=__version__).text())
    return 0
