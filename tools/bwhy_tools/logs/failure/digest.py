"""Reducing a log of any size to its end, and the places before it that speak of trouble."""

from collections import deque
from collections.abc import Callable
from typing import IO, NamedTuple

from bwhy_tools.logs.failure.chunks import CHUNK_BYTES, MAX_LINE_BYTES, chunks_of, shortened
from bwhy_tools.logs.failure.screen import MAX_SHAPES, Screen, lines_with, without_figures

# A line of this mark and a number stands for so many lines that were left out.
SKIPPED = "\x1e"
# A tool announces itself within the first.
START_LINES, END_LINES = 20, 1500
LINES_BEFORE, LINES_AFTER = 8, 16
FIRST_PLACES, LAST_PLACES = 60, 120
MAX_NAMING_LINES = 6

# The number of its first line, from 0, and its lines.
Place = tuple[int, list[bytes]]


class Judge(NamedTuple):
    # Given a log's start, it gives a test for the lines that have a word of trouble.
    for_log: Callable[[bytes], Callable[[bytes], bool]]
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


def _lines_of(text: bytes) -> list[bytes]:
    lines = text.split(b"\n")[:-1]
    is_untidy = b"\0" in text or max(map(len, lines), default=0) > MAX_LINE_BYTES
    return list(map(shortened, lines)) if is_untidy else lines


class _Sifter:
    """Splitting a chunk into lines takes longer than searching it, so it goes by offsets."""

    def __init__(self, judge: Judge, end_lines: int, screen: Screen):
        self._judge = judge
        self._end_lines = end_lines
        self._screen = screen
        self._first: list[Place] = []
        self._last: deque[Place] = deque(maxlen=LAST_PLACES)
        self._apart: list[Place] = []  # the start, and lines that name the test or its seed
        self._shapes: set[int] = set()
        self._lines = 0
        # The last chunks with their counts of lines, as many as hold the end.
        self._end: deque[tuple[bytes, int]] = deque()
        self._is_telling: Callable[[bytes], bool] = bool

    def add(self, chunk: bytes) -> None:
        before, count = self._lines, _line_count(chunk)
        self._lines += count
        self._keep_for_the_end(chunk, count)
        if not before:
            start = chunk[: _end_after(chunk, 0, START_LINES)]
            self._apart.append((0, _lines_of(start)))
            self._is_telling = self._judge.for_log(start)
        # The end is kept whole, so a short log needs no search.
        if self._lines > self._end_lines or len(chunk) >= CHUNK_BYTES // 2:
            self._search(chunk, before, count)

    def _keep_for_the_end(self, chunk: bytes, count: int) -> None:
        if count < self._end_lines and len(chunk) >= CHUNK_BYTES // 2:
            chunk = b"".join(line + b"\n" for line in _lines_of(chunk))
        self._end.append((chunk, count))
        while sum(lines for _, lines in self._end) - self._end[0][1] >= self._end_lines:
            self._end.popleft()

    def _search(self, chunk: bytes, before: int, count: int) -> None:
        _, clues, is_own = self._judge
        own = {at for at in lines_with(clues, chunk) if is_own(_line_at(chunk, at))}
        at = number = 0
        for start in sorted(own.union(self._screen.suspects(chunk))):
            line = _line_at(chunk, start)
            # A site's pattern may turn on a figure, so a harmless line can have its shape.
            if not self._is_new(hash((start in own, without_figures(line)))):
                continue
            is_telling = start in own or self._is_telling(line)
            if not (is_telling or (len(self._apart) <= MAX_NAMING_LINES and _names_a_run(line))):
                continue
            # Trouble is mostly near an end, so the lines are counted from the nearer side.
            if start - at <= len(chunk) - start:
                number += _line_count(chunk[at:start])
            else:
                number = count - _line_count(chunk[start:])
            at = start
            if is_telling:
                self._keep(chunk, start, before + number, min(number, LINES_BEFORE))
            else:
                self._apart.append((before + number, [line]))

    def _is_new(self, shape: int) -> bool:
        if shape in self._shapes:
            return False
        if len(self._shapes) >= MAX_SHAPES:
            self._shapes.clear()
        self._shapes.add(shape)
        return True

    def _keep(self, chunk: bytes, start: int, number: int, above: int) -> None:
        near = chunk[_start_before(chunk, start, above) : _end_after(chunk, start, LINES_AFTER + 1)]
        places = self._first if len(self._first) < FIRST_PLACES else self._last
        places.append((number - above, _lines_of(near)))

    def text(self) -> bytes:
        last = b"".join(chunk for chunk, _ in self._end)
        if sum(count for _, count in self._end) > self._end_lines:
            last = last[len(last.rsplit(b"\n", self._end_lines + 1)[0]) + 1 :]
        end = _lines_of(last)
        kept, written = [], 0
        places = [*self._apart, *self._first, *self._last, (self._lines - len(end), end)]
        for first, lines in sorted(places, key=lambda place: place[0]):
            if first > written:
                kept.append(f"{SKIPPED}{first - written}".encode())
            kept += lines[max(0, written - first) :]
            written = max(written, first + len(lines))
        return b"\n".join([*kept, b""])


def _line_at(text: bytes, start: int) -> bytes:
    return shortened(text[start : text.index(b"\n", start)])


def _names_a_run(line: bytes) -> bool:
    lowered = line.lower()
    return b"seed" in lowered or b"running test" in lowered
