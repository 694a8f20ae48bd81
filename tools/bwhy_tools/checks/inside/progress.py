"""Everything that is seen to move. CPU and GPU time are not among it: a dead job can spin."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from statistics import median

from bwhy_tools.base.wording import duration
from bwhy_tools.checks.activity import Pace
from bwhy_tools.checks.inside import mounts
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.look import BULK_BYTES, Task
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.waits import On, never_woke
from bwhy_tools.checks.inside.wording import amount, quote
from bwhy_tools.checks.readings import FRESH_SECONDS, Readings
from bwhy_tools.logs.owners import is_anothers_output
from bwhy_tools.node import scripts
from bwhy_tools.node.inspection import File, Gpu, Inspection

# In one look, less than this is what heartbeats among a job's own processes move.
FLOW_BYTES = 256 << 10
CHILD_SECONDS = 0.03
BUSY_GPU_PERCENT = 5
SERVED_SHARE = 0.5
GROWTH_BYTES = 1 << 20
MIN_RISES = 3
SMALL_FALL = 0.05
# Something that comes regularly has not stopped until it has missed this many beats.
BEATS = 2.5
LONGEST_NAP = 900.0
# They read /proc all the time, for the scheduler's figures.
ACCOUNTANTS = ("slurmstepd", "sbatchd")
# Without one of these, the files that a process opens and closes again are unseen.
_WATCHERS = ("stacks", "ptrace", "perf", "calls")


class Weight(IntEnum):
    # A sign of life and not of work: a heartbeat, a touched file, a command that has just started.
    STIR = 0
    # It shows work only in a process that the job depends on, and not in a monitor or a server.
    TRICKLE = 1
    BULK = 2


@dataclass(frozen=True)
class Move:
    seen: Observation
    weight: Weight
    # Who may have made it. Empty if that is not known.
    tasks: tuple[Task, ...] = ()
    # It came shortly before the look, in keeping with its own rhythm.
    is_past: bool = False
    # False for a file near the job, if nothing in the job can have written it.
    may_be_jobs: bool = True
    # False for such a file, if only a monitor or another bystander in the job can have.
    may_be_work: bool = True
    # It may be a heartbeat, or a look at /proc. What would tell could not be read.
    is_unread: bool = False
    # The file that changed.
    path: str | None = None


def find_moves(readings: Readings, graph: WaitGraph, logs: list[JobLog]) -> list[Move]:
    """Return what moved in the job and around it, the present first."""
    look, moves = graph.look, list(_log_moves(graph, logs))
    if not look.is_full:
        # One recent line proves nothing of a job that is known to be idle.
        is_idle = readings.activity_from_outside.pace is Pace.IDLE
        moves = [move for move in moves if not (move.is_past and is_idle)]
        return moves + list(_growth_between_samples(readings))
    for task in look.tasks:
        if not graph.is_polling(task) and task.name not in ACCOUNTANTS:
            own = [*_open_file_moves(graph, task, logs), *_socket_moves(graph, task)]
            own += [] if own else _mount_moves(task)
            moves += [*own, *_child_moves(task)]
            moves += [] if any(each.weight for each in own) else _stream_moves(task, logs)
    named = {move.seen.values.get("path") for move in moves}
    for inspection in look.inspections:
        moves += [*_host_moves(graph, inspection), *_undated_moves(graph, inspection)]
        files = _file_moves(graph, inspection, logs)
        moves += [move for move in files if move.seen.values["path"] not in named]
    return sorted(moves, key=lambda move: move.is_past)


def _by(task: Task, what: Seen, weight: Weight, **values: object) -> Move:
    return Move(seen(what, task, **values), weight, (task,))


def _on(inspection: Inspection, what: Seen, **values: object) -> Observation:
    return Observation(what, inspection.source, {"host": inspection.host, **values})


def _open_file_moves(graph: WaitGraph, task: Task, logs: list[JobLog]) -> Iterator[Move]:
    log_paths = {log.reading.log.source for log in logs if task in log.writers}
    for file in task.process.files:
        if file.moved and file.is_on_disk and not (file.writes and file.target in log_paths):
            path, rate = graph.look.short_path(file.target), task.per_second(abs(file.moved))
            what = Seen.WRITES if file.writes else Seen.READS
            weight = Weight.BULK if abs(file.moved) >= BULK_BYTES else Weight.TRICKLE
            move = _by(task, what, weight, path=quote(path), rate=amount(rate))
            is_unread = file.fd in (1, 2) and weight is Weight.TRICKLE
            yield replace(move, is_unread=is_unread, path=file.target if file.writes else None)


def _socket_moves(graph: WaitGraph, task: Task) -> Iterator[Move]:
    look = graph.look
    for socket in look.sockets(task):
        count, peers = socket.received + socket.sent, look.peers(task, socket)
        if count <= 0 or socket.state == "connecting" or look.is_license_server(socket.peer):
            continue
        # Ranks that wait for absent ones only ask each other whether those have come.
        is_between_ranks = graph.has_all_ranks and task in graph.ranks
        is_between_ranks &= any(peer in graph.ranks and peer is not task for peer in peers)
        is_internal = bool(peers) and all(peer.in_job == task.in_job for peer in peers)
        is_bulk = is_between_ranks or count >= (FLOW_BYTES if is_internal else BULK_BYTES)
        if is_bulk or not is_internal:
            what = Seen.RECEIVES if socket.received >= socket.sent else Seen.SENDS
            rate = amount(task.per_second(max(socket.received, socket.sent)))
            weight = Weight.BULK if is_bulk else Weight.STIR
            yield _by(task, what, weight, peer=socket.peer, rate=rate)


def _mount_moves(task: Task) -> Iterator[Move]:
    """A flush, or a large request on a slow link, moves no offset for a long time."""
    main = task.threads.get(task.process.pid)
    is_served = task.process.storage_share >= SERVED_SHARE and main and not never_woke(main)
    carrying = [each for each in mounts.used_by(task) if is_served and each.moved >= BULK_BYTES]
    if mount := mounts.slow_one(task) or next(iter(carrying), None):
        yield Move(mounts.figures(task, mount), Weight.TRICKLE, (task,))


def _stream_moves(task: Task, logs: list[JobLog]) -> Iterator[Move]:
    """Pipes, `pread` and files that are opened and closed again show only in the totals."""
    process = task.process
    # The totals take in those of each child that ends.
    if process.io is None or process.child_faults or process.is_new:
        return
    # A JVM that was asked for its threads has written its answer.
    was_asked = any(stack.language == "java" for stack in process.stacks)
    is_logging = any(log.has_grown and task in log.writers for log in logs)
    count = process.io.read + (0 if was_asked or is_logging else process.io.written)
    has_data = not task.watches_the_system and any(
        (file.is_on_disk and file.fd > 2) or (file.fd < 2 and file.target.startswith("pipe:"))
        for file in process.files
    )
    if count >= (8 * BULK_BYTES if has_data else 4 * FLOW_BYTES):
        move = _by(task, Seen.STREAMS, Weight.BULK, rate=amount(task.per_second(count)))
        is_unwatched = any(gap.source in _WATCHERS for gap in task.inspection.gaps)
        yield replace(move, is_unread=is_unwatched and count < 4 * FLOW_BYTES)


def _child_moves(task: Task) -> Iterator[Move]:
    process = task.process
    passing = (each.command for each in task.inspection.passing)
    names = [name for name in passing if name not in scripts.IDLE_COMMANDS and name != task.name]
    if process.child_faults and (process.child_cpu >= CHILD_SECONDS or (names and task.in_job)):
        weight = Weight.TRICKLE if process.child_cpu >= CHILD_SECONDS else Weight.STIR
        weight = Weight.BULK if task.per_second(process.child_cpu) >= 0.1 else weight
        yield _by(task, Seen.CHILDREN, weight, cpu=process.child_cpu)
    elif process.is_new and task.name not in scripts.IDLE_COMMANDS and not task.is_shell:
        yield _by(task, Seen.STARTED, Weight.STIR)


def memory_growth(inspection: Inspection) -> float:
    """Return the bytes a second by which the job's memory grew, if it did so all through."""
    series = inspection.memory_series
    steps = [after - before for before, after in pairwise(series)]
    gained, falls = sum(step for step in steps if step > 0), [-step for step in steps if step < 0]
    # One small fall is a helper that ended, or pages that the kernel took back.
    if gained < GROWTH_BYTES or len(falls) > 1 or sum(falls) > SMALL_FALL * series[-1]:
        return 0.0
    if sum(step > 0 for step in steps) < MIN_RISES:
        return 0.0
    return gained / (inspection.seconds * len(steps) / len(series))


