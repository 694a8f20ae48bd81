"""Showing all that a look saw, with no verdict."""

import math
from collections.abc import Callable, Iterator, Sequence

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.masking import mask_lines, mask_secrets
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, Wording, duration, first_few, one_line, printable, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.checks.inside.wording import waits_for
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.process_tree import PREFIX, collect_tree, parse_pid
from bwhy_tools.collect.rounds import collect
from bwhy_tools.facts.job import Phase
from bwhy_tools.node.inspected_process import InspectedProcess, Stack
from bwhy_tools.results.inspected import Detail, Inspected, LogEnd, ProcessInfo
from bwhy_tools.service.core import Service
from bwhy_tools.service.past_looks import PastLooks
from bwhy_tools.service.present import observations_of
from bwhy_tools.sources.jobs import one_job

MAX_PROCESSES = 100
MAX_LOG_LINES, OVERVIEW_LOG_LINES = 40, 10
MAX_SOURCE_LINES = 12
MAX_FILES = 16
MAX_LINE_CHARS = 400


async def inspect_job(
    service: Service, typed: str, pid: int | None, show: Sequence[Detail], progress: Progress
) -> Inspected:
    """With a pid and nothing to `show`, all of that process is shown. Raises `BwhyError`."""
    evidence, wording = await _look_at(service, typed, progress), service.wording
    job, analysis = evidence.job, evidence.analysis
    graph = analysis.graph
    gaps = [wording(text) for text in (*(gap.text for gap in evidence.gaps), *analysis.gaps)]
    # Those that the job's end depends on come first, each before its children.
    tasks = list(dict.fromkeys([*graph.path, *graph.look.own, *graph.look.tasks]))
    if pid is not None:
        pids = [str(task.process.pid) for task in tasks]
        tasks = [task for task in tasks if task.process.pid == pid]
        if pids and not tasks:
            raise BwhyError(
                say("inspect.no_such_pid", pid=pid, job=job.id, pids=first_few(pids, 12))
            )
        show = show or list(_LINES)
    count = MAX_LOG_LINES if show else OVERVIEW_LOG_LINES
    logs = [
        LogEnd(path=log.name, age_seconds=log.age, lines=_plain(log.lines[-count:]))
        for log in analysis.situation.logs
        if not _is_a_neighbours(log, graph, pid)
    ]
    if show and set(show) == {Detail.LOGS} and pid is None:
        tasks = []
    gaps += [wording(text) for text in _unseen_details(tasks, show)]
    change = await PastLooks(service).add(evidence)
    return Inspected(
        job=job.id,
        observations=observations_of(evidence, wording, room=math.inf),
        since_last=wording(change.text) if change else None,
        processes=[_process(graph, task, show, wording) for task in tasks[:MAX_PROCESSES]],
        total=len(tasks),
        files=[] if show else _newest_files(graph.look, wording),
        logs=logs if Detail.LOGS in show or not show else [],
        gaps=gaps,
    )


async def _look_at(service: Service, typed: str, progress: Progress) -> Evidence:
    sources = service.sources()
    if typed.strip().startswith(PREFIX):
        return await collect_tree(sources, parse_pid(typed), progress, Depth.ONE_FULL_LOOK)
    job = await one_job(sources, *service.job_ids([typed]))
    if job.phase is not Phase.RUNNING or job.pods:
        raise BwhyError(say("inspect.not_running", job=job.id, state=job.state))
    return await collect(sources, job, progress, Depth.ONE_FULL_LOOK)


def _is_a_neighbours(log: JobLog, graph: WaitGraph, pid: int | None) -> bool:
    """Another job's log in the same folder would pass for this one's progress, or its error."""
    if log.is_jobs or any(x in graph.path or x.process.pid == pid for x in log.writers):
        return False
    look = graph.look
    return log.reading.log.source in look.job.known_outputs or any(map(look.other_job, log.writers))


def _plain(lines: Sequence[str]) -> list[str]:
    return [one_line(line, MAX_LINE_CHARS) for line in mask_lines(list(lines))]


def _unseen_details(tasks: Sequence[Task], show: Sequence[Detail]) -> Iterator[Text]:
    """An empty list must not pass for "it has none"."""
    is_seen: dict[Detail, Callable[[InspectedProcess], object]] = {
        Detail.ENV: lambda process: process.variable_names,
        Detail.LIMITS: lambda process: process.limits,
        Detail.STACKS: lambda process: process.stacks,
        Detail.FILES: lambda process: process.io,
        Detail.SOCKETS: lambda process: process.io,
    }
    for detail in (each for each in show if each in is_seen):
        if pids := [str(task.process.pid) for task in tasks if not is_seen[detail](task.process)]:
            yield say("inspect.unseen", detail=detail, pids=first_few(pids))


def _newest_files(look: Look, wording: Wording) -> list[str]:
    files = [file for each in look.inspections for file in each.files if file.kind != "folder"]
    by_path = {file.path: file for file in sorted(files, key=lambda file: file.age)}
    return [
        wording(
            say("file.entry", name=look.short_path(path), size=file.size, age=duration(file.age))
        )
        for path, file in list(by_path.items())[:MAX_FILES]
    ]


