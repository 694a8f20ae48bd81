"""One reading of a process and its threads, and the change between two readings."""

import os
import re
import signal
import time
from collections.abc import Iterable
from typing import NamedTuple

from . import MAX_THREADS, RANK_VARIABLES, cgroups, namespaces, procfs
from .calls import current_call
from .clients import license_variables
from .descriptors import Descriptor, describe_descriptors, read_descriptors
from .excerpts import first_words
from .procfs import Json, Stat

# The CPU time and state of every thread are read, and the system calls of the busiest.
MAX_CALLS_READ = 512
MAX_THREADS_SHOWN = 48
MAX_COMMAND_CHARS = 300
MAX_VARIABLES = 500
# The only variables that a verdict reads, apart from those that name a job.
KNOWN_VARIABLES = [
    *RANK_VARIABLES,
    *("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MASTER_PORT", "PYTHONUNBUFFERED"),
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "SLURM_STEP_ID"),
]
_SAFE_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "TMPDIR", "DISPLAY", "LANG", "TZ"),
    *("MASTER_ADDR", "NCCL_DEBUG", "LM_LICENSE_FILE", "VIRTUAL_ENV", "CONDA_PREFIX"),
)
_SAFE_ENDINGS = (
    *("_THREADS", "_VISIBLE_DEVICES", "_SOCKET_IFNAME", "_PROC_BIND", "_PLACES", "_LICENSE_FILE"),
    *("_TIMEOUT", "_PORT", "_HOST", "_HOME", "_DIR", "_WORKERS", "_RETRIES", "PAGER", "EDITOR"),
)
_IO_NAMES = {"rchar": "read", "wchar": "written", "syscr": "reads", "syscw": "writes"}


class ThreadReading(NamedTuple):
    name: str
    state: str
    cpu: float
    queued: float
    runs: int
    channel: str
    call: Json | None


class Reading(NamedTuple):
    at: float
    stat: Stat
    io: dict[str, int]
    threads: dict[int, ThreadReading]
    descriptors: dict[int, Descriptor]
    file_count: int


class Moment(NamedTuple):
    at: float
    census: dict[int, Stat]
    job: dict[int, Reading]
    # The job's, and those of its neighbours.
    readings: dict[int, Reading]
    sockets: dict[int, Json]


def descriptors_of(readings: Iterable[Reading]) -> list[Descriptor]:
    return [each for reading in readings for each in reading.descriptors.values()]


def read_process(pid: int, first: Reading | None = None) -> Reading | None:
    if not (stat := procfs.stat(f"/proc/{pid}")):
        return None
    at = time.monotonic()
    counters = procfs.table(f"/proc/{pid}/io")
    io = {name: int(counters[key]) for key, name in _IO_NAMES.items() if key in counters}
    tids = procfs.numbered(f"/proc/{pid}/task")[:MAX_THREADS]
    stats = {tid: found for tid in tids if (found := procfs.stat(f"/proc/{pid}/task/{tid}"))}
    before = first.threads if first else {}

    def rank(tid: int) -> tuple[bool, float, bool]:
        used = stats[tid].cpu - (before[tid].cpu if tid in before else 0.0)
        return tid != pid, -used, stats[tid].state == "S"

    threads = {
        tid: _read_thread(pid, tid, stats[tid], with_call=place < MAX_CALLS_READ)
        for place, tid in enumerate(sorted(stats, key=rank))
    }
    awaited = [fd for each in threads.values() for fd in (each.call or {}).get("fds", ())]
    fds = procfs.numbered(f"/proc/{pid}/fd")
    return Reading(at, stat, io, threads, read_descriptors(pid, fds, awaited), len(fds))


def _read_thread(pid: int, tid: int, stat: Stat, with_call: bool) -> ThreadReading:
    folder = f"/proc/{pid}/task/{tid}"
    _, queued, runs = _scheduling(pid, tid)
    is_asleep = with_call and stat.state in "SD"
    channel = procfs.read(f"{folder}/wchan").strip("0\n") if is_asleep else ""
    call = current_call(pid, tid) if is_asleep else None
    return ThreadReading(stat.name, stat.state, stat.cpu, queued / 1e9, runs, channel, call)


def _scheduling(pid: int, tid: int) -> list[int]:
    """Nanoseconds on a CPU, nanoseconds waiting for one, and turns on one."""
    return list(map(int, procfs.read(f"/proc/{pid}/task/{tid}/schedstat").split() or "000"))


def turns_on_a_cpu(pid: int, tid: int) -> int:
    return _scheduling(pid, tid)[2]


