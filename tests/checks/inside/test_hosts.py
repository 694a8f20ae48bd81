"""What farm hosts do to a look: no ptrace, old kernels, NFS, cgroups and GPUs."""

from pathlib import Path

import pytest

from bwhy_tools.node.inspection import Inspection
from support.inspections import LOG, analysed, findings, host, is_protected, kinds, process, told
from support.jobs import (
    FUTEX,
    POLL,
    WAIT,
    end,
    lines,
    locked_by,
    logging,
    mutexes,
    nap,
    on_gpus,
    on_nfs,
    paging,
    shell,
    sleeps,
    thread,
    threaded,
)

NFS = [{"mount": "/proj", "source": "filer:/export"}]
HUNG = [{"source": "/proj", "reason": "hung"}]


def changed(inspection, **fields):
    return type(inspection).model_validate(inspection.model_dump() | fields)


def without_ptrace(pid, channel, state="S", **fields):
    asleep = thread(pid, channel=channel, state=state, first_state=state)
    return process(pid, call=FUTEX, threads=[asleep], **fields)


def writer_of_two_pipes(second_reader):
    parent = without_ptrace(1, "do_wait", files=[end(3, "pipe:[5]", "r")])
    pipes = [end(1, "pipe:[5]", "w"), end(4, "pipe:[6]", "w")]
    processes = {1: parent, 2: without_ptrace(2, "pipe_write", parent=1, files=pipes)}
    processes.setdefault(3, without_ptrace(3, "hrtimer_nanosleep", parent=1, files=[]))
    processes[second_reader]["files"].append(end(5, "pipe:[6]", "r"))
    return host(*(processes[pid] for pid in {1, 2, second_reader}))


def test_guess_among_pipes_is_never_certain():
    found = analysed(writer_of_two_pipes(second_reader=3))
    assert {each.confidence for each in findings(found)} == {"possible"}
    assert "pipe-full" not in kinds(found)
    assert is_protected(found)


def test_no_guess_is_needed_if_every_pipe_leads_to_the_same_reader():
    [found] = findings(analysed(writer_of_two_pipes(second_reader=1)))
    assert (found.kind, found.confidence) == ("pipe-full", "confirmed")


def test_with_neither_calls_nor_channels_a_sleeping_helper_is_not_accused():
    family = without_ptrace(1, ""), without_ptrace(2, "", parent=1)
    found = analysed(host(*family, gaps=[{"source": "wchan", "reason": "failed"}]))
    assert kinds(found) == ["idle"]
    assert "wchan could not be read" in told(found)


def test_offset_that_moves_is_progress_without_an_inode():
    file = end(3, "/proj/in.dat", "r", offset=90_000, moved=12_000)
    assert kinds(analysed(host(process(1, call=sleeps(1), files=[file])))) == ["moving"]


def test_loop_whose_test_hangs_waits_for_the_mount_and_not_for_the_file():
    loop = shell("until grep -q ready up.log; do sleep 5; done")
    test = without_ptrace(2, "rpc_wait_bit_killable", "D", parent=1, mounts=["/proj"])
    [found] = findings(analysed(host(loop, test, nfs=NFS, gaps=HUNG)))
    assert (found.kind, found.confidence) == ("storage", "confirmed")


def test_file_on_a_silent_mount_is_not_called_missing():
    loop = shell("until [ -e done ]; do sleep 5; done")
    assert kinds(analysed(host(loop, nap(5), nfs=NFS, gaps=HUNG))) == ["storage"]


@pytest.mark.parametrize("facts", [{"is_frozen": True}, {}])
def test_frozen_process_in_state_d_is_not_waiting_for_storage(facts):
    found = analysed(host(without_ptrace(1, "__refrigerator", "D", **facts)))
    assert kinds(found) == ["frozen"]


def test_dead_server_is_named_with_its_mount():
    found = analysed(on_nfs(hung=True, on_the_wire=0, silence=95))
    assert "The NFS server filer, which serves /proj, does not answer" in told(found)
    assert "answered no request of this host in 4 s" in told(found)
    assert findings(found)[0].confidence == "confirmed"


def test_server_that_is_still_sending_one_large_answer_is_slow_and_not_dead():
    found = analysed(on_nfs(hung=True, on_the_wire=4 << 20))
    assert kinds(found) == ["slow-storage"]
    assert "carries 1.0 MB a second" in told(found)
    assert is_protected(found)


def test_others_traffic_on_a_sound_mount_is_not_the_progress_of_a_thread_that_never_woke():
    found = analysed(on_nfs(answered=900, moved=1 << 30, milliseconds=1800))
    assert kinds(found) == ["storage"]
    assert "They took 2 ms each" in told(found)


def test_dead_mount_that_it_is_not_seen_to_use_confirms_nothing():
    other = {"mount": "/tools", "source": "old:/tools", "answered": 0}
    gaps = [{"source": "/tools", "reason": "hung"}]
    found = analysed(changed(on_nfs(), nfs=[*NFS, other], gaps=gaps))
    assert findings(found)[0].confidence == "likely"
    assert "/tools" in told(found)


