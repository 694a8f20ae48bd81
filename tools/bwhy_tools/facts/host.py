"""Hosts, queues and the limits on them."""

from typing import NamedTuple

from bwhy_tools.base.errors import Gap


class Cluster(NamedTuple):
    product: str
    version: str
    name: str | None


class Host(NamedTuple):
    name: str
    status: str | None = None  # the scheduler's own word
    reachable: bool | None = None
    accepts_jobs: bool | None = None
    cores: int | None = None
    load: float | None = None  # run queue length over one minute
    load_15m: float | None = None
    cpu_percent: float | None = None
    paging_rate: float | None = None  # pages a second
    io_rate: float | None = None  # KB a second
    free_mem_mb: float | None = None
    total_mem_mb: float | None = None
    free_swap_mb: float | None = None
    free_tmp_mb: float | None = None
    max_slots: int | None = None
    used_slots: int | None = None

    @property
    def load_per_core(self) -> float | None:
        return self.load / self.cores if self.load is not None and self.cores else None

    def is_shut(self, needs_a_slot: bool) -> bool:
        """Tell whether a probe is known to have no way in."""
        return (self.accepts_jobs if needs_a_slot else self.reachable) is False


class HostTable(NamedTuple):
    hosts: dict[str, Host]
    source: str
    gaps: tuple[Gap, ...] = ()


class Queue(NamedTuple):
    name: str
    status: str
    dispatches: bool
    accepts_jobs: bool
    max_slots: int | None = None
    slots_per_user: int | None = None
    pending: int | None = None
    running: int | None = None
    run_limit_seconds: float | None = None
    hosts: tuple[str, ...] | None = None  # None: any host, or unknown
    source: str = ""


class UserLimit(NamedTuple):
    max_slots: int | None
    used: int | None
    source: str


class SharedResource(NamedTuple):
    free: float
    reserved: float
    source: str


def same_host(first: str, second: str) -> bool:
    """Compare names of which either may be short or full."""
    first, second = first.lower(), second.lower()
    return first == second or first.startswith(second + ".") or second.startswith(first + ".")
