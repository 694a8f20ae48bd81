"""What a process as a whole waits for: the most telling wait among its threads."""

import math
from dataclasses import replace
from typing import NamedTuple

from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE
from bwhy_tools.checks.inside import stacks, waits
from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.checks.inside.polls import poll_wait
from bwhy_tools.checks.inside.waits import On, Wait, call_of, descriptor_wait
from bwhy_tools.node.inspected_process import Stack, Thread

# These start the job's tasks through a daemon, so that the tasks are not their descendants.
_LAUNCHERS = frozenset(
    {"srun", "mpirun", "mpiexec", "mpiexec.hydra", "orterun", "prterun", "blaunch", "pdsh", "ssh"}
)
# These wait in silence while the work is done in another job or on another host.
_DELEGATES = _LAUNCHERS | {"sbatch", "salloc", "bsub", "bwait", "qsub", "lsrun", "nios", "rsh"}
# Their connections lead to the scheduler, or to the job's other tasks.
SCHEDULERS_OWN = _DELEGATES | {"res", "orted", "prted", "hydra_pmi_proxy"}
# A loop that runs one of these waits for another job.
QUERIES = ("squeue", "sacct", "scontrol", "bjobs", "qstat")
_NAME_LOOK_UPS = ("getaddrinfo", "gethostby", "getfqdn", "getnameinfo")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
A_DAY = 86_400.0


class Ranks(NamedTuple):
    communicating: dict[Task, list[Stack]]
    # In their own code, and so those that the others wait for.
    elsewhere: list[Task]

    @classmethod
    def of(cls, ranks: list[Task]) -> "Ranks":
        found = {rank: each for rank in ranks if (each := stacks.communication_stacks(rank))}
        return cls(found, [rank for rank in ranks if rank not in found])


def wait_of(look: Look, task: Task, ranks: Ranks) -> Wait:
    wait = _stuck_threads(task) or _rank_wait(task, ranks)
    # A loop whose test hangs on storage is not waiting for what it tests.
    may_poll = task.name not in SCHEDULERS_OWN and not _test_hangs(task)
    wait = wait or (poll_wait(look, task) if may_poll else None)
    wait = wait or (Wait(On.CPU) if task.is_busy else _wait_while_idle(look, task))
    # A program that has its license keeps that socket too, and a thread that listens on it.
    if wait.on in (On.CONNECT, On.SERVICE, On.PEER) and look.is_license_server(wait.thing):
        return replace(wait, on=On.LICENSE) if wait.is_certain else Wait(On.UNKNOWN)
    return wait


def _test_hangs(task: Task) -> bool:
    tests = (child for child in task.children if not child.process.in_background)
    return any(waits.storage_wait(t, thread) for t in tests for thread in t.process.threads[:1])


def _wait_while_idle(look: Look, task: Task) -> Wait:
    lead = waits.leading_thread(task)
    if wait := waits.lock_wait(look, task) or _launcher_wait(look, task) or _exit_wait(task):
        return wait
    if lead is None:
        return Wait(On.UNKNOWN)
    if stacks.is_in(stacks.usual_stack(task), *_NAME_LOOK_UPS):
        return Wait(On.NAME, thread=lead)
    own = descriptor_wait(look, task, lead)
    if own and (own.is_certain or not task.children):
        return _window_wait(look, task, own) or own
    if task.children:
        return _children_wait(task, lead)
    if task.process.io is None:
        return waits.channel_wait(lead)
    if wait := _window_wait(look, task, None) or _sleep(look, task, lead):
        return wait
    return _other_threads_wait(look, task) or _wake_up(task, lead)


def _stuck_threads(task: Task) -> Wait | None:
    lead = waits.leading_thread(task)
    if waits.is_frozen(task):
        return Wait(On.FROZEN, certainty=CONFIRMED if task.process.is_frozen else LIKELY)
    if lead and lead.state == "T" and lead.first_state in ("T", ""):
        return Wait(On.SIGNAL, certainty=LIKELY if task.inspection.is_sparse else CONFIRMED)
    if ring := thread_ring(task):
        # A JVM's dump is one moment, and a lock that it shows may have a timeout.
        is_timed = any(stacks.is_in(each, ".tryLock") for each in task.process.stacks)
        return Wait(On.THREADS, certainty=POSSIBLE if is_timed else CONFIRMED, thread=ring[0])
    if not task.is_busy and (blocked := threads_at_monitors(task)):
        return Wait(On.THREADS, thread=blocked[0])
    found = (waits.storage_wait(task, thread) for thread in task.process.threads)
    return None if task.is_busy else next(filter(None, found), None)


