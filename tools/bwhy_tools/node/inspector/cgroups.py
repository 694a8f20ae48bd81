"""The limits that a process's cgroups set, in version 1 or 2, and how often they bind."""

from collections.abc import Iterator
from typing import NamedTuple

from . import namespaces, procfs
from .procfs import Json

# A larger number stands for no limit.
_NO_LIMIT = 1 << 60


class Memory(NamedTuple):
    limit: int
    used: int

    @property
    def room(self) -> int:
        return self.limit - self.used


def folders(process: str, controller: str) -> Iterator[str]:
    """Yield the process's cgroup and those above it, since a limit may be set on any."""
    # 4:memory:/slurm/uid_1000/job_7/step_0          0::/system.slice/slurmstepd.scope/job_7
    own = {}
    for line in procfs.read(f"/proc/{process}/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = path
    for mount in namespaces.own_mounts().values():
        if mount.type in own and (mount.type == "cgroup2" or controller in mount.options):
            folder = mount.point + own[mount.type].removeprefix(mount.root.rstrip("/")).rstrip("/")
            while len(folder) >= len(mount.point):
                yield folder
                folder = folder.rpartition("/")[0]


def memory_of(folder: str) -> Memory | None:
    limits = _numbers(folder, "memory.max", "memory.high", "memory.limit_in_bytes")
    charged = _numbers(folder, "memory.current", "memory.usage_in_bytes")
    if min(limits, default=_NO_LIMIT) >= _NO_LIMIT or not charged:
        return None
    counts = _counts(folder, "memory.stat")
    # The kernel drops cached files before it ends anything.
    cached = counts.get("active_file", 0) + counts.get("inactive_file", 0)
    return Memory(min(limits), max(0, charged[0] - cached))


def is_frozen(pid: int) -> bool:
    return any(
        procfs.read(f"{folder}/freezer.state").startswith("FROZEN")
        or _counts(folder, "cgroup.events").get("frozen")
        for folder in folders(str(pid), "freezer")
    )


class Pressure:
    """Counts from now on how often each limit of these processes binds."""

    def __init__(self, pids: list[int]):
        self._folders = {
            folder: None
            for pid in pids
            for controller in ("memory", "cpu")
            for folder in folders(str(pid), controller)
        }
        self._first = self._read()

    def _read(self) -> dict[tuple[str, str], Json]:
        readers = {"memory": _memory_figures, "cpu": _cpu_figures}
        return {
            (name, folder): figures
            for folder in self._folders
            for name, read in readers.items()
            if (figures := read(folder))
        }

    def describe(self) -> Json:
        """Of each kind of limit, return the one that was hit most often."""
        found: Json = {}
        for key, figures in self._read().items():
            before = self._first.get(key, figures)["counts"]
            changes = {name: now - before.get(name, now) for name, now in figures["counts"].items()}
            name = f"{key[0]}_limit"
            if name not in found or changes["hits"] > found[name]["hits"]:
                found[name] = {"limit": figures["limit"], **changes}
        return found


def _memory_figures(folder: str) -> Json | None:
    if (memory := memory_of(folder)) is None:
        return None
    events, stat = _counts(folder, "memory.events"), _counts(folder, "memory.stat")
    failures = _numbers(folder, "memory.failcnt", "memory.memsw.failcnt")
    counts = {"hits": sum(failures) + events.get("max", 0) + events.get("high", 0)}
    # Pages that were dropped and then wanted again. Old kernels do not count them.
    if again := [count for name, count in stat.items() if name.startswith("workingset_refault")]:
        counts["reread"] = sum(again) * procfs.PAGE_BYTES
    return {"limit": memory.limit, "counts": counts}


def _cpu_figures(folder: str) -> Json | None:
    # cpu.max is "50000 100000" or "max 100000". Version 1 has two files, and -1 for no quota.
    quota = _numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    if len(quota) != 2 or not quota[1]:
        return None
    stat = _counts(folder, "cpu.stat")
    counts = {"hits": stat.get("nr_throttled", 0), "periods": stat.get("nr_periods", 0)}
    return {"limit": quota[0] / quota[1], "counts": counts}


def _numbers(folder: str, *files: str) -> list[int]:
    words = (word for file in files for word in procfs.read(f"{folder}/{file}").split())
    return [int(word) for word in words if word.isdecimal()]


def _counts(folder: str, file: str) -> dict[str, int]:
    """Version 1 counts the cgroups below too under `total_NAME`, which comes later in the file."""
    rows = (line.partition(" ") for line in procfs.read(f"{folder}/{file}").splitlines())
    return {name.removeprefix("total_"): int(count) for name, _, count in rows if count.isdecimal()}
