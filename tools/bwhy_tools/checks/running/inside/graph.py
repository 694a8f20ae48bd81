"""Who waits for whom, across processes, hosts and jobs."""

from collections.abc import Iterable
from functools import cached_property

from bwhy_tools.checks.running.inside import frames
from bwhy_tools.checks.running.inside.process_waits import wait_of
from bwhy_tools.checks.running.inside.scene import Scene, Task
from bwhy_tools.checks.running.inside.waits import On, WaitEdge


class Graph:
    def __init__(self, scene: Scene):
        self.scene = scene
        self.ranks = _find_ranks(scene)
        self.waits: dict[Task, WaitEdge] = {
            task: wait_of(scene, task, self.ranks) for task in scene.tasks
        }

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
    def path(self) -> list[Task]:
        """The processes that the job's end depends on. A monitor in the background is not one."""
        return self.reach([*self.scene.tops[:1], *self.ranks])

    def waiting_on(self, *things: On) -> list[Task]:
        return [task for task in self.path if task.in_job and self.waits[task].on in things]

    def ring(self, task: Task) -> list[Task]:
        """Return all that `task` waits for, if each of them in turn waits only within that set."""
        ahead = self.reach(self.waits[task].targets)
        is_closed = all(self.waits[each].targets for each in ahead)
        return ahead if task in ahead and is_closed else []

    def is_polling(self, task: Task) -> bool:
        """True for a poller, and for the commands with which it looks and sleeps."""
        for each in task.lineage():
            wait = self.waits[each]
            if wait.on is On.POLL or (wait.on is On.LOCK and not wait.is_certain):
                return True
            # The poller may have started this one before its loop, to make what it waits for.
            if each.process.in_background and not (
                each.parent and each.parent.process.in_background
            ):
                return False
        return False


def _find_ranks(scene: Scene) -> list[Task]:
    """Return one process for each rank. Its wrappers and its children have its number too."""
    numbered = [task for task in scene.job if task.rank is not None and not task.is_shell]
    numbered.sort(
        key=lambda task: (
            not frames.communication_stacks(task),
            not task.is_busy,
            -task.process.age,
        )
    )
    ranks: dict[str, Task] = {}
    for task in numbered:
        ranks.setdefault(task.rank or "", task)
    return [ranks[number] for number in sorted(ranks, key=lambda number: number.zfill(12))]
