"""Prints the result, within a bound on its size."""

import json
import os
import signal
import sys
from typing import Any, NoReturn

from . import MARKER, VERSION, room
from .procfs import Json
from .request import Request, parse_words

MAX_BYTES = 600_000


def main(words: list[str]) -> NoReturn:
    room.be_the_first_victim()
    try:
        request = parse_words(words)
    except ValueError as error:
        sys.exit(f"inspector: {error}")
    sys.stdout.write(f"\n{MARKER} {encode(_look_if_there_is_room(request))}\n")
    sys.stdout.flush()
    # A thread may be stuck on a dead mount. The reader must see the end of the output anyway.
    os.close(1)
    os.close(2)
    os._exit(0)


def _look_if_there_is_room(request: Request) -> Json:
    memory = room.tightest_limit()
    rooms = [each for each in (request.room, memory and memory.room) if each is not None]
    request.room = min(rooms, default=None)
    figures = {"own_cgroup": memory._asdict()} if memory else {}
    nothing: Json = {"version": VERSION, "host": request.host, "seconds": 0.0, "processes": []}
    if memory and memory.room < room.LEAST_BYTES:
        return nothing | figures | {"gaps": [{"source": "inspector", "reason": "memory"}]}
    if request.reads:
        return nothing | {"parts": _read_files(request)}
    # Only now, since its modules take memory too.
    from .look import look

    return look(request) | figures


def _read_files(request: Request) -> list[Json]:
    from .file_parts import SEARCH_SECONDS, Wanted, read_on_this_host

    # Nothing else stops a pattern that backtracks, and it would spin on the job's own CPUs.
    signal.alarm(round(2 * SEARCH_SECONDS))
    return [read_on_this_host(path, Wanted(**request.wanted)) for path in request.reads]


def encode(result: Json, limit: int = MAX_BYTES) -> str:
    """Drop the last processes, which matter least, until the text fits."""
    while True:
        text = json.dumps(_without_blanks(result), separators=(",", ":"))
        processes = result["processes"]
        if len(text) <= limit or not processes:
            return text
        kept = len(processes) * 3 // 4
        left_out = result["left_out"] + sum(each["in_job"] for each in processes[kept:])
        result = result | {"processes": processes[:kept], "left_out": left_out}


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_blanks(item)
            for key, item in value.items()
            if item is not None and item is not False and item not in ("", [], {})
        }
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if isinstance(value, str) and not value.isascii():
        # Paths keep their bytes as lone surrogates up to here, and JSON has no place for those.
        return value.encode(errors="surrogateescape").decode(errors="replace")
    return round(value, 3) if isinstance(value, float) else value
