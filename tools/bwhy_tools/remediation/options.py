"""Making the options of a menu, each with its title, its cost and its commands."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import Text, Wording, first_few, printable, say, size
from bwhy_tools.checks import blocking
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.holder_side import Block, holder_line
from bwhy_tools.checks.license_context import holders_of
from bwhy_tools.checks.loss_guard import objection_to_a_loss
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.change import Change, Step
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.licenses.claims import JobIndex
from bwhy_tools.remediation.actions import ACTIONS, ActionKind, Form, action_kind, may_run
from bwhy_tools.remediation.plans import for_next_time
from bwhy_tools.remediation.take_seat import take_seat_message
from bwhy_tools.results.actions import Action
from bwhy_tools.sources.cache import Sources


class Listed(NamedTuple):
    job: Job
    steps: list[Step]


@dataclass(frozen=True)
class Option:
    kind: str
    title: Text
    cost: Text
    steps: list[Step] = field(default_factory=list)
    message: Text | None = None
    manifest: str | None = None
    listed: Sequence[Listed] = ()  # in place of steps

    @property
    def commands(self) -> list[list[str]]:
        steps = [*self.steps, *(step for each in self.listed for step in each.steps)]
        return [step.argv for step in steps]


LEAVE_IT = Option("wait", say("option.wait"), say("cost.nothing_lost"))
DO_NOTHING = replace(LEAVE_IT, title=say("option.nothing"))


def as_actions(options: Sequence[Option], wording: Wording) -> list[Action]:
    return [
        Action(
            number=number,
            kind=option.kind,
            title=wording(option.title),
            cost=wording(option.cost),
            commands=option.commands,
            message=mask_secrets(wording(option.message)) if option.message else None,
            manifest=option.manifest,
            count=len(option.listed) or None,
            jobs=[each.job.id for each in option.listed],
        )
        for number, option in enumerate(options, start=1)
    ]


async def options_for(sources: Sources, evidence: Evidence, found: list[Finding]) -> list[Option]:
    if sources.settings.read_only:
        return []
    finding, kinds = found[0], list(found[0].options)
    if "manifest" not in kinds and any("manifest" in each.options for each in found):
        kinds.insert(1, "manifest")
    may_lose_work = finding.justifies_lost_work and not objection_to_a_loss(evidence)
    options = await _in_place(sources, evidence, finding)
    for kind in kinds:
        if kind == "reserve-memory" and any(each.kind == "extend-memory" for each in options):
            continue
        if action_kind(kind).loses_work and not may_lose_work:
            continue
        if _would_be_in_vain(action_kind(kind), evidence.job, finding):
            continue
        if option := await _option(action_kind(kind), sources, evidence, finding):
            options.append(option)
    held = holders_of(evidence, finding) if finding.variant is None else None
    if held and (others := [x for x in held[1] if x.claim.seat.user != sources.site.user]):
        options += to_take_a_seat(sources, Block(held[0], others[0]))
    options = [x for at, x in enumerate(options) if x not in options[:at]]
    if options and not kinds:
        return [LEAVE_IT, *options]
    return sorted(options, key=lambda option: (option.kind != "wait", option.kind == "kill"))


async def _in_place(sources: Sources, evidence: Evidence, finding: Finding) -> list[Option]:
    """A working job that nears one of its limits can be given more, where the site allows that."""
    is_working = finding.is_about_a_working_job or finding.cause in (
        Cause.MEMORY_PRESSURE,
        Cause.HOST_OVERLOAD,
    )
    if evidence.job.phase is not Phase.RUNNING or evidence.survey or not is_working:
        return []
    kinds = [ACTIONS[f"extend-{limit}"] for limit in ("time", "cpu", "memory")]
    return [option for kind in kinds if (option := await _option(kind, sources, evidence, finding))]


def _would_be_in_vain(kind: ActionKind, job: Job, finding: Finding) -> bool:
    # The commands that run a job again are those for one that the scheduler counts as failed.
    if job.phase is Phase.DONE:
        return kind.form is Form.COMMANDS
    is_plain_rerun = job.phase is Phase.FAILED and kind.name == "requeue"
    return is_plain_rerun and finding.liability.would_fail_again


async def _option(
    kind: ActionKind, sources: Sources, evidence: Evidence, finding: Finding
) -> Option | None:
    job = evidence.job
    match kind.form:
        case Form.ADVICE:
            return Option(kind.name, say(f"option.{kind.name}"), kind.cost(job, finding.cause))
        case Form.TO_HOLDERS:
            return _ask_holders(sources, evidence, finding)
        case Form.TO_ADMIN:
            return _ask_admin(sources, job, finding)
        case Form.MANIFEST:
            return _corrected_manifest(evidence)
    if not may_run(sources, job, kind.name):
        is_admins_to_lift = kind.name == "resume" and job.user == sources.site.user
        return _ask_admin(sources, job, finding) if is_admins_to_lift else None
    change = await planned(kind, sources, evidence)
    option = await option_of(change, sources, job, finding.cause) if change else None
    if option and not option.steps and kind.name == "resume" and not job.forgotten:
        return _ask_admin(sources, job, finding)
    return option if option and option.steps else None


async def planned(kind: ActionKind, sources: Sources, evidence: Evidence) -> Change | None:
    change = Change(kind.name)
    return await kind.plan(change, sources, evidence) if kind.plan else change


async def option_of(change: Change, sources: Sources, job: Job, cause: str | None) -> Option:
    """It has no steps if the scheduler cannot make the change."""
    title = say(f"option.{change.kind}", mem=size(change.memory_mb), **change._asdict())
    steps = await sources.scheduler_of(job.id).changes.steps(job, change)
    return Option(change.kind, title, ACTIONS[change.kind].cost(job, cause), steps)


async def resubmit_options(sources: Sources, evidence: Evidence, finding: Finding) -> list[str]:
    job = evidence.job
    if finding.topic == "healthy.done" and not evidence.survey:
        spelled = sources.batch.changes.submit_options
        return [word for change in for_next_time(job) for word in await spelled(job, change)]
    kind = None if finding.variant else CAUSES[finding.cause].resubmit
    change = await planned(ACTIONS[kind], sources, evidence) if kind else None
    return await sources.batch.changes.submit_options(job, change) if change else []


async def options_for_blocking_job(sources: Sources, job: Job, why: Text) -> list[Option]:
    """List what can be done about a job that is in other jobs' way."""
    if sources.settings.read_only:
        return []
    options = [LEAVE_IT]
    if job.user != sources.site.user:
        title = say("option.ask-holders", users=job.user)
        message = say("message.owner", user=job.user, why=why)
        options.append(Option("ask-holders", title, say("cost.message"), message=message))
    for kind in ("requeue", "kill"):
        option = await option_of(Change(kind), sources, job, None)
        if option.steps and may_run(sources, job, kind):
            title = say(f"option.{kind}-other", job=job.id, user=job.user)
            options.append(replace(option, title=title))
    return options


