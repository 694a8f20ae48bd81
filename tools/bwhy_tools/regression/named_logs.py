"""The logs that a person names beside the jobs: by a template, by folders, or by both."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from bwhy_tools.base.errors import Gap, UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import Job
from bwhy_tools.regression.files import Files
from bwhy_tools.regression.finding_logs import Named
from bwhy_tools.regression.pairing import fields_of
from bwhy_tools.regression.template import LogTemplate, Match
from bwhy_tools.site import withheld
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.read_rule import is_within

Matches = tuple[list[Match], list[Gap]]


class Wanted(NamedTuple):
    paths: Sequence[str] = ()
    template: LogTemplate | None = None
    is_a_persons: bool = True  # who may name any file that they can read


async def logs_of_jobs(
    jobs: Sequence[Job], wanted: Wanted, sources: Sources, files: Files
) -> tuple[Named | None, list[Gap]]:
    """Raises `BwhyError`."""
    is_asked_for, setting = wanted.paths or wanted.template, sources.settings.triage_logs
    template = LogTemplate(setting) if setting and not is_asked_for else wanted.template
    if not (wanted.paths or template):
        return None, []
    values: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        for field, own in fields_of(job).items():
            values[field] |= own
    rule = files.may_read
    files.may_read = None if wanted.is_a_persons else rule
    if wanted.paths:
        matches, gaps = await logs_within(wanted.paths, template, sources, files, values)
    else:
        assert template
        folders = list(dict.fromkeys(filter(None, (job.working_folder for job in jobs))))
        matches, gaps = await _from_each(folders, template, sources, files, values)
    named = {each.entry.path for each in matches} if wanted.is_a_persons else set()
    files.may_read = rule and (lambda path, real: path in named or rule(path, real))
    # The setting may well be meant for other jobs.
    if not (is_asked_for or matches):
        return None, []
    return Named(template.typed if template else " ".join(wanted.paths), matches), gaps


async def logs_within(
    paths: Sequence[str],
    template: LogTemplate | None,
    sources: Sources,
    files: Files,
    values: Mapping[str, Set[str]] | None = None,
) -> Matches:
    """Raises `BwhyError`."""
    site, timeout = sources.site, sources.settings.file_timeout
    tops = [await site.real_path(path, timeout) for path in paths]
    for path, top in zip(paths, tops, strict=True):
        if await site.kind_of(top, timeout) is None:
            raise UsageError(say("triage.neither", typed=path))
    if template is None:
        return await _from_each(tops, LogTemplate("."), sources, files, {}, or_here=False)
    matches, gaps = await _from_each(tops, template, sources, files, values or {})
    return [each for each in matches if any(is_within(each.entry.path, top) for top in tops)], gaps


async def _from_each(
    folders: list[str],
    template: LogTemplate,
    sources: Sources,
    files: Files,
    values: Mapping[str, Set[str]],
    or_here: bool = True,
) -> Matches:
    """A template that is not absolute starts at these folders, or else where bwhy was started."""
    site, timeout = sources.site, sources.settings.file_timeout
    matches, gaps = dict[str, Match](), list[Gap]()
    starts = (posixpath.normpath(posixpath.join(each, template.start)) for each in folders)
    for start in dict.fromkeys(starts):
        real = await site.real_path(start, timeout)
        # Even the names in a folder are kept from one who may not read there.
        if files.may_read and not files.may_read(f"{real}/sim.log", f"{real}/sim.log"):
            gaps.append(withheld(start))
        elif await site.kind_of(real, timeout):
            found, unlisted = await template.matches(real, files, values)
            matches |= {each.entry.path: each for each in found}
            gaps += unlisted
    if matches or sources.access.caller or not or_here:
        return list(matches.values()), gaps
    found, unlisted = await _from_each(["."], template, sources, files, values, or_here=False)
    return found, unlisted if found else gaps or unlisted
