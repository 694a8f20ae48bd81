"""Output after an error lowers its rank, and never deletes it."""

import tomllib
from pathlib import Path

import pytest

from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.logs.failure.reader import FailureReader

REAL = Path(__file__).with_name("real")
TRUTH = tomllib.loads((REAL / "truth.toml").read_text(encoding="utf-8"))
READER = FailureReader(FailureCatalogue(), Messages(()))
OUT_OF_MEMORY = "RuntimeError: CUDA out of memory. Tried to allocate 2.93 GiB"
FRAMES = 'Traceback (most recent call last):\n  File "train.py", line 52, in <module>\n    f()\n'
TRACEBACK = f"{FRAMES}{OUT_OF_MEMORY}\n"
TIME = "\nreal\t0m56.895s\nuser\t0m11.272s\nsys\t0m6.233s\n"


def lines(template, count, first=0):
    return "".join(f"{template.format(number)}\n" for number in range(first, first + count))


SHORT_ENDINGS = {
    "time": f"{TIME}done\n",
    "copies": lines("copied file {}", 3) + "Done\n",
    "echoes": lines("note {} of the wrapper", 3),
    "boast": "results are in out/\nhost was cn7\nbye\nJob completed successfully\n",
    "seff": "Job ID: 7\nCluster: c\nUser/Group: a/a\nCores: 1\nCPU Utilized: 00:00:09\n" * 3,
}
LONG_ENDINGS = {
    "archive": lines("archiving part {}", 200) + "all done\n",
    "unknown": lines("wrapper says {}", 200),
}


@pytest.mark.parametrize("ending", SHORT_ENDINGS)
@pytest.mark.parametrize("name", TRUTH["failed"])
def test_a_scripts_ending_changes_no_real_failure(name, ending):
    verdict = READER.read((REAL / f"{name}.log").read_text("utf-8") + SHORT_ENDINGS[ending])
    assert verdict.outcome == "failed"
    assert TRUTH["failed"][name] in verdict.cause.line


@pytest.mark.parametrize("ending", LONG_ENDINGS)
@pytest.mark.parametrize("name", TRUTH["failed"])
def test_no_amount_of_output_loses_a_real_cause(name, ending):
    verdict = READER.read((REAL / f"{name}.log").read_text("utf-8") + LONG_ENDINGS[ending])
    assert verdict.outcome != "passed"
    assert TRUTH["failed"][name] in verdict.cause.line


@pytest.mark.parametrize(
    ("after", "outcome"),
    [
        (f"{TIME}done\n", "failed"),
        (lines("uploading part {}", 500) + "done\n", "failed"),
        (lines("wrapper says {}", 40) + "done\n", "unknown"),
    ],
    ids=["time", "housekeeping", "other output"],
)
def test_a_traceback_is_not_undone_by_the_scripts_done(after, outcome):
    verdict = READER.read(f"device is cuda:0\n{TRACEBACK}{after}")
    assert (verdict.outcome, verdict.cause.line) == (outcome, OUT_OF_MEMORY)


@pytest.mark.parametrize(
    "text",
    [
        lines("shard {} ok", 5) + TRACEBACK + lines("shard {} ok", 5, first=5),
        f"{TRACEBACK}Retrying with 16 samples\nloading\nfitting\nscoring\n",
        TRACEBACK + lines("epoch {}: loss 0.3", 20),
        "ERROR: cannot read the cache\n" + lines("step {} ok", 3),
        "job.sh: line 2: module: command not found\n" + lines("cell {} placed", 20),
        "fatal: not a git repository\n" + lines("cell {} placed", 20),
        lines("cell {} placed", 20) + TIME,
    ],
    ids=["resumes", "retries", "computes", "mild", "start-up", "git", "timed"],
)
def test_a_run_that_got_over_its_error_still_passes(text):
    assert READER.read(f"{text}done\n").outcome == "passed"


def test_the_scripts_done_does_not_answer_a_complaint():
    verdict = READER.read(f'reading\ninvalid command name "set_bd"\n{TIME}done\n')
    assert (verdict.outcome, verdict.cause.number) == ("unknown", 2)


def test_a_crash_in_one_turn_of_a_loop_is_no_success():
    crash = "run.sh: line 4: 77 Segmentation fault ./sim\n"
    verdict = READER.read(lines("case {}", 20) + crash + lines("case {}", 20, first=20) + "done\n")
    assert (verdict.outcome, verdict.cause.kind.id) == ("unknown", "segfault")


@pytest.mark.parametrize(
    ("tally", "has_passed"),
    [
        ("Passed 9 of 10", False),
        ("9/10 tests passed", False),
        ("summary: errors=1", False),
        ("passed=9 failed=1", False),
        ("0 failed, 2 errors", False),
        ("Passed 9 of 10\nPassed 10 of 10", True),
        ("passed=9 failed=0", True),
        ("passed: 9 failed: 0", True),
        ("max_errors=10", True),
        ("errors = 1.5e-9", True),
    ],
)
def test_done_passes_no_run_whose_last_tally_falls_short(tally, has_passed):
    assert (READER.read(f"running\n{tally}\nDone\n").outcome == "passed") == has_passed
