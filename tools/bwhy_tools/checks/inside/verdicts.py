"""From each end of a wait, the logs and its liveness to what is said of it."""

from collections.abc import Iterator
from typing import NamedTuple

from bwhy_tools.base.wording import duration, first_few
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE
from bwhy_tools.checks.inside import liveness, mounts, observations, polls, process_waits
from bwhy_tools.checks.inside.graph import VAGUE, End, world_size
from bwhy_tools.checks.inside.kinds import WHEN_STILL, Verdict
from bwhy_tools.checks.inside.liveness import Doubt, Judgement, Liveness
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.seen import Observation, Seen, seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.inside.wording import quote, waits_for, who, whose
from bwhy_tools.checks.readings import WORKED_ON_CORES
from bwhy_tools.facts.kinds import Kind
from bwhy_tools.logs.signs import Sign, path_in, says

MAX_ENDS = 8
# What a log can say that a job waits for, where the kernel says little.
_TOLD = {
    Sign.STORAGE: On.STORAGE,
    Sign.CONNECTION: On.SERVICE,
    Sign.NO_STEP: On.STEP,
    Sign.LOCK: On.UNSEEN_LOCK,
}
_FOR_A_FILE = (On.FILE, On.CONTENT, On.LOCK_FILE)
# An error before one of these is not what keeps the job from going on.
_OUTRANK_AN_ERROR = (On.PROMPT, On.PERSON, On.SIGNAL, On.FROZEN, On.STORAGE, On.LICENSE)


class Judged(NamedTuple):
    end: End
    judgement: Judgement


def judge_ends(situation: Situation) -> list[Judged]:
    ends = [_as_the_logs_tell(situation, end) for end in situation.graph.ends[:MAX_ENDS]]
    return [Judged(end, liveness.judge(situation, end)) for end in ends]


def _as_the_logs_tell(situation: Situation, end: End) -> End:
    """Kernel and log together prove a wait. Where the kernel says little, a log names it."""
    wait, look, readings = end.wait, situation.look, situation.readings
    if wait.on in (On.STDIN, On.TERMINAL):
        return _wait_for_input(situation, end)
    if end.task and wait.on is On.STORAGE:
        is_proven = wait.is_certain and mounts.dead_ones(end.task, only_its_own=True)
        return end.but(certainty=CONFIRMED) if is_proven else end
    # That a file was not found there says nothing of the file.
    if end.task and wait.on in _FOR_A_FILE and mounts.is_on_a_silent_mount(end.task, wait.thing):
        return end.but(on=On.STORAGE if mounts.dead_ones(end.task) else On.UNKNOWN)
    is_vague = (
        wait.on in VAGUE or wait.on is On.COMMAND or (wait.on is On.PEER and not look.is_full)
    )
    if not is_vague or end.cycle:
        return end
    if situation.log_that_ends_in(Sign.PROMPT) and wait.on is not On.PEER:
        return end.but(on=On.PERSON if readings.job.interactive else On.PROMPT, certainty=LIKELY)
    for sign, on in _TOLD.items():
        log = situation.log_that_ends_in(sign)
        # An error that was given once and ended the program is no wait.
        if log and (log.signs[sign].repeats > 1 or Sign.CRASH not in log.signs):
            thing = path_in(log.signs[sign].line) if sign is Sign.LOCK else ""
            return end.but(on=on, thing=thing, certainty=LIKELY, seconds=None)
    if readings.hung_paths and not look.is_full:
        return end.but(on=On.STORAGE, certainty=POSSIBLE)
    is_delegating = any(
        each.command in process_waits.QUERIES for x in look.inspections for each in x.passing
    )
    if complaints := [log.complaint for log in situation.own_logs if log.complaint]:
        is_driver = is_delegating or any(word in wait.thing for word in process_waits.QUERIES)
        # With no process seen, its retries may stand between pieces of work that it does not log.
        if not look.own:
            return end
        if not look.is_full and says(complaints[0], Sign.WAITING):
            return end.but(on=On.SERVICE, thing="", certainty=POSSIBLE)
        return end if is_driver else end.but(on=On.RETRY, thing=complaints[0], is_polled=True)
    is_done = any(log.ends_in_done for log in situation.main_logs[:1])
    if is_done and look.is_full and wait.on not in (On.SLEEP, On.COMMAND):
        return end.but(on=On.FINISHED)
    return end


