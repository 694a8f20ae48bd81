"""The sweep, and who blocks whom, on synthetic clusters."""

import shutil

import anyio
import pytest

from bwhy_tools.schedulers.lsf.brief_format import BriefReader
from bwhy_tools.schedulers.lsf.long_format import Reading, parse_jobs
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.service.sweep import sweep
from farm import DEMO_FILE, MORNING, Farm, demo_farm, demo_text
from support.cases import all_cases, load_case
from support.incident import Incident, diagnose, replaying

UNFINISHED = [
    command["stdout"]
    for case in all_cases().values()
    for command in case.get("commands", ())
    if command["argv"][:2] == ["bjobs", "-UF"]
    if "Status <" in command["stdout"]
    if "Status <EXIT>" not in command["stdout"] and "Status <DONE>" not in command["stdout"]
]


def swept(farm, **settings):
    document = farm if isinstance(farm, dict) else farm.document()
    return anyio.run(sweep, replaying(document, **settings), None)[0]


def causes(result):
    return [(group.cause, group.subject, group.jobs) for group in result.groups]


def contested(*holders, waiters=("bo cmp2",)):
    farm = Farm().running(20, "bo", "cmp2")
    lines = [farm.holder(*holder) for holder in holders]
    return farm.feature("Solver", len(lines), len(lines), lines, waiters)


def ring(size, farm=None):
    farm = farm or Farm()
    for number in range(size):
        who, next_one = f"u{number} cmp{number}", (number + 1) % size
        farm.running(10 + number, *who.split(), idle=0.01 * (number + 1))
        farm.feature(f"Feat{number}", 1, 1, [farm.holder(who)], [f"u{next_one} cmp{next_one}"])
    return farm


def test_the_quick_reader_agrees_with_the_full_one_on_every_recorded_job():
    reading = Reading("bjobs", Calendar(MORNING, MORNING.tzinfo))
    fields = "id user state queue name hosts slots started_at cpu_seconds usage_at pids reasons"
    fields += " pending_reasons reserves submitted_at interactive"
    for text in UNFINISHED:
        pairs = list(zip(BriefReader(reading).read(text), parse_jobs(text, reading), strict=True))
        assert pairs
        for quick, full in pairs:
            for field in fields.split():
                assert getattr(quick, field) == getattr(full, field), (field, text)
    assert len(UNFINISHED) > 50


def test_demo_is_ranked_by_wasted_slot_hours_and_every_job_is_counted_once():
    result = swept(demo_farm())
    assert [(g.cause, g.job_count, g.wasted_slot_hours, g.suspected) for g in result.groups] == [
        ("license-wait", 14, 83.0, False),
        ("license-cycle", 2, 42.0, True),
        ("undetermined", 1, 31.2, True),
        ("host-overload", 5, 15.0, True),
        ("io-hang", 4, 10.0, True),
        ("pend-dependency", 1, 0, False),
    ]
    assert result.in_turn == {"pend-slots": 12}
    assert result.stuck + 12 + result.others == result.job_count == 80
    assert [(each.job, each.seats) for each in result.suggestions] == [("1302", 1), ("991", 2)]
    assert DEMO_FILE.read_text(encoding="utf-8") == demo_text()


@pytest.mark.parametrize("count", [5, 500])
def test_the_commands_do_not_depend_on_the_number_of_jobs(cluster, farm, count):
    for job in range(1, count + 1):
        farm.running(job, f"u{job % 3}", "cmp1", idle=1)
    cluster.incident.on(farm)
    cluster.farm = None
    assert cluster.json("sweep")[0]["others"] == count
    programs = sorted(argv[0] for argv in cluster.calls())
    assert programs == ["bhosts", "bjobs", "bjobs", "lmstat", "lshosts", "lsid", "lsload"]


