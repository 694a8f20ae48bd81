"""Giving each line of a log its role: by its own words, and then by the message that it is in."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, takewhile

from bwhy_tools.base.patterns import Pattern
from bwhy_tools.logs.failure.catalogue import WARNING, Label
from bwhy_tools.logs.failure.roles import LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.failure.tools import Sighted, Tool

# How far the indented rest of a message, or a word that it did not matter, may reach.
MAX_INDENTED_LINES, MAX_EXCUSED_LINES = 30, 3
_FIGURES = Pattern(r"\d\.\d\S{0,80}\s+-?\d")
_WORDS = Pattern(r"^(?!\s*(?:at|File|from) ).*?[^\W\d_]{2}\W+[^\W\d_]{2}")
_TRACEBACK = Pattern(r"^[\s|+]*(?=Traceback \(most recent call last\))")
_PYTEST_SECTION = Pattern(r"^=+ (?:(FAILURES|ERRORS)|[\w ,.]+) =+$")
_HUNK = Pattern(r"^@@ -[\d,]+ \+[\d,]+ @@|^Diff in \S")
_TCL_TRACE = Pattern(r"^\s+(?:while executing|invoked from within)$")
_ONLY_A_HEADING = Pattern(
    r"^(?:\W|\d|_|\b(?:an?|error|errors|fatal|failure|failed|input|occurred|message|rpm|npm|err)\b)*$"
)
# LSF's report quotes the job's script, and ends the quote with a rule.
_SCRIPT_QUOTE = "LSBATCH: User input"

Labeller = Callable[[str, tuple[Tool, ...]], Label]


def label_rows(rows: list[LogRow], sighted: Sequence[Sighted], label: Labeller) -> None:
    running: tuple[Tool, ...] = ()
    waiting = list(reversed(sighted))
    for position, row in enumerate(rows):
        while waiting and waiting[-1].since <= position:
            running = (waiting.pop().tool, *running)
        row.tools = running
        row.role, row.kind, row.family, row.said, row.is_excused = label(row.text, running)
    _end_tools(rows, sighted, label)
    messages = [row for row in rows if not row.is_aside]
    for mark in (
        _mark_tracebacks,
        _mark_pytest_reports,
        _mark_tcl_errors,
        _mark_quoted_scripts,
        _mark_diffs,
        _mark_survived_errors,
        _mark_announced_messages,
        _mark_indented_rest,
    ):
        mark(messages)


def _end_tools(rows: list[LogRow], sighted: Sequence[Sighted], label: Labeller) -> None:
    """What a script prints after a tool's ending is not the tool's, though it may look alike."""
    endings = {
        row.said.tool: position
        for position, row in enumerate(rows)
        if row.said and row.role is LineRole.CLEAN
    }
    for tool, _, banner in sighted:
        end = endings.get(tool)
        if end is None or end < (banner or 0) or tool.wraps:
            continue
        for row in rows[end + 1 :]:
            if not (row.said and row.said.tool is tool):
                row.tools = tuple(each for each in row.tools if each is not tool)
                if tool.simulates and row.family == "test" and not row.said:
                    row.role, row.kind, row.family, *_ = label(row.text, row.tools)


def _mark_tracebacks(rows: list[LogRow]) -> None:
    """The frames quote source that may say anything. The exception may have any name."""
    open_at: dict[str, int] = {}  # by rank, since ranks write over one another
    places: dict[str, str] = {}
    was_cut: set[str] = set()
    for row in rows:
        if _TRACEBACK.search(row.text) or row.text.endswith("(most recent call last):"):
            open_at[row.rank] = row.indent
            row.demote(LineRole.AFTERMATH)
        elif row.rank not in open_at:
            continue
        elif row.indent > open_at[row.rank]:
            row.demote(LineRole.AFTERMATH)
            if row.text.lstrip().startswith('File "') and "/lib/python" not in row.text:
                places[row.rank] = row.text.strip()
        elif re.match(r"[\s|+]*[A-Za-z_][\w.]*(?::|$)", row.text) and (
            row.rank not in was_cut or row.role is LineRole.FATAL
        ):
            del open_at[row.rank]
            row.place = places.pop(row.rank, None)
            if row.role is not LineRole.CONSEQUENCE:
                row.role = LineRole.FATAL
        elif row.role is None:
            # Another process without a prefix has cut in, or the traceback was cut off.
            if row.rank in was_cut:
                del open_at[row.rank]
            was_cut.add(row.rank)
            continue
        was_cut.discard(row.rank)


def _mark_pytest_reports(rows: list[LogRow]) -> None:
    """Of all that pytest shows of a failure, only the lines marked E are the failure."""
    is_inside = False
    for row in rows:
        if section := _PYTEST_SECTION.search(row.text):
            is_inside = bool(section[1])
        elif is_inside and row.text.startswith("E  "):
            row.role, row.family = LineRole.FATAL, "test"
        elif is_inside:
            row.demote(LineRole.AFTERMATH)


def _mark_tcl_errors(rows: list[LogRow]) -> None:
    """Tcl's message has no mark of its own, and is known by the trace below it."""
    last_trace = -9
    for position, row in enumerate(rows[1:], start=1):
        if _TCL_TRACE.search(row.text):
            message = rows[position - 1]
            is_a_message = message.role is not LineRole.CONSEQUENCE and message.text[-1:] != ":"
            if position - last_trace > 8 and is_a_message:
                message.role = LineRole.FATAL
            last_trace = position
        elif position - last_trace == 1:
            row.demote(LineRole.AFTERMATH)


