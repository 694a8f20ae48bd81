"""A triage of a scheduler's jobs."""

import json
from datetime import timedelta

import anyio
import pytest
from mcp import Client
from rich.console import Console

from bwhy_tools.base.errors import Refused, UsageError
from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.caller import Caller
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.regression.selection import read_since, read_words
from bwhy_tools.report.triage import BRIEF, as_markdown, for_terminal
from bwhy_tools.server.app import build_server
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.service.triage import TriageQuestion, triage
from support.cases import ROOT
from support.cluster import run_bwhy
from support.incident import NOON, replaying
from support.slurm import SlurmCluster, ago

PASSED, STALE = "TEST PASSED\n", "ls: lib: Stale file handle\n"
RECORDED = json.loads((ROOT / "evals/demos/triage.json").read_text())


def element(cluster, index, text, state="COMPLETED", code="0:0", log="t_{}.log", **columns):
    """The script writes its own log, unless the columns name it as the output."""
    columns = {"JobID": str(1000 + index), "STDOUT": "/proj/run/t_%a.log"} | columns
    cluster.ended(state, code, f"7_{index}", **columns)
    if text is not None:
        cluster.file(log.format(index), text)


def sort(cluster, *what, caller=None, **asked):
    question = TriageQuestion(what, **asked)
    return anyio.run(triage, cluster.service(caller=caller), question).result


def test_a_real_regression_on_volclava_is_counted_exactly():
    found = anyio.run(triage, replaying(RECORDED), TriageQuestion()).result
    assert (found.total, found.passed, found.failed) == (200, 135, 65)
    assert [(g.count, g.kind, g.blame, g.rerun) for g in found.groups] == [
        (13, "missing-file", "farm", "helps"),
        (6, "stale-handle", "farm", "helps"),
        (8, "license-seats", "license", "helps"),
        (2, "command-not-found", "environment", "after-change"),
        (2, "no-space", "environment", "after-change"),
        (11, "assertion", "program", "no"),
        (9, "failed-check", "program", "no"),
        (7, "assertion", "program", "no"),
        (4, "segfault", "program", "no"),
        (3, "code-error", "program", "no"),
    ]
    assert [(each.host, each.failed) for each in found.bad_hosts] == [("cmp2", 13)]
    assert sorted(found.actions[-1].jobs) == sorted(j for g in found.groups[:3] for j in g.jobs)
    # Below LSF's report of 24 lines.
    assert (found.groups[5].path[-8:], found.groups[5].line_number) == ("t_20.log", 34)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_report_of_an_array_fits_a_screen(language):
    printed = run_bwhy("--replay", ROOT / "evals/demos/triage.json", "--lang", language).stdout
    assert "1[11" not in printed
    assert "1[74,83,94,119,142,149]" in printed
    assert len(printed.splitlines()) <= 55


def test_the_queries_do_not_depend_on_the_number_of_jobs():
    def programs(count):
        cluster = SlurmCluster()
        for index in range(1, count):
            element(cluster, index, STALE, "FAILED", "1:0")
        cluster.pending("Priority", f"7_{count}")
        assert sort(cluster, "7").failed == count - 1
        return sorted(argv[0] for argv in cluster.calls)

    assert programs(20) == programs(300)


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        (["7[2-4]"], "7_[2-4]"),
        (["7_[1,5-9:2]"], "7_[1,5,7,9]"),
        (["7_3,7_8", "７_９"], "7_[3,8-9]"),
        (["7[1, 2]"], "7_[1-2]"),
        (["6-8"], "7_[1-9]"),
        (["7[5-6,1-2,2-3]"], "7_[1-3,5-6]"),
    ],
)
def test_jobs_are_selected_as_people_write_them(typed, ids):
    cluster = SlurmCluster()
    for index in range(1, 10):
        element(cluster, index, STALE, "FAILED", "1:0")
    assert as_ranges(sort(cluster, *typed).groups[0].jobs) == ids


@pytest.mark.parametrize("typed", ["0", "0-5", "7[9-2]", "1-999999999", f"7[{'1-9:2,' * 101}1]"])
def test_a_selection_that_cannot_be_meant_is_refused(typed):
    with pytest.raises(UsageError):
        read_words([typed])


