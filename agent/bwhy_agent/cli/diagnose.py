"""`bwhy diagnose`, `bwhy pid` and `bwhy demo`."""

import traceback
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    MarkdownOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    Style,
    VerboseOption,
    run,
    started,
)
from bwhy_agent.cli.offer import offer_or_mention
from bwhy_agent.cli.output import print_json, show, showing_progress, warn
from bwhy_tools.base.bundled import bundled_folder
from bwhy_tools.base.progress import no_progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.report import terminal
from bwhy_tools.report.outline import failed_lately
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis
from bwhy_tools.service.causes import demos
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import (
    TooManyToDiagnose,
    diagnose_jobs,
    diagnose_process,
    look_deeper,
)

MAX_FULL_REPORTS = 3
DeeperOption = Annotated[
    bool,
    typer.Option(
        "--look-deeper", help="Pause its processes to see more. This can break a working job."
    ),
]


def diagnose(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="JOB",
            help="4711, 4711[3], 4711_3, a name, vcjob/NS/NAME or gang/NS/NAME. Default: yours.",
        ),
    ] = None,
    json: JsonOption = False,
    markdown: MarkdownOption = False,
    verbose: VerboseOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
    deeper: DeeperOption = False,
) -> None:
    """Say why a job is stuck, slow, pending or failed."""
    if deeper and (len(jobs or []) != 1 or no_probe):
        raise typer.BadParameter("needs one job, and probes", param_hint="--look-deeper")
    with started(lang, replay, no_probe, read_only) as service:
        if jobs and deeper:
            _look_deeper(service, jobs[0], Style(json, markdown, verbose))
        else:
            _diagnose(service, jobs or [], Style(json, markdown, verbose))


def pid(
    process: Annotated[str, typer.Argument(metavar="PID", help="A process on this host.")],
    json: JsonOption = False,
    markdown: MarkdownOption = False,
    verbose: VerboseOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    deeper: DeeperOption = False,
) -> None:
    """Say what a process and its children wait for. Needs no scheduler."""
    style = Style(json, markdown, verbose)
    with started(lang, replay) as service:
        if deeper:
            _look_deeper(service, f"pid/{process.removeprefix('pid/')}", style)
            return
        with_menus = style.may_ask or not service.recording
        with showing_progress(service.wording) as progress:
            result = run(lambda: diagnose_process(service, process, progress, with_menus))
        report_and_offer(service, result.diagnoses[0], style)


def _look_deeper(service: Service, job: str, style: Style) -> None:
    with showing_progress(service.wording) as progress:
        diagnosis = run(lambda: look_deeper(service, job, progress))
    report_and_offer(service, diagnosis, style)


def report_and_offer(service: Service, diagnosis: Diagnosis, style: Style) -> None:
    print_report(diagnosis, service.wording, style)
    if diagnosis.menu:
        offer_or_mention(service, [diagnosis.menu], style)


def demo(
    cause: Annotated[
        str,
        typer.Argument(metavar="CAUSE", help="top, sweep, triage, usage or a cause, as io-hang."),
    ] = "license-wait",
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With no cause: also write its page.")
    ] = None,
    json: JsonOption = False,
    markdown: MarkdownOption = False,
    verbose: VerboseOption = False,
    lang: LangOption = None,
) -> None:
    """Diagnose a bundled recording. Needs no cluster, and reads no settings."""
    defaults = Settings.model_construct()
    if cause == "sweep":
        from bwhy_agent.cli.sweep import show_sweep

        if markdown:
            raise typer.BadParameter("does not go with the demo sweep", param_hint="--markdown")
        with started(lang, bundled_folder("demos") / "sweep.json", settings=defaults) as service:
            show_sweep(service, html, json)
        return
    if cause == "triage":
        with started(lang, bundled_folder("demos") / "triage.json", settings=defaults) as service:
            _triage(service, [], Style(json, markdown, verbose), html)
        return
    if cause == "usage":
        from bwhy_agent.cli.usage import Asked, show_usage

        if markdown:
            raise typer.BadParameter("does not go with the demo usage", param_hint="--markdown")
        with started(lang, bundled_folder("demos") / "usage.json", settings=defaults) as service:
            show_usage(service, Asked(), html, json)
        return
    if html:
        raise typer.BadParameter("needs the demo sweep, triage or usage", param_hint="--html")
    if cause == "top":
        from bwhy_agent.cli.top import show_demo

        if markdown:
            raise typer.BadParameter("does not go with the demo top", param_hint="--markdown")
        with started(lang, bundled_folder("demos") / "top.json", settings=defaults) as service:
            show_demo(service, json)
        return
    if cause not in demos():
        raise typer.BadParameter(
            f"choose one of top, sweep, triage, usage, {', '.join(demos())}", param_hint="CAUSE"
        )
    with started(lang, demos()[cause], settings=defaults) as service:
        _diagnose(service, [], Style(json, markdown, verbose))


def _diagnose(service: Service, jobs: list[str], style: Style) -> None:
    wording, named = service.wording, max(len(jobs), MAX_FULL_REPORTS)
    # JSON and -v have always given an array's elements one by one.
    most = None if style.json or style.verbose else named
    # A replay's menu ends with this process, so it is of use only if we can ask now.
    with_menus = style.may_ask or not service.recording
    try:
        live = showing_progress(wording, with_first_look=not style.json)
        with nullcontext(no_progress) if service.recording else live as progress:
            result = run(lambda: diagnose_jobs(service, jobs, progress, with_menus, most))
    except TooManyToDiagnose as many:
        # Its frames still hold the jobs, which the triage reads anew.
        traceback.clear_frames(many.__traceback__)
        _triage(service, many.job_ids, style)
        return
    sums_up = result.total > named and not style.json and not style.verbose
    if sums_up:
        _print_summary(result, wording, style)
    for position, diagnosis in enumerate([] if sums_up else result.diagnoses):
        if position and not style.json:
            print()
        print_report(diagnosis, wording, style)
    if not sums_up:
        _print_remarks(result, wording, style)
    for error in result.errors:
        warn(f"bwhy: {error}")
    menus = [diagnosis.menu for diagnosis in result.diagnoses if diagnosis.menu]
    if result.failed_lately:
        warn(failed_lately(result, wording))
    if menus:
        offer_or_mention(service, menus, style, is_one=result.total == 1)
    if result.errors:
        raise typer.Exit(1)


def _triage(service: Service, what: list[str], style: Style, html: Path | None = None) -> None:
    from bwhy_agent.cli.triage import show_triage
    from bwhy_tools.service.triage import TriageQuestion

    show_triage(service, TriageQuestion(what), style, html)


def _print_summary(result: Diagnoses, wording: Wording, style: Style) -> None:
    if style.markdown:
        from bwhy_tools.report import markdown

        print(markdown.overview(result, wording))
    else:
        show(terminal.overview(result, wording))


def print_report(diagnosis: Diagnosis, wording: Wording, style: Style) -> None:
    if style.json:
        print_json(diagnosis)
    elif style.markdown:
        from bwhy_tools.report import markdown

        print(markdown.report(diagnosis, wording, style.verbose))
    else:
        show(terminal.report(diagnosis, wording, style.verbose))


def _print_remarks(result: Diagnoses, wording: Wording, style: Style) -> None:
    if not result.diagnoses:
        (warn if style.json else print)(wording(say("report.no_jobs")))
    elif result.total > len(result.diagnoses):
        warn(wording(say("report.overview", shown=len(result.diagnoses), total=result.total)))
