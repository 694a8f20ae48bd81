"""Who waits for whom, through processes and other jobs, down to the holders of a license."""

from collections.abc import Callable
from dataclasses import replace

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.awaited import worst_first
from bwhy_tools.checks.blocking import Holding
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.inside.wording import WaitNode
from bwhy_tools.checks.license_context import holders_of
from bwhy_tools.checks.pending.chain import follow
from bwhy_tools.checks.pending.dependency import worst_end
from bwhy_tools.checks.standing import OVER, Link, Standing
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Phase
from bwhy_tools.facts.kinds import FlowKind
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.licenses.claims import Claim

MAX_HOLDERS = 3
MAX_JOBS = 4


def wait_tree(evidence: Evidence, finding: Finding) -> list[WaitNode]:
    job = evidence.job
    if others := _other_jobs(evidence, finding):
        whole_job = (
            say("waits.job", job=job.id, user=job.user)
            if job.queue
            else say("flow.process", name=job.name)
        )
        waits_for = say("flow.waits_children" if evidence.children else "flow.waits_dependency")
        return [
            WaitNode(whole_job, waits_for, next(iter(job.hosts), None), job=job.id, children=others)
        ]
    processes = evidence.inside.waits if evidence.inside and job.phase is Phase.RUNNING else []
    if finding.cause != Cause.LICENSE_WAIT or finding.feature is None:
        return processes
    waits_for = say("waits.license", feature=finding.feature.name)
    holders = _holders(evidence, finding, finding.feature)
    if grafted := _grafted(processes, waits_for, holders):
        return grafted
    whole_job = say("waits.job", job=job.id, user=job.user)
    host = next(iter(job.hosts), None)
    return [WaitNode(whole_job, waits_for, host, job=job.id, children=holders), *processes]


def short_tree(nodes: list[WaitNode]) -> list[WaitNode]:
    """Keep what a short report draws: nothing, if its summary and proofs tell the whole wait."""
    kept = _without(nodes, lambda node: node.is_go_between)
    return kept if _count_of_real_waits(kept) > 1 else []


def _without(nodes: list[WaitNode], is_left_out: Callable[[WaitNode], bool]) -> list[WaitNode]:
    kept = []
    for node in nodes:
        children = _without(node.children, is_left_out)
        kept += children if is_left_out(node) else [replace(node, children=children)]
    return kept


def _count_of_real_waits(nodes: list[WaitNode]) -> int:
    return sum((x.on is not On.CHILDREN) + _count_of_real_waits(x.children) for x in nodes)


def _other_jobs(evidence: Evidence, finding: Finding) -> list[WaitNode]:
    if finding.cause == Cause.PEND_DEPENDENCY:
        return _chain(evidence)
    if finding.kind not in list(FlowKind):
        return []
    is_shown = [
        x for x in evidence.children if x.standing not in OVER or x.job.id == finding.values["job"]
    ]
    children = sorted(worst_first(is_shown), key=lambda each: each.job.id != finding.values["job"])
    # Only the first is drawn in full, or the tree would not fit a screen.
    nodes = [_job(each, in_full=each is children[0]) for each in children[:MAX_JOBS]]
    return nodes + _rest(len(children) - len(nodes))


def _chain(evidence: Evidence) -> list[WaitNode]:
    chain = follow(evidence.job, evidence.pending.depended_on)
    worst = worst_end(evidence, chain)
    if worst is None:
        return []
    step, end = worst
    nodes, between = [_job(end, in_full=True)], step.path[:-1]
    if between[MAX_JOBS:]:
        nodes = [replace(_rest(len(between) - MAX_JOBS)[0], children=nodes)]
    for each in reversed(between[:MAX_JOBS]):
        name = Awaited(each.job, Link.STATED).name
        nodes = [
            WaitNode(name, say("flow.waits_dependency"), None, job=each.job.id, children=nodes)
        ]
    return nodes + _rest(len(chain.ends) - 1)


def _job(other: Awaited, in_full: bool) -> WaitNode:
    finding, standing = other.finding, other.standing
    has_a_cause = finding and standing not in (Standing.WORKS, Standing.DONE)
    cause = say(f"cause.{finding.cause}") if finding and has_a_cause else None
    state = say("flow.state", what=say(f"flow.standing.{standing.value}"), cause=cause)
    node = WaitNode(other.name, state, next(iter(other.job.hosts), None), job=other.job.id)
    if not (in_full and finding and other.evidence) or standing is Standing.WORKS:
        return node
    below = _without_shells(wait_tree(other.evidence, finding))
    # A node for the whole job would say the same again.
    is_whole = [each.job == other.job.id and each.pid is None for each in below]
    return replace(node, children=below[0].children if any(is_whole[:1]) else below)


def _without_shells(nodes: list[WaitNode]) -> list[WaitNode]:
    """Leave out the processes that only wait for their children."""
    kept = (_without_shells(x.children) if x.on is On.CHILDREN else [x] for x in nodes)
    return [node for each in kept for node in each]


def _rest(count: int) -> list[WaitNode]:
    return [WaitNode(say("unit.more", count=count), say("waits.left_out"), None)] * (count > 0)


def _grafted(nodes: list[WaitNode], waits_for: Text, holders: list[WaitNode]) -> list[WaitNode]:
    """Hang the holders under the first process that waits for the server. Empty: none does."""
    for position, node in enumerate(nodes):
        if node.on is On.LICENSE:
            changed = replace(node, waits_for=waits_for, children=holders)
        elif children := _grafted(node.children, waits_for, holders):
            changed = replace(node, children=children)
        else:
            continue
        return [*nodes[:position], changed, *nodes[position + 1 :]]
    return []


def _holders(evidence: Evidence, finding: Finding, feature: Feature) -> list[WaitNode]:
    held = holders_of(evidence, finding)
    if held is None:
        unknown = [Claim(seat, (), False) for seat in feature.holders()]
        holdings = [Holding(claim, claim.seat.seats, None, False, None) for claim in unknown]
    else:
        _, holdings = held
    nodes = [_holder(each, evidence.asker) for each in holdings[:MAX_HOLDERS]]
    return nodes + _rest(len(holdings) - len(nodes))


def _holder(holding: Holding, asker: str | None) -> WaitNode:
    seat, job = holding.claim.seat, holding.claim.job
    if job is None:
        who = say("waits.person", user=seat.user, host=seat.host)
    else:
        who = say("waits.your_job" if job.user == asker else "waits.job", job=job.id, user=job.user)
    holds = say("waits.holds_idle" if holding.is_idle else "waits.holds", count=holding.seats)
    return WaitNode(who, holds, seat.host, seat.pid, job.id if job else None)