@pytest.mark.parametrize(
    ("typed", "hours"),
    [("90m", 1.5), ("2 days", 48), ("yesterday", 36), ("18:00", 18), ("2027-03-10 09:00", 3)],
)
def test_a_time_is_read_as_people_write_it(typed, hours):
    assert NOON - read_since(typed, NOON) == timedelta(hours=hours)


@pytest.mark.parametrize("typed", ["soon", "2 months", "25:00", "2031-01-01", "999999w"])
def test_a_time_that_is_not_understood_is_refused(typed):
    with pytest.raises(UsageError, match="Write it as"):
        read_since(typed, NOON)


def test_a_name_and_a_time_narrow_the_users_jobs():
    cluster = SlurmCluster()
    for job, name in enumerate(["usb_a", "usb_b", "ddr_a"], start=1):
        cluster.ended("TIMEOUT", "0:0", str(job), Name=name)
    cluster.jobs[0]["EndTime"] = ago(7200)
    assert sort(cluster, name="usb*").total == 2
    assert sort(cluster, name="usb*", since="1h").groups[0].jobs == ["2"]


def test_exit_code_zero_is_no_pass_without_its_log_or_against_it():
    cluster = SlurmCluster()
    for index, text in enumerate([PASSED, "ERROR: tb.v:3: no\nTEST FAILED\n", None], start=1):
        element(cluster, index, text)
    element(cluster, 4, None, "FAILED", "1:0")
    element(cluster, 5, None, "TIMEOUT")
    found = sort(cluster, "7")
    assert (found.passed, found.failed, found.unread) == (1, 2, 2)
    assert [each.jobs for each in found.unread_groups] == [["7_3"], ["7_4"]]
    assert "counts these as failed" in found.unread_groups[1].summary


@pytest.mark.parametrize("log", ["logs/seed_{}.log", "results/run_{}/sim.log", "t_{}.log.gz"])
def test_logs_that_the_script_names_itself_are_found_by_their_number(log):
    cluster = SlurmCluster()
    for index, text in enumerate([PASSED, PASSED, PASSED, STALE, PASSED, None], start=1):
        # Each element's second id is its neighbour's index.
        element(cluster, index, text, log=log, STDOUT="/dev/null", JobID=str(index + 1))
    cluster.pending("BeginTime", "7_7").file(log.format(7), STALE)
    found = sort(cluster, "7")
    assert [group.jobs for group in found.groups + found.unread_groups] == [["7_4"], ["7_6"]]


@pytest.mark.parametrize("error", ["ERROR: tb.v:12: data mismatch\n", "ERROR: bus timeout\n"])
@pytest.mark.parametrize("has_a_crash", [False, True])
def test_a_test_that_provokes_an_error_passes_none_that_ends_on_it(error, has_a_crash):
    cluster = SlurmCluster()
    element(cluster, 1, f"{error}recovered\n{PASSED}")
    for index in range(2, 11):
        element(cluster, index, error)
    if has_a_crash:
        element(cluster, 11, "Segmentation fault\n", "FAILED", "139:0")
    found = sort(cluster, "7")
    assert (found.passed, found.failed) == (1, 9 + has_a_crash)


def test_one_lost_job_does_not_show_that_exit_code_zero_can_be_trusted():
    cluster = SlurmCluster()
    for index in range(1, 10):
        element(cluster, index, "ERROR: bus timeout\n")
    element(cluster, 10, "starting\n", "NODE_FAIL", "1:0")
    assert sort(cluster, "7").passed == 0


def test_an_error_at_the_end_of_every_good_run_is_noise_where_failures_exit_badly():
    cluster = SlurmCluster()
    for index in range(1, 10):
        element(cluster, index, "ERROR: could not merge the coverage\n")
    element(cluster, 10, "ERROR: the bus is stuck\n", "FAILED", "1:0")
    found = sort(cluster, "7")
    assert (found.passed, found.failed) == (9, 1)


def test_logs_with_another_numbering_are_not_given_to_the_wrong_jobs():
    cluster = SlurmCluster()
    for index in range(1, 7):
        element(cluster, index, None, STDOUT="/dev/null")
        cluster.file(f"logs/t_{index - 1}.log", STALE if index == 4 else PASSED)
    found = sort(cluster, "7")
    assert ([group.jobs for group in found.groups], found.passed) == (
        [["/proj/run/logs/t_3.log"]],
        5,
    )
    assert found.actions == []


