"""How large a revision may be: the limits of the API server and of etcd, with their default settings."""

import json

from schedop.api import names
from schedop.problems.codes import Code
from schedop.problems.problem import SPEC, Problem, error
from schedop.resources.revision import Revision

# etcd takes 1,572,864 bytes in one write. The rest is left for the object's metadata.
MAX_REVISION_BYTES = 1_500_000
MAX_CONFIG_BYTES = 2**20
# Each name is in an annotation of every child, and twice in the status, beside the spec.
MAX_NAMES_BYTES = 50_000


def size_problems(revision: Revision) -> list[Problem]:
    config_at = SPEC / "config"
    names_size = len(json.dumps(revision.unique_names))
    if names_size > MAX_NAMES_BYTES:
        text = f"has scheduler names that take {names_size:,} bytes; the limit is {MAX_NAMES_BYTES:,}"
        return [error(Code.TOO_LARGE, config_at, text)]
    config = len(revision.config_text.encode()) + len(names.CONFIG_KEY)
    if config > MAX_CONFIG_BYTES:
        text = f"takes {config:,} bytes with its defaults; a ConfigMap holds {MAX_CONFIG_BYTES:,}"
        return [error(Code.TOO_LARGE, config_at, text)]
    stored = len(json.dumps(revision.dump())) + names_size
    if stored > MAX_REVISION_BYTES:
        largest = max(revision.spec, key=lambda field: len(json.dumps(revision.spec[field])), default="workload")
        text = f"makes a revision of {stored:,} bytes, as written and as rendered; the limit is {MAX_REVISION_BYTES:,}"
        return [error(Code.TOO_LARGE, SPEC / largest, text)]
    return []
