"""Choosing the lines of a file that someone wants to see, in bounded time and memory.

bwhy calls this for the files that it can open itself, and the inspector for those of a job's host.
Nothing is masked here, so each stretch comes with the lines before it, which may label a secret.
"""

import os
import re
import stat
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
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
MAX_LINE_CHARS = 4000
MAX_ENTRIES = 1000
LEAD_LINES = 3
# The longest block of lines that is known for a repeat.
MAX_PERIOD = 6
LEAST_FOLDED = 3
# A shorter file is not folded by the shape of its lines, since each of their numbers may matter.
SHORT_FILE_LINES = 120
# Up to this many matches are all kept, and after that the first two of each shape.
FEW_MATCHES, KEPT_OF_A_SHAPE = 30, 2
MAX_ODD_LINES = 5
_PRIVATE_KEY = "PRIVATE KEY-----"
# To read some of their files takes the data from whoever should have had it.
_NEVER_OPENED = ("/proc/", "/sys/")
_DIGITS = re.compile(r"[0-9]+")


class Wanted(NamedTuple):
    """With nothing set, the start and the end are wanted."""

    grep: str = ""
    # Given if `grep` is only these, in lower case. They are found several times as fast.
    words: Sequence[str] = ()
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
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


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
        shapes = [_DIGITS.sub("0", line[:MAX_LINE_CHARS]) for line in lines]
        left_out |= _repeats(shapes, kept=min(tail, 20) or 8) - _odd_ones(lines, shapes)
    kept = [at for at in range(len(lines)) if at not in left_out]
    if len(kept) > 2 * MAX_LINES:
        kept = kept[:MAX_LINES] + kept[-MAX_LINES:]
    return [
        _Row(first + at, lines[at], lines[max(0, at - LEAD_LINES) : at], at - 1 in left_out)
        for at in kept
    ]


def _odd_ones(lines: list[str], shapes: list[str]) -> set[int]:
    """Find the few lines with another number where all others of their shape have the same."""
    places: dict[str, list[int]] = {}
    for at, shape in enumerate(shapes):
        places.setdefault(shape, []).append(at)
    odd: set[int] = set()
    for alike in (each for each in places.values() if len(each) > 4 * MAX_ODD_LINES):
        numbers = (_DIGITS.findall(lines[at][:MAX_LINE_CHARS]) for at in alike)
        for column in zip(*numbers, strict=False):
            [(usual, count)] = Counter(column).most_common(1)
            if len(column) - count <= MAX_ODD_LINES:
                odd.update(at for at, each in zip(alike, column, strict=True) if each != usual)
    return odd


def _repeats(keys: list[str], kept: int) -> set[int]:
    def is_a_repeat(at: int) -> bool:
        return keys[at] in keys[max(0, at - MAX_PERIOD) : at]

    runs = (list(run) for repeats, run in groupby(range(len(keys)), is_a_repeat) if repeats)
    return {at for run in runs if len(run) >= kept + LEAST_FOLDED for at in run[:-kept]}


class _Matches:
    """Is given each line in turn, and keeps the telling matches with their margins."""

    def __init__(self, wanted: Wanted):
        self.count = self.number = 0
        self._margin = wanted.margin
        self._only_the_last = bool(wanted.tail)
        self._recent: deque[str] = deque(maxlen=wanted.margin + LEAD_LINES + 1)
        self._last: deque[_Row] = deque(maxlen=min(wanted.tail, MAX_LINES) or 1)
        self._rows: dict[int, _Row] = {}
        self._shapes: Counter[str] = Counter()
        self._keep_until = 0

    @property
    def wants_a_margin(self) -> bool:
        return self.number < self._keep_until

    def skip(self, block: str) -> None:
        self.number += block.count("\n") + 1
        kept = self._margin + LEAD_LINES
        self._recent.extend(block.rsplit("\n", kept)[-kept:])

    def add(self, line: str, is_a_match: bool) -> None:
        self.number += 1
        self._recent.append(line)
        if is_a_match:
            self.count += 1
            self._last.append(self._row(0))
            if self._is_telling(line):
                back = range(min(self._margin + 1, len(self._recent)))
                self._rows |= {row.number: row for row in map(self._row, back)}
                self._keep_until = self.number + self._margin
        if self.number <= self._keep_until:
            self._rows[self.number] = self._row(0)

    def rows(self) -> list[_Row]:
        return sorted((self._rows | {row.number: row for row in self._last}).values())

    def _is_telling(self, line: str) -> bool:
        if self._only_the_last or len(self._rows) >= MAX_LINES:
            return False
        shape = _DIGITS.sub("", line[:MAX_LINE_CHARS])
        self._shapes[shape] += 1
        return self.count <= FEW_MATCHES or self._shapes[shape] <= KEPT_OF_A_SHAPE

    def _row(self, lines_back: int) -> _Row:
        *before, line = list(self._recent)[: len(self._recent) - lines_back]
        return _Row(self.number - lines_back, line, before[-LEAD_LINES:])


def _found_in(file: IO[bytes], wanted: Wanted, search: Search) -> Json:
    found, deadline = _Matches(wanted), time.monotonic() + SEARCH_SECONDS
    for block in _blocks(file, wanted):
        if not (_may_match(block, found.number, wanted, search) or found.wants_a_margin):
            found.skip(block)
        elif wanted.grep:
            for line in block.split("\n"):
                # What a progress bar has overwritten may be the very match.
                matching = [each for each in line.split("\r") if search(each)]
                found.add(matching[-1] if matching else line, bool(matching))
        else:
            for line in block.split("\n"):
                found.add(line, found.number + 1 == wanted.line)
        if time.monotonic() > deadline or (
            wanted.line and found.count and not found.wants_a_margin
        ):
            break
    return {
        "line_count": None if file.read(1) else found.number,
        "lines_searched": found.number,
        "matches": found.count,
        "stretches": _stretches(found.rows()),
    }


def _may_match(block: str, lines_before: int, wanted: Wanted, search: Search) -> bool:
    if wanted.words:
        lowered = block.lower()
        return any(word in lowered for word in wanted.words)
    if wanted.grep:
        return bool(search(block))
    return lines_before + block.count("\n") + 1 >= wanted.line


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
