"""How to ask the inspector."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from bwhy_tools.node.inspector.file_parts import Wanted

INSPECTOR = Path(__file__).with_name("inspector")
# What the inspector may need beyond its sample: tracers that end late, and mounts that hang.
EXTRA_SECONDS = 10.0
# In a recording, the host and the job say what was asked.
GIST = r" (?:host|tag|read|seats-of)=\S+"
# In the place of Python's own options, which lsrun would take for its own.
# By its path, since a folder in PATH may be on a dead mount.
ISOLATION = ("/usr/bin/env", "PYTHONPATH=", "PYTHONHOME=", "PYTHONNOUSERSITE=1")
# Of a command that starts so, in a recording.
DIRECT_GIST = r"env (?=PYTHONPATH=)"


@dataclass(frozen=True)
class InspectionRequest:
    # A process is the job's if it has all these variables, or descends from one that has.
    tags: Mapping[str, str] = field(default_factory=dict)
    roots: Sequence[int] = ()
    # Variables that name the job of any other process, such as a lock's holder.
    labels: Sequence[str] = ()
    folders: Sequence[str] = ()
    logs: Sequence[str] = ()
    # Hosts whose addresses are wanted, to tell which sockets lead there.
    peers: Sequence[str] = ()
    # In the place of a job: a user whose processes may hold licenses.
    seats_of: str = ""
    seconds: float = 3.0
    # An idle job is watched until this long after the start, if a sleeper wakes by then.
    longest: float = 0.0
    stacks: bool = True
    # Only if a person has asked for it: a pause can break what it pauses.
    may_pause: bool = False
    # Each process's limits and environment too. No verdict needs them.
    with_settings: bool = False
    # What is left of the job's memory, if the inspector is to run inside the job.
    room_mb: int | None = None
    # Files to read in place of a look, and what is wanted of each.
    reads: Sequence[str] = ()
    wanted: Wanted | None = None

    def argv(self, host: str) -> list[str]:
        """Return words that no launcher or shell splits, expands or takes for its own."""
        pairs = [
            ("host", host),
            *(("tag", f"{name}={value}") for name, value in self.tags.items()),
            *(("pid", str(pid)) for pid in self.roots),
            *(("label", name) for name in self.labels),
            *(("folder", folder) for folder in self.folders),
            *(("log", log) for log in self.logs),
            *(("peer", peer) for peer in self.peers),
            *(("read", path) for path in self.reads),
            *([("wanted", json.dumps(self.wanted._asdict()))] if self.wanted else []),
            *([("seats-of", self.seats_of)] if self.seats_of else []),
            ("seconds", f"{self.seconds:g}"),
            ("longest", f"{self.longest:g}"),
            ("stacks", "yes" if self.stacks else "no"),
            *([("pause", "yes")] if self.may_pause else []),
            *([("settings", "yes")] if self.with_settings else []),
            *([] if self.room_mb is None else [("room", str(self.room_mb))]),
            ("py-spy", str(Path(sys.executable).with_name("py-spy"))),
        ]
        words = [f"{key}={_plain(value)}" for key, value in pairs]
        return [*ISOLATION, sys.executable, str(INSPECTOR), *words]


def _plain(value: str) -> str:
    return quote(os.fsencode(value), safe="/=").replace("~", "%7E")
