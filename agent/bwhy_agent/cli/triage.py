"""`bwhy triage`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    MarkdownOption,
    ReadOnlyOption,
    ReplayOption,
    Style,
    VerboseOption,
    run,
    started,
)
from bwhy_agent.cli.offer import offer_or_mention
from bwhy_agent.cli.output import print_json, show, showing_progress, warn
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import say
from bwhy_tools.results.triage import Triage
from bwhy_tools.service.core import Service
from bwhy_tools.service.triage import TriageQuestion
from bwhy_tools.service.triage import triage as run_triage

WHAT_HELP = "Ids, an array, 5[1-10], 100-120, or folders of logs. Default: your last day's jobs."
LOGS_HELP = (
    "Where the logs are, such as 'results/*/{test}.{seed}/sim.log' or 'run_{index}/sim.log'."
)
AGAINST_HELP = "The jobs or folder of an earlier run. Default: the last run of that name."


def triage(
    what: Annotated[list[str] | None, typer.Argument(metavar="WHAT", help=WHAT_HELP)] = None,
    name: Annotated[str | None, typer.Option(metavar="GLOB", help="Jobs with such a name.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="12h, 2d, yesterday, 18:00 or a date.")
    ] = None,
    logs: Annotated[str | None, typer.Option(metavar="TEMPLATE", help=LOGS_HELP)] = None,
    against: Annotated[list[str] | None, typer.Option(metavar="WHAT", help=AGAINST_HELP)] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a self-contained page.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    json: JsonOption = False,
    markdown: MarkdownOption = False,
    verbose: VerboseOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    read_only: ReadOnlyOption = False,
) -> None:
    """Group the failures of a regression by cause, and offer to rerun the farm's."""
    with started(lang, replay, read_only=read_only) as service:
        asked = TriageQuestion(what or [], name, since, logs=logs, against=against or [])
        show_triage(service, asked, Style(json, markdown, verbose), html, junit)


def show_triage(
    service: Service,
    asked: TriageQuestion,
    style: Style,
    html: Path | None = None,
    junit: Path | None = None,
) -> None:
    wording = service.wording
    # A replay's menu ends with this process, so it is of use only if we can ask now.
    with_menu = style.may_ask or not service.recording
    with ExitStack() as stack:
        # The files are opened first, so that a bad path is not found after all the reading.
        page, cases = (
            p and stack.enter_context(replacing(p, private=False)) for p in (html, junit)
        )
        with showing_progress(wording) as progress:
            result, passed, seconds = run(lambda: run_triage(service, asked, progress, with_menu))
        if page or cases:
            from bwhy_tools.report import triage_files
        if page:
            page.write(triage_files.page(result, service.recording_notice(), wording))
        if cases:
            cases.write(triage_files.junit(result, passed, seconds, wording))
    if style.json:
        print_json(result)
    elif not result.total:
        print(wording.label("listing.no_jobs"), *result.gaps, sep="\n")
    else:
        _show_as_text(result, service, style)
    for path in filter(None, (html, junit)):
        warn(wording(say("sweep.wrote", path=path)))
    if result.menu:
        offer_or_mention(service, [result.menu], style)


def _show_as_text(result: Triage, service: Service, style: Style) -> None:
    # Imported here, since a script that wants JSON need not wait for the templates.
    from bwhy_tools.report import triage as report

    if style.markdown:
        detail = report.FULL if style.verbose else report.BRIEF
        print(report.as_markdown(result, service.wording, detail))
    else:
        show(report.for_terminal(result, service.wording, style.verbose, service.folder))
