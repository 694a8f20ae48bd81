"""This run of a regression against the earlier ones of that name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from statistics import mean, median
from typing import NamedTuple

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.history import PastRun, Waits, shape_of
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.job_sets import name_of_set, number_and_index
from bwhy_tools.history import queries
from bwhy_tools.sources.cache import Sources

LOOK_BACK = timedelta(days=8)
MAX_EARLIER = 5
# Single jobs that start further apart than this belong to two runs.
PAUSE_BETWEEN_RUNS = timedelta(hours=2)
# An earlier run that is far smaller was a trial or a rerun.
LEAST_SHARE = 0.5


class Times(NamedTuple):
    """Of the average job, in seconds. None: not known."""

    pending: float | None
    license: float | None
    running: float


class Comparison(NamedTuple):
    name: str
    now: Times
    before: Times  # the median of the earlier runs
    earlier_runs: int
    source: str
    # Of the last of the earlier runs.
    last_jobs: list[str]
    last_started: datetime


async def compared(jobs: Sequence[Job], sources: Sources) -> Comparison | None:
    ended = [job for job in jobs if job.phase in FINISHED and job.started_at]
    names = Counter((job.user, shape_of(name_of_set(job.name))) for job in ended)
    # The jobs that have ended first are the short ones.
    if len(ended) < 0.9 * len(jobs) or not names:
        return None
    (user, shape), _ = names.most_common(1)[0]
    alike = [job for job in ended if (job.user, shape_of(name_of_set(job.name))) == (user, shape)]
    *_, latest = _runs([_as_run(job) for job in alike])
    start = min(run.started_at for run in latest)
    since = start - LOOK_BACK

    glob = re.sub(r"[#*?\[]", "*", shape)
    census, past = await both(
        or_gap(sources.batch.sets.jobs_since(user, since, glob)),
        or_gap(
            sources.history.ask(
                f"runs of {shape}",
                tuple[list[PastRun], Waits],
                lambda db: (
                    queries.runs_named(db, user, shape, since),
                    queries.waits_of(db, user, since),
                ),
            )
        ),
    )
    recorded = [] if isinstance(census, Gap) else [job for job in census.jobs if job.ended_at]
    recorded = [job for job in recorded if shape_of(name_of_set(job.name)) == shape]
    watched, waits = ([], Waits([], [])) if isinstance(past, Gap) else past
    by_source = {
        "accounting": [_as_run(job) for job in recorded if job.started_at],
        "history": watched,
    }
    for source, runs in by_source.items():
        earlier = _earlier(runs, latest, start)
        if earlier:
            before = _median([_times(each, waits) for each in earlier])
            now = _times(latest, waits)
            name = name_of_set(alike[-1].name)
            last = list(dict.fromkeys(number_and_index(job.id)[0] for job in earlier[-1]))
            times, started = _on_equal_terms(now, before), earlier[-1][0].started_at
            return Comparison(name, *times, len(earlier), source, last, started)
    return None


def _as_run(job: Job) -> PastRun:
    assert job.started_at
    waited = (job.started_at - job.submitted_at).total_seconds() if job.submitted_at else None
    return PastRun(job.id, job.started_at, job.run_seconds or 0, "".join(job.hosts[:1]), waited)


def _runs(jobs: list[PastRun]) -> list[list[PastRun]]:
    """Sort jobs into the runs of a regression, the earliest first."""
    arrays: dict[str, list[PastRun]] = defaultdict(list)
    loose: list[list[PastRun]] = []
    for job in sorted(jobs, key=lambda job: job.started_at):
        number, index = number_and_index(job.id)
        if index is not None:
            arrays[number].append(job)
        elif loose and job.started_at - loose[-1][-1].started_at < PAUSE_BETWEEN_RUNS:
            loose[-1].append(job)
        else:
            loose.append([job])
    return sorted([*arrays.values(), *loose], key=lambda run: run[0].started_at)


def _earlier(jobs: list[PastRun], latest: list[PastRun], start: datetime) -> list[list[PastRun]]:
    own = {number_and_index(job.id)[0] for job in latest}
    runs = _runs([job for job in jobs if number_and_index(job.id)[0] not in own])
    earlier = [r for r in runs if r[0].started_at < start and len(r) >= LEAST_SHARE * len(latest)]
    return earlier[-MAX_EARLIER:]


def _times(run: list[PastRun], waits: Waits) -> Times:
    pending = [job.pending_seconds for job in run if job.pending_seconds is not None]
    ran = mean(job.run_seconds for job in run)
    waited = _license_seconds(run, waits)
    license = None if waited is None else min(ran, waited / len(run))
    return Times(mean(pending) if pending else None, license, ran - (license or 0))


def _license_seconds(run: list[PastRun], waits: Waits) -> float | None:
    """Add up the waits that began while one of its jobs ran there. None: nobody was watching."""
    start, end = min(job.started_at for job in run), max(job.ended_at for job in run)
    if not any(first <= start and end <= last for first, last in waits.watched):
        return None
    by_host = defaultdict(list)
    for job in run:
        by_host[job.host.partition(".")[0].lower()].append(job)
    return sum(
        (min(until, end) - since).total_seconds()
        for host, since, until in waits.queued
        if any(
            same_host(job.host, host) and job.started_at <= since <= job.ended_at
            for job in by_host.get(host.partition(".")[0].lower(), ())
        )
    )


def _median(runs: list[Times]) -> Times:
    if any(each.license is None for each in runs):
        runs = [_with_waits_as_running(each) for each in runs]
    pending = [each.pending for each in runs if each.pending is not None]
    license = [each.license for each in runs if each.license is not None]
    return Times(
        median(pending) if pending else None,
        median(license) if license else None,
        median(each.running for each in runs),
    )


def _on_equal_terms(now: Times, before: Times) -> tuple[Times, Times]:
    if now.license is None or before.license is None:
        now, before = _with_waits_as_running(now), _with_waits_as_running(before)
    if now.pending is None or before.pending is None:
        now, before = now._replace(pending=None), before._replace(pending=None)
    return now, before


def _with_waits_as_running(times: Times) -> Times:
    return Times(times.pending, None, times.running + (times.license or 0))
