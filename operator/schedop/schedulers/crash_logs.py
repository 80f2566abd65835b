"""Finds the cause of a crash in a scheduler's log."""

import re

_KLOG_HEADER = re.compile(r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] ")
_ERROR_LINE = re.compile(r'^([EF]\d{4} |Error: )|"err":')
_STACK_FRAME = re.compile(r"\.go:\d+( \+0x[0-9a-f]+.*)?$")


def last_error(log_tail: str, log_command: str | None = None) -> str:
    """Return the last error in a log, without its timestamp, which would change the status at every restart."""
    lines = [line for line in log_tail.splitlines() if line.strip()]
    if not lines:
        return ""
    panic = next((line for line in lines if line.startswith(("panic: ", "fatal error: "))), "")
    if panic or (lines[-1].startswith("\t") and _STACK_FRAME.search(lines[-1])):
        # A Pod's status keeps 2 KiB, which a stack trace easily fills.
        return (panic or "it panicked") + (f"; `{log_command}` shows the whole trace" if log_command else "")
    chosen = next((line for line in reversed(lines) if _ERROR_LINE.search(line)), lines[-1])
    return re.sub(r'"ts":[\d.]+,', "", _KLOG_HEADER.sub("", chosen)).strip()
