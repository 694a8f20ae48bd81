"""A triage of many jobs or logs."""

from typing import Literal

from pydantic import Field

from bwhy_tools.facts.blame import Blame, Rerun
from bwhy_tools.results.actions import Action
from bwhy_tools.results.model import JsonModel


class TestInfo(JsonModel):
    job: str
    test: str | None
    seed: str | None


class FixedInfo(JsonModel):
    signature: str
    kind: str | None
    count: int
    line: str | None
    tool: str | None
    message_id: str | None


class FailureGroupInfo(JsonModel):
    signature: str
    kind: str | None
    blame: Blame | None
    rerun: Rerun | None
    count: int
    jobs: list[str] = Field(description="Ids, or the paths of logs")
    hosts: list[str]
    summary: str
    line: str | None = Field(description="The first cause, in one of them")
    path: str | None
    line_number: int | None
    fix: str
    tool: str | None = None
    message_id: str | None = None
    status: Literal["new", "known"] | None = None
    tests: list[TestInfo] = Field(default_factory=list)


class OtherGroupInfo(JsonModel):
    cause: str | None
    summary: str
    count: int
    jobs: list[str]


class BadHostInfo(JsonModel):
    host: str
    failed: int
    total: int
    failed_elsewhere: int
    total_elsewhere: int
    text: str


class NoiseInfo(JsonModel):
    signature: str
    count: int = Field(description="How many runs that passed print it")


class SizingInfo(JsonModel):
    peak_mem_mb: float | None
    longest_seconds: float
    mem_mb: int | None = Field(description="To ask for next time. Null: keep the request")
    run_limit_seconds: int | None
    slots: int | None
    slot_hours_saved: float
    license_hours_saved: float | None
    text: str


class TimesInfo(JsonModel):
    pending_seconds: float | None
    license_seconds: float | None
    running_seconds: float


class ComparisonInfo(JsonModel):
    earlier_runs: int
    now: TimesInfo = Field(description="Of the average job")
    before: TimesInfo
    text: str


class Triage(JsonModel):
    total: int
    passed: int
    failed: int
    unfinished: int
    unread: int
    group_count: int
    groups: list[FailureGroupInfo]
    against: str | None = Field(default=None, description="The earlier run")
    fixed: list[FixedInfo] = Field(default_factory=list)
    bad_hosts: list[BadHostInfo]
    unfinished_groups: list[OtherGroupInfo]
    unread_groups: list[OtherGroupInfo]
    noise: list[NoiseInfo]
    sizing: SizingInfo | None
    comparison: ComparisonInfo | None
    notes: list[str]
    gaps: list[str]
    actions: list[Action]
    menu: str | None
