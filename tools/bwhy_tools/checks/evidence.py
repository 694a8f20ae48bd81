"""All that has been seen of one job. Checks read this and nothing else."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from bwhy_tools.base.errors import Gap, GapKind
from bwhy_tools.base.wording import Text, one_line, say
from bwhy_tools.checks import cite
from bwhy_tools.checks.activity import Activity, Pace
from bwhy_tools.checks.finding import POSSIBLE, Finding, Fit, Outlook, Proof
from bwhy_tools.checks.readings import FRESH_SECONDS, Readings
from bwhy_tools.checks.standing import RANKS, Link, Standing
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.history import UsualWait
from bwhy_tools.facts.host import Booking, Host, Layout, Queue
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.facts.job_sets import has_ended_unseen
from bwhy_tools.facts.kinds import FlowKind
from bwhy_tools.facts.license_use import Denial
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.logs.signs import Sighting, Sign
from bwhy_tools.node.ps import as_inspection

if TYPE_CHECKING:
    from bwhy_tools.checks.inside.analysis import Analysis
    from bwhy_tools.checks.inside.counters import Catalogue
    from bwhy_tools.checks.inside.graph import WaitGraph
    from bwhy_tools.checks.inside.look import Task
    from bwhy_tools.checks.inside.waits import On
    from bwhy_tools.checks.site_checks import SiteCheck
    from bwhy_tools.facts.gang import Survey
    from bwhy_tools.licenses.records.options import Options
    from bwhy_tools.logs.failure.catalogue import FailureCatalogue
    from bwhy_tools.logs.failure.trace import Traced


class Remains(NamedTuple):
    """What the logs of a job that has ended say."""

    catalogue: "FailureCatalogue"
    verdicts: "Mapping[Log, Traced]"
    # Why the folder for its output cannot be used.
    output_folder: Gap | None = None


def programs_in(command: str) -> list[str]:
    words = re.findall(r"[^\s;|&()]+", command[:2000])
    return [word.rpartition("/")[2] for word in words if word[0] not in "+-"]


@dataclass
class PendingContext:
    """What a pending job's reasons refer to. None: not asked for, or unknown."""

    layout: Layout = field(default_factory=Layout)
    queue: Queue | None = None
    fit: Fit | None = None  # where it is known from a job with the same request
    other_queues: list[Queue] | None = None
    jobs: list[Job] | None = None  # that use up what it waits for
    line: list[Job] | None = None
    bookings: list[Booking] = field(default_factory=list)
    counted: ServerStatus | None = None
    usual_wait: UsualWait | None = None
    running_in_full: list[Job] = field(default_factory=list)
    depended_on: dict[str, list[Job]] = field(default_factory=dict)


class Awaited(NamedTuple):
    """Another job that a job waits for: a child, or one that it depends on."""

    job: Job
    link: Link
    # Its own, or that of a job which is pending for the very same reasons.
    finding: Finding | None = None
    evidence: "Evidence | None" = None  # if it was examined itself
    shows_life: bool = False
    is_unread: bool = False  # only a plain list has it

    @property
    def standing(self) -> Standing:
        job, finding = self.job, self.finding
        if job.phase in (Phase.DONE, Phase.FAILED):
            return Standing.DONE if job.phase is Phase.DONE else Standing.FAILED
        if has_ended_unseen(job):
            return Standing.GONE
        if finding is None:
            return Standing.ACTIVE if self.shows_life else Standing.UNSEEN
        if finding.outlook is Outlook.NEVER:
            return Standing.NEVER
        if job.phase in WAITING and finding.cause == Cause.UNDETERMINED:
            return Standing.IN_DOUBT if job.has_waited_long else Standing.QUEUED
        if job.phase in WAITING:
            is_stuck = (
                finding.outlook is Outlook.STUCK or finding.kind == FlowKind.BEHIND_A_STUCK_JOB
            )
            return Standing.STUCK if is_stuck else Standing.QUEUED
        # On an overloaded host it is slow, and gets there.
        if finding.is_about_a_working_job or finding.cause == Cause.HOST_OVERLOAD:
            return Standing.WORKS
        return Standing.IN_DOUBT if finding.confidence is POSSIBLE else Standing.STUCK

    @property
    def passes_by_itself(self) -> bool:
        """True if what holds it up can end with nobody's help."""
        passing = (Cause.LICENSE_WAIT, Cause.SUSPENDED_SYSTEM, Cause.MEMORY_PRESSURE)
        return self.finding is not None and self.finding.topic in passing

    @property
    def rank(self) -> tuple[int, bool, Link]:
        return RANKS[self.standing], self.evidence is None, self.link

    @property
    def name(self) -> Text:
        return say("flow.job", job=self.job.id, name=one_line(self.job.name, 40) or None)

    @property
    def summary(self) -> Text:
        return (
            self.finding.statement
            if self.finding
            else say(f"flow.unexamined.{self.standing.value}")
        )

    @property
    def way_down(self) -> list["Awaited"]:
        """This job and those that hold it up in turn, down to the one to mend."""
        below = self.evidence.culprit_of(self.finding) if self.evidence and self.finding else None
        return [self, *below.way_down] if below else [self]


