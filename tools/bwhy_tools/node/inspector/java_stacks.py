"""A JVM's threads, by jcmd. The JVM answers at a safepoint, as for a garbage collection."""

import re
import signal

from . import procfs, programs
from .procfs import Json

MAX_THREADS = 32
MAX_FRAMES = 16
_THREAD = re.compile(r'"([^"]*)" #\d+ ')
_NATIVE_ID = re.compile(r" nid=(\w+)")
_FRAME = re.compile(r"\tat ([^(]+)\((?:([^/)]*)/)?([^:)]*)(?::(\d+))?\)")
_AWAITED = re.compile(r"\t- (?:waiting to lock|parking to wait for) +<(\w+)>")
_HELD = re.compile(r"\t- (?:locked )?<(\w+)>")


def dump(pid: int, seconds: float) -> list[Json]:
    """Raises ToolFailed."""
    stat = procfs.stat(f"/proc/{pid}")
    # jcmd knocks with SIGQUIT, which would end a JVM that has no handler for it (-Xrs).
    if not stat or not stat.caught_signals >> (signal.SIGQUIT - 1) & 1:
        raise programs.ToolFailed("jcmd", "failed")
    beside_java = procfs.link(f"/proc/{pid}/exe").rpartition("/")[0] + "/jcmd"
    words = [programs.find("jcmd", beside_java), str(pid), "Thread.print", "-l"]
    status, output = programs.run(words, seconds)
    if stacks := parse_threads(output):
        return stacks
    raise programs.failure("jcmd", status, output)


def parse_threads(output: str) -> list[Json]:
    # "reader" #13 prio=5 os_prio=0 cpu=1.2ms tid=0x00007f nid=0x4d2 waiting for monitor entry
    # 	at Ledger.move(Ledger.java:7)
    # 	- waiting to lock <0x000000008b41> (a java.lang.Object)
    # 	- locked <0x000000008b52> (a java.lang.Object)
    stacks: list[Json] = []
    holders: dict[str, int | None] = {}
    for line in output.partition("\nFound one Java-level")[0].splitlines():
        if thread := _THREAD.match(line):
            native = _NATIVE_ID.search(line)
            stacks.append(
                {
                    "language": "java",
                    "tid": int(native[1], 0) if native else None,
                    "thread": thread[1],
                    "is_daemon": " daemon " in line[thread.end() - 1 :],
                    "frames": [],
                }
            )
        elif not stacks:
            continue
        elif (frame := _FRAME.match(line)) and len(stacks[-1]["frames"]) < MAX_FRAMES:
            function, module, file, number = frame.groups()
            place = {"file": file, "line": int(number) if number else None}
            stacks[-1]["frames"].append({"function": function, "module": module} | place)
        elif awaited := _AWAITED.match(line):
            stacks[-1]["awaited"] = awaited[1]
        elif held := _HELD.match(line):
            holders[held[1]] = stacks[-1]["tid"]
    for stack in stacks:
        stack["blocked_by"] = holders.get(stack.pop("awaited", ""))
    stacks.sort(key=lambda stack: (not stack["blocked_by"], stack["is_daemon"]))
    return stacks[:MAX_THREADS]
