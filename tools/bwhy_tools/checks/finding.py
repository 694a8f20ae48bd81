"""What a check concludes."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from bwhy_tools.base.wording import Text
from bwhy_tools.facts.licenses import Feature


class Confidence(StrEnum):
    CONFIRMED = "confirmed"  # direct proof
    LIKELY = "likely"  # an inference
    POSSIBLE = "possible"


class Outlook(StrEnum):
    """Whether a pending job will start."""

    IN_TIME = "in-time"
    STUCK = "needs-action"
    NEVER = "never"


class Proof(NamedTuple):
    text: Text
    source: str


@dataclass(frozen=True)
class Finding:
    cause: str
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

    @property
    def qualifier(self) -> str:
        return "none" if self.cause == "undetermined" else self.confidence

    @property
    def justifies_lost_work(self) -> bool:
        """A guess is no ground for throwing work away."""
        return self.confidence is not Confidence.POSSIBLE and not self.is_harmless

    @property
    def settled(self) -> bool:
        return self.sufficient or self.confidence is Confidence.CONFIRMED
