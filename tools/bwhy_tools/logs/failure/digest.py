"""Reducing a log of any size to its end, and the places before it that speak of trouble."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from enum import IntEnum
from functools import cached_property
from itertools import chain
from typing import IO, NamedTuple

from bwhy_tools.logs.failure.chunks import CHUNK_BYTES, chunks_of, shortened
from bwhy_tools.logs.failure.screen import MAX_SHAPES, Screen, lines_with, without_figures

# A line of this mark and a number stands for so many lines that were left out.
SKIPPED = "\x1e"
# A tool announces itself within the first.
START_LINES, END_LINES = 20, 1500
LINES_BEFORE, LINES_AFTER = 8, 16
FIRST_PLACES, LAST_PLACES = 60, 120
MAX_NAMING_LINES = 6

# Only a longer passage is searched for lines to shorten.
MAX_PLACE_BYTES = 2**15
# "Mismatches: 2" has the shape of "Mismatches: 0", and is news all the same.
_A_COUNT = re.compile(
    rb"(?:error|fail|mismatch)[a-z_ ]{0,12}[:=] {0,9}[1-9]|\b[1-9]\d{0,9} (?:error|fail|mismatch)"
)


class Place(NamedTuple):
    first: int  # the number of its first line, from 0
    lines: int
    text: bytes

    @property
    def end(self) -> int:
        return self.first + self.lines


class Weight(IntEnum):
    NONE = 0
    NOTABLE = 1  # a verdict, a count or a word on licenses
    ERROR = 2


class Judge(NamedTuple):
    # Given a log's start, it gives the weigher of the lines that have a word of trouble.
    for_log: Callable[[bytes], Callable[[bytes], Weight]]
    own_clues: frozenset[bytes]  # the lines of a site's own kinds have one of these words
    is_own: Callable[[bytes], bool]


class Digester:
    def __init__(self, judge: Judge, end_lines: int = END_LINES):
        self._judge = judge
        self._end_lines = end_lines
        self._screen = Screen()

    def __call__(self, path: str, file: IO[bytes]) -> bytes:
        """Raises `CouldNotLook`."""
        sifter = _Sifter(self._judge, self._end_lines, self._screen)
        for chunk in chunks_of(path, file):
            sifter.add(chunk)
        return sifter.text()


def _line_count(text: bytes) -> int:
    # Several times as quick as `count`.
    return len(text) - len(text.replace(b"\n", b""))


def _end_after(text: bytes, start: int, count: int) -> int:
    """Find where so many lines from `start` end."""
    for _ in range(count):
        start = text.find(b"\n", start) + 1 or len(text)
    return start


def _start_before(text: bytes, end: int, count: int) -> int:
    for _ in range(count):
        end = text.rfind(b"\n", 0, max(0, end - 1)) + 1
    return end


def _start_of_the_last(text: bytes, count: int) -> int:
    """Splitting copies what comes before, so a part that should hold them is tried first."""
    for part in (text[-200 * count :], text):
        before, *last = part.rsplit(b"\n", count + 1)
        if len(last) > count:
            break
    return len(text) - len(part) + len(before) + 1


def _tidied(text: bytes) -> bytes:
    if len(text) <= MAX_PLACE_BYTES and b"\0" not in text:
        return text
    return b"".join(shortened(line) + b"\n" for line in text.split(b"\n")[:-1])


class _Sifter:
    """Splitting a chunk into lines takes longer than searching it, so it goes by offsets."""

    def __init__(self, judge: Judge, end_lines: int, screen: Screen):
        self._judge = judge
        self._end_lines = end_lines
        self._screen = screen
        # Kept apart for each weight, so that lesser lines cannot crowd an error out.
        self._first: dict[Weight, list[Place]] = defaultdict(list)
        self._last: dict[Weight, deque[Place]] = defaultdict(lambda: deque(maxlen=LAST_PLACES))
        self._start, self._start_lines = b"", 0
        self._naming: list[Place] = []  # lines that name the test or its seed
        self._shapes: set[int] = set()
        self._lines = 0
        # The last chunks, as many as hold the end. They are searched once they are known not to.
        self._end: deque[Place] = deque()

    def add(self, chunk: bytes) -> None:
        count = _line_count(chunk)
        if count < self._end_lines and len(chunk) >= CHUNK_BYTES // 2:
            chunk = _tidied(chunk)
        if not self._lines:
            self._start, self._start_lines = chunk[: _end_after(chunk, 0, START_LINES)], count
        self._end.append(Place(self._lines, count, chunk))
        self._lines += count
        while self._lines - self._end[0].end >= self._end_lines:
            passed = self._end.popleft()
            self._search(passed, len(passed.text))

    @cached_property
    def _weigh(self) -> Callable[[bytes], Weight]:
        return self._judge.for_log(self._start)

    def _search(self, chunk: Place, end: int) -> None:
        """Search as far as `end`. A line early in the log's start has enough kept after it."""
        _, clues, is_own = self._judge
        text, begin = chunk.text, 0 if chunk.first else len(self._start) // 2
        own = (
            {at for at in lines_with(clues, text) if is_own(_line_at(text, at))} if clues else set()
        )
        at = number = 0
        for start in sorted(own.union(self._screen.suspects(text))):
            if not begin <= start < end:
                continue
            line = _line_at(text, start)
            # A site's pattern may turn on a figure, so a harmless line can have its shape.
            shape = start in own, without_figures(line), bool(_A_COUNT.search(line.lower()))
            if not self._is_new(hash(shape)):
                continue
            weight = Weight.ERROR if start in own else self._weigh(line)
            if not (weight or (len(self._naming) < MAX_NAMING_LINES and _names_a_run(line))):
                continue
            # Trouble is mostly near an end, so the lines are counted from the nearer side.
            if start - at <= len(text) - start:
                number += _line_count(text[at:start])
            else:
                number = chunk.lines - _line_count(text[start:])
            at = start
            if weight:
                self._keep(_around(text, start, chunk.first, number), weight)
            else:
                self._naming.append(Place(chunk.first + number, 1, line + b"\n"))

    def _is_new(self, shape: int) -> bool:
        if shape in self._shapes:
            return False
        if len(self._shapes) >= MAX_SHAPES:
            self._shapes.clear()
        self._shapes.add(shape)
        return True

    def _keep(self, place: Place, weight: Weight) -> None:
        first = self._first[weight]
        (first if len(first) < FIRST_PLACES else self._last[weight]).append(place)

    def text(self) -> bytes:
        if not self._end:
            return b""
        oldest, *end = self._end
        wanted = min(oldest.lines, self._end_lines - (self._lines - oldest.end))
        cut = _start_of_the_last(oldest.text, wanted) if wanted < oldest.lines else 0
        if cut:
            self._search(oldest, cut)
        end.append(Place(oldest.end - wanted, wanted, oldest.text[cut:]))
        start = Place(0, min(START_LINES, self._start_lines), self._start)
        kept, written = [], 0
        for place in sorted(
            chain([start], self._naming, *self._first.values(), *self._last.values(), end)
        ):
            if place.first > written:
                kept.append(f"{SKIPPED}{place.first - written}\n".encode())
            if place.end > written:
                kept.append(_tidied(place.text[_end_after(place.text, 0, written - place.first) :]))
            written = max(written, place.end)
        return b"".join(kept)


def _around(text: bytes, start: int, first: int, number: int) -> Place:
    above = min(number, LINES_BEFORE)
    near = text[_start_before(text, start, above) : _end_after(text, start, LINES_AFTER + 1)]
    return Place(first + number - above, _line_count(near), _tidied(near))


def _line_at(text: bytes, start: int) -> bytes:
    return shortened(text[start : text.index(b"\n", start)])


def _names_a_run(line: bytes) -> bool:
    lowered = line.lower()
    return b"seed" in lowered or b"running test" in lowered
