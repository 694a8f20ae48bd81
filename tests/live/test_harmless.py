"""Whatever bwhy does unasked leaves a real job as it would have been."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support import fragile
from support.cluster import BWHY, StandInCluster, run_bwhy

pytestmark = [
    pytest.mark.xdist_group("fragile"),
    pytest.mark.skipif(sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc"),
]
QUICK = {"BWHY_INSPECT_SECONDS": "1.5", "BWHY_SAMPLE_INTERVAL": "0.5"}
SIGNALS = "kill,tkill,tgkill,rt_sigqueueinfo,rt_tgsigqueueinfo,pidfd_send_signal"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return fragile.build(tmp_path_factory.mktemp("fragile") / "programs")


@contextmanager
def running(folder, programs, **variables):
    """Start them all as one job, and yield their pids."""
    script = fragile.write_job(folder, programs)
    with subprocess.Popen(script, env=os.environ | variables, start_new_session=True):
        try:
            yield fragile.wait_for_start(folder, programs)
        finally:
            (folder / "stop").touch()


@pytest.fixture(scope="module")
def control(programs, tmp_path_factory):
    """How they end when nobody looks."""
    folder = tmp_path_factory.mktemp("control")
    with running(folder, programs):
        time.sleep(2)
        return fragile.stop(folder, programs)


@pytest.fixture
def here(tmp_path):
    """A stand-in LSF whose job 7 runs on this very host, so that the real inspector looks at it."""
    cluster = StandInCluster(tmp_path, hosts=f"<{os.uname().nodename}>")
    cluster.variables |= QUICK | {"PATH": f"{cluster.bin}:{os.environ['PATH']}"}
    return cluster


def bwhy(*arguments, env, before=()):
    words = [*before, *BWHY, *map(str, arguments)]
    return subprocess.run(words, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)


async def over_mcp(env, job, folder):
    server = StdioServerParameters(command=BWHY[0], args=[*BWHY[1:], "serve"], env=env)
    async with Client(server) as client:
        await client.call_tool("get_job_output", {"job": job})
        await client.call_tool("triage_jobs", {"what": str(folder)})
        for command in ("grep ERROR {}/*.log", "grep -r ERROR {}", "tail {}/out.log"):
            await client.call_tool("run_command", {"command": command.format(folder)})
        return (await client.call_tool("diagnose_job", {"job": job})).structured_content


def look_in_every_way(job, folder, env):
    looks = [
        [job, "--read-only"],
        ["capture", job, "-o", folder.parent / "case.json"],
        ["check", "--job", job],
        ["sweep"],
        ["triage", job],
        ["triage", folder],
        ["log", *folder.glob("*.log")],
    ]
    # The programs burn CPU all the while, so the looks overlap.
    with ThreadPoolExecutor(4) as pool:
        pool.submit(bwhy, "wait", job, env=env, before=["timeout", "6"])
        diagnosis = pool.submit(run_bwhy, job, "--json", env=env)
        served = pool.submit(anyio.run, over_mcp, env, job, folder)
        for done in pool.map(lambda arguments: run_bwhy(*arguments, env=env), looks):
            assert "Traceback" not in done.stderr
    for seen in (json.loads(diagnosis.result().stdout), served.result()):
        assert any("fragile" in each["who"] for each in seen["waits"]), "it did not look inside"


def test_fragile_programs_end_as_their_controls_do(programs, control, here):
    with running(here.cwd, programs, LSB_JOBID="7") as pids, ThreadPoolExecutor(8) as pool:
        env = here.install()
        looks = pool.map(lambda pid: run_bwhy("pid", pid, env=env), pids.values())
        assert [each.stderr for each in looks if each.returncode] == []
        look_in_every_way("7", here.cwd, env)
        looked_at = fragile.stop(here.cwd, programs)

    assert len(programs) >= 15
    assert all(each.endswith("exit 0\n") for each in control[0].values())
    assert looked_at == control


@pytest.mark.xdist_group("slurm")
@pytest.mark.skipif("SLURM_TEST_CLUSTER" not in os.environ, reason="no Slurm test cluster")
def test_fragile_programs_end_as_their_controls_do_on_slurm(programs, control, tmp_path):
    folder = tmp_path / "run"
    script = fragile.write_job(folder, programs)
    submit = [
        "sbatch",
        "--parsable",
        "--mem=4000",
        f"--chdir={folder}",
        "-o",
        "results/out",
        script,
    ]
    job = subprocess.check_output(submit, text=True).strip()
    try:
        fragile.wait_for_start(folder, programs)
        look_in_every_way(job, folder, os.environ | QUICK)
    finally:
        looked_at = fragile.stop(folder, programs)
    assert looked_at == control


def traced(arguments, env, folder):
    """Return every call by which bwhy, or a program that it starts, could touch a job."""
    calls = f"--trace=ptrace,{SIGNALS},open,openat,openat2"
    strace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-y",
        "--signal=none",
        calls,
        "-o",
        folder / "trace",
    ]
    done = bwhy(*arguments, env=env, before=strace)
    assert done.returncode == 0, done.stderr
    return (folder / "trace").read_text().splitlines()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_diagnosis_attaches_to_nothing_signals_no_job_and_opens_no_fifo(programs, here, tmp_path):
    here.variables["BWHY_INSPECT_SECONDS"] = "4"
    with running(here.cwd, programs, LSB_JOBID="7") as pids:
        lines = traced(["7"], here.install(), tmp_path)
    own = {"0", *(line.split()[0] for line in lines)}
    signalled = re.findall(rf"\b(?:{SIGNALS.replace(',', '|')})\(-?(\d+)", "\n".join(lines))

    assert any(f'"/proc/{pids["epoll"]}/stat"' in line for line in lines), "it did not look inside"
    assert [line for line in lines if "ptrace(" in line] == []
    assert set(signalled) <= own
    special = re.compile(r"(?:sim|run|out|console)\.log[\">]|/dev/(?:pts|tty)|<pipe:")
    assert [line for line in lines if special.search(line)] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_only_a_deeper_look_attaches(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinning:
        try:
            env = os.environ | QUICK
            lines = traced(["pid", spinning.pid, "--look-deeper"], env, tmp_path)
        finally:
            spinning.kill()
    assert any(f"ptrace(PTRACE_SEIZE, {spinning.pid}" in line for line in lines)
