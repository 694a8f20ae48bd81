"""Running a subject over the cases."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import track

from bwhy_agent.chat.endpoint import Endpoint
from bwhy_evals import subjects
from bwhy_evals.cases import Case, load_cases
from bwhy_evals.disturb import disturbed
from bwhy_evals.journal import Journal
from bwhy_evals.reference import reference_for
from bwhy_evals.scoring import Score, score
from bwhy_evals.summary import Report, build_report
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder


class Plan(NamedTuple):
    paths: list[Path]
    subject: str = "diagnosis"
    answers: Path | None = None
    repeats: int = 1
    seed: int | None = None  # None: no disturbances


async def run_plan(plan: Plan, settings: Settings, tell: Callable[[str], None]) -> Report:
    cases, unlabelled = load_cases(plan.paths)
    if unlabelled:
        tell(f"Files left out for having no truth: {len(unlabelled)}")
    if plan.seed is not None:
        cases += [copy for case in cases for copy in disturbed(case, plan.seed)]

    model = None
    if plan.answers:
        scores = await _score_all(subjects.answer_file(plan.answers, cases), cases, plan, settings)
    elif plan.subject == "diagnosis":
        scores = await _score_all(subjects.diagnosis_alone(settings), cases, plan, settings)
    else:
        model = settings.model
        scores = await _score_a_model(cases, plan, settings, tell)
    return build_report(scores, plan.subject, model, plan.repeats, plan.seed)


async def _score_a_model(
    cases: list[Case], plan: Plan, settings: Settings, tell: Callable[[str], None]
) -> list[Score]:
    if missing := Endpoint(settings).missing:
        raise BwhyError(missing)
    run_description = f"{plan} {settings.model} {os.environ.get('OPENAI_BASE_URL')}"
    journal = Journal(StateFolder(settings), run_description)
    if kept := await journal.load():
        tell(f"Going on with an interrupted run. Answers kept: {kept}")
    subject = journal.resuming(subjects.agent(settings, raw=plan.subject == "raw"))
    scores = await _score_all(subject, cases, plan, settings)
    await journal.remove()
    return scores


async def _score_all(
    subject: subjects.Subject, cases: list[Case], plan: Plan, settings: Settings
) -> list[Score]:
    # The diagnosis supplies the derived figures, so checking it against them could not fail.
    check_grounding = plan.subject != "diagnosis"
    console = Console(stderr=True)
    scores = []
    for case in track(
        cases, "Scoring", console=console, transient=True, disable=not console.is_terminal
    ):
        reference = await reference_for(case, settings)
        for repeat in range(plan.repeats):
            scores.append(
                score(case, repeat, await subject(case, repeat), reference, check_grounding)
            )
    return scores
