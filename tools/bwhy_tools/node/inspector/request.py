"""What to look at, from words such as `tag=SLURM_JOB_ID=7` and `folder=/my%20work`."""

import json
import os
import re
from typing import Any

MAX_SECONDS = 120.0


class Request:
    def __init__(self) -> None:
        self.tags: dict[str, str] = {}
        self.labels: list[str] = []
        self.roots: list[int] = []
        self.folders: list[str] = []
        self.logs: list[str] = []
        self.peers: list[str] = []
        # A user whose processes may hold licenses, if no job is to be looked at.
        self.seats_of = ""
        self.host = os.uname().nodename
        self.seconds = 3.0
        # An idle job is watched until this long after the start, if a sleeper wakes by then.
        self.longest = 0.0
        self.stacks = False
        self.may_pause = False
        self.with_settings = False
        # In bytes: what the scheduler says is left of the job's memory, if this runs inside it.
        self.room: int | None = None
        self.py_spy = ""
        # Files to read in place of a look, and the fields of `file_parts.Wanted`.
        self.reads: list[str] = []
        self.wanted: dict[str, Any] = {}


def parse_words(words: list[str]) -> Request:
    """Unknown words are passed over. Raises ValueError."""
    request = Request()
    for word in words:
        key, _, encoded = word.partition("=")
        value = _decoded(encoded)
        match key:
            case "tag":
                name, _, wanted = value.partition("=")
                request.tags[name] = wanted
            case "label":
                request.labels.append(value)
            case "pid":
                request.roots.append(int(value))
            case "folder":
                request.folders.append(value)
            case "log":
                request.logs.append(value)
            case "peer":
                request.peers.append(value)
            case "seats-of":
                request.seats_of = value
            case "host":
                request.host = value
            case "seconds":
                request.seconds = min(MAX_SECONDS, max(0.1, float(value)))
            case "longest":
                request.longest = min(MAX_SECONDS, float(value))
            case "stacks":
                request.stacks = value == "yes"
            case "pause":
                request.may_pause = value == "yes"
            case "settings":
                request.with_settings = value == "yes"
            case "room":
                request.room = int(value) << 20
            case "py-spy":
                request.py_spy = value
            case "read":
                request.reads.append(value)
            case "wanted":
                request.wanted = json.loads(value)
    if not (request.tags or request.roots or request.reads or request.seats_of):
        raise ValueError("give tag=NAME=VALUE, pid=PID or read=PATH")
    return request


def _decoded(text: str) -> str:
    escape = re.compile(rb"%([0-9A-Fa-f]{2})")
    return os.fsdecode(escape.sub(lambda found: bytes([int(found[1], 16)]), os.fsencode(text)))
