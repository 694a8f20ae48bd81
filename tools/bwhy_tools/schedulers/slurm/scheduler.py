"""The BatchScheduler Protocol for Slurm."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from bwhy_tools.base.concurrency import Once, both, gather, or_gap
from bwhy_tools.base.errors import BwhyError, CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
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
from bwhy_tools.facts.job import STATE_GROUPS, SUSPENDED, WAITING, Ending, Job, Phase
from bwhy_tools.facts.licenses import ServerStatus
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.schedulers.client import QueryClient
from bwhy_tools.schedulers.slurm import cluster_tables, licenses, notices
from bwhy_tools.schedulers.slurm.changes import SlurmChanges
from bwhy_tools.schedulers.slurm.environment import plain_env
from bwhy_tools.schedulers.slurm.job_ids import parse_job_id
from bwhy_tools.schedulers.slurm.job_queries import JobQueries
from bwhy_tools.schedulers.slurm.limits import parse_limits
from bwhy_tools.schedulers.slurm.probe import SlurmProbes
from bwhy_tools.schedulers.slurm.sets import SlurmSets
from bwhy_tools.schedulers.slurm.values import PHASES, host_list
from bwhy_tools.schedulers.states import own_states, read_state
from bwhy_tools.site import Site

# The program, its operands and its filters, and not the columns or their layout.
QUERY_GIST = (
    r"^\w+| [^-\s]\S*| --(?:steps|jobs|user|nodelist|states|partition)\S*| --allocations|%[xK]"
)


def _is_passed_over(job: Job) -> bool:
    return job.phase is Phase.HELD or bool(job.dependency or job.begin_at)


class SlurmScheduler:
    has_general_limits = False
    programs = ("squeue", "scontrol", "sinfo", "sstat", "sacct", "srun", "sbatch", "scancel")

    def __init__(self, site: Site, settings: Settings):
        self._site = site
        self._settings = settings
        self._client = QueryClient(site, settings, plain_env(site.env), QUERY_GIST)
        self._once = Once()
        self._jobs = JobQueries(self._client)
        self.sets = SlurmSets(self._client, self._jobs.queries, self._require_local_cluster)
        self.probes = SlurmProbes(self._client, self._jobs.queries.ids_by_raw_id)
        self.changes = SlurmChanges(self._client)

    @property
    def caller(self) -> str:
        return self._site.user

    def skill_for(self, job: Job) -> str:
        return "slurm-job-stuck"

    async def cluster(self) -> Cluster:
        return await self._once.get("cluster", self._identify)

    def phases_named(self, state: str) -> frozenset[Phase]:
        known = own_states(PHASES) | STATE_GROUPS
        known |= {"R": known["RUNNING"], "PD": WAITING, "S": SUSPENDED}
        return read_state(state, known, STATE_GROUPS)

    async def find_jobs(self, job_id: str) -> list[Job]:
        await self._require_local_cluster()
        return await self._jobs.find(parse_job_id(job_id))

    async def read_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        return await self._jobs.read(job_ids)

    async def list_jobs(
        self, user: str | None, host: str | None = None, finished_too: bool = False
    ) -> list[Job]:
        await self._require_local_cluster()
        return await self._jobs.listing(user, host, finished_too)

    async def census(self, user: str | None = None) -> Census:
        await self._require_local_cluster()
        return await self._jobs.census(user)

    async def with_history(self, job: Job) -> Job:
        return await self.with_notices(job)

    async def with_notices(self, job: Job) -> Job:
        path = job.error_file or job.output_file
        if path and job.output_is_own and job.state in ("FAILED", "CANCELLED"):
            tail = await or_gap(self._site.read_tail(path, self._settings.file_timeout))
            if tail and not isinstance(tail, Gap):
                job = notices.with_noticed_ending(job, tail.text)
        # Not every site enforces a request, so only such an end shows that it was a limit.
        is_limit = job.ending is Ending.MEMORY_LIMIT
        return job._replace(mem_limit_mb=job.requested_mem_mb) if is_limit else job

    def own_output(self, text: str, job: Job) -> str:
        return notices.own_output(text, job)

    def lines_before_output(self, text: str, job: Job) -> int:
        return 0

    async def output(self, job: Job) -> list[Log]:
        """Slurm holds none: a job writes straight into its files."""
        return []

    async def own_limits(self, job: Job, queue: Queue | None) -> list[Limit]:
        if not (job.account or job.qos):
            return []
        # A partition's QOS overrides the job's.
        names = list(dict.fromkeys(filter(None, [queue.qos if queue else None, job.qos])))
        query = ["show", "assoc_mgr", f"users={job.user}", "flags=assoc,qos"]
        query += [f"qos={','.join(names)}"] if names else []
        parse = partial(parse_limits, job=job, qos_names=names)
        label = "scontrol show assoc_mgr"
        return await self._client.read(parse, "scontrol", "--oneliner", *query, label=label)

    async def general_limits(self, user: str) -> list[Limit]:
        """Each of Slurm's limits belongs to a QOS or an association."""
        return []

    async def host_groups(self) -> dict[str, tuple[str, ...]]:
        """Slurm lists each host by name."""
        return {}

    async def resource_kinds(self) -> ResourceKinds:
        """Its features are all in the list of nodes, and its licenses are all counted."""
        return ResourceKinds()

    async def last_host(self, job: Job) -> str | None:
        """Where squeue no longer shows it, the accounting has a record of each run."""
        filters = ["--duplicates", "--allocations", f"--jobs={job.id}"]
        rows, _ = await self._jobs.queries.records_by(filters, f"sacct -D -j {job.id}", None)
        runs = [hosts for row in rows if (hosts := host_list(row["NodeList"]))]
        # Of several hosts, any may have failed.
        return runs[-1][0] if runs and len(runs[-1]) == 1 else None

    async def bookings(self) -> list[Booking]:
        parse = partial(cluster_tables.parse_bookings, zone=self._site.zone)
        label = "scontrol show reservation"
        return await self._client.read(parse, "scontrol", "--oneliner", "show", "res", label=label)

    async def why_jobs_are_hidden(self, from_lists: bool = False) -> str | None:
        if self._site.user == "root":
            return None
        return cluster_tables.private_jobs_setting((await self._jobs.queries.config()).stdout)

    async def license_variables(self, job: Job) -> dict[str, str]:
        """Slurm does not show a job's environment."""
        return {}

    async def shared_resources(self) -> dict[str, SharedResource]:
        return await self._client.read(
            licenses.parse_licenses, "scontrol", "--oneliner", "show", "lic"
        )

    async def counted_licenses(self) -> ServerStatus | None:
        resources = await self.shared_resources()
        if not resources:
            return None
        jobs = await self.list_jobs(None)
        features = [
            licenses.as_feature(name, resource, jobs) for name, resource in resources.items()
        ]
        return ServerStatus("scheduler", "scontrol show lic", answered=True, features=features)

    async def hosts(self) -> HostTable:
        columns = ",".join(f"{name}:|" for name in cluster_tables.SINFO_COLUMNS)
        options = ["--noheader", "--all", "--Node", f"--Format={columns}"]
        label = "sinfo -N"
        result = await self._client.ask_whole("sinfo", *options, label=label)
        hosts = cluster_tables.parse_hosts(result.stdout, result.option("--Format"))
        if not hosts:
            raise result.failure()
        return HostTable(hosts, label)

    async def host(self, name: str) -> HostTable:
        return await self.hosts()

    async def queues(self) -> list[Queue]:
        return await self._once.get("partitions", self._partitions)

    async def queue(self, name: str) -> Queue:
        partitions, jobs = await both(self.queues(), or_gap(self._jobs_in(name)))
        named = [queue for queue in partitions if queue.name in name.split(",")]
        if not named:
            raise CouldNotLook(Gap(partitions[0].source, say("gap.no_queue", queue=name)))
        queue = cluster_tables.either_of(named)
        if isinstance(jobs, Gap):
            return queue
        slots = Counter[bool]()
        for job in jobs:
            slots[job.phase in WAITING] += job.slots
        return queue._replace(pending=slots[True], running=slots[False])

    async def queues_open_to(self, user: str) -> list[Queue]:
        return await self.queues()

    async def line(self, queue: str) -> list[Job]:
        """Jobs that are not eligible yet are passed over."""
        jobs = [job for job in await self._jobs_in(queue) if not _is_passed_over(job)]
        return sorted(jobs, key=lambda job: -(job.priority or 0))

    async def _jobs_in(self, queue: str) -> list[Job]:
        ask = partial(self._jobs.queries.jobs, f"--partition={queue}")
        return await self._once.get(("jobs", queue), ask)

    async def ask_everything(self, job: Job) -> None:
        work = [self.list_jobs(None), self.list_jobs(job.user, finished_too=True)]
        others = both(or_gap(self.queue(job.queue)), or_gap(self.shared_resources()))
        await both(gather(map(or_gap, work)), others)

    async def settings_to_record(self) -> dict[str, object]:
        return {"scheduler": "slurm"}

    async def _identify(self) -> Cluster:
        result = await self._jobs.queries.config()
        cluster = cluster_tables.parse_identity(result.stdout)
        if cluster is None:
            raise result.failure()
        return cluster

    async def _partitions(self) -> list[Queue]:
        query = ("scontrol", "--oneliner", "--all", "show", "partition")
        label = "scontrol show partition"
        return await self._client.read(cluster_tables.parse_partitions, *query, label=label)

    async def _require_local_cluster(self) -> None:
        """sstat and srun cannot follow SLURM_CLUSTERS, and the same id is another job here."""
        wanted = self._site.env.get("SLURM_CLUSTERS")
        if wanted and wanted != (local := (await self.cluster()).name):
            raise BwhyError(say("error.other_slurm_cluster", wanted=wanted, local=local))
