"""Summing up the jobs that still run or wait, each by its own figures and logs."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.base.concurrency import both, off_the_loop, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.activity import assess
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding
from bwhy_tools.checks.listed_seats import feature_words
from bwhy_tools.checks.readings import FRESH_SECONDS
from bwhy_tools.checks.registry import findings
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import HostTable
from bwhy_tools.facts.job import WAITING, Job, Phase
from bwhy_tools.facts.licenses import Licenses
from bwhy_tools.logs.lines import shape
from bwhy_tools.logs.reading import read_log
from bwhy_tools.regression.outcomes import Verdicts
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.waiting import limits_on, waiting_evidence, waiting_looks

LAST_WORDS_CHARS = 600


class OpenGroup(NamedTuple):
    cause: str
    summary: Text
    jobs: list[Job]
    finding: Finding  # on its first job


async def unfinished_groups(
    jobs: Sequence[Job], logs: Mapping[str, Verdicts], sources: Sources
) -> tuple[list[OpenGroup], list[Gap]]:
    if not jobs:
        return [], []
    started = [job for job in jobs if job.phase not in WAITING]
    servers = await sources.licenses.servers() if started else []
    table, licenses = await both(or_gap(sources.hosts()), sources.licenses.ask(servers))
    gaps = [table] if isinstance(table, Gap) else list(table.gaps)
    table = HostTable({}, "") if isinstance(table, Gap) else table

    waiting = waiting_looks([job for job in jobs if job.phase in WAITING])
    limits, limit_gaps = await limits_on(waiting, sources)
    looks = list(waiting_evidence(waiting, list(table.hosts.values()), limits, sources.messages))
    by_look = defaultdict(list)
    for job in started:
        by_look[_look(job, list(logs.get(job.id, ())))].append(job)

    def judge() -> list[OpenGroup]:
        for alike in by_look.values():
            own = list(logs.get(alike[0].id, ()))
            looks.append((_evidence(alike[0], own, table, licenses, sources), alike))
        return _merged([(findings(evidence)[0], evidence, alike) for evidence, alike in looks])

    return await off_the_loop(judge), [*gaps, *limit_gaps, *(licenses.gaps if servers else ())]


def _look(job: Job, logs: list[Log]) -> Hashable:
    """All that the verdict on a started job can depend on here."""
    ends = tuple(
        (
            shape(log.text[-LAST_WORDS_CHARS:]),
            log.modified and (log.at - log.modified).total_seconds() < FRESH_SECONDS,
        )
        for log in logs
    )
    return job.phase, job.user, job.hosts, job.command, job.reasons, assess(job).pace, ends


def _evidence(
    job: Job, logs: list[Log], table: HostTable, licenses: Licenses, sources: Sources
) -> Evidence:
    hosts = tuple(table.hosts[name] for name in job.hosts if name in table.hosts)
    known = feature_words(Evidence(job, sources.messages, licenses=licenses))
    return Evidence(
        job,
        sources.messages,
        logs=tuple(read_log(log, sources.messages, known) for log in logs),
        output_is_missing=not logs,
        licenses=licenses,
        hosts=hosts,
        hosts_source=table.source,
    )


def _merged(judged: list[tuple[Finding, Evidence, list[Job]]]) -> list[OpenGroup]:
    groups: dict[Hashable, OpenGroup] = {}
    for finding, evidence, jobs in judged:
        cause, summary = finding.cause, finding.statement
        key: Hashable = finding.topic, finding.outlook, _subject(finding, evidence.job)
        # Nobody has looked inside these, so a weak lead is no cause, and none is called healthy.
        is_weak = finding.confidence is Confidence.POSSIBLE or finding.is_about_a_working_job
        if evidence.job.phase is Phase.RUNNING and is_weak:
            key = "triage.idle" if evidence.idle and not evidence.fresh_log else "triage.running"
            cause, summary = Cause.UNDETERMINED, say(str(key))
        groups.setdefault(key, OpenGroup(cause, summary, [], finding)).jobs.extend(jobs)
    return sorted(groups.values(), key=lambda group: -len(group.jobs))


def _subject(finding: Finding, job: Job) -> str | None:
    """The feature, host or queue that the summary names, and that a whole group must share."""
    if finding.feature:
        return finding.feature.name
    if finding.shared:
        return finding.shared.subject
    return job.queue if finding.cause == Cause.PEND_QUEUE_CLOSED else None