def _wait_for_input(situation: Situation, end: End) -> End:
    wait, readings = end.wait, situation.readings
    has_prompt = any(log.prompt for log in situation.own_logs)
    # Under a terminal, a wait on a socket looks the same as a wait for a key.
    if readings.job.interactive and not has_prompt and situation.may_be_queued:
        return end.but(on=On.UNKNOWN)
    is_proven = has_prompt and (not situation.look.is_full or (end.cycle and wait.is_certain))
    certainty = CONFIRMED if is_proven else LIKELY if has_prompt else wait.certainty.at_most(LIKELY)
    has_a_person = readings.job.interactive or (wait.on is On.TERMINAL and not readings.job.queue)
    if has_a_person and not any(each.in_job for each in wait.targets):
        # With no log of the session, the last key may have been pressed a moment ago.
        is_unseen = situation.look.is_full and not situation.own_logs
        return end.but(on=On.PERSON, certainty=POSSIBLE if is_unseen else certainty)
    return end.but(on=On.PROMPT if has_prompt else wait.on, certainty=certainty)


def fault_of(situation: Situation, judged: Judged) -> Verdict | None:
    end, judgement = judged
    if judgement.in_vain:
        return judgement.in_vain
    row = WHEN_STILL.get(end.wait.on)
    if row is None or not (judgement.liveness is Liveness.STILL or judgement.doubt is Doubt.UNSEEN):
        return None
    confidence = POSSIBLE if judgement.doubt else end.wait.certainty.at_most(row.most)
    # To `ps` the other side of a pipe is unseen, and a full one has long meant a deadlock.
    is_cycle = end.cycle or (not situation.look.is_full and end.wait.on is not On.STDIN)
    kind = (row.in_a_cycle if is_cycle else None) or row.kind
    if kind is Kind.THREAD_CYCLE and end.task and len(process_waits.thread_ring(end.task)) == 1:
        kind = Kind.OWN_LOCK
    return Verdict(kind, confidence, list(_proofs(situation, end)), _values(situation, end))


def crash_behind(situation: Situation, judged: Judged) -> Verdict | None:
    """An uncaught error followed by silence is the cause, and the wait only follows from it."""
    end, judgement = judged
    is_over = judgement.liveness is not Liveness.MOVING and not judgement.in_vain
    is_early = situation.look.is_full and situation.quiet_seconds < situation.readings.patience / 2
    if (
        not is_over
        or is_early
        or end.wait.on in _OUTRANK_AN_ERROR
        or end.wait.certainty is CONFIRMED
    ):
        return None
    # A server logs the error of one request, and goes on to the next.
    if end.wait.on is On.CLIENTS and any(log.has_announced for log in situation.logs):
        return None
    is_idle = situation.look.is_complete or situation.idle
    log = situation.log_that_ends_in(Sign.CRASH, Sign.NO_MEMORY)
    # An error that is retried is the wait's own, and the wait names it better.
    if log and end.wait.on is On.SERVICE and Sign.CONNECTION in log.signs:
        return None
    is_sure = (
        log is not None and log.is_jobs and is_idle and judgement.doubt in (None, Doubt.UNSEEN)
    )
    # After an error that was handled, a program may go on to serve, or to a long request.
    is_sure &= end.wait.on is not On.CLIENTS and not (end.wait.on is On.PEER and judgement.doubt)
    dead = list(observations.dead_children(situation.look))
    if log is None and is_idle and end.wait.on in VAGUE:
        log = situation.log_that_ends_in(Sign.ERROR)
        is_sure = bool(log and dead)
        if log is None and not dead:
            return None
    elif log is None:
        return None
    if log and not situation.look.own and _may_go_on_after(situation, log):
        return None
    proofs = [*observations.errors(filter(None, [log]), are_recent=True), *dead]
    wait = waits_for(situation.look, end.task, end.wait)
    values = {"who": who(end.task), "wait": wait, "log": quote(log.name) if log else None}
    return Verdict(Kind.CRASHED, LIKELY if is_sure else POSSIBLE, proofs, values)


