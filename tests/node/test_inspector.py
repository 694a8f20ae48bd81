"""The real inspector, on small real processes."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from bwhy_tools.node.inspection import parse_inspection
from bwhy_tools.node.inspector import procfs, python_stacks
from bwhy_tools.node.inspector.patience import Patience
from bwhy_tools.node.inspector.storage import Storage
from support.cluster import run_bwhy
from support.inspections import analysed, kinds, told
from support.inspector import inspect, needs_ptrace, output_of, state, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
SPIN = "print(flush=True)\nwhile True: pass"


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


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("os.access('ready', 0)", ("file", "{}/ready", "ENOENT")),
        ("os.path.exists('in/ready')", ("file", "{}/in/ready", "ENOENT")),
        ("not os.path.exists('.')", ("file", "{}", "")),
        ("not socket.socket().connect_ex(closed)", ("connect", "127.0.0.1:", "ECONNREFUSED")),
        ("is_free(open('lib.db'))", ("lock", "{}/lib.db", "EAGAIN")),
    ],
)
@pytest.mark.parametrize("may_pause", [False, True])
def test_poller_gives_away_what_it_tries(start, tmp_path, test, expected, may_pause):
    pid = start(
        "held = open('lib.db', 'w'); fcntl.flock(held, 2)\n"
        "port = socket.socket(); port.bind(('127.0.0.1', 0)); closed = port.getsockname()\n"
        "def is_free(file):\n"
        "    try: fcntl.flock(file, 6)\n"
        "    except OSError: return False\n"
        f"print(flush=True)\nwhile not ({test}): time.sleep(0.1)"
    )
    call, target, error = expected

    def has_tried():
        inspection = inspect(pid, seconds=1, stacks=True, may_pause=may_pause)
        needs_ptrace(inspection)
        return any(
            (each.call, each.error) == (call, error)
            and each.target.startswith(target.format(tmp_path / "run"))
            for each in inspection.processes[0].attempts
        )

    # On a busy host, a whole look can pass before it gets a turn.
    until(has_tried)


@pytest.mark.parametrize(
    ("shell", "script", "line"),
    [
        ("bash", 'block=dma\nuntil [ -e "$block/done" ]; do\n  sleep 9\ndone\necho over', 3),
        ("bash", "await() {\n  while [ ! -f $1 ]; do sleep 9; done\n}\nawait dma/done", 2),
        ("bash", "for b in dma; do\n  until test -s ${b}/done; do sleep 9; done\ndone", 2),
        ("dash", "flag=dma/done\nuntil [ -e $flag ]; do sleep 9; done\necho over", 2),
    ],
)
def test_shell_gives_away_its_line_and_the_file_behind_a_variable(
    start, tmp_path, shell, script, line
):
    (tmp_path / "job.sh").write_text(f"{script}\n")
    pid = start(f"print(flush=True); os.execvp({shell!r}, [{shell!r}, '../job.sh'])")
    until(lambda: any(each.parent == pid for each in procfs.census().values()))
    inspection = inspect(pid, stacks=True)
    assert inspection.processes[0].stacks[0].frames[0].line == line
    assert "polls for dma/done to appear" in told(analysed(inspection, cwd=str(tmp_path / "run")))


def test_busy_thread_is_found_among_thousands(start):
    pid = start(
        "import threading; threading.stack_size(1 << 16); never = threading.Event()\n"
        "for _ in range(2000): threading.Thread(target=never.wait).start()\n"
        "def spin():\n"
        "    while True: pass\n"
        "last = threading.Thread(target=spin); last.start(); print(flush=True)\n"
        "never.wait()"
    )
    [process] = [each for each in inspect(pid, seconds=1).processes if each.in_job]
    assert process.thread_count == 2002
    assert (process.threads[1].state, process.threads[1].cpu > 0) == ("R", True)


def test_processes_that_are_left_out_still_count_in_the_figures(start):
    pid = start(
        "children = [subprocess.Popen(['sleep', '99']) for _ in range(600)]\n"
        "print(flush=True); time.sleep(99)"
    )
    family = [each for own, each in procfs.census().items() if pid in (own, each.parent)]
    env = os.environ | {"BWHY_INSPECT_SECONDS": "0.5", "BWHY_SAMPLE_INTERVAL": "0.1"}
    found = json.loads(run_bwhy("pid", pid, "--json", env=env).stdout)
    expected = sum(each.rss for each in family) / 2**20
    assert found["details"]["mem_mb"] == pytest.approx(expected, rel=0.05)
    assert any("345 of the job's processes" in gap for gap in found["gaps"])


def test_shared_memory_that_was_never_written_is_not_brought_in(start):
    pid = start(
        "import mmap; shared = mmap.mmap(-1, 1 << 26); os.fork(); print(flush=True); time.sleep(99)"
    )
    until(lambda: any(each.parent == pid for each in procfs.census().values()))
    inspect(pid)
    assert procfs.table(f"/proc/{pid}/status")["RssShmem"] == "0 kB"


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


def test_running_native_code_is_placed_without_a_pause(start, tmp_path):
    (tmp_path / "spin.c").write_text(
        "void solve(void) {\n  for (;;);\n}\nint main() { solve(); }\n"
    )
    subprocess.run(["gcc", "-g", "spin.c", "-o", "spin"], cwd=tmp_path, check=True)
    pid = start("print(flush=True); os.execv('../spin', ['spin'])")
    until(lambda: procfs.stat(f"/proc/{pid}").name == "spin")
    inspection = inspect(pid, seconds=1.5, stacks=True)
    needs_ptrace(inspection)
    assert "solve at spin.c:2" in told(analysed(inspection))
    assert not inspection.has_paused


def test_tracer_that_is_killed_leaves_nothing_stopped(start):
    pid = start(SPIN)
    package = Path(procfs.__file__).parents[3]
    tracer = start(
        f"import sys; sys.path.insert(0, {str(package)!r})\n"
        "from bwhy_tools.node.inspector.pauses import held\n"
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


def test_what_a_person_or_bwhy_writes_near_a_job_is_not_listed(tmp_path):
    others = [".local/state/bwhy/audit.jsonl", ".viminfo", "run/.sim.log.swp", "run/.git/index"]
    own = ["out.txt", "run/.snakemake/log/1.log"]
    for path in (tmp_path / name for name in (*others, *own)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    listed = Storage(Patience()).scan([str(tmp_path)])
    assert [name for name in (*others, *own) if str(tmp_path / name) in listed] == own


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
    assert (live["job"], live["kind"]) == (f"pid/{waiter}", "lock-held")
    assert [(each["pid"], each["job"]) for each in live["waits"]] == [(waiter, None), (holder, "8")]
    assert run_bwhy("capture", f"pid/{waiter}", "-o", file, env=env).returncode == 0
    os.kill(holder, signal.SIGKILL)
    assert json.loads(run_bwhy("--replay", file, "--json").stdout)["summary"] == live["summary"]


@pytest.mark.parametrize(("typed", "status"), [("0", 2), ("7;id", 2), ("4194305", 1)])
def test_pid_that_is_wrong_or_gone_is_one_sentence(typed, status):
    done = run_bwhy("pid", typed, env=os.environ | {"BWHY_INSPECT_SECONDS": "0.5"})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)


@pytest.mark.parametrize(
    ("readings", "states"),
    [([7, 7, 1, 7, 2, 7, 7, 3, 7], 1), (range(9), 9), ([7] * 6 + [8] * 3, 2)],
    ids=["misread now and then", "counting", "changed once"],
)
def test_variable_that_is_misread_does_not_pass_for_a_change(readings, states):
    samples = [{"tid": 1, "hashes": {"x": each}, "plain_values": True} for each in readings]
    python_stacks.add_fingerprints(samples)
    assert len({each["fingerprint"] for each in samples}) == states
