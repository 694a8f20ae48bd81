"""Set-ups under which a scheduler's figures mean something else, or stand somewhere else."""

import json
from datetime import UTC, datetime

import anyio
import pytest

from bwhy_tools.facts.change import Change
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.regression.sizing import _sized
from bwhy_tools.remediation.plans import for_next_time
from bwhy_tools.schedulers.lsf.brief_format import BriefReader
from bwhy_tools.schedulers.lsf.job_tables import parse_job_json
from bwhy_tools.schedulers.lsf.license_scheduler import add_holders
from bwhy_tools.schedulers.lsf.long_format import Reading, parse_jobs
from bwhy_tools.schedulers.lsf.values import Calendar
from bwhy_tools.schedulers.slurm.cluster_tables import parse_hosts
from support.ibm.model import Cluster
from support.ibm.site import Served
from support.slurm import SlurmCluster, ago

CALENDAR = Calendar(datetime(2027, 1, 1, 12, tzinfo=UTC), UTC)
READING = Reading("bjobs", CALENDAR)
SUBMITTED = """
Job <7>, User <ada>, Project <x>, Status <{state}>, Queue <normal>, Command <run>
Fri Jan  1 05:00:00: Submitted from host <l1>, CWD </proj>{more};
"""
FORWARDED = """\
Fri Jan  1 05:00:03: Job <7> forwarded to cluster <far>;
Fri Jan  1 06:00:00: Started on <h1@far>, Execution Home </home/ada>, Execution CWD </proj>;
"""
CGROUP = "JobAcctGatherType       = jobacct_gather/cgroup\n"


@pytest.mark.parametrize(
    ("usage", "memory", "cpu_seconds"),
    [("", "", None), ("Fri Jan  1 11:59:00: Resource usage collected. MEM: 2 Mbytes;\n", "2 M", 0)],
)
def test_a_job_whose_usage_is_not_reported_is_not_idle(usage, memory, cpu_seconds):
    text = SUBMITTED.format(state="RUN", more="") + FORWARDED + usage
    records = [{"STAT": "RUN", "CPU_USED": cpu, "MEM": memory} for cpu in ("", "0 second(s)")]
    jobs = [
        *parse_jobs(text, READING),
        *BriefReader(READING).read(text),
        *parse_job_json(json.dumps({"RECORDS": records}), "bjobs", CALENDAR),
    ]
    assert [job.cpu_seconds for job in jobs] == [cpu_seconds] * 4


@pytest.mark.parametrize(
    ("own", "combined", "selection"),
    [
        ("", "type == local", "hname!=h1 && type==local"),
        ("mem>9", "(mem>9) && (type == local)", "(mem>9) && hname!=h1 && type==local"),
        ("rhel9", "(rhel9) && (type == any)", "(rhel9) && hname!=h1"),
        ("type==local", "type == local", "(type==local) && hname!=h1"),
        ("", "type == ARM64", "hname!=h1"),
        ("", "type == local || type == ARM64", "hname!=h1"),
    ],
)
def test_avoiding_a_host_keeps_the_type_of_host(own, combined, selection):
    more = f", Requested Resources <select[{own}]>" if own else ""
    text = SUBMITTED.format(state="PEND", more=more) + f"\n Combined: select[{combined}]\n"
    changes = Served(Cluster()).sources().batch.changes
    change = Change("avoid-hosts", avoided=("h1",))
    steps = anyio.run(changes.steps, parse_jobs(text, READING)[0], change)
    assert [step.argv for step in steps] == [["bmod", "-R", f"select[{selection}]", "7"]]


@pytest.mark.parametrize(
    ("row", "seats"),
    [
        ("vcs  2  lan  2  p1", [2]),
        ("vcs  -  lan  3  p1", [3]),
        ("vcs     lan  3  p1", [3]),
        ("vcs  1  lan  4  2027", [4]),
        ("vcs  2  -  -  2027", [2]),
        ("vcs  2  lan", [2]),
        ("vcs  -  lan  -  p1", []),
    ],
)
def test_a_holder_counts_with_the_larger_of_its_request_and_its_use(row, seats):
    features = {"vcs": Feature("vcs")}
    add_holders(features, f"12 bo h1 p1 eda1 Dec 14 08:12:01\nRESOURCE RUSAGE\n{row}\n")
    assert [seat.seats for seat in features["vcs"].checkouts] == seats


