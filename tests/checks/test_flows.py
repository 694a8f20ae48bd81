"""Drivers with their child jobs, and chains of dependencies."""

import anyio
import pytest

from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.caller import Caller
from bwhy_tools.report.outline import by_cause
from bwhy_tools.service.diagnose import diagnose_jobs
from farm import MORNING, Farm
from support.incident import Incident
from support.inspections import OUTPUT, host, printed, process
from support.jobs import (
    FUTEX,
    GROWS,
    POLL,
    end,
    lines,
    locked_by,
    nap,
    opening_a_fifo,
    outsider,
    shell,
)
from support.slurm import SlurmCluster, ago, commands_of

CHILD = {"AllocNodes": "n1", "AllocSID": "40", "SubmitTime": ago(1800), "StartTime": ago(1790)}
CHILD |= {"NodeList": "n2", "Name": "step"}
TOO_LARGE = {"NumCPUs": "64", "tres-alloc": "cpu=64,mem=4000M,node=1"}
WORKS = host(process(1, files=[OUTPUT]), log=lines("step {} of 900"), **GROWS)
POLLS = host(shell('while [ -n "$(squeue -h -j $id)" ]; do sleep 5; done', session=40), nap(5))
AWAITS_A_MARKER = host(shell("until [ -e done.flag ]; do sleep 5; done", session=40), nap(5))


class Flow(SlurmCluster):
    """Job 7 is the driver. Each job that runs is seen to work, unless `looks` says otherwise."""

    def __init__(self, driver=POLLS):
        super().__init__()
        self.looks = {"7": driver}
        self.job("7", AllocNodes="login", AllocSID="9")

    def child(self, job_id, look=WORKS, **columns):
        self.looks[job_id] = look
        return self.job(job_id, **CHILD | columns)

    def queued(self, job_id, reason, **columns):
        return self.pending(
            reason, job_id, **CHILD | {"NodeList": "", "StartTime": "N/A"} | columns
        )

    def over(self, job_id, state, code="0:0", seconds_ago=900, **columns):
        return self.job(
            job_id, **CHILD | columns, State=state, exit_code=code, EndTime=ago(seconds_ago)
        )

    def answer(self, argv):
        words = dict(word.split("=", 1) for word in argv if "=" in word)
        if argv[0] == "srun" and "tag" in words:
            look = self.looks[words["tag"].partition("=")[2]]
            return 0, printed(look.model_copy(update={"host": words["host"]}))
        return super().answer(argv)

    def verdict(self):
        diagnosis = self.diagnose()
        assert not [gap for gap in diagnosis.gaps if "check" in gap]
        return diagnosis.cause, diagnosis.kind, diagnosis.confidence


def test_a_driver_whose_children_work_is_healthy_with_their_count():
    diagnosis = Flow().child("8").queued("9", "Priority").over("10", "COMPLETED").diagnose()
    assert diagnosis.summary == (
        "Likely: the job is not stuck. It waits for its child jobs, 3 in all: 1 working, "
        "1 pending, 1 done."
    )
    assert [(x.job, x.state, x.cause) for x in diagnosis.children] == [
        ("8", "RUNNING", "healthy"),
        ("9", "PENDING", "pend-priority"),
        ("10", "COMPLETED", "healthy"),
    ]
    assert (diagnosis.progress.done, diagnosis.progress.total, commands_of(diagnosis)) == (1, 3, [])


def test_the_menu_is_for_the_child_that_can_never_start():
    service = Flow().child("8").queued("9", "PartitionConfig", **TOO_LARGE).service()
    [diagnosis] = anyio.run(diagnose_jobs, service, ["7"]).diagnoses
    assert (diagnosis.cause, diagnosis.kind) == ("blocked", "child-never-starts")
    assert 'waits for job 9 "step", which can never start' in diagnosis.summary
    assert commands_of(diagnosis) == ["scancel 9"]
    menu = anyio.run(service.approvals(service.sources()).peek, diagnosis.menu)
    assert (menu.job.id, menu.cause) == ("9", "pend-resources")


