"""Whose jobs a group holds, a sweep for one user or queue, and jobs that cannot be told apart."""

import html
import re
from collections import Counter
from functools import partial

import anyio
import pytest
from mcp import Client
from rich.console import Console

from bwhy_tools.report import listings
from bwhy_tools.report.page import sweep_page
from bwhy_tools.report.sweep import for_model, for_terminal
from bwhy_tools.server.app import build_server
from bwhy_tools.service.licenses import license_info
from bwhy_tools.service.sweep import sweep
from farm import MORNING, Farm, demo_farm
from support.incident import Incident, diagnose, replaying


def swept(farm, **scope):
    return anyio.run(partial(sweep, replaying(farm.document()), None, **scope))[0]


def reports(farm, **scope):
    """Return the result, and its text for a terminal, a model and a browser."""
    service = replaying(farm.document())
    result, snapshot = anyio.run(partial(sweep, service, None, **scope))
    console = Console(width=400)
    with console.capture() as terminal:
        console.print(for_terminal(result, service.wording))
    markdown = for_model(result, service.wording).replace("\\", "")
    page = html.unescape(anyio.run(sweep_page, service, result, snapshot))
    return result, [terminal.get(), markdown, page]


def in_queue(farm, job, queue):
    farm.records[str(job)] = farm.records[str(job)].replace("<normal>", f"<{queue}>")
    return farm


def test_a_group_names_its_users_with_the_most_jobs_first():
    farm = Farm()
    for job, user in enumerate([*(f"u{n:02}" for n in range(25)), "zoe", "zoe", "u07"], start=1):
        farm.running(job, user, "cmp1", state="USUSP")
    result, texts = reports(farm)
    [group] = result.groups
    assert (group.user_count, len(group.users)) == (26, 20)
    for text in texts:
        assert "Users: u07, zoe, u00, u01, u02, 21 more." in text


def test_the_sweeps_of_all_users_add_up_to_that_of_the_cluster():
    def verdicts(result):
        return [(job, each.cause, each.subject) for each in result.groups for job in each.jobs]

    farm = demo_farm()
    whole = swept(farm, user="all")
    parts = [swept(farm, user=user) for user in {row.split()[1] for row in farm.rows.values()}]
    assert sorted(each for part in parts for each in verdicts(part)) == sorted(verdicts(whole))
    assert sum((Counter(part.in_turn) for part in parts), Counter()) == whole.in_turn
    assert sum(part.others for part in parts) == whole.others
    for part in parts:
        assert part.stuck + sum(part.in_turn.values()) + part.others == part.job_count > 0
        assert (part.cluster_job_count, part.notes) == (80, [])


def test_one_users_sweep_names_the_strangers_who_hold_the_seats():
    result, texts = reports(demo_farm(), user="dv4")
    [group], [contest] = result.groups, result.blocking
    assert (group.users, group.jobs) == (["dv4"], ["1201", "1205", "1209", "1213"])
    assert [each.user for each in contest.holders] == ["dv1", "dv2", "dv9"]
    assert [each.user == "dv4" for each in contest.waiters] == [True] * 4 + [False] * 10
    assert ([each.job for each in result.suggestions], result.cycles) == (["991"], [])
    for text in texts:
        assert "only the jobs of the user dv4. Unfinished jobs: 4 of the cluster's 80." in text
        assert "Figures on licenses, hosts and folders count everyone's." in text


def test_a_holder_sees_who_waits_for_it_and_a_bystander_sees_neither():
    holder, bystander = swept(demo_farm(), user="dv2"), swept(demo_farm(), user="pd3")
    assert [each.holders[0].jobs for each in holder.blocking] == [["1002"]]
    assert (holder.suggestions, bystander.blocking, bystander.suggestions) == ([], [], [])


def test_a_holder_that_waits_in_turn_leads_to_the_job_that_blocks_it():
    farm = Farm().running(1, "al", "cmp1", 9).running(2, "bo", "cmp2", 9)
    farm.running(3, "cy", "cmp3", 9)
    farm.feature("A", 1, 1, [farm.holder("bo cmp2", 8)], ["al cmp1"])
    farm.feature("B", 1, 1, [farm.holder("cy cmp3", 8)], ["bo cmp2"])
    result = swept(farm, user="al")
    assert [each.feature for each in result.blocking] == ["A", "B"]
    assert [each.job for each in result.suggestions] == ["3"]


def test_a_filter_does_not_hide_that_a_holder_polls_for_a_seat_itself():
    farm = Farm().running(1, "al", "cmp1", 9).running(2, "bo", "cmp2", 9, command="simv")
    farm.feature("A", 1, 1, [farm.holder("bo cmp2", 8)], ["al cmp1"])
    assert [each.job for each in swept(farm, user="al").suggestions] == ["2"]
    farm.feature("VCSRuntime_Net", 1, 1, [farm.holder("zoe ws1")])
    assert swept(farm, user="al").suggestions == []


