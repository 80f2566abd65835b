"""What a Pod's phase means."""

from collections.abc import Mapping
from typing import Any

from schedop.gojson.values import dig


def has_ended(pod: Mapping[str, Any]) -> bool:
    """Return whether the Pod's containers have stopped for good, so that the Pod holds no room."""
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")
