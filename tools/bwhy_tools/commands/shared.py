"""What `run_command` may ask on a shared server: the scheduler, about what the caller may see."""

from itertools import pairwise

from bwhy_tools.base.errors import Refused
from bwhy_tools.base.wording import say
from bwhy_tools.commands.rules import Invocation
from bwhy_tools.schedulers.registry import parse_job_id
from bwhy_tools.sources.cache import Sources

_USER = ("-u", "--user")


async def narrowed(invocation: Invocation, sources: Sources) -> Invocation:
    """Raises `Refused`. An administrator's account may be shown more than the caller would be."""
    rule, user = invocation.rule, sources.site.user
    if rule.shared is None:
        raise Refused(say("refusal.shared_query", program=invocation.name))
    if rule.shared == "cluster" or sources.access.is_operator:
        return invocation
    if rule.shared == "operators":
        raise Refused(say("refusal.operators_only"))
    if any(option in _USER and value != user for option, value in invocation.options):
        raise Refused(say("refusal.own_jobs_only"))
    # Naming a job overrides -u.
    for word in invocation.operands:
        job_id = parse_job_id(word.text)
        for job in await sources.scheduler_of(job_id).find_jobs(job_id):
            sources.access.require_visible(job)
    options = [pair for pair in invocation.options if pair[0] not in _USER]
    typed = invocation.typed_options
    return invocation._replace(
        options=[*options, ("-u", user)],
        typed_options=typed if ("-u", user) in pairwise(typed) else [*typed, "-u", user],
    )