def identify(pid: int, labels: list[str]) -> Json:
    variables = procfs.variables(pid, [*KNOWN_VARIABLES, *labels])
    ids = procfs.ids(pid)
    file_limit = re.search(r"Max open files +(\d+)", procfs.read(f"/proc/{pid}/limits"))
    return {
        "uid": ids.uid if ids else None,
        "is_frozen": cgroups.is_frozen(pid),
        "file_limit": int(file_limit[1]) if file_limit else None,
        "command": first_words(" ".join(procfs.arguments(pid)), MAX_COMMAND_CHARS),
        "folder": namespaces.link(pid, "cwd"),
        "labels": {name: variables.pop(name) for name in labels if name in variables},
        "variables": {name: value[:12] for name, value in variables.items()},
        "licenses": license_variables(pid),
    }


def settings(pid: int) -> Json:
    """Return its limits and its variables' names. Only a few values are known to be no secrets."""
    rows = procfs.read_bytes(f"/proc/{pid}/limits", 1 << 13).decode().splitlines()[1:]
    soft_limits = {row[:26].strip(): f"{row[26:47].strip()} {row[68:]}".strip() for row in rows}
    block = os.fsdecode(procfs.read_bytes(f"/proc/{pid}/environ", 1 << 20))
    pairs = sorted(entry.partition("=") for entry in block.split("\0") if "=" in entry)
    return {
        "limits": {name: value for name, value in soft_limits.items() if "unlimited" not in value},
        "variable_names": [name for name, _, _ in pairs[:MAX_VARIABLES]],
        "safe_variables": {name: _if_safe(name, value) for name, _, value in pairs[:MAX_VARIABLES]},
    }


def _if_safe(name: str, value: str) -> str | None:
    if name.lower().endswith("_proxy"):
        return first_words(value.rpartition("@")[2], MAX_COMMAND_CHARS)
    is_safe = name in (*KNOWN_VARIABLES, *_SAFE_VARIABLES) or name.endswith(_SAFE_ENDINGS)
    return first_words(value, MAX_COMMAND_CHARS) if is_safe else None


def describe(pid: int, first: Reading | None, last: Reading, uptime: float) -> Json:
    """Without `first` the process is new, so all that it has done counts as change."""
    stat = last.stat
    old = first.stat if first else stat._replace(cpu=0, child_cpu=0, child_faults=0, major_faults=0)
    old_io = first.io if first else {}
    threads = [
        _describe_thread(tid, first.threads.get(tid) if first else None, reading)
        for tid, reading in last.threads.items()
    ]
    threads.sort(
        key=lambda each: (
            each["tid"] != pid,
            each["state"] == "S" and not each["cpu"],
            -each["cpu"] - each["queued"],
        )
    )
    return {
        "pid": pid,
        "parent": stat.parent,
        "session": stat.session,
        "name": stat.name,
        "state": stat.state,
        "age": max(0.0, uptime - stat.started),
        "is_new": first is None,
        # A shell starts what follows `&` with these two signals ignored.
        "in_background": all(
            stat.ignored_signals >> (number - 1) & 1 for number in (signal.SIGINT, signal.SIGQUIT)
        ),
        "exit_status": stat.exit_status if stat.state == "Z" else None,
        "cpu": stat.cpu - old.cpu,
        "kernel_cpu": stat.kernel_cpu - old.kernel_cpu if first else None,
        "cpu_total": stat.cpu,
        "queued": sum(each["queued"] for each in threads),
        "child_cpu": stat.child_cpu - old.child_cpu,
        "child_cpu_total": stat.child_cpu,
        "child_faults": stat.child_faults - old.child_faults,
        "major_faults": stat.major_faults - old.major_faults,
        "rss": stat.rss,
        "io": {name: count - old_io.get(name, 0) for name, count in last.io.items()},
        "io_total": last.io,
        "thread_count": stat.threads,
        "active_threads": sum(each["cpu"] + each["queued"] > 0.1 for each in threads),
        "threads": threads[:MAX_THREADS_SHOWN],
        "file_count": last.file_count,
        "allowed_cpus": _allowed_cpus([each["tid"] for each in threads]),
        "files": describe_descriptors(first.descriptors if first else {}, last.descriptors),
    }


def _describe_thread(tid: int, first: ThreadReading | None, last: ThreadReading) -> Json:
    old = first or last._replace(cpu=0, queued=0, runs=0, state="")
    # A sleep that a tracer has interrupted goes on under another name.
    was_restarted = last.call is not None and last.call["name"] == "restart"
    return {
        "tid": tid,
        "name": last.name,
        "state": last.state,
        "first_state": old.state,
        "cpu": last.cpu - old.cpu,
        "queued": last.queued - old.queued,
        "wakeups": last.runs - old.runs if last.runs else None,
        "channel": last.channel,
        "call": old.call if was_restarted else last.call,
        # An absolute sleep shows only what is left of it.
        "longest_timer": max((each.call or {}).get("seconds") or 0 for each in (old, last)) or None,
    }


def _allowed_cpus(tids: list[int]) -> list[int]:
    allowed: set[int] = set()
    for tid in tids:
        try:
            allowed |= os.sched_getaffinity(tid)
        except OSError:
            continue
    return sorted(allowed)
