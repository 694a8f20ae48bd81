"""The shapes that builds and test runners share, whichever tool wrote them."""

import pytest

from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.reader import reader_for
from bwhy_tools.logs.failure.trace import Traced, trace

READER = reader_for(Messages(()))
PROVOKED = "TypeError: not a mesh\n    at load (mesh.js:4:9)\n"
NOT_BUILT = "a.c:3:1: error: expected ';'\nmake: *** [a.o] Error 1\n"
CARGO_BUILT = "    Finished `release` profile [optimized] target(s) in 4.20s\n"
CARGO_TESTED = "test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n"


@pytest.mark.parametrize(
    "text",
    [
        f"{PROVOKED}Test Suites: 2 passed, 2 total\nTests:       9 passed, 9 total\nTime: 3 s\n",
        f"{PROVOKED}  12 passing (80ms)\n",
        " Test Files  2 passed (2)\n      Tests  9 passed (9)\n",
        "3 of 3 test suites (3 of 3 test cases) passed.\n",
        "[  PASSED  ] 6 tests.\n",
        "14 examples, 0 failures\n",
        CARGO_TESTED,
        CARGO_BUILT,
        f"{NOT_BUILT}BUILD SUCCESSFUL\n[  PASSED  ] 6 tests.\n",
    ],
)
def test_closing_tally_passes_the_run(text):
    assert READER.read(text).outcome == "passed"


@pytest.mark.parametrize(
    "text",
    [
        "Test Suites: 1 failed, 1 passed, 2 total\nTests:       9 passed, 9 total\n",
        "      Tests  9 passed (9)\n     Errors  1 error\n",
        "  2 failed\n  7 passed (4.1s)\n",
        "coverage threshold for lines (90%) not met: 71%\nTests:       9 passed, 9 total\n",
        "[  PASSED  ] 6 tests.\n[  FAILED  ] 1 test, listed below:\n",
        "Tests run: 3, Failures: 0, Errors: 1, Skipped: 0\nBUILD SUCCESSFUL\n",
        "Ok:   3\nFail:   1\ndone\n",
        "== 3 passed, 2 subtests passed, 2 errors in 1.0s ==\n",
        "test cases: 3 | 2 passed | 1 failed\n",
        "INFO: Build completed successfully\n//mesh:refine    TIMEOUT in 300.0s\n",
        f"{NOT_BUILT}[  PASSED  ] 6 tests.\n",
        "5 runs, 9 assertions, 0 failures, 1 errors, 0 skips\n",
    ],
)
def test_one_clean_tally_does_not_undo_a_failed_one(text):
    assert READER.read(text).outcome == "failed"


@pytest.mark.parametrize(
    "text",
    [
        f"{CARGO_BUILT}     Running `target/release/solve`\n",
        f"{CARGO_TESTED}     Running tests/mesh.rs\n\nrunning 2 tests\n",
        "Build done\nStarting the solver\n",
        "2 of 3 test suites (2 of 3 test cases) passed.\n",
        "40 files, 2 failed to parse and were left out\n",
    ],
)
def test_run_that_has_not_shown_its_end(text):
    assert READER.read(text).outcome == "unknown"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (
            "InputFunctionException in line 8 of /w/Snakefile:\nsample s4 has no reads\n",
            "sample s4 has no reads",
        ),
        (
            "  mesh\n    ✕ refines (3 ms)\n    ✓ loads\n\n  ● mesh › refines\n\n"
            "    Expected: 8\n    Received: 4\n\nTests:       1 failed, 1 passed, 2 total\n",
            "● mesh › refines",
        ),
        (
            "sums: Test Failed at t.jl:4\n  Expression: 1 == 2\nERROR: Some tests did not pass\n",
            "sums: Test Failed at t.jl:4",
        ),
        (
            "ld: a.o can not go into a shared object\ncollect2: error: ld returned 1 exit status\n",
            "ld: a.o can not go into a shared object",
        ),
        (
            "ERROR: no version of h5py fits\nran the installer\nEnvException: Installer failed\n",
            "ERROR: no version of h5py fits",
        ),
        (
            "ERROR: /w/BUILD:3:1: while fetching 'zlib':\n   Traceback (most recent call last):\n"
            '\tFile "/w/get.bzl", line 9\nError in download: the checksum differs\n',
            "Error in download: the checksum differs",
        ),
    ],
)
def test_first_cause(text, line):
    verdict = READER.read(text)
    assert (verdict.outcome, verdict.cause.line) == ("failed", line)


@pytest.mark.anyio
async def test_log_that_is_pointed_to_and_has_passed_gives_no_cause():
    async def fetch(path):
        return "error: input refused\nTest Passed.\n"

    start = Traced("run.log", READER.read("Test #2: solve ...***Timeout\nSee last.log\n"))
    assert start.verdict.pointers
    assert await trace(READER, start, ".", fetch) == start


def test_linkers_warning_in_another_language_is_no_error():
    assert READER.read("io.c:(.text+0x1f): aviso: se usa `gets'\n").outcome == "unknown"


def test_unmet_requirement_at_the_end_is_the_guess():
    assert READER.read("unpacking\nbootstrap: a newer m4 is required\n").cause.number == 2


@pytest.mark.parametrize("verdict", ["Tests: 9 passed, 9 total", "4 passed in 0.2s", "TEST PASSED"])
@pytest.mark.parametrize(
    ("trouble", "outcome"),
    [
        ("run.sh: line 4:  123 Segmentation fault      (core dumped) ./gen", "unknown"),
        ("cp: error writing 'out.db': No space left on device", "unknown"),
        ("cp: error writing 'out.db': No space left on device\nretrying in /scratch", "passed"),
    ],
)
def test_a_later_pass_does_not_undo_a_crash_or_a_lost_write(trouble, verdict, outcome):
    assert READER.read(f"start\n{trouble}\n{verdict}\n").outcome == outcome
