"""All that a look inside a job saw."""

from enum import StrEnum

from pydantic import Field

from bwhy_tools.results.diagnosis import ProofInfo
from bwhy_tools.results.model import JsonModel


class Detail(StrEnum):
    THREADS = "threads"
    STACKS = "stacks"
    FILES = "files"
    SOCKETS = "sockets"
    LOCKS = "locks"
    LIMITS = "limits"
    ENV = "env"
    LOGS = "logs"


class ProcessInfo(JsonModel):
    pid: int
    parent: int
    host: str
    name: str
    command: str
    user: str
    in_job: bool = Field(description="False for an outsider that shares something with the job")
    job: str | None = Field(description="An outsider's job")
    state: str
    cores: float
    mem_mb: float
    folder: str | None
    waits_for: str
    source: list[str] = Field(description="Its own code, up to the line at which it stands")
    details: dict[Detail, list[str]] = Field(description="The lines of each detail asked for")


class LogEnd(JsonModel):
    path: str
    age_seconds: float | None
    lines: list[str]


class Inspected(JsonModel):
    job: str
    observations: list[ProofInfo]
    since_last: str | None
    processes: list[ProcessInfo]
    total: int = Field(description="How many processes were seen, of which the first are listed")
    files: list[str] = Field(description="The newest in its folders, and those that it has open")
    logs: list[LogEnd]
    gaps: list[str]


class FileText(JsonModel):
    job: str
    path: str
    host: str | None = Field(description="Where it was read, if on one of the job's hosts")
    size: int | None = Field(description="In bytes. Null for a folder")
    age_seconds: float | None
    line_count: int | None
    text: str = Field(description="Lines with their numbers, or a folder's entries")
    notes: list[str]
