"""Times every command and MCP tool, on a small input and on a large one, and prints one table.

uv run python benchmarks/table.py [WORD...]

With words, only the rows that hold one of them are run. It needs GNU time.
"""

import compileall
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("tests", "evals/generators"))

import anyio
import table_inputs as inputs
from mcp import Client, StdioServerParameters
from top_keys import Window

from bwhy_agent.cli import command_names
from support.cases import ROOT
from support.cluster import BWHY
from support.http_server import connected
from support.model_server import ScriptedModel, says

# Time spent watching a job is chosen, and would hide the time spent working.
SHORT_LOOKS = {"BWHY_SAMPLE_INTERVAL": "0.1", "BWHY_INSPECT_SECONDS": "0.5", "LANG": "C.UTF-8"}


class Scene(NamedTuple):
    build: Callable
    what: str
    sizes: tuple[int, ...]
    # A command line, or a tool with its arguments. They run in this order, and share their state.
    rows: list[str | tuple[str, dict]]


SCENES = [
    Scene(inputs.nothing, "", (0,), [
        "--help", "--version", "completion bash", "demo", "demo sweep", "demo triage", "demo usage",
        "skills", "token list", "eval", ("serve", {}), ("read_skill", {"name": "job-flows"}),
    ]),
    Scene(inputs.lsf, "LSF jobs", (50, 50_000), [
        "diagnose 1", "diagnose", "job 1", "jobs", "jobs -u all", "top", "wait 2", "licenses",
        "licenses --mine", "check", "capture 1 -o case.json", "approve", "ask why is job 1 stuck",
        "chat", "sweep", "watch --once", "history -u all",
        ("diagnose_job", {"job": "1"}), ("diagnose_job", {}), ("get_job", {"job": "1"}),
        ("list_jobs", {}), ("list_jobs", {"user": "all"}), ("get_job_output", {"job": "1"}),
        ("get_host", {"host": "cmp0"}), ("query_license_info", {}), ("sweep_cluster", {}),
        ("query_job_history", {"user": "all"}), ("run_command", {"command": "bjobs -w -u all"}),
        ("apply_action", {"menu": "MENU", "number": 1}), ("list_menus", {}),
    ]),
    Scene(inputs.slurm, "Slurm jobs", (50, 50_000), ["jobs -u all", "sweep"]),
    Scene(inputs.lsf_array, "pending LSF elements", (10, 100_000), [
        "diagnose 9", "job 9", ("diagnose_job", {"job": "9"}),
    ]),
    Scene(inputs.slurm_array, "pending Slurm elements", (10, 100_000), [
        "diagnose 9", ("triage_jobs", {"what": "9"}),
    ]),
    Scene(inputs.slurm_array_under_way, "Slurm elements, half ended", (10, 20_000), ["triage 9"]),
    Scene(inputs.processes, "processes, MB of log", (1, 300), [
        "pid PID", "inspect pid/PID", ("inspect_job", {"job": "pid/PID"}),
        ("read_file", {"job": "pid/PID", "path": "run.log", "grep": "fatal"}),
    ]),
    Scene(inputs.long_log, "MB", (1, 500), ["log run.log"]),
    Scene(inputs.regression, "logs of 100 KB", (20, 2000), ["triage logs"]),
    Scene(inputs.license_log, "lines", (1000, 1_000_000), ["licenses --usage --log lmgrd.log"]),
    Scene(inputs.pages, "new pages", (10, 5000), [
        "docs memory limit", ("search_docs", {"query": "memory limit"}),
    ]),
    Scene(inputs.manual, "KB in a new file", (50, 9000), ["docs memory limit"]),
    Scene(inputs.audit_log, "entries", (10, 100_000), ["audit"]),
]  # fmt: skip


class Figures(NamedTuple):
    seconds: float
    cpu: float
    peak_mb: int
    remark: str = ""

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu:.2f} s, {self.peak_mb} MB{self.remark}"


def time_command(line, folder, env):
    if line == "top":
        return time_top(env)
    # A child's peak memory counts its parent's, so a small program starts it.
    timed = ["/usr/bin/time", "--format=%e %U %S %M", *BWHY, *shlex.split(line)]
    question = "why is job 1 stuck\n"
    done = subprocess.run(
        timed, cwd=folder, env=env, input=question, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"bwhy {line} failed: {done.stderr}")
    seconds, user, system, peak_kb = map(float, done.stderr.split()[-4:])
    return Figures(seconds, user + system, round(peak_kb / 1024))


