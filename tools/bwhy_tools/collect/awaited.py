"""Examining the jobs that a job waits for. Of many, the few that are likeliest to be stuck."""

import posixpath
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from bwhy_tools.base.concurrency import gather, or_else
from bwhy_tools.checks.evidence import Awaited, Evidence, PendingContext
from bwhy_tools.checks.finding import POSSIBLE, Finding
from bwhy_tools.checks.readings import FRESH_SECONDS
from bwhy_tools.checks.registry import findings
from bwhy_tools.collect.choose import look_of
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Entry
from bwhy_tools.facts.host import Layout
from bwhy_tools.facts.job import BUSY_CORES, FINISHED, WAITING, Job, Phase
from bwhy_tools.sources.cache import Sources

# Up to a few are each examined. Of more, a few are, with one look each, and of many a sample.
FEW, MANY, SAMPLE = 6, 24, 2
MAX_LEVELS = 5
MAX_FOLDERS_LISTED = 20
_WRITES_LATELY_SECONDS = 5 * FRESH_SECONDS


class Descent(NamedTuple):
    """How a job came to be examined."""

    above: tuple[str, ...] = ()  # the jobs that wait for it, from the one that was asked about
    is_one_of_many: bool = False


Collect = Callable[[Job, Descent], Awaitable[Evidence]]


class Examiner:
    def __init__(self, sources: Sources, job: Job, descent: Descent, collect: Collect):
        self._sources = sources
        self._above = (*descent.above, job.id)
        self._is_one_of_many = descent.is_one_of_many
        self._collect = collect

    async def examined(self, jobs: Sequence[Awaited]) -> tuple[Awaited, ...]:
        """Return them all in their order, with what is now known of each."""
        may_see = self._sources.access.may_see
        open_to_us = [x for x in jobs if may_see(x.job.user) and x.job.id not in self._above]
        open_to_us = [each for each in open_to_us if not each.is_unread]
        if len(self._above) > MAX_LEVELS:
            return tuple(jobs)
        pending = await self._pending([x for x in open_to_us if x.job.phase in WAITING])
        started = await self._started([x for x in open_to_us if _has_processes(x.job)])
        failed = [x for x in open_to_us if x.job.phase is Phase.FAILED]
        failed.sort(key=lambda each: each.job.ended_at or each.job.seen_at)
        is_many = self._is_one_of_many or len(pending) + len(started) > FEW
        most = SAMPLE if len(jobs) > MANY or self._is_one_of_many else FEW
        most = max(1, most // len(self._above))
        chosen = [*(alike[0] for alike in pending[:most]), *started[:most], *failed[-1:]]
        found = await gather(self._examine(each, is_many) for each in chosen)
        known = {each.job.id: each for each in (*started, *found)}
        for first, *rest in pending:
            first = known.setdefault(first.job.id, first)
            known |= {each.job.id: each._replace(finding=first.finding) for each in rest}
        return tuple(known.get(each.job.id, each) for each in jobs)

    async def _examine(self, awaited: Awaited, is_many: bool) -> Awaited:
        # Jobs that are diagnosed together often wait for the same one.
        question = "examined", awaited.job.id, self._above[1:]
        ask = partial(self._collect, awaited.job, Descent(self._above, is_many))
        evidence = await self._sources.shared(question, ask)
        return awaited._replace(job=evidence.job, evidence=evidence, finding=_verdict(evidence))

    async def _pending(self, jobs: list[Awaited]) -> list[list[Awaited]]:
        """Sort them into sets that look alike, the worst first as far as the lists tell."""
        by_look: dict[Hashable, list[Awaited]] = defaultdict(list)
        for each in sorted(jobs, key=lambda each: each.link):
            by_look[look_of(each.job)].append(each)
        table = await or_else(self._sources.hosts(), None) if jobs else None
        context = PendingContext(Layout(tuple(table.hosts.values()) if table else ()))
        for alike in by_look.values():
            bulk = Evidence(alike[0].job, self._sources.messages, is_bulk=True, pending=context)
            alike[0] = alike[0]._replace(finding=findings(bulk)[0])
        # Those that depend on their siblings say the least.
        return sorted(by_look.values(), key=lambda x: (x[0].rank, bool(x[0].job.dependency)))

    async def _started(self, jobs: list[Awaited]) -> list[Awaited]:
        """Put first those that show no life, and of those the ones that are silent longest."""
        written = await self._last_written([x.job for x in jobs]) if len(jobs) > SAMPLE else {}

        def silence(job: Job) -> float:
            at = written.get(job.id)
            return (job.seen_at - at).total_seconds() if at else job.run_seconds or 0

        def shows_life(job: Job) -> bool:
            lately = min(_WRITES_LATELY_SECONDS, (job.run_seconds or 0) / 2)
            is_alive = silence(job) < lately or (job.idle_factor or 0) >= BUSY_CORES
            return job.phase is Phase.RUNNING and is_alive

        ranked = [each._replace(shows_life=shows_life(each.job)) for each in jobs]
        return sorted(
            ranked,
            key=lambda x: (x.job.phase is Phase.RUNNING, x.shows_life, -silence(x.job), x.link),
        )

    async def _last_written(self, jobs: list[Job]) -> dict[str, datetime]:
        """By job id. The date of its output costs no query, in the scheduler's spool or not."""
        if self._sources.access.caller:
            return {}
        outputs = {job.output_file: job.id for job in jobs if job.output_file and job.output_is_own}
        spooled = {tuple(job.id_numbers): job.id for job in jobs if job.spool_folder}
        spools = {job.spool_folder for job in jobs if job.spool_folder}
        folders = sorted(spools | set(map(posixpath.dirname, outputs)))[:MAX_FOLDERS_LISTED]
        listings = await gather(
            self._sources.shared(("list", x), partial(self._list, x)) for x in folders
        )
        written = {}
        for entry in sorted((x for each in listings for x in each), key=lambda x: x.modified):
            folder, name = posixpath.split(entry.path)
            # Such as 1798881709.21.3.out, for the job 21[3].
            in_spool = spooled.get(tuple(name.split(".")[1:-1])) if folder in spools else None
            if entry.size and (job_id := outputs.get(entry.path) or in_spool):
                written[job_id] = entry.modified
        return written

    async def _list(self, folder: str) -> list[Entry]:
        site, timeout = self._sources.site, self._sources.settings.file_timeout
        listing = await or_else(site.list_folder(folder, timeout), None)
        return listing.entries if listing else []


def _verdict(evidence: Evidence) -> Finding:
    """A job that works may still never end, if a child of its own is held up."""
    first, *others = findings(evidence)
    blocked = (each for each in others if each.holds_anyway and each.cause == Cause.BLOCKED)
    if first.is_about_a_working_job and (also := next(blocked, None)):
        return replace(also, confidence=POSSIBLE, holds_anyway=False)
    return first


def _has_processes(job: Job) -> bool:
    return job.phase not in (*WAITING, *FINISHED, Phase.UNKNOWN)
