"""The host around the job: its memory, its accounts, and who else uses its CPUs."""

import grp
import os
import pwd
import socket
import zlib

from . import procfs
from .procfs import Json, Stat

MAX_CROWD = 16
MIN_CROWD_SECONDS = 0.1


def describe_host() -> Json:
    memory = procfs.table("/proc/meminfo")
    boot = procfs.read("/proc/sys/kernel/random/boot_id")
    return {
        "uid": os.getuid(),
        "machine": zlib.crc32(os.fsencode(os.uname().nodename + boot)),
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


def group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)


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
