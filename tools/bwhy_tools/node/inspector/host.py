"""The host around the job: its memory, its GPUs, and who else uses its CPUs."""

import os
import pwd
import socket

from . import procfs, programs
from .procfs import Json, Stat

MAX_CROWD = 16
MIN_CROWD_SECONDS = 0.1


def describe_host() -> Json:
    memory = procfs.table("/proc/meminfo")
    return {
        "uid": os.getuid(),
        "cpus": os.cpu_count(),
        "load": os.getloadavg()[0],
        "memory": int(memory.get("MemTotal", "0").split()[0]) * 1024,
        "memory_available": int(memory.get("MemAvailable", "0").split()[0]) * 1024,
    }


def busiest(
    first: dict[int, Stat], last: dict[int, Stat], apart_from: set[int]
) -> dict[int, float]:
    used = {
        pid: stat.cpu - (first[pid].cpu if pid in first else 0.0)
        for pid, stat in last.items()
        if pid not in apart_from
    }
    ranked = sorted(used, key=lambda pid: -used[pid])[:MAX_CROWD]
    return {pid: used[pid] for pid in ranked if used[pid] >= MIN_CROWD_SECONDS}


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return str(uid)


def user_id(name: str) -> int | None:
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError:
        return None


def addresses_of(name: str) -> list[str]:
    try:
        return sorted({str(found[4][0]) for found in socket.getaddrinfo(name, None)})
    except (OSError, ValueError):
        return []


def read_gpus(pids: set[int], seconds: float) -> list[Json]:
    """Return the GPUs that `pids` compute on. Raises ToolFailed."""
    # GPU-5f1c, 4711          GPU-5f1c, 0, 97, 30210
    users = _query("--query-compute-apps=gpu_uuid,pid", seconds / 2)
    used = {row[0] for row in users if row[-1].isdigit() and int(row[-1]) in pids}
    gpus = _query("--query-gpu=uuid,index,utilization.gpu,memory.used", seconds / 2)
    return [
        {
            "index": int(row[1]),
            "busy_percent": int(row[2]) if row[2].isdigit() else None,
            "memory_mb": int(row[3]) if row[3].isdigit() else None,
        }
        for row in gpus
        # In a container the pids differ, and then any GPU may be the job's.
        if len(row) == 4 and row[1].isdigit() and (row[0] in used or not used)
    ]


def _query(question: str, seconds: float) -> list[list[str]]:
    words = [programs.find("nvidia-smi"), question, "--format=csv,noheader,nounits"]
    status, output = programs.run(words, seconds)
    if status:
        raise programs.failure("nvidia-smi", status, output)
    return [[cell.strip() for cell in line.split(",")] for line in output.splitlines()]
