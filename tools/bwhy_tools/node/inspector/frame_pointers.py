"""Finds the `rbp` of a sleeping thread on x86_64, which /proc does not give.

Code that keeps frame pointers cannot be unwound without it. It points to the saved `rbp` and the
return address of the function at which unwinding stopped. Old frames lie about on a stack too, so
one is taken only if the call before its return address leads to that very function.
"""

import struct

from . import procfs
from .procfs import Mapping

MAX_FRAME_BYTES = 128 << 10
MAX_FUNCTION_BYTES = 128 << 10
PROLOGUE_BYTES = 64
_SETS_FRAME_POINTER = b"\x48\x89\xe5"  # mov %rsp,%rbp
_CALL, _CALL_THROUGH, _JUMP_THROUGH = b"\xe8", b"\xff\x15", b"\xff\x25"


def find(pid: int, maps: list[Mapping], stack_pointer: int, stopped_at: int) -> int | None:
    code = [(each.start, each.end) for each in maps if "x" in each.mode]
    data = procfs.memory(pid, stack_pointer, MAX_FRAME_BYTES)
    words = struct.unpack_from(f"{len(data) // 8}Q", data)
    for index, returns_to in enumerate(words[1:]):
        is_code = any(start <= returns_to < end for start, end in code)
        if is_code and _is_inside(pid, _called_before(pid, returns_to), stopped_at):
            return stack_pointer + 8 * index
    return None


def _called_before(pid: int, returns_to: int) -> int:
    """Return the function that was called. 0 for a call through a register."""
    call = procfs.memory(pid, returns_to - 6, 6).ljust(6, b"\0")
    target = returns_to + int.from_bytes(call[2:], "little", signed=True)
    if call.startswith(_CALL_THROUGH):
        return _pointer_at(pid, target)
    if call[1:2] != _CALL:
        return 0
    # A library's function is called through a stub, which may start with `endbr64` and `bnd`.
    stub = procfs.memory(pid, target, 11)
    jump = stub.removeprefix(b"\xf3\x0f\x1e\xfa").removeprefix(b"\xf2")
    if not jump.startswith(_JUMP_THROUGH):
        return target
    after_jump = target + len(stub) - len(jump) + 6
    return _pointer_at(pid, after_jump + int.from_bytes(jump[2:6], "little", signed=True))


def _pointer_at(pid: int, address: int) -> int:
    return int.from_bytes(procfs.memory(pid, address, 8), "little")


def _is_inside(pid: int, function: int, address: int) -> bool:
    """The function at `address` has set its frame pointer, so a second prologue means another."""
    if not function or not 0 < address - function < MAX_FUNCTION_BYTES:
        return False
    code = procfs.memory(pid, function, address - function)
    return code.count(_SETS_FRAME_POINTER) == 1 and _SETS_FRAME_POINTER in code[:PROLOGUE_BYTES]
