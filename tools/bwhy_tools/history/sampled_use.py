"""What one sample adds to the use of licenses."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from sqlite3 import Connection

from bwhy_tools.facts.history import stamp
from bwhy_tools.facts.license_use import DAY, HOUR, SERVED, Day, Figures, Request, Source, wall
from bwhy_tools.facts.licenses import Feature, Licenses, Seat
from bwhy_tools.history import usage

# By feature, the seats of jobs that are idle. None: the jobs could not be read.
IdleSeats = Mapping[str, set[Seat]] | None


def add_use(db: Connection, now: datetime, licenses: Licenses, idle: IdleSeats) -> None:
    """The sample itself, with its waits, must be in the history already."""
    latest = "SELECT at FROM samples WHERE at <= ? ORDER BY at DESC LIMIT 3"
    seconds = usage.stands_for(sorted(at for [at] in db.execute(latest, [stamp(now)])))
    at = wall(now)
    # A clock that was set back must not count a time twice.
    for _, last in usage.spans(db, Source.SAMPLES, at - seconds)[-1:]:
        seconds = max(0, min(seconds, at - last))
    if not licenses.answered:
        return
    usage.add_span(db, Source.SAMPLES, (at - seconds, at))
    if not licenses.is_whole or any(each.daemons_down for each in licenses.servers):
        usage.add_span(db, usage.UNANSWERED, (at - seconds, at))
    pools = defaultdict(list)
    for feature in (each for each in licenses.features if not each.problem):
        pools[feature.name].append(feature)
    days = [
        _day(alike, at, seconds, None if idle is None else idle.get(name, set()))
        for name, alike in pools.items()
        if any(each.in_use or each.checkouts or each.waiters for each in alike)
    ]
    usage.add_days(db, Source.SAMPLES, days)
    _follow_holdings(db, now, seconds, pools, idle or {})


def _day(pools: Sequence[Feature], at: int, seconds: int, idle: set[Seat] | None) -> Day:
    users, idle_users = Counter[str](), Counter[str]()
    for seat in (seat for each in pools for seat in each.checkouts):
        users[seat.user] += seat.seats * seconds
        if idle and seat in idle:
            idle_users[seat.user] += seat.seats * seconds
    used = sum(each.taken for each in pools)
    issued = sum(each.issued or 0 for each in pools) or None
    figures = Figures(
        seat_seconds=used * seconds,
        idle_seconds=None if idle is None else idle_users.total(),
        full_seconds=seconds * all(each.full for each in pools) if issued else None,
        wait_seconds=seconds * sum(len(each.waiters) for each in pools),
    )
    peaks = [used * (hour == at % DAY // HOUR) for hour in range(24)]
    return Day(pools[0].name, at // DAY, issued, figures, peaks, users, idle_users)


def _follow_holdings(
    db: Connection,
    now: datetime,
    seconds: int,
    pools: Mapping[str, Sequence[Feature]],
    idle: Mapping[str, set[Seat]],
) -> None:
    """Keep each checkout from the sample that first lists it to the one that no longer does."""
    at, gone = wall(now), defaultdict(list)
    for row in db.execute("SELECT feature, user, host, start, seats, rowid FROM holdings"):
        gone[row[:-1]].append(row[-1])
    query = "SELECT name, user, host, first_seen FROM waits JOIN features ON id = feature"
    served = {row[:3]: row[3] for row in db.execute(f"{query} WHERE ended_at = ?", [stamp(now)])}
    new, idling = [], []
    for name, alike in pools.items():
        idle_seats = idle.get(name)
        for seat in (seat for each in alike for seat in each.checkouts):
            key = name, seat.user, seat.host, seat.start, seat.seats
            if rows := gone.get(key):
                row = rows.pop()
                idling += [(seconds, row)] if idle_seats and seat in idle_seats else []
            else:
                waited = stamp(now) - served.pop(key[:3], stamp(now))
                new.append((*key, min(at, wall(seat.since(now) or now)), waited))
    # A feature whose server did not answer keeps its holdings.
    ended = [[row] for key, rows in gone.items() if key[0] in pools for row in rows]
    if seconds:
        # It ended at some time since the last sample. After a hole, nothing is known of its length.
        db.executemany(
            "INSERT INTO requests SELECT ?, feature, since - waited, waited, max(0, ? - since), "
            f"seats, 0, {SERVED}, idle FROM holdings WHERE rowid = ?",
            [(Source.SAMPLES, at - seconds // 2, row) for [row] in ended],
        )
    db.executemany("DELETE FROM holdings WHERE rowid = ?", ended)
    db.executemany("UPDATE holdings SET idle = idle + ? WHERE rowid = ?", idling)
    db.executemany("INSERT INTO holdings VALUES (?, ?, ?, ?, ?, ?, ?, 0)", new)


def still_held(db: Connection, feature: str, until: int) -> list[Request]:
    query = "SELECT since, waited, seats, idle FROM holdings WHERE feature = ?"
    return [
        Request(since - waited, waited, max(0, until - since), seats, 0, SERVED, idle)
        for since, waited, seats, idle in db.execute(query, [feature])
    ]
