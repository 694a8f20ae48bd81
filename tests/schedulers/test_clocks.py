"""The repeated hour of a clock change, and clocks that jump ahead."""

import json
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.history import stamp
from bwhy_tools.history.database import writing
from bwhy_tools.history.writer import drop_older
from bwhy_tools.schedulers.lsf.brief_format import BriefReader
from bwhy_tools.schedulers.lsf.long_format import Reading, parse_jobs
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.service.core import Service
from bwhy_tools.service.watch import watcher

ZONE = ZoneInfo("America/New_York")
# At this moment its clocks go back from 02:00 to 01:00.
CHANGE = datetime(2026, 11, 1, 6, tzinfo=UTC)


@pytest.fixture(params=[None, ZONE], ids=["local", "named"])
def zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", ZONE.key)
        time.tzset()
        yield request.param
    time.tzset()


def at(minutes):
    return CHANGE + timedelta(minutes=minutes)


def record(state, start, *events):
    events = (start - 1, "Submitted from host <a>;"), (start, "Started on <b>;"), *events
    lines = [f"{at(when).astimezone(ZONE):%a %b %e %H:%M:%S}: {text}\n" for when, text in events]
    return f"Job <7>, User <al>, Status <{state}>, Queue <q>, Command <sim>\n{''.join(lines)}"


@pytest.mark.parametrize("start", [-62, -30, -2, 0, 10, 58])
def test_four_minutes_are_four_minutes_around_a_clock_change(zone, start):
    reading = Reading("bjobs", Calendar(at(start + 4), zone))
    text = record("RUN", start)
    jobs = [*parse_jobs(text, reading), *BriefReader(reading).read(text)]
    text = record("DONE", start, (start + 4, "Done successfully."))
    for now in (start + 5, 600):
        jobs += parse_jobs(text, Reading("bjobs", Calendar(at(now), zone)))
    assert [job.run_seconds for job in jobs] == [240] * 4
    assert {job.started_at - job.submitted_at for job in jobs} == {timedelta(minutes=1)}


def test_the_order_of_a_records_dates_shows_a_run_that_did_take_64_minutes(zone):
    text = record("RUN", -40, (10, "Resource usage collected."))
    reading = Reading("bjobs", Calendar(at(24), zone))
    jobs = [*parse_jobs(text, reading), *BriefReader(reading).read(text)]
    assert [job.run_seconds for job in jobs] == [64 * 60] * 2


def sample(db, when, days):
    drop_older(db, when, days)
    db.execute("INSERT INTO samples (at) VALUES (?)", [stamp(when)])


@pytest.mark.parametrize("days", [0.5, 1, 30])
def test_samples_far_ahead_erase_nothing_and_old_ones_still_go(tmp_path, days):
    year = 365 * 24 * 60
    minutes = [0, 1, year, year + 1, year + 2, 3, 4, year + 5, 2 * year, 6]
    with writing(tmp_path / "history") as db:
        for minute in minutes:
            sample(db, at(minute), days)
        assert db.execute("SELECT count(*) FROM samples").fetchone() == (len(minutes),)
        for step in range(1, 81):
            sample(db, at(10) + timedelta(days=days * step / 40), days)
        [oldest] = db.execute("SELECT min(at) FROM samples").fetchone()
    assert oldest == stamp(at(10) + timedelta(days=days))


@pytest.mark.anyio
async def test_a_clock_far_ahead_drops_no_unsent_alert(tmp_path, monkeypatch):
    posted, event = [], {"cause": "a", "subject": "b"}

    async def post(url, event, shape, secret):
        posted.append(event)

    monkeypatch.setattr(watcher.webhook, "post", post)
    then = datetime.now(UTC) - timedelta(days=365)
    with writing(tmp_path / "history") as db:
        sample(db, then, 30)
        db.execute("INSERT INTO outbox (at, event) VALUES (?, ?)", [stamp(then), json.dumps(event)])
    settings = Settings(webhook_url="http://127.0.0.1/unused", history_file=tmp_path / "history")
    await watcher.Watcher(Service(settings, Wording())).deliver()
    assert posted == [event]
