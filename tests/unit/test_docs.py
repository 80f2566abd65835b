"""The YAML in the manual is valid, and its links lead somewhere."""

import re
import shutil

import pytest

from tests.support.offline import ROOT, schedop

PAGES = [ROOT / "README.md", ROOT / "benchmarks/README.md", *sorted(ROOT.glob("docs/*/*.md"))]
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


def test_the_readmes_profile_is_valid_without_a_warning(tmp_path):
    (tmp_path / "readme.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", PAGES[0].read_text())[1])
    assert schedop("validate", "--strict", tmp_path / "readme.yaml").code == 0


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []
