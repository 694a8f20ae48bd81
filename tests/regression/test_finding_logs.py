"""A triage by job id finds the logs that the jobs' script has put elsewhere."""

import anyio
import pytest

from bwhy_tools.base.errors import UsageError
from bwhy_tools.service.triage import TriageQuestion, triage
from support.slurm import SlurmCluster

BUG = "UVM_ERROR sb.sv(88) @ 5: top.sb [CMP] word {} is wrong\nUVM_ERROR : 1\nUVM_FATAL : 0\n"
PASSED = "UVM_ERROR : 0\nUVM_FATAL : 0\n"
TESTS = ["smoke", "burst", "retry", "reset", "sleep", "stall"]
FAILING = (2, 5)


def regression(path, said="", seeds=None, **columns):
    """Each element's own output is empty, or has only `said`."""
    cluster = SlurmCluster()
    for index, test in enumerate(TESTS, start=1):
        names = {"index": index, "test": test, "seed": seeds or 70_000 + index}
        ending = ("FAILED", "1:0") if index in FAILING else ("COMPLETED", "0:0")
        own = {name: value.format(**names) for name, value in columns.items()}
        cluster.ended(*ending, f"7_{index}", JobID=str(1000 + index), STDOUT="out/%a.out", **own)
        cluster.file(f"out/{index}.out", said.format(**names))
        if path:
            cluster.file(path.format(**names), BUG.format(test) if index in FAILING else PASSED)
    return cluster


def sort(cluster, *what, settings=None, **asked):
    service = cluster.service(**settings or {})
    return anyio.run(triage, service, TriageQuestion(what or ["7"], **asked)).result


def counts(found):
    return found.total, found.passed, found.failed, found.unread


@pytest.mark.parametrize(
    ("path", "asked"),
    [
        ("results/wed/run_{index}/sim.log", {}),
        ("a/b/c/d/e/f/{index:03}/sim.log", {"logs": "a/b/c/d/e/f/{index}/sim.log"}),
        ("a/b/c/d/e/f/{test}-{index}.txt", {"logs": "**/*-%a.txt"}),
        ("a/b/c/d/e/f/7/{index}/sim.log", {"logs": "/proj/run/a/b/c/d/e/f/%J/$LSB_JOBINDEX"}),
        ("a/b/c/d/e/f/{index}.log", {"settings": {"triage_logs": "a/*/c/d/e/f/{index}.log"}}),
        ("results/run_{index}/sim.log", {"settings": {"triage_logs": "elsewhere/{index}.log"}}),
    ],
)
def test_logs_with_the_index_in_their_path_are_given_to_their_jobs(path, asked):
    found = sort(regression(path), **asked)
    [group] = found.groups
    assert (counts(found), group.jobs) == ((6, 4, 2, 0), ["7_2", "7_5"])
    assert (group.tool, group.message_id) == ("uvm", "CMP")


@pytest.mark.parametrize("seeds", [None, 1])
@pytest.mark.parametrize(
    ("what", "logs"),
    [
        (["7"], None),
        (["7", "/proj/run/results/mon"], None),
        (["7"], "results/*/{test}.{seed}/sim.log"),
    ],
)
def test_logs_that_name_no_job_stand_for_the_jobs(what, logs, seeds):
    found = sort(regression("results/mon/{test}.{seed}/sim.log", seeds=seeds), *what, logs=logs)
    [group] = found.groups
    assert counts(found) == (6, 4, 2, 0)
    assert [(each.test, each.seed) for each in group.tests] == [
        ("burst", str(seeds or 70_002)),
        ("sleep", str(seeds or 70_005)),
    ]
    assert all(job.endswith("sim.log") for job in group.jobs)


@pytest.mark.parametrize(
    "clue", [{"said": "Running test {test}... seed {seed}\n"}, {"Command": "./sim {test} -v"}]
)
def test_a_job_that_names_its_test_gets_that_tests_log(clue):
    found = sort(regression("results/mon/{test}.{seed}/sim.log", **clue))
    assert (counts(found), found.groups[0].jobs) == ((6, 4, 2, 0), ["7_2", "7_5"])


