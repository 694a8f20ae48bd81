"""The use of licenses over a period."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from pydantic import Field

from bwhy_tools.results.model import JsonModel


# A year has 100,000 of these, and a model of each would take five times the memory.
@dataclass(slots=True)
class UserUse:
    user: str
    seat_hours: float
    idle_seat_hours: float | None


class WhatIf(JsonModel):
    seats: int
    idle_released: bool
    wait_hours: float
    turned_away: int


class ReplayInfo(JsonModel):
    """The recorded requests, played again. It forecasts no single job's wait."""

    requests: int
    since: datetime
    seats: int
    recorded_wait_hours: float
    outcomes: list[WhatIf]


class UsageInfo(JsonModel):
    """Null: the sources cannot tell."""

    feature: str
    issued: int | None
    peak: int | None
    checkouts: int | None
    seat_hours: float | None
    idle_seat_hours: float | None
    hours_full: float | None
    wait_hours: float | None
    denials: int | None
    true_denials: int | None
    users: list[UserUse] | None
    expires: date | None
    idle_share: float | None = Field(description="Of the seat-hours that were sampled")
    source: Literal["log", "samples"]
    replay: ReplayInfo | None


class Period(JsonModel):
    source: Literal["log", "samples"]
    since: datetime
    until: datetime
    holes: list[tuple[datetime, datetime]]


class Usage(JsonModel):
    usage: list[UsageInfo]
    total: int = Field(description="How many features matched, before the limit")
    unused: list[str]
    periods: list[Period]
    notes: list[str]
