"""A diagnosis."""

from collections.abc import Hashable
from datetime import datetime
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, PrivateAttr
from pydantic.json_schema import SkipJsonSchema

from bwhy_tools.facts.blame import Blame, Rerun
from bwhy_tools.results.actions import Action, Outcome
from bwhy_tools.results.documents import Passage
from bwhy_tools.results.lookups import BlockInfo, FeatureInfo, HoldingInfo, JobInfo
from bwhy_tools.results.model import JsonModel

T = TypeVar("T")
# Only the short report reads it.
NotInJson = Annotated[SkipJsonSchema[T], Field(exclude=True)]


class ProofInfo(JsonModel):
    text: str
    source: str
    is_detail: NotInJson[bool] = False
    is_warning: NotInJson[bool] = False


class OtherFault(JsonModel):
    cause: str
    summary: str
    fix: str


class WaitInfo(JsonModel):
    who: str
    waits_for: str
    depth: int = Field(description="It is waited for by the nearest earlier entry that is one less")
    host: str | None
    pid: int | None
    job: str | None


class ChildInfo(JsonModel):
    job: str
    state: str
    cause: str
    summary: str


class ProgressInfo(JsonModel):
    done: float
    total: float | None
    seconds_left: float | None


class StartEstimateInfo(JsonModel):
    at: datetime | None = Field(description="It will not start before, or the scheduler's estimate")
    basis: Literal["begin-time", "window", "maintenance", "booking", "scheduler"] | None
    place: int | None = Field(description="Among the pending jobs of its queue, from 1")
    usual_wait_seconds: float | None
    notes: list[ProofInfo]
    sooner: list[ProofInfo] = Field(description="A queue or a smaller request that has room now")


class Diagnosis(JsonModel):
    job: str
    state: str
    cause: str
    kind: str | None = Field(description="A finer distinction within the cause")
    blame: Blame | None
    rerun: Rerun | None = Field(description="Whether running it again would help")
    confidence: Literal["confirmed", "likely", "possible"]
    summary: str
    evidence: list[ProofInfo]
    observations: list[ProofInfo] = Field(
        description="What was seen in a running job, whatever the verdict. The most telling first"
    )
    since_last: str | None = Field(description="What has changed since the last look at this job")
    waits: list[WaitInfo] = Field(description="Who waits for what, as a tree")
    children: list[ChildInfo] = Field(
        description="Up to 50 jobs that it submitted, the worst first"
    )
    child_count: int
    blocks: list[BlockInfo] = Field(description="Its license seats that others wait for")
    seats: list[str] = Field(description="Its other seats")
    progress: ProgressInfo | None
    alternatives: list[str] = Field(description="Other causes that some of the evidence fits")
    also: list[OtherFault] = Field(description="What else is wrong, besides the cause")
    ruled_out: list[str]
    gaps: list[str] = Field(description="What could not be looked at")
    license: FeatureInfo | None
    blocked_by: list[HoldingInfo] = Field(description="The jobs behind that feature's holders")
    trend: list[str]
    cache_age_seconds: float | None = Field(description="Of shared cluster-wide figures")
    outlook: Literal["in-time", "needs-action", "never"] | None = Field(
        description="Whether a pending job will start"
    )
    start_estimate: StartEstimateInfo | None = Field(description="When a pending job will start")
    alike: list[str] = Field(description="Jobs that were not examined, and may have any cause")
    fix: str
    actions: list[Action]
    menu: str | None = Field(description="The id that apply_action takes")
    prevention: list[str]
    document: Passage | None = Field(description="From the site's documents. It is not evidence")
    skill: str = Field(description="The method for such a job, for read_skill")
    details: JobInfo
    operator_actions: list[str] = Field(
        default_factory=list, description="What others ran on the caller's job through this server"
    )
    short_waits: NotInJson[list[WaitInfo] | None] = None
    no_license_wait: NotInJson[str | None] = None
    _likeness: Hashable = PrivateAttr(default=None)

    @property
    def has_options(self) -> bool:
        """False if all that its menu offers is to do nothing."""
        return any(each.commands or each.message or each.manifest for each in self.actions)

    @property
    def likeness(self) -> Hashable:
        """Equal for the jobs that one sentence is true of."""
        return self._likeness or (self.cause, self.summary)

    def alike_by(self, likeness: Hashable) -> Self:
        self._likeness = likeness
        return self


class JobActedOn(JobInfo):
    """A job on which someone other than its owner has run a command through a shared server."""

    operator_actions: list[str]


class FailedLately(JsonModel):
    count: int
    ranges: str


class Diagnoses(JsonModel):
    diagnoses: list[Diagnosis]
    total: int = Field(description="How many jobs there were, of which the first are diagnosed")
    errors: list[str] = Field(description="Why some of the jobs asked for are missing")
    failed_lately: FailedLately | None = Field(default=None, description="When no job was named")


class PickOutcome(Outcome):
    diagnosis: Diagnosis | None = Field(
        default=None, description="The new one, after a deeper look"
    )
