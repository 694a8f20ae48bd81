"""From a ranking to its result, with a menu for each suggestion that the caller may act on."""

from dataclasses import replace

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, GapKind, Refused
from bwhy_tools.base.wording import Text, Wording, one_line, say
from bwhy_tools.checks.blocking import Holding
from bwhy_tools.checks.cycles import Cycle, describe_cycle
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.license_expiry import expiries
from bwhy_tools.checks.loss_guard import Objection, objection_to_ending_a_holder
from bwhy_tools.collect.before_a_loss import watch_for_progress, with_output
from bwhy_tools.collect.inside import look_inside
from bwhy_tools.collect.snapshot import take_snapshot, with_clients
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Contest
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.remediation.options import as_actions, options_for_blocking_job, to_take_a_seat
from bwhy_tools.results.diagnosis import ProofInfo
from bwhy_tools.results.sweep import (
    ContestInfo,
    CycleInfo,
    GroupInfo,
    Suggestion,
    Sweep,
    WaiterInfo,
)
from bwhy_tools.service.core import Service
from bwhy_tools.service.licenses import as_holding
from bwhy_tools.service.triage_figures import as_bad_host
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.blocking_jobs import BlockingJob
from bwhy_tools.sweep.failing_hosts import failing_hosts
from bwhy_tools.sweep.groups import Cost, Group
from bwhy_tools.sweep.ranking import Ranking, ranked
from bwhy_tools.sweep.scope import Scope

MAX_SUGGESTIONS = 5
# Of the jobs in a group, and of the holders and waiters of a feature, when there is a limit.
MAX_LISTED = 50
MAX_USERS = 20
# A sweep must stay quick. The re-check after a pick watches for longer.
WATCH_SECONDS = 2


async def sweep(
    service: Service,
    limit: int | None,
    with_menus: bool = True,
    *,
    user: str | None = None,
    queue: str | None = None,
) -> tuple[Sweep, Snapshot]:
    sources, scope = service.sources(), Scope.asked(user, queue)
    if sources.access.caller and not sources.access.is_operator:
        raise Refused(say("refusal.operators_only"))
    snapshot, failing = await both(take_snapshot(sources), or_gap(failing_hosts(sources)))
    found = await ranked(await with_clients(sources, snapshot), sources, scope)
    result = await _present(found, scope, sources, service.wording, limit)
    if isinstance(failing, list):
        result.bad_hosts = [as_bad_host(each, service.wording) for each in failing]
    elif failing.kind is not GapKind.NOT_RECORDED:
        result.gaps.append(service.wording(failing.text))
    with_menus = with_menus and service.makes_menus
    candidates = found.blocking_jobs[:MAX_SUGGESTIONS]
    looks = await gather(_look_into(each.job, sources) for each in candidates)
    result.gaps += [service.wording(remark) for _, remark in looks if remark]
    for blocking_job, (objection, _) in zip(candidates, looks, strict=True):
        if objection and objection.is_working:
            continue
        doubt = objection.why if objection else None
        suggestion, no_menu = await _suggestion(blocking_job, doubt, service, sources, with_menus)
        result.suggestions.append(suggestion)
        if no_menu:
            result.gaps.append(service.wording(no_menu))
            with_menus = False
    return result, found.snapshot


async def _look_into(job: Job, sources: Sources) -> tuple[Objection | None, Text | None]:
    """Say what speaks against ending a holder, and what there is to remark."""
    if job.phase is not Phase.RUNNING:
        return None, None
    # The list of all jobs leaves out their output files.
    in_full = await or_gap(sources.read_jobs([job.id]))
    if isinstance(in_full, Gap) or not in_full:
        evidence = Evidence(job, sources.messages)
    else:
        evidence = await with_output(sources, Evidence(in_full[0], sources.messages))
    evidence = replace(evidence, asker=sources.site.user)
    if sources.settings.may_probe:
        evidence = await look_inside(sources, evidence)
    seconds = min(WATCH_SECONDS, sources.settings.sample_interval)
    objection = await watch_for_progress(sources, evidence, objection_to_ending_a_holder, seconds)
    if objection and objection.is_working:
        return objection, say("gap.holder_works", job=job.id, work=objection.why)
    is_seen = not objection and (evidence.inside or not sources.settings.may_probe)
    if is_seen or not evidence.gaps:
        return objection, None
    return objection, say("gap.not_inspected", job=job.id, why=[gap.text for gap in evidence.gaps])


