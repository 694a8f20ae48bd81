"""A Koordinator gang, defined by its pods' annotations or by a PodGroup, and its siblings."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Self

from bwhy_tools.base.concurrency import both, gather, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, JobNotFound
from bwhy_tools.base.wording import say
from bwhy_tools.facts.gang import EventReason, Gang, PodPhase, Survey
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.schedulers.kubernetes import schedule_cycle
from bwhy_tools.schedulers.kubernetes.client import GANG_GROUPS, PODS, Client
from bwhy_tools.schedulers.kubernetes.custom_objects import PodGroup
from bwhy_tools.schedulers.kubernetes.elastic_quota import read_quota
from bwhy_tools.schedulers.kubernetes.installation import KOORDINATOR, Installation
from bwhy_tools.schedulers.kubernetes.job_ids import Reference
from bwhy_tools.schedulers.kubernetes.members import MemberReader, stage_of
from bwhy_tools.schedulers.kubernetes.messages import scheduler_events
from bwhy_tools.schedulers.kubernetes.objects import Pod
from bwhy_tools.schedulers.kubernetes.workload import (
    hosts_of,
    read_events,
    read_room,
    with_requests,
)
from bwhy_tools.site.api import Query

PREFIX = "gang.scheduling.koordinator.sh/"
GROUP_LABEL = "pod-group.scheduling.sigs.k8s.io"
MAX_NAMESPACES = 10


def gang_name(pod: Pod) -> str | None:
    labels, annotations = pod.metadata.labels, pod.metadata.annotations
    by_label = labels.get(GROUP_LABEL) or labels.get(f"{GROUP_LABEL}/name")
    return by_label or annotations.get(f"{PREFIX}name")


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else None


class Definition(NamedTuple):
    id: str  # namespace/name
    pods: Sequence[Pod] = ()
    group: PodGroup | None = None
    is_seen: bool = True

    @property
    def source(self) -> str:
        return Query(PODS, self.id.partition("/")[0]).source

    def setting(self, name: str) -> str | None:
        holders = [*filter(None, [self.group]), *self.pods]
        keys = [PREFIX + name, *([f"{GROUP_LABEL}/{name}"] if name == "match-policy" else ())]
        values = (each.metadata.annotations.get(key) for each in holders for key in keys)
        return next(filter(None, values), None)

    @property
    def minimum(self) -> int | None:
        if self.group:
            return self.group.spec.min_member
        labels = self.pods[0].metadata.labels if self.pods else {}
        return _number(labels.get(f"{GROUP_LABEL}/min-available") or self.setting("min-available"))

    @property
    def siblings(self) -> list[str]:
        try:
            named = json.loads(self.setting("groups") or "[]")
        except ValueError:
            return []
        names = map(str, named) if isinstance(named, list) else ()
        return [name for name in dict.fromkeys(names) if name != self.id]


def _without_replaced_pods(gang: Definition) -> Definition:
    """A controller that retries leaves the failed pods of its earlier attempts behind."""
    rest = [pod for pod in gang.pods if stage_of(pod) is not PodPhase.FAILED]
    size = max(gang.minimum or 0, _number(gang.setting("total-number")) or 0)
    newest = max(filter(None, (pod.metadata.creation_timestamp for pod in rest)), default=None)
    if newest is None or not 0 < size <= len(rest):
        return gang

    def is_replaced(pod: Pod) -> bool:
        ended = max(_end_times([pod]), default=pod.metadata.creation_timestamp)
        return stage_of(pod) is PodPhase.FAILED and ended is not None and ended <= newest

    return gang._replace(pods=[pod for pod in gang.pods if not is_replaced(pod)])


class Namespace(NamedTuple):
    """The gangs of one namespace, or of all."""

    gangs: Mapping[str, Definition]
    groups_gap: Gap | None

    @classmethod
    async def read(cls, client: Client, namespace: str | None) -> Self:
        # No selector can find an annotation, so every pod is listed and only members are kept.
        listed, groups = await both(
            client.reduced(
                Query(PODS, namespace), Pod, lambda pod: pod if gang_name(pod) else None
            ),
            or_gap(client.each_if_installed(Query(GANG_GROUPS, namespace), PodGroup)),
        )
        return cls.of([pod for pod in listed if pod], groups)

    @classmethod
    def of(cls, pods: Sequence[Pod], groups: list[PodGroup] | Gap) -> Self:
        members = defaultdict(list)
        for pod in pods:
            if name := gang_name(pod):
                members[f"{pod.metadata.namespace}/{name}"].append(pod)
        gap, found = (groups, []) if isinstance(groups, Gap) else (None, groups)
        by_id = {f"{each.metadata.namespace}/{each.metadata.name}": each for each in found}
        gangs = {}
        for name in sorted({*members, *by_id}):
            gang = _without_replaced_pods(Definition(name, members[name], by_id.get(name)))
            gangs[name] = gang._replace(is_seen=gang.minimum is not None or gap is None)
        return cls(gangs, gap)

    def gang(self, name: str) -> Definition:
        return self.gangs.get(name) or Definition(name, is_seen=self.groups_gap is None)


def _phase(pods: Sequence[Pod], minimum: int | None) -> tuple[str, Phase]:
    phases = [stage_of(pod) for pod in pods]
    if phases and set(phases) <= {PodPhase.SUCCEEDED, PodPhase.FAILED}:
        return ("Failed", Phase.FAILED) if PodPhase.FAILED in phases else ("Succeeded", Phase.DONE)
    waiting = phases.count(PodPhase.UNPLACED) + phases.count(PodPhase.STARTING)
    has_minimum = len(phases) - waiting >= (minimum or len(phases))
    if PodPhase.RUNNING in phases and (has_minimum or not waiting):
        return "Running", Phase.RUNNING
    return "Pending", Phase.PENDING


def _end_times(pods: Sequence[Pod]) -> Iterator[datetime]:
    for pod in pods:
        for status in pod.status.container_statuses:
            if status.state.terminated and status.state.terminated.finished_at:
                yield status.state.terminated.finished_at


def as_job(gang: Definition, now: datetime) -> Job:
    namespace, _, name = gang.id.partition("/")
    state, phase = _phase(gang.pods, gang.minimum)
    objects = [*gang.pods, *filter(None, [gang.group])]
    created = filter(None, (each.metadata.creation_timestamp for each in objects))
    starts = filter(None, (pod.status.start_time for pod in gang.pods))
    started = None if phase is Phase.PENDING else min(starts, default=None)
    ended = max(_end_times(gang.pods), default=None) if phase in FINISHED else None
    job = Job(
        id=f"gang/{gang.id}",
        user=namespace,
        state=state,
        phase=phase,
        queue="",
        source=gang.source,
        seen_at=now,
        name=name,
        hosts=hosts_of(gang.pods),
        submitted_at=min(created, default=None),
        started_at=started,
        ended_at=ended,
        run_seconds=max(0.0, ((ended or now) - started).total_seconds()) if started else None,
    )
    return with_requests(job, [(pod, 1) for pod in gang.pods])


class GangWorkload:
    def __init__(self, own: Definition, namespace: Namespace, now: datetime):
        self._own = own
        self._namespace = namespace
        self.pods = own.pods
        self.job = as_job(own, now)

    @classmethod
    async def find(cls, client: Client, reference: Reference, now: datetime) -> Self:
        namespace = await Namespace.read(client, reference.namespace)
        own = namespace.gangs.get(f"{reference.namespace}/{reference.name}")
        if own is None and namespace.groups_gap:
            raise CouldNotLook(namespace.groups_gap)
        if own is None:
            known = [f"gang/{name}" for name in namespace.gangs][:5] or say("unit.none")
            raise JobNotFound(say("error.no_gang", job=str(reference), known=known))
        return cls(own, namespace, now)

    async def survey(self, client: Client, everything: bool) -> Survey:
        client.gaps += filter(None, [self._namespace.groups_gap])
        installation = Installation(client, KOORDINATOR)
        engine, siblings = await both(installation.engine(), self._siblings(client))
        definitions = [self._own, *siblings]
        pods = [pod for definition in definitions for pod in definition.pods]
        is_waiting = everything or self.job.phase is Phase.PENDING
        (nodes, room), events = await both(read_room(client, is_waiting), read_events(client, pods))
        log, log_source = await installation.log() if is_waiting and siblings else ("", "")
        reader = MemberReader(pods, nodes, events, self.job.seen_at)
        gang_of_pod = {
            f"{pod.metadata.namespace}/{pod.metadata.name}": definition.id
            for definition in definitions
            for pod in definition.pods
        }
        said = scheduler_events(pods, events)
        # A member's own status is the scheduler's latest word, and has no time.
        was_refused = any(each.kind is EventReason.QUOTA and not each.last_at for each in said)
        quota = read_quota(client, self.pods if is_waiting else (), was_refused)
        return Survey(
            gangs=tuple(_as_gang(definition, reader) for definition in definitions),
            engine=engine._replace(on_livelock=schedule_cycle.about_version(engine.version)),
            room=room,
            queue=await client.attempt(quota),
            events=said,
            cycles=schedule_cycle.traces(log, log_source, gang_of_pod),
        )

    async def _siblings(self, client: Client) -> list[Definition]:
        names = self._own.siblings
        elsewhere = sorted(
            {name.partition("/")[0] for name in names if "/" in name} - {self.job.user}
        )
        asked = [name for name in elsewhere if name][:MAX_NAMESPACES]
        answers = await gather(client.attempt(Namespace.read(client, name)) for name in asked)
        namespaces = {self.job.user: self._namespace, **dict(zip(asked, answers, strict=True))}
        siblings = []
        for name in names:
            namespace = namespaces.get(name.partition("/")[0])
            # A name with no namespace matches no gang, for Koordinator as for us.
            siblings.append(
                namespace.gang(name) if namespace else Definition(name, is_seen="/" not in name)
            )
        return siblings


def _as_gang(definition: Definition, reader: MemberReader) -> Gang:
    return Gang(
        definition.id,
        definition.source,
        definition.minimum,
        tuple(reader.member(pod, definition.id) for pod in definition.pods),
        is_seen=definition.is_seen,
        declared_total=_number(definition.setting("total-number")),
        is_strict=definition.setting("mode") != "NonStrict",
        gathers_once=definition.setting("match-policy") in (None, "once-satisfied"),
    )
