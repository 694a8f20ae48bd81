"""A sweep as JSON, and as the structured result of `sweep_cluster`."""

from datetime import datetime

from pydantic import Field

from bwhy_tools.results.actions import Action
from bwhy_tools.results.diagnosis import ProofInfo
from bwhy_tools.results.lookups import HoldingInfo
from bwhy_tools.results.model import JsonModel
from bwhy_tools.results.triage import BadHostInfo


class GroupInfo(JsonModel):
    cause: str
    subject: str = Field(description="The feature, server, host, folder or queue that is shared")
    summary: str
    suspected: bool = Field(description="True if bulk figures only suggest the cause")
    diagnose: str = Field(description="The job to diagnose in order to confirm it")
    diagnose_name: str
    job_count: int
    jobs: list[str]
    user_count: int
    users: list[str] = Field(description="Up to 20 owners of its jobs, the one with the most first")
    slots: int
    wasted_slot_hours: float = Field(description="Held by its jobs, and not computing")
    waiting_slot_hours: float = Field(description="Spent pending")
    evidence: list[ProofInfo]


class WaiterInfo(JsonModel):
    user: str
    host: str
    jobs: list[str] = Field(description="The job, or each that it may be")
    ambiguous: bool


class ContestInfo(JsonModel):
    feature: str
    server: str | None
    issued: int | None
    in_use: int | None
    holders: list[HoldingInfo]
    holder_count: int
    waiters: list[WaiterInfo]
    waiter_count: int


class CycleInfo(JsonModel):
    jobs: list[str]
    features: list[str]
    closed: bool = Field(description="True if no holder outside it could free a seat")
    text: str


class Suggestion(JsonModel):
    job: str
    user: str
    cause: str
    summary: str
    in_doubt: bool = Field(description="It could not be seen to idle, so no option ends it")
    seats: int
    waiting: int
    actions: list[Action]
    menu: str | None


class Sweep(JsonModel):
    at: datetime
    cluster: str | None
    user: str | None = Field(description="If set, the counts and groups cover only this user")
    queue: str | None = Field(description="If set, they cover only this queue")
    job_count: int
    cluster_job_count: int = Field(description="All unfinished jobs, whatever the filter")
    stuck: int
    in_turn: dict[str, int] = Field(description="Pending jobs that only wait their turn, by cause")
    others: int = Field(description="Running jobs with no sign of trouble")
    group_count: int
    groups: list[GroupInfo]
    blocking: list[ContestInfo]
    blocking_count: int
    cycles: list[CycleInfo]
    cycle_count: int
    suggestions: list[Suggestion] = Field(description="The jobs whose end would free the most")
    suggestions_left_out: int = Field(description="Further idle holders, which were not looked at")
    expiring: list[str] = Field(description="Licenses that expire within two weeks, or have")
    bad_hosts: list[BadHostInfo] = Field(description="Where jobs have lately failed far more often")
    notes: list[str] = Field(description="Why a filter matches no job")
    gaps: list[str]
    cache_age_seconds: float | None


class SampleInfo(JsonModel):
    at: datetime
    jobs: int
    hosts: int
    features: int
    stuck: int
    gaps: list[str]
