"""The generators and checks in tools/."""

import re

import pytest

from schedop.controlplane import processes
from tools import chart
from tools.complexity import too_complex
from tools.doc_tables import TABLES, with_tables


@pytest.mark.parametrize("name", TABLES)
def test_no_table_shows_a_python_repr(name):
    table = with_tables(f"<!-- table: {name} --><!-- end -->")
    assert table.count("\n") > 3
    assert not re.search(r"\w\(\w+=|<\w+[.: ]|\bNone\b|\['", table.replace("<!--", ""))


def test_a_default_is_shown_as_its_value():
    assert "| `permitWaitingTimeSeconds` | integer | `60` |" in with_tables("<!-- table: plugin-args --><!-- end -->")


def test_the_chart_is_not_generated_if_a_replacement_matches_nothing(monkeypatch):
    monkeypatch.setattr(chart, "_OUR_LABEL", "a label that no manifest has")
    with pytest.raises(LookupError, match="no longer contain"):
        chart.chart_files("")


def test_the_complexity_check_counts_boolean_operators(tmp_path):
    (tmp_path / "code.py").write_text(
        f"def fits(a):\n  return {' or '.join('a' * 14)}\ndef long(a):\n  return {' or '.join('a' * 15)}"
    )
    assert [line.split()[1] for line in too_complex(tmp_path)] == ["long"]


def test_an_intel_program_on_a_mac_names_rosetta(monkeypatch):
    failure = OSError(86, "Bad CPU type in executable")
    monkeypatch.setattr(processes, "IS_LINUX", True)
    assert processes.why_it_cannot_start(failure) == "Bad CPU type in executable"
    monkeypatch.setattr(processes, "IS_LINUX", False)
    assert "softwareupdate --install-rosetta" in processes.why_it_cannot_start(failure)
