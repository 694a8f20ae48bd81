"""Walking through parsed JSON."""

from collections.abc import Iterator
from typing import Any


def strings_in(data: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string with the nearest key above it."""
    if isinstance(data, str):
        yield key, data
    elif isinstance(data, list):
        for item in data:
            yield from strings_in(item, key)
    elif isinstance(data, dict):
        for name, item in data.items():
            yield from strings_in(item, name)
