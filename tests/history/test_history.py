"""`bwhy watch`: what it keeps, what that adds to reports, and what it survives."""

import json
import resource
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import timedelta

import anyio
import pytest
from mcp import Client

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import no_progress
from bwhy_tools.history import database, queries
from bwhy_tools.server.app import build_server
from bwhy_tools.service.capture import capture
from farm import MORNING, Farm
from support.cluster import BWHY
from support.incident import Incident, diagnose
from support.timeline import Timeline


@pytest.fixture
def timeline(tmp_path):
    return Timeline(tmp_path / "history.db")


def at(minutes):
    return Farm(MORNING + timedelta(minutes=minutes)).running(
        99, "zoe", "cmp2", 50 + minutes / 60, 1
    )


def with_job(minutes, cpu_minutes):
    """Job 7 started at 03:00, and had computed for six hours when the history began."""
    ran = 360 + minutes
    return at(minutes).running(7, "ada", "cmp1", ran / 60, (360 + cpu_minutes) / ran)


def count(path, table):
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_flat_cpu_is_known_with_no_waiting(timeline):
    for minutes in range(0, 61, 10):
        timeline.sample(with_job(minutes, min(minutes, 20)))
    timeline.incident.process("Sl", "futex_wait")
    for command in timeline.incident.commands:
        command["t"] /= 31
    diagnosis = timeline.diagnosis()
    assert (diagnosis.cause, diagnosis.confidence) == ("deadlock", "likely")
    assert any("for 40 min" in each.text for each in diagnosis.evidence)
    assert (timeline.site.now() - timeline.incident.now).total_seconds() < 5


def test_many_trails_are_read_like_a_few(timeline, monkeypatch):
    for minutes in (0, 10):
        timeline.sample(with_job(minutes, 0))
    jobs = anyio.run(timeline.sources().census).jobs
    requeued = [job._replace(started_at=MORNING) for job in jobs]
    with database.reading(timeline.history_path) as db:
        few = queries.trails(db, jobs)
        monkeypatch.setattr(queries, "MAX_LOOK_UPS", 0)
        assert (queries.trails(db, jobs), sorted(few)) == (few, ["7", "99"])
        assert queries.trails(db, requeued) == {}


def test_a_run_that_is_renamed_or_out_of_sight_for_a_sample_stays_one_run(timeline):
    def runs():
        with database.reading(timeline.history_path) as db:
            return db.execute("SELECT name, is_open FROM runs WHERE job = '8'").fetchall()

    for minutes, name in ((0, "first"), (6, "first"), (12, "second"), (18, None), (24, "second")):
        farm = at(minutes)
        timeline.sample(
            farm.running(8, "ada", "cmp1", 1 + minutes / 60, name=name) if name else farm
        )
        assert runs() == [(name or "second", bool(name))]


def test_cpu_that_moves_again_is_not_flat(timeline):
    for minutes in (0, 10, 20):
        timeline.sample(with_job(minutes, 0))
    timeline.incident.on(with_job(22, 1))
    assert "flat" not in str(timeline.diagnosis().evidence)


def test_a_figure_that_the_scheduler_has_not_renewed_is_not_flat(timeline):
    stamp = f"{MORNING:%a %b %e %H:%M:%S}"
    for minutes in (0, 10, 20):
        farm = with_job(minutes, 0)
        now = f"{farm.now:%a %b %e %H:%M:%S}: Resource"
        farm.records["7"] = farm.records["7"].replace(now, f"{stamp}: Resource")
        timeline.sample(farm)
    assert "flat" not in str(timeline.diagnosis().evidence)


def test_usual_run_time_wait_estimate_and_look_ups(timeline):
    for turn, (hours, waited) in enumerate([(1, 5), (2, 10), (4, 12)]):
        for minutes, state in ((0, "RUN"), (waited, "DONE")):
            farm = at(20 * turn + minutes)
            ran = hours - (waited - minutes) / 60
            farm.running(30 + turn, "ada", "cmp1", ran, name=f"sim_{turn}", state=state)
            queue = ["ada cmp1"] * (state == "RUN")
            timeline.sample(farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], queue))
    farm = at(60).running(7, "ada", "cmp1", name="sim_99")
    timeline.sample(farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["ada cmp1"]))
    waits, usual, seats, _ = timeline.diagnosis().trend
    assert "took 5 min 0 s to 12 min 0 s, median 10 min 0 s (3 in the last 7 days)" in waits
    assert "usually takes 2 h 0 min" in usual
    assert "full in 7 of 7 samples" in seats

    async def ask(tool, **arguments):
        async with Client(build_server(timeline)) as client:
            return (await client.call_tool(tool, arguments)).structured_content

    past = anyio.run(lambda: ask("query_job_history", name="SIM", state="done", limit=2))
    assert (past["total"], len(past["runs"]), past["usual_run_seconds"]) == (3, 2, 7200)
    assert anyio.run(lambda: ask("query_job_history", name="%' OR 1"))["total"] == 0
    assert "peak 6.00" in anyio.run(lambda: ask("get_host", host="cmp1", days=30))["trend"]


@pytest.mark.parametrize(("content", "said"), [(None, "no history is kept"), (b"x" * 999, "not a")])
def test_without_a_usable_history_the_report_says_so(timeline, content, said):
    if content:
        timeline.history_path.write_bytes(content)
    timeline.incident = Incident()
    assert said in timeline.diagnosis().trend[0]


def test_old_samples_are_dropped(timeline):
    for days in (0, 2, 30, 31):
        timeline.sample(at(days * 24 * 60))
    assert [count(timeline.history_path, each) for each in ("samples", "host_samples")] == [3, 3]


