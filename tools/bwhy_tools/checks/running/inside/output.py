"""Output that goes wrong: a disk that is full, or a log that is flooded."""

from collections.abc import Iterator

from bwhy_tools.base.wording import say
from bwhy_tools.checks.finding import LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.running.inside import describe
from bwhy_tools.checks.running.inside.describe import amount, proof, quote, who
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.logs import WatchedLog, without_clock
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.node.inspection import File, FileSystem, OpenFile

FULL_BYTES = 64 << 10
FLOOD_BYTES_PER_SECOND = 200_000
MIN_FLOOD_LINES = 20
_LOG_ENDINGS = (".log", ".out", ".err")


def find_full_disks(picture: Picture) -> Iterator[Finding]:
    reported: set[str] = set()
    for task in sorted(picture.scene.job, key=lambda task: -task.process.cpu):
        disks = {disk.mount: disk for disk in task.inspection.disks if _is_full(disk)}
        for opened in task.process.files:
            file = picture.scene.file(task.host, opened.target)
            if not opened.writes or not file or file.mount not in disks.keys() - reported:
                continue
            found = _full(picture, task, opened, file, disks[file.mount])
            if found and file.kind == "file":
                reported.add(file.mount)
                yield found


def _is_full(disk: FileSystem) -> bool:
    return disk.size > 0 and (disk.free < FULL_BYTES or (disk.inodes > 0 and not disk.free_inodes))


def _is_losing(task: Task, opened: OpenFile, file: File) -> bool:
    """A write that fails is counted as a call, and adds no bytes."""
    io = task.process.io
    if io is None or not io.writes or opened.moved:
        return False
    elsewhere = sum(each.moved for each in task.process.files if each.writes)
    is_appending = file.touched and opened.offset >= file.size
    return io.writes > io.written or (is_appending and io.written <= elsewhere)


def _full(
    picture: Picture, task: Task, opened: OpenFile, file: File, disk: FileSystem
) -> Finding | None:
    io = task.process.io
    is_losing = disk.free < FULL_BYTES and _is_losing(task, opened, file)
    if file.grown or (picture.worked_lately and not is_losing):
        return None
    path, mount = picture.scene.short_path(file.path), picture.scene.short_path(disk.mount)
    free, inodes = amount(disk.free), disk.free_inodes
    proofs = [proof(task, "space", mount=mount, size=amount(disk.size), free=free, inodes=inodes)]
    if io and is_losing:
        proofs.append(proof(task, "failed_writes", count=io.writes, path=quote(path)))
    proofs += [describe.command(task), *picture.last_words()]
    values = {"who": who(task), "path": path, "mount": mount}
    return verdict("disk-full", LIKELY if is_losing else POSSIBLE, proofs, **values)


def is_flooding(log: WatchedLog) -> bool:
    return log.grown / log.seconds >= FLOOD_BYTES_PER_SECOND


def find_floods(picture: Picture) -> Iterator[Finding]:
    """Lines that differ may be a trace that is wanted. The same few, over and over, are not."""
    named = {tail.path for tail in picture.view.logs}
    for log in picture.own_logs:
        is_log = log.path in named or log.path.endswith(_LOG_ENDINGS)
        if not is_log or not is_flooding(log) or len(log.lines) < MIN_FLOOD_LINES:
            continue
        # The last line may be cut where the writer's buffer ended.
        distinct = {without_clock(line) for line in log.lines[:-1]}
        if not log.is_chatter and len(distinct) * 10 > len(log.lines):
            continue
        name, rate = quote(picture.scene.short_path(log.path)), amount(log.grown / log.seconds)
        text = say("inside.proof.flood", log=name, size=amount(log.size), line=quote(log.lines[-2]))
        proofs = [Proof(text, log.host)]
        proofs += [each for task in picture.computing[:1] for each in describe.standing(task)]
        does_more = any(not sign.is_trickle for sign in picture.signs)
        yield verdict("log-flood", POSSIBLE if does_more else LIKELY, proofs, log=name, rate=rate)
