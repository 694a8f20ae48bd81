"""Working jobs that must not be ended, and stuck ones that must not pass for healthy."""

import pytest

from support.inspections import OUTPUT, analysed, findings, host, is_protected, kinds, process, told
from support.jobs import (
    FUTEX,
    GROWS,
    POLL,
    TRACEBACK,
    end,
    lines,
    logging,
    outsider,
    polling,
    ranks,
    reads,
    shell,
    sleeps,
)

RESULTS = end(3, "/proj/res.dat", "w", inode=3)
FLOOD = {"log": lines("Warning: denormal value", 200), "log_age": 0, "grown": 3_000_000}


def query(**fields):
    """A client that has waited 40 s for a server on its host."""
    ours = {"inode": 4, "local": "127.0.0.1:4000", "peer": "127.0.0.1:5432", "since_received": 40}
    theirs = {"inode": 5, "local": "127.0.0.1:5432", "peer": "127.0.0.1:4000"}
    asker = process(1, call=reads(3), files=[end(3, "socket:[4]", "rw")])
    table = end(4, "/db/table", "r", inode=8, **fields)
    server = outsider(POLL, files=[end(3, "socket:[5]", "rw"), table])
    return host(asker, server, sockets=[ours, theirs])


def after_a_handled_error():
    socket = {"inode": 4, "local": "10.0.0.1:4000", "peer": "10.0.0.9:5432", "since_received": 40}
    asker = process(1, call=reads(3), files=[OUTPUT, end(3, "socket:[4]", "rw")])
    return host(asker, sockets=[socket], log=TRACEBACK)


@pytest.mark.parametrize(
    ("inspection", "facts"),
    [
        (host(process(1, files=[OUTPUT, RESULTS]), **FLOOD), {}),
        (query(moved=300 << 20), {}),
        (after_a_handled_error(), {}),
        (host(shell("first\nsecond"), process(2, call=FUTEX, parent=1, age=4)), {}),
        (
            host(process(1, call=reads(0), files=[end(0, "/dev/pts/3", "rw")])),
            {"interactive": True},
        ),
    ],
    ids=["noisy solver", "long query", "handled error", "new command", "terminal in use"],
)
def test_job_that_may_be_working_is_not_given_up(inspection, facts):
    assert is_protected(analysed(inspection, **facts))


def test_query_that_its_server_does_nothing_for_is_a_fault():
    assert not is_protected(analysed(query()))


@pytest.mark.parametrize(
    "inspection",
    [
        logging("Writing restart file\nCheckpoint written\n" * 9, **GROWS),
        host(process(1, files=[end(1, "/tmp/tmpab12 (deleted)", "rw", inode=9)])),
    ],
    ids=["checkpoints", "captured output"],
)
def test_job_that_computes_is_not_accused(inspection):
    assert kinds(analysed(inspection)) == ["computing"]


def test_monitor_in_the_background_hides_no_deadlock():
    monitor = shell("", pid=3, parent=1, in_background=True, child_faults=90)
    tasks = shell("work"), process(2, call=FUTEX, parent=1), monitor
    found = analysed(host(*tasks, files=[{"path": "/proj/gpu.csv", "age": 1, "grown": 900}]))
    assert kinds(found) == ["all-asleep"]
    assert is_protected(found)


def test_other_jobs_results_in_the_same_folder_hide_no_deadlock():
    files = [{"path": f"/proj/res_{n}.npy", "age": 20 * n, "size": 9000} for n in range(1, 6)]
    stuck = process(1, call=FUTEX, io_total={"written": 90})
    assert kinds(analysed(host(stuck, files=files))) == ["all-asleep"]


def test_gpu_that_spins_in_a_collective_is_no_progress_and_still_protects():
    waiting = ranks("PMPI_Allreduce", "PMPI_Allreduce").model_dump()["processes"]
    waiting = [each | {"age": 30_000} for each in waiting]
    with_gpu = host(*waiting, gpus=[{"index": 0, "busy_percent": 100}])
    found = analysed(with_gpu, run_seconds=30_000)
    assert kinds(found) == ["rank-deadlock"]
    assert is_protected(found)


