"""Where the index is kept. No state of its file may cost an answer."""

import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from bwhy_tools.base.state import open_private
from bwhy_tools.documents.index import VERSION, Index

T = TypeVar("T")
log = logging.getLogger(__name__)
LOCK_WAIT_SECONDS = 2
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def index_name(folders: Sequence[Path]) -> str:
    """One for each set of folders, so that two settings files do not undo each other's work."""
    names = b"\0".join(sorted(os.fsencode(folder.absolute()) for folder in folders))
    return f"documents-{VERSION}-{hashlib.sha256(names).hexdigest()[:12]}.db"


def with_index(file: Path | None, work: Callable[[Index], T]) -> tuple[T, bool]:
    """Also tell whether the index could be kept. Raises `sqlite3.Error` if there is no FTS5."""
    if file:
        try:
            return _on_disk(file, work), True
        except (sqlite3.Error, OSError) as error:
            log.info("The index %s cannot be used: %s", file, error)
        # One that is read-only or locked still saves reading most of the files.
        with suppress(sqlite3.Error):
            return _in_memory(work, file), False
    return _in_memory(work), False


def _on_disk(file: Path, work: Callable[[Index], T]) -> T:
    try:
        return _in_file(file, work)
    except sqlite3.Error as error:
        # Text that is no longer UTF-8 is found by Python, and has no code.
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGED:
            raise
    file.unlink(missing_ok=True)
    file.with_name(f"{file.name}-journal").unlink(missing_ok=True)
    return _in_file(file, work)


def _in_file(file: Path, work: Callable[[Index], T]) -> T:
    # It holds the text of files that others may not read.
    with suppress(FileExistsError):
        os.close(open_private(str(file), os.O_CREAT | os.O_EXCL))
    with closing(sqlite3.connect(file, timeout=LOCK_WAIT_SECONDS)) as database:
        return work(Index(database))


def _in_memory(work: Callable[[Index], T], start: Path | None = None) -> T:
    with closing(sqlite3.connect(":memory:")) as database:
        if start:
            address = f"{start.absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(address, uri=True, timeout=0)) as kept:
                # A backup waits for a lock without end, so the lock is taken first.
                kept.execute("BEGIN")
                kept.execute("SELECT count(*) FROM files").fetchall()
                kept.backup(database)
        return work(Index(database))
