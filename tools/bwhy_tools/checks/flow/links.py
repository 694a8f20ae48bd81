"""Which of a user's jobs are the children of this one. No scheduler records that."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from bwhy_tools.checks.flow.signs import DriverSigns, Waiter
from bwhy_tools.checks.standing import Link
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.job_sets import number_and_index

_SLACK = timedelta(seconds=1)
# A plain list gives the time of a submission to the minute.
_LIST_SLACK = timedelta(seconds=61)
# From the start of `bsub` to the scheduler's stamp, which is cut to the second.
_EARLIEST, _LATEST = timedelta(seconds=-2.5), timedelta(seconds=4)


def could_have_submitted(parent: Job, job: Job, slack: timedelta = _SLACK) -> bool:
    """Tell whether `job` was submitted while `parent` ran."""
    at, start, end = job.submitted_at, parent.started_at, parent.ended_at
    if at is None or start is None or at < start - slack or (end and at > end + slack):
        return False
    # The elements of an array were submitted together. A process's number is no job's.
    return not parent.queue or job.id_numbers[0] != parent.id_numbers[0]


def came_from_its_host(parent: Job, job: Job) -> bool:
    return any(same_host(host, job.submit_host or "") for host in parent.hosts)


def depth_in(folders: Iterable[str | None], job: Job) -> int:
    """Return the length of the deepest of these folders that holds the job's. 0: none does."""
    inner = f"{job.cwd}/"
    return max((len(each) for each in folders if each and inner.startswith(f"{each}/")), default=0)


def likeliest_parents(job: Job, others: Sequence[Job]) -> list[Job]:
    """Of the jobs that ran on its submission host at the time, keep those nearest to its folder."""
    parents = [x for x in others if came_from_its_host(x, job) and could_have_submitted(x, job)]
    depths = [depth_in([each.working_folder], job) for each in parents]
    return [each for each, depth in zip(parents, depths, strict=True) if depth == max(depths)]


def candidates(driver: Job, signs: DriverSigns, listed: Sequence[Job]) -> list[Job]:
    """Pick from a plain list the jobs that are worth reading in full."""
    named = {*signs.submitted, *signs.asked_about}
    return [
        job
        for job in listed
        if job.id != driver.id
        if job.id_numbers[0] in named
        or (
            could_have_submitted(driver, job, _LIST_SLACK)
            and (came_from_its_host(driver, job) or job.submit_session is not None)
        )
    ]


