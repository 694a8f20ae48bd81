"""The audit log: one JSON object a line, only ever appended to."""

import fcntl
import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from bwhy_tools.base.state import StateFolder, open_private
from bwhy_tools.results.actions import AuditEntry

LOG_NAME = "audit.jsonl"


class AuditLog:
    def __init__(self, state: StateFolder):
        self._state = state

    async def append(self, entry: AuditEntry) -> None:
        """Return only once the entry is on disk."""
        line = json.dumps(entry.model_dump(mode="json")).encode() + b"\n"
        await self._state.use(lambda folder: _append(folder / LOG_NAME, line))

    async def read(self, limit: int | None) -> list[AuditEntry]:
        return await self._state.use(lambda folder: _read(folder / LOG_NAME, limit))

    async def commands_on_jobs_of(self, owner: str) -> list[AuditEntry]:
        """Read the commands that others have run, or begun to run, on this user's jobs."""
        return await self._state.use(lambda folder: _commands_on(folder / LOG_NAME, owner))

    async def open_holds(self) -> dict[str, datetime]:
        """By job, when a hold was taken that is not known to have been lifted."""
        return await self._state.use(lambda folder: _open_holds(folder / LOG_NAME))


def _append(path: Path, line: bytes) -> None:
    with open(path, "a+b", opener=open_private) as log:
        # Appends from two hosts are not atomic on NFS. Some mounts have no locks to offer.
        with suppress(OSError):
            fcntl.flock(log, fcntl.LOCK_EX)
        size = log.seek(0, os.SEEK_END)
        # A crash may have left half a line, which must not swallow this one.
        is_torn = size > 0 and os.pread(log.fileno(), 1, size - 1) != b"\n"
        log.write(b"\n" + line if is_torn else line)
        log.flush()
        os.fsync(log.fileno())


def _lines(path: Path, sign: bytes = b"") -> Iterator[bytes]:
    """The log is never trimmed, so only the lines that hold `sign` are worth parsing."""
    with suppress(FileNotFoundError), path.open("rb") as log:
        yield from (line for line in log if sign in line and line.strip())


def _read(path: Path, limit: int | None) -> list[AuditEntry]:
    return [_entry(line) for line in deque(_lines(path), maxlen=limit)]


def _commands_on(path: Path, owner: str) -> list[AuditEntry]:
    sign = json.dumps({"owner": owner})[1:-1].encode()
    return [
        entry
        for entry in map(_entry, _lines(path, sign))
        if getattr(entry, "owner", None) == owner != entry.user
        if entry.event in ("intent", "result") and entry.commands
    ]


def _open_holds(path: Path) -> dict[str, datetime]:
    latest = {entry.job: entry for entry in map(_entry, _lines(path, b'"hold": '))}
    return {
        job: entry.at
        for job, entry in latest.items()
        if job and entry.at and getattr(entry, "hold", None) == "taken"
    }


def _entry(line: bytes) -> AuditEntry:
    try:
        return AuditEntry.model_validate(json.loads(line))
    except ValueError:
        return AuditEntry(at=None, event="damaged", detail=line.decode(errors="replace").strip())
