"""How jobs end on Slurm, on a made-up cluster."""

import pytest

from support.slurm import SlurmCluster, ago, commands_of

ON_N1 = "ON n1 CANCELLED AT 2027-03-10T11:59:00"
JOB_CANCELLED = f"slurmstepd: error: *** JOB 7 {ON_N1} ***\n"
STEP_TIMED_OUT = f"slurmstepd: error: *** STEP 7.0 {ON_N1} DUE TO TIME LIMIT ***\n"
STEP_OVER_MEMORY = (
    f"slurmstepd: error: Exceeded job memory limit\nslurmstepd: error: *** STEP 7.0 {ON_N1} ***\n"
)


@pytest.mark.parametrize(
    ("state", "code", "log", "cause"),
    [
        ("TIMEOUT", "0:15", "step 9\n", "exit-runlimit"),
        ("OUT_OF_MEMORY", "0:125", "", "exit-memlimit"),
        ("CANCELLED", "0:9", "slurmstepd: error: Exceeded job memory limit\n", "exit-memlimit"),
        ("CANCELLED", "0:15", "", "exit-killed"),
        ("NODE_FAIL", "0:0", "", "exit-killed"),
        ("FAILED", "127:0", "run.sh: line 2: solvr: command not found\n", "exit-command"),
        ("FAILED", "1:0", "Error: no such cell\n", "exit-app-error"),
        ("COMPLETED", "0:0", "", "healthy"),
        ("FAILED", "140:0", "Error: bad input\n", "exit-app-error"),
        ("FAILED", "181:0", "Error: bad input\n", "exit-app-error"),
        ("FAILED", "0:53", "", "exit-command"),
        (
            "FAILED",
            "143:0",
            STEP_TIMED_OUT + "srun: error: n1: task 0: Terminated\n",
            "exit-runlimit",
        ),
        ("FAILED", "1:0", STEP_TIMED_OUT + "Error: no result\n", "exit-app-error"),
        ("FAILED", "1:0", STEP_OVER_MEMORY, "exit-memlimit"),
        ("FAILED", "137:0", STEP_OVER_MEMORY + "cleaning up\n", "exit-memlimit"),
        ("CANCELLED", "0:15", STEP_OVER_MEMORY + "retrying\n" + JOB_CANCELLED, "exit-killed"),
        ("CANCELLED", "0:15", STEP_OVER_MEMORY + JOB_CANCELLED, "exit-killed"),
    ],
)
def test_end_state_gives_its_cause(state, code, log, cause):
    assert SlurmCluster().ended(state, code).file("slurm-7.out", log).diagnose().cause == cause


def test_memory_advice_doubles_the_limit_though_the_sampled_peak_is_unknown():
    diagnosis = SlurmCluster().ended("OUT_OF_MEMORY", "0:125").diagnose()
    assert "--mem=8000" in diagnosis.fix
    assert commands_of(diagnosis) == [
        "scontrol requeuehold 7",
        "scontrol update JobId=7 MinMemoryNode=8000",
        "scontrol release 7",
    ]


def test_forgotten_job_is_read_from_accounting_and_gets_no_command():
    cluster = SlurmCluster()
    job = {"User": "ada", "UID": "1000", "NodeList": "n1", "Start": ago(90), "End": ago(30)}
    cluster.records = [
        job | {"JobID": "7", "JobIDRaw": "7", "State": "CANCELLED by 1234", "Elapsed": "00:01:00"},
        job | {"JobID": "7.batch", "JobIDRaw": "7.batch", "TotalCPU": "00:45.500"},
    ]
    diagnosis = cluster.diagnose()
    assert "killed by uid 1234" in diagnosis.summary
    assert (diagnosis.details.cpu_seconds, commands_of(diagnosis)) == (45.5, [])


@pytest.mark.parametrize(("limit", "advice"), [("30000M", ["--mem=54400"]), ("60000M", [])])
def test_memory_advice_stays_within_the_largest_node(limit, advice):
    request = {"MinMemory": limit, "tres-alloc": f"cpu=4,mem={limit},node=1"}
    diagnosis = SlurmCluster().ended("OUT_OF_MEMORY", "0:125", **request).diagnose()
    assert [word for word in diagnosis.fix.split() if word.startswith("--mem")] == advice


@pytest.mark.parametrize(("least", "requested"), [("8000M", 8000), ("1000M", None)])
def test_request_of_a_requeued_job_is_not_its_last_allocation(least, requested):
    cluster = SlurmCluster().pending("JobHeldUser", RestartCnt="1", MinMemory=least)
    assert cluster.diagnose().details.requested_mem_mb == requested


@pytest.mark.parametrize(("code", "confidence"), [("15:0", "possible"), ("2:0", "likely")])
def test_recorded_code_that_may_be_a_signal_is_only_a_guess(code, confidence):
    cluster = SlurmCluster().file("slurm-7.out", "Error: lost the solver\n", age=40)
    job = {"JobID": "7", "JobIDRaw": "7", "NodeList": "n1", "Start": ago(90), "End": ago(30)}
    cluster.records = [job | {"State": "FAILED", "ExitCode": code, "WorkDir": "/proj/run"}]
    diagnosis = cluster.diagnose()
    assert (diagnosis.cause, diagnosis.confidence) == ("exit-app-error", confidence)
