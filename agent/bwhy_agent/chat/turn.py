"""One question, and all that came of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from bwhy_agent.chat.endpoint import Reply
from bwhy_agent.chat.head_start import diagnoses_in
from bwhy_agent.chat.offers import ShownMenu
from bwhy_agent.chat.question import Question
from bwhy_agent.chat.transcript import Message
from bwhy_agent.guards import Review
from bwhy_agent.tool_result import ToolResult
from bwhy_tools.base.wording import Text


@dataclass
class Turn:
    question: Question
    review: Review | None = None  # of the model's answer
    is_in_form: bool = False
    notice: Text | None = None  # why the report stands in for an answer
    model_failed: bool = False
    results: list[ToolResult] = field(default_factory=list)
    fetched: int = 0  # how many of the results came before the model's first call
    messages: list[Message] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    repairs: int = 0
    told: dict[str, str] = field(default_factory=dict)  # by job, the cause that was shown before
    has_shown_facts: bool = False
    menu: ShownMenu | None = None
    refusal: Text | None = None  # of an option that the person asked for

    @property
    def source(self) -> Literal["model", "report", "greeting"]:
        if self.question.topic == "greeting":
            return "greeting"
        return "model" if self.review else "report"

    @property
    def facts(self) -> list[ToolResult]:
        return self.results[: self.fetched]

    @property
    def diagnosis(self) -> dict[str, Any] | None:
        """The one that the answer is about, if there is just one."""
        diagnoses = diagnoses_in(self.results)
        if len(diagnoses) > 1:
            diagnoses = diagnoses_in(self.facts)
        return diagnoses[0] if len(diagnoses) == 1 else None

    @property
    def job_asked_for(self) -> str | None:
        """The person's words choose it, and never a job that the model has turned to."""
        jobs = [each["job"] for each in diagnoses_in(self.facts)]
        return self.question.target or (jobs[0] if len(jobs) == 1 else None)

    @property
    def tokens(self) -> int:
        return sum(reply.prompt_tokens + reply.completion_tokens for reply in self.replies)
