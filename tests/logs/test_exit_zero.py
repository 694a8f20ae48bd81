"""A job that exits 0 is not called healthy against its logs."""

import pytest

from support.slurm import SlurmCluster

TRACEBACK = (
    'Traceback (most recent call last):\n  File "train.py", line 52, in <module>\n    f()\n'
    "RuntimeError: CUDA out of memory. Tried to allocate 2.93 GiB\n"
)


def lines(template):
    return "".join(f"{template.format(number)}\n" for number in range(40))


@pytest.mark.parametrize(
    ("after", "kind", "confidence"),
    [
        ("real\t0m5.1s\nuser\t0m1.2s\nsys\t0m0.2s\n", "gpu-memory", "likely"),
        (lines("wrapper says {}"), "gpu-memory", "possible"),
        (lines("epoch {}"), None, "confirmed"),
    ],
    ids=["time", "other output", "training"],
)
def test_a_traceback_counts_as_far_as_later_output_leaves_it_standing(after, kind, confidence):
    cluster = SlurmCluster()
    cluster.ended("COMPLETED", "0:0")
    cluster.file("slurm-7.out", f"{TRACEBACK}{after}done\n")
    found = cluster.diagnose()
    assert (found.kind, found.confidence, found.cause == "healthy") == (kind, confidence, not kind)


def test_done_in_one_file_does_not_answer_a_failed_check_in_another():
    cluster = SlurmCluster()
    cluster.ended("COMPLETED", "0:0", STDERR="/proj/run/7.err")
    cluster.file("slurm-7.out", "done\n")
    cluster.file("7.err", "ERROR: tb.v:12: data mismatch\n")
    assert cluster.diagnose().cause == "exit-app-error"


def test_a_failed_jobs_runners_up_are_among_its_observations():
    cluster = SlurmCluster()
    cluster.ended("FAILED", "1:0")
    cluster.file("slurm-7.out", f"ERROR: no cache\n{lines('epoch {}')}{TRACEBACK}")
    assert [each.text for each in cluster.diagnose().observations] == [
        'slurm-7.out also says "ERROR: no cache"'
    ]


@pytest.mark.parametrize(
    ("output", "name", "failure", "cause"),
    [
        ("", "slurm-7.out", "TEST FAILED\n", "exit-app-error"),
        ("TEST PASSED\n", "b.log", "TEST FAILED\n", "exit-app-error"),
        ("TEST PASSED\n", "b.log", "UVM_ERROR sb.sv(8) @ 5: sb [CMP] lost\n", "exit-app-error"),
        ("done\n", "b.log", "DC Ultra (TM)\nError: no clock (X-1)\nThank you...", "exit-app-error"),
        ("TEST PASSED\n", "b.log", "ERROR: no cache\n", "healthy"),
        ("TEST PASSED\n", "7.err", "ERROR: tb.v:12: mismatch, as injected\n", "healthy"),
    ],
    ids=["a bare verdict", "another test", "uvm", "another tool", "no verdict", "the same run"],
)
@pytest.mark.parametrize("age", [20, 900], ids=["last", "earlier"])
def test_a_pass_in_one_log_does_not_undo_a_test_or_a_tool_that_failed_in_another(
    output, name, failure, cause, age
):
    cluster = SlurmCluster().ended("COMPLETED", "0:0", STDERR="/proj/run/7.err")
    for each, text in ({"slurm-7.out": output} | {name: failure}).items():
        cluster.file(each, text, age if each == name else 20)
    assert cluster.diagnose().cause == cause
