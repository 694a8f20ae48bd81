"""Measures the figures in docs/figures.md. Run it on an idle machine:

uv run python benchmarks/run.py [NAME...]
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("tests", "evals/generators"))

import anyio
from against_release import against_release, long_watch
from large_clusters import (
    large_history,
    large_kubernetes,
    many_clients,
    run_measured,
)
from license_logs import huge_license_log, replay_accuracy, year_of_licenses
from regressions import accused_hosts, many_logs
from site_documents import site_documents
from timing import median_seconds
from top_keys import top_keys

from bwhy_agent.chat.loop import Agent
from bwhy_agent.chat.transcript import estimated_tokens
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.wording import Wording
from bwhy_tools.licenses.flexnet import parse_lmstat
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.report.markdown import report_for_model
from bwhy_tools.results.diagnosis import Diagnoses
from support.cases import ROOT, all_cases
from support.cluster import StandInCluster
from support.incident import diagnose, feature, lmstat, replaying
from support.model_server import ScriptedModel, fails

WAIT = "Waiting for license Solver_Pro\n"


def slow_cluster():
    for dialect in ("volclava", "ibm"):
        with tempfile.TemporaryDirectory() as folder:
            cluster = StandInCluster(Path(folder), dialect=dialect)
            cluster.incident.output(WAIT).licenses(feature("Solver_Pro", 1, ["bo ws1"]))
            cluster.delay = 1
            start = time.perf_counter()
            [diagnosis] = cluster.json("7")
            print(
                f"{diagnosis['confidence']} {diagnosis['cause']} on {dialect}, 1 s a command: "
                f"{time.perf_counter() - start:.1f} s, {len(cluster.calls())} commands, "
                f"{len(cluster.calls('bsub'))} probes"
            )


def tool_text():
    results = [
        Diagnoses(diagnoses=[diagnose(case)], total=1, errors=[]) for case in all_cases().values()
    ]
    lengths = [len(report_for_model(result, Wording())) for result in results]
    print(f"diagnose_job text: median {statistics.median(lengths):.0f}, longest {max(lengths)}")


def first_prompt():
    model = ScriptedModel()
    model.script = [fails(401)]
    os.environ["OPENAI_BASE_URL"] = model.url
    for case in all_cases().values():
        agent = Agent(replaying(case, model="scripted"))
        anyio.run(agent.answer, "why is my job stuck?", no_progress)
    model.close()
    tokens = [estimated_tokens(request) for request in model.requests]
    print(f"first prompt: median {statistics.median(tokens):.0f} tokens, largest {max(tokens)}")


def lmstat_parsing():
    for holders in (100_000, 1_000_000):
        people = [f"user{number} cmp{number:05}" for number in range(20)]
        features = [
            feature(f"feat{number}", 20, people, queued=people[:4] if number % 10 == 0 else ())
            for number in range(holders // 20)
        ]
        text = lmstat(*features)
        seconds = median_seconds(lambda text=text: parse_lmstat(text, "27000@lic01"), 3)
        print(f"lmstat with {holders:,} holders: {seconds:.2f} s")


def huge_output():
    with tempfile.TemporaryDirectory() as folder:
        cluster = StandInCluster(Path(folder))
        cluster.incident.licenses(feature("Solver_Pro", 1, ["bo ws1"]))
        env = cluster.install()
        flood = f"for _ in range(1024): print('a line of output\\n' * 61681)\nprint({WAIT!r})"
        cluster.program("bpeek", f"#!{sys.executable}\n{flood}\n")
        start = time.perf_counter()
        done, peak_mb = run_measured(["7", "--json"], env)
        cause, seconds = json.loads(done.stdout)["cause"], time.perf_counter() - start
        print(f"{cause} at the end of 1 GB of output: {peak_mb} MB, {seconds:.1f} s")


def huge_log():
    fillings = {
        "quiet": "[{0} ns] packet {0} sent on lane 3, crc 5a7f\n",
        "with 'error' in each line": "[{0} ns] packet {0} checked, errors=0\n",
        "of one line": "{0}% done\r",
    }
    for name, filling in fillings.items():
        block = "".join(map(filling.format, range(100_000))).encode()
        with tempfile.NamedTemporaryFile(suffix=".log") as log:
            half = [block] * (2**29 // len(block))
            log.writelines([*half, b"\nFATAL: tb.v:9: no response\n", *half, b"\nTEST FAILED\n"])
            log.flush()
            grep = ["grep", "-ciE", "error|fatal", log.name]
            by_grep = median_seconds(lambda grep=grep: subprocess.check_output(grep), 3)
            start = time.perf_counter()
            done, peak_mb = run_measured(["log", log.name, "--json"], os.environ)
            seconds = time.perf_counter() - start
        print(
            f"1 GB log, {name}: {json.loads(done.stdout)['kind']}, {peak_mb} MB, {seconds:.1f} s, "
            f"{seconds / by_grep:.1f} times grep"
        )


def probe_cost():
    folder = tempfile.TemporaryDirectory()
    crowd = [subprocess.Popen(["sleep", "600"], cwd=folder.name) for _ in range(2000)]
    try:
        request = InspectionRequest(roots=(crowd[0].pid,), seconds=3, stacks=False)
        timed = ["time", "--format=%U %S %M", *request.argv("here")]
        runs = [subprocess.run(timed, capture_output=True, check=True) for _ in range(5)]
    finally:
        for process in crowd:
            process.kill()
            process.wait()
        folder.cleanup()
    figures = [list(map(float, run.stderr.split()[-3:])) for run in runs]
    cpu = statistics.median(user + system for user, system, _ in figures)
    peak_mb = max(peak_kb for _, _, peak_kb in figures) / 1024
    print(f"a probe among 2,000 processes: {cpu:.2f} s of CPU, {peak_mb:.0f} MB")


BENCHMARKS = [
    slow_cluster,
    huge_output,
    huge_log,
    many_logs,
    accused_hosts,
    site_documents,
    probe_cost,
    tool_text,
    first_prompt,
    lmstat_parsing,
    huge_license_log,
    year_of_licenses,
    replay_accuracy,
    against_release,
    long_watch,
    many_clients,
    large_history,
    large_kubernetes,
    top_keys,
]

if __name__ == "__main__":
    # As in an installed copy.
    for package in ("tools", "agent"):
        compileall.compile_dir(ROOT / package, quiet=1)
    for benchmark in BENCHMARKS:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            benchmark()