@pytest.mark.parametrize(
    ("second_job", "pid", "jobs", "ambiguous"),
    [
        ({"hours": 9}, None, ["1", "2"], True),
        ({"hours": 9}, 2, ["2"], False),
        ({"hours": 1}, None, ["1"], False),
        ({"hours": 1}, 77, ["1"], True),
    ],
)
def test_a_holder_is_matched_by_start_time_and_pid(second_job, pid, jobs, ambiguous):
    farm = contested(("al CMP1.lab.example", 5, 1, pid))
    result = swept(farm.running(1, "al", "cmp1", 9).running(2, "al", "cmp1", **second_job))
    [holder] = result.blocking[0].holders
    assert (holder.jobs, holder.ambiguous) == (jobs, ambiguous)
    assert [each.job for each in result.suggestions] == ([] if ambiguous else jobs)


@pytest.mark.parametrize(
    ("held_hours", "job", "is_idle"),
    [
        (30, {"idle": 0.01}, True),
        (30, {"idle": 0.9}, False),
        (30, {"idle": 0.9, "state": "USUSP"}, True),
        # It queued for 30 hours, and has computed since it got its seat.
        (1, {"idle": 0.03}, False),
        (0.1, {"idle": 0}, False),
    ],
)
def test_a_holder_is_idle_only_if_it_cannot_have_worked_with_its_seat(held_hours, job, is_idle):
    result = swept(contested(("al cmp1", held_hours)).running(1, "al", "cmp1", 31, **job))
    assert result.blocking[0].holders[0].idle is is_idle


def edited(farm, old, new):
    farm.records["1"] = farm.records["1"].replace(old, new)


def also_holds(farm, feature, *lines, queued=()):
    farm.feature(feature, len(lines), len(lines), lines, queued)


DOUBTS = {
    "working sibling": lambda farm: farm.running(2, "al", "cmp1", 1, idle=1),
    "fresh seat": lambda farm: also_holds(farm, "Other", farm.holder("al cmp1.lab", 0.02)),
    "waits itself": lambda farm: also_holds(
        farm.running(2, "al", "cmp1", 1), "Other", farm.holder("zoe ws1"), queued=["al cmp1"]
    ),
    "seats are free": lambda farm: farm.feature(
        "Solver", 9, 1, [farm.holder("al cmp1", 8)], ["bo cmp2"]
    ),
    "two hosts": lambda farm: edited(farm, "<1*cmp1>", "<cmp1> <cmp2>"),
    "no report": lambda farm: edited(farm, "Resource usage collected", "Running"),
    "out of contact": lambda farm: edited(farm, "<RUN>", "<UNKWN>"),
}


@pytest.mark.parametrize("add_doubt", DOUBTS.values(), ids=DOUBTS)
def test_any_doubt_keeps_an_idle_holder_from_being_suggested(add_doubt):
    farm = contested(("al cmp1", 8)).running(1, "al", "cmp1", 20)
    assert [each.job for each in swept(farm).suggestions] == ["1"]
    add_doubt(farm)
    assert swept(farm).suggestions == []


def test_a_busy_flow_that_queues_for_one_more_seat_is_in_no_cycle():
    farm = contested(*[("al cmp1", 0.02)] * 4, waiters=["al cmp1"])
    result = swept(farm.running(1, "al", "cmp1", 9, idle=3.9, slots=4))
    assert (result.cycles, result.suggestions) == ([], [])


def test_a_cycle_is_broken_only_at_a_job_that_holds_enough():
    farm = Farm().running(1, "al", "cmp1", 9, 0.02).running(2, "bo", "cmp2", 9, 0.03)
    farm.running(3, "cy", "cmp3", 9)
    farm.feature("A", 3, 3, [farm.holder("al cmp1", 8, 2), farm.holder("cy cmp3", 8)], ["bo cmp2"])
    farm.feature("B", 1, 1, [farm.holder("bo cmp2", 8)], ["al cmp1", "cy cmp3"])
    farm.features["A"] = farm.features["A"].replace("for 1 license", "for 2 licenses")
    assert [each.job for each in swept(farm).suggestions] == ["1"]


@pytest.mark.parametrize("held", ["calibre_lic=0", "calibre_lic=1:duration=5"])
def test_a_reservation_that_is_empty_or_has_lapsed_holds_nothing(held):
    wish = ", Requested Resources <rusage[{}]>".format
    reason = "Job's requirements for reserving resource (calibre_lic) not satisfied: 2 hosts"
    farm = Farm().running(1, "al", "cmp1", submit=wish(held))
    assert swept(farm.pending(2, "bo", reason, 3, wish("calibre_lic=1"))).blocking[0].holders == []


