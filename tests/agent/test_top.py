"""`bwhy top`, driven by textual's pilot, and its table as `bwhy jobs` prints it."""

import getpass
import threading
from contextlib import asynccontextmanager
from datetime import timedelta

import anyio
import pytest
from anyio.from_thread import start_blocking_portal
from textual.events import Key

from bwhy_agent.cli.screens import pace
from bwhy_agent.cli.screens.app import Desk, TopApp
from bwhy_agent.cli.screens.table_screen import TableScreen
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.report.job_table import cells
from bwhy_tools.service.core import Service
from bwhy_tools.service.job_table import JobTables, job_table
from bwhy_tools.service.lookups import JobFilter
from bwhy_tools.site.live import LiveSite
from bwhy_tools.site.recording import Recording
from farm import MORNING, Farm
from support.cases import ROOT
from support.cluster import run_bwhy
from support.fifos import untouched_fifo
from top_demo import DEMO_FILE, Morning, counting, demo_morning, demo_text

pytestmark = pytest.mark.anyio
NEVER = "Dependency condition invalid or never satisfied"
ME = getpass.getuser()


class Window:
    def __init__(self, pilot):
        self.app, self.press = pilot.app, pilot.press

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def shows(self, text):
        with anyio.move_on_after(30):
            while text not in self.text:
                await anyio.sleep(0.02)
        assert text in self.text
        return self.text


@asynccontextmanager
async def window(service, width=80):
    with start_blocking_portal() as portal:
        desk = Desk(service, None, portal)
        async with TopApp(TableScreen(desk), desk.pace).run_test(size=(width, 24)) as pilot:
            yield Window(pilot)


def replaying(morning, language="en"):
    recording = Recording.model_validate(morning.document("4711"))
    return Service(Settings(), Wording(language), recording)


def answer_for_me(cluster, farm):
    cluster.incident.answer(f"bjobs -UF -u {ME}", "".join(farm.records.values()))
    cluster.incident.answer(f"bjobs -d -w -u {ME}", "".join(farm.ended) or "No job found")
    cluster.install()


def test_the_demo_prints_every_column_where_there_is_no_terminal():
    assert DEMO_FILE.read_text(encoding="utf-8") == demo_text()
    lines = [" ".join(line.split()) for line in run_bwhy("demo", "top").stdout.splitlines()]
    assert lines[:6] == [
        "JOB USER STATE QUEUE HOSTS NAME TIME CPU MEM/ASKED DONE LEFT SEATS WHY LAST_LINE",
        "4711 ada RUN normal cmp01 usb3_sim 2h12m ~0% 410M/8G ? <9h48m >VCSRuntime_Net "
        "License wait Queuing for license feature VCSRuntime_Net: all 2 seats are in use",
        "4650 ada PEND normal - merge_cov 20h00m - - - - - Unmet dependency -",
        "4690 ada RUN normal cmp02 route_top 5h30m ~380% 21G/32G 27% 14h29m! Innovus "
        "Out of time? detail route: iteration 11 of 40",
        "4705 ada RUN normal cmp04 char_lib 3h06m ~0% 1.2G/4G ? <8h54m - "
        "Idle? Overwrite lib.db? [y/n]",
        "4702 ada RUN normal cmp03 sta_signoff 1h24m ~98% 11G/16G 70% 34m PrimeTime "
        "not checked corner 17/24 done",
    ]
    done = run_bwhy("top", "--replay", DEMO_FILE)
    assert (done.returncode, 'needs a terminal. "bwhy jobs"' in done.stderr) == (2, True)


async def test_folds_show_their_trouble_and_a_search_looks_into_them():
    morning = demo_morning()
    morning.job("4720[7]", "regress[7]", "cmp08", 0.8, 0, (1, 4), "test 3 of 200 passed\n")
    async with window(replaying(morning)) as top:
        rows = (await top.shows("usb3_sim")).splitlines()[3:11]
        assert [row.split()[0] for row in rows] == [
            *("4650", "4711", "4690", "4705", "+4720", "4702", "+4730", "4740")
        ]
        assert rows[4].split()[1:] == ["7", "jobs", "regress", "1x", "Idle?"]
        await top.press("end", "up", "space", "down", "down", "c")
        assert top.app.clipboard == "4732"
        await top.press("left")
        assert "lvs" not in top.text
        await top.press("slash", *"q", "backspace", *"57", "space", *"REG")
        assert "4720[2]" in await top.shows("1 found")
        await top.press("escape", "tab")
        assert "bo@cmp03" in await top.shows("VCSRuntime_Net")


