"""A Volcano job, with its PodGroup, its queue and its pods."""

from collections.abc import Sequence
from datetime import datetime
from typing import Self

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap, JobNotFound
from bwhy_tools.base.wording import say
from bwhy_tools.facts.gang import (
    Engine,
    Gang,
    GangQueue,
    Member,
    Placement,
    PodPhase,
    Reservation,
    Survey,
)
from bwhy_tools.facts.job import FINISHED, Ending, Job, Phase
from bwhy_tools.schedulers.kubernetes import topology
from bwhy_tools.schedulers.kubernetes.client import (
    PODS,
    QUEUES,
    VOLCANO_GROUPS,
    VOLCANO_JOBS,
    Client,
    parsed,
)
from bwhy_tools.schedulers.kubernetes.custom_objects import PodGroup, Queue, Task, VolcanoJob
from bwhy_tools.schedulers.kubernetes.installation import VOLCANO, Installation, release_of
from bwhy_tools.schedulers.kubernetes.job_ids import Reference
from bwhy_tools.schedulers.kubernetes.manifest import JOB_LABEL, TASK_LABEL, corrected_manifest
from bwhy_tools.schedulers.kubernetes.members import MemberReader
from bwhy_tools.schedulers.kubernetes.messages import scheduler_events
from bwhy_tools.schedulers.kubernetes.objects import Object, Pod
from bwhy_tools.schedulers.kubernetes.workload import (
    hosts_of,
    read_events,
    read_room,
    with_requests,
)
from bwhy_tools.site.api import Document, Query

PHASES = {
    "Pending": Phase.PENDING,
    "Restarting": Phase.PENDING,
    "Running": Phase.RUNNING,
    "Aborting": Phase.SUSPENDED_BY_USER,
    "Aborted": Phase.SUSPENDED_BY_USER,
    "Completing": Phase.DONE,
    "Completed": Phase.DONE,
    "Terminating": Phase.FAILED,
    "Terminated": Phase.FAILED,
    "Failed": Phase.FAILED,
}
# Before this, a closed queue only makes the webhook refuse new pods.
SCHEDULER_HEEDS_CLOSED_QUEUE_FROM = (1, 12, 0, -1)


def belongs_to(child: Object, job: VolcanoJob) -> bool:
    """An earlier job of the same name may have left objects that are still being deleted."""
    return any(owner.uid == job.metadata.uid for owner in child.metadata.owner_references)


def as_job(vcjob: VolcanoJob, pods: Sequence[Pod], source: str, now: datetime) -> Job:
    metadata, state = vcjob.metadata, vcjob.status.state
    phase = PHASES.get(state.phase, Phase.UNKNOWN)
    starts = [each for each in vcjob.status.conditions if each.status == "Running"]
    started = starts[-1].last_transition_time if starts else None
    started = state.last_transition_time if phase is Phase.RUNNING else started
    started = None if phase is Phase.PENDING else started
    until = now if phase is Phase.RUNNING else state.last_transition_time
    job = Job(
        id=str(Reference("vcjob", metadata.namespace, metadata.name)),
        user=metadata.namespace,
        state=state.phase,
        phase=phase,
        queue=vcjob.spec.queue,
        source=source,
        seen_at=now,
        name=metadata.name,
        hosts=hosts_of(pods),
        submitted_at=metadata.creation_timestamp,
        started_at=started,
        suspended_at=until if phase is Phase.SUSPENDED_BY_USER else None,
        ended_at=until if phase in FINISHED else None,
        run_seconds=max(0.0, (until - started).total_seconds()) if started and until else None,
        reasons=tuple(filter(None, [state.reason, state.message])),
        ending=Ending.KILLED_BY_SYSTEM if state.phase.startswith("Terminat") else None,
        # Volcano counts a restart first, and fails the job once the count reaches the limit.
        restarts_left=max(0, (vcjob.spec.max_retry or 3) - vcjob.status.retry_count - 1),
    )
    return with_requests(job, [(task.template, task.replicas) for task in vcjob.spec.tasks])