@pytest.mark.parametrize("channel", ["wait_woken", "nlmclnt_block"])
def test_lock_on_nfs_is_seen_without_ptrace(channel):
    waiter = without_ptrace(1, channel, files=[end(3, "/proj/cov.db", "rw", inode=7)])
    found = analysed(host(waiter, nfs=NFS))
    assert kinds(found) == ["lock-held-elsewhere"]
    assert "cov.db" in told(found)


def test_hidden_holder_is_placed_on_this_host():
    text = told(analysed(locked_by(90)))
    assert "taken by pid 90 on node1" in text
    assert "another host" not in text


def test_old_kernel_cannot_tell_thrashing_from_reading_a_large_mapping():
    [found] = findings(analysed(paging()))
    assert (found.kind, found.confidence) == ("thrashing", "possible")


def test_cache_that_fills_the_limit_is_no_thrashing():
    assert "thrashing" not in kinds(analysed(paging(major_faults=0, reread=900 << 20)))


@pytest.mark.parametrize(("wakeups", "is_hiding_work"), [(0, False), (30, True)])
def test_starter_that_guards_its_memory_hides_nothing_while_it_sleeps(wakeups, is_hiding_work):
    [deadlocked] = mutexes(1).model_dump()["processes"]
    asleep = thread(50, state="S", first_state="S", wakeups=wakeups)
    starter = process(50, "starter", WAIT, io=None, threads=[asleep], age=700, uid=9)
    found = analysed(host(starter, deadlocked | {"parent": 50}, uid=9))
    assert kinds(found) == ["thread-cycle"]
    assert is_protected(found) == is_hiding_work
    assert ("as a setuid program does" in told(found)) == is_hiding_work
    assert "only by its owner" not in told(found)


def test_busy_gpu_shows_computing_and_never_progress():
    gpu = {"index": 0, "busy_percent": 97, "traffic_percent": 60}
    [found] = findings(analysed(host(threaded(thread(1, FUTEX)), gpus=[gpu])))
    assert (found.kind, found.confidence) == ("computing", "possible")


def test_gpu_that_others_use_too_says_nothing_either_way():
    gpu = {"index": 0, "busy_percent": 97, "traffic_percent": 60, "is_shared": True}
    assert kinds(analysed(host(process(1, call=POLL), gpus=[gpu]))) == ["idle"]
    assert kinds(analysed(host(threaded(thread(1, FUTEX)), gpus=[gpu]))) == ["idle"]
    assert "gpu-spin" not in kinds(analysed(on_gpus(0, 0, is_shared=True)))


def test_rank_that_works_on_its_cpu_is_what_the_spinning_ones_wait_for():
    spinning = on_gpus(0, 0)
    gpus = [spinning.gpus[0].model_dump(), {"index": 2, "busy_percent": 0, "nccl_pids": [2]}]
    assert kinds(analysed(changed(spinning, gpus=gpus))) == ["computing"]
    assert is_protected(analysed(spinning))


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("spin", "gpu-spin"),
        ("flops", "computing"),
        ("train", "computing"),
        ("train-small", "computing"),
    ],
)
def test_looks_at_a_real_gpu(name, kind):
    """Taken on an H200: a kernel that spins, one that only calculates, and two training loops."""
    recorded = Path(__file__).with_name("h200") / f"{name}.json"
    assert kinds(analysed(Inspection.model_validate_json(recorded.read_text()))) == [kind]


def test_timer_thread_does_not_make_others_traffic_the_jobs_own():
    stuck = on_nfs(answered=900, moved=1 << 30, milliseconds=1800)
    [reader] = stuck.model_dump()["processes"]
    reader["threads"].append(thread(2, sleeps(0.1), wakeups=30))
    assert kinds(analysed(changed(stuck, processes=[reader]))) == ["storage"]


@pytest.mark.parametrize(
    "mount",
    [
        {"hung": True, "on_the_wire": 500_000, "silence": 900},
        {"answered": 3, "moved": 900, "milliseconds": 400},
    ],
)
def test_server_that_takes_requests_in_or_answers_others_is_not_just_slow(mount):
    assert kinds(analysed(on_nfs(**mount))) == ["storage"]


def test_quota_does_not_hide_a_busy_hang():
    spinning = on_gpus(0, 0)
    limited = changed(spinning, cpu_limit={"limit": 0.5, "periods": 30, "hits": 30})
    assert kinds(analysed(limited)) == ["gpu-spin", "throttled"]


def test_limit_that_others_fill_is_not_the_jobs_thrashing():
    assert "thrashing" not in kinds(analysed(paging(limit=500 << 30, reread=80 << 20)))


def test_gpu_without_a_figure_may_be_at_work():
    found = analysed(host(threaded(thread(1, FUTEX)), gpus=[{"index": 0}]))
    assert (kinds(found), is_protected(found)) == (["idle"], True)


@pytest.mark.parametrize("path", [LOG, "/proj/result_7.dat"])
def test_file_dated_ahead_is_no_progress_and_no_proof_of_silence(path):
    asleep = logging(lines("step {}"), FUTEX)
    files = {LOG: asleep.files[0].model_dump(), path: {"path": path, "ahead": 100, "grown": 0}}
    found = analysed(changed(asleep, files=list(files.values())))
    assert [(each.kind, each.confidence) for each in findings(found)] == [
        ("all-asleep", "possible")
    ]
    assert "ahead of this host's clock" in told(found)
    assert found.signs_of_work
