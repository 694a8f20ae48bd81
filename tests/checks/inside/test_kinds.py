"""Each kind of finding, beside a job that looks like it and differs in the fact that decides."""

import pytest

from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.kinds import Kind
from support.inspections import analysed, findings, host, process, stack
from support.jobs import (
    ACCEPT,
    FUTEX,
    GROWS,
    POLL,
    TRACEBACK,
    WAIT,
    after_its_work,
    after_main,
    at_a_terminal,
    behind_a_pipe,
    client,
    counting,
    dumping,
    end,
    fed_by_its_parent,
    fed_from_outside,
    filling_a_pipe,
    in_storage,
    java,
    lines,
    locked_by,
    logging,
    looping,
    matching,
    mutexes,
    nap,
    on_a_semaphore,
    on_gpus,
    on_nfs,
    opening_a_fifo,
    outsider,
    paging,
    polling,
    pool,
    ranks,
    reads,
    resolving,
    second_step,
    serving,
    shell,
    simulating,
    sleeps,
    stopped,
    syncing,
    thread,
    threaded,
    trying,
    under_a_quota,
    with_a_helper,
    with_a_window,
    with_files,
    writing_deleted,
)

WORKER = outsider(None, folder="/proj")
PINNED = [process(pid, cpu=1.5, queued=1.5, allowed_cpus=[0]) for pid in (1, 2)]
BAR = "".join(f"{n}/5000 [10:00<2:00:00, 2s/it]\n" for n in (298, 299, 300))
OLD_LOCK = [{"path": "/proj/a.lock", "age": 9000}]
FLAG = [{"path": "/proj/status", "age": 9000}]
LICENSES = {"license_servers": [(27000, "lic01")]}
FLOOD = {"log_age": 0, "grown": 3_000_000}
MEMORY = {"mem_limit_mb": 1000}

