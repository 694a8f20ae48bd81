"""A copy of one thread's registers and stack, as a small core file for eu-stack.

`eu-stack -p` would stop the thread. Here a sleeping one is read as it lies, and the kernel copies
a running one at a timer interrupt.
"""

import os
import select
import struct
from contextlib import closing
from typing import NamedTuple

from . import calls, namespaces, perf, procfs
from .procfs import PAGE_BYTES, Mapping
from .programs import ToolFailed

STACK_BYTES = 256 << 10
# A function that calls no other keeps its variables below the stack pointer.
RED_ZONE_BYTES = 128
# A thread that is starved, or deep in the kernel, may take this long to run its own code.
SAMPLE_MILLISECONDS = 250
_PRSTATUS, _AUXV, _FILES = 1, 6, 0x46494C45
_LOAD, _NOTE = 1, 4


class Layout(NamedTuple):
    """Of the registers in a core file."""

    machine: int
    size: int
    places: dict[str, int]
    flags: int


_X86_ORDER = "r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di call ip cs flags sp"
_X86 = Layout(62, 27, {name: place for place, name in enumerate(_X86_ORDER.split())}, 18)
_ARM = Layout(183, 34, {f"x{n}": n for n in range(31)} | {"sp": 31, "ip": 32}, 33)
_LAYOUT = {"x86_64": _X86, "aarch64": _ARM}.get(os.uname().machine)


class Snapshot(NamedTuple):
    tid: int
    registers: list[int]
    stack_at: int
    stack: bytes
    # Of all the thread's values, where all were seen.
    fingerprint: int | None = None

    def register(self, name: str) -> int:
        return self.registers[layout().places[name]]

    def lacks(self, name: str) -> bool:
        return name in layout().places and not self.register(name)

    def with_register(self, name: str, value: int) -> "Snapshot":
        registers = list(self.registers)
        registers[layout().places[name]] = value
        return self._replace(registers=registers)


def layout() -> Layout:
    if _LAYOUT is None:
        raise ToolFailed("eu-stack", "failed")
    return _LAYOUT


def of_sleeping_thread(pid: int, tid: int) -> Snapshot | None:
    if not (call := calls.numbers(pid, tid)):
        return None
    return Snapshot(tid, _in_order({"sp": call[-2], "ip": call[-1]}), *copy_stack(pid, call[-2]))


def of_running_thread(tid: int) -> Snapshot | None:
    """Raises ToolFailed."""
    with closing(perf.Samples(tid)) as samples:
        samples.once_it_runs()
        waiting = select.poll()
        waiting.register(samples, select.POLLIN)
        waiting.poll(SAMPLE_MILLISECONDS)
        for registers, stack in samples.new():
            start = registers["sp"] // PAGE_BYTES * PAGE_BYTES
            return Snapshot(
                tid, _in_order(registers), start, bytes(registers["sp"] - start) + stack
            )
    return None


def _in_order(registers: dict[str, int]) -> list[int]:
    values = [0] * layout().size
    for name, value in registers.items():
        values[layout().places[name]] = value
    return values


def copy_stack(pid: int, pointer: int) -> tuple[int, bytes]:
    start = (pointer - RED_ZONE_BYTES) // PAGE_BYTES * PAGE_BYTES
    return start, procfs.memory(pid, start, STACK_BYTES)


class CoreWriter:
    """Holds what all snapshots of one process share: where its programs and libraries lie."""

    def __init__(self, pid: int, mappings: list[Mapping]):
        programs = {each.path for each in mappings if "x" in each.mode}
        # eu-stack opens each of them, and a driver may map its device to be executed.
        programs = {path for path in programs if not path.startswith("/dev/")}
        files = [each for each in mappings if each.path in programs and each.path.startswith("/")]
        self._headers = [
            (each.start, procfs.memory(pid, each.start, PAGE_BYTES))
            for each in files
            if each.offset == 0
        ]
        self._headers += [
            (each.start, procfs.memory(pid, each.start, each.end - each.start))
            for each in mappings
            if each.path == "[vdso]"
        ]
        root = f"/proc/{pid}/root" if namespaces.has_its_own(pid, "mnt") else ""
        table = struct.pack("QQ", len(files), PAGE_BYTES)
        table += b"".join(struct.pack("QQQ", f.start, f.end, f.offset // PAGE_BYTES) for f in files)
        table += b"".join(os.fsencode(root + each.path) + b"\0" for each in files)
        process = struct.pack("24xi108x", pid)
        self._notes = _note(3, process) + _note(_FILES, table)
        self._notes += _note(_AUXV, procfs.read_bytes(f"/proc/{pid}/auxv"))

    def core(self, snapshot: Snapshot) -> bytes:
        status = struct.pack(f"32xi76x{layout().size}Q8x", snapshot.tid, *snapshot.registers)
        stack = (snapshot.stack_at, snapshot.stack)
        parts = [(_NOTE, 0, _note(_PRSTATUS, status) + self._notes)]
        parts += [
            (_LOAD, address, data) for address, data in sorted([*self._headers, stack]) if data
        ]
        header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
        header += struct.pack(
            "HHIQQQIHHHHHH", 4, layout().machine, 1, 0, 64, 0, 0, 64, 56, len(parts), 0, 0, 0
        )
        offset = start = _whole_pages(len(header) + 56 * len(parts))
        for kind, address, data in parts:
            alignment = PAGE_BYTES if kind == _LOAD else 4
            header += struct.pack(
                "IIQQQQQQ", kind, 4, offset, address, 0, len(data), len(data), alignment
            )
            offset += _whole_pages(len(data))
        padded = (data.ljust(_whole_pages(len(data)), b"\0") for _, _, data in parts)
        return header.ljust(start, b"\0") + b"".join(padded)


def _whole_pages(count: int) -> int:
    return count + -count % PAGE_BYTES


def _note(kind: int, body: bytes) -> bytes:
    return struct.pack("III8s", 5, len(body), kind, b"CORE") + body + b"\0" * (-len(body) % 4)