@asynccontextmanager
async def client_of(tool, folder, env):
    """Each call gets a new server, which leaves its pid in the folder."""
    serve = ["-c", 'echo $$ > server.pid; exec "$@"', "sh", *BWHY, "serve"]
    if tool != "list_menus":
        server = StdioServerParameters(command="/bin/sh", args=serve, env=env, cwd=folder)
        async with Client(server) as client:
            yield client
        return
    env = env | {"BWHY_SERVER_ACTIONS": "true"}
    issued = subprocess.check_output(
        [*BWHY, "token", "issue", inputs.ME, "--json"], env=env, stderr=subprocess.DEVNULL
    )
    shared = ["/bin/sh", *serve, "--http", "--port", "0"]
    with subprocess.Popen(shared, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            words = (word for line in server.stderr for word in line.split())
            url = next(word for word in words if word.startswith("http://"))
            async with connected(url, json.loads(issued)["token"]) as client:
                yield client
        finally:
            server.kill()


def time_top(env):
    """Until its first table is drawn."""
    start, window = time.perf_counter(), Window(env)
    window.press("", r" t\d+0 ")
    figures = Figures(time.perf_counter() - start, *used_by(window.process.pid))
    window.process.kill()
    window.process.wait()
    return figures


def used_by_server(folder):
    return used_by((folder / "server.pid").read_text().strip())


def used_by(pid):
    """Return its seconds of CPU, with its children's, and its peak in MB."""
    process = Path(f"/proc/{pid}")
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:15]
    peak_kb = (process / "status").read_text().partition("VmHWM:")[2].split()[0]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak_kb) // 1024


async def time_tool(tool, arguments, folder, env):
    start = time.perf_counter()
    async with client_of(tool, folder, env) as client:
        if tool == "serve":
            await client.list_tools()
            return Figures(time.perf_counter() - start, *used_by_server(folder))
        if "menu" in arguments:
            diagnosis = await client.call_tool("diagnose_job", {"job": "1"})
            arguments = arguments | {"menu": diagnosis.structured_content["menu"]}
        start, (cpu_before, _) = time.perf_counter(), used_by_server(folder)
        result = await client.call_tool(tool, arguments)
        seconds, (cpu, peak_mb) = time.perf_counter() - start, used_by_server(folder)
    if result.is_error:
        sys.exit(f"{tool} failed: {result.content[0].text}")
    size = len(result.content[0].text) + len(json.dumps(result.structured_content))
    return Figures(seconds, cpu - cpu_before, peak_mb, f", {size:,} characters")


def time_rows(scene, rows, size, model):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, pid = Path(name), ""
        env = scene.build(folder, size) | SHORT_LOOKS
        env |= {"OPENAI_BASE_URL": model.url, "BWHY_MODEL": "scripted"}
        # So that another version's source can be timed.
        env |= {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        if (folder / "job.sh").exists():
            job = subprocess.Popen(["/bin/sh", "job.sh"], cwd=folder, start_new_session=True)
            stack.enter_context(job)
            stack.callback(os.killpg, job.pid, signal.SIGKILL)
            pid = str(job.pid)
        for row in json.loads(json.dumps(rows).replace("PID", pid)):
            is_command = isinstance(row, str)
            yield (
                time_command(row, folder, env)
                if is_command
                else anyio.run(time_tool, *row, folder, env)
            )


def title(row):
    if isinstance(row, str):
        return f"bwhy {row}"
    tool, arguments = row
    listed = ", ".join(f"{name}={value}" for name, value in arguments.items())
    return "bwhy serve" if tool == "serve" else f"{tool}({listed})"


def main(words):
    # As in an installed copy.
    for package in ("tools", "agent", "evals/bwhy_evals"):
        compileall.compile_dir(ROOT / package, quiet=1)
    model = ScriptedModel()
    model.script = [says("It waits for a license.")]
    print("| Command or tool | Input | Small: time, CPU, memory | Large |\n|---|---|---|---|")
    for scene in SCENES:
        what = " and ".join(f"{size:,}" for size in scene.sizes if size) + f" {scene.what}"
        rows = [
            row
            for row in scene.rows
            if not words or any(word in f"{title(row)} {what}" for word in words)
        ]
        columns = [list(time_rows(scene, rows, size, model)) for size in scene.sizes if rows]
        for row, small, *large in zip(rows, *columns, strict=True):
            cells = [f"`{title(row)}`", what.strip(), str(small), "".join(map(str, large))]
            print(f"| {' | '.join(cells)} |", flush=True)
    model.close()
    timed = {title(row).split()[1] for scene in SCENES for row in scene.rows if " " in title(row)}
    if missing := set(command_names()) - timed:
        print(f"\nNot timed: {', '.join(sorted(missing))}")


if __name__ == "__main__":
    main(sys.argv[1:])
