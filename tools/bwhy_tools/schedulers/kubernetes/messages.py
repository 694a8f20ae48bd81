"""What the schedulers say in events and pod conditions.

0/3 nodes are available: 3 Insufficient cpu. Gang "ns/b" gets rejected due to pod is ...
0/3 nodes are available: 3 gang scheduleCycle not valid, gangName: ns/b, podName: ns/b-0.
Gang "ns/b" gets rejected due to member Pod "b-0" is unschedulable with reason "<either>"
all nodes are unavailable: 3 node(s) resource fit failed.
pod triggered scale-up: [{pool-a 3->4 (max: 10)}]
"""

import re
from collections.abc import Sequence
from datetime import datetime

from bwhy_tools.facts.gang import EventReason, SchedulerEvent
from bwhy_tools.schedulers.kubernetes.objects import Event, Object, Pod

_STALE_CYCLE = "scheduleCycle not valid|schedule cycle too large"
_RELEASED = re.compile(
    rf'Gang \\?"([^"\\]+)\\?" gets rejected due to member Pod.{{0,1000}}(?:{_STALE_CYCLE})'
)
# The first that matches counts.
_MEANINGS = {
    EventReason.QUEUE_CLOSED: "queue with state `Open`|is not (?:in )?open state",
    EventReason.QUOTA: (
        "quota insufficient|exceeded quota|Insufficient (?:non-preemptible )?quotas|failed quota"
    ),
    EventReason.NO_NODES_COMING: "didn't trigger scale-up",
    # The cluster autoscaler, and Karpenter.
    EventReason.NODES_COMING: "triggered scale-up|^Pod should schedule on",
    EventReason.CLUSTER_FULL: "cluster is overused",
    EventReason.NOT_CREATED: "failed to create pod|^Error creating",
    EventReason.TOO_FEW: "not collect enough|gang has not init|memberGangs",
    EventReason.STALE_CYCLE: _STALE_CYCLE,
    EventReason.NO_NODE: "nodes are (?:un)?available|no nodes available",
}
# A PodGroup is named for its job and that job's UID.
_UID_SUFFIX = re.compile(r"-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
# Volcano prints a refusal as a Go struct, and Koordinator wraps another member's.
_INNER_MESSAGE = re.compile(r'(?:Message:|with reason )"((?:[^"\\]|\\.)*)"')


def last_time(event: Event) -> datetime | None:
    latest = event.series.last_observed_time if event.series else None
    return latest or event.last_timestamp or event.event_time or event.metadata.creation_timestamp


def read_message(message: str, subject: str, source: str) -> SchedulerEvent | None:
    if released := _RELEASED.search(message):
        kind = EventReason.RELEASED_BY_STALE_CYCLE
        return SchedulerEvent(kind, message, source, subject, blamed_gang=released[1])
    for kind, pattern in _MEANINGS.items():
        if re.search(pattern, message):
            inner = _INNER_MESSAGE.search(message)
            text = inner[1].replace('\\"', '"') if inner else message
            text = re.split(r"(?<=\.) (?:Gang \"|preemption:)", text)[0]
            is_refusal = bool(re.search(_MEANINGS[EventReason.NOT_CREATED], message))
            return SchedulerEvent(kind, text, source, subject, is_refusal=is_refusal)
    return None


def events_about(objects: Sequence[Object], events: Sequence[Event]) -> list[Event]:
    """Going by name would take in the events of an earlier job with the same name."""
    uids = {each.metadata.uid for each in objects}
    return [event for event in events if event.involved_object.uid in uids]


def scheduler_events(pods: Sequence[Pod], events: Sequence[Event]) -> tuple[SchedulerEvent, ...]:
    """What was said of a pod before it got its node no longer holds."""
    placed = {pod.metadata.uid for pod in pods if pod.spec.node_name}
    found = []
    for event in events:
        source = f"list events -n {event.metadata.namespace}"
        subject = _UID_SUFFIX.sub("", event.involved_object.name)
        said = read_message(event.message, subject, source)
        if said and event.involved_object.uid not in placed:
            times = event.series.count if event.series else event.count or 1
            first = event.first_timestamp or event.event_time
            found.append(said._replace(times=times, first_at=first, last_at=last_time(event)))
    for pod in pods:
        source = f"list pods -n {pod.metadata.namespace}"
        for condition in pod.status.conditions:
            is_refusal = condition.type == "PodScheduled" and not pod.spec.node_name
            if is_refusal and (said := read_message(condition.message, pod.metadata.name, source)):
                found.append(said)
    return tuple(found)
