"""The questions that are put to the history."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache
from sqlite3 import Connection, Row
from statistics import median
from typing import Any, NamedTuple

from bwhy_tools.facts.history import (
    LEAST_STARTS,
    CpuTrail,
    Durations,
    LoadTrend,
    PastRun,
    SeatTrend,
    UsualWait,
    Waits,
    moment,
    shape_of,
    stamp,
)
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import PROBE_NAME, Job, Phase
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.history.writer import LONGEST_HOLE_SECONDS

# Fewer are an anecdote.
LEAST_FOR_A_MEDIAN = 3
LATEST = 50
WAIT_DAYS = 7
# For more jobs than this, reading all open runs at once is quicker.
MAX_LOOK_UPS = 1000
_TRAIL = "job, started_at, cpu_seconds, measured_at, still_since, has_moved"
_FEATURE = "feature = (SELECT id FROM features WHERE name = ? AND server = ?)"


class RunFilter(NamedTuple):
    since: datetime
    user: str | None = None
    job: str | None = None
    name: str | None = None
    host: str | None = None
    phases: frozenset[Phase] = frozenset(Phase)


Runs = tuple[list[dict[str, Any]], int, Durations | None]


def durations(seconds: list[float]) -> Durations | None:
    if len(seconds) < LEAST_FOR_A_MEDIAN:
        return None
    return Durations(median(seconds), max(seconds), len(seconds), min(seconds))


def trails(db: Connection, jobs: Iterable[Job]) -> dict[str, CpuTrail]:
    """Find the trails of these very runs. Ids are reused, and a requeued job keeps its id."""
    starts = {job.id: stamp(job.started_at) for job in jobs if job.started_at}
    query = f"SELECT {_TRAIL} FROM runs WHERE is_open AND cpu_seconds IS NOT NULL"
    rows: Iterable[Any]
    if len(starts) > MAX_LOOK_UPS:
        rows = db.execute(query)
    else:
        one = f"{query} AND job = ? AND started_at = ?"
        rows = (row for run in starts.items() for row in db.execute(one, run))
    # Most runs were measured at one of a few moments.
    at = cache(moment)
    return {
        job_id: CpuTrail(cpu_seconds, at(measured_at), at(still_since), bool(has_moved))
        for job_id, started_at, cpu_seconds, measured_at, still_since, has_moved in rows
        if starts.get(job_id) == started_at
    }


def open_runs(db: Connection) -> list[str]:
    return [job_id for [job_id] in db.execute("SELECT job FROM runs WHERE is_open")]


def usual_run(db: Connection, job: Job) -> Durations | None:
    rows = db.execute(
        "SELECT run_seconds FROM runs WHERE user = ? AND shape = ? AND phase = ? AND job != ? "
        "AND run_seconds IS NOT NULL ORDER BY started_at DESC LIMIT ?",
        (job.user, shape_of(job.name), Phase.DONE.value, job.id, LATEST),
    )
    return durations([seconds for [seconds] in rows])


def runs(db: Connection, wanted: RunFilter, limit: int) -> Runs:
    """Return the latest runs, how many match, and how long those that succeeded took."""
    host = wanted.host and wanted.host.partition(".")[0]
    conditions = {
        "last_seen >= ?": stamp(wanted.since),
        "user = ?": wanted.user,
        # Earlier versions stored our own probes too.
        "name != ?": PROBE_NAME,
        # An array's id finds its elements, and a host's short name its full one.
        "job || ' ' GLOB ?": wanted.job and _id_pattern(wanted.job),
        "instr(lower(host) || '.', lower(?) || '.') = 1": host,
        "instr(lower(name), lower(?))": wanted.name,
    }
    given = {condition: value for condition, value in conditions.items() if value}
    where = " AND ".join([*given, f"phase IN ({', '.join('?' * len(wanted.phases))})"])
    # A run that went away unseen keeps its last phase, which is no longer true.
    if wanted.phases != frozenset(Phase):
        where += " AND (is_open OR phase IN ('done', 'failed'))"
    values = [*given.values(), *(phase.value for phase in wanted.phases)]
    latest = "ORDER BY started_at DESC LIMIT ?"
    db.row_factory = Row
    [total] = db.execute(f"SELECT count(*) FROM runs WHERE {where}", values).fetchone()
    rows = db.execute(f"SELECT * FROM runs WHERE {where} {latest}", [*values, limit]).fetchall()
    done = db.execute(
        f"SELECT run_seconds FROM runs WHERE {where} AND phase = ? AND run_seconds >= 0 {latest}",
        [*values, Phase.DONE.value, LATEST],
    )
    return list(map(dict, rows)), total, durations([seconds for [seconds] in done])


def _id_pattern(job_id: str) -> str:
    """Match an id's numbers, whichever signs a scheduler puts between and after them."""
    if not job_id[0].isdigit():
        return f"{job_id} "
    return "".join(f"{number}[^0-9]" for number in re.findall(r"\d+", job_id)) + "*"


