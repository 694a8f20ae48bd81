"""The step by which bwhy gets into a Slurm job."""

import subprocess

import pytest

from bwhy_tools.facts.request import Request
from bwhy_tools.schedulers.slurm.probe import step_argv
from support.inspections import analysed, host, process

JOB = analysed(host(process(1))).readings.job


@pytest.mark.parametrize("asked", [{}, {"devices": {"gpu": 2}}, {"devices_in_all": {"gpu": 8}}])
def test_step_shares_the_gpus_of_a_job_that_has_any(asked):
    argv = step_argv(JOB._replace(request=Request(**asked)), ["true"])
    assert ("--gres=none" in argv) == (not asked)


def test_step_finds_the_systems_programs_without_searching_the_users_path(tmp_path):
    (tmp_path / "timeout").write_text("#!/bin/sh\necho searched\n")
    (tmp_path / "timeout").chmod(0o755)
    argv = step_argv(JOB, ["timeout", "5", "echo", "arrived"])
    on_the_node = argv[argv.index("/bin/sh") :]
    done = subprocess.run(on_the_node, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout == "arrived\n"
