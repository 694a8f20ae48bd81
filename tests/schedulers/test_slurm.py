"""Slurm's formats and rules, on a made-up cluster. test_slurm_live.py has the real one."""

from datetime import timedelta

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bwhy_agent.chat.question import read_question
from bwhy_evals.prose import asserted_causes
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.facts.caller import Caller
from bwhy_tools.schedulers.registry import parse_job_id, read_request
from bwhy_tools.schedulers.slurm import values
from bwhy_tools.schedulers.slurm.rows import parse_rows
from bwhy_tools.service.run_command import answer_command
from support.incident import NOON
from support.slurm import SlurmCluster, ago, commands_of

WAIT = "Waiting for license Solver_Pro\n"


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (values.seconds, "4:50", 290),
        (values.seconds, "00:03.120", 3.12),
        (values.seconds, "2-01:00:00", 176400),
        (values.seconds, "UNLIMITED", None),
        (values.seconds, "213503982334-14:25:51", None),
        (values.megabytes, "1.50G", 1536),
        (values.megabytes, "2097152", 2),
        (values.exit_status, "34304", (134, 0)),
        (values.exit_status, "139", (139, 11)),
        (values.exit_status, "0:11", (139, 11)),
        (values.exit_status, "3:0", (3, 0)),
        (values.host_list, "n[08-10,3],gpu1", ("n08", "n09", "n10", "n3", "gpu1")),
        (values.host_list, "r[1-2]n[0-1]-ib", ("r1n0-ib", "r1n1-ib", "r2n0-ib", "r2n1-ib")),
        (values.host_list, "None assigned", ()),
        (parse_job_id, " ４７１１_０３ ", "4711_3"),
        (parse_job_id, "4711_0", "4711_0"),
        (parse_job_id, "4711+1", "4711+1"),
        (lambda text: read_question(text).job_ids, "作业4711_3卡住了", ["4711_3"]),
    ],
)
def test_values_are_read(read, text, value):
    assert read(text) == value


@given(st.lists(st.text(alphabet="7|ab\n \r="), min_size=1))
def test_no_name_can_break_or_forge_a_row(names):
    text = "".join(f"7|c0ffee|{name}|c0ffee|\n" for name in names)
    assert [row["name"] for row in parse_rows(text, ["id", "name"])] == names


@pytest.mark.parametrize(
    ("reason", "cause", "outlook"),
    [
        ("Priority", "pend-priority", "in-time"),
        ("JobHeldAdmin", "pend-held", "needs-action"),
        ("launch failed requeued held", "pend-held", "needs-action"),
        ("PartitionInactive", "pend-queue-closed", "needs-action"),
        ("QOSMaxWallDurationPerJobLimit", "pend-resources", "never"),
        ("AssocMaxMemPerNode", "pend-resources", "never"),
        ("PartitionConfig", "pend-resources", "never"),
        ("QOSMaxJobsPerUserLimit", "pend-user-limit", "in-time"),
        ("JobArrayTaskLimit", "pend-user-limit", "in-time"),
        ("AssocGrpJobsLimit", "pend-quota", "in-time"),
        ("AssocGrpCpuLimit", "pend-quota", None),
        ("QOSMaxCpuPerUserLimit", "pend-user-limit", None),
        ("AssocGrpCPURunMinutesLimit", "pend-quota", None),
        ("Reservation", "pend-host-unavailable", None),
        ("AssocGrpBillingMinutes", "pend-quota", "needs-action"),
        ("ReqNodeNotAvail, Reserved for maintenance", "pend-host-unavailable", "in-time"),
        ("ReqNodeNotAvail, May be reserved for other job", "pend-priority", "in-time"),
        ("SomeReasonOfTomorrow", "undetermined", None),
    ],
)
def test_pending_reason_gives_its_cause_and_outlook(reason, cause, outlook):
    diagnosis = SlurmCluster().pending(reason).job("8").diagnose()
    assert (diagnosis.cause, diagnosis.outlook) == (cause, outlook)
    assert any(reason in proof.text for proof in diagnosis.evidence)
    assert any(cause in causes for causes in asserted_causes(diagnosis.summary))


