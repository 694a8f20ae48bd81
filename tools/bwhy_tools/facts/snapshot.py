"""The whole cluster at one moment."""

from collections.abc import Mapping
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.history import CpuTrail
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Clients, Licenses


class Census(NamedTuple):
    jobs: list[Job]
    gap: Gap | None = None  # why some or all lack details
    has_details: bool = True  # False: some are missing, or have no more than a plain list gives


class Snapshot(NamedTuple):
    at: datetime
    jobs: list[Job]
    has_details: bool  # False: only a plain list of jobs could be had
    hosts: list[Host]
    hosts_source: str
    has_all_hosts: bool
    licenses: Licenses
    trails: Mapping[str, CpuTrail]
    gaps: list[Gap]
    clients: Clients = MappingProxyType({})
