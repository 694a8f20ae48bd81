"""The GangScheduler Protocol for Volcano and Koordinator."""

from collections import defaultdict
from collections.abc import Sequence

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.gang import Survey
from bwhy_tools.facts.host import Cluster, HostTable
from bwhy_tools.facts.job import FINISHED, STATE_GROUPS, Job, Phase
from bwhy_tools.facts.snapshot import Census
from bwhy_tools.schedulers.kubernetes import koordinator, volcano
from bwhy_tools.schedulers.kubernetes.client import GANG_GROUPS, NODES, PODS, VOLCANO_JOBS, Client
from bwhy_tools.schedulers.kubernetes.commands import VolcanoChanges
from bwhy_tools.schedulers.kubernetes.custom_objects import PodGroup, VolcanoJob
from bwhy_tools.schedulers.kubernetes.job_ids import parse_reference
from bwhy_tools.schedulers.kubernetes.koordinator import GangWorkload, Namespace
from bwhy_tools.schedulers.kubernetes.members import failing_container
from bwhy_tools.schedulers.kubernetes.nodes import as_host
from bwhy_tools.schedulers.kubernetes.objects import Node, Pod
from bwhy_tools.schedulers.kubernetes.volcano import VolcanoWorkload
from bwhy_tools.schedulers.kubernetes.workload import Workload
from bwhy_tools.schedulers.states import own_states, read_state
from bwhy_tools.site import TAIL_BYTES, Site
from bwhy_tools.site.api import LogQuery, Query

MAX_LOGS = 4


class KubernetesScheduler:
    """Jobs have no owner here, so a namespace stands for the user, and RBAC decides the rest."""

    def __init__(self, site: Site, settings: Settings):
        self._site = site
        self._client = Client(site.api(settings))
        self._last_read: dict[str, Workload] = {}
        self.changes = VolcanoChanges(site, self._client, self._workload)

    @property
    def caller(self) -> str:
        return self._client.api.context.namespace

    def skill_for(self, job: Job) -> str:
        is_vcjob = parse_reference(job.id).kind == "vcjob"
        return "volcano-job-stuck" if is_vcjob else "koordinator-gang-stuck"

    async def cluster(self) -> Cluster:
        return Cluster("Kubernetes", "API", self._client.api.context.server)

    def phases_named(self, state: str) -> frozenset[Phase]:
        known = STATE_GROUPS | own_states(volcano.PHASES)
        return read_state(state, known, [*volcano.PHASES, "ALL"])

    async def find_jobs(self, job_id: str) -> list[Job]:
        reference = parse_reference(job_id)
        kind = VolcanoWorkload if reference.kind == "vcjob" else GangWorkload
        workload = await kind.find(self._client, reference, self._site.now())
        self._last_read[job_id] = workload
        return [workload.job]

    async def read_jobs(self, job_ids: Sequence[str]) -> list[Job]:
        namespaces = {parse_reference(job_id).namespace for job_id in job_ids}
        lists = await gather(self.list_jobs(each, finished_too=True) for each in namespaces)
        wanted = set(job_ids)
        return [job for jobs in lists for job in jobs if job.id in wanted]

    async def list_jobs(
        self, user: str | None, host: str | None = None, finished_too: bool = False
    ) -> list[Job]:
        client, now, query = self._client, self._site.now(), Query(VOLCANO_JOBS, user)
        (vcjobs, groups), pods = await both(
            both(
                client.each_if_installed(query, VolcanoJob),
                or_gap(client.each_if_installed(Query(GANG_GROUPS, user), PodGroup)),
            ),
            client.each(Query(PODS, user), Pod),
        )
        by_owner = defaultdict(list)
        for pod in pods:
            for owner in pod.metadata.owner_references:
                by_owner[owner.uid].append(pod)
        jobs = [
            volcano.as_job(each, by_owner[each.metadata.uid], query.source, now) for each in vcjobs
        ]
        jobs += [
            koordinator.as_job(each, now) for each in Namespace.of(pods, groups).gangs.values()
        ]
        return [
            job
            for job in jobs
            if (finished_too or job.phase not in FINISHED) and host in (None, *job.hosts)
        ]

    async def census(self, user: str | None = None) -> Census:
        return Census(await self.list_jobs(user))

    async def survey(self, job: Job, everything: bool = False) -> Survey:
        # A client of its own, which collects the gaps of this job alone.
        client = Client(self._client.api)
        survey = await (await self._workload(job)).survey(client, everything)
        return survey._replace(gaps=tuple({gap.source: gap for gap in client.gaps[::-1]}.values()))

    async def output(self, job: Job) -> list[Log]:
        """Read the pods that fail first, and a few of the rest."""
        now = self._site.now()
        pods = sorted(
            (await self._workload(job)).pods, key=lambda pod: not failing_container(pod, now)
        )
        queries = [query for pod in pods if (query := self._log_query(pod))][:MAX_LOGS]
        answers = await gather(or_gap(self._read_log(query)) for query in queries)
        logs = [answer for answer in answers if isinstance(answer, Log)]
        if answers and isinstance(answers[0], Gap) and not logs:
            raise CouldNotLook(answers[0])
        return logs

    async def hosts(self) -> HostTable:
        query = Query(NODES)
        hosts = await self._client.reduced(query, Node, as_host)
        return HostTable({host.name: host for host in hosts}, query.source)

    async def host(self, name: str) -> HostTable:
        return await self.hosts()

    async def ask_everything(self, job: Job) -> None:
        await or_gap(self.list_jobs(job.user, finished_too=True))

    async def settings_to_record(self) -> dict[str, object]:
        return {}

    async def _workload(self, job: Job) -> Workload:
        if job.id not in self._last_read:
            await self.find_jobs(job.id)
        return self._last_read[job.id]

    def _log_query(self, pod: Pod) -> LogQuery | None:
        statuses = pod.status.container_statuses
        status = failing_container(pod, self._site.now()) or next(iter(statuses), None)
        if status is None or (status.state.waiting and not status.last_state.terminated):
            return None
        metadata = pod.metadata
        return LogQuery(metadata.namespace, metadata.name, status.name, bool(status.state.waiting))

    async def _read_log(self, query: LogQuery) -> Log:
        text = await self._client.api.log(query)
        return Log(query.pod, query.source, text[-TAIL_BYTES:], len(text), self._site.now())
