"""Who waits for whom, across processes, hosts and jobs, and where each wait ends."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE
from bwhy_tools.checks.inside import stacks
from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.checks.inside.polls import loop_of
from bwhy_tools.checks.inside.process_waits import Ranks, wait_of
from bwhy_tools.checks.inside.waits import On, Wait, descriptor_wait
from bwhy_tools.node import scripts

TURN_SECONDS = 1.0
# These say only that a process has nothing to do. Whoever waits for it is nearer to the cause.
VAGUE = frozenset(
    {On.PIPE_READ, On.WAKE_UP, On.CLIENTS, On.HELPERS, On.SLEEP, On.FOR_EVER, On.UNKNOWN}
)
_MONITORS = frozenset({"tail", "vmstat", "iostat", "mpstat", "sar", "top", "watch", "nvidia-smi"})
_SIZE_VARIABLES = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
# The workers of a pool are started together.
REPLACED_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class End:
    """The last wait on a way down from the job's script. What it names is the thing to look at."""

    task: Task | None  # None stands for the whole job, when none of its processes was seen
    wait: Wait
    # The processes of a cycle, if nothing outside it could end the wait.
    cycle: tuple[Task, ...] = ()

    def but(self, **changes: object) -> "End":
        return replace(self, wait=replace(self.wait, **changes))  # type: ignore[arg-type]


