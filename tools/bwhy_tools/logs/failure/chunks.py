"""A log file as chunks of whole lines, however it is compressed and its lines are ended."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import IO

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.regular_files import unpacked
from bwhy_tools.base.wording import say
from bwhy_tools.logs.failure.long_lines import cut_down

CHUNK_BYTES = 2**20
MAX_LINE_BYTES = 2000


def chunks_of(path: str, file: IO[bytes]) -> Iterator[bytes]:
    """A line that is longer than a chunk is shortened. Raises `CouldNotLook`."""
    size, start = _size_and_start(file)
    plain = unpacked(file, start)
    read = partial(_read, path, plain)
    # Room for a whole chunk costs more than reading a small log does.
    is_small = plain is file and 0 < size < CHUNK_BYTES
    data = read(size + 1 if is_small else CHUNK_BYTES)
    is_all = is_small and len(data) == size
    if _is_binary(data[:4096]):
        raise CouldNotLook(Gap(path, say("gap.not_text")))
    # Beside line feeds, a carriage return redraws a line. Without any, it ends one.
    ends_by_return = b"\r" in data and b"\n" not in data
    if ends_by_return and size:
        ends_by_return = not any(b"\n" in more for more in iter(read, b""))
        plain.seek(len(data))
    rest = b""
    while data:
        data = data.replace(b"\r", b"\n") if ends_by_return else data
        end = data.rfind(b"\n") + 1
        if end:
            is_whole = end == len(data) and not rest
            yield data if is_whole else b"".join([rest, memoryview(data)[:end]])
        rest = data[end:] if end else shortened(rest + data)
        data = b"" if is_all else read()
    if rest:
        yield rest + b"\n"


def _size_and_start(file: IO[bytes]) -> tuple[int, bytes]:
    """A pipe has no size, and cannot be read twice."""
    if isinstance(file, io.BufferedReader) and not file.seekable():
        return 0, file.peek(256)[:256]
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(256)
    file.seek(0)
    return size, start


def _is_binary(start: bytes) -> bool:
    """A log can hold a run of NULs, on NFS, or a list from `find -print0`. UTF-16 has far more."""
    if b"\0" not in start:
        return False
    pieces = list(filter(None, start.split(b"\0")))
    are_letters = sum(len(piece) == 1 for piece in pieces) > len(pieces) / 2
    return len(pieces) > 8 and (are_letters or bool(re.search(rb"[\x01-\x06\x10-\x19]", start)))


def _read(path: str, file: IO[bytes], size: int = CHUNK_BYTES) -> bytes:
    try:
        return file.read(size)
    except Exception as error:
        # Each compression library has errors of its own for a file that is cut off or damaged.
        raise CouldNotLook(Gap(path, say("gap.failed", said=error))) from error


def shortened(line: bytes) -> bytes:
    line = line.replace(b"\0", b"")
    if len(line) <= MAX_LINE_BYTES:
        return line
    return cut_down(line, head=500, tail=500, passage=300, passages=3, mark=b" ... ")
