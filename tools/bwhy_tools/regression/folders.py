"""A triage of logs, with no scheduler."""

import posixpath
import re
from collections.abc import Sequence

from bwhy_tools.base.concurrency import off_the_loop
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job_sets import in_order
from bwhy_tools.regression.files import Files
from bwhy_tools.regression.findings import Regression
from bwhy_tools.regression.groups import grouped
from bwhy_tools.regression.nights import night_of
from bwhy_tools.regression.outcomes import of_a_log, with_its_name
from bwhy_tools.regression.reading import RunReader
from bwhy_tools.regression.runs import Run
from bwhy_tools.regression.template import LogTemplate, name_from
from bwhy_tools.regression.walk import Walk, Walked, notes_on
from bwhy_tools.site import MayRead
from bwhy_tools.sources.cache import Sources

# What the folders of two nights differ in.
_OF_A_NIGHT = re.compile(
    r"\d+|(?<![a-z])(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?![a-z])",
    re.I,
)


async def examine_logs(
    paths: Sequence[str],
    sources: Sources,
    may_read: MayRead,
    progress: Progress,
    template: LogTemplate | None = None,
) -> Regression:
    files = Files(sources, may_read)
    if template:
        runs, side_logs, left_out = await _by_template(paths, template, sources, files)
    else:
        runs, side_logs, left_out = await Walk(sources, files).below(paths)
    readings = await RunReader(runs, sources, files, progress).read()
    outcomes = [with_its_name(of_a_log(run, readings.logs.get(run.id, {})), run) for run in runs]
    # An empty sim.err beside sim.log is no test of its own.
    silent = side_logs.intersection(each.id for each in outcomes if each.state == "unfinished")
    left_out["no_verdict"] = list(silent)
    outcomes = [each for each in outcomes if each.id not in silent]
    groups, bad_hosts = await off_the_loop(grouped, outcomes)
    found = Regression(outcomes, groups, bad_hosts, readings.noise, notes=notes_on(left_out))
    times = [log.modified for logs in readings.logs.values() for log in logs if log.modified]
    if not times:
        return found
    top = await _shared_folder(paths, sources)
    night = night_of(top, times, outcomes, groups)
    return found._replace(night=night, name=_name_of(top), is_whole=not paths[1:])


async def _shared_folder(paths: Sequence[str], sources: Sources) -> str:
    shared = posixpath.commonprefix([f"{posixpath.normpath(path)}/" for path in paths])
    top = posixpath.dirname(shared) or shared[:1] or "."
    return await sources.site.real_path(top, sources.settings.file_timeout)


def _name_of(folder: str) -> str:
    """The nights of a regression lie side by side, with their logs at most one folder down."""
    *above, parent, last = ["", *folder.split("/")]
    return "/".join([*above, _OF_A_NIGHT.sub("#", f"{parent}/{last}")])


async def _by_template(
    paths: Sequence[str], template: LogTemplate, sources: Sources, files: Files
) -> Walked:
    from bwhy_tools.regression.named_logs import logs_within

    matches, gaps = await logs_within(paths, template, sources, files)
    if not matches:
        raise BwhyError(say("triage.no_match", typed=template.typed, paths=list(paths)))
    runs = [Run(each.path, named=[each.path], name=name_from(fields)) for each, fields in matches]
    runs += [Run(gap.source, gaps=[gap]) for gap in gaps]
    return Walked(sorted(runs, key=lambda run: in_order(run.id)), set(), {})