def busy_gpus(inspection: Inspection) -> list[Gpu]:
    return [gpu for gpu in inspection.gpus if (gpu.busy_percent or 0) >= BUSY_GPU_PERCENT]


def _host_moves(graph: WaitGraph, inspection: Inspection) -> Iterator[Move]:
    # Like a CPU, a GPU is just as busy while its rank waits for the others.
    for gpu in busy_gpus(inspection):
        yield Move(
            _on(inspection, Seen.GPU, index=gpu.index, percent=gpu.busy_percent), Weight.STIR
        )
    found = []
    for each in inspection.waveforms:
        if each.before is not None and each.time > each.before:
            path, before = quote(graph.look.short_path(each.path)), f"{each.before} {each.unit}"
            now = f"{each.time} {each.unit}"
            found.append(_on(inspection, Seen.SIMULATED_TIME, path=path, before=before, now=now))
    is_exchanging = bool(graph.ranks) or any(task.is_busy for task in graph.look.own)
    if is_exchanging and any(segment.changed for segment in inspection.segments):
        found.append(_on(inspection, Seen.MESSAGES))
    if growth := memory_growth(inspection):
        found.append(_on(inspection, Seen.MEMORY_GROWS, rate=amount(growth)))
    yield from (Move(each, Weight.BULK) for each in found)


