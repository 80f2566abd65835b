"""`schedop history`"""

import argparse
import heapq
from operator import attrgetter

from schedop.cli.cluster_options import add_cluster_options, with_cluster
from schedop.cli.output_formats import DATA_FORMATS, add_output, emit_data
from schedop.gojson.output import JsonOutput
from schedop.live.reading import read_profile
from schedop.live.timeline import HistoryEntry, RouteEntry, entries, route_entries
from schedop.problems.output import say, warn

_COLUMNS = ("number", "revision", "time", "manager", "outcome", "change")


class _Output(JsonOutput):
    name: str
    revisions: list[HistoryEntry]
    route_changes: list[RouteEntry]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a SchedulerProfile")
    add_output(parser, "text", *DATA_FORMATS)
    add_cluster_options(parser)


def run(options: argparse.Namespace) -> int:
    live = with_cluster(options, lambda client: read_profile(client, options.name))
    warn(*(f"schedop: {revision.fault}" for revision in live.revisions if revision.fault))
    found = list(
        entries(live.history, live.view.status, {revision.id: revision.meta.created for revision in live.revisions})
    )
    route_changes = route_entries(live.history)
    if options.output in DATA_FORMATS:
        emit_data(options.output, _Output(name=options.name, revisions=found, route_changes=route_changes).text())
    elif found:
        rows = [[column.upper() for column in _COLUMNS]]
        for entry in heapq.merge(found, route_changes, key=attrgetter("time")):
            rows.append([str(getattr(entry, column, "") or "-") for column in _COLUMNS])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say(*("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    else:
        say(f"{options.name} has no revision yet; `schedop status {options.name}` says why.")
    return 0