def test_one_sample_with_the_clock_a_year_ahead_erases_nothing(timeline):
    for minutes in (0, 1, 365 * 24 * 60, 3):
        timeline.sample(at(minutes))
    assert count(timeline.history_path, "samples") == 4


def test_a_cpu_figure_that_falls_is_not_flat(timeline):
    for minutes in (0, 10, 20):
        timeline.sample(with_job(minutes, -5 * minutes))
    assert "flat" not in str(timeline.diagnosis().evidence)


def test_waits_of_one_job_after_another_on_one_host_are_not_added_up(timeline):
    for minutes in range(0, 12, 2):
        farm = at(minutes).running(7, "ada", "cmp1")
        holders = [farm.holder("ada cmp1", 0), farm.holder("bo ws1")]
        timeline.sample(farm.feature("Solver", 2, 2, holders, ["ada cmp1"]))
    assert "took 2 min 0 s to 2 min 0 s" in timeline.diagnosis().trend[0]


def test_runs_are_found_by_an_arrays_id_and_a_short_host_name(cluster, farm):
    farm.running(55, "al", "cmp10").running(5, "al", "cmp1.lab")
    farm.records["5"] = farm.records["5"].replace("Job <5>", "Job <5[1]>")
    cluster.json("watch", "--once")
    for question in (["5"], ["5[1]"], ["--host", "cmp1"]):
        assert [run["job"] for run in cluster.json("history", *question)] == ["5[1]"]


def test_a_migration_keeps_the_samples_is_atomic_and_locks_out_older_versions(
    timeline, monkeypatch
):
    timeline.sample(at(0))
    known = database.MIGRATIONS

    def change(db):
        db.execute("CREATE TABLE later (a)")

    monkeypatch.setattr(database, "MIGRATIONS", [*known, change, lambda db: db.execute("nonsense")])
    with pytest.raises(BwhyError, match="syntax error"):
        timeline.sample(at(1))
    monkeypatch.setattr(database, "MIGRATIONS", [*known, change])
    timeline.sample(at(2))
    assert count(timeline.history_path, "samples") == 2
    monkeypatch.setattr(database, "MIGRATIONS", known)
    with pytest.raises(BwhyError, match="Upgrade bwhy"):
        timeline.sample(at(3))


def test_version_1_with_every_table_is_migrated_by_a_writer_only_and_loses_no_row(timeline):
    timeline.sample(at(0))
    path = timeline.history_path
    with closing(sqlite3.connect(path)) as db:
        db.executescript("INSERT INTO told_expiries VALUES ('a'); PRAGMA user_version = 1")
        rows, before = list(db.iterdump()), path.read_bytes()
    with database.reading(path) as db:
        assert db.execute("SELECT * FROM told_expiries").fetchall() == [("a",)]
    assert path.read_bytes() == before
    with database.writing(path) as db:
        assert (db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())) == ((2,), rows)


def test_another_programs_database_is_left_alone(timeline):
    with closing(sqlite3.connect(timeline.history_path)) as db:
        db.execute("CREATE TABLE theirs (a)")
    with pytest.raises(BwhyError, match="another program"):
        timeline.sample(at(0))
    assert count(timeline.history_path, "sqlite_master") == 1


# The real command, which dies when its sample is in the file and not yet committed.
DYING = """
import os, signal
from bwhy_agent.__main__ import main
from bwhy_tools.history import writer

def add_and_die(db, *sample, add=writer.add_sample):
    db.execute("PRAGMA cache_size = 1")
    add(db, *sample)
    os.kill(os.getpid(), signal.SIGKILL)

writer.add_sample = add_and_die
main()
"""


@pytest.mark.parametrize("mishap", ["killed", "out of disk"])
def test_watch_loses_no_committed_sample_and_resumes(cluster, farm, tmp_path, mishap):
    path = tmp_path / "history.db"
    cluster.variables["BWHY_HISTORY_FILE"] = str(path)
    farm.running(1, "al", "cmp1")
    cluster.json("watch", "--once")
    size = path.stat().st_size
    for number in range(3000):
        farm.host(f"more{number}")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    is_killed = mishap == "killed"
    done = subprocess.run(
        [*([sys.executable, "-c", DYING] if is_killed else BWHY), "watch", "--once"],
        env=cluster.install(),
        preexec_fn=None if is_killed else fill_the_disk,
        capture_output=True,
        text=True,
    )
    if is_killed:
        assert (done.returncode, path.stat().st_size > size) == (-signal.SIGKILL, True)
    else:
        assert (done.returncode, "Cannot use the history" in done.stderr) == (1, True)
    assert cluster.json("history", "-u", "al")[0]["job"] == "1"
    assert count(path, "host_samples") == 1
    cluster.json("watch", "--once")
    assert count(path, "hosts") == 3001


def test_one_watcher_at_a_time_goes_on_until_it_is_ended(cluster, farm):
    farm.running(1, "al", "cmp1")
    watcher = cluster.start_at_terminal("watch", "--interval", "1")
    watcher.wait_for("hosts: 1").wait_for("hosts: 1")
    second = cluster.run("watch", "--once")
    watcher.process.terminate()
    watcher.finish()
    assert (second.returncode, "another" in second.stderr) == (1, True)
    assert cluster.calls("bsub", "bkill", "brequeue") == []


def test_history_is_captured_and_replayed(timeline):
    for minutes in range(0, 61, 10):
        timeline.sample(with_job(minutes, min(minutes, 20)))
    timeline.incident.process("Sl", "futex_wait")
    recording = anyio.run(capture, timeline, "7", no_progress)
    timeline.history_path.unlink()
    replayed = diagnose(json.loads(recording.model_dump_json()))
    assert any("CPU flat since" in each.text for each in replayed.evidence)
