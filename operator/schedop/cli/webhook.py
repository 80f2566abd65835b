"""`schedop webhook`"""

import argparse

from schedop.cli.service import add_service_options, address, serve
from schedop.kubeclient.connection import Connection
from schedop.problems.errors import InputError
from schedop.serving.process import ExitCode, tune_interpreter
from schedop.webhook.main import Webhook

_DAY = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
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


def run(options: argparse.Namespace) -> int:
    if not 10 <= options.certificate_lifetime <= 3650 * _DAY:
        raise InputError("--certificate-lifetime must be from 10 seconds to 10 years")

    async def answer(connection: Connection) -> ExitCode:
        webhook = Webhook(connection, options.certificate_lifetime)
        tune_interpreter()
        return await webhook.run(options.listen_tls, options.listen, options.drain)

    serve(options, answer)
