"""What the analysis is given. With no scheduler, the inspections and the catalogue are enough."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bwhy_tools.checks.running.inside.catalogue import Catalogue
from bwhy_tools.node.inspection import Inspection


class LogTail(NamedTuple):
    """`text` is raw: a progress bar needs its carriage returns, and a prompt its open line."""

    path: str
    text: str
    age: float | None = None


def _no_job(labels: Mapping[str, str]) -> str | None:
    return None


@dataclass(frozen=True)
class JobView:
    inspections: Sequence[Inspection]
    catalogue: Catalogue
    job_id: str = ""
    user: str = ""  # who asks
    # A wait that is younger than this is a part of any job's life.
    patience: float = 30.0
    folder: str = ""
    run_seconds: float | None = None
    run_limit_seconds: float | None = None
    # For one host.
    memory_limit_mb: float | None = None
    # Over all hosts.
    cpus: int | None = None
    hosts: Sequence[str] = ()
    interactive: bool = False
    logs: Sequence[LogTail] = ()
    license_servers: Sequence[tuple[int, str]] = ()  # port and host
    job_of: Callable[[Mapping[str, str]], str | None] = _no_job

    @property
    def seconds_left(self) -> float | None:
        if self.run_limit_seconds is None or self.run_seconds is None:
            return None
        return max(0.0, self.run_limit_seconds - self.run_seconds)
