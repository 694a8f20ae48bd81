"""Adding one sample to the history, and dropping what is too old."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from sqlite3 import Connection
from statistics import mean

from bwhy_tools.facts.history import MAX_NAME_CHARS, CpuTrail, shape_of, stamp
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.facts.snapshot import Snapshot

# A wait that ended in a longer hole between samples has no known length.
LONGEST_HOLE_SECONDS = 900
DAY_SECONDS = 24 * 3600
# The columns of `runs` that seldom change during a run, and those that do.
_RUN = ("job", "started_at", "user", "name", "queue", "host", "slots")
_FIGURES = (
    "state", "phase", "run_seconds", "cpu_seconds", "max_mem_mb", "measured_at", "still_since",
    "has_moved", "last_seen",
)  # fmt: skip


def add_sample(db: Connection, snapshot: Snapshot, ended: Sequence[Job]) -> None:
    at = stamp(snapshot.at)
    loads = [load for host in snapshot.hosts if (load := host.load_per_core) is not None]
    row = at, mean(loads) if loads else None
    db.execute("INSERT OR REPLACE INTO samples (at, load_per_core) VALUES (?, ?)", row)
    _add_hosts(db, at, snapshot.hosts)
    _add_features(db, snapshot.at, snapshot.licenses.features)
    if snapshot.has_details:
        _add_runs(db, snapshot, ended)


def _add_runs(db: Connection, snapshot: Snapshot, ended: Sequence[Job]) -> None:
    """Most runs were there at the last sample. Changing only their figures spares the indexes."""
    query = f"SELECT {', '.join(_RUN)}, rowid FROM runs WHERE is_open"
    gone = {row[:-1]: row[-1] for row in db.execute(query)}
    at, stamp_of = stamp(snapshot.at), cache(stamp)
    known, new, new_jobs = [], [], []
    for job in (*snapshot.jobs, *ended):
        if job.started_at is None:
            continue
        name, host = job.name[:MAX_NAME_CHARS], job.hosts[0] if job.hosts else None
        run = job.id, stamp(job.started_at), job.user, name, job.queue, host, job.slots
        trail = _trail(job, snapshot.trails.get(job.id))
        figures = (
            job.state,
            str(job.phase),
            job.run_seconds,
            job.cpu_seconds,
            job.max_mem_mb,
            stamp_of(trail.measured_at),
            stamp_of(trail.still_since),
            int(trail.has_moved),
            at,
        )
        is_open = job.phase not in FINISHED
        if is_open and (row := gone.pop(run, None)) is not None:
            known.append((*figures, row))
        else:
            new.append((*run, *figures, shape_of(name), is_open))
            new_jobs.append(job)
    changes = ", ".join(f"{column} = ?" for column in _FIGURES)
    db.executemany(f"UPDATE runs SET {changes} WHERE rowid = ?", known)
    db.executemany("UPDATE runs SET is_open = 0 WHERE rowid = ?", [[row] for row in gone.values()])
    columns = (*_RUN, *_FIGURES, "shape", "is_open")
    marks = ", ".join("?" * len(columns))
    db.executemany(f"INSERT OR REPLACE INTO runs ({', '.join(columns)}) VALUES ({marks})", new)
    _add_starts(db, new_jobs)


def _trail(job: Job, earlier: CpuTrail | None) -> CpuTrail:
    # A suspended job uses no CPU, which says nothing about it once it is resumed.
    if earlier is None or job.phase is not Phase.RUNNING:
        return CpuTrail(job.cpu_seconds or 0, job.usage_at or job.seen_at, job.seen_at, False)
    return earlier.after(job)


def _add_starts(db: Connection, jobs: Iterable[Job]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO starts VALUES (?, ?, ?, ?, ?)",
        [
            (job.queue, stamp(job.started_at), job.id, job.slots, stamp(job.submitted_at))
            for job in jobs
            if job.started_at and job.submitted_at and not job.dependency
        ],
    )


def _whole(value: float | None, scale: int = 1) -> int | None:
    return None if value is None else round(value * scale)


def _add_hosts(db: Connection, at: int, hosts: Sequence[Host]) -> None:
    db.executemany("INSERT OR IGNORE INTO hosts (name) VALUES (?)", [[each.name] for each in hosts])
    db.executemany(
        "INSERT OR REPLACE INTO host_samples SELECT id, ?, ?, ?, ? FROM hosts WHERE name = ?",
        [
            (
                at,
                _whole(each.load, 10),
                _whole(each.cpu_percent),
                _whole(each.free_mem_mb),
                each.name,
            )
            for each in hosts
        ],
    )


def _add_features(db: Connection, now: datetime, features: Sequence[Feature]) -> None:
    """Most features of a site are never used. Only their names are kept, as having been seen."""
    at = stamp(now)
    db.executemany(
        "INSERT OR IGNORE INTO features (name, server) VALUES (?, ?)",
        [(each.name, each.server) for each in features if each.in_use or not each.problem],
    )
    ids = {(name, server): id for id, name, server in db.execute("SELECT * FROM features")}
    seen = {ids[key]: each for each in features if (key := (each.name, each.server)) in ids}
    db.executemany(
        "INSERT OR REPLACE INTO feature_samples VALUES (?, ?, ?, ?, ?)",
        [
            (id, at, each.issued, each.in_use, len(each.waiters))
            for id, each in seen.items()
            if each.in_use or each.waiters
        ],
    )
    _follow_waits(db, now, {id: each for id, each in seen.items() if not each.problem})


def _follow_waits(db: Connection, now: datetime, seen: dict[int, Feature]) -> None:
    at = stamp(now)
    db.execute(
        "DELETE FROM waits WHERE ended_at IS NULL AND last_seen < ?", [at - LONGEST_HOLE_SECONDS]
    )
    query = "SELECT feature, user, host, first_seen FROM waits WHERE ended_at IS NULL"
    earlier = {(id, user, host): first for id, user, host, first in db.execute(query)}
    waiting = {(id, seat.user, seat.host) for id, each in seen.items() for seat in each.waiters}
    # A seat taken since a wait began has ended it. Whoever waits there now is the next job.
    served = {
        key
        for id in {key[0] for key in earlier.keys() & waiting}
        for seat in seen[id].checkouts
        if (key := (id, seat.user, seat.host)) in earlier
        if (since := seat.since(now)) and earlier[key] < stamp(since) <= at
    }
    going_on = {key: earlier[key] for key in (earlier.keys() & waiting) - served}
    rows = [(*key, going_on.get(key, at), at, None) for key in waiting]
    ended = earlier.keys() - going_on.keys()
    over = [(*key, earlier[key], at, at) for key in ended if key[0] in seen]
    db.executemany("INSERT OR REPLACE INTO waits VALUES (?, ?, ?, ?, ?, ?)", [*rows, *over])


def expiry(db: Connection, now: datetime, kept_seconds: float) -> float:
    """Find the time before which things are too old to keep.

    A clock that jumps ahead looks like a hole between samples. So the latest hole, and any that
    is longer than all that is kept, add little age.
    """
    start = reached = stamp(now)
    left = kept_seconds
    for [at] in db.execute("SELECT at FROM samples WHERE at < ? ORDER BY at DESC", [start]):
        step: float = reached - at
        if reached == start or step > kept_seconds:
            step = min(step, DAY_SECONDS, kept_seconds / 10)
        if step > left:
            return float(at + step - left)
        reached, left = at, left - step
    return reached - left


def drop_older(db: Connection, now: datetime, days: float) -> None:
    cutoff = [expiry(db, now, days * DAY_SECONDS)]
    # Naming the hosts and features lets each delete use its primary key.
    for statement in (
        "DELETE FROM host_samples WHERE host IN (SELECT id FROM hosts) AND at < ?",
        "DELETE FROM feature_samples WHERE feature IN (SELECT id FROM features) AND at < ?",
        "DELETE FROM samples WHERE at < ?",
        "DELETE FROM waits WHERE last_seen < ?",
        "DELETE FROM starts WHERE started_at < ?",
        "DELETE FROM runs WHERE started_at < ?1 AND last_seen < ?1",
    ):
        db.execute(statement, cutoff)
