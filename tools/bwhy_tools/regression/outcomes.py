"""How each run has ended. A job's cause comes from the same checks as in a diagnosis."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from bwhy_tools.base.errors import Gap, GapKind
from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.evidence import Evidence, Remains
from bwhy_tools.checks.failed import advice
from bwhy_tools.checks.failed.remains import logged_causes
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.site_checks import load_site_checks
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.logs.failure.cause import FirstCause
from bwhy_tools.logs.failure.run_names import RunName
from bwhy_tools.logs.failure.trace import Traced
from bwhy_tools.logs.reading import read_log
from bwhy_tools.regression.runs import Run
from bwhy_tools.sources.cache import Sources

Verdicts = Mapping[Log, Traced]
# For these, the scheduler's own record is the cause, whatever the log says.
_STATED = (Cause.EXIT_RUNLIMIT, Cause.EXIT_CPULIMIT, Cause.EXIT_MEMLIMIT, Cause.EXIT_KILLED)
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
    signature = _signature(cause, kind, liability)
    return Fault(
        signature,
        cause_id,
        kind,
        liability,
        summary,
        fix,
        cause,
        traced.path,
        _message(cause, signature),
    )


class JobJudge:
    def __init__(self, sources: Sources):
        self._messages = sources.messages
        self._catalogue = sources.failure_reader.catalogue
        self._site_checks = load_site_checks(sources.settings.site_checks)

    def outcome(self, run: Run, job: Job, verdicts: Verdicts) -> Outcome:
        """`job` has ended."""
        gap = _gap_that_matters(run, verdicts)
        has_a_failure = any(each.verdict.outcome == "failed" for each in verdicts.values())
        if job.phase is Phase.DONE and not has_a_failure:
            return Outcome(run.id, job, "unread" if gap else "passed", gap=gap)
        evidence = Evidence(
            job,
            self._messages,
            self._site_checks,
            logs=tuple(read_log(log, self._messages, ()) for log in verdicts),
            remains=Remains(self._catalogue, verdicts),
            output_is_missing=not verdicts,
        )
        finding = findings(evidence)[0]
        if finding.cause == Cause.HEALTHY:
            return Outcome(run.id, job, "passed")
        fault = _fault(evidence, finding)
        is_explained = fault.line or job.ending or finding.cause in _STATED
        if not (gap or finding.kind) and not any(log.text.strip() for log in verdicts):
            gap = Gap(run.id, say("triage.output_is_empty"))
        if gap and not is_explained:
            return Outcome(run.id, job, "unread", gap=gap)
        return Outcome(run.id, job, "failed", fault)


def _gap_that_matters(run: Run, verdicts: Verdicts) -> Gap | None:
    """Beside a log that was read, one that was never written hides nothing."""
    has_spoken = any(each.verdict.outcome != "unknown" for each in verdicts.values())
    if run.missing and not (has_spoken and run.missing.kind is GapKind.NEVER_WRITTEN):
        return run.missing
    harmless = (GapKind.NEVER_WRITTEN,) if verdicts else ()
    return next((gap for gap in run.gaps if gap.kind not in harmless), None)


def _fault(evidence: Evidence, finding: Finding) -> Fault:
    job, liability = evidence.job, finding.liability
    quoted = [each for each in logged_causes(evidence)[:1] if each.proofs[0] in finding.proofs]
    fault = Fault("", finding.cause, finding.kind, liability, finding.statement, finding.fix)
    if not quoted:
        reason = re.sub(r"\d+", "#", job.end_reason or "")
        detail = job.killed_by or reason if finding.cause in _STATED else job.exit_code
        parts = [finding.kind or finding.cause, detail, finding.feature and finding.feature.name]
        signature = " ".join(str(part) for part in parts if part)
        return fault._replace(signature=signature, path=job.output_file if evidence.logs else None)
    signature = _signature(quoted[0].cause, finding.kind, liability)
    message = _message(quoted[0].cause, signature)
    if finding.cause in _STATED:
        signature, message = f"{finding.cause}: {signature}", None
    line, path = quoted[0].cause, quoted[0].source
    return fault._replace(signature=signature, line=line, path=path, message=message)


def _message(cause: FirstCause, signature: str) -> str | None:
    if cause.message_id is None or signature != cause.signature:
        return None
    place = cause.place if cause.kind and cause.kind.id in _OF_CHECKS else None
    return " ".join(filter(None, [cause.tool, cause.message_id, place]))


def _signature(cause: FirstCause, kind: str | None, liability: Liability) -> str:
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
