"""Options that reach past a job: to the one that holds it up, or to its owner."""

from dataclasses import replace

from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.flow.kept_out import depends_on
from bwhy_tools.checks.holder_side import Block
from bwhy_tools.checks.loss_guard import objection_to_ending_a_holder
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.standing import Link
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.remediation.options import LEAVE_IT, Option, options_for, to_take_a_seat
from bwhy_tools.sources.cache import Sources


async def options_for_the_culprit(
    sources: Sources, evidence: Evidence, finding: Finding
) -> tuple[Awaited, list[Option]] | None:
    """A menu is about one job, whose own cause is checked again. None: it has no options."""
    culprit = evidence.culprit_of(finding)
    if culprit is None:
        return None
    way_down = culprit.way_down
    end = way_down[-1]
    if end.evidence is None or end.job.user != evidence.job.user:
        return None
    options = await options_for(sources, end.evidence, findings(end.evidence))
    if any(each.link is Link.GUESSED for each in way_down):
        options = [each for each in options if not ACTIONS[each.kind].loses_work]
    if end.passes_by_itself or _is_needed(evidence, way_down):
        options = [each for each in options if each.kind != "kill"]
    options = [
        replace(each, title=say("flow.option", job=end.job.id, title=each.title))
        for each in options
        if each.kind != LEAVE_IT.kind
    ]
    return (end, [LEAVE_IT, *options]) if any(x.steps or x.message for x in options) else None


def _is_needed(evidence: Evidence, way_down: list[Awaited]) -> bool:
    """To end the last of these would only fail a job that depends on one of them."""
    if any(each.link is Link.STATED for each in way_down):
        return True
    drivers = [evidence, *(each.evidence for each in way_down if each.evidence)]
    children = (child.job for each in drivers for child in each.children)
    return any(depends_on(child, each.job) for child in children for each in way_down)


def with_word_to_its_owner(
    options: list[Option], sources: Sources, evidence: Evidence, blocks: list[Block]
) -> list[Option]:
    """Whoever looks at another's job that keeps people waiting gets a message to send."""
    user = evidence.job.user
    asker = sources.access.caller.name if sources.access.caller else sources.site.user
    if not blocks or user == asker or sources.settings.read_only:
        return options
    message = say("seat.to_owner", user=user, holds=blocks[0].text)
    title = say("seat.ask_owner", user=user)
    first, *rest = options or [LEAVE_IT]
    to_owner = Option("ask-holders", title, say("cost.message"), message=message)
    is_still = not objection_to_ending_a_holder(evidence)
    return [first, to_owner, *(to_take_a_seat(sources, blocks[0]) if is_still else ()), *rest]
