"""Choosing the lines of a file that someone wants to see, in bounded time and memory.

bwhy calls this for the files that it can open itself, and the inspector for those of a job's host.
Nothing is masked here, so each stretch comes with the lines before it, which may label a secret.
"""

import os
import re
import stat
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import IO, NamedTuple

from .procfs import Json

Search = Callable[[str], object]

BLOCK_BYTES = 128 << 10
END_BYTES = 2 << 20
END_LINES = 50_000
WHOLE_BYTES = 64 << 10
# Of a larger file, the last lines are shown without their numbers.
COUNTED_BYTES = 1 << 30
SEARCH_SECONDS = 8.0
MAX_LINES = 300
MAX_LINE_CHARS = 1000
MAX_ENTRIES = 1000
LEAD_LINES = 3
# The longest block of lines that is known for a repeat.
MAX_PERIOD = 6
LEAST_FOLDED = 3
# A shorter file is not folded by the shape of its lines, since each of their numbers may matter.
SHORT_FILE_LINES = 120
KEPT_OF_A_SHAPE = 2
_PRIVATE_KEY = "PRIVATE KEY-----"
# To read some of their files takes the data from whoever should have had it.
_NEVER_OPENED = ("/proc/", "/sys/")
_DIGITS = re.compile(r"[0-9]+")


class Wanted(NamedTuple):
    """With nothing set, the start and the end are wanted."""

    grep: str = ""
    line: int = 0
    margin: int = 0  # lines on either side of a match, or of `line`
    tail: int = 0
    # As it is and not folded, for a recording.
    is_verbatim: bool = False
    encoding: str = "utf-8"


class _Row(NamedTuple):
    number: int
    text: str
    lead: list[str]
    follows_repeats: bool = False


class _HoldsAKey(Exception):
    pass


def part_of(file: IO[bytes], wanted: Wanted, search: Search) -> Json:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    start = file.read(BLOCK_BYTES)
    # A log on NFS can begin with a run of NULs.
    if b"\0" in start.strip(b"\0")[:1024]:
        return {"kind": "binary", "size": size}
    try:
        _lines_of(start, wanted)
        file.seek(0)
        if wanted.is_verbatim:
            lines, _ = _end_of(file, size, WHOLE_BYTES, wanted)
            return {"size": size, "stretches": [{"first": 1, "lines": lines}]}
        if wanted.grep or wanted.line:
            return {"size": size} | _found_in(file, wanted, search)
        return {"size": size} | _ends_of(file, size, wanted)
    except _HoldsAKey:
        return {"kind": "key", "size": size}


def _lines_of(data: bytes, wanted: Wanted) -> list[str]:
    text = _text_of(data, wanted).removesuffix("\n")
    return text.rsplit("\n", END_LINES) if data else []


def _text_of(data: bytes, wanted: Wanted) -> str:
    text = data.replace(b"\0", b"").decode(wanted.encoding, errors="replace")
    if _PRIVATE_KEY in text:
        raise _HoldsAKey
    return text


def _end_of(file: IO[bytes], size: int, limit: int, wanted: Wanted) -> tuple[list[str], bool]:
    """Return the last lines, and whether they are all that there are."""
    file.seek(max(0, size - limit))
    lines = _lines_of(file.read(min(size, limit)), wanted)
    is_whole = size <= limit and len(lines) <= END_LINES
    # The first may be a part of a line. Of one endless line, a part is all there is.
    return lines if is_whole else lines[1:] or [lines[0][-MAX_LINE_CHARS:]], is_whole