async def _present(
    found: Ranking, scope: Scope, sources: Sources, wording: Wording, limit: int | None
) -> Sweep:
    """`limit` bounds the groups and the features. None leaves nothing out."""
    listed, jobs = MAX_LISTED if limit else None, found.snapshot.jobs
    features, today = found.snapshot.licenses.features, found.snapshot.at.date()
    expiring = expiries(features, today, sources.settings.expiry_days)
    return Sweep(
        at=found.snapshot.at,
        cluster=await sources.cluster_name(),
        user=scope.user,
        queue=scope.queue,
        job_count=len(scope.split(jobs)[0]),
        cluster_job_count=len(jobs),
        stuck=sum(len(group.jobs) for group, _ in found.groups),
        in_turn=dict(found.in_turn.most_common()),
        others=found.others,
        group_count=len(found.groups),
        groups=[as_group(*each, wording, listed) for each in found.groups[:limit]],
        blocking=[_contest(*each, wording, listed) for each in found.contests[:limit]],
        cycles=[_cycle(each, wording) for each in found.cycles[:limit]],
        blocking_count=len(found.contests),
        cycle_count=len(found.cycles),
        suggestions=[],
        suggestions_left_out=len(found.blocking_jobs[MAX_SUGGESTIONS:]),
        expiring=list(map(wording, expiring)),
        bad_hosts=[],
        notes=[wording(note) for note in scope.mismatches(jobs)],
        gaps=[wording(gap.text) for gap in found.gaps],
        cache_age_seconds=sources.cache_age,
    )


def as_group(group: Group, cost: Cost, wording: Wording, listed: int | None) -> GroupInfo:
    users = group.users
    return GroupInfo(
        cause=group.cause,
        subject=group.subject,
        summary=wording(group.summary),
        suspected=group.is_suspected,
        diagnose=group.jobs[0].id,
        diagnose_name=one_line(group.jobs[0].name, 60),
        job_count=len(group.jobs),
        jobs=[job.id for job in group.jobs[:listed]],
        user_count=len(users),
        users=users[:MAX_USERS],
        slots=sum(job.slots for job in group.jobs),
        wasted_slot_hours=round(cost.wasted_slot_hours, 1),
        waiting_slot_hours=round(cost.waiting_slot_hours, 1),
        evidence=[
            ProofInfo(text=wording(each.text), source=one_line(each.source))
            for each in group.proofs
        ],
    )


def _contest(
    contest: Contest, holdings: list[Holding], wording: Wording, listed: int | None
) -> ContestInfo:
    feature = contest.feature
    return ContestInfo(
        feature=feature.name,
        server=feature.server,
        issued=feature.issued,
        in_use=feature.in_use,
        holders=[as_holding(each, contest, wording) for each in holdings[:listed]],
        holder_count=len(holdings),
        waiter_count=len(contest.waiters),
        waiters=[
            WaiterInfo(
                user=claim.seat.user,
                host=claim.seat.host,
                jobs=[job.id for job in claim.jobs],
                ambiguous=claim.is_ambiguous,
            )
            for claim in contest.waiters[:listed]
        ],
    )


def _cycle(cycle: Cycle, wording: Wording) -> CycleInfo:
    return CycleInfo(
        jobs=list(dict.fromkeys(job.id for job, _, _ in cycle.links)),
        features=list(dict.fromkeys(held.name for _, held, _ in cycle.links)),
        closed=cycle.is_closed,
        text=wording(describe_cycle(cycle)),
    )


async def _suggestion(
    found: BlockingJob, doubt: Text | None, service: Service, sources: Sources, with_menu: bool
) -> tuple[Suggestion, Text | None]:
    """Also say why it has no menu. A menu is about one job, so no pick can reach a second."""
    options = await options_for_blocking_job(
        sources, found.job, found.block.text if found.cause == "idle-holder" else found.why
    )
    summary = found.why
    if doubt:
        options = [option for option in options if not ACTIONS[option.kind].loses_work]
        summary = say("sweep.doubted", summary=summary, user=found.job.user, why=doubt)
    elif found.cause == "idle-holder":
        options += to_take_a_seat(sources, found.block)
    suggestion = Suggestion(
        job=found.job.id,
        user=found.job.user,
        cause=found.cause,
        summary=service.wording(summary),
        in_doubt=doubt is not None,
        seats=found.seats,
        waiting=found.waiting,
        actions=as_actions(options, service.wording),
        menu=None,
    )
    if with_menu and any(option.steps for option in options):
        approvals = service.approvals(sources)
        try:
            menu = await approvals.propose(found.job, found.cause, suggestion.summary, options)
        except BwhyError as error:
            return suggestion, say("gap.no_menu", why=error.text)
        suggestion.menu = menu.menu
    return suggestion, None
