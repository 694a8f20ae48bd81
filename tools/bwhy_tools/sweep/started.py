"""The evidence that bulk figures give on jobs that have started.

Jobs that look alike get the same verdict, so the checks run once for each look.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from bwhy_tools.checks.activity import Pace, assess
from bwhy_tools.checks.blocking import Trails
from bwhy_tools.checks.evidence import Evidence, programs_in
from bwhy_tools.checks.running.host import is_troubled
from bwhy_tools.facts.history import FLAT_AFTER_SECONDS, CpuTrail, Past
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import BUSY_CORES, SUSPENDED, Job, Phase
from bwhy_tools.facts.licenses import Feature, Licenses, Seat, place_of
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Contest
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.sweep.folders import Folders, top_folder
from bwhy_tools.sweep.seats import queued_jobs


class Look(NamedTuple):
    """All that the verdict on a started job can depend on, in a sweep."""

    phase: Phase
    pace: Pace
    request: int | None = None  # the position of the feature that it is queued for
    hosts: tuple[str, ...] = ()  # those in trouble
    cores: float | None = None  # what it gets there
    queue: str = ""
    folder: str = ""
    tool: str | None = None
    has_a_seat: bool = False
    interactive: bool = False


def paces_of(jobs: Sequence[Job], trails: Trails) -> dict[str, Pace]:
    """By job id. Those that plainly compute are left out, and have an unknown pace."""
    doubtful = (job for job in jobs if not _plainly_computes(job, trails.get(job.id)))
    return {job.id: assess(job, trail=trails.get(job.id)).pace for job in doubtful}


def _plainly_computes(job: Job, trail: CpuTrail | None) -> bool:
    """Its lifetime average is high, and it has not been still for long enough to be flat."""
    if (job.idle_factor or 0) < BUSY_CORES:
        return False
    if trail is None:
        return True
    latest = max(job.seen_at, job.usage_at or job.seen_at)
    return (latest - min(trail.still_since, job.seen_at)).total_seconds() < FLAT_AFTER_SECONDS


class StartedJobs:
    def __init__(self, snapshot: Snapshot, contests: Sequence[Contest], messages: Messages):
        self._snapshot = snapshot
        self._contests = contests
        self._messages = messages
        self.requests = queued_jobs(contests, snapshot.trails)
        self._hosts = {host.name.partition(".")[0]: host for host in snapshot.hosts}
        self._hosts |= {host.name: host for host in snapshot.hosts}
        # Thousands of jobs ask the same of these.
        self._is_troubled = cache(lambda name: is_troubled(self._host(name)))
        self._troubled = cache(lambda hosts: tuple(filter(self._is_troubled, hosts)))
        self._tool = cache(self._known_tool)
        self._features = cache(self._features_of)
        self._places = cache(self._places_with_a_seat)

    def evidence(
        self, jobs: Sequence[Job], paces: dict[str, Pace], folders: Folders
    ) -> Iterator[tuple[Look, Evidence, list[Job]]]:
        # Most jobs of a cluster have nothing to remark on, and need no look of their own.
        unremarkable: list[Job] = []
        by_look = defaultdict(list)
        running = Phase.RUNNING
        for job in jobs:
            is_noted = job.id in paces or job.id in self.requests or self._troubled(job.hosts)
            if job.phase is running and not is_noted:
                unremarkable.append(job)
            else:
                by_look[self._look(job, paces.get(job.id, Pace.UNKNOWN), folders)].append(job)
        if unremarkable:
            by_look[Look(running, Pace.UNKNOWN)] += unremarkable
        for look, alike in by_look.items():
            yield look, self._evidence(alike[0], look, folders), alike

    def has_a_lead(self, job: Job) -> bool:
        """Tell whether a request, a troubled host or a lack of seats would explain its idling."""
        lacks_a_seat = any(each.full for each in self._features(self._tool(job.command)))
        return job.id in self.requests or bool(self._troubled(job.hosts)) or lacks_a_seat

    def _look(self, job: Job, pace: Pace, folders: Folders) -> Look:
        if job.phase in SUSPENDED:
            return Look(job.phase, pace, queue=job.queue)
        is_lost = job.phase is Phase.OUT_OF_CONTACT
        hosts = job.hosts if is_lost else self._troubled(job.hosts)
        cores = round(min(job.idle_factor, 1), 2) if hosts and job.idle_factor is not None else None
        look = Look(job.phase, pace, self.requests.get(job.id), hosts, cores)
        if pace is not Pace.IDLE:
            return look
        folder, tool = top_folder(job), self._tool(job.command)
        places = (place_of(job.user, host) for host in job.hosts)
        return look._replace(
            folder=folder if folder in folders and not job.interactive else "",
            tool=tool,
            has_a_seat=not self._places(tool).isdisjoint(places),
            interactive=job.interactive,
        )

    def _evidence(self, job: Job, look: Look, folders: Folders) -> Evidence:
        folder, disk = folders.get(look.folder, (None, None))
        return Evidence(
            job,
            self._messages,
            is_bulk=True,
            licenses=self._licenses(job, look),
            # Its request is certain, and so has no rival.
            neighbours=None if look.request is None else (),
            hosts=tuple(map(self._host, look.hosts)),
            hosts_source=self._snapshot.hosts_source,
            disk=disk,
            idle_folder=folder,
            past=Past(trails=self._snapshot.trails),
        )

    def _licenses(self, job: Job, look: Look) -> Licenses:
        """Keep what bears on this job, since the servers may list 100,000 seats."""
        if look.request is not None:
            features = [self._contests[look.request].feature]
        else:
            # No request from its user and host is known to be this job's.
            others = Seat(user="", host="", seats=1)
            used = self._features(look.tool)
            features = [replace(each, waiters=[others] * len(each.waiters)) for each in used]
        features = [
            replace(each, checkouts=[seat for seat in each.checkouts if seat.user == job.user])
            for each in features
        ]
        servers = [replace(server, features=[]) for server in self._snapshot.licenses.servers]
        # Each feature names its own server, so any list can carry them all.
        for server in servers[:1]:
            server.features = features
        return Licenses(tuple(servers))

    def _host(self, name: str) -> Host:
        host = self._hosts.get(name) or self._hosts.get(name.partition(".")[0])
        return host._replace(name=name) if host else Host(name)

    def _known_tool(self, command: str) -> str | None:
        return next(filter(None, map(self._messages.known_program, programs_in(command))), None)

    def _features_of(self, tool: str | None) -> list[Feature]:
        features = self._snapshot.licenses.features if tool else []
        return [each for each in features if self._messages.asks_for([tool or ""], each.name)]

    def _places_with_a_seat(self, tool: str | None) -> set[tuple[str, str]]:
        seats = (seat for feature in self._features(tool) for seat in feature.checkouts)
        return {place_of(seat.user, seat.host) for seat in seats}
