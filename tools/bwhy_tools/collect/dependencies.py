"""Reading the jobs that a pending job depends on, with a few queries however long the chain is."""

from collections import defaultdict

from bwhy_tools.base.concurrency import or_else, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, JobNotFound
from bwhy_tools.checks.pending.chain import named_by
from bwhy_tools.facts.job import FINISHED, WAITING, Condition, Job
from bwhy_tools.sources.cache import Sources

# A job that the scheduler has forgotten takes two more.
MAX_QUERIES = 8
MAX_JOBS_READ = 2000
# A chain that goes on after this many queries is read at once, as all its user's jobs.
LEVELS_ONE_BY_ONE = 2


class DependencyReader:
    def __init__(self, sources: Sources, job: Job):
        self._sources = sources
        self._job = job
        # All that have been read in full, by each id that a condition may give.
        self._read: dict[str, dict[str, Job]] = defaultdict(dict)
        self._has_read_all = False
        self.queries = 0
        self.gaps: list[Gap] = []

    async def follow(self) -> dict[str, list[Job]]:
        """Return the jobs by each condition's id or name."""
        known: dict[str, list[Job]] = {}
        waiting = [self._job]
        while wanted := {
            x.job_id: (x, job) for job in waiting for x in job.conditions if x.job_id not in known
        }:
            ids = {key: await self._ids_for(*pair) for key, pair in wanted.items()}
            unread = [each for found in ids.values() for each in found if each not in self._read]
            is_answered = not unread or await self._read_in_full(unread)
            for key, found in ids.items():
                is_name = wanted[key][0].is_name
                jobs = [job for each in found for job in self._read.get(each, {}).values()]
                known[key] = jobs if is_name else await self._whole(key, jobs, is_answered)
            waiting = [job for key in wanted for job in known[key] if job.phase in WAITING]
        may_see = self._sources.access.may_see
        # Anyone can make a job depend on another's, and must learn only its state that way.
        return {
            key: [job if may_see(job.user) else job._replace(name="-", reasons=()) for job in jobs]
            for key, jobs in known.items()
        }

    async def _ids_for(self, condition: Condition, owner: Job) -> list[str]:
        if not condition.is_name:
            return [condition.job_id]
        listed = await or_gap(self._sources.jobs_ever_listed(owner.user))
        if isinstance(listed, Gap):
            self.gaps.append(listed.shortened())
            return []
        return list({job.id_numbers[0]: None for job in named_by(condition, owner, listed)})

    async def _read_in_full(self, job_ids: list[str]) -> bool:
        if self.queries >= MAX_QUERIES:
            return False
        if self.queries >= LEVELS_ONE_BY_ONE and not self._has_read_all:
            self._has_read_all = True
            self.queries += 1
            listed: list[Job] = await or_else(self._sources.jobs_of(self._job.user), [])
            own = [job for job in listed if job.phase not in FINISHED]
            job_ids = [*job_ids, *(job.id_numbers[0] for job in own)]
        self.queries += 1
        jobs = await or_gap(self._sources.read_jobs(list(dict.fromkeys(job_ids))[:MAX_JOBS_READ]))
        for job in [] if isinstance(jobs, Gap) else jobs:
            for name in {job.id, job.id_numbers[0], job.raw_id}:
                self._read[name][job.id] = job
        return not isinstance(jobs, Gap)

    async def _whole(self, job_id: str, jobs: list[Job], is_answered: bool) -> list[Job]:
        # Slurm forgets an array's elements one by one.
        is_whole = jobs and (jobs[0].id == job_id or not jobs[0].raw_id)
        if is_whole or self.queries + 2 > MAX_QUERIES:
            return jobs
        # An older recording has an answer for each job, and none for them all.
        self.queries += 2 if is_answered else 0
        try:
            return await self._sources.batch.find_jobs(job_id)
        except CouldNotLook as error:
            self.gaps.append(error.gap.shortened())
        except JobNotFound as error:
            self.gaps.append(Gap(self._job.dependency or "", error.text))
        return []
