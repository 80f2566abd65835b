import logging
import sys

from pythonjsonlogger.json import JsonFormatter

from schedop.serving.logs import make_safe


def test_a_record_and_its_traceback_hide_credentials_and_start_no_line():
    text = "http://user:s3cr3t@host/?token=s3cr3t\n2026 INFO \x1b[2J"
    try:
        raise ValueError(text)
    except ValueError:
        record = logging.LogRecord("kopf", logging.ERROR, "", 0, "cannot reach %s", (text,), sys.exc_info())
    make_safe(record)
    for formatter in (logging.Formatter(), JsonFormatter()):
        line = formatter.format(record)
        assert "ValueError: http://...@host" in line
        assert not any(text in line for text in ("s3cr3t", "\x1b", "\n2026"))
