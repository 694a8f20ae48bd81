"""Finding the caller's jobs by their name."""

import re
from datetime import timedelta
from difflib import get_close_matches
from fnmatch import fnmatchcase

from bwhy_tools.base.concurrency import or_else, or_gap
from bwhy_tools.base.errors import BwhyError, Gap, UsageError
from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.job_sets import in_order, name_of_set, number_and_index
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

    A pattern with `*` or `?` may fit several names. Raises `UsageError`.
    """
    try:
        has_batch_jobs = not isinstance(sources.scheduler, GangScheduler)
    except BwhyError as error:
        raise UsageError(say("error.name_without_scheduler", name=name, why=error.text)) from error
    jobs = [job for job in await sources.callers_jobs() if job.phase not in FINISHED]
    if found := _ids(jobs, name):
        return found
    gap = None
    if has_batch_jobs:
        ended, gap = await _ended(sources, name)
        if found := _last_of_each_name(ended, name):
            return found
        jobs += ended
    names = sorted({name_of_set(job.name) for job in jobs})
    near = [each for each in names if name.lower() in each.lower()]
    near = near or get_close_matches(name, names)
    raise UsageError(say("error.no_job_named", name=name, near=near[:3] or None, gap=gap))


def is_meant(job: Job, name: str) -> bool:
    """An array's name means all its elements. In `mc[3]` the brackets hold an index."""
    own_name, index = name_of_set(job.name), number_and_index(job.id)[1]
    if name in (job.name, own_name, f"{own_name}[{index}]"):
        return True
    return fnmatchcase(own_name, name.replace("[", "[[]"))


async def _ended(sources: Sources, name: str) -> tuple[list[Job], Text | None]:
    """Also say what could not be read. The history is slow, so it is asked last."""
    sets, user = sources.batch.sets, sources.access.own_name
    since = sources.site.now() - LOOK_BACK
    jobs: list[Job] = await or_else(sets.lately_ended(user, since), [])
    gap = None
    if not _ids(jobs, name):
        census = await or_gap(sets.jobs_since(user, since, name_of_set(name)))
        older, gap = ([], census) if isinstance(census, Gap) else (census.jobs, census.gap)
        jobs += older
    return [job for job in jobs if job.user == user], gap.text if gap else None


def _last_of_each_name(jobs: list[Job], name: str) -> list[str]:
    named = sorted((job for job in jobs if is_meant(job, name)), key=lambda job: in_order(job.id))
    return _ids(list({name_of_set(job.name): job for job in named}.values()), name)


def _ids(jobs: list[Job], name: str) -> list[str]:
    is_an_element = name != name_of_set(name)
    named = (job.id for job in jobs if is_meant(job, name))
    return sorted({x if is_an_element else number_and_index(x)[0] for x in named}, key=in_order)
