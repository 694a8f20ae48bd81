import os
import shlex
import shutil

import pytest

from support.cluster import BWHY, is_running, run_bwhy
from support.incident import TABLE_HEADING
from support.shells import SHELLS, after_tab


def offered(env, line, shell="bash"):
    done = run_bwhy("completion", shell, "--candidates", env=env | {"COMMAND_LINE": line})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


@pytest.fixture
def env(cluster):
    """A cluster where we have the array 4711."""
    me = cluster.incident.user
    rows = [f"4711 {me} RUN normal login cmp1 sim[{index}] Mar 10 01:00\n" for index in (1, 2)]
    cluster.incident.answer(["bjobs", "-w", "-u", me], TABLE_HEADING + "".join(rows))
    return cluster.install()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bwhy jo", ["job", "jobs"]),
        ("bwhy ev", ["eval"]),
        ("bwhy --ver", ["--verbose", "--version"]),
        ("bwhy wait --u", ["--until"]),
        ("bwhy wait 7 --until ", ["start", "end", "success"]),
        ("bwhy --lang=z", ["zh"]),
        ("bwhy 7 --no", ["--no-probe"]),
        ("bwhy token re", ["revoke"]),
        ("bwhy token revoke ", []),
        ("bwhy demo license-w", ["license-wait"]),
        ("bwhy log a.log 'my fol", ["<files>"]),
        ("bwhy capture -o ", ["<files>"]),
        ("bwhy wait 7 ", []),
        ("bwhy completion --c", []),
        ("bwhy my_job --no", ["--no-probe"]),
        ("cd run; ls | /opt/bin/bwhy swe", ["sweep"]),
        ("bwhy ask \\", []),
    ],
)
def test_commands_options_and_values_are_offered_without_the_scheduler(cluster, line, expected):
    assert offered(cluster.install(), line) == expected
    assert cluster.calls() == []


@pytest.mark.parametrize("line", ["bwhy 4", "bwhy 7 4", "bwhy wait --lang zh 4", "bwhy job '4"])
def test_own_jobs_are_offered_and_an_array_once(env, line):
    assert offered(env, line) == ["4711"]


def test_no_scheduler_leaves_the_commands_and_no_remark(tmp_path):
    env = {"PATH": str(tmp_path), "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    assert offered(env, "bwhy wait ") == []
    assert "diagnose" in offered(env, "bwhy ")


def test_a_scheduler_that_hangs_is_ended_and_leaves_the_commands(cluster):
    cluster.delay, cluster.variables["BWHY_COMMAND_TIMEOUT"] = 300, "300"
    assert "diagnose" in offered(cluster.install(), "bwhy ")
    assert {is_running(call["pid"]) for call in cluster.log()} == {False}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(cluster, env, shell, monkeypatch):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    monkeypatch.chdir(cluster.cwd)
    (cluster.cwd / "results").mkdir()
    (cluster.cwd / "results" / "sim.log").touch()
    cluster.program("bwhy", f'#!/bin/sh\nexec {shlex.join(BWHY)} "$@"\n')
    lines = {
        "bwhy tri": "bwhy triage ",
        "bwhy 47": "bwhy 4711 ",
        "bwhy wait --unt": "bwhy wait --until ",
        "bwhy --lang=z": "bwhy --lang=zh ",
        "bwhy log res": "bwhy log results/",
        "bwhy log results/s": "bwhy log results/sim.log ",
        "bwhy wait res": "bwhy wait res",
    }
    env["PATH"] += os.pathsep + os.defpath
    set_up = f'eval "`bwhy completion {shell}`"'
    assert after_tab(shell, set_up, lines, env) == list(lines.values())
