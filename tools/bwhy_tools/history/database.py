"""The history's file: opening it to write or to read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bwhy_tools.base.errors import BwhyError, CouldNotLook
from bwhy_tools.base.wording import say
from bwhy_tools.history.migrations import MIGRATIONS, add_missing_tables
from bwhy_tools.site import NO_HISTORY

APPLICATION_ID = int.from_bytes(b"bwhy")
WRITER_WAITS_SECONDS = 30
READER_WAITS_SECONDS = 3


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise BwhyError(say("error.history_unusable", path=path, why=error)) from error


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. The journal is SQLite's default, since its WAL does not work on NFS."""
    with _explained(path), closing(sqlite3.connect(path, WRITER_WAITS_SECONDS)) as connection:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            _migrate(connection, path)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A reader migrates nothing: it may lack the right to, and would lock an older watch out."""
    # "rw" never creates the file, and falls back to reading where it may not write.
    uri = f"{path.absolute().as_uri()}?mode=rw"
    with (
        _explained(path),
        closing(sqlite3.connect(uri, READER_WAITS_SECONDS, uri=True)) as connection,
    ):
        version = _version(connection, path)
        if version == 0:
            raise CouldNotLook(NO_HISTORY)
        if version < len(MIGRATIONS):
            add_missing_tables(connection, "temp")
        yield connection


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    version = _version(connection, path)
    for number, migrate in enumerate(MIGRATIONS[version:], start=version + 1):
        migrate(connection)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {number}")


def _version(connection: sqlite3.Connection, path: Path) -> int:
    [version] = connection.execute("PRAGMA user_version").fetchone()
    [application] = connection.execute("PRAGMA application_id").fetchone()
    if (
        application != APPLICATION_ID
        and connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    ):
        raise BwhyError(say("error.not_a_history", path=path))
    if version > len(MIGRATIONS):
        raise BwhyError(say("error.newer_format", path=path, found=version, known=len(MIGRATIONS)))
    return int(version)
