"""Which job stands behind each request that a license server lists as queued."""

from collections.abc import Sequence
from typing import NamedTuple

from bwhy_tools.checks.blocking import Trails
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.licenses import Feature, Seat
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import Claim, Contest


class Request(NamedTuple):
    contest: int  # its position in the list
    is_certain: bool


def queued_jobs(contests: Sequence[Contest], trails: Trails) -> dict[str, Request]:
    """By job id. An ambiguous request is put down to the idlest job that it may be."""
    requests: dict[str, Request] = {}

    def could_wait(job: Job) -> bool:
        has_just_worked = job.id in trails and trails[job.id].has_just_moved(job)
        return job.phase is Phase.RUNNING and job.id not in requests and not has_just_worked

    for position, contest in enumerate(contests):
        for claim in sorted(contest.waiters, key=lambda claim: not claim.is_certain):
            candidates = filter(could_wait, claim.jobs)
            if job := min(candidates, key=lambda job: job.idle_factor or 0, default=None):
                requests[job.id] = Request(position, claim.is_certain)
    return requests


def reservation_contest(feature: str, waiting: Sequence[Job], snapshot: Snapshot) -> Contest:
    """A license that the scheduler counts itself is held by the jobs that reserve it."""

    def claim(job: Job) -> Claim:
        seats = round(job.reserves.get(feature, 1))
        return Claim(Seat(job.user, next(iter(job.hosts), ""), seats), (job,), True)

    holders = [claim(job) for job in snapshot.jobs if job.hosts and feature in job.reserves]
    in_use = sum(each.seat.seats for each in holders)
    return Contest(Feature(feature, in_use=in_use), holders, list(map(claim, waiting)))
