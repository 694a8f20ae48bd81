"""`bwhy inspect`."""

from collections.abc import Iterator
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from bwhy_agent.cli.common import JsonOption, LangOption, ReplayOption, run, started
from bwhy_agent.cli.output import print_json, showing_progress
from bwhy_agent.cli.output import show as show_in_terminal
from bwhy_tools.report.inspection import Section, sections
from bwhy_tools.results.inspected import Detail
from bwhy_tools.service.inspect import inspect_job


def inspect(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A running job, or pid/PID.")],
    pid: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only this process, in full.")
    ] = None,
    show: Annotated[
        list[Detail] | None, typer.Option(help="What to show of each process. May be repeated.")
    ] = None,
    json: JsonOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
) -> None:
    """Show all that a look inside a running job sees."""
    with started(lang, replay) as service:
        with showing_progress(service.wording) as progress:
            result = run(lambda: inspect_job(service, job, pid, show or [], progress))
        if json:
            print_json(result)
        else:
            shown = sections(result, service.wording, is_overview=pid is None and not show)
            show_in_terminal(Group(*(part for each in shown for part in _parts(each))))


def _parts(section: Section) -> Iterator[RenderableType]:
    indent = 2 * section.depth
    style, gap = ("cyan", "") if section.depth else ("bold", "\n")
    yield Text(gap + " " * indent + section.title, style=style)
    if section.lines:
        body = Text("\n".join(section.lines), overflow="fold")
        yield Padding(body, (0, 0, 0, indent + 2), expand=False)
