"""Opening a file only if it is a regular one.

Opening anything else is an act: it wakes a FIFO's writer, who then dies of SIGPIPE, and it can
hang up a terminal or rewind a tape.
"""

import errno
import os
import stat
from functools import cache
from pathlib import Path
from typing import IO

# Linux can hold on to a file without opening it, and then open what it holds.
_HOLD_ONLY: int = getattr(os, "O_PATH", 0)
_HELD_FILES = Path("/proc/self/fd")
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY


class NotRegular(OSError):
    """The path leads to a FIFO, a socket, a device or a folder, which was not opened."""

    def __init__(self, path: str, status: os.stat_result):
        self.status, self.mode = status, status.st_mode
        why = os.strerror(errno.EISDIR) if stat.S_ISDIR(self.mode) else "Not a regular file"
        super().__init__(errno.EINVAL, why, path)


def open_regular(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open a regular file for reading, following links. Raises `NotRegular` or another `OSError`.

    On Linux, nothing else is opened even if the path is replaced meanwhile. Elsewhere a FIFO that
    takes its place at that very moment is opened, but not read.
    """
    name = os.fspath(path)
    _require_regular(name, os.stat(name))  # noqa: PTH116 (a Path would double its cost)
    if not _can_hold():
        return _open_then_check(name)
    held = os.open(name, _HOLD_ONLY)
    try:
        _require_regular(name, os.fstat(held))
        return os.fdopen(os.open(f"{_HELD_FILES}/{held}", _READ), "rb")
    except OSError as error:
        error.filename = name
        raise
    finally:
        os.close(held)


def unpacked(file: IO[bytes], start: bytes) -> IO[bytes]:
    """Read through any compression. `start` is the file's first few hundred bytes."""
    # Most logs show at once that they are not compressed, which saves a slow import.
    if start.isascii():
        return file
    from xopen import xopen

    # Given a file with no name, xopen goes by its content. With no threads, it runs no program.
    return xopen(file, "rb", threads=0)


def real_path_of(file: IO[bytes], path: str) -> str:
    """Say where the file that was opened as `path` really is, whatever `path` leads to by now."""
    if _can_hold():
        return str((_HELD_FILES / str(file.fileno())).readlink())
    real = os.path.realpath(path)
    if not os.path.samestat(os.lstat(real), os.fstat(file.fileno())):
        raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), path)
    return real


@cache
def _can_hold() -> bool:
    return bool(_HOLD_ONLY) and _HELD_FILES.is_dir()


def _open_then_check(path: str) -> IO[bytes]:
    descriptor = os.open(path, _READ)
    try:
        _require_regular(path, os.fstat(descriptor))
    except OSError:
        os.close(descriptor)
        raise
    return os.fdopen(descriptor, "rb")


def _require_regular(path: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise NotRegular(path, status)
