"""Reading the audit log, and telling owners what others did to their jobs."""

from collections.abc import Sequence
from datetime import timedelta

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import Text, command_line, say
from bwhy_tools.facts.job import Ending, Job, Phase
from bwhy_tools.remediation.audit import AuditLog
from bwhy_tools.results.actions import AuditEntry
from bwhy_tools.service.core import Service
from bwhy_tools.sources.cache import Sources

DAYS = 7
MAX_SHOWN = 5


async def audit_entries(service: Service, limit: int | None) -> list[AuditEntry]:
    return await AuditLog(StateFolder(service.settings)).read(limit)


async def done_to_my_jobs(
    service: Service, limit: int | None
) -> tuple[list[AuditEntry], list[Text]]:
    """Read the scheduler's own record, which an owner can see whoever acted and by whatever means.

    Return the entries, and what could not be read.
    """
    sources = service.sources()
    user, since = sources.access.own_name, sources.site.now() - timedelta(days=DAYS)
    census = await sources.batch.sets.jobs_since(user, since, None)
    entries = [
        AuditEntry(
            at=job.ended_at or job.suspended_at,
            event="result",
            user=job.killed_by,
            job=job.id,
            via="scheduler",
            detail=service.wording(what),
        )
        for job in census.jobs
        if job.user == user and (what := _done_by_another(job))
    ]
    entries.sort(key=lambda entry: entry.at or sources.site.now())
    gaps = [say("error.could_not_look", gap=census.gap.text)] if census.gap else []
    return entries[-limit if limit else 0 :], gaps


def _done_by_another(job: Job) -> Text | None:
    if job.killed_by:
        return None if job.killed_by == job.user else say("acted.killed_by", user=job.killed_by)
    if job.ending is Ending.KILLED_BY_ADMIN:
        return say("acted.killed_by_admin")
    if job.ending is Ending.KILLED:
        return say("acted.killed_by_someone")
    is_stopped = job.phase in (Phase.HELD, Phase.SUSPENDED_BY_USER, Phase.SUSPENDED_BY_SYSTEM)
    by_admin = [reason for reason in job.reasons if "admin" in reason.lower()]
    if is_stopped and by_admin:
        return say("acted.stopped_by_admin", reason=by_admin[0])
    # On Slurm, an owner cannot suspend a job.
    is_suspended = job.phase is Phase.SUSPENDED_BY_SYSTEM or job.state == "SUSPENDED"
    return say("acted.suspended") if is_suspended else None


async def operator_actions(
    service: Service, sources: Sources, jobs: Sequence[Job]
) -> list[list[str]]:
    """For each job, tell its owner alone what others ran on it, from a shared server's log."""
    caller = sources.access.caller
    if caller is None or service.recording or all(job.user != caller.name for job in jobs):
        return [[] for _ in jobs]
    try:
        entries = await AuditLog(StateFolder(service.settings)).commands_on_jobs_of(caller.name)
    except BwhyError:
        # The reason names the server's own folder, which is no business of a caller's.
        unread = service.wording(say("acted.unread"))
        return [[unread] if job.user == caller.name else [] for job in jobs]
    return [
        list(map(service.wording, _lines(entries, job))) if job.user == caller.name else []
        for job in jobs
    ]


def _lines(entries: list[AuditEntry], job: Job) -> list[Text]:
    # A command's result takes the place of its intent.
    last = {
        (entry.menu, str(entry.commands)): entry
        for entry in entries
        # Ids are reused, and Slurm gives a requeued job a new submit time.
        if entry.job == job.id and getattr(entry, "job_name", None) == job.name
    }
    return [
        say(
            {None: "acted.unknown", 0: "acted.ran"}.get(entry.exit, "acted.failed"),
            at=entry.at,
            user=entry.user,
            command=command_line(entry.commands[0]),
            status=entry.exit,
        )
        for entry in list(last.values())[-MAX_SHOWN:]
    ]
