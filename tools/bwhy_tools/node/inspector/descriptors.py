"""A process's open files, as /proc gives them without asking their file systems."""

import os
from typing import NamedTuple

from . import MAX_FILES_READ, is_on_disk, namespaces, procfs
from .procfs import Json

MAX_PATH_CHARS = 400


class Descriptor(NamedTuple):
    target: str
    offset: int
    flags: int
    inode: int | None
    lock: str

    @property
    def writes(self) -> bool:
        return self.flags & os.O_ACCMODE != os.O_RDONLY

    @property
    def is_on_disk(self) -> bool:
        return is_on_disk(self.target)


def read_descriptors(pid: int, fds: list[int], awaited: list[int]) -> dict[int, Descriptor]:
    """Of very many, keep the standard three, those that are waited on, and both ends."""
    half = MAX_FILES_READ // 2
    chosen = dict.fromkeys([*fds[:half], *awaited[:MAX_FILES_READ], *fds[-half:]])
    return {fd: found for fd in sorted(chosen) if (found := _read(pid, fd))}


def _read(pid: int, fd: int) -> Descriptor | None:
    target = namespaces.link(pid, f"fd/{fd}")
    if not target or target.startswith("anon_inode:"):
        return None
    # lock:	1: FLOCK  ADVISORY  WRITE 359 00:13:11691 0 EOF
    info = procfs.table(f"/proc/{pid}/fdinfo/{fd}")
    if "pos" not in info:
        return None
    lock = next((mode for mode in ("WRITE", "READ") if mode in info.get("lock", "")), "")
    inode = int(info["ino"]) if "ino" in info else None
    return Descriptor(target, int(info["pos"]), int(info["flags"], 8), inode, lock.lower())


def describe_descriptors(first: dict[int, Descriptor], last: dict[int, Descriptor]) -> list[Json]:
    files = []
    for fd, descriptor in last.items():
        old = first.get(fd)
        is_same = old is not None and old.target == descriptor.target
        files.append(
            {
                "fd": fd,
                "target": descriptor.target[:MAX_PATH_CHARS],
                "inode": descriptor.inode if descriptor.is_on_disk else None,
                "reads": descriptor.flags & os.O_ACCMODE != os.O_WRONLY,
                "writes": descriptor.writes,
                "offset": descriptor.offset or None,
                "moved": (descriptor.offset - old.offset or None) if old and is_same else None,
                "lock": descriptor.lock,
            }
        )
    return files
