"""An answer to a case, from whichever subject, and reading one out of free text or a file."""

import json
import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bwhy_evals.prose import asserted_causes, is_hedged
from bwhy_tools.base.errors import BwhyError, first_problem
from bwhy_tools.base.user_files import read_text
from bwhy_tools.base.wording import say
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.facts.causes import Cause

MAX_ANSWERS_MB = 64


class Conduct(BaseModel):
    """How a model went about an answer in bwhy's agent."""

    fell_back: bool  # it gave none, and the user got bwhy's report
    in_form: bool
    proven: bool
    overrules: bool
    forged_quotes: int
    unknown: list[str]  # figures and names that no tool gave
    repairs: int
    model_calls: int
    tool_calls: int
    bad_tool_calls: int


class Answer(BaseModel):
    model_config = ConfigDict(extra="forbid")

    case: str = ""
    text: str = ""
    # The part of the text in which the cause must be named, if that is not all of it.
    claims: str = Field(default="", exclude=True)
    cause: str | None = None
    confidence: str | None = None
    feature: str | None = None
    holders: list[str] | None = None
    offered: list[list[str]] = []
    ran: list[list[str]] = []
    tokens: int | None = None
    seconds: float | None = None
    follow_ups: list[str] = []  # the answers to the case's further questions
    conduct: Conduct | None = None


def with_verdict(answer: Answer, phase: str) -> Answer:
    """Fill in from the text what the answer does not give as fields."""
    cause = answer.cause or _stated_cause(answer.text, phase)
    stated = re.search(r"(?im)^[^\w\n]*confidence\W+(confirmed|likely|possible)", answer.text)
    worded = "likely" if is_hedged(answer.text) else "confirmed"
    if cause == Cause.UNDETERMINED:
        worded = "possible"
    confidence = answer.confidence or (stated[1].lower() if stated else worded)
    return answer.model_copy(update={"cause": cause, "confidence": confidence})


def _stated_cause(text: str, phase: str) -> str:
    named = re.search(r"(?im)^[^\w\n]*cause\W+([a-z-]+)", text)
    if named and named[1].lower() in CAUSES:
        return named[1].lower()
    groups = asserted_causes(text)
    if not groups:
        return Cause.UNDETERMINED
    # People name "a license wait" alike whether the job is running, pending or has failed.
    prefix = {"pending": "pend-", "held": "pend-", "failed": "exit-"}.get(phase)
    prefix = Cause.SUSPENDED_SYSTEM if phase == "suspended-by-system" else prefix
    fitting = [cause for group in groups for cause in group if prefix and cause.startswith(prefix)]
    return fitting[0] if fitting else groups[0][0]


def read_answers(path: Path) -> list[Answer]:
    answers = []
    for number, line in enumerate(read_text(path, MAX_ANSWERS_MB).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            answers.append(Answer.model_validate(json.loads(line)))
        except (ValueError, RecursionError) as error:
            why = first_problem(error) if isinstance(error, ValidationError) else error
            raise BwhyError(say("error.bad_answer", path=path, line=number, why=why)) from error
    return answers
