"""Look-ups as aligned plain text, which suits a terminal, a pipe and a model alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from bwhy_tools.base.wording import Wording, duration, first_few, one_line, say, size
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.job_sets import as_ranges, first_few_sets
from bwhy_tools.results.lookups import FeatureInfo, Holder, HoldingInfo, JobList
from bwhy_tools.results.model import JsonModel

if TYPE_CHECKING:
    from bwhy_tools.results.lookups import RunList


def columns(rows: Sequence[Sequence[object]]) -> str:
    cells = [["-" if cell is None else one_line(str(cell), 400) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join([*map(set_cell_size, row[:-1], widths), row[-1]]) for row in cells)
    return "\n".join(lines)


def fields(result: JsonModel, wording: Wording) -> str:
    """List the known figures of one thing, under their JSON names."""
    rows = []
    for name, value in result:
        if isinstance(value, datetime):
            rows.append((name, f"{value:%Y-%m-%d %H:%M:%S}"))
        elif isinstance(value, float):
            rows.append((name, f"{value:.10g}"))
        elif isinstance(value, list) and value:
            rows.append((name, wording(say("unit.list", items=first_few(value, 10)))))
        elif value not in (None, []):
            rows.append((name, value))
    return columns(rows)


def jobs(listing: JobList, wording: Wording) -> str:
    if not listing.jobs:
        return wording(say("listing.no_jobs"))
    rows: list[Sequence[object]] = [wording.label("listing.job_columns").split()]
    for job in listing.jobs:
        hosts = wording(say("unit.list", items=first_few(job.hosts, 2))) or None
        ran = None if job.run_seconds is None else wording(duration(job.run_seconds))
        rows.append(
            [job.job, job.user, job.state, job.queue or None, hosts, ran, one_line(job.name, 40)]
        )
    if not any(job.run_seconds for job in listing.jobs):
        rows = [[*row[:5], row[6]] for row in rows]
    return columns(rows) + _cut_note(len(listing.jobs), listing.total, wording)


def elements(found: list[Job], wording: Wording) -> str:
    """Sum up an array by state."""
    by_state = defaultdict(list)
    for job in found:
        by_state[job.state].append(job)
    rows: list[Sequence[object]] = [wording.label("listing.element_columns").split()]
    for state, alike in by_state.items():
        longest = max(filter(None, (job.run_seconds for job in alike)), default=None)
        peak = max(filter(None, (job.max_mem_mb for job in alike)), default=None)
        ids = as_ranges((job.id for job in alike), 40)
        rows.append([state, len(alike), longest and wording(duration(longest)), size(peak), ids])
    return f"{columns(rows)}\n{wording(say('listing.elements', first=found[0].id))}"


def runs(listing: "RunList", wording: Wording) -> str:
    if not listing.runs:
        return "\n".join(listing.gaps) or wording(say("listing.no_jobs"))
    rows: list[Sequence[object]] = [wording.label("listing.run_columns").split()]
    for run in listing.runs:
        started, ran = f"{run.started_at:%m-%d %H:%M}", wording(duration(run.run_seconds))
        rows.append([run.job, run.user, run.state, started, ran, one_line(run.name, 30)])
    text = columns(rows) + _cut_note(len(listing.runs), listing.total or 0, wording)
    if listing.usual_run_seconds is None:
        return text
    return f"{text}\n{wording(say('listing.usual', median=duration(listing.usual_run_seconds)))}"


def features(found: list[FeatureInfo], total: int, wording: Wording) -> str:
    if not found:
        return wording(say("listing.no_features"))
    rows: list[Sequence[object]] = [wording.label("listing.feature_columns").split()]
    for each in found:
        who = each.problem or _people(each.holders, 20 if len(found) <= 3 else 2, wording)
        rows.append([each.feature, each.server, each.issued, each.in_use, each.queued, who or None])
    lines = [columns(rows)]
    for each in found:
        if each.waiters:
            waiting = say("listing.waiting", feature=each.feature, users=_names(each.waiters, 5))
            lines.append(wording(waiting))
    if held := [_holding(each, one, wording) for each in found for one in each.holdings]:
        lines += ["", columns([wording.label("listing.holding_columns").split(), *held])]
    if left_out := sum(each.holding_count - len(each.holdings) for each in found):
        lines.append(wording(say("seat.holders_left_out", count=left_out)))
    return "\n".join(lines) + _cut_note(len(found), total, wording)


def own_seats(found: list[FeatureInfo], wording: Wording) -> str:
    lines = [f"- {block.text}" for each in found for block in each.blocks]
    return "\n".join(lines) or wording.label("seat.none")


def _holding(feature: FeatureInfo, holding: HoldingInfo, wording: Wording) -> Sequence[object]:
    jobs = wording(say("unit.list", items=first_few_sets(holding.jobs, 2)))
    doing = "idle" if holding.idle else "working" if holding.working else None
    if not doing and len(holding.jobs) == 1 and holding.idle_factor is None:
        doing = "cpu_unknown"
    # The time is that of the latest seat.
    held = duration(holding.held_seconds)
    held = say("unit.at_least", time=held) if holding.count > 1 else held
    return [
        feature.feature,
        f"{holding.user}@{holding.host}",
        holding.count,
        None if holding.held_seconds is None else wording(held),
        f"{jobs}?" if holding.ambiguous else jobs or None,
        doing and wording.label(f"listing.{doing}"),
    ]


def _names(holders: list[Holder], limit: int) -> list[object]:
    seats: Counter[str] = Counter()
    for each in holders:
        seats[f"{each.user}@{each.host}".removesuffix("@-")] += each.count
    names = [f"{name} x{count}" if count > 1 else name for name, count in seats.items()]
    return list(first_few(names, limit))


def _people(holders: list[Holder], limit: int, wording: Wording) -> str:
    return wording(say("unit.list", items=_names(holders, limit)))


def _cut_note(shown: int, total: int, wording: Wording) -> str:
    return "\n" + wording(say("listing.cut", shown=shown, total=total)) if total > shown else ""
