"""A job, and why it waits or has ended."""

import posixpath
import re
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.host import Limit
from bwhy_tools.facts.request import Per, Request

BUSY_CORES = 0.3
IDLE_CORES = 0.06
UNEXPLAINED_AFTER_SECONDS = 600
# Schedulers sample a job's use, so a shorter run says little of it.
MEASURABLE_SECONDS = 60
# A job that uses this many times its memory limit has shown that nothing enforces it.
UNENFORCED = 1.25
NEAR_ITS_LIMIT = 0.8
# The name of every job that bwhy itself submits.
PROBE_NAME = "bwhy-probe"


class Phase(StrEnum):
    PENDING = "pending"
    HELD = "held"
    RUNNING = "running"
    SUSPENDED_BY_USER = "suspended-by-user"
    SUSPENDED_BY_SYSTEM = "suspended-by-system"
    OUT_OF_CONTACT = "out-of-contact"
    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"


WAITING = frozenset({Phase.PENDING, Phase.HELD})
SUSPENDED = frozenset({Phase.SUSPENDED_BY_USER, Phase.SUSPENDED_BY_SYSTEM})
FINISHED = frozenset({Phase.DONE, Phase.FAILED})
# What people may type for a state on any scheduler.
STATE_GROUPS = {
    "ALL": frozenset(Phase),
    **dict.fromkeys(("RUN", "RUNNING"), frozenset({Phase.RUNNING})),
    **dict.fromkeys(("PEND", "PENDING"), WAITING),
    **dict.fromkeys(("SUSP", "SUSPENDED"), SUSPENDED),
    **dict.fromkeys(("EXIT", "FAILED"), frozenset({Phase.FAILED})),
    "DONE": frozenset({Phase.DONE}),
}


class ReasonKind(StrEnum):
    """Why a job does not start, on some hosts or on all."""

    NEW = "new"
    REQUEUED = "requeued"
    HOLD = "hold"
    BEGIN_TIME = "begin-time"
    DEPENDENCY = "dependency"
    DEPENDENCY_NEVER = "dependency-never"
    QUEUE_CLOSED = "queue-closed"
    QUEUE_WINDOW = "queue-window"
    QUEUE_RUN_LIMIT = "queue-run-limit"
    NOT_ALLOWED = "not-allowed"  # a rule forbids the request, however empty the cluster is
    USER_LIMIT = "user-limit"
    ARRAY_LIMIT = "array-limit"
    QUOTA = "quota"
    BUDGET = "budget"  # an allowance of hours is used up
    LICENSE = "license"
    RESERVATION = "reservation"  # too little of a resource is free
    REQUIREMENT = "requirement"  # the host is not of the kind asked for
    SLOTS = "slots"
    CAPACITY = "capacity"  # slots, or something else that running jobs hold
    PRIORITY = "priority"
    HOST_DOWN = "host-down"
    HOST_DOWN_OR_TAKEN = "host-down-or-taken"
    MAINTENANCE = "maintenance"
    BOOKING = "booking"  # the hosts that were booked for it in advance
    LAUNCH_FAILED = "launch-failed"  # it was sent to a host, and came back
    ENVIRONMENT_FAILED = "environment-failed"  # its user's login environment could not be had
    STAGING_FAILED = "staging-failed"  # its data could not be put in place
    PREPARING = "preparing"  # the scheduler is at work on its start
    FORWARDED = "forwarded"  # another cluster has it now
    REMOTE = "remote"  # another cluster does not take it
    IRRELEVANT_HOST = "irrelevant-host"
    UNKNOWN = "unknown"


LIMIT_REASONS = frozenset({ReasonKind.USER_LIMIT, ReasonKind.QUOTA})
DEPENDENCY_REASONS = frozenset({ReasonKind.DEPENDENCY, ReasonKind.DEPENDENCY_NEVER})


