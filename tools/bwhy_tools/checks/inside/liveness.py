"""The one question that is asked of each end of a wait: is it moving, still, or unknown?"""

import posixpath
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from bwhy_tools.checks.activity import Pace
from bwhy_tools.checks.finding import CONFIRMED
from bwhy_tools.checks.inside import loops, stacks
from bwhy_tools.checks.inside.graph import VAGUE, End
from bwhy_tools.checks.inside.kinds import WHEN_STILL, Verdict
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.observations import cpu_use
from bwhy_tools.checks.inside.process_waits import SCHEDULERS_OWN
from bwhy_tools.checks.inside.progress import (
    ACCOUNTANTS,
    BEATS,
    LONGEST_NAP,
    Move,
    Weight,
    busy_gpus,
)
from bwhy_tools.checks.inside.seen import Observation, Seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.facts.job import IDLE_CORES
from bwhy_tools.logs.owners import is_anothers_output
from bwhy_tools.logs.signs import Sign
from bwhy_tools.node.inspected_process import Thread

# Where the other side cannot be seen, it may be at work on something long.
LONG_SILENCE_SECONDS = 900.0
# With less than this, a rank has had no chance to send anything.
LEAST_SPIN_SECONDS, LEAST_SAMPLES = 0.1, 2
LEAST_WAKEUPS = 100
LEAST_NAP_SECONDS = 1.0
# Anyone near the job could end these, and not just a process that the kernel names.
_OPEN_TO_ALL = (On.FILE, On.CONTENT, On.LOCK_FILE, On.COMMAND, On.RETRY, On.FIFO, On.SEMAPHORE)
_FINAL = (On.SIGNAL, On.FROZEN, On.THREADS)
# Messages that pass through these leave no trace in /proc.
_BYPASS_DEVICES = ("/dev/infiniband/", "/dev/nvidia", "/dev/kfd", "/dev/hfi", "/dev/cxi")


class Liveness(Enum):
    MOVING = auto()
    STILL = auto()
    UNKNOWN = auto()


class Doubt(Enum):
    TOO_EARLY = auto()  # every job waits this long now and then
    NAP = auto()  # someone who could end the wait sleeps, and will wake
    ALIVE = auto()  # there are signs of life, and none of work
    UNSEEN = auto()  # all that is seen is still, and someone who could end the wait is not seen


class Judgement(NamedTuple):
    liveness: Liveness
    doubt: Doubt | None = None
    # What moves in those outside the job that it waits for.
    others: Sequence[Observation] = ()
    # What shows that it computes in vain.
    in_vain: Verdict | None = None


def judge(situation: Situation, end: End) -> Judgement:
    if _may_be_paced(situation, end):
        return Judgement(Liveness.UNKNOWN, Doubt.NAP)
    if end.wait.certainty is CONFIRMED and (end.cycle or end.wait.on in _FINAL):
        return Judgement(Liveness.STILL)
    if verdict := loops.in_vain(situation, end.task):
        return Judgement(Liveness.STILL, in_vain=verdict)
    outside = _work_outside(situation, end)
    others = [move.seen for move in outside if _is_awaited(situation, end, move)]
    if situation.work or others or is_computing(situation):
        return Judgement(Liveness.MOVING, others=others)
    # A neighbour may yet end the wait, though nothing shows that it will.
    if doubt := Doubt.ALIVE if outside else _doubt(situation, end):
        return Judgement(Liveness.UNKNOWN, doubt)
    return Judgement(Liveness.STILL)


def _may_be_paced(situation: Situation, end: End) -> bool:
    """A job may stop and resume its own worker. That one has just written, and the other sleeps."""
    if end.wait.on is not On.SIGNAL:
        return False
    has_just_written = any(move.tasks == (end.task,) for move in situation.own_moves)
    waits = situation.graph.waits
    return has_just_written and any(waits[task].on is On.SLEEP for task in situation.look.own)


def is_computing(situation: Situation) -> bool:
    if not situation.look.is_full and situation.busy:
        return True
    return bool(situation.computing) or situation.has_a_gpu_at_work