def _may_go_on_after(situation: Situation, log: JobLog) -> bool:
    """With no process seen, only its silence and its CPU time can say that an error was its end."""
    readings = situation.readings
    is_fresh = log.age is not None and log.age < readings.patience / 2
    has_been_busy = not situation.idle and (readings.job.idle_factor or 0) >= WORKED_ON_CORES
    return (not situation.idle and readings.has_computed_since(log.reading)) or (
        is_fresh and (has_been_busy or bool(log.repeated))
    )


def _values(situation: Situation, end: End) -> dict[str, object]:
    look, task, wait = situation.look, end.task, end.wait
    other = next(iter(wait.targets), None)
    # What was left running is the subject, and not who waits for it.
    subject = other if wait.on in (On.BACKGROUND, On.HELD_PIPE) else task
    thing = quote(look.short_path(wait.thing)) or None
    mount = next(iter(mounts.dead_ones(task)), None) if task and wait.on is On.STORAGE else None
    threads = []
    if task and wait.on in (On.THREADS, On.EXIT):
        threads = process_waits.thread_ring(task) or process_waits.threads_at_monitors(task)
        threads = threads or process_waits.lingering_threads(task)
    names = {each.tid: each.thread for each in task.process.stacks} if task else {}
    return {
        "who": who(subject),
        "pid": subject.process.pid if subject else None,
        "host": subject.host if subject else next(iter(look.job.hosts), None),
        "path": thing,
        "peer": thing,
        "mount": mount and quote(mount),
        "server": mounts.server_of(task, mount) if task and mount else None,
        "holder_pid": wait.hidden_pid,
        "holder": whose(look, other, situation.readings.asker) if other else None,
        "reader": who(task if wait.on is On.HELD_PIPE else other),
        "time": duration(situation.quiet_seconds if wait.seconds is None else wait.seconds),
        "threads": first_few([names.get(each.tid) or str(each.tid) for each in threads], 4),
        "count": len(situation.graph.ranks),
        "size": world_size(task)[1] if task else None,
    }


def _proofs(situation: Situation, end: End) -> Iterator[Observation]:
    """Yield what is particular to this wait. What was seen of any end follows it."""
    look, task, wait = situation.look, end.task, end.wait
    for log in situation.own_logs if wait.on in (On.PROMPT, On.PERSON) else ():
        if log.prompt:
            yield seen(Seen.PROMPT, log, lines=observations.joined(log.lines[-4:]))
    if task is None or not look.is_full:
        return
    match wait.on:
        case On.STORAGE:
            if wait.thread:
                state, channel = wait.thread.state, wait.thread.channel or None
                yield seen(Seen.IN_KERNEL, task, state=state, channel=channel)
            yield from mounts.proofs(task)
        case On.FROZEN:
            yield seen(Seen.FROZEN, task)
        case On.CONNECT if wait.socket:
            yield seen(Seen.SYN_SENT, task, peer=wait.thing, retries=wait.socket.retries)
        case On.LOCK if not end.cycle:
            holder = wait.targets[0]
            yield observations.command(holder)
            yield seen(Seen.IDLE, holder, age=duration(holder.process.age))
        case On.FILE | On.CONTENT:
            yield seen(Seen.NO_PRODUCER, task)
        case On.LOCK_FILE if file := look.file(task.host, wait.thing):
            path, age = quote(look.short_path(file.path)), duration(file.age)
            yield seen(Seen.LOCK_FILE, task, path=path, age=age, host=task.host)
        case On.RANKS:
            is_seen = liveness.messages_can_be_seen(situation)
            yield seen(Seen.NO_MESSAGES if is_seen else Seen.MESSAGES_UNSEEN, task)
            yield from (
                each for rank in situation.graph.ranks for each in observations.standing(rank)
            )
            yield from [seen(Seen.SPINS, task, cores=task.cores)] * task.is_busy
        case On.ABSENT_RANKS:
            variable, size = world_size(task)
            yield seen(
                Seen.WORLD, task, variable=variable, size=size, count=len(situation.graph.ranks)
            )
            if port := task.process.variables.get("MASTER_PORT"):
                yield seen(Seen.MEETING_PORT, task, port=port)
        case On.POOL:
            yield seen(Seen.WORKERS_IDLE, task, count=len(wait.targets))
            if wait.is_certain:
                yield seen(Seen.WORKER_REPLACED, task, time=f"{wait.seconds:.1f}")
        case On.WAKE_UP | On.HELPERS:
            yield seen(Seen.ASLEEP, task, time=duration(situation.quiet_seconds))
            if wait.on is On.WAKE_UP and task.parent and task.is_a_fork:
                yield seen(Seen.FORKED, task, parent=task.parent.process.pid)
        case On.BACKGROUND | On.HELD_PIPE | On.STEP:
            leaves = [each for each in situation.graph.reach(wait.targets) if not each.children]
            yield from map(observations.command, [*wait.targets[:1], *leaves[:1]])
        case On.FINISHED:
            yield from observations.last_words(situation.main_logs[:1])
            yield from observations.sockets(look, task)


