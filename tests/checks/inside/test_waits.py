import pytest

from support.inspections import (
    OUTPUT,
    analysed,
    findings,
    host,
    is_protected,
    kinds,
    process,
    stack,
    told,
)
from support.jobs import reads, thread

WAIT = {"name": "wait"}
PAUSE = {"name": "sleep", "timed": True, "seconds": 5000}
LOCKED = {"fd": 3, "target": "/proj/lib.lock", "inode": 5, "reads": True}
LOCKS = [{"number": 1, "pid": 90, "inode": 5}, {"number": 1, "pid": 2, "inode": 5, "waiting": True}]


def lock_waiter(**fields):
    return process(2, "flock", {"name": "flock", "fds": [3]}, files=[LOCKED], **fields)


def holder(call=PAUSE, **fields):
    return process(90, "editor", call, in_job=False, labels={"job": "8"}, **fields)


def client(silence, received=0, peer="10.0.0.9:5432"):
    socket = {"inode": 4, "local": "10.0.0.1:40000", "peer": peer, "received": received}
    reader = process(1, call={"name": "read", "fds": [3]}, files=[end(3, "socket:[4]", "rw")])
    return host(reader, sockets=[socket | {"since_received": silence, "since_sent": silence}])


def end(fd, target, mode):
    return {"fd": fd, "target": target, "reads": "r" in mode, "writes": "w" in mode}


def test_idle_holder_of_a_lock_is_named_with_its_job():
    found = analysed(host(lock_waiter(), holder(), locks=LOCKS))
    (verdict,) = findings(found)
    assert (verdict.kind, verdict.options) == ("lock-held", ["wait"])
    assert "editor (pid 90 on node1) of your job 8" in told(found)
    assert [(child.pid, child.job) for child in found.waits[0].children] == [(90, "8")]


def test_working_holder_means_wait_your_turn():
    found = analysed(host(lock_waiter(), holder(call=None), locks=LOCKS))
    assert kinds(found) == ["turn"]
    assert is_protected(found)


def test_holder_of_another_user_is_never_surely_idle():
    found = analysed(host(lock_waiter(), holder(io=None), locks=LOCKS))
    assert findings(found)[0].confidence == "possible"
    assert is_protected(found)


def test_two_independent_faults_are_both_reported():
    shell = process(1, "bash", WAIT)
    files = [end(0, "pipe:[6]", "r"), OUTPUT]
    asker = process(3, "sim", {"name": "read", "fds": [0]}, parent=4, files=files)
    driver = process(4, "driver", WAIT, parent=1, files=[end(4, "pipe:[6]", "w")])
    tasks = [shell, lock_waiter(parent=1), driver, asker, holder()]
    assert kinds(analysed(host(*tasks, locks=LOCKS, log="sim> "))) == ["prompt", "lock-held"]


def test_branch_that_computes_protects_a_job_whose_other_branch_waits():
    tasks = [process(1, "bash", WAIT), lock_waiter(parent=1), process(3, parent=1), holder()]
    found = analysed(host(*tasks, locks=LOCKS))
    assert findings(found)[0].cause == "healthy"
    assert is_protected(found)


@pytest.mark.parametrize(
    ("silence", "received", "expected"),
    [
        (0.1, 90_000, ("moving", "likely")),
        (8, 0, ("idle", "possible")),
        (120, 0, ("peer-silent", "possible")),
        (5000, 0, ("peer-silent", "likely")),
    ],
)
def test_unseen_peer_is_blamed_by_the_length_of_its_silence(silence, received, expected):
    (verdict,) = findings(analysed(client(silence, received)))
    assert (verdict.kind, verdict.confidence) == expected


def test_license_socket_is_true_false_or_unknown():
    servers = {"license_servers": [(27000, "lic01")]}
    to_a_daemon = client(60, peer="10.0.0.5:41234").model_copy(update={"addresses": ["10.0.0.5"]})
    assert analysed(to_a_daemon, **servers).has_license_socket is True
    assert analysed(client(60), **servers).has_license_socket is None
    assert analysed(host(process(1, call=PAUSE)), **servers).has_license_socket is False


def poller(**fields):
    script = "until [ -e in/done ]; do sleep 5; done\n"
    nap = process(2, "sleep", PAUSE, parent=1, command="sleep 5", is_new=True, files=[OUTPUT])
    return host(process(1, "bash", WAIT, script=script, files=[OUTPUT]), nap, **fields)


def test_pollers_own_lines_and_sleeps_are_no_progress():
    log = "".join(f"try {count}\n" for count in range(50))
    found = analysed(poller(log=log, log_age=1, grown=7))
    assert kinds(found) == ["missing-file"]
    assert found.signs_of_work == []
    assert "in/done" in told(found)


def test_poller_is_healthy_while_a_file_beside_its_target_grows():
    growing = {"path": "/proj/in/data.part", "age": 0.1, "grown": 50_000}
    assert kinds(analysed(poller(files=[growing]))) == ["turn"]


