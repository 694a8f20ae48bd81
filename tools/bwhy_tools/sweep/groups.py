"""Groups of jobs that share a cause, and what they cost."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bwhy_tools.base.wording import Text
from bwhy_tools.checks.activity import Pace, assess
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.facts.snapshot import Snapshot

HOUR = 3600


@dataclass
class Group:
    cause: str
    subject: str  # the feature, server, host, folder or queue that its jobs share
    summary: Text
    jobs: list[Job]  # the best one to diagnose first
    is_suspected: bool
    proofs: list[Proof] = field(default_factory=list)
    # What must have been seen before the group's absence means that it has recovered, a line each.
    rests_on: str = "jobs"

    @property
    def key(self) -> str:
        return f"{self.cause} {self.subject} {self.rests_on}"


class Pool:
    """The jobs that no group has explained yet. Each job joins at most one."""

    def __init__(self, snapshot: Snapshot):
        self._trails = snapshot.trails
        self._left = {job.id: job for job in snapshot.jobs}
        self._idle = {job.id for job in snapshot.jobs if self._is_idle(job)}

    def left(self) -> list[Job]:
        return list(self._left.values())

    def idle(self) -> list[Job]:
        return [job for job in self._left.values() if job.id in self._idle]

    def is_idle(self, job: Job) -> bool:
        return job.id in self._idle

    def take(self, jobs: Iterable[Job]) -> list[Job]:
        return [job for job in jobs if self._left.pop(job.id, None)]

    def has_just_worked(self, job: Job) -> bool:
        trail = self._trails.get(job.id)
        return trail is not None and trail.has_just_moved(job)

    def wasted_slot_hours(self, job: Job) -> float:
        """Count the time that its slots were held and not computing."""
        if job.phase in WAITING:
            return 0
        trail = self._trails.get(job.id)
        since = trail.flat_since(job) if trail else None
        flat = (job.seen_at - since).total_seconds() if since else 0
        if since and trail and trail.has_moved:
            return job.slots * flat / HOUR
        unused = job.slots * (job.run_seconds or 0) - (job.cpu_seconds or 0)
        return max(job.slots * flat, unused) / HOUR

    def _is_idle(self, job: Job) -> bool:
        if job.phase is not Phase.RUNNING or self.has_just_worked(job):
            return False
        trail = self._trails.get(job.id)
        return bool(trail and trail.flat_since(job)) or assess(job, None, ()).pace is Pace.IDLE


def waiting_slot_hours(job: Job) -> float:
    return job.slots * (job.pending_seconds or 0) / HOUR
