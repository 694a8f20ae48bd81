"""Nodes: what they have, what is taken, and which of them a pod may use."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bwhy_tools.facts import gang
from bwhy_tools.facts.host import Host
from bwhy_tools.schedulers.kubernetes.client import PODS, Client
from bwhy_tools.schedulers.kubernetes.objects import (
    Container,
    Demands,
    Expression,
    Node,
    PlacedPod,
    PodSpec,
    Selector,
    Taint,
)
from bwhy_tools.site.api import Query

PLACED_PODS = Query(PODS, fields="spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed")
# A static pod is owned by its Node.
_SERVICE_OWNERS = ("DaemonSet", "Node", "ReplicaSet", "StatefulSet")


class Usage(NamedTuple):
    by_all: Mapping[str, gang.Amounts]  # by node
    by_services: Mapping[str, gang.Amounts]
    schedulers: frozenset[str]  # the names that placed pods were submitted to


def _asked(container: Container) -> Counter[str]:
    # In a template, a limit with no request stands for both.
    return Counter(container.resources.limits | container.resources.requests)


def requests_of(spec: Demands) -> dict[str, float]:
    """Init containers run one by one, but those that restart stay on beside the rest."""
    sidecars: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers:
        peak |= sidecars + _asked(container)
        if container.restart_policy == "Always":
            sidecars += _asked(container)
    running = sum(map(_asked, spec.containers), sidecars)
    # A request of the whole pod overrules its containers', and its limit stands in for both.
    asked = spec.resources.limits | dict(running | peak) | spec.resources.requests
    return {**(Counter(asked) + Counter(spec.overhead)), "pods": 1}


async def read_usage(client: Client) -> Usage:
    def share(pod: PlacedPod) -> tuple[str, dict[str, float], bool, str]:
        is_service = any(each.kind in _SERVICE_OWNERS for each in pod.metadata.owner_references)
        return pod.spec.node_name, requests_of(pod.spec), is_service, pod.spec.scheduler_name

    used: dict[str, Counter[str]] = defaultdict(Counter)
    standing: dict[str, Counter[str]] = defaultdict(Counter)
    shares = await client.reduced(PLACED_PODS, PlacedPod, share)
    for node, requests, is_service, _ in shares:
        used[node].update(requests)
        if is_service:
            standing[node].update(requests)
    return Usage(dict(used), dict(standing), frozenset(each[-1] for each in shares))


def as_node(node: Node) -> gang.Node:
    ready = [each.status for each in node.status.conditions if each.type == "Ready"]
    is_ready = ready in ([], ["True"])
    is_open = is_ready and not node.spec.unschedulable
    return gang.Node(node.metadata.name, node.status.allocatable, is_ready, is_open)


def as_host(node: Node) -> Host:
    facts = as_node(node)
    status = "Ready" if facts.is_ready else "NotReady"
    memory = facts.allocatable.get("memory")
    return Host(
        name=facts.name,
        status=f"{status},SchedulingDisabled" if node.spec.unschedulable else status,
        reachable=facts.is_ready,
        accepts_jobs=facts.is_open,
        cores=round(facts.allocatable.get("cpu", 0)) or None,
        total_mem_mb=memory and memory / 2**20,
    )


def allowed_nodes(spec: PodSpec, nodes: Sequence[Node]) -> frozenset[str]:
    return frozenset(node.metadata.name for node in nodes if _allows(spec, node))


def _allows(spec: PodSpec, node: Node) -> bool:
    labels = node.metadata.labels
    terms = spec.affinity.node_affinity.required.node_selector_terms if spec.affinity else ()
    barriers = [taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule"]
    return (
        as_node(node).is_open
        and spec.node_selector.items() <= labels.items()
        and (not terms or any(selects(term, labels, node.metadata.name) for term in terms))
        and all(any(_tolerates(each, taint) for each in spec.tolerations) for taint in barriers)
    )


def _tolerates(toleration: Taint, taint: Taint) -> bool:
    return (
        toleration.key in ("", taint.key)
        and toleration.effect in ("", taint.effect)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )


def selects(selector: Selector, labels: Mapping[str, str], name: str = "") -> bool:
    return (
        selector.match_labels.items() <= labels.items()
        and all(_holds(each, labels.get(each.key)) for each in selector.match_expressions)
        and all(_holds(each, name) for each in selector.match_fields)
    )


def _holds(expression: Expression, value: str | None) -> bool:
    match expression.operator, expression.values:
        case "In", values:
            return value in values
        case "NotIn", values:
            return value not in values
        case "Gt" | "Lt" as operator, [bound] if value and value.isdecimal() and bound.isdecimal():
            return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)
        case "DoesNotExist", _:
            return value is None
        case operator, _:
            return operator == "Exists" and value is not None
