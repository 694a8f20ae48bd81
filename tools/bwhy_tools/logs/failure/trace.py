"""Following a failure from a wrapper's log into the logs that it points to."""

import posixpath
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from bwhy_tools.base.concurrency import off_the_loop
from bwhy_tools.logs.failure.reader import FailureReader, LogVerdict
from bwhy_tools.logs.failure.roles import LineRole

MAX_DEPTH = 3

# Gives a log's text. None: it cannot be had, or is not of this run.
Fetch = Callable[[str], Awaitable[str | None]]


class Traced(NamedTuple):
    path: str  # of the log that has the cause
    verdict: LogVerdict


async def trace(
    reader: FailureReader, start: Traced, folder: str, fetch: Fetch, seen: tuple[str, ...] = ()
) -> Traced:
    """Relative paths start at `folder`, or beside the log that names them."""
    cause, seen = start.verdict.cause, (*seen, start.path)
    if cause is None or cause.role is LineRole.FATAL or len(seen) > MAX_DEPTH:
        return start
    for pointer in start.verdict.pointers:
        bases = dict.fromkeys([folder, posixpath.dirname(start.path)])
        for path in (posixpath.normpath(posixpath.join(base, pointer)) for base in bases):
            text = None if path in seen else await fetch(path)
            verdict = await off_the_loop(reader.read, text, True) if text else None
            if verdict and verdict.cause:
                deeper = await trace(reader, Traced(path, verdict), folder, fetch, seen)
                found = deeper.verdict.cause
                # An error that the other run got over explains no failure.
                is_sure = found and found.is_marked and not verdict.is_stated
                if found and (is_sure or not cause.is_marked):
                    return Traced(deeper.path, start.verdict._replace(cause=found, tool=found.tool))
    return start
