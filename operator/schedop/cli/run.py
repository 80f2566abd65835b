"""`schedop run`"""

import argparse
import os
import socket
import uuid
from typing import TYPE_CHECKING

from schedop.api.defaults import NO_DEFAULTS, VARIABLE
from schedop.cli.service import add_service_options, serve
from schedop.controller.process import Exit, tune_interpreter
from schedop.files.defaults import defaults_in_file, defaults_in_variable
from schedop.problems.errors import InputError

if TYPE_CHECKING:
    from schedop.kube.connection import Connection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_service_options(parser)
    parser.add_argument(
        "--defaults", type=defaults_in_file, metavar="FILE", help=f"for schedulers' Pods (default: ${VARIABLE})"
    )
    parser.epilog = "Exits 0 on a signal, 1 when it loses its Lease, 2 if it cannot start, and 70 if it crashes."
    parser.add_argument("--identity", help="this replica's unique name in the Lease (default: host name and a UUID)")
    parser.add_argument(
        "--watch-timeout",
        type=int,
        default=90,
        metavar="SECONDS",
        help="how long each watch lasts; /healthz fails when none starts for 2.5 times as long (default: 90)",
    )


def run(options: argparse.Namespace) -> int:
    if options.watch_timeout < 1:
        raise InputError("--watch-timeout must be 1 or more")
    text = os.environ.get(VARIABLE)
    defaults = options.defaults or (defaults_in_variable(text) if text else NO_DEFAULTS)

    async def operate(connection: "Connection") -> Exit:
        from schedop.controller.main import Operator

        identity = options.identity or f"{socket.gethostname()}_{uuid.uuid4()}"
        operator = Operator(connection, identity, options.watch_timeout, defaults)
        tune_interpreter()
        return await operator.run(options.listen)

    serve(options, operate)
