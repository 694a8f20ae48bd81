"""Usage against a simulated server whose true state is known, from its log and through `watch`."""

import gzip
import os
import shutil
import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import anyio
import pytest
from mcp import Client

from bwhy_tools.base.errors import Refused
from bwhy_tools.facts.caller import Caller
from bwhy_tools.licenses.records.files import LogFiles
from bwhy_tools.server.app import build_server
from bwhy_tools.service.usage import Asked, license_usage
from bwhy_tools.service.watch.watcher import Watcher
from bwhy_tools.sources.cache import Sources
from farm import MORNING
from license_simulator import DAY, HOUR, Product, Server
from support.cases import ROOT
from support.cluster import run_bwhy
from usage_demo import Watched

RESTARTS = [(DAY + 2 * HOUR, 600, False), (2 * DAY + 5 * HOUR, 11 * HOUR, True)]
PRODUCTS = [
    Product("Queued", 12, 150, 30, sizes=(1, 1, 4)),
    Product("Retried", 5, 130, 30, retry=120, falls_back=0.2, fails=0.1),
    Product("Unused", 3, 0, 0),
]


def report(service, **asked):
    return anyio.run(license_usage, service, Asked(**asked))[0]


def assert_exact(usage, server):
    for info in usage.usage:
        truth = server.truth[info.feature]
        counts = info.peak, info.checkouts, info.denials, info.true_denials
        assert counts == (truth.peak, truth.checkouts, truth.denials, truth.true_denials)
        assert info.hours_full == round(truth.full_seconds / HOUR, 4)
        by_user = {user: round(seconds / HOUR, 4) for user, seconds in truth.seat_seconds.items()}
        assert {each.user: each.seat_hours for each in info.users} == by_user
        assert info.wait_hours == pytest.approx(truth.wait_seconds / HOUR, rel=0.03)
    assert (len(usage.usage), usage.unused) == (4, ["Unused"])
    assert [(b - a).total_seconds() for a, b in usage.periods[0].holes] == [600, 11 * HOUR]


@pytest.mark.parametrize("seed", [1, 2])
def test_the_figures_are_exact_and_the_replay_is_close_to_a_rerun(tmp_path, seed):
    watched = Watched(Server(MORNING, PRODUCTS, 7, seed, RESTARTS).run(), tmp_path)
    watched.log.write_text(watched.server.log)
    usage = report(watched, logs=[watched.log])
    assert_exact(usage, watched.server)
    for product in PRODUCTS[:2]:
        [replay] = [each.replay for each in usage.usage if each.feature == product.name]
        # With fewer seats, no log can tell which of the tools that were never denied would give up.
        for outcome in replay.outcomes[bool(product.fails) : 3]:
            again = Server(MORNING, [product._replace(seats=outcome.seats)], 7, seed, RESTARTS)
            truth = again.run().truth[product.name].wait_seconds / HOUR
            assert outcome.wait_hours == pytest.approx(truth, rel=0.1)


