"""Finding the caller's jobs by their name."""

import re
from datetime import timedelta
from difflib import get_close_matches

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import BwhyError, Gap, UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.job_sets import in_order, is_named, name_of_set, number_and_index
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources

LOOK_BACK = timedelta(days=7)
_LETTER = re.compile(r"[^\W\d_]")
# An option, a line for a shell, or a mistyped id of another form.
_NO_NAME = re.compile(r"^\s*(?:-|\d+_?\[|pid/|vcjob/|gang/)|[;|&$`<>\n]")


def may_be_a_name(typed: str) -> bool:
    return bool(_LETTER.search(typed)) and not _NO_NAME.search(typed)


async def ids_named(sources: Sources, name: str) -> list[str]:
    """Take the unfinished jobs of that name, or else the last that has ended.

    The name is compared here, and never reaches the scheduler. Raises `UsageError`.
    """
    try:
        has_batch_jobs = not isinstance(sources.scheduler, GangScheduler)
    except BwhyError as error:
        raise UsageError(say("error.name_without_scheduler", name=name, why=error.text)) from error
    jobs = [job for job in await sources.callers_jobs() if job.phase not in FINISHED]
    if found := _ids(jobs, name):
        return found
    if has_batch_jobs:
        ended = await _ended(sources)
        if found := _ids(ended, name):
            return found[-1:]
        jobs += ended
    names = sorted({name_of_set(job.name) for job in jobs})
    near = [each for each in names if name.lower() in each.lower()] or get_close_matches(
        name, names
    )
    raise UsageError(say("error.no_job_named", name=name, near=near[:3] or None))


async def _ended(sources: Sources) -> list[Job]:
    user, since = sources.access.own_name, sources.site.now() - LOOK_BACK
    jobs = await or_gap(sources.batch.sets.lately_ended(user, since))
    return [] if isinstance(jobs, Gap) else [job for job in jobs if job.user == user]


def _ids(jobs: list[Job], name: str) -> list[str]:
    """An array's name means the whole array, and `name[3]` one of its elements."""
    is_an_element = name != name_of_set(name)
    named = (job.id for job in jobs if is_named(job, name))
    return sorted({x if is_an_element else number_and_index(x)[0] for x in named}, key=in_order)
