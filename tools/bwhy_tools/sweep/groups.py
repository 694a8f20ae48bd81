"""Groups of jobs that share a cause, and what they cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.blocking import Trails
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.finding import Confidence, Finding, Proof, Shared
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import WAITING, Job

HOUR = 3600


@dataclass
class Group:
    cause: str
    subject: str  # the feature, server, host, folder or queue that its jobs share
    summary: Text
    jobs: list[Job]  # the best one to diagnose first
    is_suspected: bool
    proofs: list[Proof] = field(default_factory=list)
    # What must have been seen before the group's absence means that it has recovered, a line each.
    rests_on: str = "jobs"
    is_secondary: bool = False  # its jobs wait for those of another group

    @property
    def key(self) -> str:
        return f"{self.cause} {self.subject} {self.rests_on}"

    @property
    def users(self) -> list[str]:
        """The one with the most jobs comes first."""
        counts = Counter(job.user for job in self.jobs)
        return sorted(counts, key=lambda user: (-counts[user], user))


class Cost(NamedTuple):
    wasted_slot_hours: float
    waiting_slot_hours: float


def group_of(finding: Finding, jobs: list[Job]) -> Group:
    shared = finding.shared or _in_their_queue(finding, jobs[0])
    is_suspected = finding.confidence is not Confidence.CONFIRMED
    subject, summary, proofs, rests_on = shared
    return Group(finding.cause, subject, summary, jobs, is_suspected, list(proofs), rests_on)


def _in_their_queue(finding: Finding, job: Job) -> Shared:
    subject = finding.feature.name if finding.feature else job.queue
    has_text = CAUSES[finding.cause].has_group_text
    summary = say(f"sweep.{finding.cause}", subject=subject) if has_text else finding.statement
    rests_on = "hosts" if finding.cause == Cause.PEND_RESOURCES else "jobs"
    return Shared(subject, summary, finding.proofs[:1], rests_on)


def merged(groups: Iterable[Group], listed: Sequence[Job]) -> list[Group]:
    """A group's surest jobs come first, and one that is confirmed confirms it.

    That a job waits for a license says nothing of the next, so there the suspects stay apart.
    """
    parts_by_key = defaultdict(list)
    for group in groups:
        is_apart = group.is_suspected and group.cause == Cause.LICENSE_WAIT
        parts_by_key[group.key, is_apart].append(group)
    position = {job.id: number for number, job in enumerate(listed)}
    return [_joined(parts, position) if parts[1:] else parts[0] for parts in parts_by_key.values()]


def _joined(parts: list[Group], position: dict[str, int]) -> Group:
    ranked = [(part.is_suspected, job) for part in parts for job in part.jobs]
    ranked.sort(key=lambda pair: (pair[0], position[pair[1].id]))
    proofs = list(parts[0].proofs)
    for other in parts[1:]:
        proofs += [proof for proof in other.proofs if proof not in proofs][:1]
    jobs = [job for _, job in ranked]
    return replace(parts[0], jobs=jobs, is_suspected=ranked[0][0], proofs=proofs[:3])


def cost_of(group: Group, trails: Trails) -> Cost:
    wasted = sum(wasted_slot_hours(job, trails) for job in group.jobs)
    return Cost(wasted, sum(job.slots * (job.pending_seconds or 0) / HOUR for job in group.jobs))


def wasted_slot_hours(job: Job, trails: Trails) -> float:
    """Count the time that its slots were held and not computing."""
    if job.phase in WAITING:
        return 0
    trail = trails.get(job.id)
    since = trail.flat_since(job) if trail else None
    flat = (job.seen_at - since).total_seconds() if since else 0
    if since and trail and trail.has_moved:
        return job.slots * flat / HOUR
    unused = job.slots * (job.run_seconds or 0) - (job.cpu_seconds or 0)
    return max(job.slots * flat, unused) / HOUR
