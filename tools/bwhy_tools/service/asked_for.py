"""Offering a change that a person has asked for in words, and that no diagnosis suggested."""

from bwhy_tools.base.errors import Refused
from bwhy_tools.base.wording import say
from bwhy_tools.commands.proposals import Proposal, with_what_moves
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import FINISHED
from bwhy_tools.remediation.actions import ACTIONS, may_run
from bwhy_tools.remediation.options import DO_NOTHING, option_of
from bwhy_tools.results.menu import Menu
from bwhy_tools.service.core import Service
from bwhy_tools.sources.jobs import one_job


async def offer_on_request(service: Service, typed: str, kind: str) -> Menu:
    """Raises `BwhyError`."""
    if not service.makes_menus:
        raise Refused(say("refusal.read_only"))
    sources = service.sources()
    job = await one_job(sources, *service.job_ids([typed]))
    if job.phase in FINISHED and not ACTIONS[kind].is_a_requeue:
        raise Refused(say("refusal.finished", job=job.id, state=job.state))
    if job.pods:
        kind = {"kill": "abort", "requeue": "restart"}[kind]
    option = await option_of(Change(kind), sources, job, None)
    if not option.steps or not may_run(sources, job, kind):
        raise Refused(say("refusal.not_allowed", job=job.id))
    return await as_menu(service, Proposal(job, await with_what_moves(sources, option, [job])))


async def as_menu(service: Service, proposal: Proposal) -> Menu:
    options = [DO_NOTHING, proposal.option]
    title = service.wording.label("report.asked_for")
    return await service.approvals().propose(proposal.job, None, title, options)
