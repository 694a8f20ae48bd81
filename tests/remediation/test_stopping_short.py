"""A list of jobs that cannot be finished: it fails, names what it left held, and can release it."""

import errno
import shlex

import anyio
import pytest

from bwhy_tools.base.progress import no_progress
from bwhy_tools.facts.caller import Pick
from bwhy_tools.remediation import audit
from bwhy_tools.service.triage import TriageQuestion, triage
from support.ibm.model import Cluster, Job
from support.ibm.site import Served

OUT_OF_TIME = {"ending": "TERM_RUNLIMIT: job killed after reaching LSF run time limit"}


def failed(count, text="", **fields):
    cluster = Cluster()
    for index in range(1, count + 1):
        placed = {f"cmp{index % 2 + 1}": 1}
        job = Job(f"7[{index}]", state="EXIT", placed=placed, output="t_%I.log", **fields)
        cluster.jobs.append(job)
        cluster.files[f"/proj/run/t_{index}.log"] = text
    return Served(cluster)


def out_of_time(count):
    """More time takes three commands a job: hold, change and release."""
    return failed(count, "step 1\n", run_limit=60, **OUT_OF_TIME)


def triaged(served):
    return anyio.run(triage, served, TriageQuestion(["7"])).result


def pick_the_second(served):
    menu = triaged(served).menu
    return anyio.run(served.approvals().apply, menu, Pick(2, "terminal"), no_progress)


def held(served):
    return [job.id for job in served.cluster.jobs if job.state == "PSUSP"]


def fill_the_disk(served, patch, after_commands):
    really_append = audit._append

    def append(path, line):
        if len(served.changes()) >= after_commands:
            raise OSError(errno.ENOSPC, "No space left on device")
        really_append(path, line)

    patch.setattr(audit, "_append", append)


def test_a_full_disk_in_the_middle_is_a_failure_and_not_a_skip(monkeypatch):
    served = failed(50, "cp: lib.db: Stale file handle\n")
    fill_the_disk(served, monkeypatch, after_commands=20)
    outcome = pick_the_second(served)
    assert outcome.status == "failed"
    assert [(each.status, each.count) for each in outcome.results] == [
        ("done", 20),
        ("not-run", 30),
    ]
    assert "No space left on device" in outcome.summary


def test_so_is_a_scheduler_that_stops_answering():
    served = failed(50, "cp: lib.db: Stale file handle\n")

    def break_down(argv):
        if argv[0] == "bjobs" and "7[21]" in argv:
            served.cluster.broken = ("bjobs",)

    served.before = break_down
    outcome = pick_the_second(served)
    assert (outcome.status, len(served.changes())) == ("failed", 20)


@pytest.mark.parametrize("why", ["full disk", "release refused"])
def test_every_job_left_held_is_named_in_one_command_that_frees_them(monkeypatch, why):
    served = out_of_time(30)
    if why == "full disk":
        fill_the_disk(served, monkeypatch, after_commands=20)
    else:
        served.cluster.broken = ("bresume",)
    outcome = pick_the_second(served)
    assert (outcome.status, len(held(served)) > 1) == ("failed", True)
    assert shlex.split(outcome.summary.splitlines()[-1]) == ["bresume", *held(served)]
    assert outcome.left_held == held(served)


class Killed(BaseException):
    pass


def leave_held(served):
    """Nothing more is run or written after the 25th command, as after SIGKILL."""

    def die(argv):
        if len(served.changes()) >= 25:
            raise Killed

    served.before = die
    with pytest.MonkeyPatch.context() as patch:
        fill_the_disk(served, patch, after_commands=26)
        with pytest.raises(BaseExceptionGroup):
            pick_the_second(served)
    served.before = lambda argv: None


def test_a_later_triage_offers_to_release_our_holds_and_no_others():
    served = out_of_time(30)
    leave_held(served)
    ours = held(served)
    served.cluster.job("7[30]").state = "PSUSP"
    release = triaged(served).actions[1]
    assert (release.kind, release.jobs) == ("resume", ours)
    # The 20 jobs of a turn are in hand at once, and not quite in step.
    assert 8 <= len(ours) <= 20
    assert (pick_the_second(served).status, held(served)) == ("done", ["7[30]"])

    served.cluster.job("7[1]").state = "PSUSP"
    assert "resume" not in [each.kind for each in triaged(served).actions]


def test_a_later_diagnosis_says_whose_hold_it_is():
    served = out_of_time(30)
    leave_held(served)
    found = served.diagnose("7[1]")
    assert found.evidence[0].text.startswith("bwhy put it on hold")
    assert [["bresume", "7[1]"]] in [each.commands for each in found.actions]