def load_trend(db: Connection, host: str, since: datetime) -> LoadTrend | None:
    known = db.execute("SELECT id, name FROM hosts")
    host_id = next((id for id, name in known if same_host(name, host)), None)
    count, first, *figures = db.execute(
        "SELECT count(*), min(at), avg(load_tenths) / 10, max(load_tenths) / 10.0, "
        "avg(cpu_percent), min(free_mb) FROM host_samples WHERE host = ? AND at >= ?",
        (host_id, stamp(since)),
    ).fetchone()
    return LoadTrend(count, moment(first), *figures) if count else None


def seat_trend(db: Connection, feature: Feature, since: datetime) -> SeatTrend | None:
    [samples] = db.execute("SELECT count(*) FROM samples WHERE at >= ?", [stamp(since)]).fetchone()
    full, longest_queue = db.execute(
        f"SELECT sum(in_use >= issued), max(queued) FROM feature_samples WHERE {_FEATURE} "
        "AND at >= ?",
        (feature.name, feature.server, stamp(since)),
    ).fetchone()
    return None if full is None else SeatTrend(samples, full, longest_queue)


def past_waits(db: Connection, feature: Feature, now: datetime) -> Durations | None:
    rows = db.execute(
        f"SELECT ended_at - first_seen FROM waits WHERE {_FEATURE} AND ended_at >= ?",
        (feature.name, feature.server, stamp(now - timedelta(days=WAIT_DAYS))),
    )
    return durations([seconds for [seconds] in rows])


def runs_named(db: Connection, user: str, shape: str, since: datetime) -> list[PastRun]:
    """LSF puts an element's index at the end of its name."""
    rows = db.execute(
        "SELECT job, started_at, run_seconds, host FROM runs WHERE user = ? AND shape IN (?, ?) "
        "AND started_at >= ? AND NOT is_open AND run_seconds IS NOT NULL",
        (user, shape, f"{shape}[#]", stamp(since)),
    )
    return [PastRun(job, moment(start), seconds, host or "") for job, start, seconds, host in rows]


def waits_of(db: Connection, user: str, since: datetime) -> Waits:
    queued = db.execute(
        "SELECT host, first_seen, last_seen FROM waits WHERE user = ? AND first_seen >= ?",
        (user, stamp(since)),
    ).fetchall()
    watched: list[list[int]] = []
    for [at] in db.execute("SELECT at FROM samples WHERE at >= ? ORDER BY at", [stamp(since)]):
        if watched and at - watched[-1][1] <= LONGEST_HOLE_SECONDS:
            watched[-1][1] = at
        else:
            watched.append([at, at])
    return Waits(
        [(host, moment(first), moment(last)) for host, first, last in queued],
        # The next sample is not yet due.
        [(moment(first), moment(last + LONGEST_HOLE_SECONDS)) for first, last in watched],
    )


def load_series(db: Connection, since: datetime, step: int) -> list[tuple[int, float]]:
    return db.execute(
        "SELECT min(at), avg(load_per_core) FROM samples WHERE at >= ? "
        "AND load_per_core IS NOT NULL GROUP BY at / ?",
        (stamp(since), step),
    ).fetchall()


def seat_series(
    db: Connection, name: str, server: str | None, since: datetime, step: int
) -> list[tuple[int, float, float]]:
    """List the seats in use and the queue, each at its highest within a step."""
    return db.execute(
        "SELECT min(at), max(in_use), max(queued) FROM feature_samples "
        f"WHERE {_FEATURE} AND at >= ? AND in_use IS NOT NULL GROUP BY at / ?",
        (name, server, stamp(since), step),
    ).fetchall()


def usual_wait(db: Connection, job: Job) -> UsualWait | None:
    """Look at the latest starts of the past week, in its queue and within twice its size."""
    rows = db.execute(
        "SELECT started_at - submitted_at FROM starts WHERE queue = ? AND started_at > ? "
        "AND slots BETWEEN ?3 / 2.0 AND ?3 * 2 ORDER BY started_at DESC LIMIT 500",
        (job.queue, stamp(job.seen_at - timedelta(days=7)), job.slots),
    )
    waits = [max(0, seconds) for [seconds] in rows]
    return UsualWait(median(waits), len(waits), "history") if len(waits) >= LEAST_STARTS else None
