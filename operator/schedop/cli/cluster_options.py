"""The options of every command that uses a cluster, and its connection."""

import argparse
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from schedop.problems.errors import InputError

if TYPE_CHECKING:
    from schedop.kubeclient.client import Client

T = TypeVar("T")


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kubeconfig", metavar="FILE", help="the kubeconfig to use (default: $KUBECONFIG, or ~/.kube/config)"
    )
    parser.add_argument("--context", help="the kubeconfig context to use")


def kubectl_for(options: argparse.Namespace) -> list[str]:
    """Return the start of a kubectl command for the cluster that the user chose."""
    chosen = {"kubeconfig": options.kubeconfig, "context": options.context}
    return ["kubectl", *(f"--{name}={value}" for name, value in chosen.items() if value)]


def with_cluster(options: argparse.Namespace, job: Callable[["Client"], Awaitable[T]]) -> T:
    # Imported here, so that `diff` without --live starts fast.
    import asyncio

    from schedop.kubeclient.client import ApiError, Client
    from schedop.kubeclient.connection import Connection

    async def connected() -> T:
        connection = Connection(options.context, options.kubeconfig)
        await connection.load()
        client = Client(connection)
        async with client.session:
            return await job(client)

    try:
        return asyncio.run(connected())
    except ApiError as failure:
        advice = "; is schedop installed?" if failure.code == 404 and not failure.status.get("details") else ""
        raise InputError(f"{failure}{advice}") from failure