def test_a_file_that_all_elements_write_at_once_accuses_none():
    cluster = SlurmCluster().file("all.out", STALE)
    for index in range(1, 5):
        element(cluster, index, None, STDOUT="/proj/run/all.out")
    assert sort(cluster, "7").unread == 4


def test_an_assertion_is_never_put_down_to_a_host():
    cluster = SlurmCluster()
    for index in range(1, 31):
        text = "FATAL: tb.v:9: assertion failed\n" if index <= 10 else PASSED
        element(cluster, index, text, NodeList="n2" if index <= 10 else "n1")
    found = sort(cluster, "7")
    assert (found.bad_hosts, found.groups[0].blame, found.actions) == ([], "program", [])


def test_only_the_callers_own_failures_of_the_farm_are_listed_for_a_rerun():
    cluster = SlurmCluster()
    element(cluster, 1, STALE, "FAILED", "1:0")
    element(cluster, 2, STALE, "FAILED", "1:0", UserName="bo")
    element(cluster, 3, STALE, "FAILED", "1:0", Requeue="0")
    element(cluster, 4, "", "CANCELLED")
    element(cluster, 5, "", "NODE_FAIL")
    found = sort(cluster, "7")
    assert found.actions[1].commands == [["scontrol", "requeue", job] for job in ("7_1", "7_5")]
    assert found.notes[0].endswith("Submit them again: 7_[3]")
    with pytest.raises(Refused, match="not yours"):
        sort(cluster, "7", caller=Caller("ada", "user"))


def test_jobs_of_two_closed_queues_do_not_share_a_sentence():
    cluster = SlurmCluster()
    for job, queue in ("7_1", "night"), ("7_2", "tapeout"):
        cluster.pending("PartitionDown", job, Partition=queue)
    groups = sort(cluster, "7").unfinished_groups
    assert {x.jobs[0]: "tapeout" in x.summary for x in groups} == {"7_1": False, "7_2": True}


def test_a_short_triage_cuts_none_of_its_own_sentences():
    found = sort(SlurmCluster().pending("PartitionDown", "7_1"), "7")
    found.unfinished_groups[0].summary = " ".join(f"word{number}" for number in range(40))
    console = Console(width=1000, record=True)
    console.print(for_terminal(found, Wording(), verbose=False))
    for text in console.export_text(), as_markdown(found, Wording(), BRIEF):
        assert found.unfinished_groups[0].summary in text


def test_running_and_pending_elements_are_summed_up_by_their_own_evidence():
    cluster = SlurmCluster()
    for index, text in enumerate(["Waiting for license Sim_Pro\n"] * 2 + ["step 5\n"], start=1):
        cluster.job(f"7_{index}", JobID=str(index), STDOUT="/proj/run/t_%a.log")
        cluster.step(f"{index}.batch", "00:00:01" if index < 3 else "00:59:00")
        cluster.file(f"t_{index}.log", text)
    cluster.pending("DependencyNeverSatisfied", "7_4").pending("Priority", "7_5")
    found = sort(cluster, "7")
    assert {each.cause: each.jobs for each in found.unfinished_groups} == {
        "license-wait": ["7_1", "7_2"],
        "undetermined": ["7_3"],
        "pend-dependency": ["7_4"],
        "pend-priority": ["7_5"],
    }
    assert {each.kind: each.commands for each in found.actions[1:]} == {
        "throttle": [["scontrol", "update", "JobId=7", "ArrayTaskThrottle=1"]],
        "kill": [["scancel", "7_4"]],
    }


def measured(cluster, job, index, ran, waited=0, start=7200, state="COMPLETED", cores=1):
    """Only the accounting knows this job: 4 slots, 8,000 MB, a license and a limit of 10 h."""
    times = {"Submit": ago(start + waited), "Start": ago(start), "End": ago(start - ran)}
    clock = f"{ran // 3600:02}:{ran // 60 % 60:02}:00"
    ids = {"JobID": f"{job}_{index}", "JobIDRaw": f"{job}{index:03}"}
    row = {"User": "ada", "State": state, "Elapsed": clock, "Timelimit": "10:00:00", **times}
    request = {"NCPUS": "4", "ReqTRES": "cpu=4,mem=8000M,license/sim=1", "NodeList": "n1"}
    step = {name: f"{value}.batch" for name, value in ids.items()}
    used = {"TotalCPU": clock if cores else "00:00:01", "MaxRSS": str(1000 * 2**20), **times}
    cluster.records = [*(cluster.records or []), ids | row | request | {"JobName": "nightly"}]
    cluster.records.append(step | used)


