"""A container has its own mounts and thread ids. This translates them to the host's."""

import os
import re
from functools import cache
from typing import NamedTuple

from . import procfs

# Paths that exist only in a container, each with the root through which it is reached.
_roots: dict[str, str] = {}


class Mount(NamedTuple):
    point: str
    device: str
    # The folder of the file system that is mounted here. A bind mount has any.
    root: str
    type: str
    source: str
    options: list[str]


@cache
def mounts_of(process: str = "self") -> dict[str, Mount]:
    """By mount point. Of two at one point, the later hides the earlier."""
    # 35 25 0:30 / /my\040work rw,relatime shared:17 - nfs4 filer:/export rw,addr=10.9.0.1
    found = {}
    for line in procfs.read(f"/proc/{process}/mountinfo", 1 << 22).split("\n")[:-1]:
        left, _, right = line.partition(" - ")
        device, root, point = map(unescaped, left.split(" ")[2:5])
        kind, source, options = map(unescaped, right.split(" ", 2))
        found[point] = Mount(point, device, root, kind, source, options.split(","))
    return found


def unescaped(text: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), text)


def mount_point(path: str, process: str = "self") -> str:
    """By the path's own words: links are not followed."""
    mounts = mounts_of(process)
    while path and path not in mounts:
        path = path.rpartition("/")[0]
    return path or "/"


@cache
def has_its_own(pid: int, namespace: str) -> bool:
    theirs = procfs.link(f"/proc/{pid}/ns/{namespace}")
    return theirs not in ("", procfs.link(f"/proc/self/ns/{namespace}"))


def link(pid: int, name: str) -> str:
    """Return where `cwd` or `fd/N` leads."""
    return host_path(pid, procfs.link(f"/proc/{pid}/{name}"))


def host_path(pid: int, path: str) -> str:
    """A path that the host does not have keeps its name, and `reachable` leads to it."""
    if not path.startswith("/") or not has_its_own(pid, "mnt"):
        return path
    if path.startswith(("/proc/", "/sys/", "/memfd:")):
        return path
    point = mount_point(path, str(pid))
    if (outside := _where_on_the_host(pid, point)) is None:
        return as_named_by(pid, path)
    return os.path.normpath(f"{outside.rstrip('/')}/{path.removeprefix(point).lstrip('/')}")


def as_named_by(pid: int, path: str) -> str:
    """Keep the name that the process uses, and have `reachable` lead to the file that it means."""
    if has_its_own(pid, "mnt") and path != "/":
        _roots[path] = f"/proc/{pid}/root"
    return path


def reachable(path: str) -> str:
    above = path if _roots else ""
    while above and above not in _roots:
        above = above.rpartition("/")[0]
    return _roots.get(above, "") + path


@cache
def _where_on_the_host(pid: int, point: str) -> str | None:
    inner = mounts_of(str(pid)).get(point)
    if inner is None:
        return None
    places = [
        f"{each.point.rstrip('/')}/{os.path.relpath(inner.root, each.root)}"
        for each in mounts_of().values()
        if each.device == inner.device
        if f"{inner.root}/".startswith(f"{each.root.rstrip('/')}/")
    ]
    places = [os.path.normpath(place) for place in places]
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
