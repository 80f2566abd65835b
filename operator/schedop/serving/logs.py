"""The operator's log, as text or JSON. Every record passes `safe`, kopf's too."""

import logging
import traceback

from pythonjsonlogger.json import JsonFormatter

from schedop.problems.text import safe


def set_up_logging(form: str, level: str) -> None:
    renamed = {"levelname": "level", "name": "logger"}
    as_json = JsonFormatter("%(levelname)s %(name)s %(message)s", rename_fields=renamed, timestamp=True)
    as_text = logging.Formatter("%(asctime)s %(levelname)s %(profile)s: %(message)s", defaults={"profile": "schedop"})
    handler = logging.StreamHandler()
    handler.setFormatter(as_json if form == "json" else as_text)
    handler.addFilter(make_safe)
    # Below warnings, kopf logs every event that it handles.
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("schedop").setLevel(level.upper())
    logging.captureWarnings(True)


def make_safe(record: logging.LogRecord) -> bool:
    record.msg, record.args = safe(record.getMessage()), None
    if record.exc_info and (failure := record.exc_info[1]):
        lines = "".join(traceback.format_exception(failure)).splitlines()
        # Indented, so that no line of a user's text can pose as a record.
        record.exc_info, record.exc_text = None, "\n".join(f"  {safe(line)}" for line in lines)
    return True
