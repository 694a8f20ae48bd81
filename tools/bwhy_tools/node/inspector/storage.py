"""Files, folders and free space. Every call here can hang, so each goes through `Patience`."""

import os
import re
import stat
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from . import namespaces, nfs, procfs
from .excerpts import last_lines
from .namespaces import Mount
from .patience import Patience
from .procfs import Json
from .waveforms import simulated_time

Value = TypeVar("Value")
Statuses = dict[str, os.stat_result]

MAX_ENTRIES = 3000
MAX_ENTRIES_PER_FOLDER = 1000
MAX_DEPTH = 4
MAX_LINKS = 40
SCAN_SECONDS = 0.3
MAX_FILES_SHOWN = 300
MAX_RECENT = 24
MAX_WAVEFORMS = 4
TAIL_BYTES = 12_000
# A folder with one of these is a home, whatever it is called on this host.
_SIGNS_OF_A_HOME = (".local", ".ssh", ".lsbatch", ".bash_history", ".history")
_NEVER_A_JOBS = re.compile(r"\.git|\..+\.sw[a-p]|\.#.+|#.+#")
LOCK_NAME = re.compile(r"(?:\b|_)(?:lock|lck|lockfile|lockdir|cdslck)(?:\b|_)", re.I)


class Storage:
    def __init__(self, patience: Patience):
        self._patience = patience
        # For each path, where it leads. If a mount hung on the way, it leads into that mount.
        self._real: dict[str, str] = {}
        self._links: dict[str, str] = {}

    def mount_of(self, path: str) -> str:
        mount = self._mount_with(path)
        return mount.point if mount else "/"

    def _mount_with(self, path: str) -> Mount | None:
        return namespaces.mount_with(self._real.get(path, path))

    def each(self, paths: Iterable[str], call: Callable[[str], Value | None]) -> dict[str, Value]:
        """`call` gets the path by which the file can be opened from here."""

        def follow_and_call(path: str) -> Value | None:
            is_reached = self._follow_links(path)
            return call(namespaces.reachable(path)) if is_reached else None

        found = self._patience.each(dict.fromkeys(paths), follow_and_call, self.mount_of)
        return {path: value for path, value in found.items() if value is not None}

    def _follow_links(self, path: str) -> bool:
        """Go one name at a time, so that a hang is laid at the right mount. False if one has."""
        here, names, hops = "/", path.split("/")[::-1], 0
        while names and hops < MAX_LINKS:
            self._real[path] = step = os.path.normpath(f"{here.rstrip('/')}/{names.pop()}")
            if self._patience.hung and self.mount_of(path) in self._patience.hung:
                return False
            if step not in self._links:
                self._links[step] = procfs.link(namespaces.reachable(step))
            if target := self._links[step]:
                here = "/" if target.startswith("/") else here
                names += target.split("/")[::-1]
                hops += 1
            else:
                here = step
        return True

    def statuses(self, paths: Iterable[str]) -> Statuses:
        paths = list(paths)
        self.each(paths, lambda _: None)  # so that it is known where each leads
        return self._statuses_of(paths, follow_symlinks=True)

    def _statuses_of(self, paths: list[str], follow_symlinks: bool) -> Statuses:
        def status(path: str) -> os.stat_result | None:
            read = nfs.status_without_flush if self.mount_of(path) in nfs.mounts() else os.stat
            try:
                return read(namespaces.reachable(path), follow_symlinks=follow_symlinks)
            except (OSError, ValueError):
                return None

        found = self._patience.each(dict.fromkeys(paths), status, self.mount_of)
        return {path: each for path, each in found.items() if each}

    def scan(self, folders: Iterable[str]) -> Statuses:
        """List what lies under `folders`, nearest and newest first, within a budget."""
        found: Statuses = {}
        deadline = time.monotonic() + SCAN_SECONDS
        left = deque((folder, 1) for folder in dict.fromkeys(folders) if folder != "/")
        while left and len(found) < MAX_ENTRIES and time.monotonic() < deadline:
            folder, depth = left.popleft()
            fresh = {
                path: each for path, each in self._entries(folder).items() if path not in found
            }
            found |= fresh
            if depth < MAX_DEPTH:
                inner = [path for path in fresh if stat.S_ISDIR(fresh[path].st_mode)]
                inner.sort(key=lambda path: -fresh[path].st_mtime)
                left += [(path, depth + 1) for path in inner]
        return found

    def _entries(self, folder: str) -> Statuses:
        names = _without_a_persons_files(self.each([folder], _list_folder).get(folder, []))
        real_folder = self._real.get(folder, folder)
        for name in names:
            self._real.setdefault(f"{folder}/{name}", f"{real_folder}/{name}")
        return self._statuses_of([f"{folder}/{name}" for name in names], follow_symlinks=False)

    def disks(self, paths: Iterable[str]) -> list[Json]:
        one_per_mount = {self.mount_of(path): path for path in paths}
        return [
            space
            | {"mount": self.mount_of(path), "type": getattr(self._mount_with(path), "type", None)}
            for path, space in self.each(one_per_mount.values(), _space).items()
            if space
        ]

    def tails(self, paths: Iterable[str], statuses: Statuses) -> list[Json]:
        def tail(path: str) -> str:
            size = sizes[path]
            start = max(0, size - TAIL_BYTES)
            data = procfs.read_at(path, start, size - start)
            text = "" if b"\0" in data else data.decode(errors="replace")
            return last_lines(text, len(text) - 1) if start else text

        files = [path for path in paths if path in statuses]
        files = [path for path in files if stat.S_ISREG(statuses[path].st_mode)]
        sizes = _sizes(files, statuses)
        return [{"path": path, "text": text} for path, text in self.each(files, tail).items()]

    def simulated_times(self, paths: Iterable[str], statuses: Statuses) -> dict[str, Json]:
        waveforms = [path for path in paths if path.endswith(".vcd") and path in statuses]
        sizes = _sizes(waveforms, statuses)
        return self.each(waveforms[:MAX_WAVEFORMS], lambda path: simulated_time(path, sizes[path]))

    def describe(self, first: Statuses, last: Statuses, wanted: Iterable[str]) -> list[Json]:
        """Describe the `wanted` files, the newest others, and those that are named like locks."""
        now = time.time()
        regular = [path for path in last if stat.S_ISREG(last[path].st_mode)]
        recent = sorted(regular, key=lambda path: -last[path].st_mtime)[:MAX_RECENT]
        locks = [path for path in last if LOCK_NAME.search(path.rpartition("/")[2])][:MAX_RECENT]
        paths = [path for path in dict.fromkeys([*recent, *locks, *wanted]) if path in last]
        described = []
        for path in paths[:MAX_FILES_SHOWN]:
            status, old = last[path], first.get(path)
            described.append(
                {
                    "path": path,
                    "kind": _kind(status.st_mode),
                    "mount": self.mount_of(path),
                    "size": status.st_size,
                    "age": max(0.0, now - status.st_mtime),
                    "ahead": max(0.0, status.st_mtime - now),
                    "grown": status.st_size - old.st_size if old else None,
                    "touched": old is not None and old.st_mtime_ns != status.st_mtime_ns,
                }
            )
        return described


def _kind(mode: int) -> str:
    kinds = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFIFO: "fifo"}
    return kinds.get(stat.S_IFMT(mode), "other")


def _sizes(paths: list[str], statuses: Statuses) -> dict[str, int]:
    return {namespaces.reachable(path): statuses[path].st_size for path in paths}


def _without_a_persons_files(names: list[str]) -> list[str]:
    """What a shell, an editor or bwhy itself writes near a job would pass for its progress."""
    is_a_home = any(name in _SIGNS_OF_A_HOME for name in names)
    shown = (name for name in names if not (is_a_home and name.startswith(".")))
    return [name for name in shown if not _NEVER_A_JOBS.fullmatch(name)]


def _list_folder(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, MAX_ENTRIES_PER_FOLDER)]
    except (OSError, ValueError):
        return []


def _space(path: str) -> Json:
    try:
        space = os.statvfs(path)
    except (OSError, ValueError):
        return {}
    return {
        "size": space.f_blocks * space.f_frsize,
        "free": space.f_bavail * space.f_frsize,
        "inodes": space.f_files,
        "free_inodes": space.f_favail,
    }
