"""`bwhy watch`: what it keeps, what that adds to reports, and what it survives."""

import base64
import hmac
import json
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import anyio
import pytest
from mcp import Client

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.history import database, queries
from bwhy_tools.server.app import build_server
from bwhy_tools.service.capture import capture
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.service.watch.watcher import Watcher
from bwhy_tools.service.watch.webhook import payload
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources
from farm import MORNING, Farm
from support.cluster import BWHY
from support.incident import SERVER, Incident, diagnose, lmstat

HOSTILE = "<!channel> <at user_id=all></at> [a](http://b) &"
TAKEN = b'{"code": 0, "errcode": 0}'


class SiteWithHistory(ReplaySite):
    async def recall(self, question, form, read):
        return await read()


class Timeline(Service):
    """Replays whatever incident is current, with a real history file."""

    def __init__(self, path, **settings):
        super().__init__(Settings(history_file=path, **settings), Wording())
        self.incident = self.site = None

    def sources(self):
        self.site = SiteWithHistory(Recording.model_validate(self.incident.document()))
        return Sources(self.site, self.settings, self.history_path)

    def sample(self, farm):
        self.incident = Incident(now=farm.now).on(farm)
        anyio.run(Watcher(self).sample)

    def diagnosis(self):
        return anyio.run(lambda: diagnose_jobs(self, ["7"], with_menus=False)).diagnoses[0]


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
    assert "about 10 min 0 s in all: the median of the 3 waits" in waits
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
    assert "about 2 min 0 s" in timeline.diagnosis().trend[0]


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
    known, change = database.MIGRATIONS, "CREATE TABLE later (a)"
    monkeypatch.setattr(database, "MIGRATIONS", [*known, f"{change}; nonsense"])
    with pytest.raises(BwhyError, match="syntax error"):
        timeline.sample(at(1))
    monkeypatch.setattr(database, "MIGRATIONS", [*known, change])
    timeline.sample(at(2))
    assert count(timeline.history_path, "samples") == 2
    monkeypatch.setattr(database, "MIGRATIONS", known)
    with pytest.raises(BwhyError, match="Upgrade bwhy"):
        timeline.sample(at(3))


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


@pytest.fixture
def webhook(monkeypatch):
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, answer = server.answers.pop(0) if server.answers else (200, TAKEN)
            server.queries.append(dict(parse_qsl(urlsplit(self.path).query)))
            if answer == TAKEN:
                server.taken.append(body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.taken, server.answers, server.queries = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/secret-path?key=secret-key"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def watch_once(tmp_path, webhook, is_waiting, shape="json", daemon=None):
    """Each call is a new watcher, as after a restart."""
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url, webhook_shape=shape)
    farm = Farm().running(1, "al", "cmp1", idle=1 - is_waiting, name=HOSTILE)
    farm.daemon = daemon or farm.daemon
    if not daemon:
        farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"] * is_waiting)
    timeline.sample(farm)
    anyio.run(Watcher(timeline).deliver)
    return [each.get("event") for each in webhook.taken]


def test_a_group_and_its_recovery_are_posted_once_each(tmp_path, webhook):
    assert watch_once(tmp_path, webhook, True) == ["stuck"]
    assert watch_once(tmp_path, webhook, True) == ["stuck"]
    # While the daemon is down, the empty queue proves nothing.
    assert watch_once(tmp_path, webhook, False, daemon="DOWN (-97,121)") == ["stuck"]
    assert watch_once(tmp_path, webhook, False) == ["stuck", "recovered"]
    assert watch_once(tmp_path, webhook, False) == ["stuck", "recovered"]
    assert (webhook.taken[0]["subject"], webhook.taken[0]["diagnose_name"]) == ("Solver", HOSTILE)


@pytest.mark.parametrize(
    ("shape", "refusals"), [("slack", [(503, b"")] * 3), ("feishu", [(200, b'{"code": 19024}')])]
)
def test_a_refused_alert_is_kept_and_names_stay_text(tmp_path, webhook, shape, refusals):
    webhook.answers = list(refusals)
    with pytest.raises(BwhyError, match="kept for the next") as failure:
        watch_once(tmp_path, webhook, True, shape)
    assert "secret-path" not in str(failure.value)
    watch_once(tmp_path, webhook, True, shape)
    [body] = webhook.taken
    text = body["text"] if shape == "slack" else body["content"]["text"]
    assert ("!channel" in text, "<" in text) == (True, False)
    assert body.get("mrkdwn") is False or "](" not in text


@pytest.mark.parametrize("shape", ["wecom", "dingtalk", "json", "slack"])
def test_an_errcode_that_comes_with_http_200_is_a_refusal(tmp_path, webhook, shape):
    webhook.answers = [(200, b'{"errcode": 93000, "errmsg": "invalid key secret-key"}')]
    with pytest.raises(BwhyError, match="errcode 93000 invalid key") as failure:
        watch_once(tmp_path, webhook, True, shape)
    assert "secret-key" not in str(failure.value)
    assert len(watch_once(tmp_path, webhook, True, shape)) == 1


@pytest.mark.parametrize("answer", [b"<html>Please log in</html>", b"{}"])
def test_an_answer_that_is_not_wecoms_is_no_delivery(tmp_path, webhook, answer):
    webhook.answers = [(200, answer)]
    with pytest.raises(BwhyError, match="kept for the next"):
        watch_once(tmp_path, webhook, True, "wecom")


