"""The system call that a thread sleeps in, with what its arguments point to. Nothing is paused."""

import os
import select
import struct
import time
from typing import NamedTuple

from . import namespaces, procfs
from .procfs import Json

# Each name stands for a family of calls: its numbers on x86_64, on aarch64 and on i386.
_FAMILIES = {
    "read": (
        (0, 17, 19, 45, 47, 299),
        (63, 65, 67, 207, 212, 243),
        (3, 145, 180, 337, 371, 372, 417),
    ),
    "write": (
        (1, 18, 20, 40, 44, 46),
        (64, 66, 68, 71, 206, 211),
        (4, 146, 181, 187, 239, 369, 370),
    ),
    "sync": ((74, 75), (82, 83), (118, 148)),
    "open": ((2, 4, 6, 21, 59, 80, 82, 83, 85, 87), (49, 221), (5, 8, 10, 11, 12, 33, 38, 39, 195)),
    "openat": (
        (257, 258, 262, 263, 269, 332, 437),
        (34, 35, 48, 56, 79, 291, 437),
        (295, 296, 300, 301, 307, 383, 437),
    ),
    "poll": ((7,), (), (168,)),
    "ppoll": ((271,), (73,), (309, 414)),
    "select": ((23,), (), (142,)),
    "pselect": ((270,), (72,), (308, 413)),
    "epoll": ((232, 281), (22,), (256, 319)),
    "epoll2": ((441,), (441,), (441,)),
    "nanosleep": ((35,), (101,), (162,)),
    "clock_nanosleep": ((230,), (115,), (267, 407)),
    "connect": ((42,), (203,), (362,)),
    "accept": ((43, 288), (202, 242), (364,)),
    "wait": ((61,), (260,), (7, 114)),
    "waitid": ((247,), (95,), (284,)),
    "flock": ((72, 73), (25, 32), (55, 143, 221)),
    "futex": ((202,), (98,), (240, 422)),
    "semaphore": ((65, 220), (192, 193), (117, 420)),
    "message": ((69, 70, 242, 243), (182, 183, 188, 189), (279, 280, 400, 401, 418, 419)),
    "signal": ((34, 130), (133,), (29, 179)),
    "sigtimedwait": ((128,), (137,), (177, 421)),
    "restart": ((219,), (128,), (0,)),
    "socketcall": ((), (), (102,)),
}
_NAMES = {
    machine: {number: name for name, columns in _FAMILIES.items() for number in columns[column]}
    for column, machine in enumerate(("x86_64", "aarch64", "i386"))
}
_MACHINE = os.uname().machine
# i386 has one call for all of these, and its first argument says which is meant.
_SOCKET_CALLS = {3: "connect", 5: "accept", 18: "accept"}
_SOCKET_CALLS |= dict.fromkeys((9, 11, 16), "write") | dict.fromkeys((10, 12, 17, 19), "read")
# i386's calls from this number on take times of 64 bits.
_FIRST_WITH_WIDE_TIMES = 403
MAX_FDS = 32
_FUTEX_WAIT_UNTIL, _FUTEX_PRIVATE, _FUTEX_WALL_CLOCK = 9, 128, 256
_AT_FDCWD = -100
# Each descriptor with the events awaited on it. poll and epoll number them alike.
_Events = list[tuple[int, int]]


def numbers(pid: int, tid: int) -> list[int]:
    """Return the call's number, six arguments, stack pointer and program counter, or nothing."""
    # 230 0x0 0x0 0x7ffc9edbb270 0x7ffc9edbb2b0 0x0 0x0 0x7ffc9edbb258 0x7fec6eaf2c43
    words = procfs.read(f"/proc/{pid}/task/{tid}/syscall").split()
    return [int(word, 0) for word in words] if len(words) == 9 else []


class _Call(NamedTuple):
    family: str
    args: list[int]
    # Of a `timespec` or a `timeval`, for `struct`.
    time_format: str = "qq"


def _is_32_bit(stack_pointer: int, program_counter: int) -> bool:
    """A 64-bit program has its stack, or else its libraries, at a higher address."""
    return max(stack_pointer, program_counter) < 1 << 32


def _decoded(pid: int, tid: int) -> _Call | None:
    if not (found := numbers(pid, tid)):
        return None
    number, *args, stack_pointer, program_counter = found
    if not _is_32_bit(stack_pointer, program_counter):
        return _Call(_NAMES[_MACHINE].get(number, "other"), args) if _MACHINE in _NAMES else None
    if _MACHINE != "x86_64":
        return None
    family = _NAMES["i386"].get(number, "other")
    if family == "socketcall":
        fd = int.from_bytes(procfs.memory(pid, args[1], 4), "little")
        return _Call(_SOCKET_CALLS.get(args[0], "other"), [fd])
    return _Call(family, args, "qi" if number >= _FIRST_WITH_WIDE_TIMES else "ii")


def name_and_target(pid: int) -> tuple[str, str]:
    """A glance at the main thread. A sync is one thing, whichever file it is for."""
    if (call := _decoded(pid, pid)) is None:
        return "", ""
    has_file = call.family in ("read", "write", "connect", "flock")
    return call.family, namespaces.link(pid, f"fd/{_signed(call.args[0])}") if has_file else ""