def thread_ring(task: Task) -> list[Thread]:
    """Return the threads of a ring in which each waits for what the next one holds."""
    owners = {
        thread.tid: owner
        for thread in task.process.threads
        # A mutex is read while the process runs, so only a thread that never woke is trusted.
        if (owner := waits.awaited_thread(thread)) and waits.never_woke(thread)
        if thread.call and not thread.call.timed
    }
    owners |= {s.tid: s.blocked_by for s in task.process.stacks if s.tid and s.blocked_by}
    for start in owners:
        ring = [start]
        while (owner := owners.get(ring[-1])) and owner not in ring:
            ring.append(owner)
        if owner == start:
            return [task.threads.get(tid, Thread(tid=tid)) for tid in ring]
    return []


def threads_at_monitors(task: Task) -> list[Thread]:
    """Return a JVM's threads that wait to enter a monitor, if no other thread could hold it."""
    tids = {each.tid for each in task.process.stacks if stacks.is_in(each, "ObjectMonitor::enter")}
    blocked = [thread for thread in task.own_threads if thread.tid in tids]
    others = (thread for thread in task.own_threads if thread.tid not in tids)
    return blocked if len(blocked) > 1 and all(map(sleeps_for_good, others)) else []


def sleeps_for_good(thread: Thread) -> bool:
    call = thread.call
    is_locked = call is not None and call.name in ("futex", "mutex", "join", "semaphore", "signal")
    return is_locked and call is not None and not call.timed and not thread.cpu


def _rank_wait(task: Task, ranks: Ranks) -> Wait | None:
    found = ranks.communicating.get(task)
    # Another thread of the rank may compute meanwhile.
    if not found or (task.is_busy and task.process.active_threads > 1):
        return None
    return Wait(On.RANKS, "".join(stacks.library_calls(found[0])[:1]), ranks.elsewhere)


def _launcher_wait(look: Look, task: Task) -> Wait | None:
    is_helper = task.parent and task.parent.name == task.name == "srun"
    if task.name not in _DELEGATES or is_helper or not look.is_full:
        return None
    for socket in look.sockets(task):
        if socket.state == "connecting":
            return Wait(On.CONNECT, socket.peer, socket=socket)
    launched = [top for top in look.tops[1:] if top not in task.lineage()]
    # srun starts its threads and its helper process only once it has a step.
    if task.name == "srun" and launched and not task.children and task.process.thread_count < 3:
        return Wait(On.STEP, targets=launched, seconds=task.process.age)
    launched = [top for top in launched if top.process.age <= task.process.age + 1]
    children = [child for child in task.children if child.name != task.name]
    if task.name in _LAUNCHERS and (launched or children):
        return Wait(On.LAUNCHED, targets=[*children, *launched], certainty=POSSIBLE)
    lead = waits.leading_thread(task)
    asks = descriptor_wait(look, task, lead) if lead else None
    return asks if asks and asks.on is On.TERMINAL else Wait(On.ELSEWHERE, task.process.command)


def _exit_wait(task: Task) -> Wait | None:
    if task.children or not any(map(stacks.is_shutdown, task.process.stacks)):
        return None
    # A thread with a timer may be the one that does the work, now and then.
    threads = lingering_threads(task)
    is_for_good = threads and all(map(sleeps_for_good, threads))
    return Wait(On.EXIT, certainty=LIKELY if is_for_good else POSSIBLE)


def lingering_threads(task: Task) -> list[Thread]:
    """Return those that keep a process alive after its main thread has finished."""
    over = {each.tid for each in task.process.stacks if stacks.is_shutdown(each) or each.is_daemon}
    named = {each.tid for each in task.process.stacks if each.frames} - over
    return [thread for thread in task.own_threads if thread.tid in named]


