"""What `run`, `webhook` and `guard` share."""

import argparse
import logging
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NoReturn

from schedop.cli.cluster_options import add_cluster_options
from schedop.problems.errors import InputError
from schedop.serving.process import ExitCode

if TYPE_CHECKING:
    from schedop.kubeclient.connection import Connection


def add_service_options(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.add_argument("--listen", type=address, metavar="[HOST]:PORT", help="serve /metrics and /healthz here")
    parser.add_argument("--log-format", choices=["text", "json"], default="text")
    parser.add_argument("--log-level", choices=["debug", "info", "warning"], default="info")


def address(text: str) -> tuple[str | None, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError("use the form :8080 or 127.0.0.1:8080")
    return host.strip("[]") or None, int(port)


def serve(options: argparse.Namespace, job: Callable[["Connection"], Awaitable[ExitCode]]) -> NoReturn:
    import uvloop

    from schedop.kubeclient.connection import Connection
    from schedop.serving.logs import set_up_logging

    async def connected() -> ExitCode:
        connection = Connection(options.context, options.kubeconfig)
        await connection.load()
        return await job(connection)

    set_up_logging(options.log_format, options.log_level)
    try:
        code = uvloop.new_event_loop().run_until_complete(connected())
    except InputError:
        raise
    except Exception:  # Python would exit with 1, which this command uses for a lost Lease.
        logging.getLogger(__name__).exception("crashed; exiting")
        code = ExitCode.CRASHED
    # All state is in the cluster, so exit at once: kopf's own shutdown can hang.
    logging.shutdown()
    os._exit(code)
