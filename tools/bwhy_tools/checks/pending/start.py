"""When will a pending job start, and what would start it sooner?"""

from collections.abc import Iterator
from datetime import datetime
from statistics import median
from typing import Literal, NamedTuple

from bwhy_tools.base.wording import duration, say, size
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding, Outlook, Proof
from bwhy_tools.checks.pending import figures
from bwhy_tools.checks.pending.fit import fits_now, largest_that, with_memory
from bwhy_tools.checks.pending.other_queues import queue_with_room
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.history import LEAST_STARTS, UsualWait
from bwhy_tools.facts.job import WAITING, Job, Phase, ReasonKind

Basis = Literal["begin-time", "window", "maintenance", "booking", "scheduler"]
_WAITS_FOR_ROOM = (Cause.PEND_SLOTS, Cause.PEND_RESOURCES)


class StartEstimate(NamedTuple):
    at: datetime | None
    basis: Basis | None
    place: int | None
    usual_wait_seconds: float | None
    notes: list[Proof]
    sooner: list[Proof]


def start_estimate(evidence: Evidence, finding: Finding) -> StartEstimate | None:
    """A job that needs someone to act has no date, whatever the scheduler says."""
    job = evidence.job
    if job.phase is not Phase.PENDING or evidence.survey:
        return None
    if finding.outlook in (Outlook.NEVER, Outlook.STUCK) or finding.variant == "alone":
        return None
    dates = list(_dates(evidence))
    at, basis, _ = max(dates, key=lambda each: each[0], default=(None, None, None))
    place, in_line = _place(evidence)
    usual = evidence.pending.usual_wait or _wait_of_running_jobs(evidence)
    # What others wait for a slot says nothing of a wait for another job.
    usual = None if finding.cause == Cause.PEND_DEPENDENCY else usual
    notes = [proof for *_, proof in dates] + in_line
    if usual and not dates:
        text = say("start.usual", queue=job.queue, count=usual.starts, wait=duration(usual.seconds))
        notes.append(Proof(text, usual.source))
    sooner = list(_sooner(evidence, finding))
    if not (notes or sooner):
        return None
    return StartEstimate(at, basis, place, usual.seconds if usual else None, notes, sooner)


def _dates(evidence: Evidence) -> Iterator[tuple[datetime, Basis, Proof]]:
    job, queue = evidence.job, evidence.pending.queue
    kinds = {reason.kind for reason in job.pending_reasons}
    booking = figures.booking(evidence)
    stated: list[tuple[datetime | None, Basis, str]] = [(job.begin_at, "begin-time", job.source)]
    if queue and ReasonKind.QUEUE_WINDOW in kinds:
        stated.append((queue.opens_at, "window", queue.source))
    if booking and ReasonKind.MAINTENANCE in kinds:
        stated.append((booking.ends_at, "maintenance", booking.source))
    elif booking:
        stated.append((booking.starts_at, "booking", booking.source))
    if job.estimated_start not in [at for at, *_ in stated]:
        stated.append((job.estimated_start, "scheduler", job.source))
    for at, basis, source in stated:
        ahead = (at - job.seen_at).total_seconds() if at else 0
        # For a running job with no time limit, Slurm counts a year.
        if at and ahead > 0 and not (basis == "scheduler" and ahead > 300 * 24 * 3600):
            text = say(f"start.{basis}", at=at, ahead=duration(ahead), queue=job.queue)
            yield at, basis, Proof(text, source)


def _place(evidence: Evidence) -> tuple[int | None, list[Proof]]:
    job, queue = evidence.job, evidence.pending.queue
    waiting = [each for each in evidence.pending.line or () if each.phase is Phase.PENDING]
    ids = [each.id for each in waiting]
    if job.id not in ids:
        return None, []
    place = ids.index(job.id) + 1
    key = "start.place_fair_share" if queue and queue.has_fair_share else "start.place"
    return place, [Proof(say(key, place=place, total=len(ids), queue=job.queue), waiting[0].source)]


def _wait_of_running_jobs(evidence: Evidence) -> UsualWait | None:
    slots = evidence.job.slots
    started = [each for each in evidence.pending.line or () if each.phase not in WAITING]
    waits = [
        (each.started_at - each.submitted_at).total_seconds()
        for each in started
        if each.started_at and each.submitted_at and slots / 2 <= each.slots <= slots * 2
    ]
    return (
        UsualWait(median(waits), len(waits), started[0].source)
        if len(waits) >= LEAST_STARTS
        else None
    )


def _sooner(evidence: Evidence, finding: Finding) -> Iterator[Proof]:
    job, around = evidence.job, evidence.pending
    if {"switch", "switch-sooner"} & set(finding.options):
        other = queue_with_room(job, around.queue, around.other_queues or [], around.layout)
        if other:
            yield Proof(say("start.other_queue", queue=other.name), other.source)
    if finding.topic == "pend-host-unavailable.maintenance" and (
        booking := figures.booking(evidence)
    ):
        left = (booking.starts_at - job.seen_at).total_seconds()
        if left >= 120:
            yield Proof(say("start.shorter", limit=duration(left // 60 * 60 - 60)), booking.source)
    if finding.cause in _WAITS_FOR_ROOM:
        yield from _smaller_requests(evidence)


def _smaller_requests(evidence: Evidence) -> Iterator[Proof]:
    job, queue, layout = evidence.job, evidence.pending.queue, evidence.pending.layout
    if queue is None or fits_now(job, queue, layout):
        return

    def has_room(smaller: Job) -> bool:
        return fits_now(smaller, queue, layout)

    least = max(queue.least_tasks or 1, job.request.least_hosts)
    slots = largest_that(lambda count: has_room(job._replace(slots=count)), least, job.slots - 1)
    if slots:
        yield Proof(say("start.fewer_slots", slots=slots), evidence.hosts_source)
    total = job.request.total_memory(job.slots) or 0
    # Under half of what it asked for is hardly the same job.
    hundreds = largest_that(
        lambda count: has_room(with_memory(job, count * 100)),
        max(1, int(total // 200)),
        int(total // 100),
    )
    if hundreds:
        yield Proof(say("start.less_memory", mem=size(hundreds * 100)), evidence.hosts_source)
