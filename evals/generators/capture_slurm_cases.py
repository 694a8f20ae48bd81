"""Captures each fault as an eval case. On a test cluster, run this with PREFIX [CAUSE...].

PREFIX is a path, such as cases/slurm/s22. The faults in MORE_FAULTS are made only when named.
"""

import getpass
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from slurm_lab.lab import FAULTS, HOLDER, Lab
from slurm_lab.license_server import FEATURE

# A younger job is given the benefit of the doubt.
RUNNING_FOR_SECONDS = 65
LICENSES = {"license-wait": (FEATURE, HOLDER), "pend-license": ("solver", getpass.getuser())}


def run_limit(lab: Lab) -> str:
    return lab.wait_for(lab.submit("--time=1"), "State", "TIMEOUT", seconds=180)


def memory_limit(lab: Lab) -> str:
    """The cluster must enforce memory, as with JobAcctGatherParams=OverMemoryKill."""
    return lab.wait_for(lab.submit("--mem=200", does="fill_memory"), "State", "FAILED")


def cancelled(lab: Lab) -> str:
    job = lab.busy()
    lab.run("scancel", job)
    return lab.wait_for(job, "State", "CANCELLED")


MORE_FAULTS: dict[str, Callable[[Lab], str]] = {
    "exit-runlimit": run_limit,
    "exit-memlimit": memory_limit,
    "exit-killed": cancelled,
}


def capture(lab: Lab, cause: str, file: Path) -> None:
    job = (FAULTS | MORE_FAULTS)[cause](lab)
    if lab.field(job, "State") == "RUNNING":
        time.sleep(RUNNING_FOR_SECONDS)
    truth = ["--truth", cause]
    if cause in LICENSES:
        feature, holder = LICENSES[cause]
        truth += ["--feature", feature, "--holder", holder]
    lab.run(sys.executable, "-m", "bwhy_agent", "capture", job, "-o", str(file), *truth)
    case = json.loads(file.read_text(encoding="utf-8")) | {"synthetic": ["lmstat"]}
    file.write_text(json.dumps(case, indent=1) + "\n", encoding="utf-8")


def main(prefix: str, *causes: str) -> None:
    for number, cause in enumerate(causes or FAULTS, start=1):
        with tempfile.TemporaryDirectory() as folder:
            lab = Lab(Path(folder))
            try:
                capture(lab, cause, Path(f"{prefix}-{number:03}.json").absolute())
            finally:
                lab.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
