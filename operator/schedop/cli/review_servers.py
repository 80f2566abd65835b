"""What `webhook` and `guard` share."""

import argparse
from collections.abc import Awaitable, Callable

from schedop.cli.service import add_service_options, address, serve
from schedop.kubeclient.client import Client
from schedop.kubeclient.connection import Connection
from schedop.problems.errors import InputError
from schedop.serving.process import ExitCode, tune_interpreter
from schedop.serving.review_server import ServerOptions

_DAY = 86_400


def add_server_options(parser: argparse.ArgumentParser) -> None:
    add_service_options(parser)
    parser.add_argument(
        "--listen-tls",
        type=address,
        default=":9443",
        metavar="[HOST]:PORT",
        help="where to answer the API server (default: :9443)",
    )
    parser.add_argument(
        "--certificate-lifetime",
        type=int,
        default=90 * _DAY,
        metavar="SECONDS",
        help="how long a new certificate is valid (default: 90 days)",
    )
    parser.add_argument(
        "--drain", type=int, default=0, metavar="SECONDS", help="how long to go on answering after a SIGTERM"
    )
    parser.epilog = "Exits 0 on a signal, 2 if it cannot start, and 70 if it crashes."


def run_server(options: argparse.Namespace, server: Callable[[Client, ServerOptions], Awaitable[ExitCode]]) -> int:
    if not 10 <= options.certificate_lifetime <= 3650 * _DAY:
        raise InputError("--certificate-lifetime must be from 10 seconds to 10 years")
    chosen = ServerOptions(options.listen_tls, options.listen, options.drain, options.certificate_lifetime)

    async def answer(connection: Connection) -> ExitCode:
        tune_interpreter()
        return await server(Client(connection), chosen)

    serve(options, answer)