@dataclass(frozen=True)
class Evidence(Readings):
    """The readings, the jobs and rules around them, and what a look inside makes of them."""

    site_checks: "Sequence[SiteCheck]" = ()
    counters: "Catalogue" = ()
    looks: "tuple[WaitGraph, ...]" = ()  # by the inspector
    remains: Remains | None = None
    # From the servers' own files: for its user on its hosts while it ran, and their rules.
    denials: tuple[Denial, ...] = ()
    license_options: "Sequence[Options]" = ()
    # The same user's other running jobs on the same hosts. None: unknown.
    neighbours: tuple[str, ...] | None = None
    # On an overloaded host: the other jobs there, and the hosts that have room.
    jobs_beside: tuple[Job, ...] = ()
    quieter_hosts: tuple[Host, ...] = ()
    pending: PendingContext = field(default_factory=PendingContext)
    survey: "Survey | None" = None  # for a job made of pods
    # The pending jobs that want a license which the scheduler has reserved for this one.
    kept_pending: tuple[Job, ...] = ()
    children: tuple[Awaited, ...] = ()
    # The jobs at the ends of its chains of dependencies.
    chain_ends: tuple[Awaited, ...] = ()
    # The job that presumably submitted this one, if that has failed.
    failed_driver: Job | None = None
    gaps: tuple[Gap, ...] = ()
    failed_checks: dict[str, Exception] = field(default_factory=dict)

    def with_gaps(self, *gaps: Gap) -> Self:
        known = {gap.source for gap in self.gaps}
        return replace(self, gaps=(*self.gaps, *(gap for gap in gaps if gap.source not in known)))

    def culprit_of(self, finding: Finding) -> Awaited | None:
        awaited = (*self.children, *self.chain_ends)
        return next((each for each in awaited if each.job.id == finding.culprit), None)

    @cached_property
    def analysis(self) -> "Analysis":
        """Of the last look. Imported only for a job that runs, to keep the start quick."""
        from bwhy_tools.checks.inside.analysis import Analysis
        from bwhy_tools.checks.inside.graph import WaitGraph
        from bwhy_tools.checks.inside.look import Look

        if self.looks:
            return Analysis(self, self.looks[-1], self.counters)
        sparse = [as_inspection(self.samples, self.job.hosts[0])] if self.samples else []
        return Analysis(self, WaitGraph(Look(self.job, sparse)), self.counters)

    @property
    def inside(self) -> "Analysis | None":
        """The analysis, if the inspector has been inside the job."""
        return self.analysis if self.looks else None

    @cached_property
    def open_logs(self) -> list[LogReading]:
        """The files that its processes write, wherever they lie, if they speak of licenses."""
        from bwhy_tools.checks.inside.tool_logs import tool_logs

        return tool_logs(self, self.looks[-1].look) if self.looks else []

    @property
    def why_to_keep_running(self) -> Text | None:
        """Say what the inspector saw, or missed, that forbids any option that loses work."""
        reasons = [*self.inside.signs_of_work, *self.inside.unseen_parts] if self.inside else []
        return next(iter(reasons), None)

    @property
    def gaps_of_failed_checks(self) -> list[Gap]:
        failures = self.failed_checks.items()
        return [
            Gap(name, say("gap.check_failed", error=repr(error)), GapKind.CHECK_FAILED)
            for name, error in failures
        ]

    @property
    def flat_since(self) -> datetime | None:
        trail = self.past.trails.get(self.job.id)
        return trail.flat_since(self.job) if trail and self.job.phase is Phase.RUNNING else None

    @cached_property
    def activity(self) -> Activity:
        return self.inside.situation.activity if self.inside else self.activity_from_outside

    @property
    def cpu_proofs(self) -> list[Proof]:
        return cite.cpu(self.job, self.activity)

    @property
    def busy(self) -> bool:
        return self.activity.pace is Pace.BUSY

    @property
    def idle(self) -> bool:
        return self.activity.pace is Pace.IDLE

    @property
    def workers(self) -> "list[Task]":
        """The processes at the ends of the job's waits: no shell, and no `| tee`."""
        if not (self.looks or self.samples):
            return []
        return [end.task for end in self.analysis.graph.all_ends if end.task]

    def waiting_on(self, *things: "On") -> "list[Task]":
        return [task for task in self.workers if self.analysis.graph.waits[task].on in things]

    @property
    def programs(self) -> list[str]:
        return [task.name for task in self.workers] + programs_in(self.job.command)

    def sign(self, sign: Sign) -> tuple[LogReading, Sighting] | None:
        """Find a log that ends in this sign, unless another has moved on since."""
        for reading in self.logs:
            if sign in reading.signs and not self.overtaken(reading):
                return reading, reading.signs[sign]
        return None

    def has_worked_on(self, reading: LogReading) -> bool:
        return not self.idle and self.has_computed_since(reading)

    def overtaken(self, reading: LogReading) -> bool:
        """Tell whether the job has written ordinary output well after this log's last line."""
        if reading.growth and reading.growth.changed:
            return False
        if self.job.ended_at and reading.log.source == self.job.error_file:
            return False
        for other in self.logs:
            is_less_certain = reading.log.certain and not other.log.certain
            if other.reports_trouble or is_less_certain or not other.lines:
                continue
            if other.growth and other.growth.changed:
                return True
            age, other_age = reading.age_seconds, other.age_seconds
            if age is not None and other_age is not None and age - other_age > FRESH_SECONDS:
                return True
        return False

    @property
    def advancing_log(self) -> LogReading | None:
        """Find a log that grew between the samples with something other than a complaint."""
        growing = (log for log in self.logs if log.growth and log.growth.changed)
        return next((log for log in growing if not log.reports_trouble), None)

    @property
    def fresh_log(self) -> LogReading | None:
        """Find a log that is getting ordinary output, as far as the samples tell."""
        for reading in self.logs:
            age = reading.age_seconds
            is_recent = reading.growth is None and age is not None and age < FRESH_SECONDS
            if is_recent and reading.lines and not reading.reports_trouble:
                return reading
        return self.advancing_log