def test_a_users_only_job_at_their_limit_is_not_promised_a_start():
    assert SlurmCluster().pending("QOSMaxJobsPerUserLimit").diagnose().outlook is None


@pytest.mark.parametrize(
    ("reason", "nodes", "named", "verdict"),
    [
        ("Resources", [("allocated", 8), ("mixed", 6)], "", ("pend-slots", "confirmed")),
        ("Resources", [("mixed", 1), ("mixed", 1)], "", ("pend-resources", "likely")),
        ("ReqNodeNotAvail", [("down*", 0), ("allocated", 8)], "", ("pend-slots", "possible")),
        (
            "ReqNodeNotAvail",
            [("down*", 0), ("idle", 0)],
            "n1",
            ("pend-host-unavailable", "confirmed"),
        ),
        (
            "ReqNodeNotAvail",
            [("down*", 0), ("drained", 0)],
            "",
            ("pend-host-unavailable", "confirmed"),
        ),
    ],
)
def test_vague_reasons_are_checked_against_the_nodes(reason, nodes, named, verdict):
    cluster = SlurmCluster().pending(reason, ReqNodes=named)
    cluster.nodes = dict(zip(("n1", "n2"), nodes, strict=True))
    diagnosis = cluster.diagnose()
    assert (diagnosis.cause, diagnosis.confidence) == verdict
    assert any(diagnosis.cause in causes for causes in asserted_causes(diagnosis.summary))


def test_request_that_can_spread_over_nodes_is_not_too_large():
    request = {"NumCPUs": "12", "MinMemory": "8000M", "tres-alloc": "cpu=12,mem=96000M,node=1"}
    assert SlurmCluster().pending("Priority", **request).diagnose().outlook == "in-time"


def test_more_hosts_than_the_partition_has_can_never_start():
    diagnosis = SlurmCluster().pending("PartitionNodeLimit", NumNodes="3").diagnose()
    assert (diagnosis.cause, diagnosis.outlook) == ("pend-resources", "never")
    assert any(diagnosis.cause in causes for causes in asserted_causes(diagnosis.summary))


@pytest.mark.parametrize(
    ("columns", "switch"),
    [
        ({}, ["scontrol update JobId=7 Partition=other"]),
        ({"NumCPUs": "9"}, []),
        ({"NumNodes": "2"}, []),
        ({"MinMemory": "70000M", "tres-alloc": "cpu=4,mem=70000M,node=1"}, []),
        ({"Feature": "avx512"}, []),
        ({"tres-alloc": "cpu=4,mem=4000M,node=1,gres/gpu=1"}, []),
    ],
)
def test_no_switch_is_offered_to_a_partition_that_may_not_hold_the_job(columns, switch):
    cluster = SlurmCluster().pending("PartitionDown", **columns)
    cluster.partitions += "PartitionName=other MaxTime=UNLIMITED Nodes=n2 State=UP\n"
    assert [each for each in commands_of(cluster.diagnose()) if "Partition=" in each] == switch


def test_dependency_sees_a_failed_element_that_squeue_has_dropped():
    cluster = SlurmCluster().pending("Dependency", Dependency="afterok:5_*(unfulfilled)").job("5_2")
    assert (
        cluster.step("5.batch", "03:50:00").file("slurm-5_2.out", "step 9\n").diagnose().outlook
        == "in-time"
    )
    cluster.records = [
        {"JobID": "5_1", "JobIDRaw": "6", "State": "FAILED", "ExitCode": "1:0"},
        {"JobID": "5_2", "JobIDRaw": "5", "State": "RUNNING"},
    ]
    assert cluster.diagnose().outlook == "never"


def test_of_several_licenses_the_short_one_is_named_with_its_holder():
    cluster = SlurmCluster().pending("Licenses", Licenses="mesh:1,solver@db:2")
    cluster.job("8", UserName="bo", Licenses="solver@db:3")
    cluster.licenses = (
        "LicenseName=mesh Total=4 Used=0 Free=4 Reserved=0 Remote=no\n"
        "LicenseName=solver@db Total=4 Used=3 Free=1 Reserved=0 Remote=yes LastConsumed=0\n"
    )
    feature = cluster.diagnose().license
    assert (feature.feature, feature.free, feature.holders[0].user) == ("solver@db", 1, "bo")


