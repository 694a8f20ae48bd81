"""The Protocols behind which each scheduler lives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from bwhy_tools.facts.change import Change
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import Cluster, HostTable, Queue, SharedResource, UserLimit
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.node.ps import Process
from bwhy_tools.site import Output

if TYPE_CHECKING:
    from bwhy_tools.facts.gang import Survey

MAX_PROBE_BYTES = 8 * 2**20
TRACE_SECONDS = 10
CLEAN_UP_SECONDS = 10


def trace_command(pid: int) -> list[str]:
    return ["timeout", str(TRACE_SECONDS), "strace", "-f", "-tt", "-p", str(pid)]


class JobChange(NamedTuple):
    """A command that someone asked for, which would change one job."""

    kind: str
    job_id: str
    argv: list[str]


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


class Scheduler(Protocol):
    """What every back end offers. Methods raise `CouldNotLook` when they get no answer."""

    @property
    def caller(self) -> str:
        """Whose jobs are meant when none is named."""

    def may_change(self, job: Job, kind: str) -> bool:
        """Tell whether the scheduler lets the caller make this kind of change."""

    def skill_for(self, job: Job) -> str:
        """Name the skill that has the method for this job."""

    async def cluster(self) -> Cluster: ...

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

    async def census(self) -> Census:
        """Read all unfinished jobs with their CPU time and reasons, in a few bulk queries."""

    async def output(self, job: Job) -> list[Log]:
        """Read the end of the job's output, as far as the scheduler holds it."""

    async def hosts(self) -> HostTable: ...

    async def host(self, name: str) -> HostTable:
        """Read one host, with the figures that the table of all hosts leaves out."""

    async def commands_for(self, job: Job, change: Change) -> list[list[str]]:
        """Spell out a change. Nothing is run. Empty: it cannot be done faithfully."""

    async def act(self, argv: Sequence[str]) -> Output:
        """Run an approved command, exactly once."""

    def took_effect(self, argv: Sequence[str], before: Job, now: Job) -> bool | None:
        """Tell whether the job shows what the command should do. None: it would not show."""

    async def ask_everything(self, job: Job) -> dict[str, object]:
        """For a capture: query the remaining sources, and return the settings to record."""


class BatchScheduler(Scheduler, Protocol):
    """A scheduler whose jobs are processes on shared hosts."""

    @property
    def programs(self) -> Sequence[str]:
        """The scheduler's commands that bwhy may run."""

    @property
    def probes_need_a_slot(self) -> bool: ...

    @property
    def wrapper_selection(self) -> Sequence[str]:
        """Options that make `ps` list the wrappers that do not belong to the job's user."""

    async def with_history(self, job: Job) -> Job:
        """Add what only the job's history tells, such as who killed it."""

    def own_output(self, text: str, job: Job) -> str:
        """Take out of an output file what the scheduler, or another job, wrote there."""

    async def user_limit(self, user: str) -> UserLimit | None: ...

    async def shared_resources(self) -> dict[str, SharedResource]: ...

    async def counted_licenses(self) -> ServerStatus | None:
        """Read what the scheduler itself counts as licenses, with their holders."""

    async def license_variables(self, job: Job) -> dict[str, str]:
        """Read the license variables of the job's own environment, where they are given."""

    async def queues(self) -> list[Queue]: ...

    async def queue(self, name: str) -> Queue: ...

    async def probe(self, job: Job, argv: Sequence[str], host: str | None = None) -> Output:
        """Run a read-only command on one of the job's hosts, by default the first."""

    async def probe_host(self, queue: str | None, host: str | None, argv: Sequence[str]) -> Output:
        """Run a read-only command on any host."""

    def wrapped_job(self, process: Process) -> str | None:
        """Name the job that this process wraps, if it is one of the scheduler's own."""

    async def submit_options(self, job: Job, change: Change) -> list[str]:
        """Spell out a change as the options of a new submission."""

    def memory_option(self, amount: str) -> str:
        """Spell out how a submission asks for this many MB."""


@runtime_checkable
class GangScheduler(Scheduler, Protocol):
    """A scheduler whose jobs are pods that must start together."""

    async def survey(self, job: Job, everything: bool = False) -> "Survey":
        """Read all that bears on the job. What cannot be read is among the survey's gaps."""
