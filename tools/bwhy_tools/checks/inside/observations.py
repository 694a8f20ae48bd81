"""What was seen, whether or not it proves a cause, without the noise."""

from collections.abc import Iterable, Iterator

from bwhy_tools.base.wording import Verbatim, duration, first_few, one_line, say
from bwhy_tools.checks.inside import polls, stacks
from bwhy_tools.checks.inside.graph import End, WaitGraph
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.look import SCRIPT_FD, Look, Task
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.inside.wording import (
    amount,
    command_of,
    place,
    quote,
    waits_for,
    whose,
)
from bwhy_tools.node.inspected_process import OpenFile, Stack

MAX_BEHIND = 3
MAX_LOG_LINE_CHARS = 240
MAX_THREADS = 4
MAX_FAILING = 2
MAX_INPUTS = 2
LEAST_REREAD_BYTES = 10 << 20
LEAST_SHARE = 0.3
# An error with more lines than this after it has been survived, as far as anyone can tell.
RECENT_ERROR_LINES = 30
_DELETED = " (deleted)"


def joined(lines: Iterable[str]) -> Verbatim:
    return Verbatim(" ⏎ ".join(one_line(line, MAX_LOG_LINE_CHARS) for line in lines))


def command(task: Task) -> Observation:
    return seen(Seen.COMMAND, task, command=command_of(task))


def state(graph: WaitGraph, task: Task) -> Observation:
    """All that `ps` shows of a process."""
    doing, channels = waits_for(graph.look, task, graph.waits[task]), task.process.threads[:1]
    channel = "".join(thread.channel for thread in channels) or None
    return seen(Seen.STATE, task, wait=doing, state=task.process.state, channel=channel)


def cpu_use(task: Task) -> Observation:
    what = Seen.STARVED if task.demand > 1.5 * task.cores else Seen.CPU
    return seen(what, task, cores=task.cores, demand=task.demand)


def standing(task: Task, tid: int | None = None) -> list[Observation]:
    """Say where a process stands: in its own code, and in the libraries that it has called."""
    stack = stacks.usual_stack(task, tid)
    found = [stack] if stack else []
    # Below a line of Python there may be a library in C that waits.
    if stack and stack.language == "python":
        found += [each for each in stacks.main_stacks(task, "native")[:1] if _has_a_library(each)]
    return [seen(Seen.PLACE, task, place=where) for each in found if (where := place(each))]


def _has_a_library(stack: Stack) -> bool:
    return len(stacks.library_calls(stack)) > 1 or stacks.users_frame(stack) is not None


def _other_threads(task: Task) -> Iterator[Observation]:
    """A runtime's own threads are noise, so only those in the user's code or named by it count."""
    main = stacks.usual_stack(task)
    others = [each for each in task.process.stacks if main and each.tid != main.tid]
    own = [each for each in others if stacks.users_frame(each) or (task.is_java and each.frames)]
    own = [each for each in own if not each.is_daemon] or own
    by_place: dict[str, list[Stack]] = {}
    for stack in own:
        by_place.setdefault(repr(place(stack)), []).append(stack)
    for alike in list(by_place.values())[:MAX_THREADS]:
        names = first_few(list(dict.fromkeys(each.thread or str(each.tid) for each in alike)), 3)
        if where := place(alike[0]):
            yield seen(Seen.THREAD_PLACE, task, thread=names, place=where)


