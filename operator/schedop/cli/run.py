"""`schedop run`"""

import argparse
import os
import socket
import uuid
from typing import TYPE_CHECKING

from schedop.api.defaults import NO_DEFAULTS, VARIABLE
from schedop.cli.service import add_service_options, address, serve
from schedop.files.defaults import defaults_in_file, defaults_in_variable
from schedop.problems.errors import InputError
from schedop.serving.process import ExitCode, tune_interpreter
from schedop.state.timings import Timings

if TYPE_CHECKING:
    from schedop.kubeclient.connection import Connection

# A healthy leader election can take a few seconds, and a rollback must fit into its window of 15 minutes.
_LEAST_STUCK_AFTER, _MOST_STUCK_AFTER = 10, 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_service_options(parser)
    parser.add_argument(
        "--defaults",
        type=defaults_in_file,
        metavar="FILE",
        help=f"the defaults for schedulers' Pods (default: ${VARIABLE})",
    )
    parser.epilog = "Exits 0 on a signal, 1 when it loses its Lease, 2 if it cannot start, and 70 if it crashes."
    parser.add_argument("--identity", help="this replica's unique name in the Lease (default: host name and a UUID)")
    parser.add_argument(
        "--trial-proxy",
        type=address,
        default="127.0.0.1:0",
        metavar="HOST:PORT",
        help="this Pod's IP address, and the port on which it answers trials (default: a free port on loopback)",
    )
    parser.add_argument(
        "--watch-timeout",
        type=int,
        default=90,
        metavar="SECONDS",
        help="how long each watch lasts; /healthz fails when none starts for 2.5 times as long (default: 90)",
    )
    parser.add_argument(
        "--stuck-after",
        type=int,
        default=Timings().stuck_after,
        metavar="SECONDS",
        help="how long a Pod may have an error or no answer before it counts as stuck (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    if options.watch_timeout < 1:
        raise InputError("--watch-timeout must be 1 or more")
    if not _LEAST_STUCK_AFTER <= options.stuck_after <= _MOST_STUCK_AFTER:
        raise InputError(f"--stuck-after must be from {_LEAST_STUCK_AFTER} to {_MOST_STUCK_AFTER}")
    if options.trial_proxy[0] in (None, "0.0.0.0", "::"):
        raise InputError("--trial-proxy needs the address at which trials can reach this process, such as its Pod's IP")
    text = os.environ.get(VARIABLE)
    defaults = options.defaults or (defaults_in_variable(text) if text else NO_DEFAULTS)

    async def operate(connection: "Connection") -> ExitCode:
        from schedop.controller.controller import Options
        from schedop.controller.main import Operator

        identity = options.identity or f"{socket.gethostname()}_{uuid.uuid4()}"
        timings = Timings.stuck_after_seconds(options.stuck_after)
        operator = Operator(connection, identity, Options(defaults, timings, options.watch_timeout))
        tune_interpreter()
        return await operator.run(options.listen, options.trial_proxy)

    serve(options, operate)
