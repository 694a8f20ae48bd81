"""What a sleeping poller asks for when it wakes, by strace.

strace attaches with PTRACE_SEIZE, so its death frees the thread. Children are not followed: a
traced child would lose its setuid rights.
"""

import os
import re
from collections import Counter

from . import procfs, programs
from .processes import Reading
from .procfs import Json

ENOUGH_BYTES = 16_000
MAX_ATTEMPTS = 16
MAX_POLLERS = 4
MAX_THREADS = 12
_CALL = re.compile(r"(?:\[pid +\d+\] )?(\w+)\(")
_RESULT = re.compile(r"-1 (E[A-Z]+)")
_QUOTED = re.compile(r'"((?:\\x[0-9a-f]{2})+)"')
_PORT = re.compile(r"port=htons\((\d+)\)")
_LOCK = re.compile(r"(?:flock|fcntl)\((\d+), (?:LOCK_(?:EX|SH)|F_(?:OFD_)?SETLK)")


def choose(readings: dict[int, Reading]) -> dict[int, list[int]]:
    """Return the threads to watch in each process that may be polling, the youngest first."""
    youngest_first = sorted(readings, key=lambda pid: -readings[pid].stat.started)
    chosen = [(pid, tids) for pid in youngest_first if (tids := _sleepers(pid, readings))]
    return dict(chosen[:MAX_POLLERS])


def _sleepers(pid: int, readings: dict[int, Reading]) -> list[int]:
    reading = readings[pid]
    main = reading.threads.get(pid)
    if reading.stat.name == "sleep" or not main or not main.call:
        return []
    if main.call["name"] == "wait":
        children = (each.stat for each in readings.values() if each.stat.parent == pid)
        return [pid] if any(child.name == "sleep" for child in children) else []
    if _is_go(reading):
        # Any of its threads may run the loop.
        is_idle = all(each.state == "S" for each in reading.threads.values())
        return list(reading.threads) if is_idle and len(reading.threads) <= MAX_THREADS else []
    # Attaching makes epoll_wait fail with EINTR, which Node is known to retry.
    if main.call.get("epoll") and reading.stat.name != "node":
        return []
    is_timer = main.call["name"] in ("sleep", "poll", "futex") and main.call.get("timed")
    return [pid] if is_timer or "nanosleep" in main.channel else []


def _is_go(reading: Reading) -> bool:
    """Go's runtime catches nearly every signal, and interrupts its own calls with SIGURG."""
    return len(reading.threads) > 1 and reading.stat.caught_signals.bit_count() > 50


def watch(pid: int, tids: list[int], seconds: float) -> list[Json]:
    """Raises ToolFailed."""
    words = [programs.find("strace"), "-qq", "-xx", "-s512", "-esignal=none"]
    words += ["-etrace=%file,connect,flock,fcntl", *(f"-p{tid}" for tid in tids)]
    status, output = programs.run(words, seconds, enough=ENOUGH_BYTES)
    if "attach:" in output:
        raise programs.failure("strace", status, output)
    folder = procfs.link(f"/proc/{pid}/cwd")
    attempts = Counter(filter(None, (_attempt(pid, folder, line) for line in output.splitlines())))
    return [
        {"call": call, "target": target, "error": error, "count": count}
        for (call, target, error), count in attempts.most_common(MAX_ATTEMPTS)
    ]


def _attempt(pid: int, folder: str, line: str) -> tuple[str, str, str] | None:
    # newfstatat(AT_FDCWD, "\x64\x6f\x6e\x65", 0x7ffc, 0) = -1 ENOENT (No such file or directory)
    arguments, _, result = line.rpartition(" = ")
    if not (call := _CALL.match(arguments)):
        return None
    error = failed[1] if (failed := _RESULT.match(result)) else ""
    if lock := _LOCK.match(arguments, call.start(1)):
        return "lock", procfs.link(f"/proc/{pid}/fd/{lock[1]}"), error
    if not (quoted := _QUOTED.search(arguments)):
        return None
    name = os.fsdecode(bytes.fromhex(quoted[1].replace("\\x", "")))
    if call[1] == "connect":
        port = _PORT.search(arguments)
        return "connect", f"{name}:{port[1]}" if port else name, error
    return "file", os.path.normpath(name if name.startswith("/") else f"{folder}/{name}"), error
