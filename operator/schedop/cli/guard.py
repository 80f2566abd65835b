"""`schedop guard`"""

import argparse

from schedop.cli.review_servers import add_server_options, run_server
from schedop.guard.main import run_guard


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_server_options(parser)


def run(options: argparse.Namespace) -> int:
    return run_server(options, run_guard)
