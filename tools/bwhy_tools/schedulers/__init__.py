"""The Protocols behind which each scheduler lives.

A method raises `CouldNotLook` when it gets no answer.
"""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.change import Change, Expected, Step, Values
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import (
    Booking,
    Cluster,
    HostTable,
    Limit,
    Queue,
    ResourceKinds,
    SharedResource,
)
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.node.ps import Process
from bwhy_tools.site import Command, Output, Site

if TYPE_CHECKING:
    from bwhy_tools.facts.gang import Survey

MAX_PROBE_BYTES = 8 * 2**20
TRACE_SECONDS = 10
CLEAN_UP_SECONDS = 10


def trace_command(pid: int) -> list[str]:
    return ["timeout", str(TRACE_SECONDS), "strace", "-f", "-tt", "-p", str(pid)]


class Probe(NamedTuple):
    """A read-only command for an execution host."""

    argv: Sequence[str]
    gist: str | None = None  # as a command's. None: every word counts
    name: str | None = None  # stands for its first word in reports
    seconds: float = 0  # that it takes by design, on top of the time limit for probes
    redact: Callable[[str], str] | None = None  # as a command's

    def source(self, place: str) -> str:
        return f"{self.name or self.argv[0]} @ {place}"

    def command(self, argv: Sequence[str], launcher_gist: str, settings: Settings) -> Command:
        """Complete the launcher's line that carries this probe."""
        return Command(
            argv,
            settings.probe_timeout + self.seconds,
            MAX_PROBE_BYTES,
            redact=self.redact,
            gist=self.gist_behind(launcher_gist),
        )

    def gist_behind(self, launcher_gist: str) -> str:
        words = (re.escape(word).join(["'?", "'?"]) for word in self.argv)
        return f"{launcher_gist}|{self.gist or ' '.join(words) + '$'}"


class Way(NamedTuple):
    """One way to run a probe on a job's host."""

    program: str
    run: Callable[[Job, Probe, str], Awaitable[Output]]
    needs_a_slot: bool = False
    # Then what it runs counts against the job's own memory limit.
    enters_the_job: bool = False


class JobChange(NamedTuple):
    """A command that someone asked for, which would change one job."""

    kind: str
    job_id: str
    argv: list[str]
    values: Values | None = None  # for a modification: what the job should then show


class SetChange(NamedTuple):
    """A command that lists several jobs, as the same change to each."""

    changes: list[JobChange]


class Submission(NamedTuple):
    """A command that someone asked for, which would start a job, or a step inside one."""

    command: list[str]
    argv: list[str]
    controls_jobs: bool
    interactive: bool = False
    queue: str | None = None
    host: str | None = None
    inside_job: str | None = None
    other_options: Sequence[str] = ()  # those that a probe would not honour


Request = JobChange | SetChange | Submission


class JobReader(Protocol):
    @property
    def caller(self) -> str:
        """Whose jobs are meant when none is named."""

    def skill_for(self, job: Job) -> str:
        """Name the skill that has the method for this job."""

    def phases_named(self, state: str) -> frozenset[Phase]:
        """Read a state as someone typed it. Raises `UsageError`."""

    async def find_jobs(self, job_id: str) -> list[Job]:
        """Read one job in full, or every element of an array. Raises `JobNotFound`."""

    async def read_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        """Read many jobs in full with one query, leaving out those that are gone."""

    async def list_jobs(
        self, user: str | None, host: str | None = None, finished_too: bool = False
    ) -> list[Job]:
        """List jobs with few details. No user means all users."""

    async def census(self, user: str | None = None) -> Census:
        """Read all unfinished jobs with their CPU time and reasons, in a few bulk queries.

        One user's also come with their memory, limits and output files.
        """

    async def output(self, job: Job) -> list[Log]:
        """Read the end of the job's output, as far as the scheduler holds it."""


class ClusterReader(Protocol):
    async def cluster(self) -> Cluster: ...

    async def hosts(self) -> HostTable: ...

    async def host(self, name: str) -> HostTable:
        """Read one host, with the figures that the table of all hosts leaves out."""

    async def ask_everything(self, job: Job) -> None:
        """For a capture: query the remaining sources."""

    async def settings_to_record(self) -> dict[str, object]:
        """Give those that a replay needs."""


class RunReader(Protocol):
    """Reads what a batch scheduler keeps beside a job's record."""

    async def with_history(self, job: Job) -> Job:
        """Add what only the job's history tells, such as who killed it."""

    async def with_notices(self, job: Job) -> Job:
        """Add what the scheduler has written only into the job's output. It is asked nothing."""

    def own_output(self, text: str, job: Job) -> str:
        """Take out of an output file what the scheduler, or another job, wrote there."""

    def lines_before_output(self, text: str, job: Job) -> int:
        """Count the lines of that file which come before what an ended job printed."""

    async def license_variables(self, job: Job) -> dict[str, str]:
        """Read the license variables of the job's own environment, where they are given."""


class SetReader(Protocol):
    """Reads many jobs with the same few queries, however many they are."""

    async def read_set(self, numbers: Sequence[str]) -> Census:
        """Read these jobs and whole arrays with their history, also those that are long over.

        An element with no record is listed as `unrecorded`. If there may be others that cannot be
        named, `has_details` is false.
        """

    async def remembers_for(self) -> float | None:
        """For how many seconds an ended job is sure to be listed. None: long enough."""

    async def jobs_since(self, user: str, since: datetime, name: str | None) -> Census:
        """The same for a user's jobs that had not ended by then, and whose name fits a glob."""

    async def lately_ended(self, user: str | None, since: datetime) -> list[Job]:
        """List with few details those that have ended, as far back as one cheap query sees."""

    async def read_array(self, number: str) -> Job:
        """Read an unfinished array as one job, with its throttle. Raises `JobNotFound`."""