def _could_end_it(situation: Situation, end: End) -> list[Task]:
    """Return the waiter, those that it waits for, and the children of each."""
    starts = [*filter(None, [end.task]), *end.wait.targets]
    return situation.graph.reach(task for start in starts for task in start.family())


def _work_outside(situation: Situation, end: End) -> list[Move]:
    # However busy a license server is, it does none of this job's work.
    if end.wait.on is On.LICENSE:
        return []
    is_open = end.wait.on in _OPEN_TO_ALL
    tasks = situation.look.tasks if is_open else _could_end_it(situation, end)
    outsiders = {task for task in tasks if not task.in_job and situation.works_for_the_job(task)}
    # A server writes in the background, whether or not it works on this request.
    if end.wait.on is On.PEER:
        outsiders = {task for task in outsiders if task.is_busy}
    # One that works in bursts has nothing open between them.
    may_be_theirs = is_open or any(_nap(situation, task) for task in outsiders)
    found = [
        move
        for move in situation.moves
        if move.weight is not Weight.STIR
        if (not outsiders.isdisjoint(move.tasks) if move.tasks else may_be_theirs)
    ]
    computing = filter(situation.computes, outsiders)
    return found + [Move(cpu_use(task), Weight.BULK, (task,)) for task in computing]


def _is_awaited(situation: Situation, end: End, move: Move) -> bool:
    """Jobs often share a folder, and that one of them works shows nothing of the next."""
    look, wait = situation.look, end.wait
    if wait.on not in _OPEN_TO_ALL or not set(move.tasks).isdisjoint(_could_end_it(situation, end)):
        return True
    if move.path and is_anothers_output(move.path, look.job):
        return move.path == wait.thing
    if move.path:
        return _is_on_the_way_to(wait.thing, move.path, look.folder)
    return any(not look.other_job(task) and task.name not in ACCOUNTANTS for task in move.tasks)


def _is_on_the_way_to(awaited: str, changed: str, jobs_folder: str) -> bool:
    """It is named like the awaited file, as reads.fq.part is, or is in a folder kept for that."""
    folder, name = posixpath.split(awaited)
    if not folder or not changed.startswith(f"{folder}/"):
        return False
    stem, rest = name.lstrip(".").partition(".")[0], changed.removeprefix(f"{folder}/")
    return folder != jobs_folder or rest.lstrip(".").startswith(stem)


def _doubt(situation: Situation, end: End) -> Doubt | None:
    readings = situation.readings
    if not situation.look.is_full:
        # The samples are as far apart as any wait must last.
        if situation.idle:
            # Only the first host is probed, and there a launcher sleeps while the others work.
            has_worked = (readings.job.idle_factor or 0) >= IDLE_CORES
            may_be_launcher = situation.look.missing_hosts and has_worked and end.wait.on in VAGUE
            # Threads also park on a lock after a crash, which only the log would show.
            may_have_crashed = readings.output_is_missing and end.wait.on is On.WAKE_UP
            return Doubt.UNSEEN if may_be_launcher or may_have_crashed else None
        return Doubt.ALIVE if situation.activity.pace is Pace.SLOW else Doubt.UNSEEN
    if seconds_too_early(situation, end) or _ranks_had_no_chance(situation, end):
        return Doubt.TOO_EARLY
    if nappers(situation, end):
        return Doubt.NAP
    if _shows_life(situation, end):
        return Doubt.ALIVE
    return Doubt.UNSEEN if _is_other_side_unseen(situation, end) else None


def seconds_too_early(situation: Situation, end: End) -> float:
    wait, needed = end.wait, situation.readings.patience
    if wait.on in WHEN_STILL and WHEN_STILL[wait.on].is_unusual:
        needed /= 2
    # A job that is bound by messages which cannot be seen looks just like a deadlock.
    if wait.on is On.RANKS and not messages_can_be_seen(situation):
        needed = LONG_SILENCE_SECONDS
    lasted = situation.quiet_seconds
    # The rounds of a loop start new commands, but any other wait is no older than its process.
    if end.task and not wait.is_polled and end.task.name != "sleep":
        lasted = min(lasted, end.task.process.age)
    if wait.on is On.PEER and wait.seconds is not None:
        lasted = min(lasted, wait.seconds)
    elif wait.on is On.STEP and wait.seconds is not None:
        lasted = wait.seconds
    return max(0.0, needed - lasted)


