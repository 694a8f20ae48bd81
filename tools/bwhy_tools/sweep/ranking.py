"""Sorting a snapshot's jobs into groups. Each job's cause comes from the checks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.checks import blocking
from bwhy_tools.checks.activity import Pace
from bwhy_tools.checks.cycles import Cycle, cycles, describe_cycle
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import SUSPENDED, WAITING, Job, Phase
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Contest, JobIndex, reservation_contest
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.blocking_jobs import BlockingJob, BlockingJobFinder
from bwhy_tools.sweep.flows import find_drivers, held_up_by_others
from bwhy_tools.sweep.folders import idle_folders
from bwhy_tools.sweep.groups import Cost, Group, cost_of, merged
from bwhy_tools.sweep.scope import WHOLE_CLUSTER, Held, Scope, Stakes
from bwhy_tools.sweep.seats import possible_waiters, set_groups
from bwhy_tools.sweep.started import StartedJobs, paces_of
from bwhy_tools.sweep.verdicts import Verdicts
from bwhy_tools.sweep.waiting import Limits, limits_on, waiting_evidence, waiting_looks


class Ranking(NamedTuple):
    snapshot: Snapshot
    groups: list[tuple[Group, Cost]]  # the costliest first
    contests: list[Held]  # the longest queue first
    cycles: list[Cycle]
    blocking_jobs: list[BlockingJob]  # the one that frees the most first
    in_turn: Counter[str]
    others: int  # running, with no sign of trouble
    gaps: list[Gap]
    idle_ids: set[str]  # whatever the reason
    possible_drivers: set[str]
    children: dict[str, list[Job]]  # by their driver's id
    waiting_their_turn: list[tuple[str, list[Job]]]  # by cause. A group overrules this


async def ranked(snapshot: Snapshot, sources: Sources, scope: Scope = WHOLE_CLUSTER) -> Ranking:
    """Every job is judged. `scope` only chooses which are counted and listed."""
    features, trails = snapshot.licenses.features, snapshot.trails
    index = JobIndex(snapshot.jobs, snapshot.at, snapshot.clients, features)
    contests = [index.contest(each) for each in features if each.waiters]
    found_cycles = cycles(contests, trails, snapshot.at)
    started = [job for job in snapshot.jobs if job.phase not in WAITING]
    paces = paces_of(started, trails)
    idle = [x for x in started if paces.get(x.id) is Pace.IDLE and x.phase is Phase.RUNNING]
    idle_ids = {job.id for job in idle}

    # A job that is explained is no evidence for another cause, so each is taken out in turn.
    in_cycles = list(_cycle_groups(found_cycles))
    in_a_cycle = {job.id for group in in_cycles for job in group.jobs}
    reader = StartedJobs(snapshot, contests, sources.messages)
    may_wait = possible_waiters(contests, found_cycles, index, paces, trails)
    drivers = find_drivers(snapshot.jobs)
    set_aside = (
        (may_wait.keys() | idle_ids & drivers.children.keys()) - reader.requests.keys() - in_a_cycle
    )
    explained = in_a_cycle | set_aside | drivers.possible
    unexplained = [x for x in idle if x.id not in explained and not reader.has_a_lead(x)]
    folders = await idle_folders(idle, unexplained, snapshot, sources)
    aside = [job for job in started if job.id in set_aside]
    started = [job for job in started if job.id not in in_a_cycle and job.id not in set_aside]
    # Among groups that cost the same, what the scheduler states comes before what is inferred.
    started.sort(key=lambda job: job.phase not in SUSPENDED)
    started, started_outside = scope.split(started)
    pending = [job for job in snapshot.jobs if job.phase in WAITING]
    waiting, waiting_outside = scope.split(pending)

    verdicts, looks = Verdicts(trails), waiting_looks(waiting)
    limits, gaps = await limits_on(looks, sources)
    found = [*in_cycles, *verdicts.on_started(reader.evidence(started, paces, folders))]
    found += verdicts.on_waiting(waiting_evidence(looks, snapshot.hosts, limits, sources.messages))
    if scope != WHOLE_CLUSTER:
        # The rest matter as rivals for seats, and as holders that may be waiting themselves.
        rest, looks = Verdicts(trails), waiting_looks(waiting_outside)
        found += rest.on_started(reader.evidence(started_outside, paces, folders))
        found += rest.on_waiting(
            waiting_evidence(looks, snapshot.hosts, Limits(), sources.messages)
        )
    # A driver is more likely to wait for its child than for a license.
    idle_drivers = [job for job in aside if job.id in drivers.children]
    others_may_wait = [job for job in aside if job.id not in drivers.children]
    found = merged([*found, *set_groups(others_may_wait, may_wait, contests)], snapshot.jobs)
    stuck = [each for each in found if each.cause != Cause.UNDETERMINED]
    unplaced = _in_none_of(found, [job for job in pending if job.conditions])
    behind = list(held_up_by_others(idle_drivers, unplaced, drivers.children, stuck, snapshot.jobs))
    idle_drivers = _in_none_of(behind, idle_drivers)
    behind += set_groups([x for x in idle_drivers if x.id in may_wait], may_wait, contests)
    everyones = merged([*found, *behind], snapshot.jobs)
    groups = [replace(x, jobs=jobs) for x in everyones if (jobs := scope.split(x.jobs)[0])]

    contests += _unqueued_contests(everyones, snapshot, index)
    contests.sort(key=lambda each: -len(each.waiters))
    held = [(each, blocking.holdings(each, trails, snapshot.at)) for each in contests]
    stakes = Stakes(scope, held)
    found_cycles = [each for each in found_cycles if stakes.awaits(each.links[0][2])]
    costs = [(group, cost_of(group, trails)) for group in groups]
    finder = BlockingJobFinder(snapshot, index, idle_ids, held, drivers.possible)
    now_placed = {job.id for group in behind for job in group.jobs}
    in_turn = Counter(
        cause for cause, jobs in verdicts.in_turn for x in jobs if x.id not in now_placed
    )
    return Ranking(
        snapshot,
        sorted(costs, key=lambda pair: pair[1], reverse=True),
        stakes.contests(),
        found_cycles,
        finder.find(found_cycles, everyones, stakes),
        in_turn,
        verdicts.others + len(scope.split(_in_none_of(behind, idle_drivers))[0]),
        [*snapshot.gaps, *gaps, *verdicts.gaps.values()],
        idle_ids,
        drivers.possible,
        drivers.children,
        verdicts.in_turn,
    )


def _in_none_of(groups: Sequence[Group], jobs: list[Job]) -> list[Job]:
    placed = {job.id for group in groups for job in group.jobs} if jobs else set()
    return [job for job in jobs if job.id not in placed]


def _cycle_groups(found: Sequence[Cycle]) -> Iterator[Group]:
    """These are license waits too, which only several jobs together show to be a cycle."""
    for cycle in filter(lambda cycle: cycle.is_hopeless, found):
        features = sorted({held.name for _, held, _ in cycle.links})
        servers = "\n".join(sorted({held.server or "" for _, held, _ in cycle.links}))
        summary = say("sweep.cycle", features=features)
        proofs = [Proof(describe_cycle(cycle), servers)]
        jobs = {job.id: job for job, _, _ in cycle.links if job.phase not in SUSPENDED}
        # A tool may give up its seat, or time out, so even a closed cycle is an inference.
        if jobs:
            subject = ", ".join(features)
            yield Group("license-cycle", subject, summary, [*jobs.values()], True, proofs, servers)


def _unqueued_contests(groups: list[Group], snapshot: Snapshot, index: JobIndex) -> list[Contest]:
    features = {(each.name, each.server): each for each in snapshot.licenses.features}
    contests = []
    for group in groups:
        feature = features.get((group.subject, group.rests_on))
        if group.cause == Cause.PEND_LICENSE:
            contests.append(reservation_contest(group.subject, group.jobs, snapshot.jobs))
        elif group.cause == Cause.LICENSE_WAIT and feature and not feature.waiters:
            contests.append(index.contest(feature, suspects=group.jobs))
    return contests
