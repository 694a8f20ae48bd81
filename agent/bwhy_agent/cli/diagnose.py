"""`bwhy diagnose` and `bwhy demo`."""

from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from bwhy_agent.cli.common import (
    JsonOption,
    LangOption,
    NoProbeOption,
    ReadOnlyOption,
    ReplayOption,
    run,
    started,
)
from bwhy_agent.cli.output import at_terminal, print_json, show, showing_progress, warn
from bwhy_tools.base.bundled import bundled_folder
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.report import terminal
from bwhy_tools.report.outline import BRIEF
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis
from bwhy_tools.service.core import Service

DEMOS = {
    "license-wait": "lsf/vl-008.json",
    "license-server-down": "lsf/vl-014.json",
    "io-hang": "lsf/vl-002.json",
    "disk-full": "lsf/vl-036.json",
    "deadlock": "lsf/vl-038.json",
    "input-wait": "lsf/vl-021.json",
    "service-wait": "lsf/vl-028.json",
    "host-overload": "lsf/vl-012.json",
    "log-flood": "lsf/vl-049.json",
    "app-error": "lsf/vl-031.json",
    "suspended-user": "lsf/vl-005.json",
    "suspended-system": "lsf/vl-018.json",
    "memory-pressure": "ibm/ibm-006.json",
    "host-unreachable": "ibm/ibm-007.json",
    "healthy": "lsf/vl-033.json",
    "pend-new": "ibm/ibm-017.json",
    "pend-priority": "ibm/ibm-018.json",
    "pend-slots": "lsf/vl-017.json",
    "pend-user-limit": "lsf/vl-022.json",
    "pend-resources": "lsf/vl-048.json",
    "pend-license": "lsf/vl-024.json",
    "pend-dependency": "lsf/vl-037.json",
    "pend-queue-closed": "lsf/vl-004.json",
    "pend-host-unavailable": "lsf/vl-003.json",
    "pend-held": "lsf/vl-016.json",
    "exit-runlimit": "lsf/vl-006.json",
    "exit-cpulimit": "ibm/ibm-025.json",
    "exit-memlimit": "lsf/vl-026.json",
    "exit-killed": "lsf/vl-023.json",
    "exit-crash": "lsf/vl-030.json",
    "exit-command": "lsf/vl-020.json",
    "exit-license": "lsf/vl-025.json",
    "exit-app-error": "lsf/vl-011.json",
    "pend-quota": "kubernetes/k8s-012.json",
    "topology-ignored": "kubernetes/k8s-014.json",
    "gang-unschedulable": "kubernetes/k8s-009.json",
    "gang-incomplete": "kubernetes/k8s-011.json",
    "gang-livelock": "kubernetes/k8s-016.json",
    "container-error": "kubernetes/k8s-007.json",
}

MAX_FULL_REPORTS = 3

MarkdownOption = Annotated[bool, typer.Option("--markdown", help="Print the report as Markdown.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show all the evidence, with its sources.")
]


class Style(NamedTuple):
    json: bool
    markdown: bool
    verbose: bool


def diagnose(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="JOB",
            help="4711, 4711[3], 4711_3, vcjob/NS/NAME or gang/NS/NAME. Default: your own.",
        ),
    ] = None,
    json: JsonOption = False,
    markdown: MarkdownOption = False,
    verbose: VerboseOption = False,
    lang: LangOption = None,
    replay: ReplayOption = None,
    no_probe: NoProbeOption = False,
    read_only: ReadOnlyOption = False,
) -> None:
    """Say why a job is stuck, slow, pending or failed."""
    with started(lang, replay, no_probe, read_only) as service:
        _diagnose(service, jobs or [], Style(json, markdown, verbose))


def demo(
    cause: Annotated[
        str, typer.Argument(metavar="CAUSE", help="sweep, or a cause. A wrong name lists them.")
    ] = "license-wait",
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With sweep: also write its page.")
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
    if html:
        raise typer.BadParameter("needs the demo sweep", param_hint="--html")
    if cause not in DEMOS:
        raise typer.BadParameter(f"choose one of sweep, {', '.join(DEMOS)}", param_hint="CAUSE")
    with started(lang, bundled_folder("cases") / DEMOS[cause], settings=defaults) as service:
        _diagnose(service, [], Style(json, markdown, verbose))


def _diagnose(service: Service, jobs: list[str], style: Style) -> None:
    wording = service.wording
    may_ask = at_terminal() and not style.json and not style.markdown
    if service.recording:
        # A replay's menu ends with this process, so it is of use only if we can ask now.
        result = run(lambda: service.diagnose(jobs, with_menus=may_ask))
    else:
        with showing_progress(wording) as progress:
            result = run(lambda: service.diagnose(jobs, progress))
    named = max(len(jobs), MAX_FULL_REPORTS)
    sums_up = result.total > named and not style.json and not style.verbose
    if sums_up:
        _print_summary(result, wording, style)
    for position, diagnosis in enumerate([] if sums_up else result.diagnoses):
        if position and not style.json:
            print()
        _print_report(diagnosis, wording, style)
    if not sums_up:
        _print_remarks(result, wording, style)
    for error in result.errors:
        warn(f"bwhy: {error}")
    menus = [diagnosis.menu for diagnosis in result.diagnoses if diagnosis.menu]
    if may_ask and menus and result.total == 1:
        from bwhy_agent.cli.approve import offer

        offer(service, menus[0])
    elif menus and not style.json:
        menu = menus[0] if len(menus) == 1 else ""
        warn(wording(say("report.how_to_approve", menu=menu)).rstrip())
    if result.errors:
        raise typer.Exit(1)


def _print_summary(result: Diagnoses, wording: Wording, style: Style) -> None:
    if style.markdown:
        from bwhy_tools.report import markdown

        print(markdown.overview(result, wording))
    else:
        show(terminal.overview(result, wording))


def _print_report(diagnosis: Diagnosis, wording: Wording, style: Style) -> None:
    if style.json:
        print_json(diagnosis)
    elif style.markdown:
        from bwhy_tools.report import markdown

        print(markdown.report(diagnosis, wording, None if style.verbose else BRIEF))
    else:
        show(terminal.report(diagnosis, wording, style.verbose))


def _print_remarks(result: Diagnoses, wording: Wording, style: Style) -> None:
    if not result.diagnoses:
        (warn if style.json else print)(wording(say("report.no_jobs")))
    elif result.total > len(result.diagnoses):
        warn(wording(say("report.overview", shown=len(result.diagnoses), total=result.total)))
