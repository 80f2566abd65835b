"""The operator as a process: its exit codes, and how it tunes the interpreter."""

import gc
import json.scanner
import sys
from enum import IntEnum

# While a thread validates a large spec, the event loop waits this long for the GIL after each read (default: 5 ms).
_SWITCH_INTERVAL = 0.0002


class ExitCode(IntEnum):
    STOPPED = 0
    LOST_LEASE = 1
    CRASHED = 70


def tune_interpreter() -> None:
    """Tune Python's thread switching and garbage collection. Call this once everything is imported."""
    sys.setswitchinterval(_SWITCH_INTERVAL)
    # Handled events leave cycles that hold whole objects, so old generations must be collected early. The young
    # one is large, or what is merely in flight would age and cause a walk of the whole cache again and again.
    gc.freeze()
    gc.set_threshold(10_000, 3, 3)
    # The API server accepts JSON 10,000 levels deep. We refuse such a spec, but kopf must first be able to read it.
    sys.setrecursionlimit(22_000)
    # There the C parser has a fixed, lower limit. The Python one obeys ours, at two frames a level.
    if sys.version_info[:2] in ((3, 12), (3, 13)):
        decoder = vars(json)["_default_decoder"]
        decoder.scan_once = vars(json.scanner)["py_make_scanner"](decoder)
