"""The evidence that bulk figures give on jobs that have not started."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence, PendingContext
from bwhy_tools.checks.finding import Fit
from bwhy_tools.checks.pending.fit import fit
from bwhy_tools.facts.host import Host, Layout, Limit, Queue
from bwhy_tools.facts.job import LIMIT_REASONS, Job, ReasonKind
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.sources.cache import Sources

MAX_USERS_ASKED = 20


@dataclass
class Limits:
    queues: dict[str, Queue] = field(default_factory=dict)
    of_users: dict[Hashable, list[Limit]] = field(default_factory=dict)


def _kinds(job: Job) -> set[ReasonKind]:
    return {reason.kind for reason in job.pending_reasons}


def _request(job: Job) -> Hashable:
    size = job.slots, job.request.least_hosts, job.run_limit_seconds
    return job.queue, size, job.request.text, job.asked_hosts, tuple(job.reserves.items())


def _look(job: Job) -> Hashable:
    """All that the verdict on a pending job can depend on, in a sweep."""
    user = job.user if ReasonKind.USER_LIMIT in _kinds(job) else None
    return job.phase, user, _request(job), job.reasons, job.has_waited_long


def _limit_key(job: Job) -> Hashable:
    return (job.user, job.account, job.qos, job.queue, job.reasons) if job.qos else job.user


def waiting_looks(jobs: Sequence[Job]) -> list[list[Job]]:
    """Sort the jobs into sets that look alike."""
    by_look = defaultdict(list)
    for job in jobs:
        by_look[_look(job)].append(job)
    return list(by_look.values())


def waiting_evidence(
    looks: Sequence[list[Job]], hosts: Sequence[Host], limits: Limits, messages: Messages
) -> Iterator[tuple[Evidence, list[Job]]]:
    # Trying a request on every host is slow, and thousands of looks differ only in their reasons.
    fits: dict[Hashable, Fit] = {}
    for alike in looks:
        job, queue = alike[0], limits.queues.get(alike[0].queue)
        layout = Layout(tuple(hosts), limits=tuple(limits.of_users.get(_limit_key(job), ())))
        key = _request(job), _limit_key(job) if layout.limits else None
        if key not in fits:
            fits[key] = fit(job, queue, layout)
        context = PendingContext(layout, queue, fits[key])
        yield Evidence(job, messages, is_bulk=True, pending=context), alike


async def limits_on(looks: Sequence[list[Job]], sources: Sources) -> tuple[Limits, list[Gap]]:
    """Only the limit itself tells a job that waits its turn from one that can never fit."""
    jobs = [alike[0] for alike in looks if _kinds(alike[0]) & LIMIT_REASONS]
    if not jobs:
        return Limits(), []
    # The largest jobs are the ones that may be over it on their own.
    ranked = sorted(jobs, key=lambda job: -job.slots)
    of_users = [job for job in ranked if ReasonKind.USER_LIMIT in _kinds(job)]
    users = list({_limit_key(job): job for job in of_users}.values())[:MAX_USERS_ASKED]
    queues, limits = await both(
        or_gap(sources.batch.queues()),
        gather(or_gap(sources.batch.own_limits(job, None)) for job in users),
    )
    answers = zip(users, limits, strict=True)
    found = Limits(
        {} if isinstance(queues, Gap) else {queue.name: queue for queue in queues},
        {_limit_key(job): limit for job, limit in answers if isinstance(limit, list)},
    )
    return found, [each for each in (queues, *limits) if isinstance(each, Gap)][:2]
