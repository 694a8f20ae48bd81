"""`inspect_job` and `read_file`, on real processes and on replays of them."""

import json
import os
import signal
import subprocess

import pytest
from mcp import Client

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.caller import Caller
from bwhy_tools.server.app import build_server
from bwhy_tools.service.core import Service
from bwhy_tools.service.shared import SharedService
from support.cases import load_case
from support.cluster import BWHY, run_bwhy
from support.incident import Incident, replaying

pytestmark = pytest.mark.anyio

WAITS = "print(flush=True)\ntime.sleep(600)"


def live(**settings):
    return Service(Settings(inspect_seconds=0.5, sample_interval=0.5, **settings), Wording())


async def call(service, tool, **arguments):
    async with Client(build_server(service)) as client:
        result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert len(text) + len(json.dumps(result.structured_content)) < 12_000
    return f"ERROR {text}" if result.is_error else text


async def read(pid, path, **more):
    return await call(live(), "read_file", job=f"pid/{pid}", path=str(path), **more)


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    return tmp_path / "elsewhere"


async def test_it_reads_what_the_job_has_open_though_deleted_and_nothing_beside_it(
    start, elsewhere
):
    (elsewhere / "diary.txt").write_text("dear diary\n")
    pid = start(
        f"log = open('{elsewhere}/solve.log', 'w')\nlog.write('matrix is singular\\n')\n"
        f"log.flush()\nos.unlink(log.name)\n{WAITS}"
    )
    for name in ("solve.log", elsewhere / "solve.log", f"/proc/{pid}/fd/3"):
        assert "1: matrix is singular" in await read(pid, name)
    refusal = await read(pid, elsewhere / "diary.txt")
    assert ("dear diary" in refusal, "inspect_job" in refusal) == (False, True)


async def test_it_reads_the_script_and_lists_the_folder_of_a_child(start, elsewhere):
    (elsewhere / "settings.ini").write_text("port = 5433\n")
    pid = start(f"subprocess.Popen(['sleep', '600'], cwd='{elsewhere}')\n{WAITS}")
    assert "4: time.sleep(600)" in await read(pid, "program0.py", around=4)
    assert "1: port = 5433" in await read(pid, "settings.ini")
    assert "settings.ini, 12 bytes" in await read(pid, elsewhere)
    assert "There is no file" in await read(pid, "absent.log")


async def test_the_holder_of_a_lock_is_shown_with_its_own_log(start, elsewhere):
    lock = f"lock = open('{elsewhere}/db.lock', 'w')\n"
    holder = start(
        f"os.chdir('/')\n{lock}fcntl.flock(lock, fcntl.LOCK_EX)\n"
        f"log = open('{elsewhere}/h.log', 'w')\n"
        f"print('backup paused', file=log, flush=True)\n{WAITS}"
    )
    pid = start(f"{lock}print(flush=True)\nfcntl.flock(lock, fcntl.LOCK_EX)")
    seen = await call(live(), "inspect_job", job=f"pid/{pid}", pid=holder)
    assert f"holds WRITE {elsewhere}/db.lock waiters={pid}" in seen
    assert "backup paused" in await read(pid, "h.log")


async def test_credentials_stay_closed_though_the_job_has_them_open(start, tmp_path, elsewhere):
    (elsewhere / "id_rsa").write_text("ZZone\n")
    (elsewhere / "deploy.txt").write_text("-----BEGIN PRIVATE KEY-----\nZZtwo\n")
    (elsewhere / "secret.txt").write_text("ZZthree\n")
    (tmp_path / "run" / "notes.txt").symlink_to(elsewhere / "id_rsa")
    (tmp_path / "run" / "env.txt").symlink_to("/proc/self/environ")
    names = [str(elsewhere / name) for name in ("id_rsa", "deploy.txt", "secret.txt")]
    pid = start(
        f"held = [open(name) for name in {names}]\nos.unlink(held[2].name)\n{WAITS}", A="ZZ"
    )
    for path in (*names[:2], "notes.txt", "env.txt", f"/proc/{pid}/fd/5", f"/proc/{pid}/environ"):
        answer = await read(pid, path)
        assert (answer.startswith("ERROR"), "ZZ" in answer) == (True, False), path


async def test_a_secret_is_masked_though_its_label_is_on_a_line_not_shown(start, tmp_path):
    (tmp_path / "run" / "pod.yaml").write_text("- name: DB_PASSWORD\n  value: hunter2\n")
    pid = start(WAITS)
    for wanted in ({"tail": 1}, {"grep": "value", "around": 0}):
        answer = await read(pid, "pod.yaml", **wanted)
        assert ("[masked]" in answer, "hunter2" in answer) == (True, False)


