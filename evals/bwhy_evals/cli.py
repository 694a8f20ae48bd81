"""`bwhy eval`."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bwhy_agent.cli.common import JsonOption, LangOption, run, started
from bwhy_agent.cli.output import print_json, warn
from bwhy_tools.base.bundled import bundled_folder
from bwhy_tools.base.user_files import replacing
from bwhy_tools.base.wording import one_line

if TYPE_CHECKING:
    from bwhy_evals.summary import Report

MAX_MISSES_LISTED = 15


class SubjectName(StrEnum):
    DIAGNOSIS = "diagnosis"
    AGENT = "agent"
    RAW = "raw"


def evaluate(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", help="Recordings or folders. Default: the bundled."),
    ] = None,
    subject: Annotated[
        SubjectName, typer.Option(help="raw is a model with run_command alone.")
    ] = SubjectName.DIAGNOSIS,
    model: Annotated[str | None, typer.Option(help="The model's name at OPENAI_BASE_URL.")] = None,
    answers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score another assistant's answers.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Runs of each case.")] = 1,
    disturb: Annotated[bool, typer.Option("--disturb", help="Add disturbed copies.")] = False,
    seed: Annotated[int, typer.Option(help="For the disturbances.")] = 0,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page.")] = None,
    fail_under: Annotated[
        float, typer.Option(min=0, max=1, help="Exit with 1 under this accuracy.")
    ] = 0,
    json: JsonOption = False,
    lang: LangOption = None,
) -> None:
    """Score the diagnosis, or a model, on recordings of known cause."""
    # Imported here so that `bwhy --help` need not load the agent.
    from bwhy_evals.harness import Plan, run_plan
    from bwhy_evals.page import render_page

    if answers and (disturb or subject is not SubjectName.DIAGNOSIS):
        raise typer.BadParameter("does not go with --disturb or --subject", param_hint="--answers")
    if model and subject is SubjectName.DIAGNOSIS:
        raise typer.BadParameter("needs --subject agent or --subject raw", param_hint="--model")
    with started(lang) as service, ExitStack() as files:
        page = files.enter_context(replacing(html)) if html else None
        settings = service.settings.model_copy(update={"model": model or service.settings.model})
        plan = Plan(
            paths=paths or [bundled_folder("cases")],
            subject="answers" if answers else subject.value,
            answers=answers,
            repeats=repeats,
            seed=seed if disturb else None,
        )
        report = run(lambda: run_plan(plan, settings, warn))
        if page:
            page.write(render_page(report))
    if json:
        print_json(report)
    else:
        _print_table(report)
    if report.gated_accuracy < fail_under:
        warn(f"bwhy: accuracy {report.gated_accuracy:.3f} is under {fail_under:g}.")
        raise typer.Exit(1)


def _print_table(report: "Report") -> None:
    from bwhy_evals.summary import table_rows

    rows = [(report.subject, list(report.groups)), *table_rows(report)]
    for label, cells in rows:
        print(f"{label:<29}" + "".join(f" {cell:>16}" for cell in cells))
    misses = [
        each
        for each in report.scores
        if each.wrong_and_confident or (not each.cause_right and each.disturbance is None)
    ]
    for each in misses[:MAX_MISSES_LISTED]:
        answer = each.answer
        print(
            one_line(
                f"{each.case}: truly {each.truth}, answered {answer.cause} ({answer.confidence})"
            )
        )
    if len(misses) > MAX_MISSES_LISTED:
        print(f"{len(misses) - MAX_MISSES_LISTED} more are in --json and --html.")
