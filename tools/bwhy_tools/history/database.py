"""The history's file: opening it, its schema, and migrations."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import say

APPLICATION_ID = int.from_bytes(b"bwhy")
WRITER_WAITS_SECONDS = 30
READER_WAITS_SECONDS = 3

# Version N is reached by running the first N of these. A released one is never edited.
# Times are whole seconds since 1970.
MIGRATIONS = [
    """
    CREATE TABLE samples (
        at INTEGER PRIMARY KEY, running INTEGER, pending INTEGER, stuck INTEGER, load_per_core REAL
    );
    CREATE TABLE hosts (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE host_samples (
        host INTEGER, at INTEGER, load_tenths INTEGER, cpu_percent INTEGER, free_mb INTEGER,
        PRIMARY KEY (host, at)
    ) WITHOUT ROWID;
    CREATE TABLE features (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, server TEXT NOT NULL, UNIQUE (name, server)
    );
    CREATE TABLE feature_samples (
        feature INTEGER, at INTEGER, issued INTEGER, in_use INTEGER, queued INTEGER,
        PRIMARY KEY (feature, at)
    ) WITHOUT ROWID;
    CREATE TABLE waits (
        feature INTEGER, user TEXT, host TEXT, first_seen INTEGER, last_seen INTEGER,
        ended_at INTEGER, PRIMARY KEY (feature, user, host, first_seen)
    ) WITHOUT ROWID;
    CREATE INDEX open_waits ON waits (last_seen) WHERE ended_at IS NULL;
    CREATE TABLE runs (
        job TEXT, started_at INTEGER, user TEXT, name TEXT, shape TEXT, queue TEXT, host TEXT,
        slots INTEGER, state TEXT, phase TEXT, run_seconds REAL, cpu_seconds REAL, max_mem_mb REAL,
        measured_at INTEGER, still_since INTEGER, has_moved INTEGER, last_seen INTEGER,
        is_open INTEGER, PRIMARY KEY (job, started_at)
    );
    CREATE INDEX runs_by_user ON runs (user, shape);
    CREATE INDEX runs_by_start ON runs (started_at);
    CREATE INDEX open_runs ON runs (job) WHERE is_open;
    CREATE TABLE alerts (key TEXT PRIMARY KEY, source TEXT, at INTEGER, event TEXT);
    CREATE TABLE outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER, event TEXT);
    """
]
# Not a migration, which a user who may only read the farm's history could not make.
_STARTS = """
    CREATE TABLE IF NOT EXISTS starts (
        queue TEXT, started_at INTEGER, job TEXT, slots INTEGER, submitted_at INTEGER,
        PRIMARY KEY (queue, started_at, job)
    ) WITHOUT ROWID
"""


def stamp(moment: datetime) -> int:
    return int(moment.timestamp())


def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds).astimezone()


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
        _migrate(connection, path)
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(_STARTS)
            yield connection


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    # "rw" never creates the file, and falls back to reading where it may not write.
    uri = f"{path.absolute().as_uri()}?mode=rw"
    with (
        _explained(path),
        closing(sqlite3.connect(uri, READER_WAITS_SECONDS, uri=True)) as connection,
    ):
        _migrate(connection, path)
        yield connection


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    [version] = connection.execute("PRAGMA user_version").fetchone()
    [application] = connection.execute("PRAGMA application_id").fetchone()
    if (
        application != APPLICATION_ID
        and connection.execute("SELECT 1 FROM sqlite_master").fetchone()
    ):
        raise BwhyError(say("error.not_a_history", path=path))
    if version > len(MIGRATIONS):
        raise BwhyError(say("error.newer_format", path=path, found=version, known=len(MIGRATIONS)))
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        connection.executescript(
            f"BEGIN IMMEDIATE; {script}; PRAGMA application_id = {APPLICATION_ID}; "
            f"PRAGMA user_version = {number}; COMMIT;"
        )
