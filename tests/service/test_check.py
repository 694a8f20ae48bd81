"""`bwhy check`: what is missing, the ways onto a host, and stacks."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from bwhy_tools.node.inspection import parse_inspection
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.sources import trial

# Stand-ins for lsrun. Each runs its command on this machine, or fails as a site's might.
RUNS = '#!/bin/sh\nshift 2\nPATH=/usr/bin:/bin exec "$@"\n'
REFUSES = "#!/bin/sh\necho 'lsrun is disabled by the administrator' >&2\nexit 1\n"
HAS_NO_PYTHON = (
    '#!/bin/sh\n[ "$3" = echo ] && echo "$4" && exit\necho "python: not found" >&2\nexit 127\n'
)


def named(items, name):
    return [(each["status"], each["detail"]) for each in items if each["name"] == name]


def test_a_sites_text_whose_key_is_gone_loads_and_is_named(cluster, tmp_path):
    (tmp_path / "zh.toml").write_text('option.kill = "x"\noption.gone = "{y}"')
    cluster.variables |= {"BWHY_TEXTS_DIR": str(tmp_path)}
    [(status, detail)] = named(cluster.json("check"), "texts")
    assert (status, detail.rpartition(": ")[2]) == ("warning", "option.gone")


def test_strict_fails_for_what_is_missing_and_not_for_a_warning(cluster):
    cluster.incident.env.clear()
    warned = cluster.run("check", "--strict")
    assert (warned.returncode, "warning" in warned.stdout) == (0, True)
    cluster.incident.answer("lsid", "", exit=255, stderr="LIM is down")
    runs = [cluster.run("check", *more) for more in ([], ["--strict"], ["--strict", "--json"])]
    assert [done.returncode for done in runs] == [0, 1, 1]
    assert json.loads(runs[2].stdout.splitlines()[0])["status"] == "missing"


@pytest.mark.parametrize("options", [[], ["--job", "7", "--no-probe"], ["--job=7", "--read-only"]])
def test_nothing_is_submitted_or_entered_unless_a_job_is_named_and_probes_are_on(cluster, options):
    cluster.incident.answer("lsrun", "").answer("battach", "")
    [(status, detail)] = named(cluster.json("check", *options), "ways")
    assert status == "ok"
    assert ("probes are off" if options else "found lsrun, battach, bsub") in detail
    assert cluster.calls("bsub", "lsrun", "battach", "bkill") == []


def test_a_way_that_works_shows_the_hosts_stacks_and_makes_the_others_failure_a_warning(cluster):
    cluster.program("lsrun", RUNS)
    items = cluster.json("check", "--job", "7", "--strict")
    lsrun, bsub = named(items, "ways")
    assert lsrun == ("ok", "Onto a host by lsrun: works. Tried on cmp1, the host of your job 7")
    assert (bsub[0], "by bsub: failed" in bsub[1]) == ("warning", True)
    assert named(items, "stacks")[0][1].startswith(f"Stacks on {os.uname().nodename}: py-spy")
    assert cluster.changes() == []


def test_with_no_way_that_works_strict_fails_and_each_says_why(cluster):
    cluster.program("lsrun", REFUSES)
    (cluster.bin / "env").symlink_to(shutil.which("env"))
    done = cluster.run("check", "--job", "7", "--strict", "--json")
    items = [json.loads(line) for line in done.stdout.splitlines()]
    ways = named(items, "ways")
    assert (done.returncode, [status for status, _ in ways]) == (1, ["missing", "missing"])
    assert "disabled by the administrator" in ways[0][1]
    assert "not tried on an execution host" in named(items, "stacks")[0][1]


def test_a_host_that_cannot_see_bwhys_python_is_told_from_one_that_cannot_be_reached(cluster):
    cluster.program("lsrun", HAS_NO_PYTHON)
    status, detail = named(cluster.json("check", "--job", "7"), "ways")[0]
    assert (status, "plain commands work on cmp1" in detail) == ("warning", True)


@pytest.mark.parametrize("job", [{"owner": "someone"}, {"state": "USUSP"}])
def test_only_a_running_job_of_ones_own_is_entered(cluster, job):
    cluster.incident.job(**job).answer("lsrun", "")
    done = cluster.run("check", "--job", "7")
    assert (done.returncode, "job of your own" in " ".join(done.stderr.split())) == (2, True)
    assert cluster.calls("bsub", "lsrun") == []


@pytest.mark.parametrize(
    ("prints", "may_trace", "state"),
    [("#1 main", True, "works"), ("not permitted", True, "fails"), ("#1 main", False, "present")],
)
def test_a_stack_tool_works_only_if_it_prints_a_stack(
    tmp_path, monkeypatch, prints, may_trace, state
):
    (tmp_path / "eu-stack").write_text(f"#!/bin/sh\necho '{prints}'\n")
    (tmp_path / "eu-stack").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert trial.trial(may_trace)["tools"]["eu-stack"] == state


def test_the_inspector_runs_tools_on_a_python_with_no_memfd_create(tmp_path):
    """As one built for glibc 2.17 is."""
    (tmp_path / "sitecustomize.py").write_text("import os\ndel os.memfd_create\n")
    waits = [sys.executable, "-c", "print(flush=True); input()"]
    with subprocess.Popen(waits, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        argv = InspectionRequest(roots=[job.pid], seconds=0.2).argv("here")
        own = argv[argv.index(sys.executable) :]
        done = subprocess.run(
            own, env={"PYTHONPATH": str(tmp_path)}, capture_output=True, text=True
        )
        job.communicate(b"\n")
    assert "memfd_create" not in done.stdout + done.stderr
    assert job.pid in [each.pid for each in parse_inspection(done.stdout).processes]
