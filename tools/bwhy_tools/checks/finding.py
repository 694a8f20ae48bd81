"""What a check concludes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import WORKING, Cause
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.licenses import Feature


class Confidence(StrEnum):
    CONFIRMED = "confirmed"  # direct proof
    LIKELY = "likely"  # an inference
    POSSIBLE = "possible"

    def at_most(self, most: "Confidence") -> "Confidence":
        return max(self, most, key=list(Confidence).index)


CONFIRMED, LIKELY, POSSIBLE = Confidence


class Outlook(StrEnum):
    """Whether a pending job will start."""

    IN_TIME = "in-time"
    STUCK = "needs-action"
    NEVER = "never"


class Verdict(IntEnum):
    NEVER = 0
    OUT_OF_SERVICE = 1  # only hosts that are closed or down would do
    UNKNOWN = 2
    FITS = 3


class Fit(NamedTuple):
    """Whether a job could run in a queue, once the other jobs have ended."""

    verdict: Verdict
    why: Text | None = None  # the reason for never, or the fact that is missing
    topic: str = "resources.never"
    hosts: tuple[Host, ...] = ()  # that may take a part of it
    is_memory_in_doubt: bool = False

    @property
    def is_certain(self) -> bool:
        return self.verdict is Verdict.FITS


class Proof(NamedTuple):
    text: Text
    source: str
    # A short report leaves it out, since it says the same elsewhere.
    is_detail: bool = False
    # A warning or a caveat, which even the shortest report keeps.
    is_warning: bool = False


class Shared(NamedTuple):
    """What a job has in common with all that are held up by the same thing."""

    subject: str  # the feature, server, host, folder or queue
    summary: Text  # of all those jobs
    proofs: Sequence[Proof] = ()
    # What must have been seen before the group's absence means that it has recovered, a line each.
    rests_on: str = "jobs"


@dataclass(frozen=True)
class Finding:
    cause: Cause
    confidence: Confidence
    summary: Text
    proofs: list[Proof] = field(default_factory=list)
    feature: Feature | None = None
    # Picks other advice and options than the cause's usual ones.
    variant: str | None = None
    # True when a probe or a second sample would not change the answer.
    sufficient: bool = False
    outlook: Outlook | None = None
    # True when it is a fault of its own, and not a rival to the first finding.
    holds_anyway: bool = False
    # True when the fault has done no damage, so that no work may be given up for it.
    is_harmless: bool = False
    shared: Shared | None = None
    # Advice that fits this job better than its cause's.
    own_fix: Text | None = None
    own_liability: Liability | None = None
    # A finer distinction than the cause, such as `lock-held`.
    kind: str | None = None
    # For the placeholders of its fix and prevention.
    values: Mapping[str, object] = field(default_factory=dict)
    # The id of the other job that holds this one up, and that the options are for.
    culprit: str | None = None
    # The users whose seats count against the same cap as this job's.
    sharers: Sequence[str] = ()

    @property
    def topic(self) -> str:
        return f"{self.cause}.{self.variant}" if self.variant else self.cause

    @property
    def options(self) -> Sequence[str]:
        return CAUSES[self.cause].options[self.variant]

    @property
    def fix(self) -> Text:
        return self.own_fix or say(f"advice.{self.topic}.fix", **self.values)

    @property
    def liability(self) -> Liability:
        cause = CAUSES[self.cause]
        return self.own_liability or Liability(cause.blame, cause.rerun)

    @property
    def statement(self) -> Text:
        """The summary, with how sure it is."""
        qualifier = "none" if self.cause == Cause.UNDETERMINED else self.confidence
        return say(f"confidence.{qualifier}", summary=self.summary)

    @property
    def is_about_a_working_job(self) -> bool:
        return self.cause in WORKING

    @property
    def justifies_lost_work(self) -> bool:
        """A guess is no ground for throwing work away."""
        return self.confidence is not Confidence.POSSIBLE and not self.is_harmless

    @property
    def settled(self) -> bool:
        return self.sufficient or self.confidence is Confidence.CONFIRMED


def first_that_holds(*rows: tuple[object, Confidence], otherwise: Confidence) -> Confidence:
    """Read a table of evidence from the top."""
    return next((confidence for holds, confidence in rows if holds), otherwise)
