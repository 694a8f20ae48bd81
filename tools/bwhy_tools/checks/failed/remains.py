"""What the logs of a job that has ended say, and which of them says the most."""

from typing import TYPE_CHECKING, NamedTuple

from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed.advice import quoted
from bwhy_tools.checks.finding import Proof

if TYPE_CHECKING:
    from bwhy_tools.logs.failure.cause import FirstCause


class LoggedCause(NamedTuple):
    cause: "FirstCause"
    name: str  # of its log
    source: str
    is_own: bool  # the log is known to be this job's
    ends_the_log: bool
    is_in_doubt: bool  # what follows it does not show that the run got over it
    is_overtaken: bool  # another log went on long after it

    @property
    def is_sure(self) -> bool:
        return self.cause.is_marked and self.ends_the_log and not self.is_overtaken

    @property
    def proofs(self) -> list[Proof]:
        texts = [say("failure.first_cause", log=self.name, line=quoted(self.cause.line))]
        texts += [say("failure.detail", line=quoted(line)) for line in self.cause.details]
        return [Proof(text, self.source) for text in texts]


def logged_causes(evidence: Evidence) -> list[LoggedCause]:
    """List each log's first cause, the weightiest first."""
    verdicts = evidence.remains.verdicts if evidence.remains else {}
    found = []
    for reading in evidence.logs:
        log, traced = reading.log, verdicts.get(reading.log)
        cause = traced and traced.verdict.cause
        if not (traced and cause):
            continue
        path, verdict = traced
        name = log.name if path == log.source else path.removeprefix(f"{evidence.job.cwd}/")
        found.append(
            LoggedCause(
                cause,
                name,
                path,
                is_own=log.certain,
                ends_the_log=verdict.outcome == "failed",
                is_in_doubt=verdict.is_in_doubt,
                is_overtaken=evidence.overtaken(reading),
            )
        )

    def weight(each: LoggedCause) -> tuple[bool, ...]:
        kind = each.cause.kind
        return (
            each.is_sure,
            each.is_own,
            each.is_in_doubt,
            kind is not None and kind.explains_other_errors,
            kind is None or not kind.often_follows,
            each.cause.role == "fatal",
            each.source == evidence.job.error_file,
        )

    return sorted(found, key=weight, reverse=True)


def runners_up(evidence: Evidence) -> list[Proof]:
    """List the lines that might be the first cause instead: of the other logs, then of its own."""
    logged = logged_causes(evidence)
    others = [(each, each.cause.line) for each in logged[1:]]
    others += [(each, other.line) for each in logged[:1] for other in each.cause.runners_up]
    return [
        Proof(say("failure.runner_up", log=each.name, line=quoted(line)), each.source)
        for each, line in others
    ]
