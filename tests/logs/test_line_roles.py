"""Each pattern of the catalogue has a line that needs it. These follow the programs' wording."""

import re
import tomllib
from pathlib import Path

import pytest

from bwhy_tools.base.bundled import DATA
from bwhy_tools.logs.failure.catalogue import FailureCatalogue

CATALOGUE = FailureCatalogue()
LINES = {
    "survived": ["Continuing without the cache"],
    "passed": [
        'The command "make test" exited with 0.',
        "Normal termination of Gaussian 16",
        "Tests:       9 passed, 9 total",
        "[  PASSED  ] 6 tests.",
        "BUILD SUCCESSFUL in 3s",
    ],
    "harmless": [
        "connection failed, retrying in 5 s",
        "Exception ignored in: <function Pool.__del__ at 0x7f680a2b8720>",
        "rms force error = 0.00312",
        "mass balance errors : local = 2.1e-07, global = -4e-09",
        "dc_shell> set error_limit 5",
        "id: 7; exit: 0; error: -; host: n1",
        "  error      integral      1     'h0",
        "=== ERROR INJECTION TEST ===",
    ],
    "accounting": [
        "real\t0m56.895s",
        "\tMaximum resident set size (kbytes): 1920",
        "    Max Memory :                                 13 MB",
        "CPU Efficiency: 93.10% of 00:00:58 core-walltime",
    ],
    "consequence": [
        'The command "make test" exited with 2.',
        'error: could not compile `mesh` (bin "mesh") due to 1 previous error',
        "srun: error: cn02: task 3: Exited with exit code 1",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:",
        "mpirun detected that one or more processes exited with non-zero status, thus causing",
        "MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD",
        "forrtl: error (78): process killed (SIGTERM)",
        "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4022",
        "error: Bad exit status from /var/tmp/rpm-tmp.x1 (%build)",
        "Error in rule align:",
        "*** FAILED ***",
        "FAIL test/mesh.test.js (5.1 s)",
        "ERROR: command 'yosys' failed with exit code 2",
        "  error: subprocess-exited-with-error",
        "# Errors: 2, Warnings: 0",
    ],
    "aftermath": [
        "[ERROR] -> [Help 1]",
        "Cleaning up temporary files",
        "Error response from daemon: No such container: x1",
    ],
    "fatal": ["The solver has crashed"],
    "error": ["Hunk #1 FAILED at 12.", "* What went wrong:", "would reformat a.py"],
    "complaint": ["无法打开输入文件"],
}
IN_SIMULATION = {
    "consequence": ["Mismatches = 3", "Done with 2 errors", "Hit BAD TRAP", "测试未通过"],
    "error": ["Check 12 has failed at 40 ns", "Simulation timed out", "*** TIMEOUT ***"],
}


@pytest.mark.parametrize(
    ("role", "line"), [(role, line) for role, lines in LINES.items() for line in lines]
)
def test_line_has_its_role(role, line):
    assert CATALOGUE.label(line).role == role


def unmatched(patterns, lines):
    return [each for each in patterns if not any(re.search(each, line, re.I) for line in lines)]


def test_every_pattern_of_a_role_matches_a_line_here_or_in_a_real_log():
    logs = Path(__file__).with_name("real").glob("*.log")
    real = [line for log in logs for line in log.read_text(encoding="utf-8").splitlines()]
    for rule in tomllib.loads((DATA / "failures/lines.toml").read_text(encoding="utf-8"))["line"]:
        lines = IN_SIMULATION if rule.get("in_simulation") else LINES
        assert unmatched(rule["patterns"], lines.get(rule["role"], []) + real) == []


def test_every_pattern_of_a_kind_matches_one_of_its_samples():
    for kind in CATALOGUE.kinds.values():
        assert unmatched(kind.patterns, kind.samples) == []


@pytest.mark.parametrize("mark", ["^", "~", "^ ", "~~^"])
def test_a_long_underline_is_read_whatever_follows_it(mark):
    assert CATALOGUE.label(f"    {mark * 90}".rstrip()).role == "aftermath"
    assert CATALOGUE.label(f"    {mark * 90}here it is").role is None