async def test_a_users_text_is_only_shown_and_a_replay_runs_nothing():
    morning = demo_morning()
    log = "\x1b]0;title\x07[bold]x[/] [@click=app.quit] password=hunter2abc\n"
    morning.job(4711, "[/b]\x1b[2J仿真", "cmp01", 2, 0, (1, 8), log, command="simv", cwd="/proj/a")
    async with window(replaying(morning, "zh"), width=160) as top:
        await top.shows("[/b]仿真")
        await top.press("down")
        screens = [await top.shows("[bold]x[/] [@click=app.quit] password=[masked]")]
        await top.press("enter")
        await top.shows("选择操作")
        screens.append(await top.shows("password=[masked]"))
        await top.press("4", "enter")
        await top.shows("没有执行任何操作")
    assert not any("hunter2" in each or "\x1b" in each for each in screens)


async def test_only_a_number_and_enter_run_an_option_on_the_job_that_was_diagnosed(
    cluster, farm, monkeypatch
):
    monkeypatch.setattr(pace, "SHORTEST_WAIT", 0)
    farm.pending(9, ME, NEVER).host("cmp1")
    answer_for_me(cluster, farm)
    cluster.incident.answer("bkill 9", "Job <9> is being terminated\n")
    cluster.incident.answer(
        "bjobs -UF 9", farm.records["9"].replace("PEND>", "EXIT>"), after=["bkill", "9"]
    )
    service = cluster.service(monkeypatch)
    async with window(service) as top:
        await top.shows("Unmet dependency")
        table = top.app.screen
        # Keys that come before the menu pick nothing.
        top.app.screen.on_key(Key("enter", "\r"))
        for key in ("3", "enter"):
            top.app.screen.on_key(Key(key, key[0]))
        await top.shows("1-3 pick")
        await top.press("enter", "3", "escape", "enter", "7", "enter")
        await top.shows("no option 7")

        farm.pending(5, ME, NEVER)
        answer_for_me(cluster, farm)
        table._command("r")
        while len(table._jobs.folds.roots) < 2:
            await anyio.sleep(0.02)
        await top.press("3")
        assert ("$ bkill 9" in top.text, cluster.changes()) == (True, [])
        await top.press("enter")
        await top.shows("being terminated")
        assert cluster.changes() == [["bkill", "9"]]

        cluster.program("bjobs", "#!/bin/sh\necho 'mbatchd is down' >&2; exit 255")
        await top.press("escape", "r")
        assert "mbatchd is down" in await top.shows("STALE")
    approved = [x for x in cluster.json("audit") if x["event"] == "approved"]
    assert [(x["job"], x["number"], x["via"]) for x in approved] == [("9", 3, "terminal")]


async def test_a_job_that_stops_after_hours_of_work_is_seen_to_idle():
    service = replaying(demo_morning())
    tables, seen = JobTables(service), []
    for minutes, cpu_minutes in ((0, 300), (1, 301), (2, 301), (15, 301)):
        morning, hours = Morning(Farm(MORNING + timedelta(minutes=minutes))), 5 + minutes / 60
        morning.job(4711, "sim", "cmp01", hours, cpu_minutes / 60 / hours, (1, 4), "")
        service.recording = replaying(morning).recording
        [row] = map(cells, (await tables.next(None, 0)).rows)
        seen.append((row["cpu"], row["why"]))
    busy = "not checked"
    assert seen == [("~100%", busy), ("100%", busy), ("0%", busy), ("0%", "Idle?")]


@pytest.mark.parametrize(
    ("line", "shown"),
    [("epoch {}/40", ("not checked", "25%")), ("Retrying, {} of 40", ("Idle?", "?"))],
)
async def test_a_counter_that_rises_now_speaks_for_a_job_with_little_cpu(line, shown):
    morning = Morning(Farm())
    morning.job(4711, "train", "cmp01", 1, 0.01, (1, 4), counting(line, 10))
    morning.files[0]["mtime"] = MORNING.isoformat()
    [row] = map(cells, (await JobTables(replaying(morning)).next(None, 0)).rows)
    assert (row["why"], row["progress"]) == shown


