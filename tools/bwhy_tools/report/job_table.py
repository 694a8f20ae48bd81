"""The columns of `bwhy top` and `bwhy jobs`, at any width. No cell is read as markup."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from rich.cells import cell_len, set_cell_size
from rich.text import Span, Text

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.wording import Wording, one_line, say
from bwhy_tools.facts.job import FINISHED, NEAR_ITS_LIMIT, WAITING
from bwhy_tools.facts.job_sets import as_ranges, name_of_set, number_and_index
from bwhy_tools.results.job_table import JobRow, JobTable, SeatInfo, Standing

Cells = dict[str, str]
UNKNOWN, NONE = "?", "-"
STYLES = {
    Standing.STUCK: "bold red",
    Standing.FAILED: "red",
    Standing.SUSPECTED: "yellow",
    Standing.UNCHECKED: "dim",
    Standing.WAITING: "cyan",
    Standing.ENDED: "dim",
}
COLUMNS = (
    "job", "user", "state", "queue", "hosts", "name", "time",
    "cpu", "memory", "progress", "left", "seats", "why", "last_line",
)  # fmt: skip
# The order in which they get room, and up to which width each time.
_ROOM = (
    ("job", 40), ("why", 16), ("state", 7), ("name", 10), ("time", 7), ("cpu", 7), ("memory", 12),
    ("left", 8), ("progress", 8), ("user", 12), ("why", 30), ("state", 14), ("name", 16),
    ("seats", 16), ("last_line", 24), ("hosts", 12), ("queue", 10), ("name", 30), ("seats", 30),
    ("last_line", 200), ("hosts", 40), ("queue", 30),
)  # fmt: skip


def users_text(text: str) -> str:
    return mask_secrets(one_line(text))


def cells(row: JobRow) -> Cells:
    """A figure that a job cannot have is a dash, and one that could not be had a question mark."""
    is_live = row.phase not in WAITING and row.phase not in FINISHED
    missing = UNKNOWN if is_live else NONE
    seconds = row.pending_seconds if row.phase in WAITING else row.run_seconds
    more_hosts = f"+{len(row.hosts) - 1}" if row.hosts[1:] else ""
    return {
        "job": one_line(row.job),
        "user": one_line(row.user),
        "state": one_line(row.state),
        "queue": one_line(row.queue) or NONE,
        "hosts": one_line(row.hosts[0]) + more_hosts if row.hosts else NONE,
        "name": users_text(row.name) or NONE,
        "time": UNKNOWN if seconds is None else short_time(seconds),
        "cpu": _cpu(row) or missing,
        "memory": _memory(row, missing),
        "progress": missing if row.progress is None else f"{int(100 * row.progress)}%",
        "left": _left(row) or missing if is_live else NONE,
        "seats": UNKNOWN if row.seats is None else _seats(row.seats) or NONE,
        "why": row.why + UNKNOWN * (row.standing is Standing.SUSPECTED),
        "last_line": missing if row.last_line is None else row.last_line or NONE,
    }


def short_time(seconds: float) -> str:
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 48:
        return f"{hours // 24}d{hours % 24:02}h"
    if hours:
        return f"{hours}h{minutes % 60:02}m"
    return f"{minutes}m" if minutes else f"{seconds:.0f}s"


def _cpu(row: JobRow) -> str | None:
    if row.cores is not None:
        return f"{row.cores:.0%}"
    return None if row.idle_factor is None else f"~{row.idle_factor:.0%}"


def _size(megabytes: float) -> str:
    if megabytes < 1000:
        return f"{megabytes:.0f}M"
    return f"{round(megabytes / 1024, 1 if megabytes < 10_000 else None):g}G"


def _memory(row: JobRow, missing: str) -> str:
    used = row.max_mem_mb if row.mem_mb is None else row.mem_mb
    used = None if row.phase in WAITING else used
    asked = row.requested_mem_mb or row.mem_limit_mb
    now = missing if used is None else _size(used)
    if not asked:
        return now
    is_near = used is not None and used > NEAR_ITS_LIMIT * asked
    return f"{now}/{_size(asked)}{'!' * is_near}"


def _left(row: JobRow) -> str | None:
    """Give the estimate, marked if the run limit comes first, or else the time to that limit."""
    allowed = row.seconds_allowed
    if row.seconds_left is None:
        return None if allowed is None else f"<{short_time(allowed)}"
    return short_time(row.seconds_left) + "!" * (allowed is not None and row.seconds_left > allowed)


def _seats(seats: list[SeatInfo]) -> str:
    return ",".join(
        f"{'>' * seat.awaited}{one_line(seat.feature)}{f'*{seat.count}' * (seat.count > 1)}"
        + UNKNOWN * seat.ambiguous
        for seat in sorted(seats, key=lambda seat: not seat.awaited)
    )


def headings(wording: Wording) -> Cells:
    return {name: wording.label(f"top.column.{name}") for name in COLUMNS}


def needed_widths(rows: Iterable[Cells], wording: Wording, only_telling: bool) -> dict[str, int]:
    """`only_telling` leaves out the columns that would say nothing of any job."""
    values: dict[str, set[str]] = {name: set() for name in COLUMNS}
    for row in rows:
        for name, cell in row.items():
            values[name].add(cell)
    if only_telling and len(values["user"] - {""}) < 2:
        del values["user"]
    if only_telling and values["seats"] <= {NONE, UNKNOWN, ""}:
        del values["seats"]
    titles = headings(wording)
    return {name: max(map(_width, {titles[name], *seen})) for name, seen in values.items()}


def _width(cell: str) -> int:
    """A whole cluster has 700,000 cells, nearly all of them ASCII."""
    return len(cell) if cell.isascii() else cell_len(cell)


def fitted(needed: Mapping[str, int], width: int) -> dict[str, int]:
    """A column that is there takes what room is left. A new one needs all of its first width."""
    widths: dict[str, int] = {}
    for name, most in (step for step in _ROOM if step[0] in needed):
        room = width - sum(each + 1 for other, each in widths.items() if other != name)
        wanted = min(most, needed[name])
        if name in widths or wanted <= room:
            widths[name] = min(wanted, room)
    return {name: widths[name] for name in COLUMNS if name in widths}


def line(row: Cells, widths: Mapping[str, int], standing: Standing | None = None) -> Text:
    parts, spans, start = [], [], 0
    for name, width in widths.items():
        cell = row.get(name, "")
        room = width - _width(cell)
        parts.append(cell + " " * room if room >= 0 else set_cell_size(cell, width - 1) + "…")
        if standing and name == "why":
            spans.append(Span(start, start + len(parts[-1]), STYLES[standing]))
        elif name in ("memory", "left") and cell.endswith("!"):
            spans.append(Span(start, start + len(parts[-1]), "yellow"))
        start += len(parts[-1]) + 1
    return Text(" ".join(parts), spans=spans, no_wrap=True)


def _with_ranges(rows: list[JobRow]) -> Iterator[JobRow]:
    """The elements of an array that wait for the same reason share a row."""
    alike = defaultdict(list)
    for row in rows:
        alike[number_and_index(row.job)[0] if row.phase in WAITING else row.job, row.why].append(
            row
        )
    for first, *others in alike.values():
        if others:
            ids = as_ranges((row.job for row in (first, *others)), 30)
            first = first.model_copy(update={"job": ids, "name": name_of_set(first.name)})
        yield first


def printed(table: JobTable, wording: Wording, width: int | None) -> list[Text]:
    """With no width, nothing is cut. Else what has no room goes on a line of its own."""
    if not table.rows:
        return [Text(wording.label("listing.no_jobs"))]
    ordered = sorted(table.rows, key=lambda row: row.standing.rank)
    rows = [(row, cells(row)) for row in (_with_ranges(ordered) if width else ordered)]
    # A script must find each column in the same place.
    needed = needed_widths((each for _, each in rows), wording, only_telling=bool(width))
    titles = headings(wording)
    widths = fitted(needed, width) if width else needed
    lines = [Text(line(titles, widths).plain, style="bold")]
    for row, each in rows:
        lines.append(line(each, widths, row.standing))
        left_out = [each[name] for name in ("seats", "last_line") if name not in widths]
        if width and (rest := "  ".join(x for x in left_out if x not in (NONE, UNKNOWN))):
            lines.append(Text(f"  {one_line(rest)}", style="dim"))
            lines[-1].truncate(width, overflow="ellipsis")
    if table.total > len(ordered):
        lines.append(Text(wording(say("listing.cut", shown=len(ordered), total=table.total))))
    return lines
