"""`check`, `capture --anonymize` and `audit --my-jobs` on a real Slurm. See .ci/with-slurm."""

import json
import os
import sys
from pathlib import Path

import pytest

from slurm_lab.lab import Lab, wait_until
from support.cluster import run_bwhy

pytestmark = [
    pytest.mark.xdist_group("slurm"),
    pytest.mark.skipif(
        "SLURM_TEST_CLUSTER" not in os.environ,
        reason="no Slurm test cluster: as root, run .ci/with-slurm uv run pytest",
    ),
]

NAMES_EACH_SIGNAL = """
import signal, time
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM}:
    signal.signal(number, lambda number, _: print("signal", number, flush=True))
print("ready", flush=True)
time.sleep(600)
"""


@pytest.fixture
def lab(private_home, tmp_path_factory):
    started = Lab(tmp_path_factory.mktemp("lab"))
    started.env["BWHY_SAMPLE_INTERVAL"] = "3"
    yield started
    started.close()


def bwhy_json(lab, *arguments):
    done = run_bwhy(*arguments, "--json", env=lab.env)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_check_starts_one_step_only_when_asked_and_the_job_notices_nothing(lab):
    job = lab.submit(does=NAMES_EACH_SIGNAL, line=f"exec {sys.executable} run.in")
    wait_until(lambda: "ready" in lab.output(job))
    node_log = Path(os.environ["SLURM_CONF"]).with_name("node1.log")

    def steps():
        return node_log.read_text().count(f"launch task StepId={job}.")

    bwhy_json(lab, "check", "--strict")
    assert steps() == 0
    said = {each["name"]: each["detail"] for each in bwhy_json(lab, "check", "--job", job)}
    assert "srun: works" in said["ways"]
    assert said["stacks"].startswith("Stacks on node1: py-spy works")
    assert (steps(), lab.field(job, "State"), lab.output(job)) == (1, "RUNNING", "ready\n")


def test_an_anonymized_capture_has_no_names_and_the_same_cause(lab, tmp_path):
    job = lab.submit("--job-name=falconridge", "--account=marlin", does="crash")
    lab.wait_for(job, "State", "FAILED")
    file = tmp_path / "case.json"
    [written] = bwhy_json(lab, "capture", job, "--anonymize", "-o", file)
    names = ["falconridge", "marlin", "node1", Path(lab.field(job, "WorkDir")).name]
    assert [name for name in names if name in file.read_text()] == []
    assert written["same_diagnosis"] is True
    assert bwhy_json(lab, "--replay", file)[0]["cause"] == "exit-crash"


def test_an_owner_sees_a_suspension(lab):
    job = lab.wait_for(lab.submit(line="sleep 600"), "State", "RUNNING")
    lab.run("scontrol", "suspend", job)
    said = {each["job"]: each["detail"] for each in bwhy_json(lab, "audit", "--my-jobs")}
    assert said[job] == "suspended by the scheduler or an administrator"
