"""One sweep, from the queries to the menus."""

from bwhy_tools.base.errors import BwhyError, Refused
from bwhy_tools.base.wording import say
from bwhy_tools.collect.snapshot import take_snapshot
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.results.sweep import Sweep
from bwhy_tools.service.core import Service
from bwhy_tools.service.sweep import present
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.triage import Triage, triage


async def sweep(
    service: Service, limit: int | None, with_menus: bool = True
) -> tuple[Sweep, Snapshot]:
    sources = service.sources()
    if sources.caller and not sources.is_operator:
        raise Refused(say("refusal.operators_only"))
    found = await triage(await take_snapshot(sources), sources)
    result = await present(found, sources, service.wording, limit)
    try:
        if with_menus and service.makes_menus:
            await _add_menus(service, sources, found, result)
    except BwhyError as error:
        result.gaps.append(service.wording(say("gap.no_menu", why=error.text)))
    return result, found.snapshot


async def _add_menus(service: Service, sources: Sources, found: Triage, result: Sweep) -> None:
    """Each menu is about one job, so nothing that a person picks can reach a second."""
    for blocking_job, suggestion in zip(found.blocking_jobs, result.suggestions, strict=False):
        if any(action.commands for action in suggestion.actions):
            menu = await service.approvals(sources).propose(
                blocking_job.job, suggestion.cause, suggestion.summary, suggestion.actions
            )
            suggestion.menu = menu.menu
