"""Reading what the license servers' own files say of a job: its denials, and the rules for it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.regular_files import open_regular
from bwhy_tools.base.wording import first_few, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.license_use import Denial, Refusals
from bwhy_tools.site import NO_HISTORY
from bwhy_tools.sources.cache import Sources

if TYPE_CHECKING:
    from bwhy_tools.licenses.records.denials import Answer
    from bwhy_tools.licenses.records.options import Options

MAX_OPTIONS_MB = 4
MAX_DENIALS = 20
# For the clocks of two machines. More would take in the job before it, or the one after.
SLACK = timedelta(seconds=5)


class ServerFiles(NamedTuple):
    denials: tuple[Denial, ...] = ()
    options: "Sequence[Options]" = ()
    gaps: tuple[Gap, ...] = ()

    def added_to(self, evidence: Evidence) -> Evidence:
        evidence = replace(evidence, denials=self.denials, license_options=self.options)
        return evidence.with_gaps(*self.gaps)


async def server_files(sources: Sources, job: Job) -> ServerFiles:
    """These files are named by the settings alone, so a shared server reads them for any caller."""
    if job.phase not in (Phase.RUNNING, Phase.FAILED):
        return ServerFiles()
    read = partial(_refusals, sources, job)
    refusals = await or_gap(sources.site.recall(f"refusals {job.id}", Refusals, read))
    if isinstance(refusals, Gap):
        refusals = Refusals(gaps=() if refusals == NO_HISTORY else (refusals,))
    options, gaps = await read_options(sources)
    return ServerFiles(refusals.denials, options, (*refusals.gaps, *gaps))


async def read_answers(
    sources: Sources, user: str, since: datetime
) -> "tuple[list[Answer], list[Gap]]":
    """Find the checkouts and the denials of a user who has lately been denied."""
    settings, now = sources.settings, sources.site.now()
    if not settings.license_logs:
        return [], []
    # Imported only at a site that names its logs, to keep the start quick.
    from bwhy_tools.licenses.records.denials import answers_to
    from bwhy_tools.site.live import in_time

    zone = settings.license_zone or sources.site.zone
    logs, encoding = settings.license_logs, settings.log_encoding or "utf-8"
    # Jobs of one day share a reading.
    day = since.replace(hour=0, minute=0, second=0, microsecond=0)
    read = partial(
        in_time,
        lambda _: answers_to(user, logs, encoding, zone, day, now),
        str(logs[0]),
        settings.command_timeout,
    )
    # A job that is looked at again has had time for more attempts.
    return await sources.shared(("denials", user, day, now.timestamp() // 10), read)


async def _refusals(sources: Sources, job: Job) -> Refusals:
    if not (sources.settings.license_logs and job.started_at):
        raise CouldNotLook(NO_HISTORY)
    from bwhy_tools.licenses.records.denials import is_outlived, on_hosts, runs_of_denials

    answers, gaps = await read_answers(sources, job.user, job.started_at)
    answers, first = on_hosts(answers, job.hosts), job.started_at - SLACK
    last = (job.ended_at or sources.site.now() + timedelta(days=1)) + SLACK
    # RLM gives a denial's time to the minute.
    during = (
        x for x in answers if (first if x.at.second else first.replace(second=0)) <= x.at <= last
    )
    runs, later = runs_of_denials(during)[:MAX_DENIALS], [x for x in answers if x.at > last]
    denials = tuple(run._replace(outlived_the_job=is_outlived(run, later)) for run in runs)
    return Refusals(denials, tuple(gaps))


async def read_options(sources: Sources) -> "tuple[list[Options], list[Gap]]":
    return await sources.shared("license options", partial(_read_options, sources))


async def _read_options(sources: Sources) -> "tuple[list[Options], list[Gap]]":
    async def texts() -> dict[str, str | Gap]:
        paths = sources.settings.license_options
        if not paths:
            raise CouldNotLook(NO_HISTORY)
        from bwhy_tools.site.live import in_time

        read = partial(_text_of, sources.settings.log_encoding or "utf-8")
        timeout = sources.settings.file_timeout
        found = await gather(or_gap(in_time(read, str(path), timeout)) for path in paths)
        return dict(zip(map(str, paths), found, strict=True))

    found = await or_gap(sources.site.recall("license options", dict[str, str | Gap], texts))
    if isinstance(found, Gap):
        return [], []
    from bwhy_tools.licenses.records.options import parse_options

    options = [parse_options(text, path) for path, text in found.items() if isinstance(text, str)]
    gaps = [each for each in found.values() if isinstance(each, Gap)]
    for each in options:
        if lines := list(map(str, each.not_understood)):
            gaps.append(Gap(each.path, say("refused.bad_options", lines=first_few(lines))))
    return options, gaps


def _text_of(encoding: str, path: str) -> str:
    """The comments stay out of a recording."""
    from bwhy_tools.licenses.records.options import tidied

    with open_regular(Path(path)) as file:
        data = file.read(MAX_OPTIONS_MB * 2**20 + 1)
    if len(data) > MAX_OPTIONS_MB * 2**20:
        raise CouldNotLook(Gap(path, say("gap.too_long", limit=MAX_OPTIONS_MB)))
    if b"\0" in data:
        raise CouldNotLook(Gap(path, say("refused.not_text")))
    return tidied(data.decode(encoding, errors="replace"))