def test_the_wait_is_followed_through_a_driver_of_drivers():
    inner = host(shell("sbatch --wait x", session=50), process(2, "sbatch", POLL, parent=1))
    flow = Flow().child("8", inner)
    flow.child("9", opening_a_fifo(), AllocNodes="n2", AllocSID="50", SubmitTime=ago(60))
    diagnosis = flow.diagnose()
    assert [(each.job, each.depth) for each in diagnosis.waits] == [
        ("7", 0),
        ("8", 1),
        ("9", 2),
        ("9", 3),
    ]
    assert "Job 9: solver (pid 1 on n2) is blocked opening" in diagnosis.summary


@pytest.mark.parametrize(
    ("columns", "link"),
    [
        ({}, "sure"),
        ({"AllocNodes": "n1-ib"}, "sure"),
        ({"AllocSID": "77"}, "guess"),
        ({"AllocNodes": "login", "AllocSID": "9"}, None),
        ({"AllocNodes": "login", "AllocSID": "77", "WorkDir": "/home/ada"}, None),
        ({"SubmitTime": ago(3650)}, None),
    ],
    ids=["session", "another name", "setsid", "sibling", "by hand", "earlier"],
)
def test_a_child_is_known_by_its_session_and_a_guess_is_called_one(columns, link):
    diagnosis = Flow().queued("8", "JobHeldUser", **columns).diagnose()
    is_a_guess = diagnosis.summary.endswith("is a guess.")
    assert ("guess" if is_a_guess else "sure" if diagnosis.children else None) == link


def test_a_guess_among_rival_drivers_offers_no_loss():
    flow = Flow().queued("8", "PartitionConfig", AllocSID="77", **TOO_LARGE)
    assert commands_of(flow.diagnose()) == ["scancel 8"]
    flow.job("6", AllocNodes="login", AllocSID="9")
    assert (flow.verdict()[2], commands_of(flow.diagnose())) == ("possible", [])


@pytest.mark.parametrize(
    ("seconds_ago", "retry", "verdict"),
    [
        (500, False, ("blocked", "child-died", "likely")),
        (3, False, ("blocked", "child-died", "possible")),
        (500, True, ("healthy", "children-work", "likely")),
    ],
)
def test_a_driver_that_waits_for_a_dead_child(seconds_ago, retry, verdict):
    flow = Flow(AWAITS_A_MARKER).over("8", "FAILED", "1:0", seconds_ago)
    if retry:
        flow.child("9", SubmitTime=ago(400))
    assert flow.verdict() == verdict
    assert "scancel 7" not in commands_of(flow.diagnose())


def test_a_child_that_the_scheduler_has_forgotten_is_known_from_the_log():
    flow = Flow(AWAITS_A_MARKER).file("slurm-7.out", "Submitted batch job 8\n", 1800)
    assert "waits for job 8, which ended so long ago" in flow.diagnose().summary


@pytest.mark.parametrize(("driver", "kind"), [(POLLS, "child-kept-out"), (WORKS, "idle-cpus")])
def test_a_child_that_depends_on_its_driver_is_a_fault_only_if_it_is_awaited(driver, kind):
    flow = Flow(driver).queued("8", "Dependency", Dependency="afterok:7(unfulfilled)")
    assert flow.verdict()[1] == kind


def test_a_job_that_works_itself_has_its_stuck_child_beside_the_cause():
    works = host(process(1, files=[OUTPUT], session=40), log=lines("step {} of 900"), **GROWS)
    diagnosis = Flow(works).queued("8", "JobHeldUser").diagnose()
    assert (diagnosis.cause, [each.cause for each in diagnosis.also]) == ("healthy", ["blocked"])


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("poll {}: one job is left", ("blocked", "child-stuck", "possible")),
        ("step {}/900", ("healthy", "moving", "likely")),
    ],
)
def test_status_lines_are_no_progress_while_a_child_is_stuck(line, verdict):
    talker = process(1, "python3", POLL, files=[OUTPUT], session=40)
    flow = Flow(host(talker, log=lines(line), **GROWS)).file("slurm-7.out", lines(line), 1)
    assert flow.child("8", opening_a_fifo()).verdict() == verdict


