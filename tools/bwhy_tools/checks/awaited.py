"""Another job that a job waits for: a child, or one that it depends on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

from bwhy_tools.base.wording import Text, one_line, say
from bwhy_tools.checks.finding import POSSIBLE, Finding, Outlook, Proof
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.facts.job_sets import as_ranges, has_ended_unseen
from bwhy_tools.facts.kinds import FlowKind

if TYPE_CHECKING:
    from bwhy_tools.checks.evidence import Evidence

MAX_GROUPS = 8


class Link(IntEnum):
    """What ties it to the job, the surest first. Each is worded by `flow.link.NAME`."""

    STATED = auto()  # by the scheduler, as a dependency
    WAITER = auto()  # a process of the job has been waiting since the moment of its submission
    SESSION = auto()  # the scheduler gives the session that submitted it
    NAMED = auto()  # the job's output or its commands have its id
    INFERRED = auto()  # no other job fits its user, host, folder and time
    GUESSED = auto()  # others fit those too

    @property
    def is_a_guess(self) -> bool:
        return self >= Link.INFERRED


class Standing(Enum):
    """The one that matters most comes first. Each is worded by `flow.standing.VALUE`."""

    NEVER = "never"
    STUCK = "stuck"
    IN_DOUBT = "in_doubt"
    FAILED = "failed"
    WORKS = "works"
    ACTIVE = "active"  # not examined, and its CPU time or its output shows life
    UNSEEN = "unseen"
    QUEUED = "queued"
    GONE = "gone"
    DONE = "done"


HELD_UP = (Standing.NEVER, Standing.STUCK)
OVER = (Standing.FAILED, Standing.GONE, Standing.DONE)
_RANKS = {standing: rank for rank, standing in enumerate(Standing)}


class Awaited(NamedTuple):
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
        return _RANKS[self.standing], self.evidence is None, self.link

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
        below = self.finding.culprit if self.finding else None
        return [self, *below.way_down] if below else [self]


def worst_first(jobs: Iterable[Awaited]) -> list[Awaited]:
    return sorted(jobs, key=lambda each: each.rank)


def tally(jobs: Iterable[Awaited]) -> list[Text]:
    counts = Counter(each.standing for each in jobs)
    return [
        say("flow.count", count=counts[each], what=say(f"flow.standing.{each.value}"))
        for each in Standing
        if counts[each]
    ]


def for_the_culprit(finding: Finding, culprit: Awaited) -> Finding:
    """Give a finding the advice of the job at the end of the wait."""
    end = culprit.way_down[-1]
    if end.finding is None:
        return finding
    fix = say("flow.fix", job=end.job.id, fix=end.finding.fix)
    liability = end.finding.liability._replace(rerun=None)
    return replace(finding, culprit=culprit, own_fix=fix, own_liability=liability)


def proofs_down(first: Awaited) -> Iterator[Proof]:
    """Yield each step on the way down, and then what shows the state of the last."""
    *steps, end = first.way_down
    for step, below in zip(steps, first.way_down[1:], strict=True):
        yield Proof(say("flow.step", job=step.name, next=below.name), step.job.source)
    for proof in end.finding.proofs[:4] if end.finding and end.evidence else ():
        yield Proof(say("flow.of_job", job=end.job.id, text=proof.text), proof.source)


def by_cause(jobs: Sequence[Awaited]) -> list[Proof]:
    """Sum up many jobs, with one line for those that stand alike for one cause."""
    groups: dict[object, list[Awaited]] = defaultdict(list)
    for each in worst_first(jobs):
        finding = each.finding if each.standing not in (Standing.WORKS, *OVER) else None
        feature = finding.feature.name if finding and finding.feature else None
        groups[each.standing, finding and finding.cause, feature].append(each)
    proofs = []
    for first, *rest in list(groups.values())[:MAX_GROUPS]:
        finding = first.finding if first.standing not in (Standing.WORKS, *OVER) else None
        text = say(
            "flow.group",
            count=1 + len(rest),
            what=say(f"flow.standing.{first.standing.value}"),
            cause=say(f"cause.{finding.cause}") if finding else None,
            feature=finding.feature.name if finding and finding.feature else None,
            jobs=as_ranges((each.job.id for each in (first, *rest)), 60),
        )
        proofs.append(Proof(text, first.job.source))
    if left_out := sum(map(len, list(groups.values())[MAX_GROUPS:])):
        proofs.append(Proof(say("unit.more", count=left_out), jobs[0].job.source))
    return proofs