@pytest.mark.parametrize(
    ("line", "is_healthy"),
    [
        ("[{}] Lost connection, reconnecting", False),
        ("ERROR: checkout failed, {} in queue", False),
        ("Still running... ({})", False),
        ("heartbeat rss={}MB", False),
        ("heartbeat: cycle {}000", True),
    ],
)
def test_count_in_a_sign_of_life_is_no_progress(line, is_healthy):
    [found] = findings(analysed(logging(lines(line), sleeps(2), **GROWS)))
    assert (found.cause == "healthy") == is_healthy


@pytest.mark.parametrize(("folder", "kind"), [("/proj/out", "moving"), ("/var/spool", "idle")])
def test_files_that_appear_are_work_only_where_the_job_works(folder, kind):
    files = [{"path": f"{folder}/{n}", "age": 5 * n, "size": 9000} for n in range(1, 6)]
    sleeper = process(1, call=POLL, io_total={"written": 90})
    assert kinds(analysed(host(sleeper, files=files))) == [kind]


def test_schedulers_accounting_is_nobodys_work():
    log = end(3, "/var/log/slurmd.log", "w", inode=3)
    step = process(90, "slurmstepd", POLL, in_job=False, files=[log], io={"read": 50_000})
    assert kinds(analysed(polling("[ ! -e done ]", step))) == ["missing-file"]


@pytest.mark.parametrize(("folder", "kind"), [("/proj/run", "idle"), ("/other", "all-asleep")])
def test_later_job_may_be_what_it_waits_for_only_in_its_folder(folder, kind):
    later = outsider(None, folder=folder, age=50)
    assert kinds(analysed(host(process(1, call=FUTEX), later))) == [kind]


@pytest.mark.parametrize(
    ("age", "beside", "is_a_fault"),
    [(5, sleeps(8), False), (200, sleeps(8), True), (5, FUTEX, True)],
)
def test_a_stopped_worker_may_be_paced_if_it_has_just_written_and_another_sleeps(
    age, beside, is_a_fault
):
    worker = process(
        2, call=sleeps(1), state="T", parent=1, files=[RESULTS], io_total={"written": 900}
    )
    written = {"path": "/proj/res.dat", "size": 900, "age": age, "grown": 0}
    job = host(shell("wait"), worker, process(3, "pacer", beside, parent=1), files=[written])
    assert ("signal" in kinds(analysed(job))) == is_a_fault


def beside(text, **fields):
    """The output of job 8, which runs in the same folder."""
    file = {"path": "/proj/slurm-8.out", "age": 1, "size": 900} | fields
    return {"files": [file], "tails": [{"path": file["path"], "text": text}]}


@pytest.mark.parametrize(
    "knowledge",
    [{"known_outputs": frozenset({"/proj/slurm-8.out"})}, {"output_name_pattern": r"slurm-.+"}],
)
def test_another_jobs_error_is_neither_blamed_nor_quoted(knowledge):
    found = analysed(host(process(1, call=FUTEX), **beside(TRACEBACK, age=100)), **knowledge)
    assert kinds(found) == ["all-asleep"]
    assert "slurm-8.out" not in told(found)


@pytest.mark.parametrize(
    ("neighbours", "changed", "kind"),
    [
        ([], "slurm-8.out", "idle"),
        ([], "res_8.npy", "idle"),
        ([outsider(None, labels={"job": "8"})], None, "idle"),
        ([], "reads.fq.part", "turn"),
        ([outsider(None, labels={"job": "8"})], "reads.fq.part", "turn"),
    ],
)
def test_working_neighbour_does_not_make_a_poller_healthy(neighbours, changed, kind):
    files = [{"path": f"/proj/{changed}", "age": 1, "grown": 900}] if changed else []
    poller = polling("[ ! -e reads.fq ]", *neighbours, files=files)
    found = analysed(poller, output_name_pattern=r"slurm-.+")
    assert (kinds(found), is_protected(found)) == ([kind], True)
    assert "slurm-8.out" not in told(found)
