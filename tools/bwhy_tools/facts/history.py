"""What the history tells, as plain values."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.job import IDLE_CORES, Job

FLAT_AFTER_SECONDS = 600
MAX_NAME_CHARS = 200
# A scheduler that dates its CPU figure renews it at the latest when it has grown by this share.
_UNREPORTED_SHARE = 0.1


def shape_of(name: str) -> str:
    """Runs of the same work differ in their seeds, dates and indexes."""
    return re.sub(r"\d+", "#", name[:MAX_NAME_CHARS])


class CpuTrail(NamedTuple):
    """A running job's CPU time at its last sample."""

    cpu_seconds: float
    measured_at: datetime
    still_since: datetime  # since when it has not been seen to move
    has_moved: bool

    def after(self, job: Job) -> "CpuTrail":
        if job.cpu_seconds is None:
            return self
        measured_at = job.usage_at or job.seen_at
        # Bounded, or a long hole in the history would hide a burst of work at its end.
        elapsed = min(FLAT_AFTER_SECONDS, (measured_at - self.measured_at).total_seconds())
        # A figure that falls has lost a part that ended, which is no standstill either.
        if abs(job.cpu_seconds - self.cpu_seconds) > max(1.5, IDLE_CORES * elapsed):
            # Stillness is timed by our own clock, which may be ahead of the scheduler's.
            return CpuTrail(job.cpu_seconds, measured_at, job.seen_at, True)
        return CpuTrail(job.cpu_seconds, measured_at, self.still_since, self.has_moved)

    def flat_since(self, job: Job) -> datetime | None:
        trail = self.after(job)
        measured = (trail.measured_at - trail.still_since).total_seconds()
        passed = (job.seen_at - trail.still_since).total_seconds()
        is_fresh = passed - measured < FLAT_AFTER_SECONDS
        is_bounded = _UNREPORTED_SHARE * trail.cpu_seconds < IDLE_CORES * passed
        is_flat = (is_fresh and measured >= FLAT_AFTER_SECONDS) or (
            is_bounded and passed >= FLAT_AFTER_SECONDS
        )
        return trail.still_since if is_flat and job.cpu_seconds is not None else None

    def has_just_moved(self, job: Job) -> bool:
        trail = self.after(job)
        passed = (job.seen_at - trail.still_since).total_seconds()
        return trail.has_moved and passed < FLAT_AFTER_SECONDS


class Durations(NamedTuple):
    median: float
    longest: float
    samples: int
    shortest: float | None = None


class LoadTrend(NamedTuple):
    samples: int
    since: datetime
    mean_load: float | None
    peak_load: float | None
    mean_cpu_percent: float | None
    least_free_mb: float | None


class SeatTrend(NamedTuple):
    samples: int
    full: int
    longest_queue: int


class PastRun(NamedTuple):
    id: str
    started_at: datetime
    run_seconds: float
    host: str
    pending_seconds: float | None = None

    @property
    def ended_at(self) -> datetime:
        return self.started_at + timedelta(seconds=self.run_seconds)


class Waits(NamedTuple):
    """One user's waits for licenses."""

    queued: list[tuple[str, datetime, datetime]]  # on a host, from and until
    watched: list[tuple[datetime, datetime]]  # the times in which any would have been seen


class Past(NamedTuple):
    """All that the history has on one job.

    A recording keeps the fields of this and its parts by position, so new ones go last.
    """

    gap: Gap | None = None  # why there is nothing
    trails: Mapping[str, CpuTrail] = MappingProxyType({})  # its own, and the holders'
    usual_run: Durations | None = None
    load: LoadTrend | None = None
    seats: SeatTrend | None = None
    waits: Durations | None = None


LEAST_STARTS = 5


class UsualWait(NamedTuple):
    """How long jobs of about this size have waited in a queue."""

    seconds: float  # the median
    starts: int
    source: str


def stamp(moment: datetime) -> int:
    return int(moment.timestamp())


def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds).astimezone()
