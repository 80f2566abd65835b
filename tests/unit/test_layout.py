"""What import-linter cannot see."""

import re

import pytest

from schedop.install.monitoring import alert_rules
from tests.support.offline import ROOT

SOURCE = ROOT / "operator/schedop"


@pytest.mark.parametrize("file", sorted(SOURCE.glob("controller/decide/*.py")), ids=lambda file: file.name)
def test_a_decision_reads_views_and_no_raw_object(file):
    assert not re.findall(r'\b(?:dig|map_at|list_at)\(|\["(?:metadata|spec|status)"\]', file.read_text())


def test_one_module_writes_to_the_terminal():
    writers = [file.name for file in SOURCE.rglob("*.py") if re.search(r"sys\.std(out|err)\.write", file.read_text())]
    assert writers == ["output.py"]


def test_each_alert_links_to_its_section_of_the_runbook():
    for rule in alert_rules()["groups"][0]["rules"]:
        page, _, anchor = rule["annotations"]["runbook_url"].partition("#")
        assert f"\n## {anchor}\n" in (ROOT / page).read_text().lower()