@pytest.mark.parametrize(("shape", "answer"), [("slack", b"ok"), ("json", b'{"errcode": null}')])
def test_other_receivers_need_not_answer_with_a_code(tmp_path, webhook, shape, answer):
    webhook.answers = [(200, answer)]
    for _ in range(2):
        watch_once(tmp_path, webhook, True, shape)
    assert len(webhook.queries) == 1


@pytest.mark.parametrize(("shape", "limit"), [("wecom", 2048), ("dingtalk", 10_000)])
def test_a_chat_message_mentions_nobody_and_fits(shape, limit):
    short = payload({"text": "@all <@al> [a](b)"}, shape)
    assert short == {"msgtype": "text", "text": {"content": "＠all ＜＠al＞ [a] (b)"}}
    long = payload({"text": f"start {'@仿' * 9000} end"}, shape)["text"]["content"]
    assert (long[:5], long[-3:], len(long.encode()) <= limit) == ("start", "end", True)


def test_dingtalk_gets_a_signature_and_a_burst_is_spread_over_rounds(tmp_path, webhook):
    settings = {"webhook_url": webhook.url, "webhook_shape": "dingtalk", "webhook_secret": "SECx"}
    timeline, farm = Timeline(tmp_path / "history.db", **settings), Farm()
    for job in range(1, 13):
        farm.running(job, "al", f"cmp{job}").host(f"cmp{job}", -1)
    timeline.sample(farm)
    for posted in (10, 12):
        anyio.run(Watcher(timeline).deliver)
        assert len(webhook.taken) == posted
    query = webhook.queries[0]
    signed = hmac.new(b"SECx", f"{query['timestamp']}\nSECx".encode(), "sha256").digest()
    assert (base64.b64decode(query["sign"]), query["key"]) == (signed, "secret-key")
    assert len(query["timestamp"]) == len("1800000000000")


def test_an_alert_names_its_users_the_one_with_most_jobs_first(tmp_path, webhook):
    timeline, farm = Timeline(tmp_path / "history.db", webhook_url=webhook.url), Farm()
    for job, user in enumerate("abcdefgg", 1):
        farm.running(job, user, "cmp1")
    timeline.sample(farm.host("cmp1", -1))
    anyio.run(Watcher(timeline).deliver)
    [alert] = webhook.taken
    assert (alert["users"], alert["user_count"]) == (list("gabcdef"), 7)
    assert alert["text"].endswith("Users: g, a, b, c, d, 2 more.")


def test_an_alert_that_an_older_bwhy_stored_without_users_recovers(tmp_path, webhook):
    watch_once(tmp_path, webhook, True)
    with database.writing(tmp_path / "history.db") as db:
        db.execute("UPDATE alerts SET event = json_remove(event, '$.users', '$.user_count')")
    assert watch_once(tmp_path, webhook, False) == ["stuck", "recovered"]


def test_an_alert_that_is_always_declined_does_not_hold_back_the_others(tmp_path, webhook):
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    farm = Farm().running(1, "al", "cmp1", 9).running(2, "bo", "cmp2")
    timeline.sample(farm.host("cmp1", -1).host("cmp2", -1))
    webhook.answers = [(400, b"")]
    with pytest.raises(BwhyError, match="HTTP 400"):
        anyio.run(Watcher(timeline).deliver)
    assert [each["subject"] for each in webhook.taken] == ["cmp2"]


def test_a_suspicion_that_fades_while_its_jobs_still_idle_is_no_recovery(tmp_path, webhook):
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    for load, idle in ((50, 0), (5, 0), (50, 0), (5, 1)):
        timeline.sample(Farm().running(1, "al", "cmp1", idle=idle).host("cmp1", load))
        anyio.run(Watcher(timeline).deliver)
    assert [each["event"] for each in webhook.taken] == ["stuck", "recovered"]


@pytest.mark.parametrize("program", ["bjobs", "lmstat"])
def test_half_an_answer_is_no_recovery(tmp_path, webhook, program):
    watch_once(tmp_path, webhook, True)
    timeline = Timeline(tmp_path / "history.db", webhook_url=webhook.url)
    farm = Farm().running(2, "bo", "cmp2", idle=1)
    timeline.incident = incident = Incident(now=farm.now).on(farm)
    if program == "bjobs":
        incident.answer("bjobs -UF -u all", farm.records["2"], exit=255, stderr="Connection reset")
    else:
        incident.answer(f"lmstat -a -c {SERVER}", lmstat() + "Error getting status: (-16,287)\n")
    watcher = Watcher(timeline)
    assert anyio.run(watcher.sample).gaps
    anyio.run(watcher.deliver)
    assert [each["event"] for each in webhook.taken] == ["stuck"]


def test_history_is_captured_and_replayed(timeline):
    for minutes in range(0, 61, 10):
        timeline.sample(with_job(minutes, min(minutes, 20)))
    timeline.incident.process("Sl", "futex_wait")
    recording = anyio.run(capture, timeline, "7", no_progress)
    timeline.history_path.unlink()
    replayed = diagnose(json.loads(recording.model_dump_json()))
    assert any("CPU flat since" in each.text for each in replayed.evidence)
