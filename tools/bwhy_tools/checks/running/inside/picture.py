"""All that is known of a job, put together once for the rules to read."""

from collections.abc import Iterable
from functools import cached_property

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.running.inside import describe, motion
from bwhy_tools.checks.running.inside.counters import Series, find_series
from bwhy_tools.checks.running.inside.graph import Graph
from bwhy_tools.checks.running.inside.logs import read_logs
from bwhy_tools.checks.running.inside.motion import Motion
from bwhy_tools.checks.running.inside.scene import Scene, Task
from bwhy_tools.checks.running.inside.tree import waits_for
from bwhy_tools.checks.running.inside.view import JobView
from bwhy_tools.checks.running.inside.waits import On


class Picture:
    def __init__(self, view: JobView):
        self.view = view
        self.scene = Scene(view)
        self.graph = Graph(self.scene)
        self.waits = self.graph.waits
        self.logs = read_logs(self.scene)
        self.own_logs = [log for log in self.logs if log.is_jobs]
        self._signs = {task: motion.own_signs(self.graph, task, self.logs) for task in self.waits}
        self.changed_files = list(motion.changed_files(self.graph, self.logs))

    @cached_property
    def series(self) -> list[Series]:
        return [each for log in self.own_logs for each in find_series(log, self.view.catalogue)]

    @cached_property
    def signs(self) -> list[Motion]:
        """What moves in the job itself."""
        found = list(motion.log_signs(self.graph, self.logs))
        found += [sign for task in self.scene.job for sign in self._signs[task]]
        found += [s for each in self.view.inspections for s in motion.host_signs(self.graph, each)]
        named = {sign.proof.text.values.get("path") for sign in found}
        files = [sign for _, sign in self.changed_files if self._may_be_jobs(sign)]
        found += [sign for sign in files if sign.proof.text.values["path"] not in named][:3]
        return sorted(found, key=lambda sign: sign.is_past)

    def _may_be_jobs(self, sign: Motion) -> bool:
        if sign.tasks:
            return any(task.in_job for task in sign.tasks)
        for task in self.scene.job:
            io = task.process.io_total if sign.is_past else task.process.io
            has_written = io is None or io.written > 0 or task.process.child_faults > 0
            if has_written and not self.graph.is_polling(task):
                return True
        return False

    @cached_property
    def telling_signs(self) -> list[Motion]:
        """The signs that speak for the job as a whole, and not just for a monitor beside it."""
        path = set(self.graph.path)
        return [
            sign
            for sign in self.signs
            if not sign.is_trickle or not sign.tasks or not path.isdisjoint(sign.tasks)
        ]

    @cached_property
    def computing(self) -> list[Task]:
        """The job's busy processes, the busiest first, without those that only spin in a wait."""
        busy = [task for task in self.scene.job if self._computes(task)]
        return sorted(busy, key=lambda task: -task.process.cpu)

    def _computes(self, task: Task) -> bool:
        is_waiting = self.waits[task].on is On.RANKS or self.graph.is_polling(task)
        return task.is_busy and not is_waiting

    @property
    def works_now(self) -> bool:
        return bool(self.computing) or any(not sign.is_past for sign in self.telling_signs)

    @property
    def worked_lately(self) -> bool:
        return bool(self.computing or self.telling_signs)

    @cached_property
    def quiet_seconds(self) -> float:
        """For how long the job has said nothing new."""
        ages = [log.age for log in self.own_logs if log.age is not None and not log.is_chatter]
        return min([self.scene.age, *ages])

    @property
    def spoke_lately(self) -> bool:
        return self.quiet_seconds < self.view.patience

    def work_of(self, holders: Iterable[Task]) -> list[Proof]:
        """Return what shows that `holders`, their children or those they wait for are at work."""
        family = [task for holder in holders for task in holder.family()]
        tasks = [task for task in self.graph.reach(family) if not task.in_job or task in family]
        found = [sign.proof for task in tasks for sign in self._signs[task]]
        found += [describe.cpu_use(task) for task in tasks if self._computes(task)]
        # One that works in bursts has nothing open between them.
        is_napping = any(self.naps(task) for task in tasks)
        for _, sign in self.changed_files:
            if not set(sign.tasks).isdisjoint(tasks) or (is_napping and not sign.tasks):
                found.append(sign.proof)
        return found

    def naps(self, task: Task) -> bool:
        """True if it is in a sleep that will soon end, and that is no poller's."""
        wait = self.waits[task]
        is_short = (wait.seconds or 0) <= motion.LONGEST_BURST_GAP
        return wait.on is On.SLEEP and is_short and not self.graph.is_polling(task)

    def waiting(self, task: Task) -> Proof:
        who, wait = describe.whose(self.scene, task), waits_for(self.graph, task)
        return Proof(say("inside.proof.waits", who=who, wait=wait), task.host)

    def last_words(self) -> list[Proof]:
        return [
            Proof(
                say(
                    "inside.proof.undated_line" if log.age is None else "inside.proof.last_line",
                    log=describe.quote(self.scene.short_path(log.path)),
                    age=duration(log.age),
                    line=describe.quote(log.lines[-1]),
                ),
                log.host,
            )
            for log in self.own_logs[:1]
        ]
