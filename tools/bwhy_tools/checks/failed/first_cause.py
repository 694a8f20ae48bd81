"""A failure that the scheduler gives no reason for, read from the logs and the exit code."""

import signal
from dataclasses import replace
from typing import TYPE_CHECKING

from bwhy_tools.base.wording import say, size
from bwhy_tools.checks import cite
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed import advice, no_license
from bwhy_tools.checks.failed.endings import ENDED_FROM_OUTSIDE, end_proofs, killed
from bwhy_tools.checks.failed.remains import LoggedCause, logged_causes
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job

if TYPE_CHECKING:
    from bwhy_tools.logs.failure.catalogue import FailureCatalogue
    from bwhy_tools.logs.failure.kinds import FailureKind

_CANNOT_RUN = (126, 127)
_CRASHES = {
    128 + each: each.name
    for each in (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
}
# SIGINT is left out, since 2 is far more often a program's own code.
_OFTEN_FATAL = _CRASHES | {128 + each: each.name for each in (signal.SIGKILL, signal.SIGTERM)}
_OF_HOST_MEMORY = {"host-memory", "java-heap", "program-memory", "shared-memory"}
# Memory is sampled, so the last figure before the end is somewhat under the true peak.
NEAR_THE_CEILING = 0.85


def by_log_and_exit_code(evidence: Evidence) -> Finding | None:
    if evidence.remains is None:
        return None
    job, catalogue = evidence.job, evidence.remains.catalogue
    logged = next(iter(logged_causes(evidence)), None)
    sure = logged if logged and logged.is_sure else None
    stated_kind = sure.cause.kind if sure else None
    coded_kind = catalogue.kind_with_code(job.exit_code)
    # A full disk or a refused license explains the signal that follows it.
    if sure and stated_kind and _outranks_a_signal(stated_kind, job.exit_code):
        return from_log(evidence, catalogue, sure)
    quote = sure.proofs if sure else cite.last_output(evidence)
    if coded_kind and (finding := _out_of_memory(evidence, coded_kind, quote)):
        return finding
    if job.exit_code in ENDED_FROM_OUTSIDE or (job.started_at is None and job.exit_code is None):
        # The kernel's out-of-memory killer leaves the same code as `kill -9`.
        return killed(evidence, POSSIBLE if job.exit_code == 128 + signal.SIGKILL else LIKELY)
    if coded_kind:
        return _by_signal(evidence, coded_kind, quote)
    if job.exit_code in _CANNOT_RUN and not (
        stated_kind and stated_kind.cause == Cause.EXIT_COMMAND
    ):
        return Finding(
            Cause.EXIT_COMMAND, LIKELY, say("summary.command"), quote + end_proofs(evidence)
        )
    finding = from_log(evidence, catalogue, logged) if logged else _by_code_alone(evidence)
    return finding and _with_doubt_of_the_code(evidence, finding)


def _outranks_a_signal(kind: "FailureKind", exit_code: int | None) -> bool:
    if kind.exit_codes:
        return False
    # A watchdog aborts the process that reports a timeout.
    return kind.explains_other_errors or (exit_code in _CRASHES and kind.blame != "program")


def from_log(evidence: Evidence, catalogue: "FailureCatalogue", logged: LoggedCause) -> Finding:
    kind = logged.cause.kind if logged.cause.is_marked else None
    if kind and kind.blame == "license":
        finding = no_license.refused(evidence, catalogue, kind, logged)
        return replace(finding, proofs=finding.proofs + end_proofs(evidence))
    if kind and (of_memory := _out_of_memory(evidence, kind, logged.proofs)):
        return of_memory
    advised = advice.of_cause(logged.cause)
    agrees_with_the_code = (
        advised.cause == Cause.EXIT_COMMAND and evidence.job.exit_code in _CANNOT_RUN
    )
    # Who killed a process, or why, its log cannot say.
    is_a_guess = not logged.is_sure or advised.kind == "killed"
    confidence = POSSIBLE if is_a_guess else CONFIRMED if agrees_with_the_code else LIKELY
    is_about_memory = kind and (kind.may_be_memory or kind.id in _OF_HOST_MEMORY)
    figures = cite.peak_memory(evidence.job) if is_about_memory else []
    return advised.finding(confidence, logged.proofs + figures + end_proofs(evidence))


def _is_near_its_ceiling(job: Job) -> bool:
    ceiling = job.memory_ceiling_mb or job.requested_mem_mb
    return bool(ceiling and (job.max_mem_mb or 0) >= NEAR_THE_CEILING * ceiling)


def _out_of_memory(evidence: Evidence, kind: "FailureKind", quote: list[Proof]) -> Finding | None:
    job = evidence.job
    # Any job that writes much fills its memory with cache.
    if not (kind.may_be_memory and _is_near_its_ceiling(job)) or job.peak_may_be_cache:
        return None
    ceiling = job.memory_ceiling_mb or job.requested_mem_mb
    summary = say("failure.at_memory", used=size(job.max_mem_mb), limit=size(ceiling))
    confidence = LIKELY if job.memory_ceiling_mb else POSSIBLE
    proofs = quote + end_proofs(evidence)
    return Finding(Cause.EXIT_MEMLIMIT, confidence, summary, proofs, kind="host-memory")


def _by_signal(evidence: Evidence, kind: "FailureKind", quote: list[Proof]) -> Finding:
    advised = advice.of_kind(kind)
    if kind.id == "abort":
        name = _CRASHES[evidence.job.exit_code or 0]
        advised = advised._replace(summary=say("summary.crash", signal=name))
    # Want of memory also ends in these signals, and only the log or the peak would show it.
    job = evidence.job
    may_be_memory = kind.may_be_memory and (job.max_mem_mb is None or _is_near_its_ceiling(job))
    peak = cite.peak_memory(job) if may_be_memory else []
    confidence = (
        LIKELY if may_be_memory or (kind.id == "abort" and not evidence.logs) else CONFIRMED
    )
    return advised.finding(
        confidence, quote + peak + end_proofs(evidence, *cite.core_file(evidence))
    )


def _by_code_alone(evidence: Evidence) -> Finding | None:
    code = evidence.job.exit_code
    if not code:
        return None
    return Finding(
        Cause.EXIT_APP_ERROR,
        POSSIBLE,
        say("summary.exit_error", code=code),
        cite.last_output(evidence) + end_proofs(evidence),
        own_fix=say("failure.fix_unmarked"),
        own_liability=Liability(),
    )


def _with_doubt_of_the_code(evidence: Evidence, finding: Finding) -> Finding:
    job = evidence.job
    name = _OFTEN_FATAL.get(job.other_exit_code or 0)
    if name is None or finding.kind:
        return finding
    doubt = Proof(
        say("fact.other_exit_code", code=job.other_exit_code, signal=name),
        job.source,
        is_warning=True,
    )
    return replace(finding, confidence=POSSIBLE, proofs=[doubt, *finding.proofs])
