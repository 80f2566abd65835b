"""The YAML in the manual is valid, and no page is missing. `make site` checks the links."""

import re
import shutil

import pytest

from schedop.cli.commands import COMMANDS
from tests.support.offline import ROOT, schedop

RECIPES = re.findall(r"(?s)## (.*?)\n(.*?)(?=\n## |$)", (ROOT / "docs/guides/recipes.md").read_text())


@pytest.mark.parametrize(("title", "text"), RECIPES, ids=[title for title, _ in RECIPES])
def test_a_recipe_is_valid_without_a_warning(tmp_path, monkeypatch, title, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recipe.yaml").write_text("---\n".join(re.findall(r"(?s)```yaml\n(.*?)```", text)))
    if "kind: SchedulerProfile" in text:
        result = schedop("validate", "--strict", "--kubernetes-version=1.34", "recipe.yaml")
    elif "schedulerDefaults" in text:
        result = schedop("validate", "--strict", "--defaults=recipe.yaml", ROOT / "examples/bin-packing.yaml")
    else:
        for folder in ("profiles", "base/profiles"):
            (tmp_path / folder).mkdir(parents=True)
            shutil.copy(ROOT / "examples/bin-packing.yaml", tmp_path / folder)
        commands = re.findall(r"schedop ((?:validate|diff) [^>|\n]*)", text)
        assert len(commands) == 2
        result = max(schedop(*command.split()) for command in commands)
    assert result.code == 0, result


def test_the_readmes_profile_is_valid_without_a_warning(tmp_path):
    (tmp_path / "readme.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", (ROOT / "README.md").read_text())[1])
    assert schedop("validate", "--strict", tmp_path / "readme.yaml").code == 0


def test_the_readme_links_to_every_guide_and_reference():
    pages = [page.relative_to(ROOT) for folder in ("guides", "reference") for page in ROOT.glob(f"docs/{folder}/*.md")]
    assert [page for page in pages if f"({page})" not in (ROOT / "README.md").read_text()] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_a_page(command):
    assert (ROOT / f"docs/commands/{command}.md").read_text().startswith(f"# schedop {command}\n")
