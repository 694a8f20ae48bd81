"""Keeping the inspector from costing the job its life, when the two share a limit on memory."""

from contextlib import suppress

from . import cgroups

# With less than this the inspector leaves at once. It needs about half as much.
LEAST_BYTES = 24 << 20


def be_the_first_victim() -> None:
    """If memory does run out, the kernel ends this process and its tools, and not the job."""
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:  # noqa: PTH123
        file.write("1000")


def tightest_limit() -> cgroups.Memory | None:
    """Of this process's memory cgroup and those above it, return the one with the least room."""
    found = filter(None, map(cgroups.memory_of, cgroups.folders("self", "memory")))
    return min(found, key=lambda each: each.room, default=None)