def test_a_job_on_two_hosts_is_put_down_to_the_dead_one():
    farm = Farm().running(1, "al", "cmp1", state="UNKWN").host("cmp2", -1)
    edited(farm, "<1*cmp1>", "<cmp1> <cmp2.lab>")
    assert causes(swept(farm)) == [("host-unreachable", "cmp2.lab", ["1"])]


def test_a_name_cannot_give_a_job_to_another_user():
    farm = contested(("al cmp1", 8)).running(1, "al", "cmp1", 9, name="x>, User <bo>, y")
    result = swept(Incident("ops", MORNING).on(farm).document())
    assert [(each.job, each.user) for each in result.suggestions] == [("1", "al")]


def test_an_ambiguous_waiter_is_only_suspected():
    result = swept(contested(("al ws1", 1)).running(21, "bo", "cmp2", idle=0.9))
    assert (causes(result), result.groups[0].suspected) == (
        [("license-wait", "Solver", ["20"])],
        True,
    )


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_closed_cycle_is_broken_at_the_job_with_the_least_to_lose(size):
    result = swept(ring(size))
    assert [(len(cycle.jobs), cycle.closed) for cycle in result.cycles] == [(size, True)]
    assert [(each.job, each.cause) for each in result.suggestions] == [("10", "license-cycle")]


def test_a_cycle_that_another_holder_can_end_is_no_ground_for_a_kill():
    farm = ring(2)
    farm.feature("Feat0", 2, 2, [farm.holder("u0 cmp0"), farm.holder("zoe ws1")], ["u1 cmp1"])
    result = swept(farm)
    assert ([cycle.closed for cycle in result.cycles], result.suggestions) == ([False], [])


def test_a_dead_daemon_takes_in_the_idle_jobs_and_sick_hosts_keep_their_own():
    farm = Farm().running(1, "al", "cmp1").running(2, "bo", "cmp2", 3).running(3, "cy", "cmp3", 4)
    farm.running(4, "di", "cmp1", idle=1).host("cmp2", -1).host("cmp3", paging=900, free="100M")
    farm.daemon = "The desired vendor daemon is down. (-97,121)"
    assert causes(swept(farm)) == [
        ("memory-pressure", "cmp3", ["3"]),
        ("host-unreachable", "cmp2", ["2"]),
        ("license-server-down", "27000@lic01", ["1"]),
    ]


def test_a_tool_that_polls_for_a_full_feature_is_suspected_unless_it_has_a_seat():
    farm = Farm().running(1, "al", "cmp1", command="simv").running(2, "bo", "cmp2", command="simv")
    result = swept(farm.feature("VCSRuntime_Net", 1, 1, [farm.holder("al cmp1")]))
    assert ("license-wait", "VCSRuntime_Net", ["2"]) in causes(result)
    assert result.suggestions[0].job == "1"


def test_a_full_file_system_is_found_from_this_host():
    document = Farm().running(1, "al", "cmp1", cwd="/proj/x/run").document()
    full = "Filesystem\nnas:/x 1000 1000 0 100% /proj/x\n"
    document["commands"].append(
        {"t": 0, "argv": ["df", "-Pk", "/proj/x"], "exit": 0, "stdout": full}
    )
    assert causes(swept(document)) == [("disk-full", "/proj/x", ["1"])]


def test_pending_jobs_point_to_the_idle_job_that_reserves_their_license():
    wish = ", Requested Resources <rusage[calibre_lic=1]>"
    reason = "Job's requirements for reserving resource (calibre_lic) not satisfied: 2 hosts"
    result = swept(Farm().running(1, "al", "cmp1", submit=wish).pending(2, "bo", reason, 3, wish))
    assert ("pend-license", "calibre_lic", ["2"]) in causes(result)
    assert result.suggestions[0].job == "1"


