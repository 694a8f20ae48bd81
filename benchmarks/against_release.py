"""The sweep beside that of an earlier release, and a `watch` sample beside the sweep."""

import compileall
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import table_inputs
from large_clusters import busy_farm
from stand_ins import serve_lsf

from support.cases import ROOT
from support.cluster import BWHY

RELEASE = "c8a8e05"
JOBS = 50_000
ROUNDS = 9
MAX_SHARE_OF_RELEASE = 0.6
MAX_SWEEPS_A_SAMPLE = 1.5
SAMPLES = 12


def unpack_release(folder):
    """It runs with today's libraries, so that only bwhy's own code differs."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "tools", "agent"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    compileall.compile_dir(folder, quiet=1)
    return os.pathsep.join(str(Path(folder, package)) for package in ("tools", "agent"))


def cpu_of_children():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def timed(command, env):
    """Return its JSON, and the seconds that it took by each clock."""
    cpu, wall = cpu_of_children(), time.perf_counter()
    output = subprocess.check_output([*BWHY, *command, "--json"], env=env)
    seconds = {"wall": time.perf_counter() - wall, "CPU": cpu_of_children() - cpu}
    return json.loads(output), seconds


def compare(name, ours, theirs, limit):
    figures = []
    for clock in ("wall", "CPU"):
        pairs = [(one[clock], other[clock]) for one, other in zip(ours, theirs, strict=True)]
        one, other = map(statistics.median, zip(*pairs, strict=True))
        ratio = statistics.median(one / other for one, other in pairs)
        verdict = "met" if ratio <= limit else "MISSED"
        figures.append(f"{clock} {one:.2f} s / {other:.2f} s, ratio {ratio:.2f} ({verdict})")
    print(f"{name}, at most {limit}: {'; '.join(figures)}")


def against_release():
    print("All jobs run, and each holds two seats")
    on_one_farm(lambda folder: serve_lsf(folder, busy_farm(JOBS)))
    print("A third of the jobs wait, and half hold a seat")
    on_one_farm(mixed_farm)


def mixed_farm(folder):
    """Its idle holders are watched only briefly, since that wait is chosen and is no work."""
    (folder / "site.toml").write_text("sample_interval = 0.1\n")
    return table_inputs.lsf(folder, JOBS) | {"BWHY_CONFIG": str(folder / "site.toml")}


def on_one_farm(build):
    with (
        tempfile.TemporaryDirectory() as farm,
        tempfile.TemporaryDirectory() as release,
        tempfile.TemporaryDirectory() as watchers_home,
    ):
        env = build(Path(farm))
        # Neither sweep has a history. Each sample is a whole process, as from cron.
        runs = {
            "release": (["sweep"], env | {"PYTHONPATH": unpack_release(release)}),
            "sweep": (["sweep"], env),
            "sample": (["watch", "--once"], env | {"HOME": watchers_home}),
        }
        # The first round warms the file cache, and starts the history.
        stuck = {name: timed(*run)[0]["stuck"] for name, run in runs.items()}
        assert min(stuck.values()) > JOBS / 20, stuck
        # They take turns, so that a noisy moment hits all three.
        rounds = [[timed(*run)[1] for run in runs.values()] for _ in range(ROUNDS)]
    released, sweeps, samples = zip(*rounds, strict=True)
    compare(f"sweep of {JOBS:,} jobs / that of {RELEASE}", sweeps, released, MAX_SHARE_OF_RELEASE)
    compare("steady watch sample / sweep", samples, sweeps, MAX_SWEEPS_A_SAMPLE)


def long_watch():
    def peak_mb(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) // 1024

    with tempfile.TemporaryDirectory() as farm:
        env = serve_lsf(Path(farm), busy_farm(JOBS))
        command = [*BWHY, "watch", "--interval", "1", "--json"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as watch:
            try:
                peaks = [peak_mb(watch.pid) for _ in range(SAMPLES) if watch.stdout.readline()]
            finally:
                watch.terminate()
    print(f"peak MB after each of {SAMPLES} watch samples: {', '.join(map(str, peaks))}")