def test_a_holder_sees_the_pending_jobs_that_want_what_it_reserves():
    wish = ", Requested Resources <rusage[calibre_lic=1]>"
    reason = "Job's requirements for reserving resource (calibre_lic) not satisfied: 2 hosts"
    farm = Farm().running(1, "al", "cmp1", submit=wish).pending(2, "bo", reason, 3, wish)
    for user in ("al", "bo"):
        [contest] = swept(farm, user=user).blocking
        assert (contest.holders[0].jobs, contest.waiters[0].jobs) == (["1"], ["2"])


def test_a_job_that_is_pending_in_two_queues_is_in_both():
    farm = Farm().running(1, "al", "cmp1").pending(2, "al", "Job slot limit reached: 1 host")
    in_queue(farm, 2, "normal,long")
    assert [swept(farm, queue=queue).job_count for queue in ("normal", "long", "lon")] == [2, 1, 0]


@pytest.mark.parametrize(
    ("scope", "note"),
    [
        ({"user": "ali"}, "No unfinished job of a user named ali is seen. Similar names: al."),
        ({"user": "al", "queue": "xyz"}, "No unfinished job is seen in a queue named xyz."),
        (
            {"user": "al", "queue": "long"},
            "The user al has unfinished jobs, but none in the queue long.",
        ),
    ],
)
def test_a_filter_that_matches_nothing_says_so(scope, note):
    farm = in_queue(Farm().running(1, "al", "cmp1").running(2, "bo", "cmp1"), 2, "long")
    result, texts = reports(farm, **scope)
    assert (result.notes, result.job_count, result.groups) == ([note], 0, [])
    assert all(note in text for text in texts)


def test_the_command_and_the_tool_take_both_filters(cluster, farm):
    farm.running(1, "al", "cmp1").running(2, "al", "cmp1").running(3, "bo", "cmp1")
    in_queue(in_queue(farm, 2, "long"), 3, "long")

    async def by_tool():
        async with Client(build_server(replaying(farm.document()))) as client:
            answer = await client.call_tool("sweep_cluster", {"user": "al", "queue": "long"})
        return answer.structured_content

    for found in (*cluster.json("sweep", "-u", "al", "-q", "long"), anyio.run(by_tool)):
        assert (found["user"], found["queue"]) == ("al", "long")
        assert [group["jobs"] for group in found["groups"]] == [["2"]]


def array_on_one_host(pids=False):
    """Its elements started a minute apart. The first 100 hold a seat, and the last 50 queue."""
    farm, holders = Farm(), []
    for index in range(1, 151):
        job, hours = f"5[{index}]", 6 - index / 60
        farm.running(job, "al", "cmp1", hours, idle=0.9 * (index <= 100))
        farm.records[job] = farm.records[job].replace(f"PIDs: {job}", f"PIDs: {index}")
        holders.append(farm.holder("al cmp1", hours, pid=index if pids else None))
    return farm.feature("Solver", 100, 100, holders[:100], ["al cmp1"] * 50)


def test_elements_that_may_hold_or_wait_are_shown_once_as_a_set():
    result, (terminal, markdown, page) = reports(array_on_one_host())
    [holder], waiters = result.blocking[0].holders, result.blocking[0].waiters
    assert (holder.count, len(holder.jobs), holder.ambiguous) == (100, 110, True)
    assert [len(each.jobs) for each in waiters] == [150] * 50
    for text in (terminal, markdown):
        blocking = text.partition("Who blocks whom")[2]
        assert "awaited by al@cmp1 (50 requests)" in blocking
        assert re.findall(r"5\[.*?\]", blocking) == ["5[1-110]", "5[111-150]"]
    labels = re.findall(r"<text x=[^>]*>(.*)</text>", page)
    assert labels == ["5[1-110] al", "al@cmp1", "Solver"]


def test_waiters_keep_their_set_where_no_holder_line_names_it():
    _, (terminal, markdown, page) = reports(array_on_one_host(pids=True))
    for text in (terminal, markdown):
        assert "awaited by some job among 5[1-150] (50 requests)" in text
    assert page.count(">5[1-150] al</text>") == 1


def test_idle_candidates_are_not_merged_into_a_set_that_works():
    farm = Farm().running("5[1]", "al", "cmp1", 9).running("5[2]", "al", "cmp1", 9)
    farm.running("5[3]", "al", "cmp1", 2, idle=1).running(6, "bo", "cmp2")
    holders = [farm.holder("al cmp1", 8), farm.holder("al cmp1", 1)]
    [contest] = swept(farm.feature("Solver", 2, 2, holders, ["bo cmp2"])).blocking
    assert [(len(each.jobs), each.idle) for each in contest.holders] == [(2, True), (3, False)]


def test_the_list_of_licenses_and_a_diagnosis_show_the_set_too():
    document = Incident("al", MORNING).on(array_on_one_host()).document() | {"job": "5[150]"}
    service = replaying(document)
    found = anyio.run(license_info, service, None, None, None, None)
    table = listings.features(found.features, found.total, service.wording)
    assert "Waiting for Solver: al@cmp1 x50\n" in table
    assert re.findall(r"5\[.*?\]\??", table) == ["5[1-150]?"]
    diagnosis = diagnose(document)
    assert "may be job 5[1-149]. Queued requests" in diagnosis.blocked_by[0].text
    assert any(each.text.endswith("on the host: 5[1-149]") for each in diagnosis.evidence)
