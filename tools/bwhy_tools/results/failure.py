"""What one log says of its run."""

from typing import Literal

from pydantic import Field

from bwhy_tools.facts.blame import Blame, Rerun
from bwhy_tools.results.model import JsonModel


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