def test_with_only_a_plain_list_it_says_so_and_still_finds_the_queue():
    result = swept(load_case("lsf/vl-008"))
    assert "bjobs -UF -u all" in result.gaps[0]
    assert ("license-wait", True) in [(group.cause, group.suspected) for group in result.groups]


@pytest.mark.parametrize(("operators", "programs"), [((), []), (("ops",), ["brequeue", "bkill"])])
def test_only_operators_get_commands_for_other_peoples_jobs(operators, programs):
    incident = Incident("ops", MORNING).on(demo_farm())
    actions = swept(incident.document(), operators=operators).suggestions[1].actions
    commands = [command for each in actions for command in each.commands]
    assert commands == [[program, "991"] for program in programs]


def test_one_jobs_diagnosis_names_the_idle_holder():
    farm = contested(("al cmp1", 31)).running(1, "al", "cmp1", 32, idle=0.01)
    diagnosis = diagnose(Incident("bo", MORNING).on(farm).document() | {"job": "20"})
    assert [(each.jobs, each.idle) for each in diagnosis.blocked_by] == [(["1"], True)]
    assert "Job 1 of al has held 1 of the Solver seats for 31 h" in diagnosis.evidence[1].text
    assert {argv[-1] for action in diagnosis.actions for argv in action.commands} == {"20"}


def test_one_jobs_diagnosis_finds_a_cycle_of_three():
    incident = Incident("u0", MORNING).on(ring(3))
    diagnosis = diagnose(incident.document() | {"job": "10"})
    assert diagnosis.evidence[1].text.count("waits for") == 3
    assert "wait" not in [action.kind for action in diagnosis.actions]


@pytest.mark.parametrize("has_woken", [False, True])
def test_an_idle_holder_is_killed_only_if_it_is_still_idle(cluster, farm, has_woken):
    farm.running(1, "al", "cmp1", 9).running(2, "bo", "cmp2")
    farm.feature("Solver", 1, 1, [farm.holder("al cmp1", 8)], ["bo cmp2"])
    cluster.variables["BWHY_OPERATORS"] = cluster.incident.user
    menu = cluster.json("sweep")[0]["suggestions"][0]["menu"]
    farm.running(1, "al", "cmp1", 9, idle=0.5 * has_woken)
    cluster.start_at_terminal("approve", menu).wait_for("Pick").type("4").finish()
    assert cluster.calls("bkill") == ([] if has_woken else [["bkill", "1"]])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_draws_in_a_browser_and_names_stay_text(cluster, farm, tmp_path):
    from playwright.sync_api import sync_playwright

    name = '"></title></svg><img src=x onerror=document.title=1>'
    farm.running(1, "al", "cmp1", 9, name=name).running(2, "bo", "cmp2", name=name)
    farm.feature("<b>Solver</b>", 1, 1, [farm.holder("al cmp1", 8)], ["bo cmp2"])
    cluster.run("watch", "--once")
    assert cluster.run("sweep", "--html", tmp_path / "page.html").returncode == 0
    requests = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert name in page.inner_text("#groups")
        assert page.locator("img, script, svg b").count() == 0
        assert "<b>Solver</b>" in page.text_content("#graph .feature")
        assert page.locator("#graph .idle rect").bounding_box()["width"] > 100
        assert page.locator(".plot polyline").count() == 3
    assert len(requests) == 1


@pytest.mark.parametrize(("limit", "outlook"), [(4, "never"), (16, "in-time")])
def test_sweep_and_diagnosis_agree_on_a_job_at_its_users_limit(limit, outlook):
    reason = "The user has reached his/her job slot limit"
    farm = Farm().host("cmp1").pending(7, "ada", reason, submit=", 8 Processors Requested")
    heading = "USER/GROUP JL/P MAX NJOBS PEND RUN SSUSP USUSP RSV\n"
    incident = Incident(now=farm.now).on(farm)
    incident.answer("busers ada", f"{heading}ada - {limit} 20 8 {limit - 4} 0 0 0\n")
    result = swept(incident.document())
    assert incident.diagnose().outlook == outlook
    assert result.in_turn == ({} if outlook == "never" else {"pend-user-limit": 1})
    assert [group.jobs for group in result.groups] == ([["7"]] if outlook == "never" else [])
