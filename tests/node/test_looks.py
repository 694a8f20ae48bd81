"""`bwhy pid` and `bwhy inspect`, on real processes."""

import json
import shutil
import sys
import time

import pytest

from support.cluster import run_bwhy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
LOOPS = {
    "bash": ("bash", 'flag=ready.flag\nwhile [ ! -e "$flag" ]; do sleep 5; done\necho go\n'),
    "sh": ("sh", "until test -f ready.flag\ndo\n  sleep 5\ndone\necho go\n"),
    "tcsh": ("tcsh", "set flag = ready.flag\nwhile (! -e $flag)\n  sleep 5\nend\necho go\n"),
    "perl": ("perl", 'my $flag = "ready.flag";\nsleep 5 until -e $flag;\n'),
    "python": (
        sys.executable,
        "import os, time\nf = 'ready.flag'\nwhile not os.path.exists(f):\n    time.sleep(5)\n",
    ),
}


def answer(*words):
    done = run_bwhy(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("program", "script"), LOOPS.values(), ids=LOOPS)
def test_polling_loop_gets_one_verdict_in_any_language(
    start, tmp_path, monkeypatch, program, script
):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    (tmp_path / "loop").write_text(script)
    monkeypatch.setenv("BWHY_SAMPLE_INTERVAL", "7")
    pid = start(f"print(flush=True); os.execvp({program!r}, [{program!r}, '../loop'])")
    time.sleep(4)
    found = answer("pid", pid)
    # On a crowded machine, both looks can miss the moment at which the loop wakes.
    if found["cause"] == "undetermined":
        found = answer("pid", pid)
    if any("not permitted" in gap for gap in found["gaps"]):
        pytest.skip("this host forbids perf_event_open")
    assert (found["cause"], found["kind"]) == ("blocked", "missing-file"), found
    assert "ready.flag" in found["summary"]


@pytest.fixture
def quick_looks(monkeypatch):
    monkeypatch.setenv("BWHY_INSPECT_SECONDS", "0.5")
    monkeypatch.setenv("BWHY_SAMPLE_INTERVAL", "1")


def test_second_look_says_what_has_changed(start, tmp_path, private_home, quick_looks):
    pid = start("""
log = open('run.log', 'w', buffering=1)
log.write('begun\\n'); print(flush=True)
time.sleep(9999)""")
    assert answer("pid", pid)["since_last"] is None
    assert (
        "nothing was seen to move; it waits at the same place" in answer("pid", pid)["since_last"]
    )
    with (tmp_path / "run" / "run.log").open("a") as log:
        log.write("token hunter2\n")
    assert "run.log grew by 14 B" in answer("pid", pid)["since_last"]
    [kept] = (private_home / ".local/state/bwhy/looks").iterdir()
    assert (kept.stat().st_mode & 0o077, "hunter2" in kept.read_text()) == (0, False)
    kept.write_text("{")
    assert answer("pid", pid)["since_last"] is None


def test_inspect_shows_a_process_in_full_and_no_unknown_value(start, quick_looks):
    variables = {"MY_SECRET": "hunter2", "OMP_NUM_THREADS": "3", "https_proxy": "http://a:b9@px:80"}
    code = "file = open('lib.db', 'w'); fcntl.flock(file, 2); print(flush=True); time.sleep(99)"
    pid = start(code, **variables)
    [process] = answer("inspect", f"pid/{pid}", "--pid", pid)["processes"]
    shown = {name: "\n".join(lines) for name, lines in process["details"].items()}
    assert "call=sleep" in shown["threads"]
    assert "lib.db" in shown["files"]
    assert "holds WRITE" in shown["locks"]
    assert "Max open files" in shown["limits"]
    assert {"OMP_NUM_THREADS=3", "https_proxy=px:80", "MY_SECRET"} <= set(shown["env"].split())
    assert "hunter2" not in shown["env"]
    process, *_ = answer("inspect", f"pid/{pid}", "--show", "locks")["processes"]
    assert list(process["details"]) == ["locks"]


def test_inspect_names_the_pids_that_it_saw(start, quick_looks):
    pid = start("print(flush=True); time.sleep(99)")
    done = run_bwhy("inspect", f"pid/{pid}", "--pid", "1")
    assert (done.returncode, f"These were: {pid}" in done.stderr) == (1, True)
