"""A job that depends on others fares as the worst of those at the ends of its chains."""

from dataclasses import replace

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.awaited import by_cause, for_the_culprit, proofs_down
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.finding import Finding, Outlook, Proof
from bwhy_tools.checks.pending import figures
from bwhy_tools.checks.pending.chain import Chain, Step, follow
from bwhy_tools.checks.pending.common import found
from bwhy_tools.checks.pending.fit import fit
from bwhy_tools.checks.standing import HELD_UP, Link, Standing
from bwhy_tools.facts.job import FINISHED, PendingReason, Phase, ReasonKind
from bwhy_tools.facts.kinds import FlowKind

MAX_STEPS_SHOWN = 4


def worst_end(evidence: Evidence, chain: Chain) -> tuple[Step, Awaited] | None:
    examined = {each.job.id: each for each in evidence.chain_ends}
    ends = [(x, examined.get(x.job.id) or Awaited(x.job, Link.STATED)) for x in chain.ends]
    required = [pair for pair in ends if pair[0].is_required]
    if broken := [pair for pair in required if pair[0].job.phase in FINISHED]:
        return broken[0]
    live = [pair for pair in ends if pair[0].job.phase not in FINISHED]
    # Of alternatives, one that gets on is enough.
    alternatives = [pair for pair in live if not pair[0].is_required]
    best = sorted(alternatives, key=lambda pair: pair[1].rank)[-1:]
    return min([*required, *best] or ends, key=lambda pair: pair[1].rank, default=None)


def check_dependency(evidence: Evidence, reason: PendingReason) -> Finding:
    job = evidence.job
    chain = follow(job, evidence.pending.depended_on)
    condition = say("fact.dependency", condition=job.dependency)
    proofs = [Proof(condition, job.source)] if job.dependency else []
    is_never = reason.kind is ReasonKind.DEPENDENCY_NEVER

    def finding(summary: Text, outlook: Outlook | None, missing: Text | None = None) -> Finding:
        outlook = Outlook.NEVER if is_never else outlook
        topic = "dependency.never" if outlook is Outlook.NEVER else "dependency"
        missing = missing or say("missing.dependency")
        return found(evidence, reason, topic, summary, outlook, proofs, missing=missing)

    if chain.circle and chain.circle.is_required:
        jobs = [each.job.id for each in chain.circle.path]
        return finding(say("flow.circle", jobs=jobs), Outlook.NEVER)
    worst = worst_end(evidence, chain)
    if worst is None:
        return finding(say("summary.dependency_unseen"), None)
    step, end = worst
    proofs += _steps(step)
    summary = say("summary.dependency", job=end.job.id, state=end.job.state)
    if end.job.phase in FINISHED:
        if end.finding and end.job.phase is Phase.FAILED:
            proofs.append(
                Proof(say("flow.of_job", job=end.job.id, text=end.summary), end.job.source)
            )
        return finding(summary, Outlook.NEVER if step.is_required else None)
    if evidence.chain_ends[1:]:
        proofs += by_cause(evidence.chain_ends)
    if end.standing in HELD_UP and not is_never:
        last = end.way_down[-1]
        assert last.finding
        proofs += proofs_down(end)
        via = first_few([each.job.id for each in step.path[:-1]], 3) or None
        summary = say(
            "flow.behind", other=end.name, via=via, end=last.job.id, why=last.finding.summary
        )
        behind = finding(summary, None if last.passes_by_itself else Outlook.STUCK)
        # The other job's outlook is in its summary, and would be taken for this one's.
        behind = replace(behind, summary=say("flow.not_before", summary=summary, job=last.job.id))
        return for_the_culprit(replace(behind, kind=FlowKind.BEHIND_A_STUCK_JOB), end)
    if end.finding and end.evidence:
        proofs.append(Proof(say("flow.of_job", job=end.job.id, text=end.summary), end.job.source))
    if end.job.phase in (Phase.HELD, Phase.SUSPENDED_BY_USER):
        return finding(summary, Outlook.STUCK)
    return finding(summary, Outlook.IN_TIME if _all_will_run(evidence, chain) else None)


def _steps(last: Step) -> list[Proof]:
    proofs = [figures.other_job(each.job) for each in last.path]
    if (left_out := len(proofs) - MAX_STEPS_SHOWN) > 1:
        proofs[2:-2] = [Proof(say("flow.more_steps", count=left_out), last.job.source)]
    return proofs


def _all_will_run(evidence: Evidence, chain: Chain) -> bool:
    """A job that waits itself may never start, and one that was not examined may do anything."""
    around = evidence.pending
    queues = {queue.name: queue for queue in [*(around.other_queues or ()), around.queue] if queue}
    getting_on = {each.job.id for each in evidence.chain_ends if _gets_on(each)}
    return (
        chain.is_whole
        and all(x.job.id in getting_on and x.condition.wanted != "failed" for x in chain.ends)
        and all(
            {reason.kind for reason in job.pending_reasons} == {ReasonKind.DEPENDENCY}
            and job.queue in queues
            and queues[job.queue].dispatches
            and (job.slots == 1 or evidence.job.slots > 1)  # else its limits were not read
            and fit(job, queues[job.queue], around.layout).is_certain
            for job in chain.between
        )
    )


def _gets_on(end: Awaited) -> bool:
    if end.finding is None:
        return False
    # One that is bound for a limit will not end well, and a server not at all.
    will_end = end.finding.variant not in ("run-limit", "memory-limit", "serving")
    return (end.standing is Standing.WORKS and will_end) or end.finding.outlook is Outlook.IN_TIME
