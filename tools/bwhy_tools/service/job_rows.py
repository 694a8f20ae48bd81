"""What a job's row says: its cause as a sweep sees it, its seats, and its log's end."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.base.masking import mask_lines, mask_secrets
from bwhy_tools.base.wording import Text, Wording, one_line, say
from bwhy_tools.checks.inside.counters import RECENT_LINES, Catalogue, find_series
from bwhy_tools.checks.inside.logs import JobLog
from bwhy_tools.checks.inside.pace import MARGIN, progress_in
from bwhy_tools.checks.pending.figures import is_a_hosts_own
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.job import (
    FINISHED,
    IDLE_CORES,
    MEASURABLE_SECONDS,
    WAITING,
    Ending,
    Job,
    Phase,
)
from bwhy_tools.facts.snapshot import Snapshot
from bwhy_tools.licenses.claims import JobIndex
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.lines import last_lines
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.logs.signs import Sign, says
from bwhy_tools.results.job_table import JobRow, SeatInfo, Standing
from bwhy_tools.sweep.ranking import Ranking

READ_CHARS = 8000
FRESH_SECONDS = 60


class Verdict(NamedTuple):
    standing: Standing
    cause: str | None
    why: str
    summary: str | None = None


class Rows:
    def __init__(
        self,
        ranking: Ranking | None,
        cores: Mapping[str, float],
        seats_at: datetime | None,
        wording: Wording,
    ):
        self._cores, self._wording = cores, wording
        self._verdicts = _verdicts(ranking, wording) if ranking else {}
        self._seats = _seats_by_job(ranking.snapshot) if ranking else {}
        flows = ranking.children.items() if ranking else ()
        self._parents = {child.id: driver for driver, children in flows for child in children}
        self._all_seats_at = seats_at if ranking and ranking.snapshot.licenses.is_whole else None

    def of(self, job: Job) -> JobRow:
        row = JobRow.of(job)
        verdict = self._verdicts.get(job.id) or _plain_verdict(job, self._wording)
        row.standing, row.cause, row.why, row.summary = verdict
        row.parent, row.cores = self._parents.get(job.id), self._cores.get(job.id)
        # A request that the sweep does not suspect it of is a neighbour's.
        may_wait, listed = row.cause == Cause.LICENSE_WAIT, self._seats.get(job.id, [])
        served = [seat for seat in listed if may_wait or not (seat.awaited and seat.ambiguous)]
        seats, at = [*served, *_reserved_seats(job, served)], self._all_seats_at
        has_no_more = job.phase in WAITING | FINISHED or (at and (job.started_at or at) <= at)
        row.seats = seats if seats or has_no_more else None
        return row


def _verdicts(ranking: Ranking, wording: Wording) -> dict[str, Verdict]:
    """By job id. Each step overrules the one before it."""
    idle = Verdict(
        Standing.SUSPECTED, Cause.UNDETERMINED, *map(wording.label, ("top.idle", "top.idle_long"))
    )
    # A driver is idle by nature.
    found = dict.fromkeys(ranking.idle_ids - ranking.possible_drivers, idle)
    for cause, jobs in ranking.waiting_their_turn:
        verdict = Verdict(Standing.WAITING, cause, wording.label(f"cause.{cause}"))
        # A plain list has no reasons, and then a job only seems to be new.
        found |= {job.id: verdict for job in jobs if job.reasons}
    for group, _ in reversed(ranking.groups):
        cause = Cause.LICENSE_WAIT if group.cause == "license-cycle" else group.cause
        standing = Standing.SUSPECTED if group.is_suspected else Standing.STUCK
        summary = mask_secrets(wording(group.summary))
        verdict = Verdict(standing, cause, wording.label(f"cause.{cause}"), summary)
        for job in group.jobs:
            is_only_idle = cause == Cause.UNDETERMINED and job.id in ranking.idle_ids
            found[job.id] = idle if is_only_idle else verdict
    return found


def _unchecked(wording: Wording) -> Verdict:
    return Verdict(Standing.UNCHECKED, None, wording.label("top.unchecked"))


def _plain_verdict(job: Job, wording: Wording) -> Verdict:
    """Say of a job that no check has explained no more than its state does."""
    text: Text
    if job.phase is Phase.DONE:
        standing, text = Standing.ENDED, say("top.done")
    elif job.phase is Phase.FAILED and job.ending in (Ending.KILLED, Ending.KILLED_BY_OWNER):
        standing, text = Standing.ENDED, say("cause.exit-killed")
    elif job.phase is Phase.FAILED:
        standing, text = Standing.FAILED, say("top.failed", code=job.exit_code)
    else:
        return _unchecked(wording)
    return Verdict(standing, None, wording(text))


def _seats_by_job(snapshot: Snapshot) -> dict[str, list[SeatInfo]]:
    index, users = JobIndex(snapshot.jobs, snapshot.at), {job.user for job in snapshot.jobs}
    counts: dict[str, Counter[tuple[str, bool, bool]]] = defaultdict(Counter)
    for feature in snapshot.licenses.features:
        held = [index.holder(feature, seat) for seat in feature.checkouts if seat.user in users]
        for is_awaited, claims in ((True, index.requests(feature)), (False, held)):
            for claim in claims:
                key = feature.name, is_awaited, claim.is_ambiguous
                for job in claim.jobs:
                    # The seats of a set of jobs are not each member's.
                    before = counts[job.id][key] if claim.is_certain else 0
                    counts[job.id][key] = before + claim.seat.seats
    return {
        job_id: [
            SeatInfo(feature=name, count=count, awaited=is_awaited, ambiguous=is_ambiguous)
            for (name, is_awaited, is_ambiguous), count in seats.items()
        ]
        for job_id, seats in counts.items()
    }


def _reserved_seats(job: Job, served: Sequence[SeatInfo]) -> Iterator[SeatInfo]:
    """List those that the scheduler counts, unless a server shows the same."""
    shown = {seat.feature.lower() for seat in served}
    for name, count in job.reserves.items() if job.phase not in FINISHED else ():
        if count >= 1 and not is_a_hosts_own(name) and name.lower() not in shown:
            is_awaited = job.phase in WAITING
            yield SeatInfo(feature=name, count=round(count), awaited=is_awaited, ambiguous=False)


def add_log(
    row: JobRow, log: Log, counters: Catalogue, messages: Messages, wording: Wording
) -> None:
    lines = last_lines(log.text[-READ_CHARS:])[-RECENT_LINES:]
    # A secret may be known only by the line before it.
    row.last_line = one_line("".join(mask_lines(lines[-3:])[-1:]))
    row.last_line_at = log.modified
    # "Retrying, 3 of 100" is no progress.
    counting = [line for line in lines if not says(line, Sign.WAITING)]
    as_read = JobLog(LogReading(log, counting, {}, None, None), log.name, "", [], True, messages)
    is_fresh = (
        as_read.age is not None and as_read.age < FRESH_SECONDS and counting[-1:] == lines[-1:]
    )
    cores = row.idle_factor if row.cores is None else row.cores
    is_working = is_fresh or (row.standing is Standing.UNCHECKED and (cores or 0) >= IDLE_CORES)
    ran = row.run_seconds or 0
    so_far = progress_in(
        find_series(as_read, counters), ran, is_working and ran >= MEASURABLE_SECONDS
    )
    # Work on a GPU, or on files, takes little CPU.
    if so_far and is_fresh and row.cause == Cause.UNDETERMINED:
        row.standing, row.cause, row.why, row.summary = _unchecked(wording)
    if so_far and so_far.total:
        row.progress = round(so_far.done / so_far.total, 3)
        row.seconds_left = so_far.seconds_left and round(so_far.seconds_left)
    is_too_slow = (row.seconds_left or 0) > MARGIN * (row.seconds_allowed or math.inf)
    if is_too_slow and row.standing is Standing.UNCHECKED:
        row.standing, row.why = Standing.SUSPECTED, wording.label("top.too_slow")
        row.summary = wording.label("top.too_slow_long")