async def test_no_log_can_hang_the_table_and_what_is_not_known_is_said(cluster, farm, monkeypatch):
    spool = cluster.home / ".lsbatch"
    spool.mkdir()
    for job in (1, 2, "3[2]", 4, 5):
        output = {1: cluster.cwd / "1.log", 4: "/dead/a/4.log", 5: "/dead/a/5.log"}.get(job)
        submit = f", Output File <{output}>" if output else ""
        farm.running(job, ME, "cmp1", idle=1, cwd=str(cluster.cwd), submit=submit)
        farm.records[str(job)] = farm.records[str(job)].replace(f"/home/{ME}", str(cluster.home))
    for name in ("3.1.out", "3.2.out", "22.out"):
        (spool / f"1804644000.{name}").write_text(f"from {name}\n")
    farm.over(6, ME, "cmp1", "EXIT")
    answer_for_me(cluster, farm)
    cluster.program("lmstat", "#!/bin/sh\necho 'Cannot connect to license server'; exit 1")
    hung, mended, read_tail = [], threading.Event(), LiveSite._read_tail

    def read(site, path):
        if path.startswith("/dead"):
            hung.append(path)
            mended.wait()
        return read_tail(site, path)

    monkeypatch.setattr(LiveSite, "_read_tail", read)
    tables = JobTables(cluster.service(monkeypatch, file_timeout=1))
    with untouched_fifo(cluster.cwd / "1.log"):
        await tables.next(None, 300)
        table = await tables.next(None, 300)
    mended.set()
    assert {row.job: (row.standing, row.last_line, row.seats) for row in table.rows} == {
        **dict.fromkeys("1245", ("unchecked", None, None)),
        "3[2]": ("unchecked", "from 3.2.out", None),
        "6": ("failed", None, []),
    }
    assert hung == ["/dead/a/4.log"]
    assert [gap.split()[0] for gap in table.gaps] == ["lmstat", "/dead/a:"]
    # The second table asks only for this user's jobs, and nothing enters one.
    programs = [argv[0] for argv in cluster.calls() if argv[0] != "lsid"]
    assert sorted(programs) == ["bhosts", *["bjobs"] * 3, "lshosts", "lsload"]


def test_polls_slow_down_for_a_slow_or_failing_scheduler_and_an_absent_person():
    polls = pace.Pace(key_at=0)
    assert [polls.wait(now) for now in (0, 700, 4000)] == [30, 120, 300]
    waits = []
    for took in (0.2, 6, None, None, 200, 0.2):
        polls.polled(0, took)
        waits.append(polls.wait(0))
    assert waits == [30, 120, 60, 120, 900, 30]
    assert (polls.is_due(23), polls.is_due(37)) == (False, True)
    polls.is_asked_for = True
    assert (polls.is_due(4), polls.is_due(5)) == (False, True)


@pytest.mark.parametrize(
    ("case", "job", "why"),
    [
        ("make-child-never-starts", "11", "Blocked?"),
        ("poller-child-waits-for-license", "12", "Blocked?"),
        ("ok-colleagues-job-computes", "3", "not checked"),
    ],
)
async def test_a_replay_blames_no_job_for_its_neighbours_license_request(case, job, why):
    recorded = (ROOT / "evals" / "cases" / "farm" / f"{case}.json").read_bytes()
    service = Service(Settings(), Wording("en"), Recording.model_validate_json(recorded))
    live = await JobTables(service).next(None, 0)
    [row] = [each for each in live.rows if each.job == job]
    once = await job_table(service, JobFilter(row.user), None)
    assert [cells(x)["why"] for x in (*live.rows, *once.rows) if x.job == job] == [why, why]
    assert "License wait?" in [cells(each)["why"] for each in once.rows]


async def test_exit_code_zero_and_an_old_diagnosis_do_not_pass_for_all_is_well():
    morning = demo_morning()
    morning.farm.over(4800, "ada", "cmp01", "DONE", name="lint")
    async with window(replaying(morning)) as top:
        assert "4650 merge_cov, queue normal  " in await top.shows("usb3_sim")
        await top.press("end")
        await top.shows("which can hide a failure")
        await top.press("home", "enter")
        assert "condition is" not in await top.shows("Diagnosis of 4650, as of 09:00")
        await top.press("escape", "tab")
        assert "Enter diagnose" not in await top.shows("bo@cmp03")
