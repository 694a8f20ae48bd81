"""Which line of a log is the first cause. tests/logs/real has the output of real, broken runs."""

import tomllib
from pathlib import Path

import pytest

from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.logs.failure.reader import FailureReader

REAL = Path(__file__).with_name("real")
TRUTH = tomllib.loads((REAL / "truth.toml").read_text(encoding="utf-8"))
CATALOGUE = FailureCatalogue()
READER = FailureReader(CATALOGUE, Messages(()))
KINDS = [kind for kind in CATALOGUE.kinds.values() if not kind.in_stack]
SAMPLES = [(kind.id, sample) for kind in KINDS for sample in kind.samples]
WORK = "".join(f"step {number} of 40\n" for number in range(40))
TRACEBACK = 'Traceback (most recent call last):\n  File "run.py", line 3, in <module>\n    f()\n'


def cause_of(text):
    verdict = READER.read(text)
    assert verdict.outcome == "failed"
    return verdict.cause


@pytest.mark.parametrize("name", TRUTH["failed"])
def test_real_failure(name):
    cause = cause_of((REAL / f"{name}.log").read_text(encoding="utf-8"))
    assert TRUTH["failed"][name] in cause.line


@pytest.mark.parametrize("name", TRUTH["not_failed"])
def test_real_success(name):
    assert READER.read((REAL / f"{name}.log").read_text(encoding="utf-8")).outcome != "failed"


@pytest.mark.parametrize(("kind", "sample"), SAMPLES)
def test_sample_shows_its_kind_above_a_wrappers_report(kind, sample):
    cause = cause_of(f"{WORK}{sample}\nmake: *** [Makefile:3: all] Error 1\n")
    assert (cause.kind.id, cause.number) == (kind, 41)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (f"ERROR: no cache\n{WORK}{TRACEBACK}ValueError: bad shape\n", "ValueError: bad shape"),
        (
            f"{TRACEBACK}OSError: [Errno 28] No space left on device\n\nDuring handling of the "
            f"above exception, another exception occurred:\n\n{TRACEBACK}RuntimeError: no save\n",
            "OSError: [Errno 28] No space left on device",
        ),
        (
            f"{TRACEBACK}KeyError: 'x'\n\nDuring handling of the above exception, another "
            f"exception occurred:\n\n{TRACEBACK}Unset: name a corner\n",
            "Unset: name a corner",
        ),
        (
            '0: Traceback (most recent call last):\n1: step 7\n0:   File "a.py", line 1\n'
            "1: step 8\n0: BadMesh: holes\nsrun: error: n1: task 0: Exited with exit code 1\n",
            "0: BadMesh: holes",
        ),
        (
            "|   EEEE  RRR   |\n|               |\n| The grid is too coarse for this cell. |\n"
            "| Refine it. |\n|    |\n| I cannot continue |\n",
            "| The grid is too coarse for this cell. |",
        ),
        ("Fatal error in module io, line 9:\n\n No such basis set\n", "No such basis set"),
        (
            f'E: no mirror\nThe command "setup" exited with 0.\n{WORK}a.rb:3:1: C: Line is long\n'
            f'The command "lint" exited with 1.\n{WORK}error: no upload\n',
            "a.rb:3:1: C: Line is long",
        ),
        (f"Exception in thread Thread-1:\n{TRACEBACK}OSError: no pipe\n", "OSError: no pipe"),
        (
            "test\tlint\t2027-03-09T10:00:00.1Z would reformat a.py\n@@ -1,2 +1,2 @@\n"
            "-    assert x, 'it failed'\n##[error]Process completed with exit code 1.\n",
            "test\tlint\t2027-03-09T10:00:00.1Z would reformat a.py",
        ),
        (
            f"a.c:1:1: error: first\n{WORK}b.c:2:2: error: second\n2 errors generated.\n",
            "a.c:1:1: error: first",
        ),
        ("10%\r20%\r\x1b[31mERROR:\x1b[0m bad tile\r\n", "ERROR: bad tile"),
    ],
)
def test_first_cause(text, line):
    assert cause_of(text).line == line


@pytest.mark.parametrize(
    "text",
    [
        f"ERROR: cannot read the cache\n{WORK}",
        f"{TRACEBACK}ConnectionError: reset\n{WORK}Done.\n",
        "UVM_ERROR :    0\nUVM_FATAL :    0\n",
        "Errors: 0, Warnings: 3\n",
        "rms error = 0.003\n",
        "Warning: out of memory for the cache, using none\n",
        "Waiting for license Solver_Pro\nChecked out license Solver_Pro\n",
    ],
)
def test_no_failure(text):
    assert READER.read(text).outcome != "failed"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Licensed number of users already reached. (-4,342)", "license-seats"),
        ("License checkout failed: Feature has expired. (-10,32)", "license-missing"),
        ("Cannot connect to license server system. (-15,570)", "license-server"),
        ("License checkout failed. Invalid host. (-9,57)", "license-file"),
    ],
)
def test_refused_license_outranks_the_tools_own_error(text, kind):
    assert cause_of(f"{text}\nError: could not initialise the tool\n").kind.id == kind


def test_later_output_makes_a_candidate_a_runner_up_and_never_deletes_it():
    cause = cause_of(f"ERROR: no cache\n{WORK}ERROR: bad tile\nmake: *** [all] Error 1\n")
    assert [each.number for each in (cause, *cause.runners_up)] == [42, 1, 43]


def test_signature_masks_what_differs_between_runs_and_keeps_checks_apart():
    def signature(place, seed, time):
        line = f"UVM_ERROR /w/{seed}/{place} @ {time}ns: top.env.a{seed}.sb [CMP] got 0x{seed}f"
        return cause_of(line).signature

    assert signature("sb.sv(88)", 17, 1500) == signature("sb.sv(88)", 4242, 90)
    assert signature("sb.sv(88)", 17, 1500) != signature("sb.sv(97)", 17, 1500)