class QueueReader(Protocol):
    async def queues(self) -> list[Queue]: ...

    async def queue(self, name: str) -> Queue: ...

    async def queues_open_to(self, user: str) -> list[Queue]:
        """Read in full, with one query, the queues that admit this user."""

    async def line(self, queue: str) -> list[Job]:
        """List a queue's jobs, those that wait in the order in which they are considered."""

    async def own_limits(self, job: Job, queue: Queue | None) -> list[Limit]:
        """Read the limits that the job's user and account have, with their use."""

    @property
    def has_general_limits(self) -> bool: ...

    async def general_limits(self, user: str) -> list[Limit]:
        """Read the site's other limits, any of which may apply to this user's jobs."""

    async def host_groups(self) -> dict[str, tuple[str, ...]]: ...

    async def resource_kinds(self) -> ResourceKinds: ...

    async def last_host(self, job: Job) -> str | None:
        """Name the host on which a job that waits again was last launched."""

    async def bookings(self) -> list[Booking]: ...

    async def why_jobs_are_hidden(self, from_lists: bool = False) -> str | None:
        """Name the setting that may keep other users' jobs, or their details, from the caller."""

    async def shared_resources(self) -> dict[str, SharedResource]: ...

    async def counted_licenses(self) -> ServerStatus | None:
        """Read what the scheduler itself counts as licenses, with their holders."""


class Prober(Protocol):
    """Runs read-only commands on execution hosts."""

    @property
    def needs_a_slot(self) -> bool: ...

    @property
    def wrapper_selection(self) -> Sequence[str]:
        """Options that make `ps` list the wrappers that do not belong to the job's user."""

    def marks_of(self, job: Job) -> Mapping[str, str]:
        """Give the variables by which this job's processes are known."""

    def ways_in(self, job: Job) -> list[Way]:
        """List the ways onto this job's hosts that the site has, the best first."""

    async def run(self, job: Job, probe: Probe, host: str | None = None) -> Output:
        """Run on one of the job's hosts, by default the first."""

    async def run_anywhere(self, queue: str | None, host: str | None, probe: Probe) -> Output: ...

    def wrapped_job(self, process: Process) -> str | None:
        """Name the job that this process wraps, if it is one of the scheduler's own."""


class Changer(Protocol):
    def allows(self, job: Job, kind: str) -> bool:
        """Tell whether the scheduler lets the caller make this kind of change."""

    async def steps(self, job: Job, change: Change) -> list[Step]:
        """Spell out a change. Nothing is run. Empty: it cannot be done faithfully."""

    def expected(self, job: Job, kind: str) -> Expected | None:
        """Say how the job shows a change that has no values, such as a kill."""

    async def act(self, argv: Sequence[str]) -> Output:
        """Run an approved command, exactly once."""


class BatchChanger(Changer, Protocol):
    async def submit_options(self, job: Job, change: Change) -> list[str]:
        """Spell out a change as the options of a new submission."""

    def suspension(self, job: Job) -> tuple[list[str], list[str]]:
        """Give the commands with which an administrator suspends a job, and resumes it."""

    def memory_option(self, amount: str) -> str:
        """Spell out how a submission asks for this many MB."""


class Scheduler(JobReader, ClusterReader, Protocol):
    """What every back end offers."""

    @property
    def changes(self) -> Changer: ...


class BatchScheduler(Scheduler, RunReader, QueueReader, Protocol):
    """A scheduler whose jobs are processes on shared hosts."""

    @property
    def programs(self) -> Sequence[str]:
        """The scheduler's commands that bwhy may run."""

    @property
    def changes(self) -> BatchChanger: ...

    @property
    def sets(self) -> SetReader: ...

    @property
    def probes(self) -> Prober: ...


@runtime_checkable
class GangScheduler(Scheduler, Protocol):
    """A scheduler whose jobs are pods that must start together."""

    async def survey(self, job: Job, everything: bool = False) -> "Survey":
        """Read all that bears on the job. What cannot be read is among the survey's gaps."""


class Launcher(NamedTuple):
    """A command that submits a job and waits for it, as a license prefix may."""

    program: str
    # Removes that job, given what the launcher had printed before it was ended.
    withdraw: Callable[[Site, str], Awaitable[None]]


class BackEnd(NamedTuple):
    """What is known of a scheduler before it is asked anything."""

    name: str
    connect: Callable[[Site, Settings], Scheduler]
    id_pattern: str  # finds its ids in a sentence
    is_own_id: Callable[[str], bool]  # True only if no other scheduler could be meant
    parse_id: Callable[[str], str]
    # For a batch scheduler: a command that shows it, and one that no other scheduler imitates.
    shown_by: str | None = None
    proved_by: str | None = None
    read_request: Callable[[Sequence[str]], Request | None] | None = None
    launcher: Launcher | None = None
    # The variables that tell to which job a process belongs, and the job that they name.
    job_variables: Sequence[str] = ()
    job_with: Callable[[Mapping[str, str]], str | None] = lambda variables: None
    query_env: Mapping[str, str | None] = MappingProxyType({})
    # Names the file that every user's own commands read, given the environment.
    public_file: Callable[[Mapping[str, str]], str] | None = None
