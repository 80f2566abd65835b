"""The YAML in the manual is valid, and its links lead somewhere."""

import re

import pytest

from tests.support.offline import ROOT, schedop

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RECIPES = re.findall(r"(?s)## (.*?)\n(.*?)(?=\n## |$)", (ROOT / "docs/recipes.md").read_text())


@pytest.mark.parametrize(("title", "text"), RECIPES, ids=[title for title, _ in RECIPES])
def test_a_recipe_is_valid_without_a_warning(tmp_path, monkeypatch, title, text):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "recipe.yaml").write_text("---\n".join(re.findall(r"(?s)```yaml\n(.*?)```", text)))
    if "kind: SchedulerProfile" in text:
        result = schedop("validate", "--strict", "--kubernetes-version=1.34", "recipe.yaml")
    elif "schedulerDefaults" in text:
        result = schedop("validate", "--strict", "--defaults=recipe.yaml", ROOT / "examples")
    else:
        for folder in ("profiles", "base/profiles"):
            (tmp_path / folder).parent.mkdir(exist_ok=True)
            (tmp_path / folder).symlink_to(ROOT / "examples")
        commands = re.findall(r"schedop ((?:validate|diff) [^>|\n]*)", text)
        assert len(commands) == 2
        result = max(schedop(*each.split()) for each in commands)
    assert result.code == 0, result


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_has_its_target(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
