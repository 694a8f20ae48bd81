"""Ends that the scheduler's own record explains: limits, kills and failed starts."""

import signal

from bwhy_tools.base.wording import duration, say, size
from bwhy_tools.checks import cite
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed import advice, no_license
from bwhy_tools.checks.failed.remains import logged_causes
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.checks.state import stated
from bwhy_tools.facts.blame import Blame, Liability
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import BUSY_CORES, Ending

ENDED_FROM_OUTSIDE = {128 + each for each in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM)}
_WARNINGS = {
    128 + each: each.name
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
}
# Slurm's default is a minute, and it may send the signal a minute early.
USUAL_WARNING_SECONDS, LONGEST_WARNING_SECONDS = 120, 660
# A job that is dead by then has done nothing to bring it on itself.
AT_ONCE_SECONDS = 10
_BLAME_FOR_A_KILL: dict[Ending | None, Blame] = {
    Ending.KILLED_BY_OWNER: "person",
    Ending.KILLED_BY_ADMIN: "person",
    Ending.KILLED_BY_SYSTEM: "farm",
}


def end_proofs(evidence: Evidence, *more: Proof) -> list[Proof]:
    return [*stated(evidence.job)[1:], *more, cite.usage(evidence.job)]


def stated_ending(evidence: Evidence) -> Finding | None:
    ending = evidence.job.ending
    if ending in (Ending.RUN_LIMIT, Ending.CPU_LIMIT, Ending.MEMORY_LIMIT):
        return _limit(evidence, ending, Confidence.CONFIRMED)
    if ending is Ending.STEP_RUN_LIMIT:
        summary, proofs = say("summary.step_runlimit"), end_proofs(evidence)
        return Finding(Cause.EXIT_RUNLIMIT, Confidence.LIKELY, summary, proofs, variant="step")
    if ending is Ending.COULD_NOT_START:
        summary = say("summary.could_not_start")
        return Finding(Cause.EXIT_COMMAND, Confidence.CONFIRMED, summary, end_proofs(evidence))
    if ending is Ending.COULD_NOT_WRITE:
        summary = say("summary.could_not_write", path=evidence.job.output_file)
        proofs = stated(evidence.job)
        if gap := evidence.remains and evidence.remains.output_folder:
            proofs.insert(
                0, Proof(say("failure.folder", folder=gap.source, why=gap.why), gap.source)
            )
        return Finding(Cause.EXIT_COMMAND, Confidence.LIKELY, summary, proofs, variant="output")
    # Schedulers have more limits than have an ending of their own.
    kind = evidence.remains and evidence.remains.catalogue.kind_of(evidence.job.end_reason or "")
    if kind and kind.blame == "request":
        return advice.of_kind(kind).finding(Confidence.CONFIRMED, end_proofs(evidence))
    if kind and kind.id == "external-signal" and not evidence.job.killed_by:
        return _by_an_external_signal(evidence, advice.of_kind(kind))
    return killed(evidence, Confidence.CONFIRMED) if ending else None


def _by_an_external_signal(evidence: Evidence, advised: advice.Advice) -> Finding:
    job = evidence.job
    is_at_once = job.run_seconds is not None and job.run_seconds <= AT_ONCE_SECONDS
    if is_at_once and not job.cpu_seconds:
        summary = say("ending.external_at_once", time=duration(job.run_seconds))
        fix = say("ending.fix_external_at_once", host=next(iter(job.hosts), None))
        advised = advised._replace(summary=summary, fix=fix, liability=Liability("farm", "helps"))
    return advised.finding(Confidence.CONFIRMED, end_proofs(evidence) + cite.last_output(evidence))


def killed_by_someone(evidence: Evidence) -> Finding | None:
    return killed(evidence, Confidence.CONFIRMED) if evidence.job.killed_by else None


