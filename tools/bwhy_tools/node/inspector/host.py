"""The host around the job: its CPUs, its memory and its accounts."""

import grp
import os
import pwd
import socket
import zlib

from . import procfs
from .procfs import Json


def describe_host() -> Json:
    memory = procfs.table("/proc/meminfo")
    boot = procfs.read("/proc/sys/kernel/random/boot_id")
    return {
        "uid": os.getuid(),
        "machine": zlib.crc32(os.fsencode(os.uname().nodename + boot)),
        "cpus": os.cpu_count(),
        "load": os.getloadavg()[0],
        "memory": int(memory.get("MemTotal", "0").split()[0]) * 1024,
    }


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
