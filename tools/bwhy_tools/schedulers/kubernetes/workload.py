"""What a Volcano job and a Koordinator gang have in common."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from bwhy_tools.base.concurrency import both, gather
from bwhy_tools.facts.gang import Room, Survey, amount_text
from bwhy_tools.facts.job import Job
from bwhy_tools.schedulers.kubernetes.client import EVENTS, NODES, Client
from bwhy_tools.schedulers.kubernetes.messages import events_about
from bwhy_tools.schedulers.kubernetes.nodes import PLACED_PODS, as_node, read_usage, requests_of
from bwhy_tools.schedulers.kubernetes.objects import Event, Node, Object, Pod
from bwhy_tools.site.api import Query


class Workload(Protocol):
    @property
    def job(self) -> Job: ...

    @property
    def pods(self) -> Sequence[Pod]: ...

    async def survey(self, client: Client, everything: bool) -> Survey: ...


class NodesAndRoom(NamedTuple):
    nodes: list[Node] | None
    room: Room | None


async def read_room(client: Client, with_usage: bool) -> NodesAndRoom:
    """Other jobs' pods are the one large list, so they are read only when room matters."""
    query = Query(NODES)
    reading = client.attempt(client.each(query, Node))
    if with_usage:
        nodes, usage = await both(reading, client.attempt(read_usage(client)))
    else:
        nodes, usage = await reading, None
    if nodes is None:
        return NodesAndRoom(None, None)
    by_name = {node.metadata.name: as_node(node) for node in nodes}
    room = Room(by_name, None, f"{query.source}; {PLACED_PODS.source}")
    if usage:
        room = room._replace(
            used=usage.by_all, standing=usage.by_services, schedulers=usage.schedulers
        )
    return NodesAndRoom(nodes, room)


async def read_events(client: Client, objects: Sequence[Object]) -> list[Event]:
    namespaces = sorted({each.metadata.namespace for each in objects})
    lists = await gather(
        client.attempt(client.each(Query(EVENTS, namespace), Event)) for namespace in namespaces
    )
    return events_about(objects, [event for events in lists for event in events or ()])


def hosts_of(pods: Iterable[Pod]) -> tuple[str, ...]:
    return tuple(sorted({pod.spec.node_name for pod in pods} - {""}))


def with_requests(job: Job, replicas: Iterable[tuple[Pod, int]]) -> Job:
    total: Counter[str] = Counter()
    for pod, count in replicas:
        total.update({name: amount * count for name, amount in requests_of(pod.spec).items()})
    pods = total.pop("pods", 0)
    text = " ".join(f"{name}={amount_text(name, total[name])}" for name in sorted(total))
    memory = total["memory"] / 2**20 or None
    return job._replace(slots=pods, pods=pods, resources=text or None, requested_mem_mb=memory)
