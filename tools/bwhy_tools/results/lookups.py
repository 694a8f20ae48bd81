"""What the look-ups return: jobs, their output, hosts, licenses and past runs."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Self

from pydantic import Field

from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Feature, Seat
from bwhy_tools.results.model import JsonModel
from bwhy_tools.results.usage import Period, UsageInfo


def _rounded(value: float | None, digits: int = 1) -> float | None:
    return None if value is None else round(value, digits)


class JobInfo(JsonModel):
    job: str
    user: str
    state: str
    phase: str = Field(description="The state in words that all schedulers share")
    queue: str
    name: str
    hosts: list[str]
    slots: int
    pods: int | None
    pending_seconds: float | None
    run_seconds: float | None
    cpu_seconds: float | None
    idle_factor: float | None = Field(description="CPU time / run time, not divided by slots")
    mem_mb: float | None
    max_mem_mb: float | None
    requested_mem_mb: float | None
    mem_limit_mb: float | None
    run_limit_seconds: float | None
    submitted_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    resources: str | None
    command: str | None
    cwd: str | None
    output_file: str | None
    error_file: str | None
    reasons: list[str]
    exit_code: int | None

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(
            job=job.id,
            user=job.user,
            state=job.state,
            phase=job.phase,
            queue=job.queue,
            pending_seconds=_rounded(job.pending_seconds, 0),
            resources=job.resources,
            name=job.name,
            hosts=list(job.hosts),
            slots=job.slots,
            pods=job.pods,
            run_seconds=_rounded(job.run_seconds, 0),
            cpu_seconds=job.cpu_seconds,
            idle_factor=_rounded(job.idle_factor, 3),
            mem_mb=_rounded(job.mem_mb),
            max_mem_mb=_rounded(job.max_mem_mb),
            requested_mem_mb=_rounded(job.requested_mem_mb),
            mem_limit_mb=_rounded(job.mem_limit_mb),
            run_limit_seconds=job.run_limit_seconds,
            submitted_at=job.submitted_at,
            started_at=job.started_at,
            ended_at=job.ended_at,
            command=job.command or None,
            cwd=job.cwd,
            output_file=job.output_file,
            error_file=job.error_file,
            reasons=[*job.reasons, *([job.end_reason] if job.end_reason else [])],
            exit_code=job.exit_code,
        )


class JobList(JsonModel):
    jobs: list[JobInfo]
    total: int = Field(description="How many jobs matched, before the limit")


class Holder(JsonModel):
    user: str
    host: str
    count: int

    @classmethod
    def of_each(cls, seats: Iterable[Seat]) -> list[Self]:
        return [cls(user=seat.user, host=seat.host, count=seat.seats) for seat in seats]


class HoldingInfo(JsonModel):
    user: str
    host: str
    count: int
    jobs: list[str] = Field(description="The holder's job, or each that it may be")
    ambiguous: bool
    held_seconds: float | None
    idle_factor: float | None
    idle: bool
    working: bool = Field(description="It computes. Where neither is true, that cannot be told")
    text: str


class BlockInfo(JsonModel):
    feature: str
    count: int = Field(description="The seats that are held")
    waiting: int = Field(description="The requests that wait for one")
    text: str


class FeatureInfo(JsonModel):
    feature: str
    server: str | None
    vendor: str | None
    issued: int | None
    in_use: int | None
    free: int | None
    queued: int | None
    reserved: int | None
    holders: list[Holder]
    waiters: list[Holder]
    expires: date | None
    problem: str | None
    holdings: list[HoldingInfo] = Field(default=[], description="In a look-up: the holders' jobs")
    holding_count: int = Field(default=0, description="How many holdings there are in all")
    blocks: list[BlockInfo] = Field(default=[], description="With --mine: the caller's seats")

    @classmethod
    def of(cls, feature: Feature) -> Self:
        is_served = feature.server is not None and feature.problem is None
        return cls(
            feature=feature.name,
            server=feature.server,
            vendor=feature.vendor,
            issued=feature.issued,
            in_use=feature.in_use,
            free=feature.free,
            queued=len(feature.waiters) if is_served else None,
            reserved=feature.reserved if is_served else None,
            holders=Holder.of_each(feature.holders()),
            waiters=Holder.of_each(feature.waiters),
            expires=feature.last_day,
            problem=feature.problem,
        )


class LicenseInfo(JsonModel):
    features: list[FeatureInfo]
    total: int = Field(description="How many features matched, before the limit")
    notes: list[str] = Field(description="Servers and daemons that did not answer")
    cache_age_seconds: float | None
    usage: list[UsageInfo] = Field(default=[], description="With days, in place of features")
    unused: list[str] = Field(default=[])
    periods: list[Period] = Field(default=[])


class HostInfo(JsonModel):
    host: str
    status: str | None
    cores: int | None
    load: float | None = Field(description="Run queue length over one minute")
    load_15m: float | None
    cpu_percent: float | None
    paging_rate: float | None
    io_rate: float | None
    free_mem_mb: float | None
    total_mem_mb: float | None
    free_swap_mb: float | None
    free_tmp_mb: float | None
    max_slots: int | None
    used_slots: int | None
    trend: str | None
    job_count: int | None
    jobs: list[str] = Field(description="The first jobs on the host, as 'id user state'")
    gaps: list[str]

    @classmethod
    def of(cls, host: Host, jobs: list[Job] | None, gaps: list[str]) -> Self:
        figures = {name: getattr(host, name) for name in cls.model_fields if hasattr(host, name)}
        return cls(
            host=host.name,
            job_count=None if jobs is None else len(jobs),
            jobs=[f"{job.id} {job.user} {job.state}" for job in (jobs or [])[:50]],
            gaps=gaps,
            trend=None,
            **figures,
        )


class LogEnd(JsonModel):
    name: str
    source: str
    size: int
    modified: datetime | None
    tail: str


class JobOutput(JsonModel):
    job: str
    logs: list[LogEnd]
    gaps: list[str]


class RunInfo(JsonModel):
    job: str
    user: str
    name: str
    queue: str
    host: str | None
    slots: int
    state: str | None = Field(description="Null if the job went away with its end unseen")
    started_at: datetime
    last_seen: datetime
    run_seconds: float | None
    cpu_seconds: float | None
    max_mem_mb: float | None


class RunList(JsonModel):
    runs: list[RunInfo]
    total: int | None = Field(description="Null if there is no history")
    usual_run_seconds: float | None = Field(description="The median of the latest successes")
    gaps: list[str]
