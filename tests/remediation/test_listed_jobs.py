"""One approval for a list of jobs, on the stand-in cluster, which keeps what each command did."""

import json

import anyio
import pytest

from bwhy_tools.base.errors import BwhyError, Refused
from bwhy_tools.base.progress import no_progress
from bwhy_tools.facts.caller import Pick
from bwhy_tools.service.run_command import answer_command
from bwhy_tools.service.triage import TriageQuestion, triage
from support.ibm.model import Cluster, Job
from support.ibm.site import Served

pytestmark = pytest.mark.usefixtures("private_home")
STALE = "cp: lib.db: Stale file handle\n"
PICK = Pick(2, "terminal")


def regression(count, text=STALE):
    cluster = Cluster()
    for index in range(1, count + 1):
        host = f"cmp{index % 2 + 1}"
        cluster.jobs.append(Job(f"7[{index}]", state="EXIT", placed={host: 1}, output="t_%I.log"))
        cluster.files[f"/proj/run/t_{index}.log"] = text
    return Served(cluster)


def rerun_menu(served):
    return anyio.run(triage, served, TriageQuestion(["7"])).result.menu


def apply(served, menu):
    return anyio.run(served.approvals().apply, menu, PICK, no_progress)


def audit(home):
    lines = [line for path in home.rglob("audit*") for line in path.read_text().splitlines()]
    return [json.loads(line) for line in lines]


def test_each_job_is_checked_and_audited_and_one_that_changed_is_skipped(private_home):
    served = regression(4)
    menu = rerun_menu(served)
    vars(served.cluster.job("7[3]")).update(state="RUN", restarts=1)
    outcome = apply(served, menu)
    assert [(each.status, each.jobs) for each in outcome.results] == [
        ("done", ["7[1]", "7[2]", "7[4]"]),
        ("skipped", ["7[3]"]),
    ]
    assert sorted(served.changes()) == [f"brequeue -e 7[{index}]" for index in (1, 2, 4)]
    intents = [entry["job"] for entry in audit(private_home) if entry["event"] == "intent"]
    assert sorted(intents) == ["7[1]", "7[2]", "7[4]"]
    with pytest.raises(BwhyError):
        apply(served, menu)
    assert len(served.changes()) == 3


def test_an_interrupted_run_says_what_was_done_and_cannot_be_repeated():
    served = regression(50)
    menu, approvals = rerun_menu(served), served.approvals()

    async def interrupted():
        with anyio.CancelScope() as scope:
            served.before = lambda argv: len(served.changes()) == 25 and scope.cancel()
            await approvals.apply(menu, PICK, no_progress)

    anyio.run(interrupted)
    served.before = lambda argv: None
    not_run = next(each for each in approvals.outcome.results if each.status == "not-run")
    untouched = [job.id for job in served.cluster.jobs if not job.restarts]
    assert 10 <= len(not_run.jobs) <= 25
    assert set(not_run.jobs) <= set(untouched)
    with pytest.raises(BwhyError):
        apply(served, menu)
    assert max(job.restarts for job in served.cluster.jobs) == 1


def test_a_command_that_lists_jobs_is_one_menu():
    served = Served(Cluster(jobs=[Job("7"), Job("8"), Job("9")]))
    answer = anyio.run(answer_command, served, "bkill 7 9")
    assert served.changes() == []
    assert apply(served, answer.menu).status == "done"
    assert [job.state for job in served.cluster.jobs] == ["EXIT", "PEND", "EXIT"]


@pytest.mark.parametrize("line", ["bkill 7 8", "bkill 7 0", "bkill 7 9", "bkill -u all 7"])
def test_a_list_may_hold_neither_anothers_job_nor_what_the_scheduler_would_expand(line):
    served = Served(Cluster(jobs=[Job("7"), Job("8", "bo"), Job("9[1]"), Job("9[2]")]))
    with pytest.raises(Refused):
        anyio.run(answer_command, served, line)
    assert served.changes() == []


def test_an_arrays_throttle_is_changed_and_verified():
    served = Served(Cluster(jobs=[Job("9[1]"), Job("9[2]")], throttle=1))
    answer = anyio.run(answer_command, served, "bmod -J %5 9")
    assert (apply(served, answer.menu).status, served.cluster.throttle) == ("done", 5)


def test_a_bad_hosts_failures_are_rerun_without_it():
    served = regression(24, "Illegal instruction (core dumped)\n")
    for job in served.cluster.jobs:
        job.feature = "rhel7"
        if "cmp1" in job.placed:
            job.state = "DONE"
            served.cluster.files[f"/proj/run/t_{job.id[2:-1]}.log"] = "TEST PASSED\n"
    found = anyio.run(triage, served, TriageQuestion(["7"])).result
    pick = Pick(next(each.number for each in found.actions if each.commands), "terminal")
    assert anyio.run(served.approvals().apply, found.menu, pick, no_progress).status == "done"
    rerun = [job for job in served.cluster.jobs if job.restarts]
    assert len(rerun) == 12
    assert {(job.state, job.feature, job.avoided) for job in rerun} == {
        ("PEND", "rhel7", ("cmp2",))
    }
