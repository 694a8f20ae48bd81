"""Jobs that have not started, and jobs that have failed."""

import json
import re

import pytest

from bwhy_tools.schedulers.lsf.output import without_reports
from bwhy_tools.schedulers.lsf.reasons import read_conditions
from support.cases import load_case
from support.cluster import run_bwhy
from support.incident import Incident, diagnose, feature

NOISE = ["Closed by LSF administrator: 1 host", "Not specified in job submission: 90 hosts"]
NO_MEMORY = "Job requirements for reserving resource (mem) not satisfied: 1 host"
UNMET = "Job dependency condition not satisfied: 1 host"


def pending_text(incident, *reasons, job="7", submit="", state="PEND", waited=3600):
    listed = "".join(f" {reason};\n" for reason in reasons)
    return (
        f"\nJob <{job}>, User <ada>, Project <p>, Status <{state}>, Queue <normal>, Command <x>\n"
        f"{incident.date(waited)}: Submitted from host <l>, CWD </proj/run>{submit};\n"
        f" PENDING REASONS:\n{listed}\n"
    )


def pending(*reasons, submit=""):
    incident = Incident()
    return incident.answer("bjobs -UF 7", pending_text(incident, *reasons, submit=submit))


def failed(code, log="", limits="", **job):
    incident = Incident()
    ended = f"{incident.date(10)}: Exited with exit code {code}.\n{limits}"
    incident.job(state="EXIT", more=ended, submit=", Output File <out.%J>", **job)
    return incident.file("out.7", log, age=10)


def commands_of(diagnosis):
    return [" ".join(argv) for action in diagnosis.actions for argv in action.commands]


@pytest.mark.parametrize(
    ("reasons", "request_", "cause", "outlook"),
    [
        ([NO_MEMORY], "rusage[mem=30000]", "pend-resources", "in-time"),
        (
            ["Job slot limit reached: 9 hosts", NO_MEMORY],
            "rusage[mem=99000]",
            "pend-resources",
            "never",
        ),
        (
            ["Job slot limit reached: 9 hosts", NO_MEMORY],
            "rusage[mem=900]",
            "pend-slots",
            "in-time",
        ),
        (
            ["Job's resource requirements not satisfied: 2 hosts"],
            "select[mem>99000]",
            "pend-resources",
            "never",
        ),
        (
            ["Job's resource requirements not satisfied: 2 hosts"],
            "select[gpu]",
            "pend-resources",
            None,
        ),
        (["Load information unavailable: 1 host"], "", "pend-host-unavailable", "needs-action"),
        (
            ["The queue is inactivated by its time windows: 1 host"],
            "",
            "pend-queue-closed",
            "in-time",
        ),
        (["The job array has reached its running element limit"], "", "pend-user-limit", "in-time"),
        (["A reason that we have never seen: 2 hosts"], "", "undetermined", None),
    ],
)
def test_binding_reason_is_picked_out_of_the_noise(reasons, request_, cause, outlook):
    diagnosis = pending(*NOISE, *reasons, submit=f", Requested Resources <{request_}>").diagnose()
    assert (diagnosis.cause, diagnosis.outlook) == (cause, outlook)


def test_job_larger_than_the_users_limit_can_never_start():
    incident = pending("User has reached his/her job slot limit", submit=", 8 Task(s)")
    incident.answer("busers ada", "USER/GROUP JL/P MAX NJOBS PEND RUN\nada - 4 8 8 0\n")
    assert incident.diagnose().outlook == "never"


@pytest.mark.parametrize(
    ("state", "outlook"), [("RUN", None), ("EXIT", "never"), ("USUSP", "needs-action")]
)
def test_dependency_is_followed_to_the_job_at_its_end(state, outlook):
    incident = pending(UNMET, submit=", Dependency Condition <done(5) && ended(6)>")
    incident.answer("bjobs -UF 5", incident.job_text(job="5", state="DONE"))
    middle = pending_text(incident, UNMET, job="6", submit=", Dependency Condition <4>")
    incident.answer("bjobs -UF 6", middle)
    diagnosis = incident.answer("bjobs -UF 4", incident.job_text(job="4", state=state)).diagnose()
    assert (diagnosis.outlook, diagnosis.waits[-1].job) == (outlook, "4")


def test_conditions_are_read_by_id_and_by_name():
    conditions = read_conditions('done(5[2]) && exit(6, >1) && ended("step 2*") && run7 && "8"')
    assert conditions == (
        ("5[2]", "done", True, False),
        ("6", "failed", False, False),
        ("step 2*", "ended", True, True),
        ("run7", "done", True, True),
        ("8", "done", True, True),
    )


def test_holder_of_a_scheduler_license_is_found_by_its_reservation():
    reason = "Job's requirements for reserving resource (solver) not satisfied: 2 hosts"
    incident = pending(reason, submit=", Requested Resources <rusage[solver=3]>")
    incident.answer("bhosts -s", "RESOURCE TOTAL RESERVED LOCATION\nsolver 0.0 2.0 cmp1\n")
    incident.answer("bjobs -w -u all", "9 bo RUN normal l cmp1 x Mar 10 11:00\n")
    holder = incident.job_text(
        job="9", owner="bo", submit=", Requested Resources <rusage[solver=2]>"
    )
    kinds = "RESOURCE_NAME: solver\nTYPE ORDER INTERVAL BUILTIN DYNAMIC\nNumeric Dec 0 No No\n"
    diagnosis = incident.answer("bjobs -UF 9", holder).answer("lsinfo -l", kinds).diagnose()
    assert (diagnosis.outlook, diagnosis.license.holders[0].user) == ("never", "bo")


