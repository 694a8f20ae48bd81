"""The index: its tables, bringing it up to date, and asking it."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bwhy_tools.documents.page import Piece
from bwhy_tools.documents.reading import Document
from bwhy_tools.documents.terms import for_index

# Part of the file's name. Raise it when the tables or the terms change: an index is only a cache.
VERSION = 1
_COLUMNS = "title, heading, text, tokenize = 'porter unicode61 remove_diacritics 2'"
# Paths are bytes, because a file's name need not be UTF-8.
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS files (
        id INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT, skipped TEXT
    );
    CREATE TABLE IF NOT EXISTS pieces (
        id INTEGER PRIMARY KEY, file INTEGER, title TEXT, heading TEXT, text TEXT
    );
    CREATE INDEX IF NOT EXISTS pieces_by_file ON pieces (file);
    CREATE VIRTUAL TABLE IF NOT EXISTS file_terms USING fts5({_COLUMNS});
    CREATE VIRTUAL TABLE IF NOT EXISTS piece_terms USING fts5({_COLUMNS});
"""
_REMOVALS = (
    "DELETE FROM piece_terms WHERE rowid IN (SELECT id FROM pieces WHERE file = ?)",
    "DELETE FROM pieces WHERE file = ?",
    "DELETE FROM file_terms WHERE rowid = ?",
    "DELETE FROM files WHERE id = ?",
)
# The figures say how much a word counts in the title, in a heading and in the text.
_FILE_SCORES = "SELECT rowid, -bm25(file_terms, 10, 2, 1) FROM file_terms(?)"
_PIECE_SCORES = "SELECT rowid, -bm25(piece_terms, 2, 1, 1) FROM piece_terms(?) ORDER BY 2 DESC"
_PIECE = """
    SELECT file, path, stamp, title, heading, text
    FROM pieces JOIN files ON files.id = file WHERE pieces.id = ?
"""
# The cause may pass with no change to the file.
_TRIED_AGAIN = ("unreadable", "needs_pdf")
BATCH_SECONDS = 0.5


class Hit(NamedTuple):
    path: str
    stamp: str
    piece: Piece
    score: float
    page_score: float


class Index:
    def __init__(self, database: sqlite3.Connection):
        self._database = database
        database.executescript(_TABLES)

    def refresh(
        self, stamps: Mapping[str, str], read: Callable[[str, str], Document], deadline: float
    ) -> int:
        """Return how many files there was no time for. The next search goes on from there."""
        rows = self._database.execute("SELECT path, stamp, skipped FROM files")
        known = {os.fsdecode(path): (stamp, skipped) for path, stamp, skipped in rows}
        batch: dict[str, Document | None] = dict.fromkeys(known.keys() - stamps.keys())
        stale = [
            path
            for path, stamp in stamps.items()
            if (old := known.get(path)) is None or old[0] != stamp or old[1] in _TRIED_AGAIN
        ]
        stored_at = time.monotonic()
        while stale and time.monotonic() < deadline:
            path = stale.pop()
            document = read(path, stamps[path])
            if (document.stamp, document.skipped) != known.get(path):
                batch[path] = document
            # Reading holds no lock, and short writes let other searches in.
            if time.monotonic() - stored_at > BATCH_SECONDS:
                self._store(batch)
                batch, stored_at = {}, time.monotonic()
        self._store(batch)
        return len(stale)

    def _store(self, batch: Mapping[str, Document | None]) -> None:
        """None removes a file."""
        if not batch:
            return
        run = self._database.execute
        with self._database:
            run("BEGIN IMMEDIATE")
            for path, document in batch.items():
                if old := run(
                    "SELECT id FROM files WHERE path = ?", [os.fsencode(path)]
                ).fetchone():
                    for removal in _REMOVALS:
                        run(removal, old)
                if document:
                    self._add(os.fsencode(path), document)

    def _add(self, path: bytes, document: Document) -> None:
        run, row = self._database.execute, [path, document.stamp, document.skipped]
        file = run("INSERT INTO files VALUES (NULL, ?, ?, ?)", row).lastrowid
        if not document.pieces:
            return
        title = for_index(f"{document.pieces[0].title} {Path(path.decode(errors='replace')).stem}")
        terms = [(for_index(piece.heading), for_index(piece.text)) for piece in document.pieces]
        insert = "INSERT INTO {} (rowid, title, heading, text) VALUES (?, ?, ?, ?)"
        for piece, own in zip(document.pieces, terms, strict=True):
            number = run("INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?)", [file, *piece]).lastrowid
            run(insert.format("piece_terms"), [number, title, *own])
        headings, texts = zip(*terms, strict=True)
        whole = [file, title, " ".join(dict.fromkeys(headings)), " ".join(texts)]
        run(insert.format("file_terms"), whole)

    def skipped(self) -> list[tuple[str, str]]:
        """Each path with its reason."""
        rows = self._database.execute("SELECT path, skipped FROM files WHERE skipped NOT NULL")
        return [(os.fsdecode(path), why) for path, why in rows]

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Keep other searches from renumbering the pieces while hits are read."""
        with self._database:
            self._database.execute("BEGIN")
            yield

    def hits(self, query: str) -> Iterator[Hit]:
        """The best first."""
        if not query:
            return
        run = self._database.execute
        page_scores = dict(run(_FILE_SCORES, [query]))
        for number, score in run(_PIECE_SCORES, [query]):
            for file, path, stamp, *piece in run(_PIECE, [number]):
                yield Hit(os.fsdecode(path), stamp, Piece(*piece), score, page_scores.get(file, 0))
