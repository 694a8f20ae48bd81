"""How each run has ended."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.failed import advice
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.job import Job
from bwhy_tools.logs.failure.cause import FirstCause
from bwhy_tools.logs.failure.run_names import RunName, named_by_path, named_in
from bwhy_tools.logs.failure.trace import Traced
from bwhy_tools.regression.runs import Run

Verdicts = Mapping[Log, Traced]
_BY_CODE = (Cause.EXIT_APP_ERROR, Cause.EXIT_COMMAND, Cause.EXIT_CRASH, Cause.UNDETERMINED)
# One id stands for all the checks of a test bench, which their places tell apart.
_OF_CHECKS = ("assertion", "uvm-error", "uvm-fatal", "simulator-fatal", "failed-check")


class Fault(NamedTuple):
    signature: str
    cause: str
    kind: str | None
    liability: Liability
    summary: Text
    fix: Text
    line: FirstCause | None = None
    path: str | None = None
    message: str | None = None  # a tool's id for it, which then decides its group
    host: str | None = None  # a bad one, which answers for it

    @property
    def key(self) -> str:
        return self.message or self.signature

    @property
    def is_by_code_alone(self) -> bool:
        """No line tells how it failed, and nor does the scheduler."""
        return self.line is None and self.cause in _BY_CODE


class Outcome(NamedTuple):
    id: str
    job: Job | None
    state: Literal["passed", "failed", "unfinished", "unread"]
    fault: Fault | None = None
    gap: Gap | None = None
    name: RunName = RunName()


def of_a_log(run: Run, verdicts: Verdicts) -> Outcome:
    if not verdicts:
        return Outcome(run.id, None, "unread", gap=run.gaps[0])
    if fault := next(filter(None, map(_logged_fault, verdicts.values())), None):
        return Outcome(run.id, None, "failed", fault)
    # That a test has compiled says nothing of its simulation, whose log is the last.
    last = [each.verdict for log, each in verdicts.items() if log.source == run.id]
    has_passed = last and last[0].outcome == "passed" and not run.gaps
    return Outcome(run.id, None, "passed" if has_passed else "unfinished")


def of_a_dropped_job(run: Run, verdicts: Verdicts) -> Outcome:
    """Its logs can show that it failed. Only the scheduler could have said that it did not."""
    if fault := next(filter(None, map(_logged_fault, verdicts.values())), None):
        return Outcome(run.id, run.job, "failed", fault)
    return Outcome(run.id, run.job, "unread", gap=Gap(run.id, say("triage.ended_unseen")))


def _logged_fault(traced: Traced) -> Fault | None:
    cause = traced.verdict.cause
    if traced.verdict.outcome != "failed" or cause is None:
        return None
    kind, cause_id, liability, summary, fix = advice.of_cause(cause)
    signature = signature_in_a_group(cause, kind, liability)
    return Fault(
        signature,
        cause_id,
        kind,
        liability,
        summary,
        fix,
        cause,
        traced.path,
        message_of(cause, signature),
    )


def message_of(cause: FirstCause, signature: str) -> str | None:
    if cause.message_id is None or signature != cause.signature:
        return None
    place = cause.place if cause.kind and cause.kind.id in _OF_CHECKS else None
    return " ".join(filter(None, [cause.tool, cause.message_id, place]))


def signature_in_a_group(cause: FirstCause, kind: str | None, liability: Liability) -> str:
    """Every program has its own words for the same dead mount or the same missing seat."""
    is_from_outside = liability.blame in ("farm", "license") or kind in ("no-space", "quota")
    if not (kind and is_from_outside):
        return cause.signature
    return " ".join([kind, *(cause.trail.features[:1] if cause.trail else ())])


def blamed_on_its_host(outcome: Outcome, host: str) -> Outcome:
    assert outcome.fault
    fault = outcome.fault._replace(
        signature=f"{outcome.fault.signature} @ {host}",
        message=outcome.fault.message and f"{outcome.fault.message} @ {host}",
        host=host,
        liability=Liability("farm", "helps"),
        summary=say("triage.on_bad_host", host=host),
        fix=say("triage.avoid_host", host=host),
    )
    return outcome._replace(fault=fault)


def with_its_name(outcome: Outcome, run: Run) -> Outcome:
    if outcome.fault is None:
        return outcome
    name = run.name.filled_from(named_in(run.job.command[:10_000])) if run.job else run.name
    # The number in a job's output file is its id or its index.
    for path in run.nearby if run.job else run.named:
        by_path = named_by_path(path)
        is_a_seed = not (run.job and by_path.seed in run.job.id_numbers)
        name = name.filled_from(by_path) if is_a_seed else name
    return outcome._replace(name=name)