def test_wait_is_read_from_the_channel_where_ptrace_is_forbidden():
    parent = process(1, "driver", WAIT, channel="do_wait", files=[end(3, "pipe:[6]", "r")])
    child = process(2, call=WAIT, channel="pipe_write", parent=1, files=[end(1, "pipe:[6]", "w")])
    for each in (parent, child):
        each["threads"][0]["call"] = None
    found = analysed(host(parent, child, gaps=[{"source": "ptrace", "reason": "denied"}]))
    assert kinds(found) == ["pipe-full"]
    assert "ptrace is not permitted on node1" in told(found)


def test_flush_to_disk_is_no_proof_of_a_hang():
    def blocked(call):
        return analysed(host(process(1, call={"name": call, "fds": [3]}, state="D")))

    assert findings(blocked("write"))[0].confidence == "likely"
    assert is_protected(blocked("sync"))


def rank(number, *frames, **fields):
    stacks = [stack(*frames, ("main", "/proj/a.c", 9), states=[1] * 10, tid=number + 1)]
    variables = {"OMPI_COMM_WORLD_RANK": str(number), "OMPI_COMM_WORLD_SIZE": "2"}
    return process(number + 1, stacks=stacks, variables=variables, **fields)


def ranks(*pair, changed=False):
    return host(*pair, segments=[{"path": "/dev/shm/segment", "changed": changed}])


def test_ranks_that_spin_and_exchange_nothing_are_deadlocked():
    found = analysed(ranks(rank(0, "PMPI_Recv"), rank(1, "PMPI_Recv")))
    assert kinds(found) == ["rank-deadlock"]
    assert not is_protected(found)
    assert "a.c:9, calling MPI_Recv" in told(found)


@pytest.mark.parametrize(
    "inspection",
    [
        ranks(rank(0, "PMPI_Recv"), rank(1, "PMPI_Recv"), changed=True),
        ranks(rank(0, "PMPI_Recv"), rank(1)),
        ranks(rank(0, "PMPI_Recv"), rank(1, "PMPI_Recv", cpu=0.05, queued=2.9)),
        ranks(
            rank(0, "PMPI_Recv"),
            rank(1, "PMPI_Recv", files=[end(5, "/dev/infiniband/uverbs0", "rw")]),
        ),
    ],
    ids=["messages pass", "one computes", "one is starved", "messages are unseen"],
)
def test_equal_stacks_alone_accuse_no_rank(inspection):
    found = analysed(inspection)
    assert is_protected(found)


def test_no_claim_needs_a_host_that_was_not_seen():
    found = analysed(ranks(rank(0, "PMPI_Recv")), hosts=["node1", "node2"])
    assert findings(found)[0].cause == "undetermined"
    assert is_protected(found)
    assert "on node2 were not looked at" in told(found)


def test_rank_that_has_finalized_waits_like_any_other_on_a_loaded_host():
    finished = rank(0, "usleep", "ompi_mpi_finalize", cpu=0.05, queued=2.0)
    finished["threads"][0]["wakeups"] = 9000
    finished["stacks"][0]["frames"][1]["module"] = "libmpi.so.40"
    assert kinds(analysed(ranks(finished, rank(1, "PMPI_Recv")))) == ["rank-deadlock"]


@pytest.mark.parametrize(("written", "kind"), [(0, "missing-file"), (2 << 20, "moving")])
def test_program_that_tests_for_a_file_between_its_writes_is_no_poller(written, kind):
    attempt = {"call": "file", "target": "/proj/a.db-wal", "error": "ENOENT", "count": 90}
    writer = process(1, call={"name": "sleep"}, attempts=[attempt], io={"written": written})
    assert kinds(analysed(host(writer))) == [kind]


@pytest.mark.parametrize(("kind", "found"), [("file", "lock-held-elsewhere"), ("other", "idle")])
def test_only_a_file_is_polled_for_its_lock(kind, found):
    attempt = {"call": "lock", "target": "/proj/a", "error": "EAGAIN"}
    file = {"path": "/proj/a", "kind": kind, "age": 9000}
    trying = process(1, call={"name": "poll"}, attempts=[attempt])
    assert kinds(analysed(host(trying, files=[file]))) == [found]


@pytest.mark.parametrize(("wakeups", "kind"), [(0, "stdin-held"), (70, "idle")])
def test_two_that_take_turns_over_pipes_are_in_no_deadlock(wakeups, kind):
    def party(pid, to_read, to_write, **fields):
        files = [end(to_read, f"pipe:[{pid}]", "r"), end(to_write, f"pipe:[{3 - pid}]", "w")]
        threads = [thread(pid, reads(to_read), wakeups=wakeups)]
        return process(pid, call=reads(to_read), files=files, threads=threads, **fields)

    found = analysed(host(party(1, 3, 4), party(2, 0, 1, parent=1)))
    assert kinds(found) == [kind]


@pytest.mark.parametrize(
    ("target", "is_its_own"), [("run.out", True), ("pre-run.out", False), ("run.out.1", False)]
)
def test_a_log_is_a_scripts_own_only_by_its_whole_name(target, is_its_own):
    shell = process(1, "bash", {"name": "read", "fds": [0]}, script=f"solver > {target}\n")
    situation = analysed(host(shell, log="step 1\nstep 2\n", log_age=1, grown=7)).situation
    assert [log.is_jobs for log in situation.logs] == [is_its_own]
