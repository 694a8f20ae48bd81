"""The ways of looking that pause a process. They are used only when a person has asked for that.

Any pause can cut a system call short. Both ways attach with PTRACE_SEIZE and send no stop signal,
so if the tracer dies, the kernel lets the thread go on.
"""

import ctypes
import errno
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from . import namespaces, programs, snapshot
from .attempts import Attempt, locked_file
from .programs import ToolFailed
from .snapshot import Snapshot

ENOUGH_BYTES = 16_000
_DETACH, _GETREGSET, _SEIZE, _INTERRUPT = 17, 0x4204, 0x4206, 0x4207
_ALL_THREADS = 0x40000000
_GENERAL_REGISTERS, _FLOATS = 1, 2
_CALL = re.compile(r"(?:\[pid +\d+\] )?(\w+)\(")
_RESULT = re.compile(r"-1 (E[A-Z]+)")
_QUOTED = re.compile(r'"((?:\\x[0-9a-f]{2})+)"')
_PORT = re.compile(r"port=htons\((\d+)\)")
_LOCK = re.compile(r"(?:flock|fcntl)\((\d+), (?:LOCK_(?:EX|SH)|F_(?:OFD_)?SETLK)")
_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]
_libc.ptrace.restype = ctypes.c_long


def of_running_thread(pid: int, tid: int) -> Snapshot | None:
    """Unlike a sample, this has every register, so two can be compared. Raises ToolFailed."""
    layout = snapshot.layout()
    try:
        with held(tid):
            packed = _register_set(tid, _GENERAL_REGISTERS)
            if len(packed) != 8 * layout.size:
                return None  # a 32-bit program
            registers = list(struct.unpack(f"{layout.size}Q", packed))
            floats = _register_set(tid, _FLOATS)
            stack_at, stack = snapshot.copy_stack(pid, registers[layout.places["sp"]])
    except OSError as error:
        if error.errno == errno.EPERM:
            raise ToolFailed("ptrace", "denied") from error
        return None
    # Equal for two moments at which the thread had the same values, wherever it stood.
    place = (layout.places["ip"], layout.flags)
    values = [value for index, value in enumerate(registers) if index not in place]
    fingerprint = hash((*values, floats, stack))
    return Snapshot(tid, registers, stack_at, stack, fingerprint)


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


def traced_attempts(pid: int, tids: list[int], seconds: float) -> list[Attempt]:
    """Children are not followed: a traced child would lose its setuid rights. Raises ToolFailed."""
    words = [programs.find("strace"), "-xx", "-s512", "-esignal=none"]
    # Before 4.17, strace knows the class only without its `%`.
    words += ["-etrace=file,connect,flock,fcntl", *(f"-p{tid}" for tid in tids)]
    status, output = programs.run(words, seconds, enough=ENOUGH_BYTES)
    if "attach:" in output or " attached" not in output:
        raise programs.failure("strace", status, output)
    folder = namespaces.link(pid, "cwd")
    attempts: list[Attempt] = []
    for line in output.splitlines():
        attempts += filter(None, [_attempt(pid, folder, line, attempts)])
    return attempts


def _attempt(pid: int, folder: str, line: str, earlier: list[Attempt]) -> Attempt | None:
    # newfstatat(AT_FDCWD, "\x64\x6f\x6e\x65", 0x7ffc, 0) = -1 ENOENT (No such file or directory)
    arguments, _, result = line.rpartition(" = ")
    if not (call := _CALL.match(arguments)):
        return None
    error = failed[1] if (failed := _RESULT.match(result)) else ""
    if lock := _LOCK.match(arguments, call.start(1)):
        return Attempt("lock", locked_file(pid, int(lock[1]), earlier), error)
    if not (quoted := _QUOTED.search(arguments)):
        return None
    name = os.fsdecode(bytes.fromhex(quoted[1].replace("\\x", "")))
    if call[1] == "connect":
        port = _PORT.search(arguments)
        return Attempt("connect", f"{name}:{port[1]}" if port else name, error)
    path = namespaces.host_path(pid, name) if name.startswith("/") else f"{folder}/{name}"
    return Attempt("file", os.path.normpath(path), error)
