"""All that is known of a running job, put together once for the rules to read."""

from functools import cached_property

from bwhy_tools.checks.evidence import FRESH_SECONDS, Evidence
from bwhy_tools.checks.running.inside.counters import Series, find_series
from bwhy_tools.checks.running.inside.graph import WaitGraph
from bwhy_tools.checks.running.inside.logs import JobLog, job_logs
from bwhy_tools.checks.running.inside.look import Task
from bwhy_tools.checks.running.inside.progress import Move, Weight, busy_gpus, find_moves
from bwhy_tools.checks.running.inside.waits import On
from bwhy_tools.logs.signs import Sign


class Situation:
    def __init__(self, evidence: Evidence, graph: WaitGraph):
        self.evidence = evidence
        self.graph = graph
        self.look = graph.look
        self.logs = job_logs(evidence, self.look)
        self.own_logs = [log for log in self.logs if log.is_jobs]
        self.moves = find_moves(evidence, graph, self.logs)

    @cached_property
    def series(self) -> list[Series]:
        counters = self.evidence.counters
        return [each for log in self.own_logs for each in find_series(log, counters)]

    @cached_property
    def own_moves(self) -> list[Move]:
        """What moves in the job itself, heartbeats and monitors included."""
        return [
            move
            for move in self.moves
            if (any(task.in_job for task in move.tasks) if move.tasks else move.may_be_jobs)
        ]

    @cached_property
    def work(self) -> list[Move]:
        """What shows that the job's work advances."""
        path = set(self.graph.path)

        def is_work(move: Move) -> bool:
            workers = [task for task in move.tasks if self.works_for_the_job(task)]
            if move.weight is Weight.STIR or (move.tasks and not workers):
                return False
            if not move.tasks:
                return move.may_be_work
            return move.weight is Weight.BULK or not path.isdisjoint(workers)

        return list(filter(is_work, self.own_moves))

    def works_for_the_job(self, task: Task) -> bool:
        return task.is_busy or not self.graph.is_housekeeping(task)

    def computes(self, task: Task) -> bool:
        """False for one that only spins in a wait."""
        return self.graph.waits[task].on is On.CPU and not self.graph.is_polling(task)

    @cached_property
    def computing(self) -> list[Task]:
        """The job's busy processes, the busiest first."""
        return sorted(filter(self.computes, self.look.own), key=lambda task: -task.process.cpu)

    @cached_property
    def has_a_gpu_at_work(self) -> bool:
        """A kernel that waits for another rank keeps its GPU busy, and leaves its memory alone."""
        gpus = [gpu for each in self.look.inspections for gpu in busy_gpus(each)]
        ranks = self.graph.ranks
        all_wait = ranks and all(self.graph.waits[rank].on is On.RANKS for rank in ranks)
        return any(gpu.traffic_percent or not all_wait for gpu in gpus if not gpu.is_shared)

    @cached_property
    def main_logs(self) -> list[JobLog]:
        """The job's own, without those that only a monitor or a server in the background writes."""
        path = set(self.graph.path)

        def is_main(log: JobLog) -> bool:
            writers = [task for task in log.writers if task.in_job]
            return not writers or any(t in path and self.works_for_the_job(t) for t in writers)

        return list(filter(is_main, self.own_logs)) or self.own_logs

    @cached_property
    def quiet_seconds(self) -> float:
        """For how long the job has said and written nothing new."""
        ages = [log.age for log in self.main_logs if log.age is not None and not log.repeated]
        return min([self.look.age, *ages])

    def log_that_ends_in(self, *signs: Sign) -> JobLog | None:
        """A log counts only if the job has written nothing ordinary well after it."""
        found = (log for sign in signs for log in self.logs if sign in log.signs)
        return next((log for log in found if not self._is_overtaken(log)), None)

    def _is_overtaken(self, log: JobLog) -> bool:
        for other in self.main_logs:
            is_less_certain = log.reading.log.certain and not other.reading.log.certain
            if other is log or log.has_grown or not other.is_news or is_less_certain:
                continue
            if other.has_grown:
                return True
            if (
                log.age is not None
                and other.age is not None
                and log.age - other.age > FRESH_SECONDS
            ):
                return True
        return False