def _source(process: InspectedProcess) -> list[str]:
    frames = [frame for stack in process.stacks for frame in stack.frames if frame.text]
    if frames:
        text = f"{frames[0].before}\n{' ' * frames[0].indent}{frames[0].text}"
    else:
        text = "" if process.is_script_withheld else process.script
    lines = [printable(line).rstrip()[:MAX_LINE_CHARS] for line in mask_lines(text.split("\n"))]
    return [line for line in lines if line][-MAX_SOURCE_LINES:]


def _process(graph: WaitGraph, task: Task, show: Sequence[Detail], wording: Wording) -> ProcessInfo:
    process, look = task.process, graph.look
    return ProcessInfo(
        pid=process.pid,
        parent=process.parent,
        host=task.host,
        name=process.name,
        command=mask_secrets(process.command),
        user=process.user,
        in_job=task.in_job,
        job=look.other_job(task),
        state=process.state,
        cores=round(task.cores, 2),
        mem_mb=round(process.rss / 2**20, 1),
        folder=process.folder if process.folder not in ("", look.folder) else None,
        waits_for=wording(waits_for(look, task, graph.waits[task])),
        source=_source(process) if not show or Detail.STACKS in show else [],
        details={each: _plain(list(_LINES[each](look, task))) for each in show if each in _LINES},
    )


def _line(*words: object, **figures: object) -> str:
    """In the kernel's own terms, which are the same in any language. What is zero is left out."""
    named = [f"{name}={value}" for name, value in figures.items() if value]
    return " ".join(str(word) for word in (*words, *named) if word not in (None, ""))


def _threads(look: Look, task: Task) -> Iterator[str]:
    for thread in task.process.threads:
        call = thread.call
        files = [task.files[fd].target for fd in call.fds if fd in task.files] if call else []
        yield _line(
            thread.tid,
            thread.name,
            state=thread.state,
            cores=round(task.per_second(thread.cpu), 2),
            wakeups=thread.wakeups,
            wchan=thread.channel,
            call=call and call.name,
            on=call and (call.path or ",".join(files) or call.target),
            timeout=call and call.seconds and f"{call.seconds:g}s",
        )


def _stacks(look: Look, task: Task) -> Iterator[str]:
    alike: dict[str, list[Stack]] = {}
    for stack in task.process.stacks:
        alike.setdefault(repr(stack.frames), []).append(stack)
    for stack, *others in alike.values():
        yield _line(
            stack.language,
            thread=stack.thread,
            tid=stack.tid,
            samples=len(stack.states),
            more_threads=len({each.tid for each in others} - {stack.tid}),
        )
        for depth, frame in enumerate(stack.frames):
            place = f"{frame.file}:{frame.line}" if frame.file and frame.line else frame.module
            yield _line(f"#{depth}", frame.function, place, frame.text and f"`{frame.text}`")


def _files(look: Look, task: Task) -> Iterator[str]:
    for file in task.process.files:
        mode = "r" * file.reads + "w" * file.writes
        is_shared = file.target.startswith("pipe:")
        ends = [each for each, _ in look.openers(task.host, file.target)] if is_shared else []
        yield _line(
            file.fd,
            mode,
            file.target,
            offset=file.offset,
            moved=file.moved,
            peers=_names(ends, task),
        )
    for each in task.process.attempts:
        yield _line(tried=each.call, on=each.target, error=each.error, times=each.count)


def _sockets(look: Look, task: Task) -> Iterator[str]:
    for socket in look.sockets(task):
        yield _line(
            socket.kind,
            socket.state,
            local=socket.local,
            remote=look.address_of(task, socket),
            peers=_names(look.peers(task, socket), task),
            unread=socket.unread,
            unsent=socket.unsent,
            received=socket.received,
            sent=socket.sent,
            silent=socket.since_received and f"{socket.since_received:.0f}s",
        )


def _locks(look: Look, task: Task) -> Iterator[str]:
    paths = {file.inode: file.target for file in task.process.files}
    locks = task.inspection.locks
    for lock in (each for each in locks if each.pid == task.process.pid):
        others = [str(x.pid) for x in locks if x.inode == lock.inode and x.waiting != lock.waiting]
        yield _line(
            "waits" if lock.waiting else "holds",
            "WRITE" if lock.exclusive else "READ",
            paths.get(lock.inode, f"inode:{lock.inode}"),
            **{"holders" if lock.waiting else "waiters": ",".join(others)},
        )


def _limits(look: Look, task: Task) -> Iterator[str]:
    yield from (f"{name}: {value}" for name, value in task.process.limits.items())
    if cpus := task.process.allowed_cpus:
        yield f"Cpus allowed: {','.join(map(str, cpus))}"


def _environment(look: Look, task: Task) -> Iterator[str]:
    variables = task.process.variables | task.process.safe_variables
    yield from (f"{name}={value}" for name, value in variables.items())
    names = [name for name in task.process.variable_names if name not in variables]
    yield from (" ".join(names[at : at + 8]) for at in range(0, len(names), 8))


def _names(tasks: Sequence[Task], besides: Task) -> str:
    others = dict.fromkeys(task for task in tasks if task is not besides)
    return ",".join(f"{task.name}({task.process.pid})" for task in others)


_LINES: dict[Detail, Callable[[Look, Task], Iterator[str]]] = {
    Detail.THREADS: _threads,
    Detail.STACKS: _stacks,
    Detail.FILES: _files,
    Detail.SOCKETS: _sockets,
    Detail.LOCKS: _locks,
    Detail.LIMITS: _limits,
    Detail.ENV: _environment,
}
