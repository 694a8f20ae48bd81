"""The hosts on which jobs have lately failed far more often than like jobs did elsewhere."""

from datetime import timedelta

from bwhy_tools.base.concurrency import off_the_loop
from bwhy_tools.checks.bad_hosts import BadHost, bad_hosts
from bwhy_tools.facts.job import Ending, Phase
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources

LATELY = timedelta(hours=1)
_CHOSEN = (Ending.KILLED, Ending.KILLED_BY_OWNER, Ending.KILLED_BY_ADMIN)


async def failing_hosts(sources: Sources) -> list[BadHost]:
    """Raises `CouldNotLook`."""
    if isinstance(sources.scheduler, GangScheduler):
        return []
    jobs = [job for job in await sources.lately_ended(LATELY) if job.ending not in _CHOSEN]
    failures = {job.id: "failed" for job in jobs if job.phase is Phase.FAILED}
    return await off_the_loop(bad_hosts, jobs, failures)
