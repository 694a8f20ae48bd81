"""What a process as a whole waits for: the most telling wait among its threads."""

from dataclasses import replace

from bwhy_tools.checks.running.inside import frames, thread_waits
from bwhy_tools.checks.running.inside.polling import find_poll
from bwhy_tools.checks.running.inside.scene import Scene, Task
from bwhy_tools.checks.running.inside.thread_waits import call_of, descriptor_wait, lock_wait
from bwhy_tools.checks.running.inside.waits import On, WaitEdge
from bwhy_tools.node.inspection import Thread

# These start the job's tasks through a daemon, so that the tasks are not their descendants.
_LAUNCHERS = frozenset(
    {"srun", "mpirun", "mpiexec", "mpiexec.hydra", "orterun", "prterun", "blaunch", "pdsh", "ssh"}
)
# These wait in silence while the work is done in another job or on another host.
_DELEGATES = _LAUNCHERS | {"sbatch", "salloc", "bsub", "bwait", "qsub", "lsrun", "nios", "rsh"}
# Their connections lead to the scheduler, or to the job's other tasks.
SCHEDULERS_OWN = _DELEGATES | {"res", "orted", "prted", "hydra_pmi_proxy"}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def wait_of(scene: Scene, task: Task, ranks: list[Task]) -> WaitEdge:
    lead = thread_waits.leading_thread(task)
    if lead and lead.state == lead.first_state == "T":
        return WaitEdge(On.SIGNAL)
    if thread_waits.thread_cycle(task):
        return WaitEdge(On.THREADS)
    for thread in task.process.threads:
        if not task.is_busy and (wait := thread_waits.storage_wait(task, thread)):
            return wait
    if wait := _rank_wait(task, ranks) or _poll_wait(scene, task):
        return wait
    if task.is_busy:
        return WaitEdge(On.NOTHING)
    if wait := lock_wait(scene, task) or _launcher_wait(scene, task):
        return wait
    own = descriptor_wait(scene, task, lead) if lead else None
    if own and (own.is_certain or not task.children):
        return own
    if task.children:
        return _children_wait(task, lead)
    return _sleep(task, lead) or _helpers_wait(scene, task) or WaitEdge(On.UNKNOWN, thread=lead)


def _rank_wait(task: Task, ranks: list[Task]) -> WaitEdge | None:
    stacks = frames.communication_stacks(task) if task in ranks else []
    # Another thread of the rank may compute meanwhile.
    if not stacks or (task.is_busy and task.process.active_threads > 1):
        return None
    others = [rank for rank in ranks if rank is not task]
    awaited = [rank for rank in others if not frames.communication_stacks(rank)] or others
    return WaitEdge(On.RANKS, frames.library_call(stacks[0]), awaited)


def _poll_wait(scene: Scene, task: Task) -> WaitEdge | None:
    poll = find_poll(scene, task)
    if poll is None or (task.is_busy and not poll.source):
        return None
    # A supervisor looks for files too, while its child does the work.
    if not poll.source and any(child.name != "sleep" for child in _foreground(task)):
        return None
    if poll.what == "lock":
        return lock_wait(scene, task, poll.target)
    return WaitEdge(On.POLL, poll.target, poll=poll)


def _launcher_wait(scene: Scene, task: Task) -> WaitEdge | None:
    if task.name not in _DELEGATES or (task.parent and task.parent.name == task.name == "srun"):
        return None
    for socket in scene.sockets(task):
        if socket.state == "connecting":
            return WaitEdge(On.CONNECT, socket.peer, socket=socket)
    launched = [top for top in scene.tops[1:] if top not in task.lineage()]
    # srun starts its threads and its helper process only once it has a step.
    if task.name == "srun" and launched and not task.children and task.process.thread_count < 3:
        return WaitEdge(On.STEP, targets=launched)
    launched = [top for top in launched if top.process.age <= task.process.age + 1]
    children = [child for child in task.children if child.name != task.name]
    if task.name in _LAUNCHERS and (launched or children):
        return WaitEdge(On.LAUNCHED, targets=[*children, *launched], is_certain=False)
    return WaitEdge(On.ELSEWHERE, task.process.command)


def _foreground(task: Task) -> list[Task]:
    if task.process.in_background:
        return task.children
    return [child for child in task.children if not child.process.in_background]


def _children_wait(task: Task, lead: Thread | None) -> WaitEdge:
    call = call_of(task, lead) if lead else None
    if call is None or call.name != "wait":
        return WaitEdge(On.CHILDREN, targets=task.children, thread=lead, is_certain=False)
    named = [child for child in task.children if child.process.pid == call.target]
    awaited = named or (_foreground(task) if task.is_shell else []) or task.children
    return WaitEdge(On.CHILDREN, targets=awaited, thread=lead)


def _sleep(task: Task, thread: Thread | None) -> WaitEdge | None:
    call = call_of(task, thread) if thread else None
    if task.name == "sleep":
        return WaitEdge(On.SLEEP, thread=thread, seconds=_sleep_argument(task.process.command))
    if call and call.name == "sleep":
        return WaitEdge(On.SLEEP, thread=thread, seconds=call.seconds)
    return None


def _sleep_argument(command: str) -> float | None:
    word = command.rpartition(" ")[2]
    try:
        seconds = float(word[:-1]) * _UNITS[word[-1]] if word[-1:] in _UNITS else float(word)
    except ValueError:
        return None
    return seconds if seconds >= 0 else None


def _helpers_wait(scene: Scene, task: Task) -> WaitEdge | None:
    """The main thread says nothing, so look at what the others wait for."""
    for thread in task.process.threads:
        wait = descriptor_wait(scene, task, thread)
        is_outwards = wait and not any(target.in_job for target in wait.targets)
        if wait and (is_outwards or wait.on is On.PIPE_WRITE):
            return replace(wait, is_certain=wait.is_certain and wait.on is not On.PEER)
    for socket in scene.sockets(task):
        # A JVM opens a Unix socket for jcmd, and a rank listens for the other ranks.
        if socket.state == "listening" and ".java_pid" not in socket.local and task.rank is None:
            return WaitEdge(On.CLIENTS, socket.local, socket=socket)
    return None
