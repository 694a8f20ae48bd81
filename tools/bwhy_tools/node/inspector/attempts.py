"""What a sleeping process tries when it wakes: the files that it tests, and the calls that fail.

The processor's own breakpoints note the registers at three functions, and whenever the C library
sets `errno`. The thread goes on at once, so what lies outside its stack is read a moment late.
"""

import errno
import os
import select
import socket
import struct
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from . import c_library, namespaces, perf, procfs
from .perf import Sample
from .procfs import Json
from .programs import ToolFailed

MAX_ATTEMPTS = 16
# Each costs the thread some microseconds.
MAX_HITS = 2000
MAX_PATH_BYTES = 512
# Of each row, the first that the library has is watched. The register holds the path.
_WATCHED = (
    (("fstatat64", "si"), ("__xstat64", "si")),
    (("access", "di"),),
    (("open64", "di"),),
)
# `mov %REGISTER,%fs:(...)`, by which the library sets errno, has the register's number in it.
_SETS_ERRNO = b"\x64\x89"
_REGISTERS = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")
# flock's LOCK_SH and LOCK_EX without waiting, and fcntl's F_SETLK and F_OFD_SETLK.
_TRIES_A_LOCK = (5, 6, 37)
_CONNECT_ERRORS = ("ECONNREFUSED", "EINPROGRESS", "ENETUNREACH", "EHOSTUNREACH", "ENOENT")
_PATH_ERRORS = ("ENOENT", "EEXIST", "EACCES", "ESTALE", "EROFS", "ENOSPC", "EDQUOT", "EMFILE")


class Attempt(NamedTuple):
    call: str
    target: str
    error: str = ""


def counted(attempts: Iterable[Attempt]) -> list[Json]:
    common = Counter(attempts).most_common(MAX_ATTEMPTS)
    return [attempt._asdict() | {"count": count} for attempt, count in common]


def locked_file(pid: int, fd: int, earlier: list[Attempt]) -> str:
    """If it has been closed again, it is the one that was opened just before."""
    return namespaces.link(pid, f"fd/{fd}") or (earlier[-1].target if earlier else "")


class Watch:
    """On one thread. Raises ToolFailed where it cannot be set."""

    def __init__(self, pid: int, tid: int, functions: dict[str, int]):
        self.pid = pid
        self.attempts: list[Attempt] = []
        self._samples = perf.Samples(tid)
        self._path_registers: dict[int, str] = {}
        place = c_library.errno_address(pid, tid, functions)
        if place is None:
            raise ToolFailed("calls", "failed")
        try:
            self._samples.whenever(place, perf.WRITTEN, MAX_HITS)
            for row in _WATCHED:
                for name, register in [each for each in row if each[0] in functions][:1]:
                    self._samples.whenever(functions[name], perf.EXECUTED, MAX_HITS)
                    self._path_registers[functions[name]] = register
        except ToolFailed:
            self.close()
            raise

    def fileno(self) -> int:
        return self._samples.fileno()

    def close(self) -> None:
        self._samples.close()

    def read(self) -> None:
        for sample in self._samples.new():
            if register := self._path_registers.get(sample.registers["ip"]):
                if path := self._path(sample, register):
                    self.attempts.append(Attempt("file", path))
            elif failed := self._failure(sample):
                # The same call was noted as it began.
                if self.attempts[-1:] == [failed._replace(error="")]:
                    self.attempts.pop()
                self.attempts.append(failed)

    def _failure(self, sample: Sample) -> Attempt | None:
        """The call's first two arguments are still in their registers, and tell what it was."""
        registers = sample.registers
        code = procfs.memory(self.pid, registers["ip"] - 3, 3)
        if len(code) < 3 or not code.startswith(_SETS_ERRNO):
            return None
        error = errno.errorcode.get(registers[_REGISTERS[code[2] >> 3 & 7]] & 0xFFFFFFFF)
        if error in ("EAGAIN", "EACCES") and registers["si"] in _TRIES_A_LOCK:
            return Attempt("lock", locked_file(self.pid, registers["di"], self.attempts), error)
        if error in _CONNECT_ERRORS and (address := self._address(sample)):
            return Attempt("connect", address, error)
        if error in _PATH_ERRORS and (path := self._path(sample, "di") or self._path(sample, "si")):
            return Attempt("file", path, error)
        return None

    def _pointed_to(self, sample: Sample, register: str) -> bytes:
        address = sample.registers[register]
        offset = address - sample.registers["sp"]
        copied = sample.stack[offset:] if offset >= 0 else b""
        return copied + procfs.memory(self.pid, address + len(copied), MAX_PATH_BYTES)

    def _path(self, sample: Sample, register: str) -> str:
        name, end, _ = self._pointed_to(sample, register).partition(b"\0")
        text = os.fsdecode(name)
        # Memory that has been freed meanwhile starts with a pointer.
        if not name or not end or not text.isprintable():
            return ""
        # The calls that end in "at" take a folder's descriptor before the path.
        folder_fd = sample.registers["di"]
        base = f"fd/{folder_fd}" if register == "si" and 2 < folder_fd < 1 << 20 else "cwd"
        folder = namespaces.link(self.pid, base)
        if text.startswith("/"):
            return namespaces.host_path(self.pid, os.path.normpath(text))
        return os.path.normpath(f"{folder}/{text}") if folder.startswith("/") else ""

    def _address(self, sample: Sample) -> str:
        data = self._pointed_to(sample, "si").ljust(24, b"\0")
        [family], [port] = struct.unpack_from("H", data), struct.unpack_from("!H", data, 2)
        if family == socket.AF_INET and port:
            return f"{socket.inet_ntop(family, data[4:8])}:{port}"
        if family == socket.AF_INET6 and port:
            return f"[{socket.inet_ntop(family, data[8:24])}]:{port}"
        return os.fsdecode(data[2:].partition(b"\0")[0]) if family == socket.AF_UNIX else ""


def read_until(watches: list[Watch], is_over: Callable[[], bool]) -> None:
    """Read each sample as it comes, before the memory that it points to is used again."""
    waiting = select.poll()
    by_descriptor = {watch.fileno(): watch for watch in watches}
    for descriptor in by_descriptor:
        waiting.register(descriptor, select.POLLIN)
    while not is_over():
        for descriptor, happened in waiting.poll(20):
            by_descriptor[descriptor].read()
            # The thread has ended.
            if happened & ~select.POLLIN:
                waiting.unregister(descriptor)