def test_pause_after_a_requeue_is_no_begin_time():
    soon = str(int((NOON + timedelta(seconds=100)).timestamp()))
    causes = [
        SlurmCluster().pending("BeginTime", EligibleTime=soon, RestartCnt=count).diagnose().cause
        for count in "01"
    ]
    assert causes == ["pend-held", "pend-new"]


def test_cpu_time_counts_ended_steps_or_is_unknown_but_never_too_low():
    cluster = SlurmCluster().job().step("7.batch", "00:00:01").step("7.1", "00:00:02")
    assert cluster.diagnose().details.cpu_seconds is None
    cluster.step_names["7.1"] = "bwhy-probe"
    assert cluster.diagnose().details.cpu_seconds == 3
    cluster.records = [{"JobID": "7.0", "JobIDRaw": "7.0", "End": ago(9), "TotalCPU": "59:00.000"}]
    assert cluster.diagnose().details.cpu_seconds == 3543


def test_cpu_time_that_sstat_does_not_give_is_a_gap_and_not_zero():
    diagnosis = SlurmCluster().job().diagnose()
    assert (diagnosis.cause, diagnosis.details.cpu_seconds) == ("undetermined", None)
    assert any(gap.startswith("sstat") for gap in diagnosis.gaps)


@pytest.mark.parametrize(
    ("job", "pattern", "path"),
    [
        ("7", "", "/proj/run/slurm-7.out"),
        ("7_3", "/proj/run/slurm-9.out", "/proj/run/slurm-7_3.out"),
        ("7_3", "logs/%x-%A_%3a.%N.%u%%", "/proj/run/logs/sim-7_003.n1.ada%"),
        ("7_3", "/proj/run/%j.log", "/proj/run/9.log"),
        ("7", "/dev/null", None),
    ],
)
def test_output_name_is_filled_in(job, pattern, path):
    cluster = SlurmCluster().job(job, JobID="9" if "_" in job else job, STDOUT=pattern)
    assert cluster.diagnose(job).details.output_file == path


@pytest.mark.parametrize(
    ("name", "cause"), [("other_8.log", "undetermined"), ("sim.log", "license-wait")]
)
def test_log_of_another_job_in_the_same_folder_is_not_proof(name, cause):
    cluster = SlurmCluster().job().step("7.batch").file("slurm-7.out", "go\n").file(name, WAIT)
    alone = cluster.diagnose()
    shared = cluster.job("8", STDOUT="other_%j.log").diagnose()
    assert (alone.cause, alone.confidence) == ("license-wait", "likely")
    assert (shared.cause, shared.confidence) == (cause, "possible")


def test_output_that_a_later_run_wrote_over_is_not_the_failed_jobs():
    cluster = SlurmCluster().job(State="FAILED", exit_code="1:0", EndTime=ago(900), STDOUT="o.log")
    assert cluster.file("o.log", "Segmentation fault\n").diagnose().cause == "exit-app-error"


@pytest.mark.parametrize(
    "columns", [{"BatchFlag": "0"}, {"Requeue": "0"}, {"JobArrayID": "7+0", "ArrayJobId": "7"}]
)
def test_no_requeue_is_offered_that_slurm_would_refuse_or_widen(columns):
    assert commands_of(SlurmCluster().ended("NODE_FAIL", "0:0").diagnose()) == [
        "scontrol requeue 7"
    ]
    assert commands_of(SlurmCluster().ended("NODE_FAIL", "0:0", **columns).diagnose()) == []


@pytest.mark.parametrize(
    ("columns", "resume"),
    [
        ({"State": "STOPPED"}, ["scancel --signal=CONT --full 7"]),
        ({"State": "SUSPENDED", "PriorityLong": "0"}, []),
    ],
)
def test_shared_server_does_not_lend_its_right_to_resume(columns, resume):
    options = {"caller": Caller("ada", "user"), "server_actions": True}
    assert commands_of(SlurmCluster().job(**columns).diagnose(**options)) == [*resume, "scancel 7"]


