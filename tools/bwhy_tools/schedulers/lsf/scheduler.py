"""The BatchScheduler Protocol for IBM LSF, OpenLava and Volclava."""

import re
from collections.abc import Sequence
from dataclasses import replace

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import (
    Booking,
    Cluster,
    HostTable,
    Limit,
    Queue,
    ResourceKinds,
    SharedResource,
)
from bwhy_tools.facts.job import FINISHED, STATE_GROUPS, WAITING, Job, Phase
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.licenses.servers import license_variables
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.lsf import cluster_tables, license_scheduler, queue_tables
from bwhy_tools.schedulers.lsf.changes import LsfChanges
from bwhy_tools.schedulers.lsf.cluster_tables import Row
from bwhy_tools.schedulers.lsf.environment import LSF_ENV
from bwhy_tools.schedulers.lsf.job_ids import parse_job_id
from bwhy_tools.schedulers.lsf.job_queries import JobQueries
from bwhy_tools.schedulers.lsf.output import (
    MAX_PEEK_BYTES,
    lines_before_output,
    split_streams,
    without_reports,
)
from bwhy_tools.schedulers.lsf.probe import LsfProbes
from bwhy_tools.schedulers.lsf.sets import LsfSets
from bwhy_tools.schedulers.lsf.site_setup import SiteSetup
from bwhy_tools.schedulers.lsf.values import PHASES
from bwhy_tools.schedulers.states import own_states, read_state
from bwhy_tools.site import Site

# The program, its answer's form, its filters and its operands, and not the fields after -o.
QUERY_GIST = (
    r"^\w+| -(?:UF|json|env|[Aadlsw])\b| -[Jmnqu] \S+| (?=\d)\S+|(?<=busers) \S+|(?<= -l) \S+"
)
_NONE_DEFINED = re.compile(r"No .{0,200}(?:found|defined)", re.I)


