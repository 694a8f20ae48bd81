"""The fields of Volcano's and Koordinator's objects that a diagnosis reads."""

from pydantic import Field

from bwhy_tools.schedulers.kubernetes.objects import (
    Condition,
    Count,
    Object,
    Part,
    Pod,
    Quantities,
    Time,
)


class Task(Part):
    name: str = ""
    replicas: Count = 0
    min_available: Count | None = None
    template: Pod = Pod()


class VolcanoJobSpec(Part):
    queue: str = "default"
    min_available: Count | None = None
    max_retry: int = 3
    tasks: tuple[Task, ...] = ()


class VolcanoJobState(Part):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    last_transition_time: Time = None


class VolcanoJobStatus(Part):
    state: VolcanoJobState = VolcanoJobState()
    conditions: tuple[Condition, ...] = ()
    retry_count: int = 0


class VolcanoJob(Object):
    spec: VolcanoJobSpec
    status: VolcanoJobStatus = VolcanoJobStatus()


class GroupSpec(Part):
    min_member: Count = 0
    min_resources: Quantities = Field(default_factory=dict)
    queue: str = "default"


class GroupStatus(Part):
    phase: str = "Pending"


class PodGroup(Object):
    """Of either project."""

    spec: GroupSpec = GroupSpec()
    status: GroupStatus = GroupStatus()


class QueueSpec(Part):
    capability: Quantities = Field(default_factory=dict)


class QueueStatus(Part):
    state: str = "Open"
    allocated: Quantities = Field(default_factory=dict)


class Queue(Object):
    spec: QueueSpec = QueueSpec()
    status: QueueStatus = QueueStatus()


class QuotaSpec(Part):
    min: Quantities = Field(default_factory=dict)
    max: Quantities = Field(default_factory=dict)


class QuotaStatus(Part):
    used: Quantities = Field(default_factory=dict)


class ElasticQuota(Object):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()