@pytest.mark.parametrize(
    "line",
    [
        "scancel",
        "scancel 0",
        "scancel -u ada",
        "scancel --me",
        "scancel -s KILL 7",
        "scancel 7 8",
        "scancel 7,8",
        "scancel 7_[1-3]",
        "scancel 7_*",
        "scancel 7.batch",
        "scontrol hold jobname=sim",
        "scontrol requeue 7 0",
        "scancel 7 --me",
        "scontrol update JobId=7 ArrayTaskThrottle=0",
        "scontrol update JobName=sim TimeLimit=1",
        "scontrol update JobId=7 JobId=8",
        "scontrol update JobId=7 StdOut=/x",
        "scontrol update PartitionName=normal State=DOWN",
        "scontrol upd JobId=7 Nice=1",
        "scontrol -o update JobId=7 Nice=1",
        "scontrol write batch_script 7",
        "scontrol shutdown",
        "sacctmgr delete user ada",
        "sacct -j 7 --env-vars",
        "squeue -i 1",
        "sbatch --array=1-9999 run.sh",
        "sbatch --wrap 'scancel -u ada'",
        "srun --jobid=7 --prolog=x ps",
        "srun --jobid=7 rm x",
        "srun --jobid=7 'ps; rm x'",
        "srun --jobid=7 cat /etc/passwd",
        "salloc",
        "bkill 7",
        "bsub -I ps",
    ],
)
def test_harmful_or_bulk_command_is_refused_and_nothing_runs(line):
    cluster = SlurmCluster().job()
    with pytest.raises(BwhyError):
        anyio.run(answer_command, cluster.service(), line)
    assert {argv[0] for argv in cluster.calls} <= {"squeue", "sstat", "sacct"}


@pytest.mark.parametrize(
    ("line", "argv"),
    [
        ("scontrol update jobid=07 partition=long", "scontrol update JobId=7 Partition=long"),
        ("sbatch --part long -n4 run.sh -x", "sbatch --partition=long -n 4 run.sh -x"),
    ],
)
def test_request_is_spelled_out_as_it_was_understood(line, argv):
    assert read_request(line.split()).argv == argv.split()


@pytest.mark.parametrize(
    ("line", "run"),
    [
        ("scontrol show jobid 7", "scontrol show job 7"),
        ("scontrol show partitions", "scontrol show partition"),
    ],
)
def test_other_spelling_of_a_query_runs_as_the_listed_one(line, run):
    cluster = SlurmCluster().job()
    anyio.run(answer_command, cluster.service(), line)
    assert cluster.calls[-1] == run.split()


def test_user_of_a_shared_server_lists_only_their_own_jobs():
    service = SlurmCluster().service(caller=Caller("ada", "user"))
    for line in ("squeue --user=bo", "squeue -u bo", "scontrol show job 8", "sacct -a"):
        with pytest.raises(BwhyError, match="operators"):
            anyio.run(answer_command, service, line)


@pytest.mark.parametrize(
    ("programs", "setting", "chosen"),
    [
        ("squeue", None, ["slurm"]),
        ("squeue bjobs", None, ["slurm"]),
        ("squeue bjobs bqueues", None, ["lsf", "slurm"]),
        ("squeue bjobs bqueues", "slurm", ["slurm"]),
        ("squeue", "lsf", []),
    ],
)
def test_scheduler_is_chosen_by_path_or_setting(programs, setting, chosen):
    cluster = SlurmCluster()
    cluster.programs = programs.split()
    assert cluster.service(scheduler=setting).sources().batch_names == chosen


def test_job_of_another_cluster_is_not_mistaken_for_the_local_one():
    cluster = SlurmCluster().job()
    cluster.env["SLURM_CLUSTERS"] = "far"
    with pytest.raises(BwhyError, match="SLURM_CLUSTERS names far"):
        cluster.diagnose()