async def test_a_guess_at_a_secret_cannot_be_tested_and_a_long_line_shows_its_match(
    start, tmp_path
):
    lines = ["password = hunter2", *(f"{chr(65 + n % 26)}{'x' * 400} end{n}" for n in range(80))]
    (tmp_path / "run" / "a.cfg").write_text("\n".join(lines))
    pid = start(WAITS)
    assert "Lines that match: 0" in await read(pid, "a.cfg", grep="password = hunter2")
    assert "xx end17" in await read(pid, "a.cfg", grep="end17")
    assert "\n40: " in await read(pid, "a.cfg", around=40)


async def test_a_file_that_a_command_line_calls_a_secret_stays_closed(start, elsewhere):
    for name in ("a.txt", "b.txt", "c.txt"):
        (elsewhere / name).write_text("ZZ\n")
    words = ["--password-file=../elsewhere/a.txt", "--keyfile", "../elsewhere/b.txt"]
    argv = ["sh", "-c", "sleep 600; :", *words, "--config", "../elsewhere/c.txt"]
    pid = start(f"subprocess.Popen({argv})\n{WAITS}")
    shown = ["ZZ" in await read(pid, elsewhere / name) for name in ("a.txt", "b.txt", "c.txt")]
    assert shown == [False, False, True]


async def test_a_fifo_is_not_opened(start, tmp_path):
    os.mkfifo(tmp_path / "run" / "feed")
    pid = start("print(flush=True)\nopen('feed', 'w')\nopen('woken', 'w')")
    assert "is a pipe" in await read(pid, "feed")
    assert not (tmp_path / "run" / "woken").exists()


async def test_variables_have_names_and_only_the_safe_ones_values(start):
    variables = {"https_proxy": "http://ann:hunter2@gate:3128", "OMP_NUM_THREADS": "64"}
    pid = start(WAITS, MY_SETTING="ZZprivate", **variables)
    seen = await call(live(), "inspect_job", job=f"pid/{pid}", show=["env", "limits"])
    for part in ("https_proxy=gate:3128", "OMP_NUM_THREADS=64", "MY_SETTING", "Max open files"):
        assert part in seen
    assert ("hunter2" in seen, "ZZprivate" in seen) == (False, False)


async def test_a_job_of_many_processes_fits_and_says_so(start):
    pid = start(f"kids = [subprocess.Popen(['sleep', str(600 + n)]) for n in range(60)]\n{WAITS}")
    seen = await call(live(), "inspect_job", job=f"pid/{pid}")
    assert ("What was seen" in seen, "Some of this was left out" in seen) == (True, True)


async def test_a_process_is_a_job_in_every_tool_but_not_on_a_shared_server(start):
    job = f"pid/{start(WAITS)}"
    shared = SharedService(live(), lambda: Caller("root", "operator"))
    for tool in ("diagnose_job", "get_job", "get_job_output", "inspect_job", "read_file"):
        arguments = {"job": job} | ({"path": "."} if tool == "read_file" else {})
        assert not (await call(live(), tool, **arguments)).startswith("ERROR")
        assert "shared server looks at no process" in await call(shared, tool, **arguments)


def test_one_can_wait_for_a_process(start):
    pid = start(WAITS)
    with subprocess.Popen(
        [*BWHY, "wait", f"pid/{pid}"], stderr=subprocess.PIPE, text=True
    ) as waiter:
        assert "RUNNING" in waiter.stderr.readline()
        os.kill(pid, signal.SIGTERM)
        assert "no longer listed" in waiter.stderr.read()
    assert waiter.returncode == 0


async def test_on_lsf_a_file_that_only_the_host_has_is_read_there(cluster, start, elsewhere):
    cluster.program("lsrun", f'#!/bin/sh\necho "$@" >> {elsewhere}/ran\nshift 2\nexec "$@"\n')
    start(
        f"log = open('{elsewhere}/s.log', 'w')\nprint('a b', file=log, flush=True)\n{WAITS}",
        LSB_JOBID="7",
    )
    async with cluster.session() as client:
        found = await client.call_tool(
            "read_file", {"job": 7, "path": "s.log", "grep": "a b|;$(x)"}
        )
    assert (found.structured_content["host"], found.structured_content["text"]) == (
        "cmp1",
        "1: a b",
    )
    assert "$(" not in (elsewhere / "ran").read_text()


