"""Reducing a log of any size to its end, and the places before it that speak of trouble."""

import bz2
import gzip
import lzma
import os
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from pathlib import PurePosixPath
from typing import IO, Any

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say

# A line of this mark and a number stands for so many lines that were left out.
SKIPPED = "\x1e"
CHUNK_BYTES = 2**20
END_LINES = 1500
LINES_BEFORE, LINES_AFTER = 8, 16
MAX_LINE_BYTES = 2000
FIRST_PLACES, LAST_PLACES = 60, 120
# Of one word, in one chunk.
MAX_HITS = 32
MAX_SHAPES = 100_000
# Each word costs a pass over the file, so far from the end only the first two are looked for.
NEAR_THE_END_BYTES = 64 * 2**20
_WORDS = (
    *(b"error", b"fatal", b"fail", b"exception", b"traceback", b"panic", b"assert", b"***", b"*e,"),
    *(b"*f,", b"fault", b"killed", b"abort", b"memory", b"no space", b"quota", b"not found"),
    *(b"no such", b"denied", b"stale", b"undefined", b"licen", b"cannot", b"too many", b"passed"),
    *(word.encode() for word in ("错误", "失败", "未找到")),
)
_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

# The number of its first line, from 0, and its lines.
Place = tuple[int, list[bytes]]


def digest(path: str, file: IO[bytes], is_telling: Callable[[bytes], bool]) -> bytes:
    """`is_telling` judges a line that has a word of trouble. Raises `CouldNotLook`."""
    opener = _OPENERS.get(PurePosixPath(path).suffix)
    size, sifter = os.fstat(file.fileno()).st_size, _Sifter(is_telling)
    try:
        for chunk in _chunks(path, opener(file) if opener else file):
            is_near = size - file.tell() <= NEAR_THE_END_BYTES
            sifter.add(chunk, _WORDS if is_near else _WORDS[:2])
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


class _Sifter:
    def __init__(self, is_telling: Callable[[bytes], bool]):
        self._is_telling = is_telling
        self._first: list[Place] = []
        self._last: deque[Place] = deque(maxlen=LAST_PLACES)
        self._shapes: set[bytes] = set()
        self._lines = 0
        self._latest: deque[bytes] = deque(maxlen=2)

    def add(self, chunk: bytes, words: tuple[bytes, ...]) -> None:
        before = self._lines
        self._lines += chunk.count(b"\n")
        self._latest.append(chunk)
        # The end is kept whole, so a short log needs no search.
        if self._lines <= END_LINES and not before and len(chunk) < CHUNK_BYTES // 2:
            return
        counted_to = 0
        for start in sorted(set(_hits(chunk.lower(), words))):
            line = chunk[start : chunk.index(b"\n", start)]
            if self._is_new(line) and self._is_telling(_shortened(line)):
                before += chunk.count(b"\n", counted_to, start)
                counted_to = start
                self._keep(_around(chunk, start, before))

    def _is_new(self, line: bytes) -> bool:
        shape = _shape(line[:300])
        if shape in self._shapes:
            return False
        if len(self._shapes) >= MAX_SHAPES:
            self._shapes.clear()
        self._shapes.add(shape)
        return True

    def _keep(self, place: Place) -> None:
        (self._first if len(self._first) < FIRST_PLACES else self._last).append(place)

    def text(self) -> bytes:
        end = b"".join(self._latest).rsplit(b"\n", END_LINES + 1)[-END_LINES - 1 : -1]
        kept, written = [], 0
        places = [*self._first, *self._last, (self._lines - len(end), end)]
        for first, lines in sorted(places, key=lambda place: place[0]):
            if first > written:
                kept.append(f"{SKIPPED}{first - written}".encode())
            kept += map(_shortened, lines[max(0, written - first) :])
            written = max(written, first + len(lines))
        return b"".join(line + b"\n" for line in kept)


def _shape(text: bytes) -> bytes:
    return text.translate(None, b"0123456789")


def _hits(lowered: bytes, words: tuple[bytes, ...]) -> Iterator[int]:
    """Yield where lines with one of the words start."""
    common = []
    for word in words:
        at = -1
        for _ in range(MAX_HITS):
            if (at := lowered.find(word, at + 1)) < 0:
                break
            yield lowered.rfind(b"\n", 0, at) + 1
        else:
            common.append(word)
    if common:
        yield from _rare_lines(lowered, common)


def _rare_lines(lowered: bytes, words: list[bytes]) -> Iterator[int]:
    """Where every line says "errors=0", the one that matters is among those of a rare shape."""
    shapes = _shape(lowered).split(b"\n")
    rarest_first = [shape for shape, _ in reversed(Counter(shapes).most_common())]
    wanted = {
        shape
        for word in words
        for shape in islice((s for s in rarest_first if word in s), MAX_HITS)
    }
    numbers = sorted(shapes.index(shape) for shape in wanted)
    starts = [0, *accumulate(map(len, lowered.split(b"\n", numbers[-1])))] if numbers else []
    yield from (starts[number] + number for number in numbers)


def _around(chunk: bytes, start: int, number: int) -> Place:
    reach = MAX_LINE_BYTES * LINES_AFTER
    *earlier, _ = chunk[max(0, start - reach) : start].split(b"\n")[start > reach :] or [b""]
    end = chunk.find(b"\n", min(start + reach, len(chunk) - 1))
    later = chunk[start:end].split(b"\n")[: LINES_AFTER + 1]
    earlier = earlier[-LINES_BEFORE:]
    return number - len(earlier), list(map(_shortened, earlier + later))