class LsfScheduler:
    has_general_limits = True
    programs = (
        "bjobs",
        "bpeek",
        "bhist",
        "bsub",
        "bkill",
        "bstop",
        "bresume",
        "brequeue",
        "bmod",
        "bswitch",
    )

    def __init__(self, site: Site, settings: Settings):
        self._site = site
        self._settings = settings
        self._client = QueryClient(site, settings, LSF_ENV, QUERY_GIST)
        self._setup = SiteSetup(self._client)
        self._jobs = JobQueries(self._client, self._setup)
        self.sets = LsfSets(self._client, self._jobs)
        self.probes = LsfProbes(site, settings)
        self.changes = LsfChanges(site, settings, self._setup)

    @property
    def caller(self) -> str:
        return self._site.user

    def skill_for(self, job: Job) -> str:
        if job.phase in WAITING:
            return "lsf-job-pending"
        return "lsf-job-failed" if job.phase is Phase.FAILED else "lsf-job-slow"

    async def cluster(self) -> Cluster:
        return await self._setup.cluster()

    def phases_named(self, state: str) -> frozenset[Phase]:
        return read_state(state, STATE_GROUPS | own_states(PHASES), [*PHASES, "ALL"])

    async def find_jobs(self, job_id: str) -> list[Job]:
        return await self._jobs.find(parse_job_id(job_id))

    async def read_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        return await self._jobs.read(job_ids)

    async def list_jobs(
        self, user: str | None, host: str | None = None, finished_too: bool = False
    ) -> list[Job]:
        return await self._jobs.listing(user, host, finished_too)

    async def census(self, user: str | None = None) -> Census:
        return await self._jobs.census(user)

    async def with_history(self, job: Job) -> Job:
        return job if job.forgotten else await self._jobs.with_history(job)

    async def with_notices(self, job: Job) -> Job:
        """Its report there says nothing that bjobs does not."""
        return job

    def own_output(self, text: str, job: Job) -> str:
        return without_reports(text, job.id)

    def lines_before_output(self, text: str, job: Job) -> int:
        return lines_before_output(text, job.id)

    async def own_limits(self, job: Job, queue: Queue | None) -> list[Limit]:
        return await self._client.read(queue_tables.parse_user_limit, "busers", job.user)

    async def general_limits(self, user: str) -> list[Limit]:
        if not await self._setup.is_ibm():
            return []
        result = await self._client.ask_whole("blimits", "-c", harmless=_NONE_DEFINED)
        return queue_tables.parse_configured_limits(result.stdout, result.source, user)

    async def shared_resources(self) -> dict[str, SharedResource]:
        return await self._client.read(cluster_tables.parse_shared_resources, "bhosts", "-s")

    async def counted_licenses(self) -> ServerStatus | None:
        """Without License Scheduler, LSF does not say which shared resources are licenses."""
        if not self._site.has_program("blstat"):
            return None
        features, holders = await both(
            self._client.read(license_scheduler.parse_features, "blstat"),
            or_gap(self._client.ask_whole("blusers", "-J")),
        )
        if not isinstance(holders, Gap):
            license_scheduler.add_holders(features, holders.stdout)
        return ServerStatus("scheduler", "blstat", answered=True, features=[*features.values()])

    async def output(self, job: Job) -> list[Log]:
        if job.phase in FINISHED:
            return []
        peek = self._client.ask("bpeek", job.id, max_bytes=MAX_PEEK_BYTES, prints_a_log=True)
        return split_streams(await peek)

    async def license_variables(self, job: Job) -> dict[str, str]:
        if not await self._setup.is_ibm():
            return {}
        result = await self._client.ask("bjobs", "-env", job.id, redact=_license_lines)
        if result.exit != 0:
            # Its stdout holds the job's secrets, so none of it may be quoted.
            raise replace(result, stdout="").failure()
        return _read_license_variables(result.stdout)

    async def hosts(self) -> HostTable:
        return await self._host_table(["lsload", "-w"])

    async def host(self, name: str) -> HostTable:
        table = await self._host_table(["lsload", "-l", name])
        return await self.hosts() if table.gaps else table

    async def queues(self) -> list[Queue]:
        result = await self._client.ask_whole("bqueues", "-w")
        queues = queue_tables.parse_queues(result.stdout)
        if queues is None:
            raise result.failure()
        return [queue._replace(source=result.source) for queue in queues]

    async def queue(self, name: str) -> Queue:
        return (await self._queues_in_detail(name))[0]

    async def queues_open_to(self, user: str) -> list[Queue]:
        # The scheduler knows who is in a group of users, and we do not.
        return [queue._replace(users=None) for queue in await self._queues_in_detail("-u", user)]

    async def line(self, queue: str) -> list[Job]:
        """bjobs lists pending jobs in the order in which they are considered."""
        return await self._jobs.listing(None, None, finished_too=False, queue=queue)

    async def host_groups(self) -> dict[str, tuple[str, ...]]:
        return await self._client.read(cluster_tables.parse_host_groups, "bmgroup", "-r", "-w")

    async def resource_kinds(self) -> ResourceKinds:
        return await self._client.read(cluster_tables.parse_resource_kinds, "lsinfo", "-l")

    async def last_host(self, job: Job) -> str | None:
        """LSF does not hold a job after a failed launch, but tries another host."""
        return None

    async def bookings(self) -> list[Booking]:
        """LSF's advance reservations are not read."""
        return []

    async def why_jobs_are_hidden(self, from_lists: bool = False) -> str | None:
        if self._site.user == "root" or not await self._setup.is_ibm():
            return None
        level = (await self._setup.parameters() or {}).get("SECURE_JOB_INFO_LEVEL", "0")
        # At an odd level, everyone's jobs are listed, and only their details are withheld.
        shown_at = ("", "0", "1", "3", "5") if from_lists else ("", "0")
        return None if level in shown_at else f"SECURE_JOB_INFO_LEVEL={level}"

    async def ask_everything(self, job: Job) -> None:
        queries = [
            ["bhist", "-l", job.id],
            ["bjobs", "-w", job.id],
            ["bjobs", "-w", "-u", "all"],
            ["bjobs", "-a", "-w", "-u", job.user],
            ["bqueues", "-w"],
            ["bqueues", "-l", job.queue],
            ["busers", job.user],
            ["bhosts", "-s"],
        ]
        for host in job.hosts[:1]:
            queries += [["lsload", "-l", host], ["bjobs", "-w", "-u", "all", "-m", host]]
        await gather(or_gap(self._client.ask(*query)) for query in queries)

    async def settings_to_record(self) -> dict[str, object]:
        unit = await self._setup.stated_unit()
        return {"lsf_unit": unit} if unit else {}

    async def _queues_in_detail(self, *filters: str) -> list[Queue]:
        result = await self._client.ask_whole("bqueues", "-l", *filters)
        now = result.at.astimezone(self._site.zone)
        unit = await self._setup.memory_unit()
        queues = queue_tables.parse_queue_details(result.stdout, now, unit)
        if not queues:
            raise result.failure()
        return [queue._replace(source=result.source) for queue in queues]

    async def _host_table(self, load_query: list[str]) -> HostTable:
        queries = [
            load_query,
            ["lshosts", "-w"],
            ["bhosts", "-w", *await self._setup.uncondensed()],
        ]
        answers = await gather(or_gap(self._host_rows(query)) for query in queries)
        gaps = tuple(answer for answer in answers if isinstance(answer, Gap))
        if len(gaps) == len(queries):
            raise CouldNotLook(gaps[0])
        loads, hardware, slots = ([] if isinstance(rows, Gap) else rows for rows in answers)
        source = "; ".join(" ".join(query) for query in queries)
        return HostTable(cluster_tables.merge_hosts(loads, hardware, slots), source, gaps)

    async def _host_rows(self, query: list[str]) -> list[Row]:
        return await self._client.read(
            lambda text, _: cluster_tables.parse_rows(text, "HOST_NAME"), *query
        )


def _read_license_variables(text: str) -> dict[str, str]:
    pairs = (line.strip().partition("=") for line in text.splitlines())
    return license_variables({name: value for name, _, value in pairs})


def _license_lines(text: str) -> str:
    return "".join(f"{name}={value}\n" for name, value in _read_license_variables(text).items())
