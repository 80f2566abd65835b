"""Compares whole outputs with a file of recorded outputs. To record anew, set UPDATE=1, and read the difference."""

import os
import re


def check_recorded(file, title, printed):
    recorded = dict(re.findall("(?ms)^#### ([^\n]*)\n(.*?)(?=^#### |\\Z)", file.read_text()))
    if os.environ.get("UPDATE"):
        recorded[title] = printed
        file.write_text("".join(f"#### {key}\n{text}" for key, text in recorded.items()))
    assert printed == recorded[title]
