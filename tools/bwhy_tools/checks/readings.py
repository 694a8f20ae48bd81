"""What was measured of one job, before any of it is judged."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from bwhy_tools.checks.activity import Activity, assess
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.files import Entry
from bwhy_tools.facts.history import Past
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import Job, Memory
from bwhy_tools.facts.licenses import Clients, Licenses
from bwhy_tools.licenses.claims import JobIndex
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.node.ps import Disk, ProcessSample

WORKED_ON_CORES = 0.6
LEAST_WORKED_SECONDS = 20.0
FRESH_SECONDS = 60


class IdleFolder(NamedTuple):
    """A folder such as /proj/x under which jobs idle, as a sweep sees it from its own host."""

    path: str
    share: Proof  # how many of its jobs idle
    hung: Proof | None
    # It cannot be tried from here. Most of its jobs idle for no other reason, and elsewhere few do.
    stands_out: bool


@dataclass(frozen=True)
class Readings:
    job: Job
    messages: Messages
    # True in a sweep, which reads no job's logs or processes, so that weaker leads count.
    is_bulk: bool = False
    asker: str | None = None
    # A wait that is younger than this is a part of any job's life.
    patience: float = 30.0
    earlier_job: Job | None = None
    logs: tuple[LogReading, ...] = ()
    # Those in a folder that other jobs use too, which may be theirs.
    disputed_logs: tuple[LogReading, ...] = ()
    files: tuple[Entry, ...] = ()
    earlier_files: tuple[Entry, ...] = ()
    hung_paths: tuple[str, ...] = ()
    output_is_missing: bool = False
    licenses: Licenses | None = None
    hosts: tuple[Host, ...] = ()
    hosts_source: str = ""
    # From `ps`, where the inspector could not run.
    samples: tuple[ProcessSample, ...] = ()
    disk: Disk | None = None
    full_memory: Memory | None = None  # that kept the probes out of the job
    idle_folder: IdleFolder | None = None
    # The jobs that may hold or await the seats that it wants or has. None: not looked for.
    holders_jobs: list[Job] | None = None
    clients: Clients = field(default_factory=dict)
    past: Past = field(default_factory=Past)

    @cached_property
    def activity_from_outside(self) -> Activity:
        return assess(self.job, self.earlier_job, self.samples, self.past.trails.get(self.job.id))

    @cached_property
    def job_index(self) -> JobIndex:
        features = self.licenses.features if self.licenses else []
        jobs = self.holders_jobs or [self.job]
        return JobIndex(jobs, self.job.seen_at, self.clients, features)

    def cores_since(self, reading: LogReading) -> float:
        """Return the least that it can have used since that log's last line, by its CPU time."""
        job, age = self.job, reading.age_seconds
        if not (age and job.cpu_seconds and job.run_seconds):
            return 0.0
        could_hold = max(0.0, job.run_seconds - age) * job.slots
        return (job.cpu_seconds - could_hold) / age

    def has_computed_since(self, reading: LogReading) -> bool:
        """True if its CPU time shows that it has mostly computed since that log's last line."""
        # The scheduler counts in whole seconds, and a program's start takes one.
        is_long_enough = (reading.age_seconds or 0) >= LEAST_WORKED_SECONDS
        return is_long_enough and self.cores_since(reading) >= WORKED_ON_CORES
