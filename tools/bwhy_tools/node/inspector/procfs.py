"""Reads /proc. A process can vanish at any moment, so what cannot be read comes back empty."""

import os
from stat import S_ISREG
from typing import Any, NamedTuple

Json = dict[str, Any]

TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Stat(NamedTuple):
    name: str
    state: str
    parent: int
    session: int
    terminal: int  # its device number
    child_faults: int
    major_faults: int
    cpu: float
    kernel_cpu: float
    child_cpu: float
    threads: int
    started: float
    rss: int
    ignored_signals: int
    caught_signals: int
    exit_status: int


def read_bytes(path: str, limit: int = 1 << 16) -> bytes:
    try:
        fd = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    data = bytearray()
    try:
        while len(data) < limit and (chunk := os.read(fd, min(1 << 16, limit - len(data)))):
            data += chunk
    except OSError:
        pass
    finally:
        os.close(fd)
    return bytes(data)


def read(path: str, limit: int = 1 << 16) -> str:
    return os.fsdecode(read_bytes(path, limit))


def read_at(path: str, offset: int, count: int) -> bytes:
    """Only a regular file is opened. To open a FIFO would wake its other end."""
    status = file_status(path)
    if status is None or not S_ISREG(status.st_mode):
        return b""
    try:
        # This holds on to the file without opening it, so that nothing can take its place.
        held = os.open(path, os.O_PATH)
    except OSError:
        return b""
    try:
        is_regular = S_ISREG(os.fstat(held).st_mode)
        return _read_part(f"/proc/self/fd/{held}", offset, count) if is_regular else b""
    finally:
        os.close(held)


def _read_part(path: str, offset: int, count: int) -> bytes:
    try:
        fd = os.open(path, os.O_RDONLY)
    except OSError:
        return b""
    try:
        return os.pread(fd, count, offset)
    except (OSError, OverflowError):
        return b""
    finally:
        os.close(fd)


def memory(pid: int, address: int, count: int) -> bytes:
    return _read_part(f"/proc/{pid}/mem", address, count)


def resident_pages(pid: int, start: int, count: int) -> list[int]:
    """Return the address of each. The top bit of a page's eight bytes says that it is there."""
    entries = _read_part(f"/proc/{pid}/pagemap", start // PAGE_BYTES * 8, count // PAGE_BYTES * 8)
    return [start + page * PAGE_BYTES for page, top in enumerate(entries[7::8]) if top & 0x80]


def link(path: str) -> str:
    try:
        return os.readlink(path)  # noqa: PTH115
    except OSError:
        return ""


def numbered(folder: str) -> list[int]:
    try:
        return sorted(map(int, filter(str.isdigit, os.listdir(folder))))  # noqa: PTH208
    except OSError:
        return []


def file_status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None


def owner(pid: int) -> int | None:
    status = file_status(f"/proc/{pid}")
    return status.st_uid if status else None


class Ids(NamedTuple):
    uid: int
    gid: int


def ids(pid: int) -> Ids | None:
    """The real ones. /proc shows root as the `owner` of a process that guards its memory."""
    status = table(f"/proc/{pid}/status")
    if "Uid" not in status or "Gid" not in status:
        return None
    return Ids(int(status["Uid"].split()[0]), int(status["Gid"].split()[0]))


def table(path: str) -> dict[str, str]:
    """Parse lines such as `rchar: 4711`."""
    pairs = (line.partition(":") for line in read(path).splitlines())
    return {key: value.strip() for key, _, value in pairs}


def stat(folder: str) -> Stat | None:
    # 4711 (my (odd) name) S 4700 4711 4711 0 -1 4194304 105 0 0 0 12 3 0 0 20 0 1 0 5512 ...
    head, _, tail = _read_part(f"{folder}/stat", 0, 4096).rpartition(b")")
    fields = tail.split()
    if len(fields) < 50:
        return None
    return Stat(
        name=os.fsdecode(head.partition(b"(")[2]),
        state=fields[0].decode(),
        parent=int(fields[1]),
        session=int(fields[3]),
        terminal=int(fields[4]),
        child_faults=int(fields[8]),
        major_faults=int(fields[9]),
        cpu=(int(fields[11]) + int(fields[12])) / TICKS_PER_SECOND,
        kernel_cpu=int(fields[12]) / TICKS_PER_SECOND,
        child_cpu=(int(fields[13]) + int(fields[14])) / TICKS_PER_SECOND,
        threads=int(fields[17]),
        started=int(fields[19]) / TICKS_PER_SECOND,
        rss=int(fields[21]) * PAGE_BYTES,
        ignored_signals=int(fields[30]),
        caught_signals=int(fields[31]),
        exit_status=int(fields[49]),
    )


def census() -> dict[int, Stat]:
    return {pid: found for pid in numbered("/proc") if (found := stat(f"/proc/{pid}"))}


def uptime() -> float:
    return float(read("/proc/uptime").split()[0])


def arguments(pid: int) -> list[str]:
    return read(f"/proc/{pid}/cmdline", 4096).rstrip("\0").split("\0")


def variables(pid: int, names: list[str]) -> dict[str, str]:
    """Return only the named variables: the others may be secrets."""
    block = b"\0" + read_bytes(f"/proc/{pid}/environ", 1 << 20)
    found = {}
    for name in names:
        key = os.fsencode(f"\0{name}=")
        if (start := block.find(key)) >= 0:
            value = block[start + len(key) : start + len(key) + 100]
            found[name] = os.fsdecode(value.partition(b"\0")[0])
    return found


class Mapping(NamedTuple):
    start: int
    end: int
    mode: str
    offset: int
    path: str


def is_32_bit(maps: list[Mapping]) -> bool:
    return bool(maps) and maps[-1].end <= 1 << 32


def mappings(pid: int) -> list[Mapping]:
    # 7f3c1000-7f3c2000 rw-s 00000000 00:1a 9    /dev/shm/segment.0
    found = []
    for line in read(f"/proc/{pid}/maps", 1 << 21).split("\n")[:-1]:
        span, mode, offset, _, _, *path = line.split(maxsplit=5)
        start, _, end = span.partition("-")
        found.append(Mapping(int(start, 16), int(end, 16), mode, int(offset, 16), "".join(path)))
    return found
