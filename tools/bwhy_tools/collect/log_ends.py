"""The ends of many running jobs' logs, read from this host without asking the scheduler."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

import anyio

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.masking import PRIVATE_KEY
from bwhy_tools.facts.files import Entry, Log
from bwhy_tools.facts.job import Job
from bwhy_tools.logs.find import is_of_this_run, named_logs
from bwhy_tools.site import FileHung, FileTail
from bwhy_tools.sources.cache import Sources

# Each read that hangs leaves a thread behind, so a dead mount is seldom tried again.
HUNG_FOR = timedelta(minutes=10)


class LogEnds:
    def __init__(self) -> None:
        self._hung: dict[str, tuple[datetime, Gap]] = {}  # by place

    @property
    def gaps(self) -> list[Gap]:
        return [gap for _, gap in self._hung.values()]

    async def read(self, sources: Sources, jobs: Sequence[Job]) -> dict[str, Log]:
        """By job id, its freshest log. This takes at most twice the time limit for a file."""
        now, timeout = sources.site.now(), sources.settings.file_timeout
        self._hung = {at: hung for at, hung in self._hung.items() if now - hung[0] < HUNG_FOR}
        deadline = anyio.current_time() + timeout
        by_place = defaultdict(list)
        for job in jobs:
            by_place[_place(job)].append(job)
        found: dict[str, Log] = {}

        async def read_in_turn(place: str) -> None:
            for job in by_place[place]:
                if place in self._hung or anyio.current_time() > deadline:
                    return
                with anyio.move_on_after(timeout) as limit:
                    if log := await _freshest(sources, job):
                        found[job.id] = log
                if limit.cancelled_caught:
                    self._hung[place] = now, FileHung(place, timeout).gap

        await gather(map(read_in_turn, by_place))
        return found


def _place(job: Job) -> str:
    """Mounts are not known from here. Two levels, as in /proj/orion, usually name one."""
    path = next(iter(named_logs(job)), job.spool_folder or "")
    return "/".join(posixpath.dirname(path).split("/")[:3])


async def _freshest(sources: Sources, job: Job) -> Log | None:
    found = await sources.log_finder(job).find(nearby_too=False)
    logs = [log for log in found.logs if log.certain] + await _spooled(sources, job)
    return max(logs, key=lambda log: (bool(log.text), log.modified or log.at), default=None)


async def _spooled(sources: Sources, job: Job) -> list[Log]:
    """LSF keeps a running job's output in files such as ~/.lsbatch/1804644000.4711.3.out."""
    if job.spool_folder is None or job.user != sources.site.user:
        return []
    site, timeout = sources.site, sources.settings.file_timeout
    spool = await sources.shared(job.spool_folder, partial(_by_job, sources, job.spool_folder))
    logs = []
    for entry in spool.get(tuple(job.id_numbers), ()):
        may_read = await sources.access.read_rule([job]).for_real_paths()
        tail = await or_gap(site.read_tail(entry.path, timeout))
        if not isinstance(tail, FileTail) or PRIVATE_KEY in tail.text:
            continue
        if may_read(tail.opened or entry.path) and is_of_this_run(tail.entry, job):
            path, size, modified, *_ = tail.entry
            logs.append(Log(path, path, tail.text, size, tail.at, modified))
    return logs


async def _by_job(sources: Sources, folder: str) -> dict[tuple[str, ...], list[Entry]]:
    listing = await or_gap(sources.site.list_folder(folder, sources.settings.file_timeout))
    files = defaultdict(list)
    for entry in [] if isinstance(listing, Gap) else listing.entries:
        _, *numbers = posixpath.basename(entry.path).split(".")
        if numbers[-1:] in (["out"], ["err"]):
            files[tuple(numbers[:-1])].append(entry)
    return files