def of_an_end(graph: WaitGraph, end: End, asker: str | None) -> Iterator[Observation]:
    """Yield what it waits for and where, and then who is at the other side."""
    look, task, wait = graph.look, end.task, end.wait
    if task is None:
        return
    if not look.is_full:
        yield state(graph, task)
        return
    yield from standing(task, wait.tid)
    for each in polls.tried_in_vain(task)[:MAX_FAILING]:
        target = quote(look.short_path(each.target))
        yield seen(
            Seen.FAILING,
            task,
            call=say(f"inside.call.{each.call}"),
            target=target,
            error=each.error,
            count=each.count,
        )
    if wait.on not in (On.CPU, On.UNKNOWN):
        yield seen(Seen.WAITS, task, wait=waits_for(look, task, wait))
    if (loop := polls.loop_of(task)) and not loop.is_endless:
        yield seen(Seen.LOOP, task, source=quote(loop.condition))
    yield from _other_threads(task)
    yield command(task)
    # A `sleep` says less than the script that runs it.
    if task.name == "sleep" and task.parent:
        yield from (command(task.parent), *standing(task.parent))
    yield from _other_side(graph, end, asker)
    yield from _callers(task, wait.tid)
    yield from inputs(look, task)
    yield from time_spent(look, task)


def _other_side(graph: WaitGraph, end: End, asker: str | None) -> Iterator[Observation]:
    look = graph.look
    behind = [each for each in graph.reach(end.wait.targets) if each is not end.task]
    # What a server's worker shares with its own parent is the server's business.
    behind = behind[:1] if end.wait.on in (On.PEER, On.LICENSE) else behind
    for task in behind[:MAX_BEHIND]:
        if not task.in_job:
            yield seen(Seen.BEHIND, task, holder=whose(look, task, asker), command=command_of(task))
        elif end.wait.on in (On.HELD_PIPE, On.BACKGROUND, On.PEER):
            yield command(task)
        if graph.waits[task].on is not On.UNKNOWN:
            yield seen(Seen.WAITS, task, wait=waits_for(look, task, graph.waits[task]))
        if stacks.users_frame(stacks.usual_stack(task) or Stack(language="")):
            yield from standing(task)
        if end.wait.on is On.PEER:
            yield from _other_workers(look, task)


def _other_workers(look: Look, worker: Task) -> Iterator[Observation]:
    """Those that serve other clients often say in their titles what holds up this one."""
    kin = [each for each in look.tasks if each is not worker and each.name == worker.name]
    for task in [each for each in kin if any(s.peer for s in look.sockets(each))][-MAX_BEHIND:]:
        yield seen(Seen.BESIDE, task, command=command_of(task))


def time_spent(look: Look, task: Task) -> Iterator[Observation]:
    """For a process that works in fits, say which calls take its time."""
    lead = task.threads.get(task.process.pid)
    for each in task.process.time_spent if lead and lead.wakeups else ():
        if each.share >= LEAST_SHARE and each.call in ("sync", "read", "write", "open", "connect"):
            target = quote(look.short_path(each.target)) if each.target.startswith("/") else None
            percent, call = round(100 * each.share), say(f"inside.call.{each.call}")
            yield seen(Seen.TIME_SPENT, task, percent=percent, call=call, target=target)


def inputs(look: Look, task: Task) -> Iterator[Observation]:
    """Say how far it has come in the files that it reads."""
    opened = (each for each in task.process.files if each.reads and each.fd != SCRIPT_FD)
    files = [(each, look.file(task.host, each.target)) for each in opened]
    sized = [
        (each, file.size) for each, file in files if file and file.kind == "file" and file.size
    ]
    read = task.process.io.read if task.process.io else 0
    is_rereading = task.per_second(read) > max(LEAST_REREAD_BYTES, sum(size for _, size in sized))
    has_a_stream = any(f.reads and f.target.startswith("pipe:") for f in task.process.files)
    for each, size in sorted(sized, key=lambda pair: -pair[1])[:MAX_INPUTS]:
        values = {"path": quote(look.short_path(each.target)), "size": amount(size)}
        if is_rereading and not has_a_stream and not task.process.child_faults:
            yield seen(Seen.REREADS, task, rate=amount(task.per_second(read)), **values)
            return
        if each.offset >= size and not each.writes:
            yield seen(Seen.AT_END, task, **values)
        else:
            percent = round(100 * each.offset / size) if not each.writes else None
            yield seen(Seen.HAS_OPEN, task, percent=percent or None, **values)


