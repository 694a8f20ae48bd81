"""Trying a site's own checks on a job."""

from bwhy_tools.base.site_patterns import Matcher
from bwhy_tools.base.wording import Verbatim, say
from bwhy_tools.checks import cite, state
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.checks.site_checks import SiteCheck
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import WAITING, Phase

RECENT_LINES = 20
_PHASES = {"running": {Phase.RUNNING}, "pending": WAITING, "failed": {Phase.FAILED}}


def check_site_rules(evidence: Evidence) -> list[Finding]:
    return [finding for check in evidence.site_checks if (finding := _apply(check, evidence))]


def _apply(check: SiteCheck, evidence: Evidence) -> Finding | None:
    job = evidence.job
    searched = (
        (check.command, [job.command]),
        (check.queue, [job.queue]),
        (check.host, job.hosts),
        (check.reason, [*job.reasons, job.end_reason or ""]),
    )
    holds = (
        job.phase in _PHASES[check.state]
        and all(any(map(pattern.search, texts)) for pattern, texts in searched if pattern)
        and check.exit_code in (None, job.exit_code)
        and (check.idle is None or (evidence.idle if check.idle else evidence.busy))
    )
    if not holds:
        return None
    proofs = _log_lines(check.log, evidence)[-1:] if check.log else []
    if check.log and not proofs:
        return None
    proofs += evidence.cpu_proofs if job.phase is Phase.RUNNING else state.stated(job)
    summary = say("summary.site-rule", said=Verbatim(check.summary))
    fix = say("unit.list", items=Verbatim(check.fix))
    return Finding(
        Cause.SITE_RULE, Confidence.LIKELY, summary, proofs, own_fix=fix, holds_anyway=True
    )


def _log_lines(pattern: Matcher, evidence: Evidence) -> list[Proof]:
    return [
        cite.log_line(reading, line.strip())
        for reading in evidence.logs
        for line in reading.lines[-RECENT_LINES:]
        if pattern.search(line)
    ]
