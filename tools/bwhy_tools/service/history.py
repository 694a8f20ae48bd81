"""Past runs, as `bwhy history` and `query_job_history` return them."""

from datetime import timedelta
from sqlite3 import Row
from typing import NamedTuple

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.job import FINISHED, Phase
from bwhy_tools.history import queries
from bwhy_tools.history.database import moment
from bwhy_tools.results.lookups import RunInfo, RunList
from bwhy_tools.service.lookups import whose_jobs
from bwhy_tools.sources.cache import Sources


class RunQuestion(NamedTuple):
    user: str | None
    job: str | None
    name: str | None
    state: str | None
    host: str | None
    days: float


async def job_history(
    sources: Sources, wording: Wording, asked: RunQuestion, limit: int
) -> RunList:
    wanted = queries.RunFilter(
        since=sources.site.now() - timedelta(days=asked.days),
        user=whose_jobs(sources, asked.user, everyones=bool(asked.job or asked.host)),
        job=asked.job,
        name=asked.name,
        host=asked.host,
        phases=sources.scheduler.phases_named(asked.state) if asked.state else frozenset(Phase),
    )
    found = await or_gap(sources.history.ask(lambda db: queries.runs(db, wanted, limit)))
    if isinstance(found, Gap):
        return RunList(runs=[], total=None, usual_run_seconds=None, gaps=[wording(found.text)])
    rows, total, usual = found
    median = usual.median if usual else None
    return RunList(runs=list(map(_run, rows)), total=total, usual_run_seconds=median, gaps=[])


def _run(row: Row) -> RunInfo:
    is_known = row["is_open"] or row["phase"] in FINISHED
    times = {name: moment(row[name]) for name in ("started_at", "last_seen")}
    return RunInfo.model_validate(dict(row) | times | {"state": row["state"] if is_known else None})