def health(situation: Situation, ends: list[Judged]) -> Verdict:
    """Say what to make of a job in which no fault was found."""
    look = situation.look
    for end, judgement in ends:
        if judgement.others and not situation.work and not situation.computing:
            values = {"who": who(end.task), "wait": waits_for(look, end.task, end.wait)}
            return Verdict(Kind.TURN, LIKELY, judgement.others[:3], values)
    if situation.work:
        proofs = [move.seen for move in situation.work[:3]]
        return Verdict(Kind.MOVING, LIKELY if _surely_moves(situation) else POSSIBLE, proofs, {})
    if liveness.is_computing(situation):
        task = next(iter(situation.computing), None)
        return Verdict(Kind.COMPUTING, POSSIBLE, [], {"who": who(task)})
    end = ends[0].end
    values = {"who": who(end.task), "wait": waits_for(look, end.task, end.wait)}
    if all(_is_serving(situation, each.end) for each in ends):
        return Verdict(Kind.SERVING, LIKELY, [], values | {"address": end.wait.thing})
    if all(_is_a_planned_pause(situation, each.end) for each in ends):
        return Verdict(Kind.WAITING, POSSIBLE, [], values)
    return Verdict(Kind.IDLE, POSSIBLE, [], values)


def _surely_moves(situation: Situation) -> bool:
    work, is_computing = situation.work, liveness.is_computing(situation)
    if not situation.look.own and not is_computing:
        return False
    plain = [move for move in work if not move.is_unread and not move.seen.is_of_a_log]
    if any(move.is_unread for move in work) and not plain:
        return False
    return is_computing or not all(move.is_past for move in work)


def _is_serving(situation: Situation, end: End) -> bool:
    """One that says it waits, as for a debugger or for its workers, may not be meant to serve."""
    has_trouble = situation.log_that_ends_in(Sign.CRASH, Sign.WAITING)
    # A program that listens for its own workers has been telling of other things.
    is_unannounced = situation.own_logs and not any(log.has_announced for log in situation.logs)
    is_listening = end.wait.on is On.CLIENTS and situation.look.is_complete
    return is_listening and not has_trouble and not is_unannounced


def _is_a_planned_pause(situation: Situation, end: End) -> bool:
    """A script's `sleep` that is in no loop comes to its end, and the script goes on."""
    shell = end.task.parent if end.task and end.task.name == "sleep" else None
    if end.wait.on is not On.SLEEP or shell is None or not shell.process.script:
        return False
    return polls.ends_in_a_sleep(shell) and not situation.log_that_ends_in(Sign.CRASH, Sign.ERROR)
