"""The use of licenses in the history: one row for each feature and day. Times are `wall` times."""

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
)
from bwhy_tools.history.writer import LONGEST_HOLE_SECONDS

UNANSWERED = "unanswered"  # the spans in which some license server did not answer
_SUMS = ", ".join(
    f"{name} = coalesce({name} + excluded.{name}, {name}, excluded.{name})"
    for name in Figures._fields
)


def packed(peaks: Iterable[int]) -> bytes:
    return array("I", peaks).tobytes()


def unpacked(peaks: bytes) -> list[int]:
    return array("I", peaks).tolist()


def stands_for(times: Sequence[int]) -> int:
    """Say for how many seconds the last of these samples speaks. After a hole, for none."""
    *earlier, gap = [later - first for first, later in pairwise(times[-3:])] or [0]
    # Cron may take a sample only once an hour.
    longest = min(2 * HOUR, max([LONGEST_HOLE_SECONDS, *(1.5 * each for each in earlier)]))
    return gap if gap <= longest else 0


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


def watched_features(db: Connection) -> list[str]:
    return [name for [name] in db.execute("SELECT DISTINCT name FROM features")]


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
