"""Where in its code a process stands."""

from collections import Counter
from itertools import takewhile

from bwhy_tools.checks.inside.look import Task
from bwhy_tools.node.inspected_process import Frame, Stack, Thread

_LIBRARY_FOLDERS = (
    *("/site-packages/", "/dist-packages/", "/lib/python"),
    *("/include/", "/go/src/", "/rustc/"),
)
_SYSTEM_MODULES = ("libc.", "libc-", "libm.", "libpthread", "ld-", "libstdc++", "java.", "jdk.")
_INTERPRETERS = ("python", "libpython")
_WRAPPERS = ("wrapper", "inner", "decorate_context", "_start", "")
_STARTERS = ("__libc_start", "start_thread", "__clone", "clone3")
_MPI = ("MPI_", "PMPI_")


def is_users(frame: Frame) -> bool:
    if not frame.file or not frame.line or frame.file.startswith("<frozen"):
        return False
    # Libraries start their workers with one line of `python -c`.
    if frame.file == "<string>" and frame.line == 1:
        return False
    is_library = any(folder in frame.file for folder in _LIBRARY_FOLDERS)
    return not is_library and not _is_system(frame) and not frame.module.startswith(_INTERPRETERS)


def _is_system(frame: Frame) -> bool:
    return frame.module.startswith(_SYSTEM_MODULES) or frame.function.startswith("runtime.")


def users_frame(stack: Stack) -> Frame | None:
    return next(filter(is_users, stack.frames), None)


def enclosing_loop(frame: Frame) -> str | None:
    """By indentation, so the source must show where the frame's own line begins."""
    least = frame.indent
    for line in reversed(frame.before.split("\n")):
        text = line.lstrip()
        if text and len(line) - len(text) < least:
            least = len(line) - len(text)
            if text.lower().startswith(("while", "until", "do while", "for ", "for(")):
                return text
    return None


def library_calls(stack: Stack) -> list[str]:
    """Name the function that the user's code has called, and the innermost ones below it."""
    frames = map(_named_for_its_library, stack.frames)
    named = [frame for frame in frames if frame.function.rpartition(".")[2] not in _WRAPPERS]
    named = [frame for frame in named if not frame.function.startswith(_STARTERS)]
    called = list(takewhile(lambda frame: not is_users(frame), named))
    if mpi := [frame for frame in called if frame.function.upper().startswith(_MPI)]:
        return [mpi[-1].function.replace("PMPI_", "MPI_")]
    # Of the C library only the way in says anything, and of an interpreter's own code nothing.
    way_in = list(takewhile(_is_system, called))[-1:]
    own = [f for f in called if not _is_system(f) and not f.module.startswith(_INTERPRETERS)]
    outermost = own[-1:] if users_frame(stack) else own[2:3]
    # The innermost frames are often the standard library's lock. Whose lock it is tells more.
    in_a_package = [frame for frame in own if "-packages/" in frame.file][:1]
    chain = [*outermost, *in_a_package, *reversed(own[:2]), *way_in]
    chain.sort(key=called.index, reverse=True)
    return list(dict.fromkeys(_plain_name(frame.function) for frame in chain))


def _named_for_its_library(frame: Frame) -> Frame:
    """A library that has been stripped names no function."""
    if frame.function or not frame.module.startswith("lib") or _is_system(frame):
        return frame
    return frame.model_copy(update={"function": frame.module.partition(".")[0]})


def _plain_name(function: str) -> str:
    name = function.partition("(")[0].partition(".constprop")[0].partition(".isra")[0]
    for prefix in ("__GI_", "__libc_", "__new_"):
        name = name.removeprefix(prefix)
    return name.lstrip("_") if name.startswith("__") and not name.endswith("__") else name


def main_stacks(task: Task, language: str) -> list[Stack]:
    """Return the samples of the thread that matters: the busiest, or else the main one."""
    stacks = [stack for stack in task.process.stacks if stack.language == language]
    if not stacks:
        return []

    def weight(stack: Stack) -> tuple[float, bool]:
        thread = task.threads.get(stack.tid or 0)
        is_main = stack.tid == task.process.pid or stack.thread in ("MainThread", "main", "java")
        return thread.cpu if thread and task.is_busy else 0.0, is_main

    chosen = max(stacks, key=weight)
    return [stack for stack in stacks if (stack.tid, stack.thread) == (chosen.tid, chosen.thread)]


def sample_count(stacks: list[Stack]) -> int:
    return sum(len(stack.states) for stack in stacks)


def usual_stack(task: Task, tid: int | None = None) -> Stack | None:
    """Return a stack at the place where a thread was seen most often."""
    for language in ("shell", "python", "java", "native"):
        own = [s for s in task.process.stacks if s.language == language and tid and s.tid == tid]
        if stacks := own or main_stacks(task, language):
            seen: Counter[Frame | None] = Counter()
            for stack in stacks:
                seen[users_frame(stack)] += len(stack.states)
            return max(stacks, key=lambda stack: (seen[users_frame(stack)], len(stack.states)))
    return None


def in_users_code(task: Task) -> list[Thread]:
    tids = {each.tid for each in task.process.stacks if users_frame(each)}
    return [thread for thread in task.own_threads if thread.tid in tids]


def awake_in_users_code(task: Task) -> list[Thread]:
    return [thread for thread in in_users_code(task) if thread.wakeups]


def is_in(stack: Stack | None, *parts: str) -> bool:
    """Tell whether one of these is a part of some function's name on the stack."""
    return stack is not None and any(p in frame.function for frame in stack.frames for p in parts)


def _is_communication(frame: Frame) -> bool:
    if frame.function.upper().startswith(_MPI) and not is_users(frame):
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


def is_shutdown(stack: Stack) -> bool:
    """True for a main thread that has finished, and waits for the other threads."""
    if stack.language == "python":
        return any(
            f.function == "_shutdown" and f.file.endswith("threading.py") for f in stack.frames
        )
    return stack.thread == "DestroyJavaVM" or is_in(stack, "destroy_vm", "DestroyJavaVM")
