"""Keeping a tool's result small enough for a model's context, and saying what was left out."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp.types import CallToolResult, TextContent

from bwhy_tools.base.wording import Wording, say
from bwhy_tools.report.markdown import cut

# Of text and structured content together, with room to spare for the note and the envelope.
MAX_CHARS = 11_300
MAX_TEXT_CHARS = 6000
LEAST_STRING_CHARS = 300
# Programs count on getting a list of up to this many jobs whole, without asking for a limit.
FEW_JOBS = 20
# A command that has lost a word would be another command.
_WHOLE = ("command", "actions")


class _Place(NamedTuple):
    holder: dict[str, Any]
    key: str
    depth: int


def _size(value: object) -> int:
    return len(json.dumps(value))


def fit(result: CallToolResult, wording: Wording) -> None:
    """Halve the longest lists and strings until it fits. Every list has its count beside it."""
    texts = [part for part in result.content if isinstance(part, TextContent)]
    data = result.structured_content
    if not texts or _lists_few_jobs(data) or _size(texts[0].text) + _size(data) <= MAX_CHARS:
        return
    text = texts[0].text
    while _size(text) > MAX_TEXT_CHARS:
        text = _shorter(text)
    shortened: dict[str, None] = {}
    while _size(text) + _size(data) > MAX_CHARS and (place := _next_to_cut(data)):
        value = place.holder[place.key]
        half = len(value) // 2
        shorter = value[:half] if isinstance(value, list) else _ends(value, half)
        # A ready message may hold commands too.
        place.holder[place.key] = None if place.key == "message" else shorter
        shortened[place.key] = None
    note = wording(say("note.cut_to_fit", keys=list(shortened) or "text"))
    texts[0].text = f"{text}\n\n{note}"


def _lists_few_jobs(data: Any) -> bool:
    return isinstance(data, dict) and "jobs" in data and data.get("total", math.inf) <= FEW_JOBS


def _shorter(text: str) -> str:
    """The end of a command's output is often the news, and it closes the code block."""
    lines = text.split("\n")
    if len(lines) < 20:
        return cut(text, len(text) * 3 // 4)
    start, end = len(lines) * 2 // 5, len(lines) * 3 // 5
    return "\n".join([*lines[:start], "…", *lines[end:]])


def _ends(text: str, length: int) -> str:
    return f"{text[: length // 3]}…{text[-length * 2 // 3 :]}"


def _next_to_cut(data: Any) -> _Place | None:
    """Cut ids and commands inside the entries of a list before any entry is dropped."""

    def weight(place: _Place) -> tuple[bool, bool, int]:
        value = place.holder[place.key]
        is_long_detail = (
            place.depth > 0
            and len(value) > 4
            and place.key in ("jobs", "tests", "commands", "alike")
        )
        # A job that is left out costs more than any detail of another.
        return is_long_detail, place.key != "diagnoses", _size(value)

    return max(_places(data, 0), key=weight, default=None)


def _places(value: Any, depth: int) -> Iterator[_Place]:
    for key, each in value.items() if isinstance(value, dict) else ():
        if isinstance(each, str) and len(each) > LEAST_STRING_CHARS:
            yield _Place(value, key, depth)
        elif isinstance(each, list):
            if len(each) > 1 and key not in _WHOLE:
                yield _Place(value, key, depth)
            for item in each:
                yield from _places(item, depth + 1)
        else:
            yield from _places(each, depth + 1)