def test_sizing_comes_from_the_peaks_and_says_what_it_saves():
    cluster = SlurmCluster()
    for index in range(1, 11):
        measured(cluster, 7, index, 3600, start=40_000)
    measured(cluster, 7, 11, 36_000, start=40_000, state="TIMEOUT", cores=0)
    sizing = sort(cluster, "7").sizing
    assert (sizing.mem_mb, sizing.run_limit_seconds, sizing.slots) == (1500, 5400, 1)
    # 4 slots for 20 h, against 1 for 11.5 h.
    assert (sizing.slot_hours_saved, sizing.license_hours_saved) == (68.5, 8.5)
    assert "--mem=1500 --time=90 --cpus-per-task=1" in sizing.text


def test_a_run_is_compared_with_earlier_ones_of_its_name():
    cluster = SlurmCluster()
    for index in range(1, 7):
        measured(cluster, 5, index, 1800, waited=60, start=180_000)
        measured(cluster, 6, index, 1800, waited=180, start=90_000)
        measured(cluster, 7, index, 2400, waited=3720)
    comparison = sort(cluster, "7").comparison
    assert comparison.earlier_runs == 2
    assert "pending +1 h 0 min, running +10 min 0 s" in comparison.text


def test_a_wait_for_a_license_is_told_apart_from_running():
    cluster = SlurmCluster()
    for index in range(1, 7):
        measured(cluster, 6, index, 1800, waited=60, start=90_000)
        measured(cluster, 7, index, 2400, waited=60, start=5000)
    queued = ("n1", NOON - timedelta(seconds=4900), NOON - timedelta(seconds=4300))
    waits = {"queued": [queued] * 6, "watched": [(NOON - timedelta(days=3), NOON)]}
    cluster.history = {"runs of nightly": ([], waits)}
    comparison = sort(cluster, "7").comparison
    assert (comparison.before.license_seconds, comparison.before.running_seconds) == (0, 1800)
    assert (comparison.now.license_seconds, comparison.now.running_seconds) == (600, 1800)


def test_with_no_id_the_jobs_that_failed_lately_are_mentioned():
    cluster = SlurmCluster()
    for index in range(1, 4):
        measured(cluster, 7, index, 60, state="FAILED" if index > 1 else "COMPLETED")
    service = cluster.service()
    service.recording = None
    failed = anyio.run(diagnose_jobs, service, []).failed_lately
    assert (failed.count, failed.ranges) == (2, "7_[2-3]")


@pytest.mark.anyio
async def test_every_result_fits_a_models_context_and_the_rest_can_be_asked_for():
    cluster = SlurmCluster()
    for index in range(1, 2001):
        if index > 1700:
            cluster.pending("JobHeldUser", f"7_{index}", Command=f"./t{index % 30}")
        else:
            text = STALE if index % 2 else f"FATAL: tb.v:{index % 80}: no {'reply ' * 30}\n"
            element(cluster, index, text, "FAILED", "1:0")
    calls = [("triage_jobs", {"what": 7}), ("diagnose_job", {"job": 7}), ("diagnose_job", {})]
    calls += [("list_jobs", {"state": "ALL"}), ("sweep_cluster", {})]
    calls += [("triage_jobs", {"what": 7, "group": 1, "offset": at}) for at in (0, 500)]
    async with Client(build_server(cluster.service())) as client:
        results = [await client.call_tool(*call) for call in calls]
        listed = await client.call_tool("list_jobs", {"limit": 300})
        for past_the_end in ({"offset": 41}, {"group": 1, "offset": 850}):
            page = await client.call_tool("triage_jobs", {"what": 7, **past_the_end})
            assert (page.is_error, "only" in page.content[0].text) == (True, True)
    for result in results:
        assert not result.is_error, result.content
        assert len(result.content[0].text + json.dumps(result.structured_content)) < 12_000
    first = results[0].structured_content
    assert (first["group_count"], first["groups"][0]["count"]) == (41, 850)
    assert first["actions"][1]["count"] == 850
    assert "Shortened to fit" in results[0].content[0].text
    pages = [job for each in results[-2:] for job in each.structured_content["groups"][0]["jobs"]]
    assert pages == [f"7_{index}" for index in range(1, 1701, 2)]
    assert len(listed.structured_content["jobs"]) == 300
