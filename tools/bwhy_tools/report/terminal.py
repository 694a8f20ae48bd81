"""Reports for a terminal. All text goes in as `Text`, so none of it is read as markup."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from bwhy_tools.base.wording import Wording, say
from bwhy_tools.facts.causes import Cause
from bwhy_tools.report.outline import (
    Outline,
    by_cause,
    list_line,
    outline,
    prompt_of,
    short_outlines,
    shown_commands,
)
from bwhy_tools.report.wrapping import Prose, command_lines
from bwhy_tools.results.actions import Action
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis

# One more line says how to pick an option.
SCREEN_COLUMNS, SCREEN_LINES = 80, 29
_CONFIDENCE_STYLES = {"confirmed": "bold red", "likely": "bold yellow", "possible": "bold"}


def hanging(rows: Iterable[tuple[Text, Text]]) -> Table:
    """Lay out labelled items whose further lines start below their first."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(label, Prose().append_text(text))
    return table


def bullets(items: Iterable[Text]) -> Table:
    return hanging((Text("  -"), item) for item in items)


def report(diagnosis: Diagnosis, wording: Wording, verbose: bool) -> Group:
    if verbose:
        return _drawn(diagnosis, outline(diagnosis, wording, None), wording)
    # The commonest report must fit one screen. Read from JSON, its warnings are not known as such.
    must_fit = diagnosis.cause == Cause.LICENSE_WAIT and diagnosis.short_waits is not None
    for shown in short_outlines(diagnosis, wording):
        drawn = _drawn(diagnosis, shown, wording)
        if not must_fit or _height(drawn) <= SCREEN_LINES:
            break
    return drawn


def _height(drawn: Group) -> int:
    return len(Console(width=SCREEN_COLUMNS).render_lines(drawn))


def _drawn(diagnosis: Diagnosis, shown: Outline, wording: Wording) -> Group:
    is_healthy = diagnosis.cause == Cause.HEALTHY
    style = "bold green" if is_healthy else _CONFIDENCE_STYLES[diagnosis.confidence]
    return Group(*_parts(shown, wording, style))


def _parts(shown: Outline, wording: Wording, summary_style: str) -> Iterator[RenderableType]:
    def heading(key: str) -> Text:
        return Text("\n" + wording.label(key), style="bold cyan")

    yield Text(shown.title, style="bold")
    yield _header(shown.header)

    yield heading("report.root_cause")
    yield Prose(shown.summary, summary_style)
    yield bullets(
        Text.assemble(proof.text, (f"\n[{proof.source}]" if shown.verbose else "", "dim"))
        for proof in shown.evidence
    )
    if shown.waits:
        yield Text(wording.label("waits.title"))
        yield Padding(_tree(shown.waits), (0, 0, 0, 2))
    for note in shown.notes:
        if len(note.items) == 1:
            yield Prose(f"{note.label} {note.items[0]}".replace("： ", "：", 1))
        else:
            yield Text(note.label)
            yield bullets(Text(item) for item in note.items)

    yield heading("report.fix_now")
    yield Prose(shown.fix)
    if shown.prevention:
        yield heading("report.prevention")
        yield bullets(Text(advice) for advice in shown.prevention)
    if shown.actions:
        yield heading("report.options")
        yield menu(shown.actions, wording, shown.verbose)


def _header(groups: list[list[tuple[str, str]]]) -> Table:
    """The items of a group share a line, as far as they fit."""
    room = SCREEN_COLUMNS - max(cell_len(name) for group in groups for name, _ in group) - 1
    rows: list[tuple[Text, Text]] = []
    for group in groups:
        for position, (name, value) in enumerate(group):
            beside = Text.assemble("   ", (name, "dim"), f" {value}")
            if position and rows[-1][1].cell_len + beside.cell_len <= room:
                rows[-1][1].append_text(beside)
            else:
                rows.append((Text(name, style="dim"), Text(value)))
    return hanging(rows)


def _tree(lines: list[tuple[int, str]]) -> Group:
    roots: list[Tree] = []
    branch: list[Tree] = []
    for depth, text in lines:
        node = Tree(Prose(text, overflow="fold"), guide_style="dim")
        (branch[depth - 1].children if depth else roots).append(node)
        branch[depth:] = [node]
    return Group(*roots)


def overview(result: Diagnoses, wording: Wording) -> Group:
    heading = wording(say("report.overview", shown=len(result.diagnoses), total=result.total))
    return Group(Text(heading, style="bold"), bullets(map(Text, by_cause(result, wording))))


def menu(actions: list[Action], wording: Wording, with_messages: bool = False) -> Group:
    parts: list[RenderableType] = []
    for action in actions:
        number = Text(f"  {action.number}.", style="bold")
        indent = " " * len(number)
        parts.append(hanging([(number, Text.assemble(action.title, (f" ({action.cost})", "dim")))]))
        parts += [_Command(argv, indent) for argv in shown_commands(action)]
        if listed := list_line(action, wording):
            parts.append(hanging([(Text(indent), Text(listed))]))
        if with_messages and action.message:
            parts.append(hanging([(Text(indent), Text(f"> {action.message}"))]))
        if with_messages and action.manifest:
            parts.append(hanging([(Text(indent), Text(action.manifest))]))
    return Group(*parts)


@dataclass
class _Command:
    argv: list[str]
    indent: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        mark = f"{self.indent} {prompt_of(self.argv)}"
        for line in command_lines(self.argv, options.max_width - len(mark)):
            yield Segment(mark + line, Style(color="green"))
            yield Segment.line()
            mark = " " * len(mark)