class WaitGraph:
    def __init__(self, look: Look):
        self.look = look
        self.ranks = _find_ranks(look)
        ranks = Ranks.of(self.ranks)
        self.waits = {task: wait_of(look, task, ranks) for task in look.tasks}
        self._ends_below: dict[Task, list[End]] = {}

    def reach(self, starts: Iterable[Task]) -> list[Task]:
        """Return `starts` and all that they wait for, the nearest first."""
        found = list(dict.fromkeys(starts))
        seen = set(found)
        for task in found:
            new = [target for target in self.waits[task].targets if target not in seen]
            seen.update(new)
            found += new
        return found

    @cached_property
    def roots(self) -> list[Task]:
        """`ps` does not show which of several processes is the job's script."""
        return [*self.look.tops[:1], *self.ranks] if self.look.is_full else self.look.tops

    @cached_property
    def path(self) -> list[Task]:
        """The processes that the job's end depends on. A monitor in the background is not one."""
        return self.reach(self.roots)

    @cached_property
    def all_ends(self) -> list[End]:
        found = list(dict.fromkeys(end for root in self.roots for end in self._ends(root)))
        # Seen from `ps`, a `| tee` and a program that waits for input are alike.
        writers = [end for end in found if end.wait.on is not On.STDIN]
        return found if self.look.is_full else writers or found

    @cached_property
    def ends(self) -> list[End]:
        """Never empty. A thing that many wait for is there once. The telling ones come first."""
        found = self.all_ends
        behind = set(self.reach(task for end in found for task in end.wait.targets))
        telling = [end for end in found if end.wait.on not in VAGUE]
        idle = [end for end in found if end.wait.on in VAGUE and end.task not in behind]
        once: dict[object, End] = {}
        for end in (*telling, *idle):
            on, thing = end.wait.on, end.wait.thing
            once.setdefault(on if on is On.RANKS else (on, thing or end.task), end)
        return list(once.values()) or found[:1] or [End(None, Wait(On.UNKNOWN))]

    @cached_property
    def has_all_ranks(self) -> bool:
        """True also if some may be on a host that was not seen."""
        size = max((world_size(rank)[1] for rank in self.ranks), default=0)
        return size <= len(self.ranks) or not self.look.is_complete

    def is_polling(self, task: Task) -> bool:
        """True for a poller, and for the commands with which it looks and sleeps."""
        for each in task.lineage():
            if self.waits[each].is_polled:
                return True
            # The poller may have started this one before its loop, to make what it waits for.
            parent = each.parent
            if each.process.in_background and not (parent and parent.process.in_background):
                return False
        return False

    def is_housekeeping(self, task: Task) -> bool:
        """A monitor, a server, or what was left in the background, writes whatever happens."""
        return task.name in _MONITORS or self._is_a_server(task) or task in self._left_behind

    @cached_property
    def _left_behind(self) -> set[Task]:
        waits = (end.wait for end in self.all_ends if end.wait.on is On.BACKGROUND)
        return set(self.reach(task for wait in waits for task in wait.targets))

    def _is_a_server(self, task: Task) -> bool:
        """True also for its helpers, such as a database's writers."""
        # A worker listens for its tasks, and runs them in other threads.
        if any(thread.tid != task.process.pid for thread in stacks.awake_in_users_code(task)):
            return False
        waits = ((each, self.waits[each]) for each in task.lineage())
        return any(wait.on is On.CLIENTS or self._serving(each, wait) for each, wait in waits)

    def _serving(self, task: Task, wait: Wait) -> Wait | None:
        """Find a server that has workers: it listens itself, or they share its socket."""
        if wait.on is not On.HELPERS or wait.thread is None or not self.look.listeners(task):
            return None
        addresses = [each.local for each in self.look.listeners(task)]
        waits = [descriptor_wait(self.look, task, wait.thread), *map(self.waits.get, wait.targets)]
        return next((w for w in waits if w and w.on is On.CLIENTS and w.thing in addresses), None)

    def _ends(self, task: Task) -> list[End]:
        if task not in self._ends_below:
            self._ends_below[task] = []  # in a cycle, the way back to it leads nowhere
            self._ends_below[task] = self._find_ends(task)
        return self._ends_below[task]

    def _find_ends(self, task: Task) -> list[End]:
        wait = self.waits[task]
        if left := self._left_running(task, wait):
            return [End(task, left)]
        below = [end for target in wait.targets if target.in_job for end in self._ends(target)]
        is_stage = wait.on in (On.PIPE_READ, On.STDIN) and any(
            target in self.path and target not in task.lineage() and task not in target.lineage()
            for target in wait.targets
        )
        # These only pass the wait on: a shell, a launcher, or a later stage of a pipeline.
        # To `ps`, what a parent's threads wait for is unseen.
        is_plain = wait.on in (On.CHILDREN, On.LAUNCHED) or (below and not self.look.is_full)
        if is_plain or (is_stage and below):
            return below
        telling = [end for end in below if end.wait.on not in VAGUE]
        telling = telling or [end for end in below if _is_stuck_in_a_task(end)]
        return telling or [self._end_at(task, wait)]

    def _end_at(self, task: Task, wait: Wait) -> End:
        if wait.on is On.RANKS:
            return End(task, self._absent_ranks(task) or wait)
        if wait.on is On.HELPERS:
            return End(task, self._serving(task, wait) or self._pool_wait(task, wait) or wait)
        ahead = self.reach(wait.targets)
        if task not in ahead or not all(self.waits[each].targets for each in ahead):
            return End(task, wait)
        # Two that take turns are each caught waiting for the other, and both keep waking.
        threads = (self.waits[each].thread for each in ahead)
        if all(thread and thread.wakeups for thread in threads):
            return End(task, wait)
        # Where the kernel counts no wake-ups, fresh data on their connection shows the same.
        if wait.on is On.PEER and wait.seconds is not None and wait.seconds < TURN_SECONDS:
            return End(task, wait)
        # Another thread, or a timer, could break the cycle.
        is_closed = all(
            self.waits[each].is_certain and not self.waits[each].is_polled for each in ahead
        )
        is_proven = is_closed and all(each.process.thread_count == 1 for each in ahead)
        certainty = CONFIRMED if is_proven else LIKELY if is_closed else POSSIBLE
        return End(task, replace(wait, certainty=certainty), tuple(ahead))

    def _absent_ranks(self, task: Task) -> Wait | None:
        if self.has_all_ranks:
            return None
        name, _ = world_size(task)
        # Outside MPI, the other ranks may belong to a job that has yet to start.
        return Wait(On.ABSENT_RANKS, certainty=POSSIBLE if name == "WORLD_SIZE" else LIKELY)

    def _pool_wait(self, parent: Task, wait: Wait) -> Wait | None:
        """A pool replaces a worker that dies, but never hands out its task again."""
        workers = [child for child in parent.children if _awaits_a_task(child)]
        commands = [child.process.command for child in parent.children]
        if not workers or len(workers) < commands.count(workers[0].process.command):
            return None
        ages = [worker.process.age for worker in workers]
        gap = max(ages) - min(ages)
        certainty = LIKELY if gap >= REPLACED_SECONDS else POSSIBLE
        return Wait(On.POOL, targets=workers, thread=wait.thread, certainty=certainty, seconds=gap)

    def _left_running(self, task: Task, wait: Wait) -> Wait | None:
        """Find a wait for something that was left in the background, and will never end."""
        if not wait.targets or not self.look.is_full:
            return None
        main, script = self.look.tops[0], task.process.script
        if wait.on in (On.PIPE_READ, On.STDIN) and main in task.lineage():
            # The command that was to write has ended, and a daemon that it started has its output.
            is_left = all(_has_detached(each, main) for each in wait.targets)
            return replace(wait, on=On.HELD_PIPE) if is_left else None
        # `server & wait` is how a job that is meant to serve is written.
        if wait.on is not On.CHILDREN or not scripts.waits_after_its_work(
            script, len(wait.targets)
        ):
            return None
        leaves = [each for each in self.reach(wait.targets) if not self.waits[each].targets]
        if not leaves or not all(self._never_ends(each, script) for each in leaves):
            return None
        return replace(wait, on=On.BACKGROUND)

    def _never_ends(self, task: Task, script: str) -> bool:
        if self.waits[task].on in (On.CLIENTS, On.FOR_EVER) or task.name in _MONITORS:
            return True
        loop = loop_of(task.parent) if task.parent else None
        script += task.parent.process.script if task.parent else ""
        is_endless = loop.is_endless if loop else scripts.has_endless_background_loop(script)
        return task.name == "sleep" and is_endless


