"""The option "look deeper": the only way in which bwhy pauses or signals a process to read it."""

from datetime import timedelta

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, Finding
from bwhy_tools.collect.process_tree import PREFIX, find_process, parse_pid
from bwhy_tools.facts.change import Step
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.kinds import FlowKind
from bwhy_tools.remediation.actions import ACTIONS
from bwhy_tools.remediation.options import LEAVE_IT, Option
from bwhy_tools.results.menu import Menu
from bwhy_tools.sources.cache import Sources

LOOK_DEEPER = "look-deeper"
# A start is worked out from an age, which was read some time before the look ended.
START_TOLERANCE = timedelta(seconds=5)


def with_deeper_look(
    options: list[Option], sources: Sources, evidence: Evidence, finding: Finding
) -> list[Option]:
    job, settings = evidence.job, sources.settings
    is_allowed = settings.stacks and not settings.read_only and not sources.access.caller
    is_own = job.user == sources.site.user and job.phase is Phase.RUNNING
    if not (is_allowed and is_own and _could_help(evidence, finding)):
        return options
    is_process = job.id.startswith(PREFIX)
    command = "pid" if is_process else "diagnose"
    step = Step(["bwhy", command, f"--{LOOK_DEEPER}", job.id.removeprefix(PREFIX)], None)
    title, cost = say(f"option.{LOOK_DEEPER}"), ACTIONS[LOOK_DEEPER].cost(job, finding.cause)
    options = options or [LEAVE_IT]
    # It may harm the job, and those that lose work surely do.
    losing = [each for each in options if ACTIONS[each.kind].loses_work]
    others = [each for each in options if each not in losing]
    return [*others, Option(LOOK_DEEPER, title, cost, [step]), *losing]


def _could_help(evidence: Evidence, finding: Finding) -> bool:
    inside = evidence.inside
    # A driver's own stacks say nothing of its children.
    if inside is None or finding.confidence is CONFIRMED or finding.kind in list(FlowKind):
        return False
    if any(each.has_paused for each in inside.graph.look.inspections):
        return False
    if finding.confidence is LIKELY:
        return inside.a_pause_would_show_more and not finding.is_about_a_working_job
    return inside.a_pause_would_show_more or not finding.is_about_a_working_job


async def same_process(sources: Sources, menu: Menu) -> Job:
    """A pid is used again, and means another process on another host. Raises `BwhyError`."""
    assert menu.job is not None
    if menu.cluster != sources.site.host:
        raise BwhyError(say("refusal.other_cluster", theirs=menu.cluster, ours=sources.site.host))
    now, then = await find_process(sources, parse_pid(menu.job.id)), menu.job
    assert now.started_at is not None
    is_as_old = then.started_at and abs(now.started_at - then.started_at) < START_TOLERANCE
    if (now.user, now.name) != (then.user, then.name) or not is_as_old:
        raise BwhyError(say("refusal.other_job", job=then.id))
    return now
