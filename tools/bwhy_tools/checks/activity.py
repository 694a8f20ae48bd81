"""Whether a job is using CPU *now*, from the best figures at hand."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.job import BUSY_CORES, IDLE_CORES, Job, Phase
from bwhy_tools.node.ps import ProcessSample

# The scheduler's first usage figures arrive late, so a younger job always looks idle.
YOUNG_SECONDS = 60


class Pace(Enum):
    BUSY = auto()
    SLOW = auto()
    IDLE = auto()
    UNKNOWN = auto()


class Basis(Enum):
    LIFETIME = auto()
    ONE_LOOK = auto()
    TWO_SAMPLES = auto()


class Activity(NamedTuple):
    pace: Pace
    basis: Basis
    cores: float | None = None
    proof: Proof | None = None  # None when the job's own figures are all there is


def assess(
    job: Job,
    earlier: Job | None = None,
    samples: Sequence[ProcessSample] = (),
    trail: CpuTrail | None = None,
) -> Activity:
    """The history speaks only where nothing is seen to move now."""
    seen = _from_samples(job, earlier, samples)
    is_moving = seen.basis is not Basis.LIFETIME and seen.pace in (Pace.BUSY, Pace.SLOW)
    if trail is None or is_moving or job.phase is not Phase.RUNNING:
        return seen
    if since := trail.flat_since(job):
        return _flat(since, job)
    # A job that waited long has a low lifetime average, however hard it works now.
    is_outdated = seen.basis is Basis.LIFETIME and trail.has_just_moved(job)
    return seen._replace(pace=Pace.UNKNOWN) if is_outdated else seen


def _from_samples(job: Job, earlier: Job | None, samples: Sequence[ProcessSample]) -> Activity:
    whole_job = _by_scheduler(earlier, job)
    if not samples:
        return whole_job or _over_lifetime(job)
    probed = _between(samples[0], samples[-1]) if samples[1:] else _at_one_look(job, samples[0])
    if len(job.hosts) <= 1 or probed.pace is Pace.BUSY:
        return probed
    # Only the first host is probed, and there a launcher waits for the work on the others.
    if whole_job and whole_job.pace is not Pace.IDLE:
        return whole_job
    is_unseen = probed.pace is Pace.IDLE and job.cpu_seconds is None
    return _over_lifetime(job) if is_unseen else probed


def _flat(since: datetime, job: Job) -> Activity:
    text = say("fact.cpu_flat", since=since, length=duration((job.seen_at - since).total_seconds()))
    return Activity(Pace.IDLE, Basis.TWO_SAMPLES, 0, Proof(text, "history"))


def _between(first: ProcessSample, second: ProcessSample) -> Activity:
    elapsed = (second.at - first.at).total_seconds()
    before = {process.pid: process.cpu_seconds for process in first.own}
    used = sum(max(0, now.cpu_seconds - before.get(now.pid, 0)) for now in second.own)
    # A flow of short steps shows little CPU in any one process. A retry loop's `sleep` is no step.
    took_a_step = any(now.pid not in before and now.program != "sleep" for now in second.own)
    runnable = any(process.state == "R" for process in second.own)
    if used / elapsed >= BUSY_CORES and (used > 1 or runnable):
        pace = Pace.BUSY
    else:
        # ps counts whole seconds, so one second may be a rounding.
        pace = Pace.SLOW if used > 1 or took_a_step or runnable else Pace.IDLE
    text = say("fact.cpu_between", used=used, elapsed=duration(elapsed), cores=used / elapsed)
    return Activity(pace, Basis.TWO_SAMPLES, used / elapsed, Proof(text, second.source))


def _at_one_look(job: Job, sample: ProcessSample) -> Activity:
    runnable = [process for process in sample.own if process.state == "R"]
    if not runnable:
        is_idle = job.idle_factor is not None and job.idle_factor < IDLE_CORES
        return Activity(Pace.IDLE if is_idle else Pace.UNKNOWN, Basis.ONE_LOOK, job.idle_factor)
    cores = sum(process.cpu_seconds / max(1, process.age_seconds) for process in runnable)
    return Activity(Pace.BUSY if cores >= BUSY_CORES else Pace.SLOW, Basis.ONE_LOOK, cores)


def _by_scheduler(earlier: Job | None, job: Job) -> Activity | None:
    """The scheduler refreshes CPU time lazily, so only a moved time stamp makes a new sample."""
    if earlier is None or earlier.usage_at is None or job.usage_at is None:
        return None
    elapsed = (job.usage_at - earlier.usage_at).total_seconds()
    if elapsed < 5 or job.cpu_seconds is None or earlier.cpu_seconds is None:
        return None
    used = job.cpu_seconds - earlier.cpu_seconds
    # The scheduler has lost count of a part that has ended, so the difference means nothing.
    if used < 0:
        return None
    cores = used / elapsed
    pace = Pace.BUSY if cores >= BUSY_CORES else Pace.SLOW if cores >= IDLE_CORES else Pace.IDLE
    text = say("fact.cpu_between", used=round(used), elapsed=duration(elapsed), cores=cores)
    return Activity(pace, Basis.TWO_SAMPLES, cores, Proof(text, job.usage_source or job.source))


def _over_lifetime(job: Job) -> Activity:
    """A low average shows waiting. A high one shows nothing: the job may just have blocked."""
    cores = job.idle_factor
    if cores is None or cores >= BUSY_CORES or (job.run_seconds or 0) < YOUNG_SECONDS:
        return Activity(Pace.UNKNOWN, Basis.LIFETIME, cores)
    return Activity(Pace.IDLE if cores < IDLE_CORES else Pace.SLOW, Basis.LIFETIME, cores)