class Linker:
    def __init__(
        self, driver: Job, signs: DriverSigns, others: Sequence[Job], asked_on: str | None
    ):
        """`others` are the user's jobs that may be a parent too. `asked_on` is the asker's host."""
        self._driver = driver
        self._signs = signs
        # One that may be a child itself is no likelier a parent.
        self._others = [
            each
            for each in others
            if each.id != driver.id
            if not (came_from_its_host(driver, each) and could_have_submitted(driver, each))
        ]
        # Where people are logged in, they submit jobs by hand too.
        self._is_on_a_login_host = any(same_host(host, asked_on or "") for host in driver.hosts)

    def links(self, jobs: Sequence[Job], presume_a_driver: bool = False) -> dict[str, Link]:
        """By job id."""
        driver = self._driver
        in_time = [
            x for x in jobs if could_have_submitted(driver, x, _SLACK if x.cwd else _LIST_SLACK)
        ]
        found = {job.id: link for job in in_time if (link := self._sure_link(job))}
        found |= {
            job.id: Link.NAMED for job in jobs if job.id_numbers[0] in self._signs.asked_about
        }
        found |= self._by_waiters(in_time, found)
        # It is known how this one's children show, and a job that does not is another's.
        is_known = any(not link.is_a_guess for link in found.values())
        for job in in_time:
            link = None if job.id in found else self._guess(job, presume_a_driver)
            if link and not (is_known and link is Link.GUESSED):
                found[job.id] = link
        return found

    def _sure_link(self, job: Job) -> Link | None:
        signs, number = self._signs, job.id_numbers[0]
        is_from_here = came_from_its_host(self._driver, job)
        if job.submit_session and signs.sessions.get(job.submit_session):
            # Slurm finds the host's name from its address, which can give another name.
            is_near = depth_in(signs.folders, job) or signs.submits_jobs
            if is_from_here or (is_near and not self._is_from_elsewhere(job)):
                return Link.SESSION
        is_mentioned = number in signs.mentioned and is_from_here and not self._rivals(job)
        return Link.NAMED if number in signs.submitted or is_mentioned else None

    def _by_waiters(self, jobs: Sequence[Job], known: dict[str, Link]) -> dict[str, Link]:
        """Of more jobs than waiters that fit each other, some are another driver's."""
        fitting: dict[tuple[str, ...], list[Waiter]] = defaultdict(list)
        live = [job for job in jobs if job.ended_at is None]
        stated = {waiter.job for waiter in self._signs.waiters}
        exact = {job.id: Link.WAITER for job in jobs if job.id_numbers[0] in stated}
        live = [job for job in live if job.id not in exact]
        for waiter in (each for each in self._signs.waiters if each.job is None):
            fits = [job for job in live if self._fits(waiter, job)]
            fits = [job for job in fits if job.cwd == waiter.folder] or fits
            fits = [job for job in fits if job.id in known] or fits
            fitting[tuple(job.id for job in fits)].append(waiter)
        matched = {job_id for job_ids in fitting for job_id in job_ids}
        submissions = {number_and_index(job_id)[0] for job_id in matched}
        if len(submissions) <= sum(len(each) for job_ids, each in fitting.items() if job_ids):
            return exact | dict.fromkeys(matched, Link.WAITER)
        return exact | {job_id: known.get(job_id, Link.GUESSED) for job_id in matched}

    def _fits(self, waiter: Waiter, job: Job) -> bool:
        assert job.submitted_at
        if not _EARLIEST <= job.submitted_at - waiter.started_at <= _LATEST:
            return False
        if job.submit_session and self._signs.sessions:
            return job.submit_session in self._signs.sessions
        return same_host(waiter.host, job.submit_host or "")

    def _guess(self, job: Job, presume_a_driver: bool) -> Link | None:
        signs = self._signs
        is_in_its_folder = bool(depth_in(signs.folders, job))
        is_a_driver = signs.submits_jobs or presume_a_driver
        if self._driver.interactive and not signs.waits_for_jobs:
            return None
        if not came_from_its_host(self._driver, job):
            # Then only the host's name can be wrong, as in `_sure_link`.
            may_be = job.submit_session is not None and not self._is_from_elsewhere(job)
            is_its_tools = is_in_its_folder and signs.is_its_tools_name(job.name)
            is_presumed = is_in_its_folder and (presume_a_driver or signs.waits_for_jobs)
            return (
                (Link.INFERRED if is_its_tools else Link.GUESSED)
                if may_be and is_presumed
                else None
            )
        if self._is_on_a_login_host or self._is_a_sibling(job):
            is_of_its_shell = job.submit_session in signs.sessions or not job.submit_session
            if not (signs.waits_for_jobs and is_in_its_folder and is_of_its_shell):
                return None
            return Link.INFERRED if signs.is_its_tools_name(job.name) else Link.GUESSED
        own_depth = depth_in(signs.folders, job)
        rivals_depth = max(
            (depth_in([x.working_folder], job) for x in self._rivals(job)), default=-1
        )
        if own_depth > rivals_depth:
            return Link.INFERRED if is_in_its_folder or is_a_driver else None
        if own_depth < rivals_depth or not is_a_driver:
            return None
        return Link.INFERRED if signs.is_its_tools_name(job.name) else Link.GUESSED

    def _rivals(self, job: Job) -> list[Job]:
        others = (each for each in self._others if came_from_its_host(each, job))
        return [each for each in others if could_have_submitted(each, job)]

    def _is_a_sibling(self, job: Job) -> bool:
        """The shell that submitted the driver has submitted this one too."""
        driver, session = self._driver, job.submit_session
        is_same_shell = job.submit_host == driver.submit_host and session == driver.submit_session
        return is_same_shell and session is not None

    def _is_from_elsewhere(self, job: Job) -> bool:
        return self._is_a_sibling(job) or bool(self._rivals(job))
