"""Reducing a log of any size to its end, and the places before it that speak of trouble."""

import bz2
import gzip
import io
import lzma
import posixpath
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from typing import IO, Any

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.logs.failure.screen import MAX_SHAPES, WORDS, Screen, without_figures

# A line of this mark and a number stands for so many lines that were left out.
SKIPPED = "\x1e"
CHUNK_BYTES = 2**20
END_LINES = 1500
LINES_BEFORE, LINES_AFTER = 8, 16
MAX_LINE_BYTES = 2000
FIRST_PLACES, LAST_PLACES = 60, 120
# In varied text each word costs a pass, so far from the end only the first two are looked for.
NEAR_THE_END_BYTES = 64 * 2**20
_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

# The number of its first line, from 0, and its lines.
Place = tuple[int, list[bytes]]


class Digester:
    def __init__(self, is_telling: Callable[[bytes], bool], end_lines: int = END_LINES):
        """`is_telling` judges a line that has a word of trouble."""
        self._is_telling = is_telling
        self._end_lines = end_lines
        self._screen = Screen()

    def __call__(self, path: str, file: IO[bytes]) -> bytes:
        """Raises `CouldNotLook`."""
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        opener = _OPENERS.get(posixpath.splitext(path)[1])
        sifter = _Sifter(self._is_telling, self._end_lines, self._screen)
        try:
            for chunk in _chunks(path, opener(file) if opener else file):
                is_near = size - file.tell() <= NEAR_THE_END_BYTES
                sifter.add(chunk, WORDS if is_near else WORDS[:2])
        except (EOFError, lzma.LZMAError, zlib.error, gzip.BadGzipFile) as error:
            raise CouldNotLook(Gap(path, say("gap.failed", said=error))) from error
        return sifter.text()


def _chunks(path: str, file: IO[bytes]) -> Iterator[bytes]:
    """Yield whole lines. One that is longer than a chunk loses its middle."""
    rest, is_first = b"", True
    while data := file.read(CHUNK_BYTES):
        # A log on NFS can hold a run of NULs, but no scattered ones.
        if is_first and len(list(filter(None, data[:4096].split(b"\0")))) > 8:
            raise CouldNotLook(Gap(path, say("gap.not_text")))
        is_first = False
        end = data.rfind(b"\n") + 1
        if end:
            yield rest + data[:end]
        rest = _shortened(data[end:] if end else rest + data)
    if rest:
        yield rest + b"\n"


def _shortened(line: bytes) -> bytes:
    half, line = MAX_LINE_BYTES // 2, line.replace(b"\0", b"")
    return line if len(line) <= MAX_LINE_BYTES else line[:half] + b" ... " + line[-half:]


def _each_shortened(lines: list[bytes]) -> list[bytes]:
    is_needed = max(map(len, lines), default=0) > MAX_LINE_BYTES or b"\0" in b"".join(lines)
    return list(map(_shortened, lines)) if is_needed else lines


class _Sifter:
    def __init__(self, is_telling: Callable[[bytes], bool], end_lines: int, screen: Screen):
        self._is_telling = is_telling
        self._end_lines = end_lines
        self._screen = screen
        self._first: list[Place] = []
        self._last: deque[Place] = deque(maxlen=LAST_PLACES)
        self._shapes: set[bytes] = set()
        self._lines = 0
        self._end: list[bytes] = []

    def add(self, chunk: bytes, words: tuple[bytes, ...]) -> None:
        lines, before = chunk.split(b"\n"), self._lines
        lines.pop()
        self._lines += len(lines)
        self._end = (self._end + lines[-self._end_lines :])[-self._end_lines :]
        # The end is kept whole, so a short log needs no search.
        if self._lines <= self._end_lines and len(chunk) < CHUNK_BYTES // 2:
            return
        for number in self._screen.suspects(chunk, lines, words):
            if self._is_new(lines[number]) and self._is_telling(_shortened(lines[number])):
                start = max(0, number - LINES_BEFORE)
                near = lines[start : number + LINES_AFTER + 1]
                self._keep((before + start, _each_shortened(near)))

    def _is_new(self, line: bytes) -> bool:
        shape = without_figures(line[:300])
        if shape in self._shapes:
            return False
        if len(self._shapes) >= MAX_SHAPES:
            self._shapes.clear()
        self._shapes.add(shape)
        return True

    def _keep(self, place: Place) -> None:
        (self._first if len(self._first) < FIRST_PLACES else self._last).append(place)

    def text(self) -> bytes:
        end = _each_shortened(self._end)
        kept, written = [], 0
        places = [*self._first, *self._last, (self._lines - len(end), end)]
        for first, lines in sorted(places, key=lambda place: place[0]):
            if first > written:
                kept.append(f"{SKIPPED}{first - written}".encode())
            kept += lines[max(0, written - first) :]
            written = max(written, first + len(lines))
        return b"\n".join([*kept, b""])
