"""The index follows the files, and is never needed for an answer."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from bwhy_tools.documents import library, storage


@pytest.fixture
def indexed(docs):
    docs.write("a.md", "apples")
    assert docs.names("apples") == ["a.md"]
    return docs


def test_added_changed_and_removed_files_show_at_once(indexed):
    path = indexed.write("b.md", "lemons")
    assert indexed.names("lemons") == ["b.md"]
    before = path.stat()
    path.write_text("melons")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (indexed.names("lemons"), indexed.names("melons")) == ([], ["b.md"])
    path.unlink()
    assert indexed.names("melons apples") == ["a.md"]


def test_an_unchanged_file_is_not_read_again(indexed, monkeypatch):
    monkeypatch.setattr(library, "read_document", lambda *_, **__: pytest.fail("it was read"))
    assert indexed.names("apples") == ["a.md"]


def test_only_its_owner_may_read_the_index(indexed):
    assert indexed.index.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("kept", [0, 100, 4096, 20_000])
def test_a_damaged_index_is_built_again(indexed, kept):
    content = indexed.index.read_bytes()
    indexed.index.write_bytes(content[:kept].ljust(len(content), b"x"))
    result = indexed.search("apples")
    assert (len(result.passages), result.notes) == (1, [])


def test_a_read_only_index_still_gives_the_new_answer(indexed, monkeypatch):
    connect = sqlite3.connect

    # No mode of a file keeps root from writing.
    def read_only(file, **options):
        if file == indexed.index:
            return connect(f"{file.as_uri()}?mode=ro", uri=True)
        return connect(file, **options)

    monkeypatch.setattr(sqlite3, "connect", read_only)
    indexed.write("b.md", "more apples")
    assert sorted(indexed.names("apples")) == ["a.md", "b.md"]
    assert "could not be saved" in indexed.search("apples").notes[0]


def test_a_locked_index_still_gives_the_answer(indexed, monkeypatch):
    monkeypatch.setattr(storage, "LOCK_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(indexed.index)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert indexed.names("apples") == ["a.md"]


def test_no_state_folder_is_needed(indexed):
    assert indexed.names("apples", state_dir=indexed.folder / "a.md" / "state") == ["a.md"]


def test_searches_may_build_the_index_at_the_same_time(docs):
    for number in range(30):
        docs.write(f"{number}.md", f"fruit{number}")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(docs.names, ["fruit7"] * 4)) == [["7.md"]] * 4


def test_a_search_that_runs_out_of_time_says_so_and_shows_nothing_stale(indexed):
    indexed.write("a.md", "no fruit")
    hurried = library.Library(indexed.service().settings, indexed.state, lambda *_: True, None)
    found = hurried.search(["apples"], seconds=0)
    assert (found.hits, [note.key for note in found.notes]) == ([[]], ["documents.unfinished"])
