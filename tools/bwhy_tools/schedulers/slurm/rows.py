"""Tables whose cells users fill, as with a job's name, and in which they cannot forge a row.

A name may hold any character, so each query ends its cells with a new random mark:

4711|3fa9c1|RUNNING|3fa9c1|my sim|3fa9c1|
"""

import re
import secrets
from collections.abc import Iterator, Sequence
from itertools import chain

_PART_CHARS = 2**16


class Row(dict[str, str]):
    """A column that an older recording lacks is empty."""

    def __missing__(self, column: str) -> str:
        return ""


def columns_in(option: str) -> list[str]:
    return [column.partition(":")[0] for column in option.split(",")]


# No user chooses the first cell, which is a job's id, so the first mark is ours.
_FIRST_MARK = re.compile(r"^[0-9][\w+.,%:\[\]-]*(\|[0-9a-f]{6}\|)", re.M)


def new_mark() -> str:
    return f"|{secrets.token_hex(3)}|"


def parse_rows(text: str, columns: Sequence[str]) -> Iterator[Row] | None:
    """None: the text is no such table."""
    first = _FIRST_MARK.search(text)
    if first is None:
        return None if text.strip() else iter(())
    mark = first[1]
    if text.count(mark) % len(columns):
        return None
    cells = chain.from_iterable(_cells(text, first.start(), mark))
    return (
        Row(zip(columns, (job_id.lstrip(), *others), strict=True))
        for job_id, *others in zip(*[cells] * len(columns), strict=False)
    )


def _cells(text: str, start: int, mark: str) -> Iterator[list[str]]:
    """Split a part at a time, since all the cells take ten times the memory of the text."""
    last = text.rfind(mark)
    while start <= last:
        end = text.find(mark, min(start + _PART_CHARS, last))
        yield text[start:end].split(mark)
        start = end + len(mark)


def plain_rows(text: str, columns: Sequence[str]) -> Iterator[Row]:
    """Read a table that no user fills, whose cells end at a plain "|"."""
    for line in text.splitlines():
        cells = line.split("|")
        if len(cells) == len(columns):
            yield Row(zip(columns, cells, strict=True))
