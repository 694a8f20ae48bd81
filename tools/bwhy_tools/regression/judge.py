"""How a job has ended. Its cause comes from the same checks as in a diagnosis."""

import re

from bwhy_tools.base.errors import Gap, GapKind
from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence, Remains
from bwhy_tools.checks.failed.remains import logged_causes
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.site_checks import load_site_checks
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.logs.reading import read_log
from bwhy_tools.regression.outcomes import (
    Fault,
    Outcome,
    Verdicts,
    message_of,
    signature_in_a_group,
)
from bwhy_tools.regression.runs import Run
from bwhy_tools.sources.cache import Sources

# For these, the scheduler's own record is the cause, whatever the log says.
_STATED = (Cause.EXIT_RUNLIMIT, Cause.EXIT_CPULIMIT, Cause.EXIT_MEMLIMIT, Cause.EXIT_KILLED)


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
            site_checks=self._site_checks,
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
    signature = signature_in_a_group(quoted[0].cause, finding.kind, liability)
    message = message_of(quoted[0].cause, signature)
    if finding.cause in _STATED:
        signature, message = f"{finding.cause}: {signature}", None
    line, path = quoted[0].cause, quoted[0].source
    return fault._replace(signature=signature, line=line, path=path, message=message)