def _mark_quoted_scripts(rows: list[LogRow]) -> None:
    is_inside = False
    for row in rows:
        is_inside = row.text == _SCRIPT_QUOTE or (is_inside and not row.text.startswith("-" * 40))
        if is_inside:
            row.demote(LineRole.AFTERMATH)


def _mark_diffs(rows: list[LogRow]) -> None:
    """A diff quotes source, which may say anything."""
    is_inside = False
    for row in rows:
        is_inside = is_inside and row.text[0] in " +-\\" and not row.text.startswith("--- FAIL")
        if is_inside:
            row.demote(LineRole.AFTERMATH)
        is_inside = is_inside or bool(_HUNK.search(row.text))


def _mark_survived_errors(rows: list[LogRow]) -> None:
    for position, row in enumerate(rows):
        if row.role is LineRole.SURVIVED:
            for excused in rows[max(0, position - MAX_EXCUSED_LINES) : position + 1]:
                if excused.role is not LineRole.CONSEQUENCE and not excused.said:
                    excused.demote(LineRole.HARMLESS)


def _mark_announced_messages(rows: list[LogRow]) -> None:
    """A line like "Fatal error in module scf, line 7:" says where. The next one says what."""
    worded = [row for row in rows if row.is_marked or re.search(r"\w", row.text)]
    for position, (heading, row) in enumerate(pairwise(worded)):
        if not (heading.is_marked and _only_announces(heading)) or _TRACEBACK.search(row.text):
            continue
        below = worded[position + 1 : position + MAX_INDENTED_LINES]
        quote = _indented_below(heading, below)
        is_bare = row.is_marked and _ONLY_A_HEADING.search(row.text)
        if not row.is_marked and not heading.said and any(each.is_marked for each in quote):
            # It quotes another program's output, which has an error of its own.
            heading.demote(LineRole.AFTERMATH)
        elif row.role is not LineRole.CONSEQUENCE and (is_bare or _WORDS.search(row.text)):
            row.role = row.role if row.role is LineRole.FATAL else heading.role
            row.family, row.heading = row.family or heading.family, heading.text.strip()
            row.said = row.said or (heading.said and heading.said._replace(is_heading=False))
            heading.demote(LineRole.AFTERMATH)


def _indented_below(heading: LogRow, rows: list[LogRow]) -> Iterator[LogRow]:
    return takewhile(lambda row: row.indent > heading.indent, rows)


def _only_announces(row: LogRow) -> bool:
    if _HUNK.search(row.text):
        return False
    if row.said and row.said.is_heading:
        return True
    has_no_message = row.text.endswith(":") and ": " not in row.text and row.kind is None
    return has_no_message or bool(_ONLY_A_HEADING.search(row.text))


def _mark_indented_rest(rows: list[LogRow]) -> None:
    """What is indented below a message is more of it, and no news of its own."""
    first = None
    for row in rows:
        is_near = first and row.number - first.number <= MAX_INDENTED_LINES
        if not (first and is_near and row.indent > first.indent):
            is_a_warning = row.is_in_simulation and WARNING.search(row.text)
            first = row if row.is_marked or row.is_excused or is_a_warning else None
        elif not first.is_marked:
            if row.role is not LineRole.CONSEQUENCE and not row.said:
                row.demote(LineRole.HARMLESS)
        elif row.role in (None, LineRole.COMPLAINT) and not _FIGURES.search(row.text):
            row.demote(LineRole.AFTERMATH)