def _undated_moves(graph: WaitGraph, inspection: Inspection) -> Iterator[Move]:
    """A server whose clock is ahead hides how old a file is. It may be the job's latest work."""
    files = [each for each in inspection.files if each.kind == "file" and not each.touched]
    if (file := max(files, key=lambda each: each.ahead, default=None)) and file.ahead >= 1:
        path, ahead = quote(graph.look.short_path(file.path)), duration(file.ahead)
        yield Move(
            _on(inspection, Seen.DATED_AHEAD, path=path, time=ahead), Weight.STIR, is_past=True
        )


def _log_moves(graph: WaitGraph, logs: list[JobLog]) -> Iterator[Move]:
    for log in logs:
        writers = tuple(task for task in log.writers if not graph.is_polling(task))
        is_pollers = log.writers and not writers and log.beat_count > 1
        if not log.is_jobs or not log.is_news:
            continue
        line, weight = quote(log.lines[-1]), Weight.TRICKLE
        # A poller's lines may count its tries, or work that it does between them.
        if is_pollers:
            writers, weight = tuple(log.writers), Weight.STIR
        if log.has_grown:
            rate = amount(log.bytes_per_second) if log.bytes_per_second else None
            yield Move(seen(Seen.LOG_GROWS, log, rate=rate, line=line), weight, writers)
        elif log.age is not None and log.age <= _window(graph, log):
            lately = seen(Seen.LOG_LATELY, log, age=duration(log.age), line=line)
            yield Move(lately, weight, writers, is_past=True)


def _window(graph: WaitGraph, log: JobLog | None = None) -> float:
    """How far back a change still counts. Work in bursts is silent for as long as it sleeps."""
    if not graph.look.is_full:
        # A second sample that shows nothing new is the last word.
        return FRESH_SECONDS if log and log.reading.growth is None else 0.0
    naps = [
        wait.seconds or 0.0
        for task, wait in graph.waits.items()
        if wait.on is On.SLEEP and (wait.seconds or 0) <= LONGEST_NAP and not graph.is_polling(task)
    ]
    # What the job wrote as it started says nothing about the present.
    after_a_nap = min(1.5 * max(naps, default=0.0), graph.look.age / 2)
    return max(after_a_nap, BEATS * ((log and log.interval(graph.look.age)) or 0.0))


