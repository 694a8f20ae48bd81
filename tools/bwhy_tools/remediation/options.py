"""Making the options of a menu, each with its title, its cost and its commands."""

from dataclasses import dataclass, field

from bwhy_tools.base.wording import Text, first_few, printable, say, size
from bwhy_tools.checks.causes import OPTIONS
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.facts.change import Change
from bwhy_tools.facts.job import Job
from bwhy_tools.remediation.actions import action_kind
from bwhy_tools.remediation.changes import plan_change
from bwhy_tools.sources.cache import Sources

ADVICE = frozenset({"wait", "free-space", "mend-script", "answer"})
REQUEUES = frozenset({"requeue", "requeue-hold"})


@dataclass(frozen=True)
class Option:
    kind: str
    title: Text
    cost: Text
    commands: list[list[str]] = field(default_factory=list)
    message: Text | None = None
    manifest: str | None = None


def topic(finding: Finding) -> str:
    return f"{finding.cause}.{finding.variant}" if finding.variant else finding.cause


async def options_for(sources: Sources, evidence: Evidence, found: list[Finding]) -> list[Option]:
    if sources.settings.read_only:
        return []
    finding, *others = found
    kinds = list(OPTIONS[topic(finding)])
    if "manifest" not in kinds and any("manifest" in OPTIONS[topic(each)] for each in others):
        kinds.insert(1, "manifest")
    options = []
    for kind in kinds:
        if action_kind(kind).loses_work and not finding.justifies_lost_work:
            continue
        if option := await _option(kind, sources, evidence, finding):
            options.append(option)
    return options


async def _option(
    kind: str, sources: Sources, evidence: Evidence, finding: Finding
) -> Option | None:
    job = evidence.job
    if kind in ADVICE:
        return Option(kind, say(f"option.{kind}"), say("cost.nothing_lost"))
    if kind == "ask-holders":
        return _ask_holders(sources, job, finding)
    if kind == "ask-admin":
        return _ask_admin(sources, job, finding)
    if kind == "manifest":
        return _corrected_manifest(evidence)
    if not sources.may_change(job, kind):
        is_admins_to_lift = kind == "resume" and job.user == sources.site.user
        return _ask_admin(sources, job, finding) if is_admins_to_lift else None
    if kind == "trace":
        workers = evidence.workers
        return await trace_option(sources, job, workers[-1].pid) if workers else None
    change = await plan_change(kind, sources, evidence)
    commands = await sources.scheduler_of(job.id).commands_for(job, change) if change else []
    if change is None or not commands:
        return None
    title = say(
        f"option.{kind}",
        host=change.host,
        queue=change.queue,
        mem=size(change.memory_mb),
        minutes=change.minutes,
    )
    return Option(kind, title, cost_of(kind, job, finding.cause), commands)


async def options_for_blocking_job(sources: Sources, job: Job, why: Text) -> list[Option]:
    """List what can be done about a job that is in other jobs' way."""
    if sources.settings.read_only:
        return []
    message = say("message.owner", user=job.user, why=why)
    options = [
        Option("wait", say("option.wait"), say("cost.nothing_lost")),
        Option(
            "ask-holders",
            say("option.ask-holders", users=job.user),
            say("cost.message"),
            [],
            message,
        ),
    ]
    for kind in ("requeue", "kill"):
        commands = await sources.scheduler_of(job.id).commands_for(job, Change(kind))
        if commands and sources.may_change(job, kind):
            title = say(f"option.{kind}-other", job=job.id, user=job.user)
            options.append(Option(kind, title, cost_of(kind, job, None), commands))
    return options


async def trace_option(sources: Sources, job: Job, pid: int) -> Option:
    commands = await sources.batch.commands_for(job, Change("trace", pid=pid))
    return Option("trace", say("option.trace", pid=pid), say("cost.trace"), commands)


def cost_of(kind: str, job: Job, cause: str | None) -> Text:
    return action_kind(kind).cost(job, cause)


def _corrected_manifest(evidence: Evidence) -> Option | None:
    placement = evidence.survey.placement if evidence.survey else None
    if placement is None or placement.manifest is None:
        return None
    title, cost = say("option.manifest"), say("cost.manifest")
    return Option("manifest", title, cost, manifest=printable(placement.manifest))


def _ask_holders(sources: Sources, job: Job, finding: Finding) -> Option:
    feature = finding.feature
    users = list(dict.fromkeys(seat.user for seat in feature.checkouts)) if feature else []
    # With seats free, the holders are not what is in the way.
    if feature is None or not users or not feature.full:
        return _ask_admin(sources, job, finding)
    message = say(
        "message.holders",
        users=first_few(users),
        job=job.id,
        feature=feature.name,
        issued=feature.issued,
    )
    title = say("option.ask-holders", users=first_few(users, 3))
    return Option("ask-holders", title, say("cost.message"), message=message)


def _ask_admin(sources: Sources, job: Job, finding: Finding) -> Option:
    message = say(
        "message.admin" if job.queue else "message.admin_no_queue",
        job=job.id,
        user=job.user,
        queue=job.queue,
        summary=say(f"confidence.{finding.qualifier}", summary=finding.summary),
        proof=[proof.text for proof in finding.proofs[:1]],
    )
    contact = sources.settings.admin_contact
    title = say("option.ask-contact", contact=contact) if contact else say("option.ask-admin")
    return Option("ask-admin", title, say("cost.message"), message=message)
