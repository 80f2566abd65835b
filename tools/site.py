"""MkDocs hooks that give the site the repository's own layout, so that a link works in both places."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from schedop.cli.commands import COMMANDS

ROOT = Path(__file__).parent.parent
_PUBLISHED = ["*.md", "LICENSE", "docs/**/*.md", "benchmarks/README.md", "examples/*", "gitops/**/*.yaml"]


def on_config(config: MkDocsConfig) -> None:
    [section] = [entry for entry in config.nav if "Commands" in entry]
    section["Commands"] = ["docs/commands/README.md", *({name: f"docs/commands/{name}.md"} for name in COMMANDS)]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = (path.relative_to(ROOT) for pattern in _PUBLISHED for path in ROOT.glob(pattern))
    ours = [File(str(path), str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files([*of_the_theme, *ours])
