"""Runs the site's own tools, each under `timeout`, so that none outlives a killed inspector."""

import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from . import procfs

MAX_OUTPUT_BYTES = 1 << 20
# What a tool such as eu-stack needs for a small program.
TOOL_BYTES = 24 << 20
_TIMED_OUT = (124, 137, -9)
# Each is a tool and a reason. A dictionary keeps them in order, and each only once.
Failures = dict[tuple[str, str], None]


class ToolFailed(Exception):
    """`reason` is one of those that `Unseen` in `node/inspection.py` lists."""

    def __init__(self, tool: str, reason: str):
        super().__init__(f"{tool}: {reason}")
        self.tool = tool
        self.reason = reason


@contextmanager
def noting_failure(failures: Failures) -> Iterator[None]:
    try:
        yield
    except ToolFailed as failure:
        failures[failure.tool, failure.reason] = None


class _Allowance:
    """The memory that the tools may take, where they share a limit with the job."""

    def __init__(self) -> None:
        self._each: int | None = None
        self.turns = max(2, len(os.sched_getaffinity(0)) // 2)  # how many may run at once

    def fit_into(self, room_bytes: int) -> None:
        """Leave the job half of its room, whatever the tools would like to take."""
        self.turns = max(1, min(self.turns, room_bytes // (8 * TOOL_BYTES)))
        self._each = room_bytes // 2 // self.turns

    def bounded(self, words: Sequence[str]) -> Sequence[str]:
        if self._each is None:
            return words
        if self._each < TOOL_BYTES:
            raise ToolFailed("stacks", "memory")
        return ["/bin/sh", "-c", f'ulimit -d {self._each >> 10} && exec "$@"', "sh", *words]


allowance = _Allowance()


def find(tool: str, *first: str) -> str:
    # The system's own come first: a folder in the user's PATH may be on a dead mount.
    folders = ["/usr/bin", "/bin", *os.environ.get("PATH", "").split(":")]
    for path in (*first, *(f"{folder}/{tool}" for folder in folders if folder.startswith("/"))):
        if os.access(path, os.X_OK):
            return path
    raise ToolFailed(tool, "missing")


def run(
    words: Sequence[str],
    seconds: float,
    pass_fds: Sequence[int] = (),
    enough: int = MAX_OUTPUT_BYTES,
    is_bounded: bool = True,
) -> tuple[int, str]:
    """Return the exit status and the output. The tool is ended once it has printed `enough`."""
    command = allowance.bounded(words) if is_bounded else words
    # Unlike a pipe this never fills, so a tracer cannot block while it holds a process.
    output = os.memfd_create("output")
    try:
        tool = subprocess.Popen(
            [find("timeout"), "-k", "0.5", f"{max(0.1, seconds):.2f}", *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            cwd="/",
            # The job's variables, such as DEBUGINFOD_URLS or JAVA_TOOL_OPTIONS, must not steer it.
            env={"LC_ALL": "C.UTF-8"},
        )
        while tool.poll() is None:
            if os.fstat(output).st_size >= enough:
                tool.terminate()
            time.sleep(0.005)
        text = procfs.read(f"/proc/self/fd/{output}", MAX_OUTPUT_BYTES)
    except OSError as error:
        raise ToolFailed(words[0].rpartition("/")[2], "failed") from error
    finally:
        os.close(output)
    return tool.returncode, text


def failure(tool: str, status: int, output: str) -> ToolFailed:
    if "not permitted" in output or "permission denied" in output.lower():
        return ToolFailed(tool, "denied")
    return ToolFailed(tool, "timeout" if status in _TIMED_OUT else "failed")
