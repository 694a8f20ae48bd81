"""The benchmarks of a triage: its speed on made-up UVM logs, and how often it accuses a host."""

import json
import os
import random
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from large_clusters import run_measured
from timing import median_seconds

from bwhy_tools.checks.bad_hosts import bad_hosts
from support.cluster import BWHY
from support.regressions import simulated


def uvm_log(rng, fails):
    """Write about 100 KB."""
    lines, now = ["ERROR: [cov] no waiver file, so none is applied"], 0
    while len(lines) < 935:
        now += rng.randrange(500)
        place = f"@ {now}ns: uvm_test_top.env.agent{rng.randrange(4)}"
        address = f"addr=0x{rng.getrandbits(32):08x}"
        write = f"drv.sv(71) {place}.drv [DRV] write {address} data={rng.getrandbits(64):016x}"
        read = f"mon.sv(44) {place}.mon [MON] read  {address} len={rng.randrange(64)} resp=OKAY"
        lines.append(f"UVM_INFO {rng.choice([write, read])}")
    if fails:
        values = f"expected {rng.getrandbits(8):02x}, got {rng.getrandbits(8):02x}"
        error = f"UVM_ERROR sb.sv({rng.choice([88, 97, 140])}) @ {now}ns: top.sb [CMP] {values}"
        lines.insert(rng.randrange(1, len(lines)), error)
    lines += ["--- UVM Report Summary ---", f"UVM_ERROR : {int(fails)}", "UVM_FATAL : 0"]
    return "\n".join([*lines, "TEST FAILED\n" if fails else "TEST PASSED\n"])


def many_logs():
    for count in (2000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            rng = random.Random(0)
            for number in range(count):
                Path(folder, f"test_{number}.log").write_text(uvm_log(rng, number % 20 < 3))
            grep = ["grep", "-rciE", "error|fatal", folder]
            by_grep = median_seconds(lambda grep=grep: subprocess.check_output(grep), 5)
            command = ["triage", folder, "--json"]
            done, peak_mb = run_measured(command, os.environ)
            run = partial(subprocess.run, [*BWHY, *command], check=True, capture_output=True)
            seconds = median_seconds(run, 5)
        found = json.loads(done.stdout)
        print(
            f"triage of {count:,} logs: {found['failed']} failed in {found['group_count']} groups, "
            f"{peak_mb} MB, {seconds:.1f} s, {seconds / by_grep:.1f} times grep"
        )


def accused_hosts():
    for label, failing in (("no bad host", 0), ("one that fails 30%", 0.3), ("100%", 1)):
        right = wrong = 0
        for seed in range(1000):
            accused = {each.host for each in bad_hosts(*simulated(seed, failing))}
            right += bool(failing) and "host0" in accused
            wrong += bool(accused - {"host0"} if failing else accused)
        print(f"1,000 regressions, {label}: found in {right}, an innocent host accused in {wrong}")
