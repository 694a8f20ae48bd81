"""Which mount a process waits for, and whether its server is dead, slow or sound."""

from collections.abc import Iterator
from enum import Enum, auto

from bwhy_tools.base.wording import duration
from bwhy_tools.checks.inside.look import BULK_BYTES, Task
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.waits import never_woke
from bwhy_tools.checks.inside.wording import amount, quote
from bwhy_tools.node.inspection import Inspection, NfsMount

# A sound server answers in a few milliseconds, unless it is moving a great deal.
SLOW_MILLISECONDS = 100
SLOW_BYTES_A_SECOND = 2 << 20
# The kernel of a server that hangs still takes requests in, and sends nothing back.
DEAD_SECONDS = 120


class Service(Enum):
    DEAD = auto()
    SLOW = auto()
    SOUND = auto()


def service_of(inspection: Inspection, mount: NfsMount) -> Service:
    if mount.mount in _unanswered(inspection):
        # One large request can take longer than the look, and hold up all that follow it.
        is_flowing = (mount.on_the_wire or 0) >= BULK_BYTES and (mount.silence or 0) < DEAD_SECONDS
        if not (mount.answered or is_flowing):
            return Service.DEAD
    elif not mount.answered:
        return Service.SOUND
    is_late = not mount.answered or mount.milliseconds >= SLOW_MILLISECONDS * mount.answered
    return Service.SLOW if is_late and rate_of(mount) < SLOW_BYTES_A_SECOND else Service.SOUND


def rate_of(mount: NfsMount) -> float:
    """A request's bytes are counted at its end, and may have taken longer than the look."""
    count = mount.moved if mount.on_the_wire is None else mount.on_the_wire
    return count / max(0.1, mount.seconds)


def used_by(task: Task) -> list[NfsMount]:
    """Return the NFS mounts that it may be waiting for, the likeliest first."""
    by_point = {each.mount: each for each in task.inspection.nfs}
    return [by_point[point] for point in task.process.mounts if point in by_point]


def slow_one(task: Task) -> NfsMount | None:
    found = (each for each in used_by(task) if service_of(task.inspection, each) is Service.SLOW)
    # To wait through the whole look is no slowness, unless the mount's other requests do so too.
    if (main := task.threads.get(task.process.pid)) and never_woke(main):
        found = (each for each in found if each.milliseconds >= 1000 * (each.answered or 0))
    return None if dead_ones(task, only_its_own=True) else next(found, None)


def alive_ones(inspection: Inspection) -> set[str]:
    return {m.mount for m in inspection.nfs if service_of(inspection, m) is not Service.DEAD}


def dead_ones(task: Task, only_its_own: bool = False) -> list[str]:
    """Return the mount points that do not answer, of any type. Those that it uses come first."""
    inspection, own = task.inspection, task.process.mounts
    alive = alive_ones(inspection)
    dead = [point for point in _unanswered(inspection) if point not in alive]
    # An answer that lists no process's mounts asked only for the job's own.
    its_own = [point for point in dead if point in own or not own]
    return its_own if its_own or only_its_own else dead


def _unanswered(inspection: Inspection) -> list[str]:
    hung = (gap.source for gap in inspection.gaps if gap.reason == "hung")
    return [place for place in hung if place.startswith("/") and not place.startswith("/proc/")]


def is_on_a_silent_mount(task: Task, path: str) -> bool:
    return path.startswith(tuple(f"{each}/" for each in _unanswered(task.inspection)))


def server_of(task: Task, point: str) -> str | None:
    sources = (each.source for each in task.inspection.nfs if each.mount == point)
    return next((quote(source.rpartition(":/")[0]) for source in sources), None)


def figures(task: Task, mount: NfsMount) -> Observation:
    values = {"mount": quote(mount.mount), "export": quote(mount.source)}
    values |= {"time": f"{mount.seconds:.0f}"}
    if service_of(task.inspection, mount) is Service.DEAD:
        return seen(Seen.NFS_DEAD, task, silence=duration(mount.silence), **values)
    rate = amount(rate_of(mount))
    if not mount.answered:
        return seen(Seen.NFS_CRAWLS, task, rate=rate, **values)
    each = f"{mount.milliseconds / mount.answered:.0f}"
    return seen(Seen.NFS_ANSWERS, task, count=mount.answered, each=each, rate=rate, **values)


def proofs(task: Task) -> Iterator[Observation]:
    dead, by_point = dead_ones(task), {each.mount: each for each in task.inspection.nfs}
    for point in dead:
        is_nfs = point in by_point
        yield figures(task, by_point[point]) if is_nfs else seen(Seen.MOUNT_HUNG, task, mount=point)
    yield from (figures(task, each) for each in used_by(task)[:2] if each.answered and not dead)
