"""What a triage of jobs adds to one of logs: bad hosts, sizing, times and a menu."""

from collections.abc import Iterator

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import Text, Verbatim, say
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.regression.findings import Regression
from bwhy_tools.remediation.options import Option, as_actions
from bwhy_tools.remediation.set_options import options_for_regression
from bwhy_tools.results.triage import Triage
from bwhy_tools.service.core import Service
from bwhy_tools.service.triage_figures import as_bad_host, as_comparison, as_sizing
from bwhy_tools.sources.cache import Sources


async def add_figures_and_options(
    result: Triage, found: Regression, service: Service, sources: Sources, with_menu: bool
) -> None:
    wording, options = service.wording, await options_for_regression(sources, found)
    result.bad_hosts = [as_bad_host(each, wording) for each in found.bad_hosts]
    result.sizing = await as_sizing(found.sizing, sources, wording) if found.sizing else None
    result.comparison = as_comparison(found.comparison, wording) if found.comparison else None
    result.notes += map(wording, _left_out(found, options, sources))
    result.actions = as_actions(options, wording)
    if options and with_menu and service.makes_menus:
        summary = wording(say("triage.headline", **dict(result)))
        try:
            menu = await service.approvals(sources).propose(None, "triage", summary, options)
            result.menu = menu.menu
        except BwhyError as error:
            result.gaps.append(wording(say("gap.no_menu", why=error.text)))


def _left_out(found: Regression, options: list[Option], sources: Sources) -> Iterator[Text]:
    """Name the farm's failures that no option can run again."""
    listed = {each.job.id for option in options for each in option.listed}
    jobs = [job for group in found.groups if group.is_the_farms for job in group.jobs]
    left = [job for job in jobs if job.id not in listed and job.user == sources.site.user]
    for is_forgotten in (True, False):
        ids = [job.id for job in left if job.forgotten is is_forgotten]
        if ids and (is_forgotten or not sources.settings.read_only):
            key = "triage.forgotten" if is_forgotten else "triage.not_listed"
            yield say(key, count=len(ids), jobs=Verbatim(as_ranges(ids, 2000)))
