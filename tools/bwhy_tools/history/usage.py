"""The use of licenses in the history: one row for each feature and day."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from sqlite3 import Connection

from bwhy_tools.facts.license_use import (
    DAY,
    HOUR,
    Day,
    Figures,
    Record,
    Request,
    Source,
    Span,
    Total,
    wall,
)
from bwhy_tools.history.database import moment
from bwhy_tools.history.writer import LONGEST_HOLE_SECONDS

UNANSWERED = "unanswered"  # the spans in which some license server did not answer
# Like `starts`, these are added without a new version, which would shut out every user who may
# only read the history until its owner has upgraded. Times here are `wall` times.
_TABLES = {
    "usage_days": f"""(
        source TEXT, feature TEXT, day INTEGER, issued INTEGER, peak INTEGER,
        {", ".join(f"{name} INTEGER" for name in Figures._fields)}, peaks BLOB,
        PRIMARY KEY (source, feature, day)
    ) WITHOUT ROWID""",
    "usage_users": """(
        source TEXT, feature TEXT, user TEXT, day INTEGER, seat_seconds INTEGER,
        idle_seconds INTEGER, PRIMARY KEY (source, feature, user, day)
    ) WITHOUT ROWID""",
    "usage_spans": "(source TEXT, first INTEGER, last INTEGER, PRIMARY KEY (source, first))",
    "requests": f"""(
        source TEXT, feature TEXT, {", ".join(f"{name} INTEGER" for name in Request._fields)}
    )""",
    "holdings": """(
        feature TEXT, user TEXT, host TEXT, start TEXT, seats INTEGER, since INTEGER,
        waited INTEGER, idle INTEGER
    )""",
    "log_progress": "(state TEXT)",
}
_SUMS = ", ".join(
    f"{name} = coalesce({name} + excluded.{name}, {name}, excluded.{name})"
    for name in Figures._fields
)


def packed(peaks: Iterable[int]) -> bytes:
    return array("I", peaks).tobytes()


def unpacked(peaks: bytes) -> list[int]:
    return array("I", peaks).tolist()


def prepare(db: Connection, is_writer: bool) -> None:
    """Give an older history these tables, filled from its samples. A reader's last for one call."""
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'usage_days'").fetchone():
        return
    for name, columns in _TABLES.items():
        db.execute(f"CREATE {'' if is_writer else 'TEMP'} TABLE {name} {columns}")
    db.execute("CREATE INDEX requests_by_time ON requests (source, feature, asked)")
    _fill_from_samples(db)


def stands_for(times: Sequence[int]) -> int:
    """Say for how many seconds the last of these samples speaks. After a hole, for none."""
    *earlier, gap = [later - first for first, later in pairwise(times[-3:])] or [0]
    # Cron may take a sample only once an hour.
    longest = min(2 * HOUR, max([LONGEST_HOLE_SECONDS, *(1.5 * each for each in earlier)]))
    return gap if gap <= longest else 0


