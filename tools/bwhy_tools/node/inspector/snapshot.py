"""A copy of one thread's registers and stack, as a small core file for eu-stack.

`eu-stack -p` sends SIGSTOP and keeps the thread stopped while it reads symbols; killed at the
wrong moment, it leaves the process stopped. Here a sleeping thread is not touched at all. A running
one is held for the copy alone, by PTRACE_SEIZE, which the kernel undoes when the tracer dies.
"""

import ctypes
import errno
import os
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import calls, procfs
from .procfs import PAGE_BYTES, Mapping
from .programs import ToolFailed

STACK_BYTES = 256 << 10
# A function that calls no other keeps its variables below the stack pointer.
RED_ZONE_BYTES = 128
_DETACH, _GETREGSET, _SEIZE, _INTERRUPT = 17, 0x4204, 0x4206, 0x4207
_ALL_THREADS = 0x40000000
_PRSTATUS, _FLOATS, _AUXV, _FILES = 1, 2, 6, 0x46494C45
_LOAD, _NOTE = 1, 4


class Layout(NamedTuple):
    machine: int
    registers: int
    stack_pointer: int
    program_counter: int
    flags: int


_LAYOUT = {"x86_64": Layout(62, 27, 19, 16, 18), "aarch64": Layout(183, 34, 31, 32, 33)}.get(
    os.uname().machine
)
_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_libc.ptrace.restype = ctypes.c_long


class Snapshot(NamedTuple):
    tid: int
    registers: list[int]
    floats: bytes
    stack: bytes
    paused: float

    def fingerprint(self) -> int:
        """Equal for two moments at which the thread had the same values, wherever it stood."""
        layout = _layout()
        place = (layout.program_counter, layout.flags)
        values = [value for index, value in enumerate(self.registers) if index not in place]
        return hash((*values, self.floats, self.stack))


def _layout() -> Layout:
    if _LAYOUT is None:
        raise ToolFailed("eu-stack", "failed")
    return _LAYOUT


def take(pid: int, tid: int) -> Snapshot | None:
    """Return nothing for a thread that is gone, stopped or stuck outside a call."""
    layout = _layout()
    if call := calls.numbers(pid, tid):
        registers = [0] * layout.registers
        registers[layout.stack_pointer], registers[layout.program_counter] = call[-2:]
        return Snapshot(tid, registers, b"", _copy_stack(pid, call[-2]), 0.0)
    stat = procfs.stat(f"/proc/{pid}/task/{tid}")
    if not stat or stat.state != "R":
        return None
    try:
        with held(tid):
            start = time.monotonic()
            packed = _register_set(tid, _PRSTATUS)
            if len(packed) != 8 * layout.registers:
                return None  # a 32-bit program
            registers = list(struct.unpack(f"{layout.registers}Q", packed))
            floats = _register_set(tid, _FLOATS)
            stack = _copy_stack(pid, registers[layout.stack_pointer])
    except OSError as error:
        if error.errno == errno.EPERM:
            raise ToolFailed("ptrace", "denied") from error
        return None
    return Snapshot(tid, registers, floats, stack, time.monotonic() - start)


def _stack_start(pointer: int) -> int:
    return (pointer - RED_ZONE_BYTES) // PAGE_BYTES * PAGE_BYTES


def _copy_stack(pid: int, pointer: int) -> bytes:
    return procfs.memory(pid, _stack_start(pointer), STACK_BYTES)


@contextmanager
def held(tid: int) -> Iterator[None]:
    """Keep a thread still, without a signal. Raises OSError."""
    _ptrace(_SEIZE, tid)
    _ptrace(_INTERRUPT, tid)
    _, status = os.waitpid(tid, _ALL_THREADS)
    if not os.WIFSTOPPED(status):
        raise ProcessLookupError(errno.ESRCH, "the thread has ended")
    # If a signal stopped it before our request did, it must still get that signal.
    signal_on_its_way = 0 if status >> 16 else os.WSTOPSIG(status)
    try:
        yield
    finally:
        _ptrace(_DETACH, tid, 0, signal_on_its_way)


def _ptrace(request: int, tid: int, address: int = 0, data: int = 0) -> None:
    if _libc.ptrace(request, tid, address, data) < 0:
        raise OSError(ctypes.get_errno(), "ptrace")


def _register_set(tid: int, kind: int) -> bytes:
    buffer = ctypes.create_string_buffer(1024)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), len(buffer))
    _ptrace(_GETREGSET, tid, kind, ctypes.addressof(vector))
    return buffer.raw[: vector[1]]


class CoreWriter:
    """Holds what all snapshots of one process share: where its programs and libraries lie."""

    def __init__(self, pid: int, mappings: list[Mapping]):
        programs = {each.path for each in mappings if "x" in each.mode}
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
        table = struct.pack("QQ", len(files), PAGE_BYTES)
        table += b"".join(struct.pack("QQQ", f.start, f.end, f.offset // PAGE_BYTES) for f in files)
        table += b"".join(os.fsencode(each.path) + b"\0" for each in files)
        process = struct.pack("24xi108x", pid)
        self._notes = _note(3, process) + _note(_FILES, table)
        self._notes += _note(_AUXV, procfs.read_bytes(f"/proc/{pid}/auxv"))

    def core(self, snapshot: Snapshot) -> bytes:
        layout = _layout()
        status = struct.pack(f"32xi76x{layout.registers}Q8x", snapshot.tid, *snapshot.registers)
        stack = (_stack_start(snapshot.registers[layout.stack_pointer]), snapshot.stack)
        parts = [(_NOTE, 0, _note(_PRSTATUS, status) + self._notes)]
        parts += [
            (_LOAD, address, data) for address, data in sorted([*self._headers, stack]) if data
        ]
        header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
        header += struct.pack(
            "HHIQQQIHHHHHH", 4, layout.machine, 1, 0, 64, 0, 0, 64, 56, len(parts), 0, 0, 0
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
