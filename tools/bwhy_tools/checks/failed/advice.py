"""What to say of a first cause, whether or not the catalogue knows its kind."""

from typing import TYPE_CHECKING, NamedTuple

from bwhy_tools.base.wording import Text, Verbatim, one_line, say
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import Cause

if TYPE_CHECKING:
    from bwhy_tools.logs.failure.cause import FirstCause
    from bwhy_tools.logs.failure.kinds import FailureKind

MAX_QUOTE_CHARS = 360


class Advice(NamedTuple):
    kind: str | None
    cause: Cause
    liability: Liability
    summary: Text
    fix: Text

    def finding(self, confidence: Confidence, proofs: list[Proof]) -> Finding:
        return Finding(
            self.cause,
            confidence,
            self.summary,
            proofs,
            kind=self.kind,
            own_fix=self.fix,
            own_liability=self.liability,
        )


def of_kind(kind: "FailureKind") -> Advice:
    summary, fix = say("unit.list", items=kind.summary), say("unit.list", items=kind.fix)
    return Advice(kind.id, kind.cause, Liability(kind.blame, kind.rerun), summary, fix)


def of_cause(cause: "FirstCause") -> Advice:
    if cause.kind:
        return of_kind(cause.kind)
    line = one_line(cause.line, 160)
    if not cause.is_marked:
        summary = say("failure.unmarked", line=line)
        return Advice(None, Cause.EXIT_APP_ERROR, Liability(), summary, say("failure.fix_unmarked"))
    summary = say("failure.own_error", line=line)
    return Advice(None, Cause.EXIT_APP_ERROR, Liability(), summary, say("failure.fix_own_error"))


def quoted(line: str) -> Verbatim:
    """An error's decisive words may stand after a long prefix."""
    return Verbatim(one_line(line, MAX_QUOTE_CHARS))
