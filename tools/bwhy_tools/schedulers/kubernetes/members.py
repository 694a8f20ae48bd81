"""Pods as the members of a gang."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bwhy_tools.facts.gang import Fault, FaultKind, Member, PodPhase
from bwhy_tools.schedulers.kubernetes.messages import last_time
from bwhy_tools.schedulers.kubernetes.nodes import allowed_nodes, requests_of, selects
from bwhy_tools.schedulers.kubernetes.objects import (
    ContainerStatus,
    Event,
    Node,
    Pod,
    PodSpec,
    Selector,
)

HOSTNAME = "kubernetes.io/hostname"
_STAGES = {"Running": PodPhase.RUNNING, "Succeeded": PodPhase.SUCCEEDED, "Failed": PodPhase.FAILED}
_ORDINARY_WAITS = ("", "ContainerCreating", "PodInitializing")
_SET_UP_FAILURES = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
# A first attempt to mount a volume often fails, and a running container may be between crashes.
_SETTLING = timedelta(minutes=2)
_CRASH_LOOP_RESTARTS = 3


def stage_of(pod: Pod) -> PodPhase:
    return _STAGES.get(
        pod.status.phase, PodPhase.STARTING if pod.spec.node_name else PodPhase.UNPLACED
    )


class MemberReader:
    """Reads the pods of one group, which may have to keep away from each other."""

    def __init__(
        self,
        pods: Sequence[Pod],
        nodes: Sequence[Node] | None,
        events: Sequence[Event],
        now: datetime,
    ):
        self._nodes = nodes
        self._now = now
        self._avoided = {repr(each): each for pod in pods for each in _kept_away_from(pod.spec)}
        self._allowed: dict[str, frozenset[str]] = {}
        failures = [event for event in events if event.reason in _SET_UP_FAILURES]
        self._set_up_failures = {event.involved_object.name: event for event in failures}

    def member(self, pod: Pod, task: str) -> Member:
        spec, labels = pod.spec, pod.metadata.labels
        return Member(
            name=pod.metadata.name,
            task=task,
            phase=stage_of(pod),
            requests=requests_of(spec),
            node=spec.node_name or None,
            fault=self._fault(pod),
            allowed_nodes=self._allowed_nodes(spec),
            tags=frozenset(tag for tag, each in self._avoided.items() if selects(each, labels)),
            avoids=frozenset(map(repr, _kept_away_from(spec))),
            has_other_demands=_has_other_demands(spec),
            awaited_scheduler=None if _was_looked_at(pod) else spec.scheduler_name or None,
        )

    def _allowed_nodes(self, spec: PodSpec) -> frozenset[str] | None:
        if self._nodes is None:
            return None
        wishes = repr((spec.node_selector, spec.affinity, spec.tolerations))
        if wishes not in self._allowed:
            self._allowed[wishes] = allowed_nodes(spec, self._nodes)
        return self._allowed[wishes]

    def _fault(self, pod: Pod) -> Fault | None:
        status = pod.status
        if status.phase == "Succeeded":
            return None
        if status.phase == "Failed" and status.reason:
            return Fault(FaultKind.EVICTED, status.reason, status.message)
        if container := failing_container(pod, self._now):
            fault = _container_fault(pod, container)
            # Deleting a pod kills its containers.
            was_stopped = pod.metadata.deletion_timestamp and fault.is_a_kill
            return None if was_stopped else fault
        event = self._set_up_failures.get(pod.metadata.name)
        if event is None or stage_of(pod) is not PodPhase.STARTING:
            return None
        first, last = event.first_timestamp or event.event_time, last_time(event)
        is_lasting = first and last and self._now - first > _SETTLING
        if is_lasting and last and self._now - last < 5 * _SETTLING:
            return Fault(FaultKind.CANNOT_START, event.reason, event.message)
        return None


def failing_container(pod: Pod, now: datetime) -> ContainerStatus | None:
    for status in pod.status.init_container_statuses + pod.status.container_statuses:
        waiting, ended = status.state.waiting, status.state.terminated
        if (waiting and waiting.reason not in _ORDINARY_WAITS) or (ended and ended.exit_code):
            return status
        before = status.last_state.terminated
        if not ended and before and before.exit_code and before.finished_at:
            is_recent = now - before.finished_at < _SETTLING
            if is_recent and status.restart_count >= _CRASH_LOOP_RESTARTS:
                return status
    return None


def _container_fault(pod: Pod, status: ContainerStatus) -> Fault:
    waiting = status.state.waiting
    ended = status.state.terminated or status.last_state.terminated
    if waiting and (waiting.reason != "CrashLoopBackOff" or ended is None):
        kind = FaultKind.CRASH if waiting.reason == "CrashLoopBackOff" else FaultKind.CANNOT_START
        return Fault(kind, waiting.reason, waiting.message, restarts=status.restart_count)
    assert ended is not None
    kinds = {
        "OOMKilled": FaultKind.OUT_OF_MEMORY,
        "StartError": FaultKind.CANNOT_START,
        "ContainerCannotRun": FaultKind.CANNOT_START,
    }
    containers = pod.spec.init_containers + pod.spec.containers
    limits = next((each.resources.limits for each in containers if each.name == status.name), {})
    return Fault(
        kinds.get(ended.reason, FaultKind.CRASH),
        f"{waiting.reason}, {ended.reason}" if waiting else ended.reason,
        ended.message,
        ended.exit_code,
        status.restart_count,
        limits.get("memory"),
    )


def _kept_away_from(spec: PodSpec) -> list[Selector]:
    terms = spec.affinity.pod_anti_affinity.required if spec.affinity else ()
    return [
        term.label_selector
        for term in terms
        if term.label_selector and term.topology_key == HOSTNAME
    ]


def _was_looked_at(pod: Pod) -> bool:
    conditions = pod.status.conditions
    return bool(pod.spec.node_name) or any(each.type == "PodScheduled" for each in conditions)


def _has_other_demands(spec: PodSpec) -> bool:
    affinity = spec.affinity
    return bool(
        (affinity and (affinity.pod_affinity.required or affinity.pod_anti_affinity.required))
        or spec.topology_spread_constraints
        or spec.scheduling_gates
        or spec.resource_claims
        or any(volume.persistent_volume_claim for volume in spec.volumes)
        or any(port.host_port for container in spec.containers for port in container.ports)
    )
