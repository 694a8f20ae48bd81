"""Sorting a snapshot's jobs into groups that share a cause."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bwhy_tools.base.wording import say
from bwhy_tools.checks import blocking
from bwhy_tools.checks.blocking import Cycle, Holding
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Contest, JobIndex
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep import host_groups, state_groups
from bwhy_tools.sweep.blocking_jobs import BlockingJob, BlockingJobFinder
from bwhy_tools.sweep.groups import Group, Pool, waiting_slot_hours
from bwhy_tools.sweep.license_groups import LicenseWaits, cycle_groups


class Cost(NamedTuple):
    wasted_slot_hours: float
    waiting_slot_hours: float


class Triage(NamedTuple):
    snapshot: Snapshot
    groups: list[tuple[Group, Cost]]  # the costliest first
    contests: list[tuple[Contest, list[Holding]]]  # the longest queue first
    cycles: list[Cycle]
    blocking_jobs: list[BlockingJob]  # the one that frees the most first
    in_turn: Counter[str]
    others: int  # running, with no sign of trouble


async def triage(snapshot: Snapshot, sources: Sources) -> Triage:
    """The order matters: a job joins the first group that explains it."""
    pool, index = Pool(snapshot), JobIndex(snapshot.jobs, snapshot.at)
    contests = [index.contest(each) for each in snapshot.licenses.features if each.waiters]
    cycles = blocking.cycles(contests, snapshot.trails, snapshot.at)
    waits = LicenseWaits(pool, snapshot.licenses, index, sources.messages)
    found = [
        *state_groups.suspended_groups(pool),
        *cycle_groups(pool, cycles),
        *waits.queued(contests),
        *host_groups.host_groups(pool, snapshot),
        *waits.unqueued(),
        *await host_groups.file_system_groups(pool, snapshot, sources),
        *waits.server_down(),
        *_idle_group(pool),
    ]
    pending, in_turn = state_groups.pending_groups(pool, snapshot, sources.messages)
    groups = _merged([*found, *pending])
    contests += _unqueued_contests(groups, snapshot, index)
    contests.sort(key=lambda each: -len(each.waiters))
    held = [(each, blocking.holdings(each, snapshot.trails, snapshot.at)) for each in contests]
    costs = [(group, _cost(group, pool)) for group in groups]
    return Triage(
        snapshot,
        sorted(costs, key=lambda pair: pair[1], reverse=True),
        held,
        cycles,
        BlockingJobFinder(snapshot, index, pool).find(held, cycles, groups),
        in_turn,
        others=len(pool.left()),
    )


def _idle_group(pool: Pool) -> Iterator[Group]:
    idle = [job for job in pool.idle() if (job.run_seconds or 0) >= blocking.IDLE_AFTER_SECONDS]
    idle.sort(key=pool.wasted_slot_hours, reverse=True)
    yield Group("undetermined", "idle", say("sweep.idle"), pool.take(idle), True)


def _merged(groups: Iterable[Group]) -> list[Group]:
    by_key: dict[str, Group] = {}
    for group in filter(lambda group: group.jobs, groups):
        first = by_key.setdefault(group.key, group)
        if first is not group:
            first.jobs += group.jobs
            first.proofs += [proof for proof in group.proofs if proof not in first.proofs][:1]
            del first.proofs[3:]
    return list(by_key.values())


def _unqueued_contests(groups: list[Group], snapshot: Snapshot, index: JobIndex) -> list[Contest]:
    features = {(each.name, each.server): each for each in snapshot.licenses.features}
    contests = []
    for group in groups:
        feature = features.get((group.subject, group.rests_on))
        if group.cause == "pend-license":
            contests.append(state_groups.reservation_contest(group, snapshot))
        elif group.cause == "license-wait" and feature and not feature.waiters:
            contests.append(index.contest(feature, suspects=group.jobs))
    return contests


def _cost(group: Group, pool: Pool) -> Cost:
    return Cost(
        sum(map(pool.wasted_slot_hours, group.jobs)), sum(map(waiting_slot_hours, group.jobs))
    )