# A job of that kind, and its look-alike: an inspection, with facts of the job if it needs any.
PAIRS = {
    Kind.SIGNAL: (stopped("T"), stopped("R")),
    Kind.STORAGE: (in_storage(wakeups=0), in_storage(wakeups=40)),
    Kind.SLOW_STORAGE: (
        on_nfs(wakeups=8, answered=8, moved=1 << 20, milliseconds=4000),
        on_nfs(wakeups=400, answered=400, moved=400 << 20, milliseconds=80_000),
    ),
    Kind.FROZEN: (
        host(process(1, call=sleeps(5), is_frozen=True)),
        host(process(1, call=sleeps(5))),
    ),
    Kind.THRASHING: (paging(reread=80 << 20), paging(reread=0)),
    Kind.THROTTLED: (under_a_quota(queued=7.0, hits=30), under_a_quota(queued=0.1, hits=16)),
    Kind.FILE_LIMIT: (with_files(128, POLL), with_files(120, POLL)),
    Kind.MANY_FILES: (with_files(120, None), with_files(100, None)),
    Kind.GPU_SPIN: (on_gpus(0, 0), on_gpus(0, 40)),
    Kind.LOCK_HELD_UNSEEN: (locked_by(90), locked_by(90, outsider(None))),
    Kind.DISK_FULL: (dumping(free=0), dumping(free=1 << 29)),
    Kind.LOG_FLOOD: (
        logging(lines("retry failed", 200), **FLOOD),
        logging(lines("retired {}", 200), **FLOOD),
    ),
    Kind.OUTPUT_DELETED: (writing_deleted("w"), writing_deleted("rw")),
    Kind.CRASHED: (logging(TRACEBACK, FUTEX), logging(TRACEBACK + lines("step {}"), **GROWS)),
    Kind.RESTART_LOOP: (
        logging(f"starting\n{TRACEBACK}" * 5, sleeps(2), **GROWS),
        logging(lines(f"{TRACEBACK}skipped; item {{}} done"), **GROWS),
    ),
    Kind.PROMPT: (fed_by_its_parent(WAIT, log="sim> "), fed_by_its_parent(None, log="sim> ")),
    Kind.STDIN: (fed_from_outside(FUTEX), fed_from_outside(None)),
    Kind.STDIN_HELD: (fed_by_its_parent(WAIT), fed_by_its_parent(None)),
    Kind.INTERACTIVE: (at_a_terminal(reads(0), "dc_shell> "), at_a_terminal(None, "dc_shell> ")),
    Kind.WINDOW: (with_a_window({"name": "poll", "fds": [3]}), with_a_window(None)),
    Kind.CONNECT: (client(state="connecting"), client(silence=0.1, received=90_000)),
    Kind.SERVICE_POLL: (
        host(trying("connect", "10.0.0.9:80", "ECONNREFUSED")),
        host(trying("connect", "10.0.0.9:80", "ECONNREFUSED", cpu=3.0)),
    ),
    Kind.PEER_SILENT: (client(), client(silence=8)),
    Kind.NAME_LOOK_UP: (resolving(), host(process(1, stacks=[stack("getaddrinfo", tid=1)]))),
    Kind.LICENSE_SOCKET: (
        (client("10.0.0.5:27000"), LICENSES),
        (host(process(1, files=[end(3, "socket:[4]", "rw")])), LICENSES),
    ),
    Kind.THREAD_CYCLE: (mutexes(second_owner=True), mutexes(second_owner=False)),
    Kind.OWN_LOCK: (
        host(threaded(thread(1, {"name": "mutex", "target": 1}))),
        host(threaded(thread(1, {"name": "mutex", "target": 1}, wakeups=90))),
    ),
    Kind.LOCK_CYCLE: (locked_by(1, process(1, "make", WAIT)), locked_by(1, process(1, "make"))),
    Kind.PIPE_FULL: (filling_a_pipe(process(1, call=WAIT)), filling_a_pipe(process(1))),
    Kind.ALL_ASLEEP: (
        host(threaded(thread(1, FUTEX), thread(2, FUTEX))),
        host(threaded(thread(1, FUTEX), thread(2, cpu=3.0))),
    ),
    Kind.LOST_WORKER: (pool(second_works=False), pool(second_works=True)),
    Kind.RANK_DEADLOCK: (
        ranks("PMPI_Finalize", "PMPI_Recv"),
        ranks("PMPI_Recv", "PMPI_Recv", changed=True),
    ),
    Kind.LOCK_HELD: (locked_by(90, outsider(FUTEX)), locked_by(90, outsider(None))),
    Kind.LOCK_HELD_ELSEWHERE: (locked_by(0), locked_by(0, shell("a & b"), process(3, parent=1))),
    Kind.RANKS_MISSING: (ranks("PMPI_Init", size=4), ranks(None, size=4)),
    Kind.STALE_LOCK: (
        polling("[ -e a.lock ]", files=OLD_LOCK),
        polling("[ -e a.lock ]", WORKER, files=OLD_LOCK),
    ),
    Kind.SEMAPHORE: (on_a_semaphore(), on_a_semaphore(WORKER)),
    Kind.MISSING_FILE: (polling("[ ! -e done ]"), polling("[ ! -e done ]", WORKER)),
    Kind.UNCHANGED_FILE: (
        polling("! grep -q ok status", files=FLAG),
        polling("! grep -q ok status", WORKER, files=FLAG),
    ),
    Kind.FIFO: (opening_a_fifo(), opening_a_fifo(WORKER)),
    Kind.PIPE_UNREAD: (
        filling_a_pipe(outsider(FUTEX)),
        filling_a_pipe(outsider(None)),
    ),
    Kind.NO_STEP: (second_step(POLL), second_step(None)),
    Kind.IDLE_HELPERS: (with_a_helper(POLL), with_a_helper(sleeps(2))),
    Kind.RETRY_LOOP: (
        logging(lines("attempt {}: resource busy"), sleeps(2), **GROWS),
        logging(lines("item {}: done"), sleeps(2), **GROWS),
    ),
    Kind.ENDLESS_SLEEP: (host(shell("sleep 9e9"), nap(9e9)), host(shell("sleep 900"), nap(900))),
    Kind.LEFTOVER_CHILD: (after_its_work(ACCEPT), after_its_work(None)),
    Kind.LEFTOVER_PIPE: (behind_a_pipe(0, POLL), behind_a_pipe(1, None)),
    Kind.LEFTOVER_THREAD: (after_main(thread(2, FUTEX)), after_main(thread(2, cpu=3.0))),
    Kind.FINISHED: (logging("All done\n", POLL), logging("All done\n")),
    Kind.SAME_STATE: (looping([1] * 5, [1] * 5), looping([1, 2, 3], [4, 5, 6])),
    Kind.EMPTY_READS: (
        host(process(1, io={"reads": 900_000})),
        host(process(1, io={"reads": 900_000, "read": 900_000})),
    ),
    Kind.REGEX: (matching(), matching(files=[end(3, "/proj/in", "r", inode=3, moved=1 << 20)])),
    Kind.NAN: (
        logging("step 0 loss 0.5\n" + lines("step {} loss nan"), **GROWS),
        logging(lines("step {} loss 0.5 val nan"), **GROWS),
    ),
    Kind.HEARTBEAT_STOPPED: (
        logging(lines("step {} of 900"), log_age=500),
        logging(lines("step {} of 50"), log_age=500),
    ),
    Kind.COUNT_STALLED: (counting(lambda n: min(n, 10) * 100), counting(lambda n: n * 100)),
    Kind.GC_THRASH: (java(collecting=2.8), java(collecting=0.3)),
    Kind.TOO_MANY_THREADS: (
        host(process(1, active_threads=32, queued=45.0, allowed_cpus=[1])),
        host(process(1, active_threads=16, cpu=48.0, allowed_cpus=list(range(16)))),
    ),
    Kind.SHARED_CORE: ((host(*PINNED), {"slots": 2}), (host(*PINNED), {"slots": 1})),
    Kind.CRAWL: (simulating([10**6] * 10 + [1] * 20), simulating([10**6] * 30)),
    Kind.SYNC_BOUND: (syncing(0.9), syncing(0.1)),
    Kind.SLOW_NAMES: (resolving(**GROWS), logging(lines("row {}"), POLL, **GROWS)),
    Kind.RUN_LIMIT: (
        (logging(BAR, **GROWS), {"run_limit_seconds": 1200}),
        (logging(BAR, **GROWS), {"run_limit_seconds": 86_400}),
    ),
    Kind.MEMORY_LIMIT: (
        (host(process(1), memory_series=[n << 20 for n in range(600, 612)]), MEMORY),
        (host(process(1), memory_series=[600 << 20] * 6 + [700 << 20] * 6), MEMORY),
    ),
    Kind.IDLE_CPUS: ((host(process(1)), {"slots": 8}), (host(process(1, cpu=24.0)), {"slots": 8})),
    # For the rest, the look-alike is the one that may be stuck.
    Kind.MOVING: (
        logging(lines("step {}"), sleeps(2), **GROWS),
        logging(lines("12:00:{:02} alive"), sleeps(2), **GROWS),
    ),
    Kind.TURN: (locked_by(90, outsider(None)), locked_by(90, outsider(FUTEX))),
    Kind.COMPUTING: (host(process(1)), ranks("PMPI_Recv", "PMPI_Recv")),
    Kind.SERVING: (serving("ready\n"), serving("Waiting for the debugger to attach\n")),
    Kind.WAITING: (
        host(shell("first\nsleep 900"), nap(900)),
        host(shell("while true; do sleep 900; done"), nap(900)),
    ),
    Kind.IDLE: (host(process(1, call=POLL)), host(process(1))),
}
PROVES_HEALTH = (Kind.MOVING, Kind.TURN, Kind.COMPUTING, Kind.SERVING, Kind.WAITING)


def verdict(job):
    inspection, facts = job if isinstance(job, tuple) else (job, {})
    return findings(analysed(inspection, **facts))[0]


@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.id)
def test_kind_is_found_and_has_its_advice(kind):
    found = verdict(PAIRS[kind][0])
    assert (found.kind, found.cause) == (kind.id, kind.cause)
    assert kind.variant in CAUSES[kind.cause].options


@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.id)
def test_look_alike_is_told_apart(kind):
    found = verdict(PAIRS[kind][1])
    assert found.kind != kind.id
    if kind in PROVES_HEALTH:
        assert found.cause != Cause.HEALTHY
    else:
        assert found.cause in (Cause.HEALTHY, Cause.UNDETERMINED)