@pytest.mark.parametrize(
    "section",
    [
        "Fri Jan  1 11:50:00: Started the simulation;\nFri Jan  1 14:30:00: Start on <h1>;\n",
        " Start time <Fri Jan  1 14:30:00>, end time <Fri Jan  1 18:00:00>\n",
    ],
)
def test_the_estimation_section_gives_the_start_in_any_layout(section):
    """IBM names this section, and shows no sample of it."""
    reasons = " PENDING REASONS:\n Job slot limit reached: 1 host;\n"
    text = SUBMITTED.format(state="PEND", more="") + f"\n ESTIMATION:\n{section}\n{reasons}"
    (job,) = parse_jobs(text, READING)
    assert job.estimated_start == datetime(2027, 1, 1, 14, 30, tzinfo=UTC)
    assert (job.started_at, job.reasons) == (None, ("Job slot limit reached: 1 host",))


def recorded(state="FAILED", code="0:7", peak="3950M", config="", job_id="7", **columns):
    cluster = SlurmCluster()
    cluster.config += config
    job = {"User": "ada", "NodeList": "n1", "Start": ago(900), "End": ago(30), "Elapsed": "14:30"}
    job |= {"JobID": job_id, "JobIDRaw": "9", "WorkDir": "/proj/run", "JobName": "sim"}
    cluster.records = [
        job | {"State": state, "ExitCode": code, "ReqTRES": "mem=4000M", **columns},
        job | {"JobID": f"{job_id}.batch", "JobIDRaw": "9.batch", "MaxRSS": peak},
    ]
    return cluster


def job_of(cluster, job_id="7"):
    return anyio.run(cluster.service().sources().batch.find_jobs, job_id)[0]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (CGROUP, "exit-crash"),
        (CGROUP + "CgroupPlugin            = cgroup/v2\n", "exit-crash"),
        (CGROUP + "CgroupPlugin            = cgroup/v1\n", "exit-memlimit"),
        (CGROUP + "JobAcctGatherParams     = NoShared,no_file_cache\n", "exit-memlimit"),
        ("JobAcctGatherType       = jobacct_gather/linux\n", "exit-memlimit"),
    ],
)
def test_a_peak_that_may_be_file_cache_does_not_explain_a_crash(config, cause):
    found = recorded(config=config).diagnose()
    assert found.cause == cause
    assert found.confidence != "confirmed"
    assert ("file cache" in found.model_dump_json()) == (cause == "exit-crash")


@pytest.mark.parametrize(
    ("config", "peak", "advised"),
    [(CGROUP, "3950M", None), (CGROUP, "1000M", 1500), ("", "4000M", 6000)],
)
def test_a_peak_that_may_be_file_cache_can_only_lower_a_request(config, peak, advised):
    job = job_of(recorded("COMPLETED", "0:0", peak, config))
    assert _sized([job], [job], {}).memory_mb == advised
    assert [change.memory_mb for change in for_next_time(job)] == ([advised] if advised else [])


@pytest.mark.parametrize(
    ("job_id", "columns", "files"),
    [
        ("7_2", {"StdOut": "%x_%A_%a.log", "StdErr": "/e/%j"}, ("/proj/run/sim_7_2.log", "/e/9")),
        ("7_2", {"StdOut": "", "StdErr": "e.%j"}, ("/proj/run/slurm-7_2.out", "/proj/run/e.9")),
        ("7", {"StdOut": "/dev/null", "StdErr": ""}, (None, None)),
        ("7", {"StdOut": "run%r.log", "StdErr": ""}, (None, None)),
        ("7", {}, ("/proj/run/slurm-7.out", None)),
    ],
)
def test_a_forgotten_jobs_files_are_named_where_sacct_has_them(job_id, columns, files):
    cluster = recorded(job_id=job_id, **columns)
    job = job_of(cluster, job_id)
    assert (job.output_file, job.error_file) == files
    assert any("StdOut" in " ".join(call) for call in cluster.calls) == bool(columns)


@pytest.mark.parametrize(
    ("state", "accepts_jobs", "is_out"),
    [
        ("mixed@", True, False),
        ("allocated@", True, False),
        ("reboot", False, False),
        ("reboot^", False, False),
        ("allocated^", False, False),
        ("draining@", False, None),
        ("reboot*", False, True),
    ],
)
def test_a_node_that_is_to_be_rebooted_is_not_out_of_service(state, accepts_jobs, is_out):
    host = parse_hosts(f"n1|{state}|1.00|1|8000|0/4/0/4", "")["n1"]
    assert (host.accepts_jobs, host.is_out) == (accepts_jobs, is_out)