def _ranks_had_no_chance(situation: Situation, end: End) -> bool:
    """Equal stacks alone accuse a job that is starved and yet moves."""
    if end.wait.on is not On.RANKS:
        return False
    return not situation.look.is_complete or any(
        stacks.sample_count(stacks.communication_stacks(rank)) < LEAST_SAMPLES
        or rank.process.cpu < LEAST_SPIN_SECONDS
        for rank in situation.graph.ranks
        if rank.is_busy and not _waits_in_short_sleeps(rank)
    )


def _waits_in_short_sleeps(rank: Task) -> bool:
    """As in MPI_Finalize. It is seldom caught running, and has had a chance each time it woke."""
    lead = rank.threads.get(rank.process.pid)
    is_sleeping = any(
        stacks.is_in(x, "sleep", "finalize") for x in stacks.communication_stacks(rank)
    )
    return is_sleeping and lead is not None and (lead.wakeups or 0) >= LEAST_WAKEUPS


def messages_can_be_seen(situation: Situation) -> bool:
    look, ranks = situation.look, situation.graph.ranks
    if any(f.target.startswith(_BYPASS_DEVICES) for rank in ranks for f in rank.process.files):
        return False
    share_memory = len({rank.host for rank in ranks}) == 1 and bool(ranks[0].inspection.segments)
    peers = (
        p
        for rank in ranks
        for s in look.sockets(rank)
        for p in look.peers(rank, s)
        if p is not rank
    )
    return share_memory or not set(ranks).isdisjoint(peers)


def nappers(situation: Situation, end: End) -> list[Thread]:
    """Return the job's threads that may yet end the wait, once they wake."""
    near = set(_could_end_it(situation, end))
    found = []
    for task in situation.look.own:
        # A loop that waits for something is no reason to think that it will come.
        if end.wait.on is On.RETRY and end.task and task in end.task.family():
            continue
        for thread, seconds in _naps(situation, task):
            has_not_woken = task in near and not thread.wakeups and not task.process.is_new
            if has_not_woken or situation.quiet_seconds < BEATS * seconds:
                found.append(thread)
    return found


def _nap(situation: Situation, task: Task) -> bool:
    return any(True for _ in _naps(situation, task))


def _naps(situation: Situation, task: Task) -> Iterable[tuple[Thread, float]]:
    """A runtime's or a server's timers are no naps, and neither is a poller's sleep."""
    graph, wait = situation.graph, situation.graph.waits[task]
    is_runtimes = task.name in SCHEDULERS_OWN or wait.on is On.RANKS
    if is_runtimes or graph.is_polling(task) or graph.is_housekeeping(task):
        return
    users = {each.tid for each in task.process.stacks if stacks.users_frame(each) or task.is_java}
    for thread in task.own_threads:
        call, is_lead = thread.call, thread is wait.thread
        seconds = (
            wait.seconds if is_lead and wait.on is On.SLEEP else None
        ) or thread.longest_timer
        seconds = seconds or (call.seconds if call else None) or 0.0
        is_sleep = (is_lead and wait.on is On.SLEEP) or (call is not None and call.name == "sleep")
        is_deliberate = is_sleep or seconds > situation.readings.patience
        if (
            is_deliberate
            and (is_lead or thread.tid in users)
            and LEAST_NAP_SECONDS <= seconds <= LONGEST_NAP
        ):
            yield thread, seconds


