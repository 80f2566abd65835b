"""Pages for a browser. The templates escape every value, and a page runs no script."""

from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from schedop.problems.errors import InputError
from schedop.problems.text import safe


def page(package: str, template: str, **values: object) -> str:
    """Render a package's template, which may use the layout and the parts of this package."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, "."), PackageLoader("schedop.display", ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["printable"] = safe
    return environment.get_template(template).render(values)


def check_folder(file: Path | None) -> None:
    """Refuse a page's path before the work that fills the page."""
    if file and not file.parent.is_dir():
        raise InputError(f"cannot write {file}: its folder does not exist")


def write_page(file: Path, text: str) -> None:
    try:
        file.write_text(text, encoding="utf-8")
    except OSError as failure:
        raise InputError(f"cannot write {file}: {failure.strerror}") from failure
