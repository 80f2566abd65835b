"""Fails if a function has too many branches. Unlike ruff's check, radon counts `and`, `or` and comprehensions."""

import sys
from collections.abc import Iterator
from pathlib import Path

from radon.complexity import add_inner_blocks, cc_visit
from radon.visitors import Function

LIMIT = 14


def too_complex(folder: Path) -> Iterator[str]:
    for file in sorted(folder.rglob("*.py")):
        for block in add_inner_blocks(cc_visit(file.read_text())):
            if isinstance(block, Function) and block.complexity > LIMIT:
                yield f"{file}:{block.lineno}: {block.name} has complexity {block.complexity}, and the limit is {LIMIT}"


if __name__ == "__main__":
    sys.exit("\n".join(too_complex(Path("operator"))) or 0)
