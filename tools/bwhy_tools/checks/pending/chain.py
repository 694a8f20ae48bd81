"""The jobs that a pending job depends on, to the ends of its chains."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.facts.job import (
    DEPENDENCY_REASONS,
    FINISHED,
    WAITING,
    Condition,
    Job,
    Phase,
)
from bwhy_tools.facts.job_sets import name_of_set


class Step(NamedTuple):
    job: Job
    condition: Condition  # which this job does not meet
    before: "Step | None"  # the job that has that condition, unless it is the first

    @property
    def path(self) -> list["Step"]:
        steps = [self]
        while before := steps[-1].before:
            steps.append(before)
        return steps[::-1]

    @property
    def is_required(self) -> bool:
        return all(each.condition.is_required for each in self.path)


class Chain(NamedTuple):
    between: list[Job]  # that only wait for others in turn
    ends: list[Step]
    is_whole: bool  # False: some condition's jobs were not found
    circle: Step | None  # by which it comes to depend on itself


def waits_for_others(job: Job) -> bool:
    return job.phase is Phase.PENDING and any(
        x.kind in DEPENDENCY_REASONS for x in job.pending_reasons
    )


def named_by(condition: Condition, owner: Job, jobs: Sequence[Job]) -> list[Job]:
    """Pick the jobs that a condition means, the latest last."""
    wanted = condition.job_id
    if not condition.is_name:
        return [job for job in jobs if wanted in (job.id, job.id_numbers[0], job.raw_id)]
    start = wanted.removesuffix("*") if wanted.endswith("*") else None

    def is_named(name: str) -> bool:
        return wanted in (name, name_of_set(name)) or (start is not None and name.startswith(start))

    # A list may give times only to the minute, and then the ids tell the order.
    def order(job: Job) -> tuple[float, list[int]]:
        minute = job.submitted_at.timestamp() // 60 if job.submitted_at else 0
        return minute, list(map(int, job.id_numbers))

    namesakes = (job for job in jobs if job.user == owner.user and is_named(job.name))
    return sorted((job for job in namesakes if order(job) < order(owner)), key=order)


def follow(job: Job, known: Mapping[str, Sequence[Job]]) -> Chain:
    """`known` has the jobs that were read for each condition's id or name."""
    between, ends, circle, is_whole = [], [], None, bool(job.conditions)
    seen, steps = {job.id}, list[Step | None]([None])
    for before in steps:
        owner = before.job if before else job
        for condition in owner.conditions:
            jobs = known.get(condition.job_id, ())
            jobs = named_by(condition, owner, jobs) if condition.is_name else jobs
            is_whole &= bool(jobs)
            for other in (each for each in jobs if not _is_met(condition, each)):
                # A site can have a name mean only the latest job that bears it.
                is_earlier = other.name == jobs[-1].name and other.id != jobs[-1].id
                if condition.is_name and is_earlier and other.phase in FINISHED:
                    continue
                step = Step(other, condition, before)
                if other.id == job.id:
                    circle = step
                elif other.id not in seen and waits_for_others(other) and other.conditions:
                    between.append(other)
                    steps.append(step)
                elif other.id not in seen:
                    ends.append(step)
                seen.add(other.id)
    return Chain(between, ends, is_whole, circle)


def _is_met(condition: Condition, job: Job) -> bool:
    if condition.wanted == "started":
        return job.phase not in WAITING
    return job.phase in FINISHED if condition.wanted == "ended" else job.phase == condition.wanted
