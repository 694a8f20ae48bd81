"""Past runs, as `bwhy history` and `query_job_history` return them."""

from datetime import timedelta
from typing import Any, NamedTuple

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.history import moment
from bwhy_tools.facts.job import FINISHED, Phase
from bwhy_tools.history import queries
from bwhy_tools.results.lookups import RunInfo, RunList
from bwhy_tools.schedulers.registry import parse_job_id
from bwhy_tools.service.core import Service


class RunQuestion(NamedTuple):
    user: str | None
    job: str | None
    name: str | None
    state: str | None
    host: str | None
    days: float


async def job_history(service: Service, asked: RunQuestion, limit: int) -> RunList:
    sources, wording = service.sources(), service.wording
    wanted = queries.RunFilter(
        since=sources.site.now() - timedelta(days=asked.days),
        user=sources.access.whose_jobs(asked.user, everyones=bool(asked.job or asked.host)),
        job=parse_job_id(asked.job) if asked.job else None,
        name=asked.name,
        host=asked.host,
        phases=sources.scheduler.phases_named(asked.state) if asked.state else frozenset(Phase),
    )
    found = await or_gap(
        sources.history.ask("runs", queries.Runs, lambda db: queries.runs(db, wanted, limit))
    )
    if isinstance(found, Gap):
        return RunList(runs=[], total=None, usual_run_seconds=None, gaps=[wording(found.text)])
    rows, total, usual = found
    median = usual.median if usual else None
    return RunList(runs=list(map(_run, rows)), total=total, usual_run_seconds=median, gaps=[])


def _run(row: dict[str, Any]) -> RunInfo:
    is_known = row["is_open"] or row["phase"] in FINISHED
    times = {name: moment(row[name]) for name in ("started_at", "last_seen")}
    return RunInfo.model_validate(row | times | {"state": row["state"] if is_known else None})