def _fill_from_samples(db: Connection) -> None:
    times = [at for [at] in db.execute("SELECT at FROM samples ORDER BY at")]
    db.execute("CREATE TEMP TABLE weights (at INTEGER PRIMARY KEY, hour INTEGER, seconds INTEGER)")
    for position, at in enumerate(times):
        seconds, local = stands_for(times[max(0, position - 2) : position + 1]), wall(moment(at))
        db.execute("INSERT INTO weights VALUES (?, ?, ?)", (at, local // HOUR, seconds))
        add_span(db, Source.SAMPLES, (local - seconds, local))
    rows = db.execute(
        """SELECT name, hour, sum(issued), sum(peak), sum(used), min(full), sum(waited) FROM (
            SELECT feature, hour, max(issued) AS issued, max(in_use) AS peak,
                sum(in_use * seconds) AS used, sum((in_use >= issued) * seconds) AS full,
                sum(queued * seconds) AS waited
            FROM feature_samples JOIN weights USING (at) GROUP BY feature, hour
        ) JOIN features ON id = feature GROUP BY name, hour"""
    ).fetchall()
    days: dict[tuple[str, int], Day] = {}
    for name, hour, issued, peak, used, full, waited in rows:
        key = name, hour // 24
        day = days.get(key) or Day(*key, None, Figures(), [0] * 24, {})
        day.peaks[hour % 24] = peak or 0
        figures = Figures(seat_seconds=used, full_seconds=full, wait_seconds=waited)
        days[key] = day._replace(issued=issued, figures=day.figures.plus(figures))
    add_days(db, Source.SAMPLES, list(days.values()))


def add_days(db: Connection, source: Source, days: Sequence[Day]) -> None:
    db.create_function("higher", 2, lambda a, b: packed(map(max, unpacked(a), unpacked(b))))
    db.executemany(
        f"INSERT INTO usage_days VALUES ({', '.join('?' * (len(Figures._fields) + 6))}) "
        "ON CONFLICT (source, feature, day) DO UPDATE SET peak = max(peak, excluded.peak), "
        "issued = coalesce(excluded.issued, issued), peaks = higher(peaks, excluded.peaks), "
        + _SUMS,
        [
            (source, x.feature, x.day, x.issued, max(x.peaks), *x.figures, packed(x.peaks))
            for x in days
        ],
    )
    db.executemany(
        "INSERT INTO usage_users VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (source, feature, user, day) DO UPDATE SET "
        "seat_seconds = seat_seconds + excluded.seat_seconds, "
        "idle_seconds = idle_seconds + excluded.idle_seconds",
        (
            (source, x.feature, user, x.day, seconds, x.idle_users.get(user, 0))
            for x in days
            for user, seconds in x.users.items()
        ),
    )


def add_span(db: Connection, source: str, span: Span) -> None:
    latest = "SELECT first, last FROM usage_spans WHERE source = ? ORDER BY first DESC LIMIT 1"
    first, last = db.execute(latest, [source]).fetchone() or span
    joined = (first, max(last, span[1])) if first <= span[0] <= last else span
    db.execute("INSERT OR REPLACE INTO usage_spans VALUES (?, ?, ?)", (source, *joined))


def add_requests(db: Connection, source: Source, feature: str, found: Iterable[Request]) -> None:
    marks = ", ".join("?" * len(Request._fields))
    rows = ((source, feature, *each) for each in found)
    db.executemany(f"INSERT INTO requests VALUES (?, ?, {marks})", rows)


def log_progress(db: Connection) -> str | None:
    return next((state for [state] in db.execute("SELECT state FROM log_progress")), None)


def set_log_progress(db: Connection, state: str) -> None:
    db.execute("DELETE FROM log_progress")
    db.execute("INSERT INTO log_progress VALUES (?)", [state])


def forget_logs(db: Connection, features: Iterable[str], since: int) -> None:
    """Make room for logs that are read again from their start."""
    rows = [(Source.LOG, feature, since // DAY) for feature in features]
    for table, day in (
        ("usage_days", "day"),
        ("usage_users", "day"),
        ("requests", f"asked / {DAY}"),
    ):
        db.executemany(f"DELETE FROM {table} WHERE source = ? AND feature = ? AND {day} >= ?", rows)
    db.execute("DELETE FROM usage_spans WHERE source = ? AND first >= ?", (Source.LOG, since))


def drop_older(db: Connection, days_before: int, requests_before: int) -> None:
    db.execute("DELETE FROM usage_days WHERE day < ?", [days_before // DAY])
    db.execute("DELETE FROM usage_users WHERE day < ?", [days_before // DAY])
    db.execute("DELETE FROM usage_spans WHERE last < ?", [days_before])
    db.execute("UPDATE usage_spans SET first = ?1 WHERE first < ?1", [days_before])
    db.execute("DELETE FROM requests WHERE asked < ?", [requests_before])


def spans(db: Connection, source: str, since: int) -> list[Span]:
    query = "SELECT max(first, ?1), last FROM usage_spans WHERE source = ?2 AND last >= ?1"
    return db.execute(f"{query} ORDER BY first", (since, source)).fetchall()


def record(db: Connection, source: Source, since: int) -> Record:
    where, values = "WHERE source = ?1 AND day >= ?2", (source, since // DAY)
    sums = ", ".join(f"sum({name})" for name in Figures._fields)
    issued = "SELECT issued FROM usage_days WHERE source = ?1 AND feature = days.feature"
    rows = db.execute(
        f"SELECT feature, ({issued} ORDER BY day DESC LIMIT 1), max(peak), {sums} "
        f"FROM usage_days AS days {where} GROUP BY feature",
        values,
    )
    totals = {name: Total(issued, peak, Figures(*sums)) for name, issued, peak, *sums in rows}
    for feature, user, seconds, idle in db.execute(
        "SELECT feature, user, sum(seat_seconds), sum(idle_seconds) "
        f"FROM usage_users {where} GROUP BY feature, user",
        values,
    ):
        totals[feature].users[user], totals[feature].idle_users[user] = seconds, idle
    return Record(totals, spans(db, source, since))


def peaks(db: Connection, source: Source, feature: str, since: int) -> dict[int, list[int]]:
    query = "SELECT day, peaks FROM usage_days WHERE source = ? AND feature = ? AND day >= ?"
    return {day: unpacked(each) for day, each in db.execute(query, (source, feature, since // DAY))}


def requests(db: Connection, source: Source, feature: str, since: int, limit: int) -> list[Request]:
    rows = db.execute(
        f"SELECT {', '.join(Request._fields)} FROM requests "
        "WHERE source = ? AND feature = ? AND asked >= ? ORDER BY asked DESC LIMIT ?",
        (source, feature, since, limit),
    )
    return list(map(Request._make, rows))
