"""What passes between this host and its NFS servers."""

import ctypes
import os
import struct
import time
from collections import Counter
from contextlib import suppress
from functools import cache

from . import connections, namespaces, procfs
from .namespaces import Mount
from .procfs import Json

MAX_MOUNTS = 32
# Less than this may be only new requests, which pile up at a server that hangs.
LEAST_SENT_BYTES = 64 << 10
_STATX = {"x86_64": 332, "aarch64": 291, "ppc64le": 383}.get(os.uname().machine, -1)
_AT_FDCWD, _NO_FOLLOW, _MODE_INODE_AND_SIZE = -100, 0x100, 0x303
_libc = ctypes.CDLL(None)


@cache
def mounts() -> dict[str, Mount]:
    found = namespaces.own_mounts().items()
    return {point: mount for point, mount in found if mount.type in ("nfs", "nfs4")}


def status_without_flush(path: str, follow_symlinks: bool = True) -> os.stat_result:
    """Like `os.stat`, which first sends the file's unwritten pages, in a wait that no signal ends.

    NFS does that only if the times are asked for, and gives those that it knows all the same.
    """
    data = ctypes.create_string_buffer(256)
    flags = 0 if follow_symlinks else _NO_FOLLOW
    if _libc.syscall(_STATX, _AT_FDCWD, os.fsencode(path), flags, _MODE_INODE_AND_SIZE, data):
        # The file is gone, or the kernel is older than 4.11.
        return os.stat(path, follow_symlinks=follow_symlinks)  # noqa: PTH116
    mode, inode, size, seconds, nanoseconds = struct.unpack_from("28xH2xQQ64xqI", data)
    modified = {"st_mtime": seconds + nanoseconds / 1e9}
    modified["st_mtime_ns"] = seconds * 10**9 + nanoseconds
    return os.stat_result((mode, inode, 0, 1, 0, 0, size, 0, seconds, 0), modified)


class Traffic:
    """Counts from now on. The figures are the host's: every job on a mount adds to them."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._requests, self._wires = _requests(), _wires()

    def describe(self, points: list[str]) -> list[Json]:
        seconds, on_nfs, wires = time.monotonic() - self._start, mounts(), _wires()
        changes = {
            point: now - self._requests.get(point, Counter()) for point, now in _requests().items()
        }
        described = []
        for mount in [on_nfs[point] for point in points if point in on_nfs][:MAX_MOUNTS]:
            found: Json = {"mount": mount.point, "source": mount.source, "seconds": seconds}
            if (change := changes.get(mount.point)) is not None:
                found |= {name: change[name] for name in ("moved", "milliseconds")}
                # A soft mount counts a request as done when it gives it up.
                found["answered"] = change["done"] if change["received"] else 0
            described.append(found | self._on_the_wire(mount, wires, changes))
        return described

    def _on_the_wire(
        self, mount: Mount, wires: list[Json], changes: dict[str, Counter[str]]
    ) -> Json:
        own = [each for each in wires if _host_of(each["peer"]) == _address_of(mount)]
        if not own:
            return {}
        before = {each["local"]: each for each in self._wires}
        sent, received = (
            sum(each.get(key, 0) - before.get(each["local"], {}).get(key, 0) for each in own)
            for key in ("sent_total", "received_total")
        )
        count = received + (sent if sent >= LEAST_SENT_BYTES else 0)
        # A server's mounts share its connections, and one of its volumes may hang alone.
        others = {
            each.device: changes.get(each.point, Counter())["moved"]
            for each in mounts().values()
            if _address_of(each) == _address_of(mount) and each.device != mount.device
        }
        silences = [each["since_received"] for each in own if "since_received" in each]
        return {
            "on_the_wire": max(0, count - 2 * sum(others.values())),
            "silence": min(silences, default=None),
        }


def _address_of(mount: Mount) -> str:
    return next((each[5:] for each in mount.options if each.startswith("addr=")), "")


def _host_of(peer: str) -> str:
    return peer.rpartition(":")[0].strip("[]")


def _wires() -> list[Json]:
    """A request is counted only at its end, but its connection shows it on its way."""
    with suppress(OSError):
        return connections.to_nfs_servers() if mounts() else []
    return []


def _requests() -> dict[str, Counter[str]]:
    # device filer:/export mounted on /proj with fstype nfs4 statvers=1.1
    #     READ: 12 12 0 2352 12584400 1 210 213 0
    # After a name: requests, transmissions, timeouts, bytes sent and received, and the
    # milliseconds in the queue, on the way and in all.
    found: dict[str, Counter[str]] = {}
    counts: Counter[str] = Counter()
    for line in procfs.read("/proc/self/mountstats", 1 << 24).splitlines() if mounts() else ():
        words = line.split()
        if line.startswith("device "):
            counts = found[namespaces.unescaped(words[4])] = Counter()
        elif len(words) >= 9 and words[0].isupper() and all(map(str.isdecimal, words[1:])):
            done, _, _, sent, received, _, _, milliseconds = map(int, words[1:9])
            counts.update(
                done=done, received=received, moved=sent + received, milliseconds=milliseconds
            )
    return found
