"""Listing the documents, cheaply enough to do it before every search."""

import os
import stat
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bwhy_tools.base.wording import Text, say

MAX_FILES = 20_000
MAX_FILE_MB = 10
MARKDOWN = (".md", ".markdown")
HTML = (".html", ".htm")
PDF = (".pdf",)
SUFFIXES = (*MARKDOWN, *HTML, *PDF, ".txt", ".text", ".rst")


class Listing(NamedTuple):
    stamps: dict[str, str]  # by path
    # Each with the folder that it is about, since not every caller may know of it.
    problems: list[tuple[str, Text]]
    is_cut: bool = False


def stamp_of(status: os.stat_result) -> str:
    """`cp -p` and `rsync` keep the time of modification, but not the time of change."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def list_documents(folders: Sequence[Path]) -> Listing:
    listing = Listing({}, [])
    roots = [str(folder.absolute()) for folder in folders]
    waiting = deque(roots)
    visited: set[tuple[int, int]] = set()
    while waiting:
        folder = waiting.popleft()
        try:
            entries = _entries(folder, visited)
        except OSError as error:
            problem = say("documents.no_folder", path=folder, why=error.strerror)
            listing.problems.append(("/" if folder in roots else folder, problem))
            continue
        for entry in entries:
            try:
                if entry.is_dir():
                    # Links come last, so that a folder with two names gets its own.
                    (waiting.append if entry.is_symlink() else waiting.appendleft)(entry.path)
                elif entry.name.lower().endswith(SUFFIXES):
                    status = entry.stat()
                    if len(listing.stamps) == MAX_FILES:
                        return listing._replace(is_cut=True)
                    if stat.S_ISREG(status.st_mode):
                        listing.stamps[entry.path] = stamp_of(status)
            except OSError:
                # A link to nothing, or a file that has just been removed.
                continue
    return listing


def _entries(folder: str, visited: set[tuple[int, int]]) -> list[os.DirEntry[str]]:
    status = Path(folder).stat()
    if (status.st_dev, status.st_ino) in visited:
        return []
    visited.add((status.st_dev, status.st_ino))
    with os.scandir(folder) as entries:
        return [entry for entry in entries if entry.name[0] != "."]
