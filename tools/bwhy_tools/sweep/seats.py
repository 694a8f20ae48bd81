"""Which jobs stand behind the requests that the license servers list as queued."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from bwhy_tools.base.wording import first_few, say
from bwhy_tools.checks.activity import Pace
from bwhy_tools.checks.blocking import Trails
from bwhy_tools.checks.cycles import Cycle
from bwhy_tools.checks.finding import Proof
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import BUSY_CORES, Job, Phase
from bwhy_tools.licenses.claims import Claim, Contest, JobIndex
from bwhy_tools.sweep.groups import Group


def queued_jobs(contests: Sequence[Contest], trails: Trails) -> dict[str, int]:
    """By job id, the position of the feature that it is certain to wait for."""
    requests: dict[str, int] = {}
    for position, contest in enumerate(contests):
        for job in (claim.job for claim in contest.waiters if claim.job):
            if job.phase is Phase.RUNNING and not _has_just_worked(job, trails):
                requests.setdefault(job.id, position)
    return requests


def possible_waiters(
    contests: Sequence[Contest],
    cycles: Sequence[Cycle],
    index: JobIndex,
    paces: Mapping[str, Pace],
    trails: Trails,
) -> dict[str, list[int]]:
    """By job id, the features whose requests may be its own. A job that computes is no waiter."""
    found: dict[str, list[int]] = defaultdict(list)
    for position, contest in enumerate(contests):
        by_place = defaultdict(list)
        for claim in _unexplained(contest, cycles):
            by_place[claim.place].append(claim)
        for claims in by_place.values():
            for job in _suspects(claims, index, paces, trails):
                # A job on several hosts may be suspected on each.
                if position not in found[job.id]:
                    found[job.id].append(position)
    return found


def _suspects(
    requests: list[Claim], index: JobIndex, paces: Mapping[str, Pace], trails: Trails
) -> list[Job]:
    """One that uses a little CPU is suspected only if too few idle ones could have asked."""
    sets = {each.seat.display: each.jobs for each in requests}
    jobs = {job.id: job for each in sets.values() for job in each}.values()
    computing = index.seen_computing(requests[0].seat)

    def is_still(job: Job) -> bool:
        if job.phase is not Phase.RUNNING or job.id in computing or _has_just_worked(job, trails):
            return False
        return paces.get(job.id) is Pace.IDLE or (job.idle_factor or 0) < BUSY_CORES

    still = list(filter(is_still, jobs))
    idle = [job for job in still if paces.get(job.id) is not Pace.SLOW]
    return idle if len(idle) >= len(requests) else still


def _unexplained(contest: Contest, cycles: Sequence[Cycle]) -> Iterator[Claim]:
    """A request that a cycle accounts for casts no suspicion on the neighbours of its job."""
    links = (link for each in cycles if each.is_presumed for link in each.links)
    members = {job.id for job, _, wanted in links if wanted is contest.feature}
    for claim in (each for each in contest.waiters if each.is_ambiguous):
        if members and (own := members.intersection(job.id for job in claim.jobs)):
            members.remove(min(own))
        else:
            yield claim


def set_groups(
    jobs: Sequence[Job], wanted: Mapping[str, list[int]], contests: Sequence[Contest]
) -> Iterator[Group]:
    """Group the jobs among which some wait, by the features that those may be waiting for."""
    by_features = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.idle_factor or 0):
        by_features[tuple(wanted[job.id])].append(job)
    for positions, alike in by_features.items():
        ids, features = {job.id for job in alike}, [contests[each].feature for each in positions]
        unsure = (x for each in positions for x in contests[each].waiters if x.is_ambiguous)
        count = sum(any(job.id in ids for job in claim.jobs) for claim in unsure)
        names = list(dict.fromkeys(each.name for each in features))
        servers = "\n".join(sorted({each.server or "" for each in features}))
        summary = say("sweep.some_wait", features=first_few(names))
        proofs = [Proof(say("sweep.untold_requests", count=count), servers)]
        yield Group(Cause.LICENSE_WAIT, ", ".join(names), summary, alike, True, proofs, servers)


def _has_just_worked(job: Job, trails: Trails) -> bool:
    return job.id in trails and trails[job.id].has_just_moved(job)
