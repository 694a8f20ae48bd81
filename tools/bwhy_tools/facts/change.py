"""A change to a job: what is wanted, its commands, and how the job shows that they worked."""

from typing import NamedTuple


class Change(NamedTuple):
    """Something to do to a job, before it is put into a scheduler's commands."""

    kind: str  # as in causes.py
    host: str | None = None
    queue: str | None = None
    memory_mb: int | None = None
    minutes: int | None = None
    pid: int | None = None
