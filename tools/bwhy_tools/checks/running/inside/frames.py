"""Where in its code a process stands."""

from collections import Counter
from itertools import takewhile

from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.node.inspection import Frame, Stack

_LIBRARY_FOLDERS = (
    "/site-packages/",
    "/dist-packages/",
    "/lib/python",
    "/include/",
    "/go/src/",
    "/rustc/",
)
_SYSTEM_MODULES = ("libc.", "libc-", "libm.", "libpthread", "ld-", "libstdc++", "java.", "jdk.")
_WRAPPERS = ("wrapper", "inner", "decorate_context", "")


def is_users(frame: Frame) -> bool:
    if not frame.file or not frame.line or frame.file.startswith("<frozen"):
        return False
    is_library = any(folder in frame.file for folder in _LIBRARY_FOLDERS)
    is_runtime = frame.module.startswith(_SYSTEM_MODULES) or frame.function.startswith("runtime.")
    return not is_library and not is_runtime


def users_frame(stack: Stack) -> Frame | None:
    return next(filter(is_users, stack.frames), None)


def library_call(stack: Stack) -> str:
    """Name the function that the user's code has called, or else the innermost one."""
    named = [frame for frame in stack.frames if frame.function.rpartition(".")[2] not in _WRAPPERS]
    called = list(takewhile(lambda frame: not is_users(frame), named))
    if len(called) == len(named):
        # With no code of the user's in sight, the C library's functions say the least.
        mpi = [frame for frame in named if frame.function.startswith(("MPI_", "PMPI_"))]
        own = [frame for frame in named if not frame.module.startswith(_SYSTEM_MODULES)]
        called = mpi or own[:1] or named[:1]
    return called[-1].function.replace("PMPI_", "MPI_") if called else ""


def main_stacks(task: Task, language: str) -> list[Stack]:
    """Return the samples of the thread that matters: the busiest, or else the main one."""
    stacks = [stack for stack in task.process.stacks if stack.language == language]
    if not stacks:
        return []

    def weight(stack: Stack) -> tuple[float, bool]:
        thread = task.threads.get(stack.tid or 0)
        is_main = stack.tid == task.process.pid or stack.thread in ("MainThread", "main")
        return thread.cpu if thread and task.is_busy else 0.0, is_main

    chosen = max(stacks, key=weight)
    return [stack for stack in stacks if (stack.tid, stack.thread) == (chosen.tid, chosen.thread)]


def sample_count(stacks: list[Stack]) -> int:
    return sum(len(stack.states) for stack in stacks)


def usual_stack(task: Task, tid: int | None = None) -> Stack | None:
    """Return a stack at the place where a thread was seen most often."""
    for language in ("python", "java", "native"):
        own = [s for s in task.process.stacks if s.language == language and tid and s.tid == tid]
        if stacks := own or main_stacks(task, language):
            seen: Counter[Frame | None] = Counter()
            for stack in stacks:
                seen[users_frame(stack)] += len(stack.states)
            return max(stacks, key=lambda stack: (seen[users_frame(stack)], len(stack.states)))
    return None


def has_function(stack: Stack, *names: str) -> bool:
    return any(frame.function.rpartition(".")[2] in names for frame in stack.frames)


def _is_communication(frame: Frame) -> bool:
    if frame.function.upper().startswith(("MPI_", "PMPI_")) and not is_users(frame):
        return True
    is_library = frame.module.startswith(("libmpi", "libopen-pal", "libnccl"))
    return is_library or frame.file.endswith(("/distributed_c10d.py", "/distributed/rendezvous.py"))


def communication_stacks(task: Task) -> list[Stack]:
    """Return a rank's samples if it was in a call to the other ranks in every one of them."""
    for language in ("native", "python"):
        stacks = main_stacks(task, language)
        if stacks and all(any(map(_is_communication, stack.frames)) for stack in stacks):
            return stacks
    return []
