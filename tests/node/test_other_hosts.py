"""The real inspector, on programs and hosts unlike its own."""

import os
import shutil
import subprocess
import sys
import threading
import time

import pytest

from bwhy_tools.node.inspection import parse_inspection
from bwhy_tools.node.inspector import gpus, namespaces, nfs, pauses, procfs, programs
from bwhy_tools.node.inspector.patience import Patience
from bwhy_tools.node.inspector.storage import Storage
from bwhy_tools.site import search_path
from support.inspections import analysed, kinds, told
from support.inspector import inspect, needs_ptrace, until

DEADLOCK = r"""
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
pthread_mutex_t a, b;
pthread_barrier_t both;
void take(pthread_mutex_t *first, pthread_mutex_t *second) {
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(second);
}
void *other(void *nothing) { take(&b, &a); return nothing; }
void deeper(int depth) { char unused[300]; if (depth) deeper(depth - 1); }
void solve(void) { char unused[2000]; take(&a, &b); }
int main(void) {
    pthread_t thread;
    pthread_barrier_init(&both, 0, 2);
    pthread_create(&thread, 0, other, 0);
    deeper(20);
    solve();
}
"""
FULL_PIPE = r"""
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    static char data[1 << 20];
    int ends[2];
    pipe(ends);
    if (!fork()) write(ends[1], data, sizeof data);
    wait(0);
}
"""
CONTAINER = ["unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]


def built(tmp_path, source, *options):
    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    (tmp_path / "a.c").write_text(source)
    words = ["gcc", "-g", "-pthread", *options, "-o", tmp_path / "solver", tmp_path / "a.c"]
    if subprocess.run(words, capture_output=True).returncode:
        pytest.skip(f"gcc cannot build with {options}")
    return str(tmp_path / "solver")


def settled(start, *words):
    """Runs a command, and returns once all of it sleeps."""
    if "unshare" in " ".join(words) and subprocess.run([*CONTAINER, "true"]).returncode:
        pytest.skip("this host forbids namespaces")
    pid = start(f"print(flush=True); os.execvp({words[0]!r}, {words!r})")

    def is_still():
        found = inspect(pid, seconds=0.1)
        threads = [thread for each in found.processes if each.in_job for thread in each.threads]
        return all(each.first_state == each.state == "S" and not each.wakeups for each in threads)

    until(is_still)
    return pid


@pytest.mark.parametrize(("source", "kind"), [(DEADLOCK, "thread-cycle"), (FULL_PIPE, "pipe-full")])
def test_calls_of_a_32_bit_program_are_decoded(start, tmp_path, source, kind):
    inspection = inspect(settled(start, built(tmp_path, source, "-m32")), stacks=True)
    needs_ptrace(inspection)
    found = analysed(inspection)
    assert (kinds(found), found.faults[0].confidence) == ([kind], "confirmed")
    assert "32-bit programs" in told(found)


def test_code_with_frame_pointers_is_unwound_past_the_old_frames_on_its_stack(start, tmp_path):
    pid = settled(start, built(tmp_path, DEADLOCK, "-O0"))
    inspection = inspect(pid, seconds=3, stacks=True)
    needs_ptrace(inspection)
    [main] = [each for each in inspection.processes[0].stacks if each.tid == pid]
    assert [each.function for each in main.frames if each.file.endswith("a.c")] == [
        *("take", "solve", "main")
    ]


def test_threads_in_a_container_are_known_by_the_hosts_ids(start, tmp_path):
    inspection = inspect(settled(start, *CONTAINER, built(tmp_path, DEADLOCK)), stacks=True)
    needs_ptrace(inspection)
    assert kinds(analysed(inspection)) == ["thread-cycle"]


@pytest.mark.parametrize("mount", ["--bind . /mnt", "-t tmpfs tmpfs /mnt"])
def test_log_in_a_container_is_read(start, tmp_path, mount):
    script = f"mount {mount}; cd /mnt; exec >tool.log; printf 'dc_shell> '; exec sleep 99"
    inspection = inspect(settled(start, *CONTAINER, "sh", "-c", script))
    folder = tmp_path / "run" if "bind" in mount else "/mnt"
    assert [(x.path, x.text) for x in inspection.tails] == [(f"{folder}/tool.log", "dc_shell> ")]


def test_containers_own_folder_does_not_hide_the_hosts_of_that_name(start, tmp_path):
    inside = f"mount -t tmpfs tmpfs {tmp_path}; cd {tmp_path}; echo begun; exec sleep 99"
    script = f"exec >job.out; exec {' '.join(CONTAINER)} sh -c '{inside}'"
    inspection = inspect(settled(start, "sh", "-c", script))
    assert [(x.path, x.text) for x in inspection.tails] == [(f"{tmp_path}/run/job.out", "begun\n")]
    assert (str(tmp_path), "tmpfs") in [(each.mount, each.type) for each in inspection.disks]


def test_file_that_a_script_in_a_container_tests_is_read_only_under_the_hosts_name(start, tmp_path):
    for name in ("keys", "run/bound"):
        (tmp_path / name).mkdir()
    (tmp_path / "keys/cli.log").write_text("secret\n")
    bound = f"{tmp_path}/run/bound"
    (tmp_path / "loop.sh").write_text(f"while [ -f {bound}/cli.log ]; do sleep 99; done\n")
    script = f"mount --bind {tmp_path}/keys {bound}; exec bash {tmp_path}/loop.sh"
    inspection = inspect(settled(start, *CONTAINER, "sh", "-c", script))
    assert f"{bound}/cli.log" in [each.path for each in inspection.files]
    assert [each.path for each in inspection.tails] == [f"{tmp_path}/keys/cli.log"]


@pytest.mark.skipif(os.getuid(), reason="only root can change its group")
def test_other_primary_group_is_named(start):
    pid = start("os.setgid(1); os.setuid(65534); print(flush=True); time.sleep(99)")
    # Python starts as root, since its own folder may be closed to other users.
    code = f"""
import os, encodings.idna, grp, pwd
from bwhy_tools.node.inspector import look, main
os.setgid(65534); os.setuid(65534)
main.main(["pid={pid}", "seconds=0.1"])"""
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    text = told(analysed(parse_inspection(output)))
    assert "have the primary group daemon" in text
    assert "only by its owner" not in text


@pytest.fixture
def dead_mount(tmp_path, monkeypatch):
    """Whatever touches it hangs until the test is over."""
    folder, is_over = tmp_path / "nfs", threading.Event()
    folder.mkdir()
    mounts = {str(folder): namespaces.Mount("7", str(folder), "0:9", "/", "nfs", "filer:/x", [])}
    monkeypatch.setattr(namespaces, "own_mounts", lambda: mounts)

    def hanging(call):
        def wrapper(path, *more, **options):
            if f"{os.path.realpath(os.path.dirname(path))}/".startswith(f"{folder}/"):  # noqa: PTH120
                is_over.wait()
            return call(path, *more, **options)

        return wrapper

    monkeypatch.setattr(os, "statvfs", hanging(os.statvfs))
    monkeypatch.setattr(procfs, "link", hanging(procfs.link))
    yield folder
    is_over.set()


def test_hang_behind_a_link_is_laid_at_the_mount_that_it_leads_into(tmp_path, dead_mount):
    (tmp_path / "work").symlink_to("nfs/proj")
    (tmp_path / "other").symlink_to(dead_mount)
    (tmp_path / "local.log").touch()
    paths = [f"{tmp_path}/{name}" for name in ("work/a.log", "other/b.log", "local.log")]
    patience = Patience(0.3)
    assert list(Storage(patience).statuses(paths)) == paths[2:]
    assert patience.hung == [str(dead_mount)]


def test_folder_on_a_dead_mount_is_left_out_of_the_search_for_programs(dead_mount, caplog):
    assert search_path.answering(f"/usr/bin:{dead_mount}/bin:/bin") == "/usr/bin:/bin"
    assert f"{dead_mount}/bin in PATH does not answer" in caplog.text


def test_status_without_a_flush_is_the_files_own(tmp_path):
    (tmp_path / "a").write_text("text")
    ours, theirs = nfs.status_without_flush(f"{tmp_path}/a"), (tmp_path / "a").stat()
    for name in ("st_mode", "st_ino", "st_size"):
        assert getattr(ours, name) == getattr(theirs, name)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    find = programs.find
    monkeypatch.setattr(programs, "find", lambda name: find(name, f"{tmp_path}/{name}"))

    def make(tool, script):
        (tmp_path / tool).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / tool).chmod(0o755)

    return make


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo 'strace: invalid system call' >&2; exit 1", "failed"), ("sleep 9", "timeout")],
)
def test_strace_that_never_attached_is_a_gap(stand_in, script, reason):
    stand_in("strace", script)
    with pytest.raises(programs.ToolFailed, match=reason):
        pauses.traced_attempts(os.getpid(), [os.getpid()], 1 if reason == "timeout" else 9)


def nvidia_smi(users):
    figures = "GPU-a, 0, 100, 900, 55\\nGPU-b, 1, 7, 400, [N/A]\\n"
    return f"case $1 in *apps*) printf '{users}';; *) printf '{figures}';; esac"


def test_only_gpus_on_which_the_job_computes_are_read(stand_in):
    stand_in("nvidia-smi", nvidia_smi("GPU-a, 1\\n"))
    assert gpus.read_gpus({77}, end=time.monotonic() + 2) == []
    stand_in("nvidia-smi", nvidia_smi("GPU-a, 1\\nGPU-b, 77\\nGPU-b, 1\\n"))
    assert gpus.read_gpus({77}, end=time.monotonic() + 1) == [
        {"index": 1, "busy_percent": 7, "memory_mb": 400, "nccl_pids": [], "is_shared": True}
    ]


@pytest.mark.parametrize("users", ["GPU-a, 99999999\\n", ""])
def test_busy_gpu_whose_users_are_unknown_here_is_a_gap(stand_in, users):
    stand_in("nvidia-smi", nvidia_smi(users))
    with pytest.raises(programs.ToolFailed, match="foreign_ids"):
        gpus.read_gpus({77}, end=time.monotonic() + 2)