def test_a_log_that_was_not_found_is_unread():
    assert counts(sort(regression(None))) == (6, 4, 0, 2)
    assert counts(sort(regression("logs/{index}.log"), logs="other/{index}.log")) == (6, 0, 0, 6)


def test_a_failure_that_no_log_shows_is_not_lost_among_passing_logs():
    cluster = regression("results/{test}.{seed}/sim.log")
    next(each for each in cluster.files if "burst" in each["path"])["tail"] = PASSED
    assert counts(sort(cluster, "7", "/proj/run/results")) == (6, 4, 1, 1)


def test_the_logs_of_two_regressions_at_once_are_told_apart_by_the_command_or_not_taken():
    for command, expected in (("./one.sh mon", (6, 4, 2, 0)), ("./one.sh", (6, 4, 0, 2))):
        cluster = regression("results/mon/{test}.{seed}/sim.log", Command=command)
        for test in TESTS:
            cluster.file(f"results/other/{test}.9/sim.log", "Segmentation fault\n")
        assert counts(sort(cluster)) == expected


def test_an_exit_code_alone_is_never_the_same_way():
    cluster = SlurmCluster()
    for index in range(1, 41):
        ending, host = (("FAILED", "1:0"), "n2") if index <= 15 else (("COMPLETED", "0:0"), "n1")
        cluster.ended(*ending, f"7_{index}", JobID=str(index), STDOUT="%a.out", NodeList=host)
        cluster.file(f"{index}.out", "starting\n")
    found = sort(cluster)
    assert [host.text for host in found.bad_hosts] == [
        "Bad host: 15 of 15 failed on n2, 0 of 25 elsewhere."
    ]
    assert [(group.count, group.blame) for group in found.groups] == [(15, None)]


def test_a_missing_verilog_file_can_be_a_hosts_fault():
    cluster = SlurmCluster()
    for index in range(1, 37):
        host = "n2" if index <= 12 else "n1"
        cluster.ended(
            "COMPLETED", "0:0", f"7_{index}", JobID=str(index), STDOUT="%a.out", NodeList=host
        )
        cluster.file(
            f"{index}.out",
            "cat: /pdk/cells.v: No such file or directory\n" if index < 12 else PASSED,
        )
    found = sort(cluster)
    assert (found.bad_hosts[0].host, found.groups[0].blame) == ("n2", "farm")


def test_a_model_gets_no_log_from_outside_the_jobs_folders():
    cluster = regression("../../vault/{index}.log")
    for each in cluster.files:
        each["path"] = each["path"].replace("/proj/run/../..", "")
    assert counts(sort(cluster, logs="/vault/{index}.log")) == (6, 4, 2, 0)
    assert counts(sort(cluster, logs="/vault/{index}.log", is_a_models=True)) == (6, 0, 0, 6)


@pytest.mark.parametrize("typed", ["{night}/sim.log", "run_%Q.log", "{index/a.log", "*a*b*c*d.log"])
def test_a_template_that_cannot_be_meant_is_refused(typed):
    with pytest.raises(UsageError):
        sort(regression(None), logs=typed)


@pytest.mark.parametrize("logs", [None, "/proj/run/job{job}/*.log"])
def test_every_log_of_a_job_is_read_however_many_it_has(logs):
    cluster = SlurmCluster()
    for job in ("7", "8"):
        cluster.ended("COMPLETED", "0:0", job, WorkDir=f"/proj/run/job{job}")
        cluster.file(f"job{job}/slurm-{job}.out", "")
        for test in range(20, 40):
            cluster.file(f"job{job}/t{test}.log", BUG if (job, test) == ("8", 30) else PASSED)
    found = sort(cluster, "7", "8", logs=logs)
    assert (counts(found), found.groups[0].path) == ((2, 1, 1, 0), "/proj/run/job8/t30.log")