@pytest.mark.parametrize("way", ["append", "rename", "compress", "copy and truncate"])
def test_watch_reads_each_line_once_however_the_log_is_rotated(tmp_path, monkeypatch, way):
    server = Server(MORNING, PRODUCTS, 4, 1, RESTARTS)
    watched, written, decoded, decode = Watched(server, tmp_path), 0, [], LogFiles._text
    monkeypatch.setattr(LogFiles, "_text", lambda *x: decoded.append(len(x[1])) or decode(*x))
    log = watched.log
    for turn, at in enumerate([*range(5 * HOUR, server.end - DAY // 2, 7 * HOUR), server.end]):
        new = server.run(at).log[written:]
        # A round may find half a line. The last lines before a rotation come between two rounds.
        new = new if at == server.end else new[:-7]
        middle, written = new.rfind("\n", 0, len(new) // 2) + 1, written + len(new)
        with log.open("a") as file:
            file.write(new[:middle])
        if way == "compress" and turn % 4 == 1:
            (tmp_path / f"lmgrd.log-2027030{turn}.gz").write_bytes(gzip.compress(log.read_bytes()))
            log.unlink()
        elif way != "append" and turn % 4 == 1:
            (shutil.move if way == "rename" else shutil.copy)(log, f"{log}.{turn}")
            log.write_text("")
        with log.open("a") as file:
            file.write(new[middle:])
        os.utime(log, (server.clock.replace(tzinfo=None).timestamp(),) * 2)
        if at < server.end:
            anyio.run(Watcher(watched).sample)
    assert_exact(report(watched), server)
    decoded.clear()
    anyio.run(Watcher(watched).sample)
    assert sum(decoded) < len(new) + 200
    assert_exact(report(watched), server)


@pytest.mark.parametrize(
    "line",
    ["(lmgrd) TIMESTAMP 1/1/2099", "(lmgrd) TIMESTAMP 4/1/2027", "(acmed) Time: Fri Jan 1 2038 {}"],
)
def test_a_date_that_has_not_come_does_not_stop_the_clock_of_watch(tmp_path, line):
    server = Server(MORNING, PRODUCTS, 4, 1, RESTARTS)
    watched, before = Watched(server, tmp_path), server.run(DAY // 2).log
    clock = before.splitlines()[-1].split()[0]
    wrong = f"{clock} {line.format(clock)}\n"
    watched.log.write_text(before + wrong)
    assert "not understood" in str(anyio.run(Watcher(watched).sample).gaps)
    watched.log.write_text(before + wrong + server.run().log[len(before) :])
    anyio.run(Watcher(watched).sample)
    assert_exact(report(watched), server)


def test_other_logs_in_the_settings_are_read_anew_and_nothing_counts_twice(tmp_path):
    watched = Watched(Server(MORNING, PRODUCTS, 4, 1, RESTARTS), tmp_path)
    watched.watch([DAY, watched.server.end])
    logs = (watched.log, tmp_path / "missing.log")
    watched.settings = watched.settings.model_copy(update={"license_logs": logs})
    assert_exact(report(watched), watched.server)
    assert "missing.log" in str(anyio.run(Watcher(watched).sample).gaps)
    usage = report(watched)
    assert_exact(usage, watched.server)
    assert "missing.log" in str(usage.notes)


def test_a_server_in_another_zone_has_the_same_figures(tmp_path):
    server = Server(MORNING, [Product("Long", 1, 500, 10_000)], 0.5, 1)
    watched, zone = Watched(server.run(), tmp_path), "Etc/GMT-5"
    there = Server(MORNING.astimezone(ZoneInfo(zone)), [server.products["Long"]], 0.5, 1).run()
    watched.log.write_text(there.log)
    watched.settings = watched.settings.model_copy(update={"license_log_zone": zone})
    usage = report(watched)
    assert usage.usage[0].hours_full == round(there.truth["Long"].full_seconds / HOUR, 4)
    assert (usage.periods[0].since, usage.periods[0].until) == (MORNING, server.clock)


IDLERS = Product("Queued", 6, 70, 45, idles=0.12)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    watched = Watched(Server(MORNING, [IDLERS], 0.5, 4), tmp_path_factory.mktemp("s"), False)
    watched.watch(range(0, watched.server.end + 1, 600))
    return watched


def test_samples_alone_come_close_and_leave_denials_unknown(sampled):
    info, truth = report(sampled).usage[0], sampled.server.truth["Queued"]
    assert (info.source, info.peak, info.checkouts, info.denials) == ("samples", 6, None, None)
    assert info.hours_full == pytest.approx(truth.full_seconds / HOUR, rel=0.1)
    assert info.wait_hours == pytest.approx(truth.wait_seconds / HOUR, rel=0.1)
    assert info.seat_hours == pytest.approx(truth.seat_seconds.total() / HOUR, rel=0.05)
    assert (
        0
        < info.idle_seat_hours
        == pytest.approx(sum(x.idle_seat_hours for x in info.users), abs=0.01)
    )
    today, *_, released = info.replay.outcomes[1:]
    assert (released.idle_released, released.wait_hours < today.wait_hours) == (True, True)


def test_an_older_history_is_reported_unchanged_and_then_filled_by_watch(
    sampled, tmp_path, monkeypatch
):
    older = Watched(sampled.server, tmp_path, has_log=False)
    shutil.copy(sampled.history_path, older.history_path)
    with closing(sqlite3.connect(older.history_path)) as db:
        added = "usage_days usage_users usage_spans requests holdings log_progress"
        db.executescript("".join(f"DROP TABLE {name};" for name in added.split()))
        db.execute("PRAGMA user_version = 1")
    before, names = (
        older.history_path.read_bytes(),
        {"peak", "seat_hours", "hours_full", "wait_hours"},
    )
    expected = report(sampled).usage[0].model_dump(include=names)
    info = report(older).usage[0]
    assert (info.model_dump(include=names), info.users, info.idle_seat_hours) == (
        expected,
        None,
        None,
    )
    assert older.history_path.read_bytes() == before
    monkeypatch.setattr(older.server, "now", older.server.now + 3 * HOUR)
    anyio.run(Watcher(older).sample)
    assert report(older).usage[0].model_dump(include=names) == expected


@pytest.mark.parametrize("release", ["3ff7a0f", "c8a8e05"])
def test_a_released_history_gives_its_usage(tmp_path, monkeypatch, release):
    shutil.copy(ROOT / "tests/release" / release / "stored/history.db", tmp_path / "h.db")
    with closing(sqlite3.connect(tmp_path / "h.db")) as db:
        [peak] = db.execute("SELECT max(in_use) FROM feature_samples").fetchone()
    usage = report(Watched(Server(MORNING, [], 1, 1), tmp_path, False), days=3650)
    assert max(each.peak for each in usage.usage) == peak


def test_a_hole_between_samples_is_told_and_not_counted(tmp_path):
    server = Server(MORNING, [Product("Long", 1, 500, 10_000)], 1, 1)
    watched = Watched(server, tmp_path, has_log=False)
    watched.watch([3600, 4200, 4800, 6 * HOUR, 6 * HOUR + 600])
    usage = report(watched)
    assert usage.usage[0].hours_full == 0.5
    assert [(b - a).total_seconds() for a, b in usage.periods[0].holes] == [6 * HOUR - 4800]


def test_on_a_shared_server_only_an_operator_sees_whose_use_it_was(sampled, monkeypatch):
    site = sampled.sources().site

    def ask_as(role, **asked):
        sources = Sources(site, sampled.settings, sampled.history_path, Caller("qu2", role))
        monkeypatch.setattr(sampled, "sources", lambda: sources)
        return report(sampled, **asked)

    whole, own = ask_as("operator").usage[0], ask_as("user").usage[0]
    assert (len(whole.users) > 3, [each.user for each in own.users]) == (True, ["qu2"])
    assert own.seat_hours == whole.seat_hours
    with pytest.raises(Refused):
        ask_as("user", user="qu1")


@pytest.mark.anyio
async def test_the_tool_gives_usage_with_days_and_the_present_without(sampled):
    async with Client(build_server(sampled)) as client:
        past = await client.call_tool("query_license_info", {"days": 7})
        present = await client.call_tool("query_license_info", {})
    assert past.structured_content["usage"][0]["peak"] == 6
    assert "What would help most" in past.content[0].text
    assert "usage" not in present.structured_content


def test_the_demo_says_what_would_help_and_what_expires():
    done = run_bwhy("demo", "usage")
    assert "with 12 seats and idle holders released" in done.stdout
    assert "releasing idle holders may save more" in done.stdout
    assert "seats expire on 2027-03-19" in done.stderr


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_draws_in_a_browser_in_both_languages(tmp_path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for language, title in (("en", "License usage"), ("zh", "License 用量")):
            run_bwhy("demo", "usage", "--lang", language, "--html", tmp_path / "page.html")
            page.goto((tmp_path / "page.html").as_uri())
            first = page.locator(".use").first
            assert (page.title(), first.locator(".week rect").count()) == (title, 7 * 24)
            assert first.locator("polyline.used").first.bounding_box()["width"] > 200
            # The hole in the log breaks the curve.
            assert first.locator("polyline.used").count() == 2


def test_a_feature_that_watch_never_saw_is_not_called_unused(tmp_path):
    watched = Watched(Server(MORNING, PRODUCTS, 1, 1), tmp_path, has_log=False)
    watched.watch([3600, 4200])
    # As for someone whose variables name a server that `watch` does not ask.
    watched.server = Server(MORNING, [*PRODUCTS, Product("Elsewhere", 3, 0, 0)], 1, 1).run(4800)
    usage = report(watched)
    assert ("Unused" in usage.unused, "Elsewhere" in str(usage.usage)) == (True, False)
    assert any("Elsewhere" in note for note in usage.notes)