class Counted(StrEnum):
    """What a limit is on."""

    JOBS = "jobs"
    SLOTS = "slots"
    HOSTS = "hosts"
    MEMORY = "mem"
    DEVICES = "devices"
    LICENSES = "licenses"
    RUN_TIME = "run_time"
    BILLING = "billing"
    ENERGY = "energy"
    BURST_BUFFER = "burst_buffer"
    POWERED_HOSTS = "powered_hosts"
    MPI_PORTS = "mpi_ports"
    GPU_CHANNELS = "gpu_channels"


class PendingReason(NamedTuple):
    kind: ReasonKind
    text: str
    hosts: int = 1
    resource: str | None = None
    may_exceed_alone: bool = False  # a limit on an amount, which one job's request can be over
    is_per_host: bool = False  # it holds on `hosts` of them, and need not on the others
    is_non_candidate: bool = False  # these hosts could never run the job
    limit: Limit | None = None  # that the reason itself states
    counted: Counted | str | None = (
        None  # by the limit that it means. A site's resource has its name
    )
    counts_time: bool = False  # that limit is on the amount times the minutes of its use


class Condition(NamedTuple):
    job_id: str
    wanted: str  # done, failed, ended or started
    is_required: bool
    # Then `job_id` is a name, or the start of one and "*", and means the user's earlier jobs.
    is_name: bool = False


class Ending(StrEnum):
    RUN_LIMIT = "run-limit"
    STEP_RUN_LIMIT = "step-run-limit"
    CPU_LIMIT = "cpu-limit"
    MEMORY_LIMIT = "memory-limit"
    COULD_NOT_START = "could-not-start"
    COULD_NOT_WRITE = "could-not-write"  # its output file
    KILLED = "killed"  # by whom is not stated
    KILLED_BY_OWNER = "killed-by-owner"
    KILLED_BY_ADMIN = "killed-by-admin"
    KILLED_BY_SYSTEM = "killed-by-system"


class Memory(NamedTuple):
    """Of a job on one host."""

    used_mb: float
    limit_mb: float

    @property
    def room_mb(self) -> float:
        return self.limit_mb - self.used_mb

    @property
    def is_nearly_full(self) -> bool:
        """Then no probe may enter the job. Slurm's daemon for a step alone takes 20 to 200 MB."""
        return self.room_mb < min(max(48, 0.1 * self.limit_mb), 256)


