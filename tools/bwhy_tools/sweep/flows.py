"""Jobs that wait for other jobs, as far as the lists show: drivers, and those with a dependency."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.base.wording import say
from bwhy_tools.checks.flow.links import likeliest_parents
from bwhy_tools.checks.pending.chain import named_by, waits_for_others
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.licenses import Place, place_of
from bwhy_tools.sweep.groups import Group

# Of a user's jobs on one host. Among more, none stands out as a driver.
MAX_PARENTS = 64


class Drivers(NamedTuple):
    children: dict[str, list[Job]]  # by the only job that can have submitted them
    possible: set[str]  # those, and the jobs among which there is a driver


def find_drivers(jobs: Sequence[Job]) -> Drivers:
    # Most jobs come from a few login hosts, on which none runs.
    origins = {place_of("", host) for host in {job.submit_host for job in jobs} if host}
    first_hosts = {job.hosts[0] for job in jobs if job.hosts}
    hosts = {host for host in first_hosts if place_of("", host) in origins}
    running: dict[Place, list[Job]] = defaultdict(list)
    for job in jobs if hosts else ():
        if job.hosts and job.hosts[0] in hosts and job.phase is Phase.RUNNING:
            running[place_of(job.user, job.hosts[0])].append(job)
    drivers = Drivers(defaultdict(list), set())
    for job in (each for each in jobs if each.submit_host) if running else ():
        there = running.get(place_of(job.user, job.submit_host or ""))
        # The eldest are the likeliest.
        parents = likeliest_parents(job, there[:MAX_PARENTS]) if there else []
        drivers.possible.update(each.id for each in parents)
        if len(parents) == 1 and not parents[0].interactive:
            drivers.children[parents[0].id].append(job)
    return drivers


def held_up_by_others(
    drivers: Sequence[Job],
    dependents: Sequence[Job],
    children: Mapping[str, list[Job]],
    groups: Sequence[Group],
    everyone: Sequence[Job],
) -> Iterator[Group]:
    """Follow the waits up from the jobs that are stuck. Each takes the name of that job's group."""
    waited_for_by: dict[str, list[Job]] = defaultdict(list)
    for job in drivers:
        for child in children[job.id]:
            waited_for_by[child.id].append(job)
    by_user = defaultdict(list)
    for job in everyone if dependents else ():
        by_user[job.user].append(job)
    for job in filter(waits_for_others, dependents):
        for condition in (each for each in job.conditions if each.is_required):
            named = named_by(condition, job, by_user[job.user]) if condition.is_name else []
            for job_id in [each.id for each in named] if condition.is_name else [condition.job_id]:
                waited_for_by[job_id].append(job)
    seen = {job.id for group in groups for job in group.jobs}
    for group in groups:
        found = list(group.jobs)
        for job in found:
            above = (*waited_for_by.pop(job.id, ()), *waited_for_by.pop(job.id_numbers[0], ()))
            for other in (each for each in above if each.id not in seen):
                seen.add(other.id)
                found.append(other)
        for is_running, cause in ((True, Cause.BLOCKED), (False, Cause.PEND_DEPENDENCY)):
            behind = [
                x for x in found[len(group.jobs) :] if (x.phase is Phase.RUNNING) == is_running
            ]
            key = "sweep.drivers" if is_running else "sweep.dependents"
            summary = say(key, cause=group.cause, subject=group.subject)
            if behind:
                subject = f"{group.cause} {group.subject}"
                yield Group(cause, subject, summary, behind, True, [], group.rests_on, True)
