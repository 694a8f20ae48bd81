"""What a process is waiting for, from its state and its kernel wait channel."""

import re
from collections.abc import Sequence
from enum import StrEnum

from bwhy_tools.node.ps import Process


class Wait(StrEnum):
    NOTHING = "nothing"
    STORAGE = "storage"
    STOPPED = "stopped"
    DEAD = "dead"
    CHILD = "child"
    FILE_LOCK = "file-lock"
    THREAD_LOCK = "thread-lock"
    TERMINAL = "terminal"
    PIPE_READ = "pipe-read"
    PIPE_WRITE = "pipe-write"
    SOCKET = "socket"
    POLL = "poll"
    SLEEP = "sleep"
    UNKNOWN = "unknown"


_BY_STATE = {"R": Wait.NOTHING, "D": Wait.STORAGE, "T": Wait.STOPPED, "Z": Wait.DEAD}
# The names change from kernel to kernel, so only their stems are matched.
_BY_CHANNEL = (
    (Wait.CHILD, r"^(?:do_wait|wait4?|kernel_wait4?)$|sigsuspend"),
    (Wait.THREAD_LOCK, r"futex|sem(?:timed)?op"),
    (Wait.FILE_LOCK, r"locks_|flock|setlk|posix_lock|nlmclnt"),
    (Wait.TERMINAL, r"tty_read|read_chan"),
    (Wait.PIPE_WRITE, r"pipe_write"),
    (Wait.PIPE_READ, r"pipe_(?:read|wait)|fifo_open|wait_for_partner"),
    (Wait.STORAGE, r"rpc_wait|nfs_wait|ptlrpc|request_wait_answer"),
    (Wait.SOCKET, r"sk_|sock|tcp_|inet_|unix_|skb_|recvmsg|more_packets"),
    (Wait.POLL, r"poll|select"),
    (Wait.SLEEP, r"nanosleep|hrtimer|pause"),
)


def wait_of(process: Process) -> Wait:
    if process.state in _BY_STATE:
        return _BY_STATE[process.state]
    if process.wait_channel == "wait_woken":
        # Terminals and sockets share this channel. "+" marks a terminal's foreground.
        return Wait.TERMINAL if "+" in process.flags else Wait.SOCKET
    matching = (wait for wait, stem in _BY_CHANNEL if re.search(stem, process.wait_channel))
    return next(matching, Wait.UNKNOWN)


def workers(processes: Sequence[Process]) -> list[Process]:
    """Leave out the shells that wait for a child, and the `| tee` that waits for a writer."""
    active = [process for process in processes if wait_of(process) is not Wait.CHILD]
    writers = [process for process in active if wait_of(process) is not Wait.PIPE_READ]
    return writers or active
