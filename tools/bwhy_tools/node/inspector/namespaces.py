"""A container has its own mounts and thread ids. This translates them to the host's."""

import os
import re
from functools import cache
from typing import NamedTuple

from . import procfs

MAX_TABLES = 4


class Mount(NamedTuple):
    id: str
    point: str
    device: str
    # The folder of the file system that is mounted here. A bind mount has any.
    root: str
    type: str
    source: str
    options: list[str]


class _Private(NamedTuple):
    root: str
    mount: Mount


# For each path that was met in a container: how to reach it, or None if the host has it too.
_met: dict[str, _Private | None] = {}
# By namespace, since a table may have thousands of lines and a container hundreds of processes.
_tables: dict[str, dict[str, Mount]] = {}


@cache
def own_mounts() -> dict[str, Mount]:
    return _read_mounts("self")


def _mounts_of(pid: int) -> dict[str, Mount]:
    namespace = procfs.link(f"/proc/{pid}/ns/mnt")
    if namespace not in _tables:
        if len(_tables) >= MAX_TABLES:
            _tables.clear()
        _tables[namespace] = _read_mounts(str(pid))
    return _tables.get(namespace, {})


def _read_mounts(process: str) -> dict[str, Mount]:
    """By mount point. Of two at one point, the later hides the earlier."""
    # 35 25 0:30 / /my\040work rw,relatime shared:17 - nfs4 filer:/export rw,addr=10.9.0.1
    found = {}
    for line in procfs.read(f"/proc/{process}/mountinfo", 1 << 22).split("\n")[:-1]:
        left, _, right = line.partition(" - ")
        number, _, device, root, point = map(unescaped, left.split(" ")[:5])
        kind, source, options = map(unescaped, right.split(" ", 2))
        found[point] = Mount(number, point, device, root, kind, source, options.split(","))
    return found


def unescaped(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), text)


def _holding(path: str, mounts: dict[str, Mount]) -> Mount | None:
    while path and path not in mounts:
        path = path.rpartition("/")[0]
    return mounts.get(path or "/")


def mount_with(path: str) -> Mount | None:
    """By the path's own words: links are not followed."""
    private = _private(path)
    return private.mount if private else _holding(path, own_mounts())


@cache
def has_its_own(pid: int, namespace: str) -> bool:
    theirs = procfs.link(f"/proc/{pid}/ns/{namespace}")
    return theirs not in ("", procfs.link(f"/proc/self/ns/{namespace}"))


def link(pid: int, name: str) -> str:
    """Return where `cwd`, `exe` or `fd/N` leads."""
    target = procfs.link(f"/proc/{pid}/{name}")
    if name.startswith("fd/") and target.startswith("/") and has_its_own(pid, "mnt"):
        number = procfs.table(f"/proc/{pid}/fdinfo/{name[3:]}").get("mnt_id")
        # It was opened before the container began, as a job's output is.
        if (mount := _holding(target, own_mounts())) and mount.id == number:
            named_by_the_host(target)
            return target
    return host_path(pid, target)


def host_path(pid: int, path: str) -> str:
    """A path that the host does not have keeps its name, and `reachable` leads to it."""
    if not path.startswith("/") or not has_its_own(pid, "mnt"):
        return path
    inner = _holding(path, _mounts_of(pid))
    if inner is None or path.startswith(("/proc/", "/sys/", "/memfd:")):
        return path
    if (outside := _where_on_the_host(inner.point, inner.device, inner.root)) is None:
        _met.setdefault(path, _Private(f"/proc/{pid}/root", inner))
        return path
    path = os.path.normpath(f"{outside.rstrip('/')}/{path.removeprefix(inner.point).lstrip('/')}")
    named_by_the_host(path)
    return path


def named_by_the_host(path: str) -> None:
    """Keep it from being taken for a part of a container's folder with the same name."""
    _met[path] = None


def reachable(path: str) -> str:
    private = _private(path)
    return private.root + path if private else path


def _private(path: str) -> _Private | None:
    """What lies in a folder is where that folder is."""
    while _met and path and path not in _met:
        path = path.rpartition("/")[0]
    return _met.get(path)


@cache
def _where_on_the_host(point: str, device: str, root: str) -> str | None:
    places = [
        os.path.normpath(f"{each.point.rstrip('/')}/{os.path.relpath(root, each.root)}")
        for each in own_mounts().values()
        if each.device == device and f"{root}/".startswith(f"{each.root.rstrip('/')}/")
    ]
    return point if point in places else next(iter(places), None)


def host_tid(pid: int, tid: int) -> int | None:
    """Return the host's id of the thread that `pid` knows as `tid`, if it has such a thread."""
    if has_its_own(pid, "pid"):
        return _threads_by_inner_id(pid).get(tid)
    return tid if procfs.file_status(f"/proc/{pid}/task/{tid}") else None


@cache
def _threads_by_inner_id(pid: int) -> dict[int, int]:
    # NSpid:	4711	7          Kernels before 4.1 lack the line.
    tids = procfs.numbered(f"/proc/{pid}/task")
    ids = {tid: procfs.table(f"/proc/{pid}/task/{tid}/status").get("NSpid") for tid in tids}
    return {int(line.split()[-1]): tid for tid, line in ids.items() if line}