def test_a_child_that_works_is_in_doubt_while_a_child_of_its_own_is_held():
    works = host(process(1, files=[OUTPUT], session=50), log=lines("step {} of 900"), **GROWS)
    flow = (
        Flow()
        .child("8", works)
        .queued("9", "JobHeldUser", AllocNodes="n2", AllocSID="50", SubmitTime=ago(60))
    )
    assert flow.verdict() == ("blocked", "child-stuck", "possible")
    flow.pending("Dependency", "10", Dependency="afterok:8(unfulfilled)", NumCPUs="1")
    assert flow.diagnose("10").outlook is None


@pytest.mark.parametrize(("seconds", "kind"), [(1800, "child-in-doubt"), (20, "children-queued")])
def test_a_child_that_is_long_pending_for_no_known_reason_is_in_doubt(seconds, kind):
    assert Flow().queued("8", "SomethingNew", SubmitTime=ago(seconds)).verdict()[1] == kind


@pytest.mark.parametrize(
    "query",
    [
        "scontrol show hostnames $SLURM_JOB_NODELIST",
        "scontrol show job $SLURM_JOB_ID",
        'squeue -h -j "${SLURM_JOBID}" -o %L',
    ],
)
def test_a_job_that_asks_about_itself_is_no_driver_of_the_jobs_in_its_folder(query):
    silent = host(shell(f"{query}; ./train", session=40), process(2, call=POLL, parent=1))
    diagnosis = Flow(silent).child("8", AllocNodes="login", AllocSID="77").diagnose()
    assert (diagnosis.cause, diagnosis.children) == ("undetermined", [])


def test_a_silent_job_is_not_ended_for_a_failed_job_that_it_is_not_seen_to_await():
    flow = Flow(host(process(1, "python3", POLL, session=40))).over("8", "FAILED", "1:0")
    flow.file("slurm-8.out", "AssertionError: no rows\n", 900)
    assert (flow.verdict()[2], "scancel 7" in commands_of(flow.diagnose())) == ("possible", False)


def test_no_option_ends_a_child_whose_result_another_job_needs():
    flow = Flow().queued("8", "JobHeldUser")
    flow.pending("Dependency", "6", Dependency="afterok:7(unfulfilled)", NumCPUs="1")
    assert commands_of(flow.diagnose()) == ["scontrol release 8", "scancel 8"]
    assert commands_of(flow.diagnose("6")) == ["scontrol release 8"]
    flow.queued("9", "Dependency", Dependency="afterok:8(unfulfilled)")
    assert "scancel 8" not in commands_of(flow.diagnose())


def test_an_idle_driver_is_offered_no_loss_while_its_children_work():
    flow = Flow(host(process(1, "python3", FUTEX, session=40)))
    assert "scancel 7" in commands_of(flow.diagnose())
    assert commands_of(flow.child("8").diagnose()) == []


def test_a_drivers_own_fault_is_not_hidden_by_children_that_work():
    stuck = opening_a_fifo()
    stuck = stuck.model_copy(
        update={"processes": [stuck.processes[0].model_copy(update={"session": 40})]}
    )
    diagnosis = Flow(stuck).child("8").diagnose()
    assert (diagnosis.kind, commands_of(diagnosis)) == ("fifo", [])
    assert "Its child jobs, 1 in all: 1 working" in [each.text for each in diagnosis.evidence]


def test_one_child_in_doubt_among_working_ones_is_named():
    diagnosis = Flow().child("8").child("9", host(process(1, call=POLL))).diagnose()
    assert (diagnosis.cause, diagnosis.children[0].job) == ("undetermined", "9")


def test_a_child_that_waits_for_its_drivers_lock_is_kept_waiting():
    held = [end(3, "/proj/a.lock", "r", inode=5)]
    holder = outsider(POLL, files=held, labels={"SLURM_JOB_ID": "7"}, age=3600)
    diagnosis = Flow().child("8", locked_by(90, holder)).diagnose()
    assert diagnosis.summary.endswith(
        "waits for this one: this job holds the lock on /proj/a.lock."
    )


