"""A regression of Icarus simulations, to submit as an array on any scheduler.

The simulator, the crash, the checker and the full device are real. The license refusal and the
stale handle are printed by run.sh.
"""

import random
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

SIZE = 200
FAULTS = {
    "overflow": 11,
    "protocol": 7,
    "mismatch": 9,  # exits 0
    "crash": 4,
    "checker": 3,
    "no-space": 2,
    "no-tool": 2,
    "no-seat": 8,
    "stale": 6,
    "library": 45,  # fails only on a host that lacks it
}


def prepare(folder: Path, hosts_with_the_library: Iterable[str]) -> dict[str, list[int]]:
    """Build it in `folder`, and return the indexes that have each fault."""
    here = Path(__file__).parent
    for name in ("run.sh", "tb.v"):
        shutil.copy(here / name, folder)
    subprocess.run(["iverilog", "-g2012", "-o", "sim", "tb.v"], cwd=folder, check=True)
    subprocess.run(["gcc", "-o", folder / "model", here / "model.c"], check=True)
    for name in ("tried", "logs"):
        (folder / name).mkdir()
    for host in hosts_with_the_library:
        (folder / "library" / host).mkdir(parents=True)
        (folder / "library" / host / "cells.v").touch()

    plan = [fault for fault, count in FAULTS.items() for _ in range(count)]
    plan += ["none"] * (SIZE - len(plan))
    random.Random(1).shuffle(plan)
    (folder / "plan").write_text("\n".join(plan) + "\n", encoding="utf-8")
    return {
        fault: [index for index, planned in enumerate(plan, start=1) if planned == fault]
        for fault in FAULTS
    }
