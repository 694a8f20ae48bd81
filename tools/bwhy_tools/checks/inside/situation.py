"""All that is known of a running job, put together once for the rules to read."""

from functools import cached_property

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.activity import Activity, Basis, Pace
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.inside.counters import Catalogue, Series, find_series
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.logs import JobLog, job_logs
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.process_waits import SCHEDULERS_OWN
from bwhy_tools.checks.inside.progress import Move, Weight, busy_gpus, find_moves
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.listed_seats import own_requests, server_features
from bwhy_tools.checks.readings import FRESH_SECONDS, Readings
from bwhy_tools.facts.job import BUSY_CORES
from bwhy_tools.logs.owners import is_anothers_output
from bwhy_tools.logs.signs import Sign
from bwhy_tools.node.inspection import source_of


class Situation:
    def __init__(self, readings: Readings, graph: WaitGraph, counters: Catalogue):
        self.readings = readings
        self.graph = graph
        self._counters = counters
        self.look = graph.look
        nearby, job = job_logs(readings, self.look), self.look.job
        # The errors of other jobs in the same folder say nothing of this one.
        self.logs = [
            x for x in nearby if x.is_jobs or not is_anothers_output(x.reading.log.source, job)
        ]
        self.own_logs = [log for log in self.logs if log.is_jobs]
        self.moves = find_moves(readings, graph, nearby)

    @cached_property
    def series(self) -> list[Series]:
        return [each for log in self.own_logs for each in find_series(log, self._counters)]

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

    @property
    def moves_data(self) -> bool:
        """True if it moves more than a log's lines or a keep-alive's bytes."""
        return any(move.weight is Weight.BULK for move in self.own_moves)

    @cached_property
    def activity(self) -> Activity:
        look = self.look
        if not look.is_full:
            return self.readings.activity_from_outside
        cores = sum(each.got for each in look.cpu.values())
        is_starved = sum(each.wanted for each in look.cpu.values()) >= 2 * BUSY_CORES
        if cores >= BUSY_CORES:
            pace = Pace.BUSY
        else:
            pace = Pace.SLOW if is_starved or self.moves_data else Pace.IDLE
        seconds = max(each.seconds for each in look.inspections)
        used, elapsed = round(cores * seconds, 1), duration(seconds)
        text = say("fact.cpu_between", used=f"{used:g}", elapsed=elapsed, cores=float(cores))
        return Activity(pace, Basis.TWO_SAMPLES, cores, Proof(text, source_of(", ".join(look.cpu))))

    @property
    def busy(self) -> bool:
        return self.activity.pace is Pace.BUSY

    @property
    def idle(self) -> bool:
        return self.activity.pace is Pace.IDLE

    @cached_property
    def has_license_socket(self) -> bool | None:
        look = self.look
        outwards = [
            socket.peer
            for task in look.own
            if task.name not in SCHEDULERS_OWN
            for socket in look.sockets(task)
            if socket.peer and not any(peer.in_job for peer in look.peers(task, socket))
        ]
        if any(map(look.is_license_server, outwards)):
            return True
        is_unread = any(gap.source == "sockets" for each in look.inspections for gap in each.gaps)
        # Any other connection may be to a vendor daemon, whose port is not known, and so may one
        # that the job keeps trying.
        is_trying = any(self.graph.waits[task].on in (On.SERVICE, On.LICENSE) for task in look.own)
        return None if outwards or is_unread or is_trying or not look.is_complete else False

    @property
    def may_be_queued(self) -> bool:
        """Tell whether a request that a license server lists could be this job's."""
        is_listed = any(
            own_requests(self.readings, each) for each in server_features(self.readings)
        )
        return is_listed and not (self.look.is_full and self.has_license_socket is False)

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
            age, other_age = log.age, other.age
            if age is not None and other_age is not None and age - other_age > FRESH_SECONDS:
                return True
        return False
