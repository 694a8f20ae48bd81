"""A sweep in a license drought: what it pins on which job, and what it makes of the rest."""

from collections import Counter

import pytest

from bwhy_tools.base.wording import Wording
from bwhy_tools.report.sweep import for_model
from drought import VIEWS, score, swept
from farm import SERVER_ADDRESS, Farm

NO_SLOT = "Job slot limit reached: 2 hosts"
UNMET = "Job dependency condition not satisfied: 1 host"


def groups(farm):
    return [
        (x.cause, x.subject, sorted(x.jobs), x.suspected) for x in swept(farm.document()).groups
    ]


def tool(job, cpu=0.0, connected=False, **fields):
    """The process of a job that has run for two hours, as its owner sees it if `connected`."""
    own = {"peers": [f"{SERVER_ADDRESS}:40000"], "labels": {"LSB_JOBID": str(job)}}
    seen = {"pid": 1000 + job, "name": "tool", "age": 7200, "cpu": cpu, "ancestors": [job]}
    return seen | (own if connected else {}) | fields


@pytest.mark.parametrize("view", VIEWS)
def test_no_seat_is_put_on_the_wrong_job_and_no_outage_is_made_up(view):
    total = Counter()
    for seed in range(12):
        total.update(score(seed, view))
    wrong = total["on the wrong job"], total["missing from its set"], total["false outages"]
    assert wrong == (0, 0, 0)
    assert total["seats exact"] > total["seats in a set"] * (view != "lists")


def two_jobs(holder="al cmp1", **second):
    farm = Farm().running(1, "al", "cmp1", interactive=True).running(2, "al", "cmp1", **second)
    farm.running(9, "bo", "cmp2")
    return farm.feature("Solver", 1, 1, [farm.holder(holder)], ["bo cmp2"])


AT_PTS_5 = "al cmp1 /dev/pts/5"
ELSEWHERE = {"connected": True, "peers": ["192.0.2.9:22"]}


@pytest.mark.parametrize(
    ("holder", "processes", "jobs", "is_a_set"),
    [
        (AT_PTS_5, None, ["1", "2"], True),
        (AT_PTS_5, [tool(1, terminal="/dev/pts/4"), tool(2, terminal="/dev/pts/5")], ["2"], False),
        (AT_PTS_5, [tool(1), tool(77, terminal="/dev/pts/5")], [], False),
        ("al cmp1", [tool(1), tool(2)], ["1", "2"], True),
        ("al cmp1", [tool(1), tool(2, age=60)], ["1"], False),
        ("al cmp1", [tool(1, name="sh"), tool(2)], ["2"], False),
        ("al cmp1", [tool(1, connected=True), tool(2, **ELSEWHERE)], ["1"], False),
    ],
    ids=["unseen", "terminal", "login", "alike", "time", "only a shell", "socket"],
)
def test_a_seat_is_matched_to_its_process(holder, processes, jobs, is_a_set):
    farm = two_jobs(holder)
    if processes:
        farm.processes("al cmp1", *processes)
    [found] = swept(farm.document()).blocking[0].holders
    assert (found.jobs, found.ambiguous) == (jobs, is_a_set)


@pytest.mark.parametrize(("untouched", "suggested"), [(3000, ["2"]), (20, [])])
def test_a_session_is_idle_by_its_terminal_whatever_its_average(untouched, suggested):
    farm = two_jobs("al cmp1 /dev/pts/5", idle=0.5, interactive=True)
    farm.processes("al cmp1", tool(1), tool(2, terminal="/dev/pts/5", terminal_idle=untouched))
    assert [each.job for each in swept(farm.document()).suggestions] == suggested


def test_a_job_that_is_seen_to_compute_is_no_waiter():
    farm = Farm().running(1, "al", "cmp1", idle=0.9).running(2, "al", "cmp1", idle=0.9)
    farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"])
    assert swept(farm.document()).blocking[0].waiters[0].jobs == ["1", "2"]
    farm.processes("al cmp1", tool(1, cpu=0.5), tool(2))
    assert swept(farm.document()).blocking[0].waiters[0].jobs == ["2"]


def test_a_seat_at_a_terminal_may_be_a_logins_until_the_host_is_looked_at():
    farm = Farm().running(1, "al", "cmp1", interactive=True).running(9, "bo", "cmp2")
    farm.feature("Solver", 1, 1, [farm.holder(AT_PTS_5)], ["bo cmp2"])
    result = swept(farm.document())
    assert (result.blocking[0].holders[0].ambiguous, result.suggestions) == (True, [])
    farm.processes("al cmp1", tool(1, terminal="/dev/pts/5", terminal_idle=3000))
    assert [each.job for each in swept(farm.document()).suggestions] == ["1"]


@pytest.mark.parametrize(("requests", "suspects"), [(1, ["1"]), (2, ["1", "2"])])
def test_a_job_with_a_little_cpu_is_suspected_only_if_idle_ones_are_too_few(requests, suspects):
    farm = Farm().running(1, "al", "cmp1").running(2, "al", "cmp1", idle=0.15)
    farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"] * requests)
    assert groups(farm) == [("license-wait", "Solver", suspects, True)]


