"""What one log says of its run."""

from typing import Literal

from pydantic import Field

from bwhy_tools.facts.blame import Blame, Rerun
from bwhy_tools.results.model import JsonModel


class RunnerUpInfo(JsonModel):
    line: str
    line_number: int


class Failure(JsonModel):
    path: str
    outcome: Literal["failed", "passed", "unknown"]
    summary: str
    kind: str | None = None
    blame: Blame | None = None
    rerun: Rerun | None = None
    line: str | None = Field(default=None, description="The first cause")
    line_number: int | None = None
    found_in: str | None = Field(default=None, description="The log that has that line")
    excerpt: list[str] = Field(default_factory=list)
    signature: str | None = None
    fix: str | None = None
    tool: str | None = Field(default=None, description="That wrote the line, or the log's end")
    message_id: str | None = None
    feature: str | None = Field(default=None, description="Of a license")
    runners_up: list[RunnerUpInfo] = Field(default_factory=list)