def killed(evidence: Evidence, confidence: Confidence) -> Finding:
    job = evidence.job
    killer = job.killed_by or (job.user if job.ending is Ending.KILLED_BY_OWNER else None)
    if killer:
        key = "summary.killed_by_owner" if killer == job.user else "summary.killed_by_other"
    else:
        by_ending = {Ending.KILLED_BY_ADMIN: "admin", Ending.KILLED_BY_SYSTEM: "system"}
        by = by_ending.get(job.ending) if job.ending else None
        key = f"summary.killed_by_{by}" if by else "summary.killed"
    summary = say(key, user=killer, at=job.ended_at)
    proofs = end_proofs(evidence) + cite.last_output(evidence) if job.started_at else stated(job)
    if job.killed_by:
        proofs.insert(0, Proof(say("fact.kill_request", user=job.killed_by), job.source))
    blame = "person" if killer else _BLAME_FOR_A_KILL.get(job.ending)
    liability = Liability(blame, "helps" if blame and job.started_at else None)
    return Finding(Cause.EXIT_KILLED, confidence, summary, proofs, own_liability=liability)


def _share(used: float | None, limit: float | None) -> float:
    return used / limit if used and limit else 0


def over_a_limit(evidence: Evidence) -> Finding | None:
    """Where no reason is stated, use is compared with the limits."""
    job = evidence.job
    if job.limits_are_stated:
        return None
    from_outside = job.exit_code in ENDED_FROM_OUTSIDE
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


def warned_of_the_limit(evidence: Evidence) -> Finding | None:
    """A job can ask for a signal some time before its run limit, and may then die of it."""
    job = evidence.job
    if job.exit_code not in _WARNINGS or not (job.run_limit_seconds and job.run_seconds):
        return None
    left = job.run_limit_seconds - job.run_seconds
    if not 0 <= left <= min(LONGEST_WARNING_SECONDS, job.run_limit_seconds / 10):
        return None
    name, limit = _WARNINGS[job.exit_code], duration(job.run_limit_seconds)
    summary = say("ending.warned", signal=name, left=duration(left), limit=limit)
    confidence = Confidence.LIKELY if left <= USUAL_WARNING_SECONDS else Confidence.POSSIBLE
    proofs = end_proofs(evidence) + cite.last_output(evidence)
    return Finding(Cause.EXIT_RUNLIMIT, confidence, summary, proofs, kind="run-limit")


def _limit(evidence: Evidence, ending: Ending, confidence: Confidence) -> Finding:
    job = evidence.job
    proofs = end_proofs(evidence) + cite.last_output(evidence)
    if ending is Ending.MEMORY_LIMIT:
        summary = say("summary.memlimit", used=size(job.max_mem_mb), limit=size(job.mem_limit_mb))
        return Finding(Cause.EXIT_MEMLIMIT, confidence, summary, proofs, kind="host-memory")
    if ending is Ending.CPU_LIMIT:
        used, limit = duration(job.cpu_seconds), duration(job.cpu_limit_seconds)
        return Finding(
            Cause.EXIT_CPULIMIT, confidence, say("summary.cpulimit", used=used, limit=limit), proofs
        )
    limit = duration(job.run_limit_seconds)
    waited = no_license.at_the_run_limit(evidence)
    if waited and (job.idle_factor or 0) < 2 * BUSY_CORES:
        return waited
    # A job that idled up to its limit was stuck on something, which only its log would show.
    was_idle = job.idle_factor is not None and job.idle_factor < BUSY_CORES
    if was_idle and not evidence.logs and confidence is Confidence.CONFIRMED:
        confidence = Confidence.LIKELY
    summary = say("summary.runlimit", used=duration(job.run_seconds), limit=limit)
    # It may have hung after an error, and then more time would not help.
    for logged in logged_causes(evidence)[:1]:
        if logged.is_sure and not (
            logged.cause.kind and logged.cause.kind.cause == Cause.EXIT_RUNLIMIT
        ):
            proofs = logged.proofs[:1] + end_proofs(evidence)
    return Finding(Cause.EXIT_RUNLIMIT, confidence, summary, proofs, kind="run-limit")
