"""The table of `bwhy top` and `bwhy jobs`."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from bwhy_tools.results.lookups import JobInfo
from bwhy_tools.results.model import JsonModel


class Standing(StrEnum):
    """In the table's order. None of these means healthy, which only a look inside can show."""

    STUCK = "stuck"
    FAILED = "failed"
    SUSPECTED = "suspected"
    UNCHECKED = "unchecked"
    WAITING = "waiting"
    ENDED = "ended"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {standing: rank for rank, standing in enumerate(Standing)}


class SeatInfo(JsonModel):
    feature: str
    count: int
    awaited: bool
    ambiguous: bool = Field(description="It may be another job's, of the same user and host")


class JobRow(JobInfo):
    standing: Standing = Standing.UNCHECKED
    cause: str | None = None
    why: str = Field(default="", description="The cause in a few words")
    summary: str | None = None
    parent: str | None = Field(default=None, description="The job that seems to have submitted it")
    cores: float | None = Field(default=None, description="Since the last refresh, in bwhy top")
    seats: list[SeatInfo] | None = Field(default=None, description="Null if they are not known")
    progress: float | None = Field(default=None, description="From 0 to 1, by its log's counter")
    seconds_left: float | None = None
    last_line: str | None = Field(default=None, description="Null if no log was read")
    last_line_at: datetime | None = None

    @property
    def seconds_allowed(self) -> float | None:
        if self.run_limit_seconds is None or self.run_seconds is None:
            return None
        return max(0, self.run_limit_seconds - self.run_seconds)


class JobTable(JsonModel):
    at: datetime
    rows: list[JobRow]
    total: int = Field(description="How many jobs matched, before the limit")
    query_seconds: float = Field(default=0, description="How long the scheduler took to list them")
    seats_at: datetime | None
    gaps: list[str]