@pytest.mark.parametrize(
    ("case", "command"),
    [
        ("vl-003", "bmod -mn 41"),
        ("vl-016", "bresume 43"),
        ("vl-037", "bmod -wn 45"),
        ("vl-048", "bmod -R rusage[mem=20400] 38"),
        ("vl-026", "bmod -R rusage[mem=800] -M 800 28"),
        ("vl-029", "brequeue -e 29"),
    ],
)
def test_smallest_change_is_offered(case, command):
    assert command in commands_of(diagnose(load_case(f"lsf/{case}")))


@pytest.mark.parametrize(("dialect", "commands"), [("ibm", ["bmod -bn 7"]), ("volclava", [])])
def test_start_time_is_dropped_only_where_that_works(dialect, commands):
    incident = Incident(dialect=dialect)
    incident.answer("bjobs -UF 7", pending_text(incident, "The job has a specified start time"))
    assert commands_of(incident.diagnose()) == commands


@pytest.mark.parametrize(
    ("waited", "verdict"), [(5, ("pend-new", "likely")), (3600, ("undetermined", "possible"))]
)
def test_job_with_no_reason_yet_is_new_only_while_it_is_young(waited, verdict):
    incident = Incident()
    incident.answer("bjobs -UF 7", pending_text(incident, waited=waited))
    diagnosis = incident.diagnose()
    assert (diagnosis.cause, diagnosis.confidence) == verdict


def test_killer_and_decisive_line_are_named():
    assert "killed by lsfadmin" in diagnose(load_case("lsf/vl-023")).summary
    assert "Error-[SE] Syntax error" in diagnose(load_case("lsf/vl-011")).evidence[0].text


@pytest.mark.parametrize(
    ("code", "log", "verdict"),
    [
        (1, "run.sh: line 4: 811 Segmentation fault ./solver\n", ("exit-crash", "likely")),
        (1, "run.sh: line 4: solver: command not found\n", ("exit-command", "likely")),
        (
            1,
            "Waiting for license A_b\nGot license A_b\nError: bad net\n",
            ("exit-app-error", "likely"),
        ),
        (1, "Waiting for license A_b\nError: bad net\n", ("exit-app-error", "likely")),
        (1, "License checkout failed\nCPU 1 s\nGoodbye\n", ("exit-license", "likely")),
        (3, "", ("exit-app-error", "possible")),
        (137, "", ("exit-killed", "possible")),
        (140, "", ("exit-runlimit", "likely")),
    ],
)
def test_failure_without_a_stated_reason(code, log, verdict):
    assert failed(code, log).verdict() == verdict


def test_run_limit_suggests_a_longer_one_unless_a_license_wait_ate_it():
    limit = "\n RUNLIMIT\n 59.0 min\n"
    assert failed(140, "step 9\n", limit, cpu=3400).diagnose().fix.endswith("with: -W 118")
    waited = failed(140, "Waiting for license A_b\n", limit).licenses(feature("A_b", 1, ["bo w"]))
    diagnosis = waited.diagnose()
    assert (diagnosis.cause, "-W" in diagnosis.fix) == ("exit-license", False)


def test_forgotten_job_gets_advice_and_no_commands():
    diagnosis = diagnose(load_case("ibm/ibm-027"))
    assert (diagnosis.fix.endswith("-W 720"), commands_of(diagnosis)) == (True, [])


@pytest.mark.parametrize("place", ["follows:", "is above this job summary."])
def test_other_jobs_in_a_shared_output_file_are_left_out(place):
    def with_report(job, output):
        report = f"Sender: LSF\nSubject: Job {job}: <x> Exited\nThe output (if any) {place}\n"
        return report + output if place == "follows:" else output + report

    text = with_report(6, "six\n") + with_report(7, "seven\n") + with_report(8, "eight\n")
    assert without_reports(text, "7") == "seven\n"
    assert without_reports(text, "9") == ""


def test_a_thousand_elements_are_summed_up_by_cause(tmp_path):
    incident = Incident()
    limit = "User has reached the per-user job slot limit of the queue: 1 host"
    elements = [pending_text(incident, limit, job=f"7[{index}]") for index in range(1, 991)]
    elements += [incident.job_text(job=f"7[{index}]", state="USUSP") for index in range(991, 1001)]
    path = tmp_path / "array.json"
    path.write_text(json.dumps(incident.answer("bjobs -UF 7", "".join(elements)).document()))
    printed = run_bwhy("--replay", path).stdout
    assert len(printed.splitlines()) < 20
    assert re.search(r"990 Confirmed: ada has reached a limit.*?7\[1-990\]", printed, re.S)
    assert re.search(r" 10 Confirmed: .*?suspended.*?7\[991-1000\]", printed, re.S)


@pytest.mark.parametrize(("array", "outlook"), [("5", "never"), ("5[*]", None)])
def test_an_element_that_waits_for_its_counterpart_is_not_doomed_by_another(array, outlook):
    incident = pending(UNMET, submit=f", Dependency Condition <done({array})>")
    elements = incident.job_text(job="5[1]") + incident.job_text(job="5[2]", state="EXIT")
    diagnosis = incident.answer("bjobs -UF 5", elements).diagnose()
    assert diagnosis.outlook == outlook