def test_a_job_is_not_suspected_for_its_idle_wrapper_while_its_tool_computes():
    farm = Farm().running(1, "al", "cmp1").running(2, "al", "cmp1", idle=0.1)
    farm.feature("Solver", 1, 1, [farm.holder("bo ws1")], ["al cmp1"] * 2)
    farm.processes("al cmp1", tool(1), tool(2, name="python3"), tool(2, cpu=0.5, pid=2002))
    assert groups(farm) == [("license-wait", "Solver", ["1"], True)]


def crowded():
    farm = Farm()
    for job in range(1, 9):
        farm.running(job, ("al", "bo")[job % 2], f"cmp{job % 2}", cwd="/proj/orion/dv")
    return farm.running(50, "cy", "cmp3", idle=1)


def test_jobs_that_may_be_waiters_are_a_set_and_no_evidence_of_an_outage():
    farm = crowded()
    for name in ("Mesh", "Solver"):
        farm.feature(name, 1, 1, [farm.holder("zoe ws1")], ["al cmp0", "bo cmp1"])
    assert groups(farm) == [("license-wait", "Mesh, Solver", list("12345678"), True)]


@pytest.mark.parametrize(("answers", "cause"), [(False, "io-hang"), (True, "undetermined")])
def test_idle_jobs_are_no_outage_under_a_folder_that_answers(answers, cause):
    farm = crowded()
    if answers:
        farm.more_outputs["df -Pk /proj/orion"] = "Filesystem\nnas:/o 9000000 9 900000 9% /proj\n"
    assert [each[0] for each in groups(farm)] == [cause]


def test_drivers_and_dependent_jobs_fare_as_the_jobs_that_they_wait_for():
    farm = Farm().running(1, "al", "cmp1").running(2, "al", "cmp2", 1, origin="cmp1")
    farm.running(3, "bo", "cmp3").pending(4, "bo", NO_SLOT, origin="cmp3")
    farm.pending(5, "al", UNMET, submit=", Dependency Condition <done(1)>")
    farm.pending(6, "bo", UNMET, submit=", Dependency Condition <done(3)>")
    farm.feature("Solver", 1, 1, [farm.holder("zoe ws1")], ["al cmp2"])
    result = swept(farm.document())
    assert {each.cause: each.jobs for each in result.groups} == {
        "license-wait": ["2"],
        "blocked": ["1"],
        "pend-dependency": ["5"],
    }
    assert (result.others, result.in_turn) == (1, {"pend-slots": 1, "pend-dependency": 1})


def test_a_driver_that_holds_a_seat_is_not_suggested():
    farm = Farm().running(1, "al", "cmp1").running(9, "bo", "cmp2")
    farm.feature("Solver", 1, 1, [farm.holder("al cmp1")], ["bo cmp2"])
    assert [each.job for each in swept(farm.document()).suggestions] == ["1"]
    farm.running(2, "al", "cmp3", 1, idle=1, origin="cmp1")
    assert swept(farm.document()).suggestions == []


def test_a_cycle_is_seen_in_its_first_minutes_and_beside_other_jobs():
    farm = Farm().running(1, "al", "cmp1", 0.05, 0.6).running(2, "bo", "cmp2", 0.05, 0.6)
    farm.feature("Mesh", 1, 1, [farm.holder("al cmp1", 0.04)], ["bo cmp2"])
    farm.feature("Solver", 1, 1, [farm.holder("bo cmp2", 0.04)], ["al cmp1"])
    farm.processes("al cmp1", tool(1, age=180)).processes("bo cmp2", tool(2, age=180))
    assert [(x.jobs, x.closed) for x in swept(farm.document()).cycles] == [(["1", "2"], True)]
    farm.running(3, "bo", "cmp2", idle=1).processes("bo cmp2", tool(2, age=180), tool(3, cpu=0.5))
    [cycle] = swept(farm.document()).cycles
    assert (cycle.jobs, cycle.closed, cycle.text[:16]) == (["1", "2"], False, "Probably a cycle")


def test_the_neighbours_of_a_cycles_job_are_not_suspected_of_its_request():
    farm = Farm().running(1, "al", "cmp1").running(2, "bo", "cmp2").running(3, "bo", "cmp2", 0.1)
    farm.feature("Mesh", 1, 1, [farm.holder("al cmp1")], ["bo cmp2"])
    farm.feature("Solver", 1, 1, [farm.holder("bo cmp2")], ["al cmp1"])
    assert groups(farm) == [("license-cycle", "Mesh, Solver", ["1", "2"], True)]


def test_what_is_left_out_is_counted_and_an_expiry_is_told():
    farm = Farm()
    for number in range(9):
        farm.feature(f"F{number}", 1, 1, [farm.holder("zoe ws1")], ["al ws2"])
    farm.features["F8"] = farm.features["F8"].replace("permanent", "13-mar-2027")
    text = for_model(swept(farm.running(1, "al", "cmp1", idle=1).document()), Wording())
    assert "Further features with a queue: 3" in text
    assert "F8 on 27000@lic01: seats expire on 2027-03-13. Days left: 3" in text
