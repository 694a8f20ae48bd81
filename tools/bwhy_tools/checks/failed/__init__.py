"""Why did the job fail? The scheduler's stated reason beats the exit code, which beats the log."""

import signal

from bwhy_tools.base.wording import duration, say, size
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.checks.state import stated
from bwhy_tools.facts.job import BUSY_CORES, Ending, Job
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.logs.last_error import ErrorKind, decisive_line

_ENDED_FROM_OUTSIDE = {128 + each for each in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM)}
_CRASHES = {
    128 + each: each.name
    for each in (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
}
# SIGINT is left out, since 2 is far more often a program's own code.
_OFTEN_FATAL = _CRASHES | {128 + each: each.name for each in (signal.SIGKILL, signal.SIGTERM)}
_CANNOT_RUN = (126, 127)
# A tool prints its statistics and a farewell after the refusal that ends it.
_LINES_AFTER_REFUSAL = 12


def check_failed(evidence: Evidence) -> Finding | None:
    checks = (_stated_ending, _killed_by_someone, _over_a_limit, _by_exit_code, _license, _by_log)
    return next((finding for check in checks if (finding := check(evidence))), None)


def _proofs(evidence: Evidence, *more: Proof) -> list[Proof]:
    return [*stated(evidence.job)[1:], *more, cite.usage(evidence.job)]


def _stated_ending(evidence: Evidence) -> Finding | None:
    ending = evidence.job.ending
    if ending in (Ending.RUN_LIMIT, Ending.CPU_LIMIT, Ending.MEMORY_LIMIT):
        return _limit(evidence, ending, Confidence.CONFIRMED)
    if ending is Ending.STEP_RUN_LIMIT:
        summary, proofs = say("summary.step_runlimit"), _proofs(evidence)
        return Finding("exit-runlimit", Confidence.LIKELY, summary, proofs, variant="step")
    if ending is Ending.COULD_NOT_START:
        summary = say("summary.could_not_start")
        return Finding("exit-command", Confidence.CONFIRMED, summary, _proofs(evidence))
    if ending is Ending.COULD_NOT_WRITE:
        summary = say("summary.could_not_write", path=evidence.job.output_file)
        proofs = stated(evidence.job)
        return Finding("exit-command", Confidence.LIKELY, summary, proofs, variant="output")
    return _killed(evidence, Confidence.CONFIRMED) if ending else None


def _killed_by_someone(evidence: Evidence) -> Finding | None:
    return _killed(evidence, Confidence.CONFIRMED) if evidence.job.killed_by else None


def _killed(evidence: Evidence, confidence: Confidence) -> Finding:
    job = evidence.job
    killer = job.killed_by or (job.user if job.ending is Ending.KILLED_BY_OWNER else None)
    if killer:
        key = "summary.killed_by_owner" if killer == job.user else "summary.killed_by_other"
    else:
        by_ending = {Ending.KILLED_BY_ADMIN: "admin", Ending.KILLED_BY_SYSTEM: "system"}
        by = by_ending.get(job.ending) if job.ending else None
        key = f"summary.killed_by_{by}" if by else "summary.killed"
    summary = say(key, user=killer, at=job.ended_at)
    proofs = _proofs(evidence) + cite.last_output(evidence) if job.started_at else stated(job)
    if job.killed_by:
        proofs.insert(0, Proof(say("fact.kill_request", user=job.killed_by), job.source))
    return Finding("exit-killed", confidence, summary, proofs)


def _share(used: float | None, limit: float | None) -> float:
    return used / limit if used and limit else 0


def _over_a_limit(evidence: Evidence) -> Finding | None:
    """Where no reason is stated, use is compared with the limits."""
    job = evidence.job
    if job.limits_are_stated:
        return None
    from_outside = job.exit_code in _ENDED_FROM_OUTSIDE
    for ending, share in (
        (Ending.RUN_LIMIT, _share(job.run_seconds, job.run_limit_seconds)),
        (Ending.CPU_LIMIT, _share(job.cpu_seconds, job.cpu_limit_seconds)),
    ):
        if job.suggested_ending is ending or (from_outside and share >= 1):
            is_proven = job.suggested_ending is ending and share >= 0.95
            fits = is_proven or share == 0 or share >= 0.95
            confidence = Confidence.LIKELY if fits else Confidence.POSSIBLE
            return _limit(evidence, ending, Confidence.CONFIRMED if is_proven else confidence)
    # Memory is sampled, so the last figure before the kill may be a little under the limit.
    memory_share = _share(job.max_mem_mb, job.mem_limit_mb)
    if from_outside and memory_share >= 0.9:
        confidence = Confidence.CONFIRMED if memory_share >= 1 else Confidence.LIKELY
        return _limit(evidence, Ending.MEMORY_LIMIT, confidence)
    return None


def _limit(evidence: Evidence, ending: Ending, confidence: Confidence) -> Finding:
    job = evidence.job
    proofs = _proofs(evidence) + cite.last_output(evidence)
    if ending is Ending.MEMORY_LIMIT:
        summary = say("summary.memlimit", used=size(job.max_mem_mb), limit=size(job.mem_limit_mb))
        return Finding("exit-memlimit", confidence, summary, proofs)
    if ending is Ending.CPU_LIMIT:
        used, limit = duration(job.cpu_seconds), duration(job.cpu_limit_seconds)
        return Finding(
            "exit-cpulimit", confidence, say("summary.cpulimit", used=used, limit=limit), proofs
        )
    limit = duration(job.run_limit_seconds)
    waited = _license(evidence, max_lines_since=license_figures.MAX_LINES_SINCE)
    if waited and (job.idle_factor or 0) < 2 * BUSY_CORES:
        name = waited.feature.name if waited.feature else None
        summary = say("summary.license_ate_limit", limit=limit, feature=name)
        return Finding("exit-license", Confidence.LIKELY, summary, waited.proofs, waited.feature)
    # A job that idled up to its limit was stuck on something, which only its log would show.
    was_idle = job.idle_factor is not None and job.idle_factor < BUSY_CORES
    if was_idle and not evidence.logs and confidence is Confidence.CONFIRMED:
        confidence = Confidence.LIKELY
    summary = say("summary.runlimit", used=duration(job.run_seconds), limit=limit)
    return Finding("exit-runlimit", confidence, summary, proofs)


def _error_line(evidence: Evidence, *kinds: ErrorKind) -> list[Proof]:
    for kind in kinds:
        for reading in evidence.logs:
            if line := decisive_line(reading.lines, kind):
                return [cite.log_line(reading, line)]
    return []


def _by_exit_code(evidence: Evidence) -> Finding | None:
    job = evidence.job
    if job.exit_code in _CANNOT_RUN:
        line = _error_line(evidence, ErrorKind.COMMAND)
        confidence = Confidence.CONFIRMED if line else Confidence.LIKELY
        return Finding("exit-command", confidence, say("summary.command"), line + _proofs(evidence))
    if job.exit_code in _CRASHES:
        line = _error_line(evidence, ErrorKind.SIGNAL, ErrorKind.FATAL)
        summary = say("summary.crash", signal=_CRASHES[job.exit_code])
        proofs = line + _proofs(evidence, *cite.core_file(evidence))
        return Finding("exit-crash", Confidence.CONFIRMED, summary, proofs)
    if job.exit_code in _ENDED_FROM_OUTSIDE or _never_ran(job):
        # The kernel's out-of-memory killer leaves the same code as `kill -9`.
        is_unclear = job.exit_code == 128 + signal.SIGKILL
        return _killed(evidence, Confidence.POSSIBLE if is_unclear else Confidence.LIKELY)
    return None


def _never_ran(job: Job) -> bool:
    return job.started_at is None and job.exit_code is None


def _license(evidence: Evidence, max_lines_since: int = _LINES_AFTER_REFUSAL) -> Finding | None:
    complaint = license_figures.latest_complaint(evidence, max_lines_since)
    if complaint is None:
        return None
    reading, trail = complaint
    later = reading.lines[-trail.lines_since :] if trail.lines_since else []
    if trail.will_ask_again and decisive_line(later, ErrorKind.ERROR):
        return None
    named = license_figures.features_in_message(evidence, trail)
    feature = named[0] if named else Feature(trail.features[0]) if trail.features else None
    proofs = [cite.log_line(reading, trail.line, trail.repeats)]
    proofs += license_figures.seats(evidence, feature) if feature else []
    is_last_word = not trail.lines_since and reading.log.certain
    confidence = Confidence.CONFIRMED if is_last_word else Confidence.LIKELY
    name = feature.name if feature else None
    summary = say("summary.exit_license" if name else "summary.exit_license_unnamed", feature=name)
    return Finding("exit-license", confidence, summary, proofs + _proofs(evidence), feature)


def _by_log(evidence: Evidence) -> Finding | None:
    """A wrapper script hides the real exit code, and then only the log tells."""
    job = evidence.job
    if line := _error_line(evidence, ErrorKind.SIGNAL):
        summary = say("summary.crash_in_log")
        return Finding("exit-crash", Confidence.LIKELY, summary, line + _proofs(evidence))
    for reading in evidence.logs:
        if missing := decisive_line(reading.lines[-3:], ErrorKind.COMMAND):
            proofs = [cite.log_line(reading, missing), *_proofs(evidence)]
            return Finding("exit-command", Confidence.LIKELY, say("summary.command"), proofs)
    if not job.exit_code:
        return None
    line = _error_line(evidence, ErrorKind.EXCEPTION, ErrorKind.ERROR, ErrorKind.FATAL)
    confidence = Confidence.LIKELY if line else Confidence.POSSIBLE
    proofs = (line or cite.last_output(evidence)) + _proofs(evidence)
    if name := _OFTEN_FATAL.get(job.other_exit_code or 0):
        confidence = Confidence.POSSIBLE
        doubt = say("fact.other_exit_code", code=job.other_exit_code, signal=name)
        proofs.insert(0, Proof(doubt, job.source))
    return Finding(
        "exit-app-error", confidence, say("summary.exit_error", code=job.exit_code), proofs
    )
