"""What a regression should ask for next time, from what its own jobs used."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from bwhy_tools.checks.pending.figures import is_a_hosts_own
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.history import shape_of
from bwhy_tools.facts.job import MEASURABLE_SECONDS, Job
from bwhy_tools.facts.job_sets import name_of_set
from bwhy_tools.regression.outcomes import Outcome

LEAST_PASSED = 5
# Use is sampled, and varies from run to run.
HEADROOM = 1.5
LEAST_MINUTES = 5
# A request within this share of the present one is not worth changing.
WORTH_CHANGING = 0.7
HOUR = 3600


class Sizing(NamedTuple):
    sample: Job
    measured: int
    peak_mb: float | None
    longest_seconds: float
    most_cores: float | None
    # None: keep the request as it is.
    memory_mb: int | None
    minutes: int | None
    slots: int | None
    slot_hours_saved: float
    license_hours_saved: float | None  # None: its jobs reserve no license
    gigabyte_hours_saved: float
    overran: int  # jobs that the new limit would have ended sooner


def sizing_of(outcomes: Sequence[Outcome]) -> Sizing | None:
    """Size the largest set of jobs that have one request."""
    by_request = defaultdict(list)
    for outcome in outcomes:
        if (job := outcome.job) and job.run_seconds is not None and outcome.state != "unfinished":
            request = job.slots, job.requested_mem_mb, job.run_limit_seconds
            by_request[request, shape_of(name_of_set(job.name))].append(outcome)
    alike = max(by_request.values(), key=len, default=[])
    passed = [each.job for each in alike if each.job and each.state == "passed"]
    # The jobs that still run are the longest, so those that have ended say too little.
    if len(passed) < LEAST_PASSED or any(each.state == "unfinished" for each in outcomes):
        return None
    causes = {each.id: each.fault.cause for each in alike if each.fault}
    jobs = [each.job for each in alike if each.job]
    return _sized(jobs, passed, causes)


def _sized(jobs: list[Job], passed: list[Job], causes: dict[str, str]) -> Sizing:
    sample = passed[0]
    timed_out = [job for job in jobs if causes.get(job.id) == Cause.EXIT_RUNLIMIT]
    hung_ids = {job.id for job in timed_out}
    longest = max(job.run_seconds or 0 for job in jobs if job.id not in hung_ids)
    is_measured = median(job.run_seconds or 0 for job in passed) >= MEASURABLE_SECONDS
    peak = max((job.max_mem_mb or 0 for job in jobs), default=0) if is_measured else 0
    # A scheduler may not count what ran on a job's other hosts.
    cores = [job.idle_factor for job in passed if is_measured and len(job.hosts) == 1]
    most_cores = max(filter(None, cores), default=None) if None not in cores else None

    needed_minutes = max(LEAST_MINUTES, math.ceil(longest * HEADROOM / 60))
    minutes = _if_worth_it(needed_minutes, (sample.run_limit_seconds or 0) / 60)
    # A job that was cut off never showed its peak.
    is_peak_known = peak and Cause.EXIT_MEMLIMIT not in causes.values()
    needed_mb = math.ceil(peak * HEADROOM / 100) * 100
    if any(job.peak_may_be_cache for job in jobs):
        # Such a peak can show that a request is too large, but never that it is too small.
        is_peak_known = is_peak_known and needed_mb < (sample.requested_mem_mb or 0)
    memory_mb = _if_worth_it(needed_mb, sample.requested_mem_mb or 0) if is_peak_known else None
    enough = math.ceil(most_cores * 0.95) if most_cores else sample.slots
    slots = enough if enough <= WORTH_CHANGING * sample.slots else None

    hours = sum(job.run_seconds or 0 for job in jobs) / HOUR
    cut = [max(0, (job.run_seconds or 0) - minutes * 60) for job in timed_out] if minutes else []
    fewer_hours = sum(cut) / HOUR
    seats = sum(count for name, count in sample.reserves.items() if not is_a_hosts_own(name))
    fewer_mb = max(0, (sample.requested_mem_mb or 0) - memory_mb) if memory_mb else 0
    return Sizing(
        sample=sample,
        measured=len(passed),
        peak_mb=peak or None,
        longest_seconds=longest,
        most_cores=most_cores,
        memory_mb=memory_mb,
        minutes=minutes,
        slots=slots,
        slot_hours_saved=hours * sample.slots - (hours - fewer_hours) * (slots or sample.slots),
        license_hours_saved=fewer_hours * seats if seats else None,
        gigabyte_hours_saved=hours * fewer_mb / 1024,
        overran=sum(map(bool, cut)),
    )


def _if_worth_it(needed: int, asked: float) -> int | None:
    """A request is changed if it is far too large, nearly used up, or missing."""
    return None if WORTH_CHANGING * asked < needed < 1.3 * asked else needed
