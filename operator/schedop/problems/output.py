"""The only way out to the terminal. Ruff forbids `print` elsewhere."""

import sys

from schedop.problems.text import safe


def say(*lines: str) -> None:
    sys.stdout.writelines(f"{safe(line)}\n" for line in lines)
    sys.stdout.flush()


def warn(*lines: str) -> None:
    """Print to standard error, which keeps standard output for the command's own result."""
    sys.stderr.writelines(f"{safe(line)}\n" for line in lines)


def emit(document: str) -> None:
    """Print YAML or JSON unchanged. Both formats escape control characters themselves."""
    sys.stdout.write(document)
    sys.stdout.flush()