def _callers(task: Task, tid: int | None) -> Iterator[Observation]:
    """The loop that a line stands in, and the user's lines that have led to it."""
    stack = stacks.usual_stack(task, tid)
    frames = list(filter(stacks.is_users, stack.frames)) if stack else []
    if frames and (loop := stacks.enclosing_loop(frames[0])):
        yield seen(Seen.IN_LOOP, task, source=quote(loop))
    if stacks.is_in(stack, "__restore_rt"):
        yield seen(Seen.IN_HANDLER, task)
    if places := [f"{f.function} ({f.file.rpartition('/')[2]}:{f.line})" for f in frames[1:4]]:
        yield seen(Seen.CALLED_FROM, task, places=quote(" ← ".join(places)))


def on_the_way(graph: WaitGraph) -> Iterator[Observation]:
    """Yield the places in the user's code of the other processes, the deepest first."""
    for task in reversed(graph.path):
        stack = stacks.usual_stack(task)
        if task.in_job and stack and (stacks.users_frame(stack) or task in graph.ranks):
            yield from standing(task)


def errors(logs: Iterable[JobLog], are_recent: bool) -> Iterator[Observation]:
    for log in logs:
        if log.last_error:
            lines, later = log.last_error
            if (later - len(log.repeated) <= RECENT_ERROR_LINES) == are_recent:
                age = duration(log.age)
                yield seen(Seen.ERROR, log, line=joined(lines), later=later or None, age=age)


def last_words(logs: Iterable[JobLog]) -> Iterator[Observation]:
    for log in logs:
        if log.repeated:
            line = log.complaint or log.lines[-1]
            rounds = len(log.repeated) // len(log.block)
            yield seen(Seen.REPEATS, log, line=quote(line), count=rounds, age=duration(log.age))
        else:
            what = Seen.UNDATED_LINE if log.age is None else Seen.LAST_LINE
            # One line alone is often just a dash, or the end of a message.
            yield seen(what, log, line=joined(log.lines[-2:]), age=duration(log.age))


def deleted_outputs(look: Look) -> Iterator[tuple[Task, OpenFile]]:
    """A temporary file is deleted on purpose, and is opened for reading too."""
    for task in look.own:
        for file in task.process.files:
            path = file.target.removesuffix(_DELETED)
            is_output = file.writes and not file.reads
            is_scratch = path.startswith(("/dev/", "/memfd:")) or "/#" in path
            if path != file.target and is_output and not is_scratch:
                yield task, file


def deleted(look: Look, task: Task, file: OpenFile) -> Observation:
    path = quote(look.short_path(file.target.removesuffix(_DELETED)))
    return seen(Seen.DELETED, task, path=path, size=amount(file.offset))


def dead_children(look: Look) -> Iterator[Observation]:
    """`ps` does not say how a child ended, and then any that was not collected may have failed."""
    for inspection in look.inspections:
        parents = {task.process.pid: task for task in look.own if task.inspection is inspection}
        for each in inspection.processes:
            is_dead = each.in_job and each.state == "Z" and each.thread_count == 1
            if is_dead and (each.exit_status or not look.is_full):
                status = each.exit_status or 0
                how = {"signal": status & 0x7F or None, "code": status >> 8 or None}
                values = {"name": each.name, "pid": each.pid, **how}
                yield Observation(Seen.DIED, inspection.source, values, parents.get(each.parent))


def sockets(look: Look, task: Task) -> Iterator[Observation]:
    for socket in look.listeners(task)[:2]:
        yield seen(Seen.LISTENS, task, address=quote(socket.local))
    outwards = [each for each in look.sockets(task) if each.peer and each.kind == "tcp"]
    for socket in [s for s in outwards if not any(p.in_job for p in look.peers(task, s))][:2]:
        silence = duration(socket.since_received)
        yield seen(Seen.CONNECTED, task, peer=socket.peer, time=silence)
