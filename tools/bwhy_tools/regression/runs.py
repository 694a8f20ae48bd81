"""A run of one test, with the logs that were found for it."""

from dataclasses import dataclass, field

from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.job import Job
from bwhy_tools.logs.failure.run_names import RunName


@dataclass
class Run:
    """A job with its logs, or logs with no job."""

    id: str
    job: Job | None = None
    named: list[str] = field(default_factory=list)  # known to be its own
    nearby: list[str] = field(default_factory=list)  # tied to it by their name or folder, and time
    # Those in which the scheduler heads each job's part.
    appended: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    name: RunName = field(default_factory=RunName)
    # A log should exist beside what the scheduler keeps, and was not found.
    missing: Gap | None = None