class VolcanoWorkload:
    def __init__(self, query: Query, document: Document, pods: list[Pod] | Gap, now: datetime):
        self._document = document
        self.vcjob = parsed(VolcanoJob, document, query)
        self._pods_gap = pods if isinstance(pods, Gap) else None
        listed = [] if isinstance(pods, Gap) else pods
        self.pods = [pod for pod in listed if belongs_to(pod, self.vcjob)]
        self.job = as_job(self.vcjob, self.pods, query.source, now)

    @classmethod
    async def find(cls, client: Client, reference: Reference, now: datetime) -> Self:
        query = Query(VOLCANO_JOBS, reference.namespace, reference.name)
        document = await client.api.get(query)
        if document is None:
            raise JobNotFound(say("error.no_vcjob", job=str(reference)))
        own_pods = Query(PODS, reference.namespace, labels=f"{JOB_LABEL}={reference.name}")
        return cls(query, document, await or_gap(client.each(own_pods, Pod)), now)

    async def survey(self, client: Client, everything: bool) -> Survey:
        client.gaps += filter(None, [self._pods_gap])
        installation = Installation(client, VOLCANO)
        engine, group = await both(installation.engine(), client.attempt(self._group(client)))
        placement, queue = await both(
            self._placement(installation, engine, group, everything),
            client.attempt(self._queue(client, engine)),
        )
        if queue and queue.is_open and self._is_admitted(group) is False:
            queue = queue._replace(reserved=await client.attempt(self._reserved(client)) or ())
        room_matters = everything or self._lacks_nodes() or placement is not None
        (nodes, room), events = await both(
            read_room(client, room_matters),
            read_events(client, [self.vcjob, *self.pods, *filter(None, [group])]),
        )
        templates = [self._template(task) for task in self.vcjob.spec.tasks]
        reader = MemberReader([*self.pods, *templates], nodes, events, self.job.seen_at)
        return Survey(
            gangs=(self._gang(reader),),
            engine=engine,
            room=room,
            queue=queue,
            is_admitted=self._is_admitted(group),
            events=scheduler_events(self.pods, events),
            placement=placement,
        )

    def _lacks_nodes(self) -> bool:
        """A job stays Running while a pod that it has lost waits to be replaced."""
        placed = sum(bool(pod.spec.node_name) for pod in self.pods)
        is_short = placed < sum(task.replicas for task in self.vcjob.spec.tasks)
        return self.job.phase is Phase.PENDING or (self.job.phase is Phase.RUNNING and is_short)

    def _is_admitted(self, group: PodGroup | None) -> bool | None:
        if self.pods:
            return True
        return None if group is None else group.status.phase != "Pending"

    async def _group(self, client: Client) -> PodGroup | None:
        groups = await client.each(Query(VOLCANO_GROUPS, self.job.user), PodGroup)
        return next((group for group in groups if belongs_to(group, self.vcjob)), None)

    async def _queue(self, client: Client, engine: Engine) -> GangQueue:
        query = Query(QUEUES, name=self.job.queue)
        queue = await client.get(query, Queue)
        if queue is None:
            return GangQueue(self.job.queue, None, False, True, {}, {}, query.source)
        release = release_of(engine.version)
        return GangQueue(
            name=self.job.queue,
            state=queue.status.state,
            is_open=queue.status.state == "Open",
            holds_created_members=release >= SCHEDULER_HEEDS_CLOSED_QUEUE_FROM if release else None,
            # Zero sets no limit on these two.
            ceiling={
                name: amount
                for name, amount in queue.spec.capability.items()
                if amount or name not in ("cpu", "memory")
            },
            allocated=queue.status.allocated,
            source=query.source,
        )

    async def _reserved(self, client: Client) -> tuple[Reservation, ...]:
        """A group in the phase Inqueue counts against its queue, though it has nothing yet."""
        query = Query(VOLCANO_GROUPS)
        return tuple(
            Reservation(
                f"{each.metadata.namespace}/{each.metadata.name}",
                each.spec.min_resources,
                query.source,
            )
            for each in await client.each(query, PodGroup)
            if each.status.phase == "Inqueue" and each.spec.queue == self.job.queue
        )

    def _template(self, task: Task) -> Pod:
        metadata = task.template.metadata
        labels = metadata.labels | {JOB_LABEL: self.job.name, TASK_LABEL: task.name}
        named = metadata.model_copy(update={"labels": labels, "name": task.name})
        return task.template.model_copy(update={"metadata": named})

    def _gang(self, reader: MemberReader) -> Gang:
        spec = self.vcjob.spec
        members: list[Member] = []
        for pod in self.pods:
            marks = pod.metadata.annotations | pod.metadata.labels
            members.append(reader.member(pod, marks.get(TASK_LABEL, "")))
        minimums = {}
        for task in spec.tasks:
            planned = reader.member(self._template(task), task.name)._replace(
                phase=PodPhase.PLANNED
            )
            members += [planned] * (task.replicas - sum(each.task == task.name for each in members))
            minimums[task.name] = (
                task.replicas if task.min_available is None else task.min_available
            )
        minimum = spec.min_available or sum(minimums.values())
        return Gang(
            self.job.name,
            self.job.source,
            minimum,
            tuple(members),
            is_seen=self._pods_gap is None,
            # Volcano heeds the tasks' own minimums only if the job's covers them all.
            task_minimums=minimums if sum(minimums.values()) <= minimum else {},
        )

    async def _placement(
        self, installation: Installation, engine: Engine, group: PodGroup | None, everything: bool
    ) -> Placement | None:
        # The scheduler reads the PodGroup, which copied the job's annotations when it was made.
        on_job = topology.read_groups(self.vcjob.metadata.annotations)
        on_group = topology.read_groups(group.metadata.annotations) if group else on_job
        groups = on_job or on_group
        if not groups and not everything:
            return None
        plugins, (log, log_source) = await both(installation.plugins(), installation.log())
        if not groups:
            return None
        group_name = f"{self.job.user}/{group.metadata.name if group else ''}"
        logged = topology.logged_error(log, log_source, group_name)
        source = self.job.source
        defects = topology.defects(
            topology.Setting(
                self.vcjob, source, groups, groups == on_group, engine, plugins, logged
            )
        )
        written = [
            f"{key.removeprefix(topology.PREFIX)}: {';'.join(map(','.join, each))}"
            for key, each in groups.items()
        ]
        tasks = [task.name for task in self.vcjob.spec.tasks]
        variants = [each.variant for each in defects]
        return Placement(
            rules=topology.rules_of(topology.as_meant(groups, tasks)),
            asked=say("topology.asked", written=written, tasks=tasks[:8]),
            source=source,
            defects=defects,
            is_known_to_work=bool(plugins and release_of(engine.version)),
            logged_error=logged,
            manifest=corrected_manifest(self._document, groups, variants),
        )
