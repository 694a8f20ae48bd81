"""Submitting each fault as a job, and waiting until it has set in."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from slurm_lab.license_server import LicenseServer

HOLDER = "bob"


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the cluster never reached the state that was waited for")
        time.sleep(0.1)


class Lab:
    def __init__(self, folder: Path):
        self._folder = folder
        self.submitted: list[str] = []
        self.licenses = LicenseServer()
        self.holder = socket.socket()
        (folder / "bin").mkdir()
        for name in ("solver", "lmstat"):
            source = (Path(__file__).parent / f"{name}.py").read_text(encoding="utf-8")
            _write_program(folder / "bin" / name, f"#!{sys.executable} -IS\n{source}")
        self.env = {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "HOME": os.environ["HOME"],
            "LANG": "C.UTF-8",
            "SLURM_CONF": os.environ["SLURM_CONF"],
            "LM_LICENSE_FILE": f"{self.licenses.port}@localhost",
        }

    def close(self) -> None:
        if self.submitted:
            self.run("scancel", "--quiet", *self.submitted)
            wait_until(lambda: not self.run("squeue", "-h", "-j", ",".join(self.submitted)))
        self.holder.close()
        self.licenses.shutdown()
        self.licenses.server_close()

    def run(self, *argv: str, cwd: Path | None = None, user: str | None = None) -> str:
        done = subprocess.run(
            argv, env=self.env, cwd=cwd or "/", user=user, stdout=subprocess.PIPE, check=True
        )
        return done.stdout.decode().strip()

    def field(self, job: str, name: str) -> str:
        return self.run("squeue", "-h", "-r", "-t", "all", "-j", job, "-O", f"{name}:")

    def wait_for(self, job: str, name: str, value: str, seconds: float = 60) -> str:
        wait_until(lambda: self.field(job, name) == value, seconds)
        return job

    def submit(self, *options: str, does: str = "compute", line: str = "solver run.in") -> str:
        folder = Path(tempfile.mkdtemp(prefix="run", dir=self._folder))
        (folder / "run.in").write_text(does, encoding="utf-8")
        _write_program(folder / "run.sh", f"#!/bin/sh\n{line}\n")
        self.submitted.append(self.run("sbatch", "--parsable", *options, "run.sh", cwd=folder))
        return self.submitted[-1]

    def output(self, job: str) -> str:
        files = Path(self.field(job, "WorkDir")).glob("*.out")
        return "".join(file.read_text(encoding="utf-8") for file in files)

    def _until_it_says(self, text: str, job: str, times: int = 1) -> str:
        wait_until(lambda: self.output(job).count(text) >= times)
        return job

    def license_wait(self) -> str:
        self.holder.connect(("127.0.0.1", self.licenses.port))
        self.holder.sendall(f"{HOLDER} ws21\n".encode())
        self.holder.recv(99)
        return self._until_it_says("Waiting", self.submit(does="wait_for_a_license"))

    def deadlock(self) -> str:
        job = self.submit(does="deadlock", line="srun solver run.in")
        return self._until_it_says("Assembling", job)

    def prompt(self) -> str:
        return self._until_it_says("solver>", self.submit(does="prompt"))

    def refused_connection(self) -> str:
        return self._until_it_says("refused", self.submit(does="retry_a_closed_port"), times=4)

    def busy(self) -> str:
        array = self.submit("--array=3", line="srun solver run.in")
        return self._until_it_says("Step", f"{array}_3", times=5)

    def held(self) -> str:
        return self.submit("--hold", line="sleep 600")

    def broken_dependency(self) -> str:
        first = self.submit(line="exit 3")
        job = self.submit(f"--dependency=afterok:{first}", line="sleep 600")
        return self.wait_for(job, "Reason", "DependencyNeverSatisfied")

    def crash(self) -> str:
        return self.wait_for(self.submit(does="crash"), "State", "FAILED")

    def scheduler_license(self) -> str:
        self.wait_for(self.submit("--licenses=solver", line="sleep 600"), "State", "RUNNING")
        job = self.submit("--licenses=solver", line="sleep 600")
        return self.wait_for(job, "Reason", "Licenses")

    def closed_partition(self) -> str:
        job = self.submit("--partition=night", line="sleep 600")
        return self.wait_for(job, "Reason", "PartitionDown")

    def over_the_partitions_time(self) -> str:
        job = self.submit("--partition=short", "--time=120", line="sleep 600")
        return self.wait_for(job, "Reason", "PartitionTimeLimit")

    def unwritable_output(self) -> str:
        return self.wait_for(self.submit("--output=run.in/run.out"), "State", "FAILED")


def _write_program(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    path.chmod(0o755)


FAULTS: dict[str, Callable[[Lab], str]] = {
    "license-wait": Lab.license_wait,
    "deadlock": Lab.deadlock,
    "input-wait": Lab.prompt,
    "service-wait": Lab.refused_connection,
    "healthy": Lab.busy,
    "pend-held": Lab.held,
    "pend-dependency": Lab.broken_dependency,
    "exit-crash": Lab.crash,
    "pend-license": Lab.scheduler_license,
    "pend-queue-closed": Lab.closed_partition,
    "pend-resources": Lab.over_the_partitions_time,
    "exit-command": Lab.unwritable_output,
}