def world_size(rank: Task) -> tuple[str, int]:
    variables = rank.process.variables
    names = [name for name in _SIZE_VARIABLES if variables.get(name, "").isdecimal()]
    return (names[0], int(variables[names[0]])) if names else ("", 0)


def _has_detached(task: Task, main: Task) -> bool:
    """A daemon that has cleared its environment is known by having no parent, and by its age."""
    if task.in_job:
        return main not in task.lineage()
    is_younger = task.process.age < main.process.age and task.process.parent != main.process.parent
    return is_younger and task.parent is None and task.process.uid == main.process.uid


def _is_stuck_in_a_task(end: End) -> bool:
    """An idle worker sleeps in its library. One that sleeps in the user's code had work to do."""
    stack = stacks.usual_stack(end.task) if end.task else None
    if stack is None or end.wait.on is not On.WAKE_UP or not end.wait.is_certain:
        return False
    return stack.language == "python" and any(map(stacks.is_users, stack.frames[:1]))


def _awaits_a_task(worker: Task) -> bool:
    stack = stacks.usual_stack(worker)
    for frame in stack.frames if stack else ():
        if "multiprocessing/" not in frame.file:
            return False
        if frame.function == "worker":
            return True
    return False


def _find_ranks(look: Look) -> list[Task]:
    """Return one process for each rank. Its wrappers and its children have its number too."""
    numbered = [task for task in look.own if task.rank is not None and not task.is_shell]
    numbered.sort(
        key=lambda task: (
            not stacks.communication_stacks(task),
            not task.is_busy,
            -task.process.age,
        )
    )
    ranks: dict[str, Task] = {}
    for task in numbered:
        ranks.setdefault(task.rank or "", task)
    return [ranks[number] for number in sorted(ranks, key=lambda number: number.zfill(12))]
