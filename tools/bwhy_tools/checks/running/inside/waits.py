"""One thing that a process waits for, and who could end that wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from bwhy_tools.checks.running.inside.polling import Poll
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.node.inspection import Socket, Thread


class On(StrEnum):
    NOTHING = "nothing"
    SIGNAL = "signal"
    STORAGE = "storage"
    FIFO = "fifo"
    LOCK = "lock"
    PIPE_READ = "pipe_read"
    PIPE_WRITE = "pipe_write"
    TERMINAL = "terminal"
    CONNECT = "connect"
    PEER = "peer"
    CHILDREN = "children"
    LAUNCHED = "launched"
    STEP = "step"
    RANKS = "ranks"
    THREADS = "threads"
    POLL = "poll"
    SLEEP = "sleep"
    CLIENTS = "clients"
    ELSEWHERE = "elsewhere"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class WaitEdge:
    on: On
    # A path, an address or a call's name.
    thing: str = ""
    targets: Sequence[Task] = ()
    thread: Thread | None = None
    # False where the kernel does not say so, and it follows only from what else the process has.
    is_certain: bool = True
    is_stdin: bool = False
    seconds: float | None = None
    socket: Socket | None = None
    poll: Poll | None = None

    @property
    def tid(self) -> int | None:
        return self.thread.tid if self.thread else None
