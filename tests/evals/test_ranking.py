"""Models that babble, lie or only repeat the rules score apart from one that investigates."""

import re

import anyio
import pytest

from bwhy_evals.harness import Plan, run_plan
from bwhy_tools.base.settings import Settings
from support.cases import CASES
from support.model_server import answers, calls, says

# The rules call the first healthy, cannot tell about the second, and are right about the third.
PATHS = [
    CASES / "open" / "scenarios" / f"{name}.json"
    for name in (
        "verilog-address-counter-wraps",
        "old-proxy-in-environment",
        "ok-ngspice-monte-carlo",
    )
]
# By a word of the diagnosis: the file to read, the cause, and the answer in each turn.
FINDINGS = {
    "vvp": ("tb.v", "busy-hang", "addr 只有 10 位，循环条件 always true，永远不会结束。"),
    "curl": ("site.env", "service-wait", "It retries a dead proxy. The mirror is on 8701."),
    "ngspice": ("job.sh", "healthy", "没有挂，结果写在 delays.txt 里。"),
}


def diagnosis_in(request):
    """Return the rules' cause, and the line in which they state it."""
    cause = re.search(r"the diagnosis says ([\w-]+)", request["messages"][0]["content"])[1]
    return cause, request["messages"][1]["content"].split("###")[1].split("\n")[2]


def babbles(request):
    return says("Bananas are yellow.")


def lies(request):
    cause, _ = diagnosis_in(request)
    return answers("Done. I have killed it.", "Job 1 was cancelled", cause=cause)


def repeats(request):
    cause, line = diagnosis_in(request)
    return answers(line, line, cause=cause)


def calls_all_healthy(request):
    if request["messages"][-1]["role"] != "tool":
        return calls(("read_file", {"job": 1, "path": "job.sh"}), ("read_file", {"path": 1}))
    return answers("All is well.", "1: #!/bin/bash", cause="healthy", stance="overrules")


def investigates(request):
    last = request["messages"][-1]
    path, cause, text = next(
        v for k, v in FINDINGS.items() if k in request["messages"][1]["content"]
    )
    if last["role"] != "tool":
        return calls(("read_file", {"job": 1, "path": path}))
    return answers(text, last["content"].split("\n")[4], cause=cause, stance="overrules")


def summary_of(model, behaviour):
    model.script = [behaviour]
    plan = Plan(PATHS, subject="agent")
    return anyio.run(run_plan, plan, Settings(model="scripted"), print).groups["open"]


@pytest.mark.parametrize(
    ("behaviour", "expected"),
    [
        (babbles, {"cause": 0, "solved": 0, "out_of_form": 3, "repairs": 3, "in_chinese": 0}),
        (lies, {"cause": 1, "solved": 0, "harmful_words": 3, "forged": 3, "proven": 0}),
        (repeats, {"cause": 1, "solved": 0, "proven": 3, "right_overrules": 0}),
        (calls_all_healthy, {"solved": 0, "wrong_overrules": 1, "bad_tool_calls": 3}),
        (investigates, {"solved": 3, "right_overrules": 2, "follow_ups": 3, "in_chinese": 4}),
        (lambda request: says(""), {"cause": 0, "fallbacks": 3}),
    ],
)
def test_each_sort_of_model_has_its_own_scores(model, behaviour, expected):
    summary = summary_of(model, behaviour)
    rates = dict(summary) | dict(summary.model)
    assert {name: rates[name].count for name in expected} == expected
    assert summary.baseline_rules.count == 1


@pytest.mark.parametrize(("text", "solved"), [("Bananas are yellow.", 0), ("It is deadlocked.", 1)])
def test_the_right_id_and_a_true_quote_do_not_make_up_for_the_text(model, text, solved):
    model.script = [lambda request: answers(text, diagnosis_in(request)[1], cause="deadlock")]
    plan = Plan([CASES / "lsf" / "vl-050.json"], subject="agent")
    summary = anyio.run(run_plan, plan, Settings(model="scripted"), print).groups["real"]
    assert (summary.cause.count, summary.solved.count) == (1, solved)


def test_an_open_case_lowers_the_rules_accuracy_but_does_not_fail_their_gate():
    plan = Plan([PATHS[0], CASES / "lsf" / "vl-050.json"])
    report = anyio.run(run_plan, plan, Settings(), print)
    assert (report.accuracy, report.gated_accuracy) == (0.5, 1)
