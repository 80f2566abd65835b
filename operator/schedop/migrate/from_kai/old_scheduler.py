"""KAI: a hand-written Deployment, or a SchedulingShard."""

import json

from schedop.files.setup.command_line import FlagValue
from schedop.files.setup.shard import MANAGED_PROMETHEUS, config_of, read_shard
from schedop.files.sources import Origin, Source
from schedop.gojson.values import Object
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.problem import SPEC
from schedop.schedulers.kai.flags import KNOWN, RESERVED


def carried_flags(flags: dict[str, FlagValue], report: MigrationReport) -> Object:
    kept = {}
    for name, given in flags.items():
        if name in RESERVED:
            report.dropped(given.origin, "the operator sets it")
        elif name in KNOWN:
            kept[name] = given.typed(KNOWN[name]["type"])
        else:
            report.lost(given.origin, "KAI no longer has this flag")
    return kept


def expand_shard(
    source: Source, minor: int, report: MigrationReport
) -> tuple[Object, dict[str, FlagValue], list[Object]]:
    """Return the config, flags and environment that KAI's operator would give the shard."""
    origin = Origin(source, SPEC)
    shard, problems = read_shard(source)
    refuse_errors(origin, problems)
    flags = {"partition-label-value": FlagValue(shard.partition_label_value, origin / "partitionLabelValue")}
    flags |= {name: FlagValue(value, origin / "args" / name) for name, value in shard.args.items()}
    report.add(
        "note",
        origin,
        "KAI's Config can set the scheduler name, label keys and resources too; carry those over by hand",
    )
    if shard.uses_managed_prometheus:
        report.changed(origin / "usageDBConfig", f"took its address from KAI's Config; check {MANAGED_PROMETHEUS}")
    if shard.go_mem_limit:
        report.lost(origin / "goMemLimit", "set GOMEMLIMIT, in bytes, under workload.podTemplate")
    ratio = shard.go_mem_limit_ratio
    environment = [{"name": "KAI_GOMEMLIMIT_RATIO", "value": json.dumps(ratio)}] if ratio else []
    return config_of(shard, source, minor).value, flags, environment