def _children_wait(task: Task, lead: Thread) -> Wait:
    call = call_of(task, lead)
    # csh waits for a child's signal. Of another user's process nothing else can be known.
    only_waits = call.name in ("wait", "signal") or task.process.io is None
    if not (only_waits or task.is_shell or task.name in SCHEDULERS_OWN):
        return Wait(On.HELPERS, targets=task.children, thread=lead, certainty=POSSIBLE)
    named = [child for child in task.children if child.process.pid == call.target]
    foreground = [child for child in task.children if not child.process.in_background]
    if not task.is_shell or task.process.in_background:
        foreground = []
    return Wait(On.CHILDREN, targets=named or foreground or task.children, thread=lead)


def _window_wait(look: Look, task: Task, own: Wait | None) -> Wait | None:
    addresses = (look.address_of(task, each) for each in look.sockets(task))
    display = next((each for each in addresses if "/.X11-unix/" in each), None)
    if display is None or (own and own.thing != display):
        return None
    is_in_its_loop = stacks.is_in(stacks.usual_stack(task), "mainloop", "exec", "DoOneEvent")
    number = display.rpartition("/X")[2]
    return Wait(On.WINDOW, f":{number}", certainty=LIKELY if is_in_its_loop else POSSIBLE)


def _sleep(look: Look, task: Task, thread: Thread) -> Wait | None:
    call = call_of(task, thread)
    is_java_sleep = task.is_java and stacks.is_in(stacks.usual_stack(task), "JVM_Sleep", ".sleep")
    if task.name != "sleep" and call.name != "sleep" and not is_java_sleep:
        return None
    seconds = thread.longest_timer or call.seconds
    if task.name == "sleep":
        seconds = _sleep_argument(task.process.command)
    is_endless = (seconds or 0) > (look.job.run_limit_seconds or A_DAY)
    return Wait(On.FOR_EVER if is_endless else On.SLEEP, thread=thread, seconds=seconds)


def _sleep_argument(command: str) -> float | None:
    word = command.rpartition(" ")[2]
    try:
        seconds = float(word[:-1]) * _UNITS[word[-1]] if word[-1:] in _UNITS else float(word)
    except ValueError:
        return None
    return None if math.isnan(seconds) or seconds < 0 else seconds


def _other_threads_wait(look: Look, task: Task) -> Wait | None:
    """The main thread says nothing, so look at what the others wait for."""
    for thread in task.own_threads:
        wait = descriptor_wait(look, task, thread)
        if wait is None or wait.on is On.CLIENTS:
            continue
        if wait.on is On.PIPE_WRITE or not any(target.in_job for target in wait.targets):
            return replace(wait, certainty=POSSIBLE) if wait.on is On.PEER else wait
    return None


def _wake_up(task: Task, lead: Thread) -> Wait:
    """It waits on a lock, a queue or a condition. The kernel cannot say who would release it."""
    if not sleeps_for_good(lead):
        return Wait(On.UNKNOWN, thread=lead)
    assert lead.call is not None
    # A semaphore with a name outlives the process that took it.
    if "/sem." in lead.call.path and not lead.call.path.endswith("(deleted)"):
        return Wait(On.SEMAPHORE, lead.call.path, thread=lead)
    if all(map(sleeps_for_good, task.own_threads)):
        is_shared = lead.call.name in ("semaphore", "signal")
        return Wait(On.WAKE_UP, thread=lead, certainty=POSSIBLE if is_shared else LIKELY)
    # An event loop that has set itself a timer will do something when that is due.
    loops = {each.tid for each in task.process.stacks if stacks.is_in(each, "._run_once")}
    if any(each.call and each.call.timed for each in task.own_threads if each.tid in loops):
        return Wait(On.UNKNOWN, thread=lead)
    # Without stacks, a runtime's own timers cannot be told from those of the program.
    on = On.WAKE_UP if stacks.in_users_code(task) else On.UNKNOWN
    return Wait(on, thread=lead, certainty=POSSIBLE)