def _file_moves(graph: WaitGraph, inspection: Inspection, logs: list[JobLog]) -> Iterator[Move]:
    """Yield the files near the job that change, whoever writes them."""
    look = graph.look
    passed_over = {log.reading.log.source for log in logs if log.is_jobs or not log.is_news}
    files = [f for f in inspection.files if f.kind == "file" and f.path not in passed_over]
    # jcmd's visit and a JVM's own statistics touch these.
    files = [each for each in files if each.age < look.age and "/hsperfdata_" not in each.path]
    files = [each for each in files if not each.path.startswith(("/proc/", "/sys/"))]
    files = [each for each in files if each.ahead < 1 or each.touched]
    files.sort(key=lambda file: file.age)
    gaps = [older.age - newer.age for newer, older in pairwise(files[:12])]
    gaps = [gap for gap in gaps if gap >= 1]
    rhythm = BEATS * median(gaps) if len(gaps) > 1 else 0.0
    window = max(_window(graph), min(rhythm, look.age / 2))
    for file in files:
        is_present = file.touched or bool(file.grown) or file.age < inspection.seconds
        if is_present or file.age <= window:
            yield _file_move(graph, inspection, file, is_present)


def _file_move(graph: WaitGraph, inspection: Inspection, file: File, is_present: bool) -> Move:
    grown = max(0, file.grown or 0)
    observation = _on(
        inspection,
        Seen.FILE_GROWS if grown else Seen.FILE_WRITTEN,
        path=quote(graph.look.short_path(file.path)),
        rate=amount(grown / inspection.seconds),
        age=duration(file.age),
    )
    writers = tuple(graph.look.writers(inspection.host, file.path))
    may_be_jobs = any(_has_written(graph, task, is_present) for task in graph.look.own)
    workers = graph.path if is_present else _between_two_bursts(graph)
    workers = [task for task in workers if task.in_job and not graph.is_housekeeping(task)]
    workers = [task for task in workers if _works_near(graph, task, file.path)]
    may_be_work = any(_has_written(graph, task, is_present) for task in workers)
    may_be_work &= not is_anothers_output(file.path, graph.look.job)
    # A small file that is written over and over is a heartbeat.
    is_heartbeat = file.touched and not grown and file.size < BULK_BYTES
    weight = Weight.STIR if is_heartbeat else Weight.TRICKLE
    is_past = not is_present
    return Move(observation, weight, writers, is_past, may_be_jobs, may_be_work, path=file.path)


def _between_two_bursts(graph: WaitGraph) -> list[Task]:
    """Return those that may have written a while ago, and will again. A deadlock will not."""
    pauses = (On.CPU, On.SLEEP, On.PEER, On.HELPERS, On.ELSEWHERE, On.UNKNOWN)
    ends = (end.task for end in graph.all_ends if end.task and end.wait.on in pauses)
    return list(dict.fromkeys(each for task in ends for each in task.lineage()))


def _works_near(graph: WaitGraph, task: Task, path: str) -> bool:
    """Files are also listed beside whatever a process has tried to open, which may be anywhere."""
    written = (each.target for each in task.process.files if each.writes and each.is_on_disk)
    folders = graph.look.folder, task.process.folder, *map(posixpath.dirname, written)
    return any(path.startswith(f"{folder}/") for folder in folders if folder)


def _has_written(graph: WaitGraph, task: Task, in_the_look: bool) -> bool:
    io = task.process.io if in_the_look else task.process.io_total
    has_written = io is None or io.written > 0 or task.process.child_faults > 0
    return has_written and not graph.is_polling(task)


def _growth_between_samples(readings: Readings) -> Iterator[Move]:
    """A job that loads a design or writes a database needs little CPU."""
    job, earlier = readings.job, readings.earlier_job
    if earlier is None:
        return
    seconds = max(1.0, (job.seen_at - earlier.seen_at).total_seconds())
    if earlier.mem_mb and job.mem_mb and job.mem_mb > earlier.mem_mb * 1.05 + 20:
        rate = amount((job.mem_mb - earlier.mem_mb) * 2**20 / seconds)
        values = {"host": next(iter(job.hosts), None), "rate": rate}
        yield Move(Observation(Seen.MEMORY_GROWS, job.source, values), Weight.TRICKLE, is_past=True)
    logs = {reading.log.source for reading in readings.logs}
    sizes = {entry.path: entry.size for entry in readings.earlier_files}
    for entry in readings.files:
        added = entry.size - sizes.get(entry.path, entry.size)
        if added > GROWTH_BYTES and entry.path not in logs:
            values = {"path": quote(entry.path), "rate": amount(added / seconds)}
            yield Move(
                Observation(Seen.FILE_GROWS, entry.path, values), Weight.TRICKLE, is_past=True
            )