class Job(NamedTuple):
    id: str
    user: str
    state: str  # the scheduler's own word
    phase: Phase
    queue: str
    source: str
    seen_at: datetime
    raw_id: str = ""  # where the scheduler has a second id for use on the hosts
    name: str = ""
    command: str = ""
    command_variables: Mapping[str, str] = MappingProxyType({})  # that the scheduler sets for it
    interactive: bool = False
    may_requeue: bool = True
    is_part: bool = False  # of a larger job, which a change to this one may reach too
    hosts: tuple[str, ...] = ()
    slots: int = 1
    pods: int | None = None

    cwd: str | None = None
    home: str | None = None
    spool_folder: str | None = None  # where the scheduler keeps its output while it runs
    output_file: str | None = None
    error_file: str | None = None
    # Whether it alone writes those files. None: they get its output only when it ends.
    output_is_own: bool | None = None
    known_outputs: frozenset[str] = frozenset()  # of all its user's jobs
    # With other jobs, whose logs cannot be told from its own. None: not looked into.
    shares_folder: bool | None = None
    # Matches the names that the same submission gives to other jobs' output.
    output_name_pattern: str | None = None

    submitted_at: datetime | None = None
    started_at: datetime | None = None
    suspended_at: datetime | None = None
    ended_at: datetime | None = None
    run_seconds: float | None = None

    usage_at: datetime | None = None  # when the scheduler last refreshed the figures below
    usage_source: str | None = None  # where they come from, if not from `source`
    cpu_seconds: float | None = None
    mem_mb: float | None = None
    max_mem_mb: float | None = None
    # Then it needs at most its peak, since the kernel gives cache back before it ends a job.
    peak_may_be_cache: bool = False
    pids: tuple[int, ...] = ()
    process_groups: tuple[int, ...] = ()

    resources: str | None = None
    asked_hosts: tuple[str, ...] = ()
    requested_mem_mb: float | None = None
    mem_limit_mb: float | None = None
    request_may_be_limit: bool = False  # the scheduler can end it at the memory that it asked for
    run_limit_seconds: float | None = None
    cpu_limit_seconds: float | None = None
    request: Request = Request()
    reserves: Mapping[str, float] = MappingProxyType({})
    submit_host: str | None = None
    submit_session: int | None = None  # the session id of the process that submitted it
    account: str | None = None
    qos: str | None = None
    booking: str | None = None
    priority: int | None = None
    estimated_start: datetime | None = None  # the scheduler's own
    has_run_before: bool = False
    last_host: str | None = None  # of a job that is waiting again
    begin_at: datetime | None = None
    dependency: str | None = None
    conditions: tuple[Condition, ...] = ()

    pending_reasons: tuple[PendingReason, ...] = ()
    reasons: tuple[str, ...] = ()  # why it is pending or suspended, as the scheduler says it
    exit_code: int | None = None
    suggested_ending: Ending | None = None  # what that code usually means on this scheduler
    other_exit_code: int | None = None  # one that its record would show as the same
    limits_are_stated: bool = False  # an end at a limit is always named as such
    end_reason: str | None = None
    ending: Ending | None = None
    killed_by: str | None = None
    restarts_left: int | None = None
    throttle: int | None = None  # for a whole array: how many elements may run at once
    forgotten: bool = False  # known from history only, so it can no longer be changed
    gaps: tuple[Gap, ...] = ()  # why figures are missing

    def is_spooled_as(self, file_name: str) -> bool:
        return self.id_numbers[0] in file_name.split(".")

    @property
    def id_numbers(self) -> list[str]:
        """Its own number, and then its index if it is one of several."""
        return re.findall(r"\d+", self.id)

    @property
    def memory_ceiling_mb(self) -> float | None:
        return self.mem_limit_mb or (self.requested_mem_mb if self.request_may_be_limit else None)

    @property
    def working_folder(self) -> str | None:
        """Follow a command that begins with `cd DIR &&`."""
        change = re.match(r"cd +([\w./+-]+) *(?:&&|;)", self.command)
        if change and self.cwd:
            return posixpath.normpath(posixpath.join(self.cwd, change[1]))
        return self.cwd

    @property
    def memory_now(self) -> Memory | None:
        """None if either figure is unknown, or the job is so far past its limit that none binds."""
        limit, used = self.memory_ceiling_mb, self.mem_mb
        if used is None or len(set(self.hosts)) > 1:
            # The figure for several hosts is their mean, and one of them may be fuller.
            used = max(used or 0, self.max_mem_mb or 0) or None
        return Memory(used, limit) if limit and used and used < UNENFORCED * limit else None

    @property
    def reserves_beside_memory(self) -> dict[str, float]:
        """The last two only say for how long a reservation holds."""
        others = ("mem", "duration", "decay")
        return {name: amount for name, amount in self.reserves.items() if name not in others}

    def limit_beside(self, memory_mb: float) -> float:
        """Give the memory limit that lets the whole job use this much."""
        if self.request.mem_per is not Per.TASK or not self.mem_limit_mb:
            return memory_mb
        # Such a job's limit may be for each task or for all, so it keeps its proportion.
        return memory_mb * self.mem_limit_mb / max(self.mem_limit_mb, self.max_mem_mb or 0)

    @property
    def pending_seconds(self) -> float | None:
        if self.phase not in WAITING or self.submitted_at is None:
            return None
        return max(0.0, (self.seen_at - self.submitted_at).total_seconds())

    @property
    def has_waited_long(self) -> bool:
        """By now the scheduler has looked at it, so it is not pending for being new."""
        return (self.pending_seconds or 0) > UNEXPLAINED_AFTER_SECONDS

    @property
    def idle_factor(self) -> float | None:
        """CPU time over run time, for the job's whole life and not divided by slots."""
        if self.cpu_seconds is None or not self.run_seconds:
            return None
        return self.cpu_seconds / self.run_seconds
