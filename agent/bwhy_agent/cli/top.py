"""`bwhy top`, and its table as `bwhy jobs` prints it."""

import gc
import os
import sys
from typing import Annotated

import typer
from rich.console import Console, Group

from bwhy_agent.cli.common import (
    LangOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    run,
    started,
)
from bwhy_agent.cli.output import at_terminal, print_json, show, warn
from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import Verbatim, say
from bwhy_tools.report.job_table import printed
from bwhy_tools.service.core import Service
from bwhy_tools.service.job_table import job_table
from bwhy_tools.service.lookups import JobFilter


def top(
    user: Annotated[str | None, typer.Option("--user", "-u", help="A user, or all.")] = None,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Keep a table of your jobs on screen, trouble first."""
    with started(lang, replay, no_probe, read_only) as service:
        show_top(service, user)


def print_table(service: Service, wanted: JobFilter, limit: int | None, json: bool) -> None:
    table = run(lambda: job_table(service, wanted, limit))
    if json:
        for row in table.rows:
            print_json(row)
    elif sys.stdout.isatty():
        show(Group(*printed(table, service.wording, Console().width)))
    else:
        print("\n".join(line.plain.rstrip() for line in printed(table, service.wording, None)))
    for gap in table.gaps:
        warn(service.wording(say("top.gap", gap=Verbatim(gap))))


def show_demo(service: Service, json: bool) -> None:
    if has_a_screen() and not json:
        show_top(service, None)
    else:
        print_table(service, JobFilter(), None, json)


def has_a_screen() -> bool:
    # textual draws on stderr.
    return at_terminal() and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def show_top(service: Service, user: str | None) -> None:
    if not has_a_screen():
        raise UsageError(say("top.no_terminal"))
    if service.recording and service.recording.job.startswith("pid/"):
        raise UsageError(say("top.not_a_job"))
    # A missing scheduler or a bad name gets its one sentence, and no empty screen.
    service.sources().access.whose_jobs(user)
    from anyio.from_thread import start_blocking_portal

    from bwhy_agent.cli.screens.app import Desk, TopApp, follow_the_locale
    from bwhy_agent.cli.screens.table_screen import TableScreen

    follow_the_locale()
    # A key needs the interpreter many times, and would wait 5 ms for it each time during a refresh.
    sys.setswitchinterval(0.0005)
    # A search of all objects for garbage takes 0.1 s, so the screen chooses when that is done.
    gc.set_threshold(5000, 2, 10**9)
    with start_blocking_portal() as portal:
        desk = Desk(service, user, portal)
        app = TopApp(TableScreen(desk), desk.pace)
        # The mouse is left to the terminal, so that text is selected and copied as usual.
        app.run(mouse=False)
    for outcome in desk.outcomes:
        print(outcome())
    raise typer.Exit(app.return_code or 0)
