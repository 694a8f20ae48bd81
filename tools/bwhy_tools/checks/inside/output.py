"""Output that goes wrong: a disk that is full, a log that is flooded, a file that was deleted."""

from collections.abc import Iterator

from bwhy_tools.base.patterns import Pattern
from bwhy_tools.checks.activity import YOUNG_SECONDS
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Confidence
from bwhy_tools.checks.inside import liveness, observations
from bwhy_tools.checks.inside.kinds import Verdict
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.progress import Weight
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.inside.wording import amount, quote, who
from bwhy_tools.checks.readings import FRESH_SECONDS
from bwhy_tools.facts.kinds import Kind
from bwhy_tools.logs.signs import Sign
from bwhy_tools.node.inspected_process import OpenFile
from bwhy_tools.node.inspection import File, FileSystem

FULL_BYTES = 64 << 10
# 0.7 GB an hour: no person reads that, and it fills a project disk overnight.
FLOOD_BYTES_PER_SECOND = 200_000
_COMPLAINT = Pattern(r"warn|error|fail|violat|assert|cannot|unknown|invalid|\*[WE],|警告|错误")


def output_faults(situation: Situation) -> Iterator[Verdict]:
    if full := _lost_writes(situation) or _full_disk(situation):
        yield full
    yield from filter(None, (_flood(situation, log) for log in situation.own_logs))
    look = situation.look
    for task, file in observations.deleted_outputs(look):
        if file.fd in (1, 2) or file.target.startswith(f"{look.folder}/"):
            proof = observations.deleted(look, task, file)
            values = {"who": who(task), "pid": task.process.pid, "fd": file.fd, "host": task.host}
            yield Verdict(
                Kind.OUTPUT_DELETED, LIKELY, [proof], values | {"path": proof.values["path"]}
            )


def _is_full(disk: FileSystem) -> bool:
    return disk.size > 0 and (disk.free < FULL_BYTES or (disk.inodes > 0 and not disk.free_inodes))


def _lost_writes(situation: Situation) -> Verdict | None:
    """Find a process that writes to a full file system, whichever that is."""
    look = situation.look
    for task in sorted(look.own, key=lambda task: -task.process.cpu):
        disks = {disk.mount: disk for disk in task.inspection.disks if _is_full(disk)}
        for opened in task.process.files if disks else ():
            file = look.file(task.host, opened.target)
            if not opened.writes or not file or file.kind != "file" or file.mount not in disks:
                continue
            disk = disks[file.mount]
            is_losing = disk.free < FULL_BYTES and _is_losing(task, opened, file)
            if not file.grown and (is_losing or not (situation.work or situation.computing)):
                return _on_a_full_disk(situation, task, file, disk, is_losing)
    return None


def _is_losing(task: Task, opened: OpenFile, file: File) -> bool:
    """A write that fails is counted as a call, and adds no bytes."""
    io = task.process.io
    if io is None or not io.writes or opened.moved:
        return False
    elsewhere = sum(each.moved for each in task.process.files if each.writes)
    is_appending = file.touched and opened.offset >= file.size
    return io.writes > io.written or (is_appending and io.written <= elsewhere)


def _on_a_full_disk(
    situation: Situation, task: Task, file: File, disk: FileSystem, is_losing: bool
) -> Verdict:
    path, mount = (situation.look.short_path(each) for each in (file.path, disk.mount))
    size, free = amount(disk.size), amount(disk.free)
    proofs = [seen(Seen.SPACE, task, mount=mount, size=size, free=free, inodes=disk.free_inodes)]
    if task.process.io and is_losing:
        proofs.append(
            seen(Seen.FAILED_WRITES, task, count=task.process.io.writes, path=quote(path))
        )
    values = {"who": who(task), "path": path, "mount": mount}
    is_told = situation.log_that_ends_in(Sign.NO_SPACE)
    return Verdict(Kind.DISK_FULL, LIKELY if is_losing or is_told else POSSIBLE, proofs, values)


def _full_disk(situation: Situation) -> Verdict | None:
    """By the log and by `df`, where no process is seen to lose its writes."""
    readings, log = situation.readings, situation.log_that_ends_in(Sign.NO_SPACE)
    disk = readings.disk if readings.disk and readings.disk.full else None
    is_working = liveness.is_computing(situation) or bool(situation.work)
    proofs = []
    if log and (disk or log.has_grown or not is_working):
        # Without `df`'s word it is a quota, or another file system than the working directory's.
        confidence = CONFIRMED if disk else LIKELY
        line = quote(log.signs[Sign.NO_SPACE].line)
        proofs.append(seen(Seen.ERROR, log, line=line, later=None, age=None))
    elif disk and not is_working and not situation.look.is_full:
        # A full disk also swallows the message about it, so a silent log is no objection.
        things = {end.wait.on for end in situation.graph.ends}
        is_locked = not things.isdisjoint((On.UNSEEN_LOCK, On.WAKE_UP, On.TERMINAL))
        confidence = LIKELY if situation.idle and not is_locked else POSSIBLE
    else:
        return None
    if disk:
        free, size = amount(disk.free_mb * 2**20), amount(disk.total_mb * 2**20)
        figures = {"mount": disk.mount, "free": free, "size": size, "inodes": None}
        proofs.append(Observation(Seen.SPACE, disk.source, figures))
    values = {"who": who(None), "path": None, "mount": disk.mount if disk else None}
    return Verdict(Kind.DISK_FULL, confidence, proofs, values)


def is_flooding(log: JobLog) -> bool:
    return log.bytes_per_second >= FLOOD_BYTES_PER_SECOND


def _flood(situation: Situation, log: JobLog) -> Verdict | None:
    """Lines that differ, and that complain of nothing, may be a trace that someone asked for."""
    reading = log.reading
    dominant = reading.dominant.line if reading.dominant else ""
    if not log.repeated and not _COMPLAINT.search(dominant):
        return None
    confidence = _flood_confidence(situation, log)
    if confidence is None:
        return None
    # The last line may be cut where the writer's buffer ended.
    line = quote(dominant or log.lines[-2])
    proof = seen(Seen.FLOOD, log, size=amount(reading.log.size), line=line)
    rate = amount(log.bytes_per_second) if is_flooding(log) else None
    return Verdict(Kind.LOG_FLOOD, confidence, [proof], {"log": quote(log.name), "rate": rate})


def _flood_confidence(situation: Situation, log: JobLog) -> Confidence | None:
    reading = log.reading
    if reading.growth is None:
        mean_rate = reading.log.size / max(YOUNG_SECONDS, situation.look.age)
        is_going_on = (log.age or 0) <= FRESH_SECONDS
        return LIKELY if mean_rate >= FLOOD_BYTES_PER_SECOND and is_going_on else None
    if is_flooding(log):
        does_more = any(move.weight is Weight.BULK for move in situation.work)
        # A job that has output of its own is probably not what writes the log beside it.
        others = (each for each in situation.own_logs if each.reading.log.certain)
        if does_more or (not reading.log.certain and any(each.has_grown for each in others)):
            return POSSIBLE
        return CONFIRMED if reading.log.certain else LIKELY
    # Only the end of a long output was kept, so its size says nothing.
    if reading.growth.turned_over and reading.growth.added_bytes < len(reading.log.text) / 2:
        return POSSIBLE if situation.busy else LIKELY
    is_spinning = liveness.is_computing(situation) and not situation.work
    is_complaining = log.has_grown and reading.is_looping and log.complaint and not reading.signs
    return POSSIBLE if is_spinning and is_complaining else None
