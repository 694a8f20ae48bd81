"""What a round of `bwhy watch` keeps on the use of licenses."""

from datetime import datetime, timedelta
from pathlib import Path
from sqlite3 import Connection

from pydantic import TypeAdapter

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.checks.blocking import holding_of, may_be_idle
from bwhy_tools.collect.license_use import stored_progress
from bwhy_tools.facts.history import moment
from bwhy_tools.facts.license_use import DAY, Day, Source, wall
from bwhy_tools.facts.licenses import Seat, issued_by_name, place_of
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.history import sampled_use, usage, writer
from bwhy_tools.history.database import writing
from bwhy_tools.licenses.claims import JobIndex
from bwhy_tools.licenses.records.following import Progress, Reading


def drop_old_use(db: Connection, now: datetime, settings: Settings) -> None:
    """Old rows are dropped once a day, since finding them means reading them all."""
    [latest] = db.execute("SELECT max(at) FROM samples").fetchone()
    if latest is None or moment(latest).date() != now.astimezone().date():
        days = settings.license_history_days, settings.history_days
        before = [wall(moment(int(writer.expiry(db, now, each * DAY)))) for each in days]
        usage.drop_older(db, *before)


def idle_seats(snapshot: Snapshot) -> sampled_use.IdleSeats:
    if not snapshot.has_details:
        return None
    features, trails = snapshot.licenses.features, snapshot.trails
    index = JobIndex(snapshot.jobs, snapshot.at, snapshot.clients, features)
    # Of 100,000 seats, only those beside a job that may be idle are matched.
    still = (job for job in snapshot.jobs if may_be_idle(job, trails))
    places = {place_of(job.user, host) for job in still for host in job.hosts}
    users = {user for user, _ in places}
    found: dict[str, set[Seat]] = {}
    for feature in features:
        near = (
            x for x in feature.checkouts if x.user in users and place_of(x.user, x.host) in places
        )
        claims = [index.holder(feature, seat) for seat in near]
        for claim in claims:
            if holding_of([claim], trails, snapshot.at).is_idle:
                found.setdefault(feature.name, set()).add(claim.seat)
    return found


async def read_new_lines(path: Path, settings: Settings, snapshot: Snapshot) -> list[Gap]:
    """The days and the place in the logs are stored together, so no line counts twice."""
    with writing(path) as db:
        progress = stored_progress(db, settings.license_logs)
    is_new, reading = not progress.bookmarks, Reading(progress, settings, snapshot.at)
    batches, ledger = reading.days(issued_by_name(snapshot.licenses)), progress.ledger
    oldest = wall(snapshot.at - timedelta(days=settings.license_history_days)) // DAY
    days: list[Day] = []
    while isinstance(more := await or_gap(reading.next_of(batches, settings.scan_timeout)), list):
        days += (each for each in more if each.day >= oldest)
    if more is not None:
        return [more]
    with writing(path) as db:
        if is_new and ledger.spans:
            usage.forget_logs(db, ledger.accounts, ledger.spans[0][0])
        usage.add_days(db, Source.LOG, days)
        for span in ledger.spans:
            usage.add_span(db, Source.LOG, span)
        for feature in ledger.requests.features():
            usage.add_requests(db, Source.LOG, feature, ledger.requests.latest(feature))
        ledger.earlier_spans = []
        usage.set_log_progress(db, TypeAdapter(Progress).dump_json(progress).decode())
    return reading.gaps
