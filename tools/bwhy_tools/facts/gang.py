"""What is known of jobs made of pods that start together, free of any scheduler's wording."""

from collections.abc import Mapping
from datetime import datetime
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Text

# By resource name: cores, bytes or pieces.
Amounts = Mapping[str, float]
# One or two rounds of gangs releasing each other are normal.
ROUNDS_OF_A_LOOP = 3


class PodPhase(Enum):
    PLANNED = auto()  # known from a template only
    UNPLACED = auto()
    STARTING = auto()
    RUNNING = auto()
    SUCCEEDED = auto()
    FAILED = auto()


class FaultKind(Enum):
    CANNOT_START = auto()
    CRASH = auto()
    OUT_OF_MEMORY = auto()
    EVICTED = auto()


class Fault(NamedTuple):
    kind: FaultKind
    reason: str
    message: str = ""
    exit_code: int | None = None
    restarts: int = 0
    memory_limit: float | None = None

    @property
    def is_a_kill(self) -> bool:
        """It ended on SIGKILL or SIGTERM, and not for lack of memory."""
        return self.kind is FaultKind.CRASH and self.exit_code in (137, 143)


class Member(NamedTuple):
    name: str
    task: str
    phase: PodPhase
    requests: Amounts
    node: str | None = None
    fault: Fault | None = None
    allowed_nodes: frozenset[str] | None = None  # None: not worked out
    # It shares no node with a member that has a tag which it avoids.
    tags: frozenset[str] = frozenset()
    avoids: frozenset[str] = frozenset()
    has_other_demands: bool = False  # such as volumes or ports, which a fit leaves out
    awaited_scheduler: str | None = None  # the one that it names, if none has looked at it yet


class Gang(NamedTuple):
    name: str
    source: str
    minimum: int | None  # None: its definition is missing or unreadable
    members: tuple[Member, ...] = ()
    is_seen: bool = True  # False: its members or its definition could not be read
    declared_total: int | None = None
    is_strict: bool = True  # one member's failure releases all that wait
    task_minimums: Mapping[str, int] = MappingProxyType({})
    gathers_once: bool = False  # once it has started, later members wait for no others

    def at(self, *phases: PodPhase) -> list[Member]:
        return [member for member in self.members if member.phase in phases]

    @property
    def created(self) -> int:
        return len(self.members) - len(self.at(PodPhase.PLANNED))


class Node(NamedTuple):
    name: str
    allocatable: Amounts
    is_ready: bool
    is_open: bool


class Room(NamedTuple):
    nodes: Mapping[str, Node]
    used: Mapping[str, Amounts] | None  # by node. None: the other jobs were not read
    source: str
    standing: Mapping[str, Amounts] = MappingProxyType({})  # what services use, which never end
    schedulers: frozenset[str] = frozenset()  # names under which members have been placed


class Reservation(NamedTuple):
    """What a queue keeps for a gang that it has admitted, and that has not started."""

    gang: str
    amounts: Amounts
    source: str


class GangQueue(NamedTuple):
    name: str
    state: str | None  # None: there is no such queue
    is_open: bool
    holds_created_members: bool | None  # whether closing it stops members that exist already
    ceiling: Amounts
    allocated: Amounts
    source: str
    kind: str = "queue"  # or "quota", or "guarantee": the part of a quota that is never lent
    reserved: tuple[Reservation, ...] = ()


class EventReason(Enum):
    NO_NODE = auto()
    CLUSTER_FULL = auto()
    QUOTA = auto()
    QUEUE_CLOSED = auto()
    NOT_CREATED = auto()
    TOO_FEW = auto()
    NODES_COMING = auto()
    NO_NODES_COMING = auto()
    STALE_CYCLE = auto()  # turned away only because its gang failed earlier in this cycle
    RELEASED_BY_STALE_CYCLE = auto()  # it had a node, and lost it to another gang's stale cycle


class SchedulerEvent(NamedTuple):
    """Something that the scheduler has said, which may be long out of date."""

    kind: EventReason
    text: str
    source: str
    subject: str
    times: int = 1
    first_at: datetime | None = None
    last_at: datetime | None = None  # None: it is the subject's latest, of unknown age
    blamed_gang: str | None = None
    is_refusal: bool = False  # a member could not even be created


class CycleTrace(NamedTuple):
    """A gang's schedule cycle in the scheduler's log, since it was last valid for a whole round."""

    first: int
    last: int
    releases: int
    source: str

    @property
    def runs_away(self) -> bool:
        climbs = self.last - self.first >= ROUNDS_OF_A_LOOP - 1
        return climbs and self.releases >= ROUNDS_OF_A_LOOP


class Engine(NamedTuple):
    """The scheduler program."""

    name: str
    version: str | None
    is_running: bool | None
    source: str
    answers_to: str = ""  # the name that members usually give for it
    on_livelock: Text | None = None  # what is known of this version


class AffinityRule(NamedTuple):
    """Tasks to keep on one node, or apart. A single task means its own replicas."""

    together: bool
    tasks: tuple[str, ...]


class Defect(NamedTuple):
    """A reason why placement rules have no effect."""

    variant: str
    why: Text
    source: str
    is_certain: bool = True


class Placement(NamedTuple):
    rules: tuple[AffinityRule, ...]
    asked: Text
    source: str
    defects: tuple[Defect, ...] = ()
    is_known_to_work: bool = False  # version and configuration were both seen
    logged_error: SchedulerEvent | None = None
    manifest: str | None = None  # the job again, in a form that works on this cluster


class Survey(NamedTuple):
    gangs: tuple[Gang, ...]  # the job's own, then those that must start with it
    engine: Engine
    room: Room | None = None
    queue: GangQueue | None = None
    is_admitted: bool | None = True  # False: its queue has not let it in, so it has no members
    events: tuple[SchedulerEvent, ...] = ()
    cycles: Mapping[str, CycleTrace] = MappingProxyType({})
    placement: Placement | None = None
    gaps: tuple[Gap, ...] = ()

    def latest(self, *kinds: EventReason) -> SchedulerEvent | None:
        found = [each for each in self.events if each.kind in kinds]
        dated = [each for each in found if each.last_at]
        return max(dated, key=_time_of) if dated else next(iter(found), None)


def _time_of(event: SchedulerEvent) -> float:
    return event.last_at.timestamp() if event.last_at else 0


def amount_text(resource: str, amount: float) -> str:
    is_bytes = resource.endswith(("memory", "storage")) or resource.startswith("hugepages")
    # Some device plugins count memory in units of their own.
    if not is_bytes or amount < 2**20:
        return f"{round(amount, 3):.10g}"
    return f"{amount / 2**30:.4g}Gi" if 2**30 <= amount < 2**43 else f"{amount / 2**20:.0f}Mi"