def to_take_a_seat(sources: Sources, block: Block) -> list[Option]:
    message = None if sources.settings.read_only else take_seat_message(sources, block)
    if message is None:
        return []
    title = say("take.option", job=message.values["job"])
    return [Option("ask-admin", title, say("take.cost"), message=message)]


def _corrected_manifest(evidence: Evidence) -> Option | None:
    placement = evidence.survey.placement if evidence.survey else None
    if placement is None or placement.manifest is None:
        return None
    title, cost = say("option.manifest"), say("cost.manifest")
    return Option("manifest", title, cost, manifest=printable(placement.manifest))


def _ask_holders(sources: Sources, evidence: Evidence, finding: Finding) -> Option:
    job, feature = evidence.job, finding.feature
    users = list(dict.fromkeys(seat.user for seat in feature.checkouts)) if feature else []
    users = [user for user in users if user in finding.sharers] if finding.sharers else users
    # With seats free, the holders are not what is in the way, unless they share its cap.
    if feature is None or not users or not (feature.full or finding.sharers):
        return _ask_admin(sources, job, finding)
    users = [user for user in users if user != sources.site.user]
    if not users:
        return Option("free-own-seat", say("option.free-own-seat"), say("cost.nothing_lost"))
    message = say(
        "refused.to_sharers" if finding.sharers else "message.holders",
        users=first_few(users),
        job=job.id,
        feature=feature.name,
        issued=feature.issued,
    )
    if held := holders_of(evidence, finding):
        contest, holdings = held
    else:
        contest = JobIndex([], job.seen_at).contest(feature)
        holdings = blocking.holdings(contest, {}, job.seen_at)
    lines = [
        say("seat.of", whose=each.claim.seat.user, holds=holder_line(each, contest))
        for each in holdings
        if each.claim.seat.user in users
    ]
    message = say("seat.to_holders", message=message, holders=first_few(lines))
    title = say("option.ask-holders", users=first_few(users, 3))
    return Option("ask-holders", title, say("cost.message"), message=message)


def _ask_admin(sources: Sources, job: Job, finding: Finding) -> Option:
    message = say(
        "message.admin" if job.queue else "message.admin_no_queue",
        job=job.id,
        user=job.user,
        queue=job.queue,
        summary=finding.statement,
        proof=[proof.text for proof in finding.proofs[:1]],
    )
    return Option("ask-admin", admin_title(sources), say("cost.message"), message=message)


def admin_title(sources: Sources) -> Text:
    contact = sources.settings.admin_contact
    return say("option.ask-contact", contact=contact) if contact else say("option.ask-admin")
