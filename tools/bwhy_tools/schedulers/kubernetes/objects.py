"""The fields of Kubernetes objects that a diagnosis reads."""

import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

_QUANTITY = re.compile(r"([+-]?[\d.]+(?:[eE][+-]?\d{1,2})?)([numkKMGTPE]?)(i?)")
_POWERS = {"n": -3, "u": -2, "m": -1, "": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}


# lightkube can do this too, but a replay must work without that extra.
@lru_cache(maxsize=4096)
def quantity(text: str) -> float:
    match = _QUANTITY.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not a quantity")
    return float(match[1]) * (1024.0 if match[3] else 1000.0) ** _POWERS[match[2]]


Quantities = dict[str, Annotated[float, BeforeValidator(lambda value: quantity(str(value)))]]
Count = Annotated[int, Field(ge=0, le=1_000_000)]
Time = AwareDatetime | None


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)


class Reference(Part):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Metadata(Part):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[Reference, ...] = ()
    creation_timestamp: Time = None
    deletion_timestamp: Time = None


class Object(Part):
    metadata: Metadata = Metadata()


class Condition(Part):
    type: str = ""
    status: str = ""
    message: str = ""
    last_transition_time: Time = None


class Resources(Part):
    requests: Quantities = Field(default_factory=dict)
    limits: Quantities = Field(default_factory=dict)


class Port(Part):
    host_port: int = 0


class Container(Part):
    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class Expression(Part):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Selector(Part):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeTerms(Part):
    node_selector_terms: tuple[Selector, ...] = ()


class NodeAffinity(Part):
    required: NodeTerms = Field(NodeTerms(), alias=_REQUIRED)


class PodTerm(Part):
    label_selector: Selector | None = None
    topology_key: str = ""


class PodAffinity(Part):
    required: tuple[PodTerm, ...] = Field((), alias=_REQUIRED)


class Affinity(Part):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class Taint(Part):
    """A taint, or a toleration."""

    key: str = ""
    value: str = ""
    effect: str = ""
    operator: str = "Equal"


class Volume(Part):
    config_map: Reference | None = None
    persistent_volume_claim: Any = None


class Demands(Part):
    """As much of a pod's spec as its share of a node depends on."""

    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    overhead: Quantities = Field(default_factory=dict)
    resources: Resources = Resources()  # of the pod as a whole
    scheduler_name: str = ""


class Ownership(Part):
    owner_references: tuple[Reference, ...] = ()


class PlacedPod(Part):
    metadata: Ownership = Ownership()
    spec: Demands


class PodSpec(Demands):
    node_selector: dict[str, str] = Field(default_factory=dict)
    affinity: Affinity | None = None
    tolerations: tuple[Taint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    topology_spread_constraints: tuple[Any, ...] = ()
    scheduling_gates: tuple[Any, ...] = ()
    resource_claims: tuple[Any, ...] = ()


class StateDetail(Part):
    reason: str = ""
    message: str = ""
    exit_code: int = 0
    finished_at: Time = None


class ContainerState(Part):
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Part):
    name: str = ""
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class PodStatus(Part):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start_time: Time = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object):
    """A pod, or a template for one."""

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()


class NodeSpec(Part):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Part):
    allocatable: Quantities = Field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class Node(Object):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


class Series(Part):
    count: int = 1
    last_observed_time: Time = None


class Event(Object):
    involved_object: Reference
    type: str = ""
    reason: str = ""
    message: str = ""
    count: int | None = None
    first_timestamp: Time = None
    last_timestamp: Time = None
    event_time: Time = None
    series: Series | None = None


class DeploymentSpec(Part):
    template: Pod


class DeploymentStatus(Part):
    ready_replicas: int = 0


class Deployment(Object):
    spec: DeploymentSpec
    status: DeploymentStatus = DeploymentStatus()


class ConfigMap(Object):
    data: dict[str, str] = Field(default_factory=dict)