def _ends_of(file: IO[bytes], size: int, wanted: Wanted) -> Json:
    lines, is_whole = _end_of(file, size, END_BYTES, wanted)
    count = len(lines) if is_whole else _count_lines(file, size)
    first = (count or size) - len(lines) + 1
    rows = _folded(lines, first, wanted.tail)
    if wanted.tail:
        rows = rows[-min(wanted.tail, MAX_LINES) :]
    elif not is_whole:
        file.seek(0)
        start = _text_of(file.read(BLOCK_BYTES), wanted).split("\n")[: first - 1][:-1]
        rows = _folded(start, 1, 0)[: MAX_LINES // 2] + rows[-MAX_LINES // 2 :]
    return {"line_count": count, "is_unnumbered": count is None, "stretches": _stretches(rows)}


def _count_lines(file: IO[bytes], size: int) -> int | None:
    if size > COUNTED_BYTES:
        return None
    file.seek(0)
    # A line end in the last byte starts no line.
    places = range(0, size - 1, BLOCK_BYTES)
    return 1 + sum(file.read(min(BLOCK_BYTES, size - 1 - at)).count(b"\n") for at in places)


def _folded(lines: list[str], first: int, tail: int) -> list[_Row]:
    """Leave out the middle of each run of repeats. Its first round and its end stay."""
    left_out = _repeats(lines, kept=1)
    if len(lines) > SHORT_FILE_LINES:
        left_out |= _repeats([_DIGITS.sub("", line) for line in lines], kept=min(tail, 20) or 8)
    kept = [at for at in range(len(lines)) if at not in left_out]
    if len(kept) > 2 * MAX_LINES:
        kept = kept[:MAX_LINES] + kept[-MAX_LINES:]
    return [
        _Row(first + at, lines[at], lines[max(0, at - LEAD_LINES) : at], at - 1 in left_out)
        for at in kept
    ]


def _repeats(keys: list[str], kept: int) -> set[int]:
    def is_a_repeat(at: int) -> bool:
        return keys[at] in keys[max(0, at - MAX_PERIOD) : at]

    runs = (list(run) for repeats, run in groupby(range(len(keys)), is_a_repeat) if repeats)
    return {at for run in runs if len(run) >= kept + LEAST_FOLDED for at in run[:-kept]}


def _found_in(file: IO[bytes], wanted: Wanted, search: Search) -> Json:
    """Keep the first few matches of each shape and the very last, each with its margin."""
    rows: dict[int, _Row] = {}
    last: list[_Row] = []
    before: deque[str] = deque(maxlen=wanted.margin + LEAD_LINES + 1)
    shapes: Counter[str] = Counter()
    number = matches = keep_until = 0
    deadline = time.monotonic() + SEARCH_SECONDS
    for block in _blocks(file, wanted):
        lines = block.split("\n")
        may_match = search(block) if wanted.grep else number + len(lines) >= wanted.line
        if not may_match and number >= keep_until:
            number += len(lines)
            before.extend(lines[-(before.maxlen or 0) :])
            lines = []
        for line in lines:
            number += 1
            before.append(line)
            if search(line) if wanted.grep else number == wanted.line:
                matches += 1
                last = [_Row(number, line, list(before)[-LEAD_LINES - 1 : -1])]
                if len(rows) < MAX_LINES and _is_news(line, shapes):
                    rows |= {row.number: row for row in _rows(before, number, wanted.margin + 1)}
                    keep_until = number + wanted.margin
            if number <= keep_until:
                rows |= {row.number: row for row in _rows(before, number, 1)}
        if time.monotonic() > deadline or (not wanted.grep and 0 < keep_until <= number):
            break
    rows |= {row.number: row for row in last}
    is_whole = not file.read(1)
    return {
        "line_count": number if is_whole else None,
        "lines_searched": number,
        "matches": matches,
        "stretches": _stretches(sorted(rows.values())),
    }


def _is_news(line: str, shapes: Counter[str]) -> bool:
    shape = _DIGITS.sub("", line[:MAX_LINE_CHARS])
    shapes[shape] += 1
    return shapes[shape] <= KEPT_OF_A_SHAPE


def _rows(recent: deque[str], last_number: int, count: int) -> Iterator[_Row]:
    lines = list(recent)
    for at in range(max(0, len(lines) - count), len(lines)):
        yield _Row(
            last_number - len(lines) + 1 + at, lines[at], lines[max(0, at - LEAD_LINES) : at]
        )


def _blocks(file: IO[bytes], wanted: Wanted) -> Iterator[str]:
    """Yield whole lines. Of one that is longer than a block, only the start is kept."""
    while data := file.read(BLOCK_BYTES):
        data += b"" if data.endswith(b"\n") else file.readline(BLOCK_BYTES)
        rest = data
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(BLOCK_BYTES)
        yield _text_of(data, wanted).removesuffix("\n")


def _stretches(rows: list[_Row]) -> list[Json]:
    if len(rows) > MAX_LINES:
        rows = rows[: MAX_LINES // 2] + rows[-MAX_LINES // 2 :]
    found: list[Json] = []
    for row in rows:
        if not found or found[-1]["first"] + len(found[-1]["lines"]) != row.number:
            found.append({"first": row.number, "lines": [], "lead": list(map(_shown, row.lead))})
            found[-1]["follows_repeats"] = row.follows_repeats
        found[-1]["lines"].append(_shown(row.text))
    return found


def _shown(line: str) -> str:
    """A progress bar writes its line again after each carriage return."""
    return line.rstrip("\r").rpartition("\r")[2][:MAX_LINE_CHARS]


def read_on_this_host(path: str, wanted: Wanted) -> Json:
    """Only a regular file is opened. `real` says where it is, for the caller to judge by."""
    try:
        # This holds on to the file without opening it, so that nothing can take its place.
        held = f"/proc/self/fd/{os.open(path, os.O_PATH)}"
        status, real = os.stat(held), os.readlink(held)  # noqa: PTH115, PTH116
        about = {"path": path, "real": real, "age": time.time() - status.st_mtime}
        if stat.S_ISDIR(status.st_mode):
            return about | {"kind": "folder", "entries": _entries(held)}
        if not stat.S_ISREG(status.st_mode) or real.startswith(_NEVER_OPENED):
            return about | {"kind": "other"}
        with open(held, "rb") as file:  # noqa: PTH123
            return about | part_of(file, wanted, re.compile(wanted.grep, re.I).search)
    except (FileNotFoundError, NotADirectoryError):
        return {"path": path, "kind": "missing"}
    except OSError as error:
        return {"path": path, "kind": "unreadable", "error": error.strerror}


def _entries(folder: str) -> list[Json]:
    with os.scandir(folder) as entries:
        found = [
            (each.name, each.stat(follow_symlinks=False)) for each in islice(entries, MAX_ENTRIES)
        ]
    return [
        {"path": name, "size": status.st_size, "age": time.time() - status.st_mtime}
        | {"kind": "folder" if stat.S_ISDIR(status.st_mode) else "file"}
        for name, status in found
    ]