def _shows_life(situation: Situation, end: End) -> bool:
    task, thread = end.task, end.wait.thread
    if task is None or end.wait.on in (On.RETRY, On.RANKS, On.FINISHED):
        return False
    stirs = [m for m in situation.moves if m.weight is Weight.STIR and task in m.tasks]
    if end.wait.is_polled:
        return not task.is_shell and any(move.seen.is_of_a_log for move in stirs)
    if end.wait.on in VAGUE and (_may_have_handed_work_out(situation) or _is_blind_to(task)):
        return True
    # A server that moves data may be at work on this request, or on another's.
    bulk = {each for move in situation.moves if move.weight is Weight.BULK for each in move.tasks}
    if end.wait.on is On.PEER and not bulk.isdisjoint(end.wait.targets):
        return True
    helpers = [each for each in situation.graph.reach(end.wait.targets) if each is not task]
    if end.wait.on in VAGUE and any(_runs_its_own_code(situation, each) for each in helpers):
        return True
    was_woken = thread and thread.wakeups and thread.call and not thread.call.timed
    # A reader of a JVM's threads wakes them too.
    return bool(was_woken and not task.is_java) or bool(stirs) or _may_be_serving(situation, end)


def _is_blind_to(task: Task) -> bool:
    """A process may sleep while its GPU works. With no wait channel, any may only be napping."""
    inspection = task.inspection
    is_unread = any(gap.source in ("nvidia-smi", "wchan") for gap in inspection.gaps)
    is_unread |= any(gpu.busy_percent is None for gpu in inspection.gpus)
    return is_unread or any(gpu.is_shared for gpu in busy_gpus(inspection))


def _runs_its_own_code(situation: Situation, task: Task) -> bool:
    """It sleeps and wakes in a loop that the user wrote, and what it does there is unseen."""
    return bool(stacks.awake_in_users_code(task)) or situation.graph.waits[task].on is On.SLEEP


def _may_have_handed_work_out(situation: Situation) -> bool:
    """Something that began after the job works in its folder, as a job that it submitted would."""
    workers = {task for move in situation.moves if move.weight for task in move.tasks}
    workers.update(filter(situation.computes, situation.look.tasks))
    look = situation.look
    near = (task for task in workers if f"{task.process.folder}/".startswith(f"{look.folder}/"))
    return any(not task.in_job and task.process.age < look.age for task in near)


def _may_be_serving(situation: Situation, end: End) -> bool:
    """Many servers park their main thread, and leave the clients to another."""
    look, task = situation.look, end.task
    if task is None or end.wait.on not in (On.WAKE_UP, On.HELPERS, On.EXIT):
        return False
    listening = {each.local for each in look.listeners(task)}
    accepted = (each for each in look.sockets(task) if each.local in listening and each.peer)
    if not listening or any(peer.in_job for each in accepted for peer in look.peers(task, each)):
        return False
    stack = stacks.usual_stack(task)
    is_in_own_code = stack is not None and stacks.users_frame(stack) is not None
    if situation.log_that_ends_in(Sign.WAITING):
        return False
    return not is_in_own_code or any(log.announces_a_service for log in situation.own_logs)


def _is_other_side_unseen(situation: Situation, end: End) -> bool:
    look, graph, wait = situation.look, situation.graph, end.wait
    behind = graph.reach(wait.targets)
    if not look.is_complete or any(graph.waits[task].on is On.ELSEWHERE for task in look.own):
        return True
    if any(move.seen.what is Seen.DATED_AHEAD for move in situation.moves):
        return True
    for task in (each for each in behind if not each.in_job):
        if task.process.io is None or graph.waits[task].on in (On.PEER, On.ELSEWHERE):
            return True
        if _nap(situation, task):
            return True
    match wait.on:
        case On.FILE | On.CONTENT:
            # What makes the file may run on another host, unless it was seen to fail.
            return not situation.log_that_ends_in(Sign.CRASH, Sign.ERROR)
        case On.LOCK_FILE:
            file = look.file(end.task.host, wait.thing) if end.task else None
            return file is None or file.age <= look.age
        case On.PIPE_READ if any(graph.waits[each].on is On.UNKNOWN for each in behind):
            return True
        case On.PEER | On.STDIN | On.PIPE_READ | On.PIPE_WRITE:
            return not behind and (wait.seconds or 0) < LONG_SILENCE_SECONDS
        case On.RANKS:
            return not messages_can_be_seen(situation)
    return wait.on in (On.UNSEEN_LOCK, On.HIDDEN_LOCK, On.UNKNOWN, On.SLEEP, On.COMMAND, On.CLIENTS)
