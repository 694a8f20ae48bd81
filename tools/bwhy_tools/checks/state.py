"""Causes that the scheduler states itself."""

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks import cite
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof, Shared
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import SUSPENDED, Job, Phase


def stated(job: Job) -> list[Proof]:
    proofs = [Proof(say("fact.state", state=job.state), job.source, is_detail=True)]
    proofs += [Proof(say("fact.reason", reason=reason), job.source) for reason in job.reasons[:5]]
    if job.exit_code:
        # The header gives the code only beside the time of the end.
        text = say("fact.exit_code", code=job.exit_code)
        proofs.append(Proof(text, job.source, is_detail=job.ended_at is not None))
    if job.end_reason:
        proofs.append(Proof(say("fact.reason", reason=job.end_reason), job.source))
    return proofs


def check_suspended(evidence: Evidence) -> Finding | None:
    job = evidence.job
    if job.phase not in SUSPENDED:
        return None
    proofs = stated(job)
    if job.suspended_at:
        paused = duration((job.seen_at - job.suspended_at).total_seconds())
        text = say("fact.suspended_since", since=job.suspended_at, paused=paused)
        proofs.append(Proof(text, job.source))
    proofs.append(cite.usage(job))
    by = "user" if job.phase is Phase.SUSPENDED_BY_USER else "system"
    shared = Shared(job.queue, say(f"sweep.suspended_{by}", queue=job.queue), stated(job)[1:2])
    if by == "user":
        summary = say("summary.suspended_user")
        return Finding(Cause.SUSPENDED_USER, Confidence.CONFIRMED, summary, proofs, shared=shared)
    proofs += [cite.host_load(host, evidence.hosts_source) for host in evidence.hosts[:1]]
    summary = say("summary.suspended_system", reason=job.reasons[0] if job.reasons else None)
    return Finding(Cause.SUSPENDED_SYSTEM, Confidence.CONFIRMED, summary, proofs, shared=shared)


def check_out_of_contact(evidence: Evidence) -> Finding | None:
    job = evidence.job
    if job.phase is not Phase.OUT_OF_CONTACT:
        return None
    proofs = stated(job)
    for host in evidence.hosts[:3]:
        text = say("fact.host_status", host=host.name, status=host.status)
        proofs.append(Proof(text, evidence.hosts_source))
    if evidence.fresh_log:
        proofs += cite.last_output(evidence)
    summary = say("summary.host_unreachable", host=job.hosts[0] if job.hosts else None)
    shared = lost_host(evidence)
    return Finding(Cause.HOST_UNREACHABLE, Confidence.CONFIRMED, summary, proofs, shared=shared)


def lost_host(evidence: Evidence) -> Shared | None:
    """A job on several hosts is put down to the dead one."""
    host = min(evidence.hosts, key=lambda host: host.reachable is not False, default=None)
    if host is None:
        return None
    key = "sweep.host_unreachable" if host.reachable is False else "sweep.out_of_contact"
    return Shared(host.name, say(key, host=host.name, status=host.status), rests_on="hosts")