async def test_with_probes_off_a_file_is_read_from_here_and_nothing_is_submitted(cluster):
    (cluster.cwd / "run.log").write_text("a" * 5000 + "\nError: [no] cell\n")
    cluster.variables["BWHY_PROBE"] = "false"
    async with cluster.session() as client:

        async def grep(pattern):
            arguments = {"job": 7, "path": "run.log", "grep": pattern, "around": 0}
            return (await client.call_tool("read_file", arguments)).content[0].text

        for pattern in ("[no] cell", "error: [", r"fatal\|^error", "(?i)CELL$"):
            assert "2: Error: [no] cell" in await grep(pattern)
        assert "took too long" in await grep(r"(a|aa)+\d")
    assert cluster.calls("bsub") == []


async def test_a_capture_can_be_explored_and_its_anonymous_copy_holds_no_file(start, tmp_path):
    (tmp_path / "run" / "flow.cfg").write_text("host = ZZdb\n")
    (tmp_path / "run" / "unrelated.txt").write_text("ZZother\n")
    pid = start(f"open('flow.cfg').read()\n{'#' * 700}\n{WAITS}", OMP_NUM_THREADS="64", A_DIR="/ZZ")
    quick = os.environ | {"BWHY_INSPECT_SECONDS": "0.5", "BWHY_SAMPLE_INTERVAL": "0.5"}
    path, copy, job = tmp_path / "c.json", tmp_path / "a.json", f"pid/{pid}"
    assert run_bwhy("capture", job, "-o", path, env=quick).returncode == 0
    replay = replaying(json.loads(path.read_text()))
    assert "1: host = ZZdb" in await call(replay, "read_file", job=job, path="flow.cfg")
    assert "open('flow.cfg')" in await call(replay, "read_file", job=job, path="program0.py")
    assert "OMP_NUM_THREADS=64" in await call(replay, "inspect_job", job=job, show=["env"])
    assert "not in the recording" in await call(replay, "read_file", job=job, path="unrelated.txt")
    assert run_bwhy("capture", "--replay", path, "--anonymize", "-o", copy).returncode == 0
    assert "ZZ" not in copy.read_text()


@pytest.mark.parametrize("program", ["cat", "tail -n 5", "grep -i error", "wc -l", "head"])
@pytest.mark.parametrize("name", ["only-listed.cfg", "never-seen.log"])
async def test_a_replay_does_not_pass_an_unrecorded_file_for_empty_or_absent(program, name):
    incident = Incident().file("only-listed.cfg", "", sizes=[300])
    incident.answer("bjobs -w -a -u ada", "", exit=255)
    answer = await call(incident.service(), "run_command", command=f"{program} /proj/run/{name}")
    assert answer.startswith("ERROR")
    assert ("not in the recording" in answer, "read_file" in answer) == (True, True)


async def test_a_replay_says_that_it_has_only_the_end_of_a_file():
    service = Incident().file("run.log", "last line\n", sizes=[9_000_000]).service()
    for answer in (
        await call(service, "read_file", job=7, path="run.log", grep="error"),
        await call(service, "run_command", command="grep error /proj/run/run.log"),
    ):
        assert "only the last 10 bytes" in answer


async def test_what_an_old_recording_lacks_is_a_gap_and_not_an_empty_list():
    case = load_case("scenarios/sqlite-locked")
    seen = await call(replaying(case), "inspect_job", job=case["job"], show=["env"])
    assert "env could not be seen for pid" in seen


@pytest.mark.parametrize(
    "command",
    ["lsof -p 41", "cat /proc/41/wchan", "ssh cmp1 ps", "py-spy dump -p 41", "cd /x && ls", "env"],
)
async def test_a_refused_read_names_the_tools_that_can_answer(command):
    assert "inspect_job" in await call(Incident().service(), "run_command", command=command)


async def test_an_unproven_verdict_comes_with_what_was_seen():
    case = load_case("scenarios/ok-sim-silent")
    async with Client(build_server(replaying(case))) as client:
        result = await client.call_tool("diagnose_job")
    text, found = result.content[0].text.replace("\\", ""), result.structured_content
    assert (found["confidence"], "not proven" in text) == ("possible", True)
    assert [
        each for each in found["observations"] if each["text"].replace("\\", "") not in text
    ] == []
    assert "icense" not in text


async def test_a_guess_at_a_secret_is_not_counted_beside_another_match(start, tmp_path):
    (tmp_path / "run" / "a.cfg").write_text("password = hunter2\n" + "\n" * 9 + "port = 1\n")
    pid = start(WAITS)
    assert "Lines that match: 1" in await read(pid, "a.cfg", grep="= hunter|port")