def test_children_that_outlive_their_driver_are_told_of_on_both_sides():
    flow = Flow().child("8")
    flow.jobs[0] |= {"State": "FAILED", "exit_code": "1:0", "EndTime": ago(600)}
    [left], [driver] = flow.diagnose().also, flow.diagnose("8").also
    assert "have outlived it, 1 in all (8): 1 working" in left.summary
    assert "its driver, job 7" in driver.summary


def test_a_thousand_children_are_summed_up_with_few_commands():
    flow = Flow()
    for job in range(100, 1100):
        if job < 400:
            flow.over(str(job), "COMPLETED")
        elif job < 600:
            flow.child(str(job), opening_a_fifo() if job == 555 else WORKS)
            flow.file(f"slurm-{job}.out", "step\n", 1700 if job == 555 else 5)
        else:
            flow.queued(str(job), "Priority")
    diagnosis = flow.diagnose()
    assert len(flow.calls) < 25
    assert (diagnosis.child_count, diagnosis.children[0].job, len(diagnosis.children)) == (
        1000,
        "555",
        50,
    )
    assert [each.text for each in diagnosis.evidence[1:6]] == [
        "1 held up (Blocked): job 555",
        "1 working: job 400",
        "198 running with signs of life: job 401-554 556-599",
        "500 pending (Other jobs go first): job 600-1099",
        "300 done: job 100-399",
    ]


def chain(length, look):
    """Job 7 depends on job 100, which depends on job 101, and so on to one that runs."""
    flow = Flow()
    flow.jobs.clear()
    flow.pending("Dependency", Dependency="afterok:100(unfulfilled)", NumCPUs="1")
    for job in range(100, 100 + length):
        flow.pending(
            "Dependency", str(job), Dependency=f"afterok:{job + 1}(unfulfilled)", NumCPUs="1"
        )
    return flow.child(str(100 + length), look)


@pytest.mark.parametrize(
    ("look", "outlook"), [(WORKS, "in-time"), (opening_a_fifo(), "needs-action"), (POLLS, None)]
)
def test_a_long_chain_is_followed_to_its_end_with_few_queries(look, outlook):
    flow = chain(60, look)
    diagnosis = flow.diagnose()
    assert (diagnosis.outlook, "job 160" in diagnosis.summary) == (outlook, True)
    assert len(flow.calls) < 40
    assert "scancel 160" not in commands_of(diagnosis)


def test_a_caller_learns_only_the_state_of_anothers_job_in_a_chain():
    flow = chain(2, WORKS)
    flow.jobs[2] |= {"UserName": "bob", "Name": "secret", "Reason": "held for secret reasons"}
    diagnosis = flow.diagnose(caller=Caller("ada", "user"))
    assert 'Job 101 "-" is PENDING itself' in [each.text for each in diagnosis.evidence]
    assert "secret" not in diagnosis.model_dump_json()


def test_singleton_means_the_earlier_jobs_of_its_name():
    flow = Flow()
    flow.jobs.clear()
    flow.pending("Dependency", Dependency="singleton(unfulfilled)")
    flow.pending("JobHeldUser", "5").pending("JobHeldUser", "4", Name="other")
    diagnosis = flow.diagnose()
    assert (diagnosis.outlook, commands_of(diagnosis)) == ("needs-action", ["scontrol release 5"])


def test_jobs_that_depend_on_each_other_can_never_start():
    flow = chain(2, WORKS)
    flow.jobs[2]["Dependency"] = "afterok:7(unfulfilled)"
    assert "depends on itself, by way of the jobs 100, 101, 7" in flow.diagnose().summary


def test_unlike_jobs_are_never_under_one_sentence():
    farm = Farm()
    for job, user_host in enumerate(("cmp1", "cmp2", "cmp3"), 1):
        farm.running(job, "al", user_host)
    farm.feature("Mesh", 1, 1, [farm.holder("zoe ws1")], ["al cmp1", "al cmp2"])
    farm.feature("Solver", 1, 1, [farm.holder("zoe ws1")], ["al cmp3"])
    result = anyio.run(diagnose_jobs, Incident("al", MORNING).on(farm).service(), ["1", "2", "3"])
    assert [line.partition(". Job")[0] for line in by_cause(result, Wording())] == [
        "license-wait: 2 (1, 2)",
        "license-wait: 1 (3)",
    ]
