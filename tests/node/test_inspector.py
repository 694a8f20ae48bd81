"""The real inspector, on small real processes."""

import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from bwhy_tools.node.inspection import InspectionRequest, parse_inspection
from bwhy_tools.node.inspector import procfs
from bwhy_tools.node.inspector.patience import Patience
from support.cluster import run_bwhy
from support.inspections import analysed, kinds, told

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
SPIN = "print(flush=True)\nwhile True: pass"


@pytest.fixture
def start(tmp_path):
    """Starts Python on some code, and returns once that has printed a line."""
    started = []
    (tmp_path / "run").mkdir()

    def run(code, **variables):
        script = tmp_path / f"program{len(started)}.py"
        script.write_text(f"import fcntl, os, socket, subprocess, time\n{code}\n")
        child = subprocess.Popen(
            [sys.executable, "-S", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            cwd=tmp_path / "run",
            env=os.environ | variables,
            start_new_session=True,
        )
        started.append(child)
        assert select.select([child.stdout], [], [], 20)[0]
        return child.pid

    yield run
    for child in started:
        os.killpg(child.pid, signal.SIGKILL)
        child.communicate()


def until(test):
    deadline = time.monotonic() + 10
    while not test():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def state(pid):
    return procfs.stat(f"/proc/{pid}").state


def output_of(*roots, seconds=0.4, stacks=False, **more):
    request = InspectionRequest(roots=roots, seconds=seconds, stacks=stacks, **more)
    return subprocess.run(request.argv("node1"), capture_output=True, text=True, timeout=30).stdout


def inspect(*roots, **more):
    return parse_inspection(output_of(*roots, **more))


def needs_ptrace(inspection):
    if any(gap.reason in ("denied", "missing") for gap in inspection.gaps):
        pytest.skip("this host forbids ptrace, or lacks a tracer")


def test_job_is_found_by_its_variable_and_no_other_variable_is_shown(start, tmp_path):
    pid = start("print(flush=True); time.sleep(99)", JOB=str(tmp_path), TOKEN="hunter2")
    output = output_of(tags={"JOB": str(tmp_path)})
    assert [each.pid for each in parse_inspection(output).processes if each.in_job] == [pid]
    assert "hunter2" not in output


def test_lock_is_followed_to_its_holder_outside_the_job(start):
    take = "file = open('lib.db', 'w')\n"
    holder = start(f"{take}fcntl.flock(file, 2); print(flush=True); time.sleep(9999)")
    waiter = start(f"{take}print(flush=True); fcntl.flock(file, 2)")
    until(lambda: state(waiter) == state(holder) == "S")
    found = analysed(inspect(waiter))
    assert found.waits[0].children[0].pid == holder
    assert "lib.db" in told(found)


def test_pipe_that_nobody_reads_is_a_deadlock(start):
    pid = start("child = subprocess.Popen('yes', stdout=-1); print(flush=True); child.wait()")
    until(lambda: [each.state for each in procfs.census().values() if each.parent == pid] == ["S"])
    assert kinds(analysed(inspect(pid))) == ["pipe-full"]


@pytest.mark.parametrize(
    "wait",
    [
        "polled = select.poll(); polled.register(1, {event}); polled.poll()",
        "polled = select.epoll(); polled.register(1, {event}); polled.poll()",
        "select.select({sets}, [])",
    ],
)
@pytest.mark.parametrize("for_room", [True, False])
def test_polled_pipe_is_full_only_if_room_is_awaited(start, wait, for_room):
    """`tail -f` and asyncio watch a pipe's write end only to learn that its reader has gone."""
    event, sets = ("select.POLLOUT", "[], [1]") if for_room else ("select.POLLIN", "[1], []")
    fill = "os.write(1, bytes(fcntl.fcntl(1, fcntl.F_GETPIPE_SZ)))" if for_room else ""
    pid = start(
        "import select\n"
        "reader, writer = os.pipe()\n"
        "if not os.fork():\n"
        "    os.dup2(writer, 1); os.close(reader); os.close(writer)\n"
        f"    {fill}\n"
        f"    {wait.format(event=event, sets=sets)}\n"
        "os.close(writer); print(flush=True); os.wait()"
    )
    until(lambda: [each.state for each in procfs.census().values() if each.parent == pid] == ["S"])
    inspection = inspect(pid)
    needs_ptrace(inspection)
    assert ("pipe-full" in kinds(analysed(inspection))) == for_room


def test_quiet_copy_moves(start):
    pid = start(
        "file = open('copy.bin', 'wb', 0); print(flush=True)\n"
        "while True: file.write(bytes(9000)); time.sleep(0.02)"
    )
    found = analysed(inspect(pid))
    assert kinds(found) == ["moving"]
    assert "copy.bin" in told(found)


def test_server_is_healthy(start):
    pid = start(
        "server = socket.create_server(('127.0.0.1', 0)); print(flush=True); server.accept()"
    )
    until(lambda: state(pid) == "S")
    inspection = inspect(pid)
    if any(gap.source == "sockets" for gap in inspection.gaps):
        pytest.skip("this kernel lists no sockets")
    assert kinds(analysed(inspection)) == ["serving"]


def test_poller_gives_away_its_path(start, tmp_path):
    pid = start("print(flush=True)\nwhile not os.access('ready', 0): time.sleep(0.1)")
    until(lambda: state(pid) == "S")

    def polled():
        inspection = inspect(pid, seconds=2, stacks=True)
        needs_ptrace(inspection)
        return [each.target for each in inspection.processes[0].attempts]

    # On a busy host, a look can catch it awake, and then it is not traced.
    until(lambda: str(tmp_path / "run" / "ready") in polled())


def test_python_line_is_shown_and_its_values_are_not(start):
    pid = start(
        "def work():\n"
        "    secret = 'hunter' + str(2); print(flush=True)\n"
        "    while True: pass\n"
        "work()"
    )
    output = output_of(pid, seconds=1.2, stacks=True)
    inspection = parse_inspection(output)
    needs_ptrace(inspection)
    assert "program0.py:4" in told(analysed(inspection))
    assert "hunter2" not in output


def test_tracer_that_is_killed_leaves_nothing_stopped(start):
    pid = start(SPIN)
    package = Path(procfs.__file__).parents[3]
    tracer = start(
        f"import sys; sys.path.insert(0, {str(package)!r})\n"
        "from bwhy_tools.node.inspector.snapshot import held\n"
        f"with held({pid}): print(flush=True); time.sleep(99)"
    )
    if state(pid) != "t":
        pytest.skip("this host forbids ptrace")
    os.kill(tracer, signal.SIGKILL)
    until(lambda: state(pid) == "R")


def test_stopped_process_stays_stopped(start):
    pid = start(SPIN)
    os.kill(pid, signal.SIGSTOP)
    until(lambda: state(pid) == "T")
    assert kinds(analysed(inspect(pid, stacks=True))) == ["signal"]
    assert state(pid) == "T"


def test_place_that_hangs_costs_one_wait():
    patience, never = Patience(seconds=0.2), threading.Event()
    paths = ["/a/1", "/dead/1", "/dead/2", "/b/1"]
    found = patience.each(
        paths, lambda path: "dead" in path and never.wait(), lambda path: path[:-2]
    )
    never.set()
    assert (list(found), patience.hung) == (["/a/1", "/b/1"], ["/dead"])


def test_cut_output_is_passed_over():
    assert parse_inspection(output_of(os.getpid(), seconds=0.1)[:-20]) is None


def test_pid_command_names_the_holder_and_its_recording_replays(start, tmp_path):
    take = "file = open('lib.db', 'w')\n"
    holder = start(
        f"{take}fcntl.flock(file, 2); print(flush=True); time.sleep(9999)", LSB_JOBID="8"
    )
    waiter = start(f"{take}print(flush=True); fcntl.flock(file, 2)")
    until(lambda: state(waiter) == state(holder) == "S")
    env, file = os.environ | {"BWHY_INSPECT_SECONDS": "0.5"}, tmp_path / "home" / "case.json"
    live = json.loads(run_bwhy("pid", waiter, "--json", env=env).stdout)
    assert (live["job"], live["kind"], live["actions"]) == (f"pid/{waiter}", "lock-held", [])
    assert [(each["pid"], each["job"]) for each in live["waits"]] == [(waiter, None), (holder, "8")]
    assert run_bwhy("capture", f"pid/{waiter}", "-o", file, env=env).returncode == 0
    os.kill(holder, signal.SIGKILL)
    assert json.loads(run_bwhy("--replay", file, "--json").stdout)["summary"] == live["summary"]


@pytest.mark.parametrize(("typed", "status"), [("0", 2), ("7;id", 2), ("4194305", 1)])
def test_pid_that_is_wrong_or_gone_is_one_sentence(typed, status):
    done = run_bwhy("pid", typed, env=os.environ | {"BWHY_INSPECT_SECONDS": "0.5"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
