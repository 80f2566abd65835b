"""`schedop snapshot`"""

import argparse

from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.problems.output import emit, warn
from schedop.snapshot import kinds
from schedop.snapshot.capture import capture


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.epilog = "A snapshot keeps names, labels and images, but no variables, commands or free-form annotations."


def run(options: argparse.Namespace) -> int:
    snapshot = with_cluster(options, capture)
    emit("".join(snapshot.dump()))
    if snapshot.forbidden:
        warn(f"note: you may not list these kinds, so the snapshot lacks them: {', '.join(sorted(snapshot.forbidden))}")
    warn(*(f"note: {skipped}" for skipped in snapshot.skipped))
    warn(f"Saved {len(snapshot.of(kinds.NODE)):,} nodes and {len(snapshot.of(kinds.POD)):,} Pods.")
    return 0
