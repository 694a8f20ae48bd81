"""A job that the scheduler counts as a success. Its script's last command decided that."""

from dataclasses import replace

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks import cite
from bwhy_tools.checks.evidence import Evidence, Remains
from bwhy_tools.checks.failed.first_cause import from_log
from bwhy_tools.checks.failed.remains import LoggedCause, logged_causes
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.state import stated
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import MEASURABLE_SECONDS, Job, Phase


def check_done(evidence: Evidence) -> Finding | None:
    job, remains = evidence.job, evidence.remains
    if job.phase is not Phase.DONE:
        return None
    if remains and (logged := _failure_in_spite_of_it(evidence, remains)):
        finding = from_log(evidence, remains.catalogue, logged)
        is_clear = logged.is_sure and logged.is_own and logged.cause.role == "fatal"
        return replace(
            finding,
            confidence=LIKELY if is_clear else POSSIBLE,
            summary=say("failure.despite_zero", summary=finding.summary),
        )
    summary = say("summary.done", ended=job.ended_at)
    proofs = [*stated(job), cite.usage(job), *_use_against_request(job)]
    confidence = LIKELY if evidence.output_is_missing else CONFIRMED
    return Finding(
        Cause.HEALTHY, confidence, summary, proofs, variant="done", own_fix=_fewer_slots(job)
    )


def _failure_in_spite_of_it(evidence: Evidence, remains: Remains) -> LoggedCause | None:
    job, verdicts = evidence.job, [each.verdict for each in remains.verdicts.values()]
    has_passed = any(verdict.outcome == "passed" for verdict in verdicts)
    states_a_pass = any(verdict.is_stated for verdict in verdicts)
    for logged in logged_causes(evidence):
        is_fatal = logged.cause.role == "fatal"
        if logged.is_sure and ((is_fatal and logged.is_own) or not has_passed):
            return logged
        # The script's "done" in another file does not answer a grave error.
        stands = logged.is_sure or (logged.is_in_doubt and logged.is_own)
        if stands and (is_fatal or logged.cause.is_a_defect) and not states_a_pass:
            return logged
        # A pass elsewhere is another test's or tool's, unless these are two streams of one run.
        is_answered = states_a_pass and logged.source == job.error_file != job.output_file
        if _is_a_verdict(logged) and not is_answered:
            return logged
    return None


def _is_a_verdict(logged: LoggedCause) -> bool:
    """A test, or a tool that keeps count of its errors, has failed by its own word."""
    cause, kind = logged.cause, logged.cause.kind
    is_a_tests = kind is not None and (kind.family == "test" or kind.id == "failed-check")
    is_a_tools = cause.is_marked and cause.tool is not None
    return logged.ends_the_log and (is_a_tests or is_a_tools)


def _use_against_request(job: Job) -> list[Proof]:
    texts = []
    if job.run_limit_seconds and job.run_seconds is not None:
        used, limit = duration(job.run_seconds), duration(job.run_limit_seconds)
        texts.append(say("failure.time_used", used=used, limit=limit))
    if job.slots > 1 and job.idle_factor is not None:
        texts.append(say("failure.cores_used", cores=job.idle_factor, slots=job.slots))
    return cite.peak_memory(job) + [Proof(text, job.usage_source or job.source) for text in texts]


def _fewer_slots(job: Job) -> Text | None:
    """Only on one host, since a scheduler may not count what ran on the others."""
    is_measured = (job.run_seconds or 0) >= MEASURABLE_SECONDS and len(job.hosts) == 1
    if not (is_measured and job.idle_factor):
        return None
    enough = int(job.idle_factor * 1.25) + 1
    if enough > job.slots / 2:
        return None
    fix = say("advice.healthy.done.fix")
    return say("failure.fewer_slots", fix=fix, slots=enough, asked=job.slots)
