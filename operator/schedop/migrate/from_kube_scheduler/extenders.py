"""Extenders, whose fields were spelled and typed differently in Policy files."""

from typing import Any

from schedop.files.sources import Origin, refuse
from schedop.gojson.decoding import decode
from schedop.gojson.gotypes import duration_text
from schedop.gojson.values import Object
from schedop.migrate.report import MigrationReport, refuse_errors
from schedop.problems.codes import Code
from schedop.schedulers.kube_scheduler.extenders import Extender


def convert_extenders(written: Any, origin: Origin, report: MigrationReport) -> list[Object]:
    if not isinstance(written, list | None):
        refuse(origin, "must be a list")
    return [_converted(extender, origin / index, report) for index, extender in enumerate(written or [])]


def _converted(written: Any, origin: Origin, report: MigrationReport) -> Object:
    for key, value in list(written.items()) if isinstance(written, dict) else ():
        if key.lower() == "httptimeout" and type(value) is int:
            written = written | {key: duration_text(value)}
            report.changed(origin / key, f"{value} nanoseconds are written {duration_text(value)}")
        elif key == "enableHttps" and value:
            report.changed(origin / key, "is spelled enableHTTPS")
    extender, problems = decode(Extender, written, origin.path, any_case=True)
    refuse_errors(origin, [problem for problem in problems if problem.code is not Code.UNKNOWN_FIELD])
    for problem in problems:
        report.dropped(origin._replace(path=problem.field), "is not a field of an extender, and was ignored")
    return extender.model_dump(by_alias=True, exclude_defaults=True)