def current_call(pid: int, tid: int) -> Json | None:
    if (call := _decoded(pid, tid)) is None:
        return None
    name, args = call.family, call.args

    def seconds_at(address: int, parts: float = 1e9) -> float | None:
        return _seconds(pid, address, call.time_format, parts)

    match name:
        case "read" | "write" | "sync" | "connect" | "accept" | "flock":
            return {"name": name, "fds": [_signed(args[0])]}
        case "open":
            return {"name": "open", "path": _path(pid, _AT_FDCWD, args[0])}
        case "openat":
            return {"name": "open", "path": _path(pid, _signed(args[0]), args[1])}
        case "poll" | "ppoll":
            timeout = _milliseconds(args[2]) if name == "poll" else seconds_at(args[2])
            return _poll(_polled(pid, args[0], args[1]), timeout)
        case "select" | "pselect":
            events = _selected(pid, _signed(args[0]), args[1], args[2])
            return _poll(events, seconds_at(args[4], parts=1e6 if name == "select" else 1e9))
        case "epoll" | "epoll2":
            timeout = _milliseconds(args[3]) if name == "epoll" else seconds_at(args[3])
            return _poll(_watched(pid, args[0]), timeout)
        case "nanosleep":
            return {"name": "sleep", "timed": True, "seconds": seconds_at(args[0])}
        case "clock_nanosleep":
            left = _time_left(seconds_at(args[2]), args[0] if args[1] & 1 else None)
            return {"name": "sleep", "timed": True, "seconds": left}
        case "wait":
            return _wait(pid, max(0, _signed(args[0])))
        case "waitid":
            return _wait(pid, args[1] if args[0] == os.P_PID else 0)
        case "futex":
            return _futex(pid, args, seconds_at(args[3]))
        case "sigtimedwait":
            return {"name": "signal", "timed": bool(args[2])}
        case _:
            return {"name": name}


def _wait(pid: int, child: int) -> Json:
    """A container's own id of a child would name some other process here."""
    is_known = child and not namespaces.has_its_own(pid, "pid")
    return {"name": "wait", "target": child if is_known else None}


def _signed(argument: int) -> int:
    return (argument + (1 << 31)) % (1 << 32) - (1 << 31)


def _path(pid: int, folder_fd: int, address: int) -> str:
    name = os.fsdecode(procfs.memory(pid, address, 512).partition(b"\0")[0])
    if not name or name.startswith("/"):
        return namespaces.host_path(pid, name)
    folder = "cwd" if folder_fd == _AT_FDCWD else f"fd/{folder_fd}"
    return os.path.normpath(f"{namespaces.link(pid, folder)}/{name}")


def _milliseconds(argument: int) -> float | None:
    return _signed(argument) / 1000 if _signed(argument) >= 0 else None


def _poll(events: _Events, timeout: float | None) -> Json:
    timer = {"timed": timeout is not None, "seconds": timeout}
    if not events and timeout is not None:
        return {"name": "sleep"} | timer
    kept = events[:MAX_FDS]
    for_room = [fd for fd, awaited in kept if awaited & select.POLLOUT]
    return {"name": "poll", "fds": [fd for fd, _ in kept], "for_room": for_room} | timer


def _polled(pid: int, address: int, count: int) -> _Events:
    data = procfs.memory(pid, address, 8 * min(count, MAX_FDS))
    entries = struct.iter_unpack("ihh", data[: len(data) // 8 * 8])
    return [(fd, awaited) for fd, awaited, _ in entries if fd >= 0]


def _selected(pid: int, count: int, to_read: int, to_write: int) -> _Events:
    count = max(0, min(count, 1024))
    reads, writes = (
        int.from_bytes(procfs.memory(pid, address, (count + 7) // 8), "little") if address else 0
        for address in (to_read, to_write)
    )
    fds = [fd for fd in range(count) if (reads | writes) >> fd & 1]
    return [(fd, select.POLLOUT if writes >> fd & 1 else select.POLLIN) for fd in fds]


def _watched(pid: int, epoll_fd: int) -> _Events:
    # tfd:        5 events:       19 data: ...
    lines = procfs.read(f"/proc/{pid}/fdinfo/{epoll_fd}").splitlines()
    rows = [line.split() for line in lines if line.startswith("tfd:")]
    return [(int(row[1]), int(row[3], 16)) for row in rows]


def _seconds(pid: int, address: int, time_format: str, parts: float) -> float | None:
    data = procfs.memory(pid, address, size := struct.calcsize(time_format))
    if len(data) < size:
        return None
    seconds, fraction = struct.unpack(time_format, data)
    return float(seconds + fraction / parts)


def _time_left(seconds: float | None, clock: int | None) -> float | None:
    """Return what is left until a time on `clock`, or with no clock the whole of a length."""
    if seconds is None or clock is None:
        return seconds
    if clock not in (time.CLOCK_REALTIME, time.CLOCK_MONOTONIC):
        return None
    return max(0.0, seconds - time.clock_gettime(clock))


def _futex(pid: int, args: list[int], timer: float | None) -> Json:
    address, operation, expected, timeout = args[:4]
    clock = time.CLOCK_REALTIME if operation & _FUTEX_WALL_CLOCK else time.CLOCK_MONOTONIC
    seconds = _time_left(timer, clock if operation & 0x7F == _FUTEX_WAIT_UNTIL else None)
    call: Json = {"name": "futex", "timed": bool(timeout), "seconds": seconds}
    data = procfs.memory(pid, address, 12)
    # In glibc a contended mutex holds 2, and its owner two words on. A join waits on a thread id.
    holder = struct.unpack("iii", data)[2] if len(data) == 12 and expected == 2 else 0
    if holder > 0 and (owner := namespaces.host_tid(pid, holder)):
        return call | {"name": "mutex", "target": owner}
    if operation & _FUTEX_PRIVATE:
        return call
    if expected > 2 and (joined := namespaces.host_tid(pid, expected)):
        return call | {"name": "join", "target": joined}
    for mapping in procfs.mappings(pid):
        if mapping.start <= address < mapping.end and mapping.mode.endswith("s"):
            return call | {"name": "semaphore", "path": mapping.path}
    return call
