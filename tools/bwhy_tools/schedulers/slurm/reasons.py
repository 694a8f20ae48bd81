"""Slurm's words for why a job waits or has ended, put into kinds that any scheduler shares."""

import re
from functools import lru_cache

from bwhy_tools.base.patterns import any_of
from bwhy_tools.facts.job import (
    LIMIT_REASONS,
    Condition,
    Counted,
    Ending,
    PendingReason,
    ReasonKind,
)

# The first that matches decides.
_KINDS = (
    (ReasonKind.ENVIRONMENT_FAILED, any_of("env retrieval failed")),
    (
        ReasonKind.STAGING_FAILED,
        any_of(r"^BurstBufferOperation|^burst buffer(?!.{0,40}in progress)|burst buffer record"),
    ),
    (
        ReasonKind.LAUNCH_FAILED,
        any_of(r"failed,? requeued held|^JobHoldMaxRequeue|max requeue|launch ?failure"),
    ),
    (ReasonKind.HOLD, any_of(r"^JobHeld|^JobHold|\bheld\b|special exit")),
    (ReasonKind.BEGIN_TIME, any_of("^BeginTime")),
    (ReasonKind.DEPENDENCY_NEVER, any_of("^DependencyNeverSatisfied")),
    (ReasonKind.DEPENDENCY, any_of("^Dependency")),
    (ReasonKind.QUEUE_CLOSED, any_of("^Partition(?:Down|Inactive)")),
    (ReasonKind.QUEUE_RUN_LIMIT, any_of("^PartitionTimeLimit")),
    (
        ReasonKind.NOT_ALLOWED,
        any_of(
            r"^(?:QOS|Assoc)Max\w*Per(?:Job|Node)|^QOSMin|^MaxMemPerLimit|^PartitionConfig",
            r"^BadConstraints|^Invalid(?:Account|QOS)|NotAllowed$|not (?:in group )?permitted",
            r"^Reservation ?(?:Deleted|Invalid|\S+ is invalid|\S+ was deleted)",
            r"can't use this partition|^DeadLine",
        ),
    ),
    (ReasonKind.USER_LIMIT, any_of(r"^\w+PerUser|^AssocMax(?:Jobs|Submit)")),
    (ReasonKind.ARRAY_LIMIT, any_of("^JobArrayTaskLimit")),
    # Minutes that are used up do not come back, unlike those that running jobs may yet use.
    (ReasonKind.BUDGET, any_of(r"^(?:QOS|Assoc)Grp(?:Wall|\w*(?<!Run)Minutes)")),
    (ReasonKind.QUOTA, any_of(r"^(?:QOS|Assoc)|^\w+PerAccount|^AccountingPolicy")),
    # The whole cluster has only so many of these.
    (ReasonKind.QUOTA, any_of("^(?:BurstBufferResources|MaxPoweredUp|MpiPorts|NvidiaImex)")),
    (ReasonKind.LICENSE, any_of("^Licenses")),
    (ReasonKind.MAINTENANCE, any_of("Reserved for maintenance")),
    (ReasonKind.PRIORITY, any_of("^Priority|May be reserved")),
    (ReasonKind.HOST_DOWN_OR_TAKEN, any_of("^ReqNodeNotAvail|^Nodes required for job|^NodeDown")),
    (ReasonKind.CAPACITY, any_of("^Resources")),
    (ReasonKind.REQUIREMENT, any_of("^PartitionNodeLimit|^Constraints")),
    (ReasonKind.BOOKING, any_of("^Reservation$")),
    (ReasonKind.PREPARING, any_of("^(?:Prolog|BurstBufferStageIn|FedJobLock)")),
    # A requeued job keeps the reason for its last end until it is looked at again.
    (
        ReasonKind.NEW,
        any_of(
            "^(?:Cleaning|SchedDefer|NonZeroExitCode|RaisedSignal|TimeLimit|OutOf)",
            "^(?:SystemFailure|InactiveLimit)",
        ),
    ),
)
_FAILURES = (ReasonKind.ENVIRONMENT_FAILED, ReasonKind.STAGING_FAILED, ReasonKind.LAUNCH_FAILED)
# The word after a limit's holder and its Grp, Max or Min, as in QOSMaxGRESPerUser.
_COUNTED = {
    "job": Counted.JOBS,
    "submit": Counted.JOBS,
    "cpu": Counted.SLOTS,
    "node": Counted.HOSTS,
    "mem": Counted.MEMORY,
    "gres": Counted.DEVICES,
    "license": Counted.LICENSES,
    "wall": Counted.RUN_TIME,
    "time": Counted.RUN_TIME,
    "billing": Counted.BILLING,
    "energy": Counted.ENERGY,
    "bb": Counted.BURST_BUFFER,
    "burstbuffer": Counted.BURST_BUFFER,
    "poweredup": Counted.POWERED_HOSTS,
    "mpiports": Counted.MPI_PORTS,
    "nvidiaimex": Counted.GPU_CHANNELS,
}
_COUNTS = re.compile(rf"(?:QOS|Association|Assoc)?(?:Grp|Max|Min)?({'|'.join(_COUNTED)})", re.I)
_ADMINS_HOLD = any_of(
    "JobHeldAdmin|^JobHoldMaxRequeue|^launch failure limit|^BurstBufferOperation|^burst.buffer"
)
_ENDINGS = {
    "TIMEOUT": Ending.RUN_LIMIT,
    "OUT_OF_MEMORY": Ending.MEMORY_LIMIT,
    "CANCELLED": Ending.KILLED,
    "NODE_FAIL": Ending.KILLED_BY_SYSTEM,
    "BOOT_FAIL": Ending.KILLED_BY_SYSTEM,
    "PREEMPTED": Ending.KILLED_BY_SYSTEM,
    "DEADLINE": Ending.KILLED_BY_SYSTEM,
}
# Slurm's own code for output that cannot be opened reads as the signal 53.
_COULD_NOT_OPEN_OUTPUT = 53
# afterok:7(unfulfilled), afterany:7_*(unfulfilled), after:7_2+10(failed)
_CONDITION = re.compile(r"after(\w{0,20}):([0-9]+(?:_[0-9]+)?)")
_WANTED = {"": "started", "ok": "done", "notok": "failed"}


@lru_cache(maxsize=1024)
def read_pending_reasons(reason: str, licenses: tuple[str, ...]) -> tuple[PendingReason, ...]:
    """Slurm gives one reason, and does not say which of the job's licenses it means."""
    # Some versions and commands put underscores for the blanks.
    wording = reason.replace("_", " ")
    kind = next((kind for kind, words in _KINDS if words.search(wording)), ReasonKind.UNKNOWN)
    if kind is ReasonKind.LICENSE and licenses:
        return tuple(PendingReason(kind, reason, resource=name) for name in licenses)
    found = PendingReason(
        kind, reason, may_exceed_alone=kind in LIMIT_REASONS and "Job" not in reason
    )
    # After each failure but this one, Slurm puts the job on hold.
    if kind in _FAILURES and reason != "JobLaunchFailure":
        return found, PendingReason(ReasonKind.HOLD, reason)
    counts = _COUNTS.match(reason)
    if counts and kind in (*LIMIT_REASONS, ReasonKind.BUDGET, ReasonKind.NOT_ALLOWED):
        counts_time = bool(re.search("Minutes|RunMins", reason))
        found = found._replace(counted=_COUNTED[counts[1].lower()], counts_time=counts_time)
    return (found,)


def is_admins_hold(reasons: tuple[str, ...]) -> bool:
    return any(_ADMINS_HOLD.search(reason) for reason in reasons)


def read_ending(state: str, reason: str | None, signal: int) -> Ending | None:
    if state == "CANCELLED" and reason == "DependencyNeverSatisfied":
        return Ending.KILLED_BY_SYSTEM
    if state == "FAILED" and signal == _COULD_NOT_OPEN_OUTPUT:
        return Ending.COULD_NOT_WRITE
    return _ENDINGS.get(state)


def read_conditions(dependency: str, index: str | None, name: str = "") -> tuple[Condition, ...]:
    """`index` is the job's own in its array, and `name` its own, which `singleton` means."""
    is_required = "?" not in dependency
    conditions = [Condition(name, "ended", is_required, True)] if "singleton" in dependency else []
    whole_arrays = set(re.findall(r"\b([0-9]+)_\*", dependency))
    for kind, job_id in _CONDITION.findall(dependency):
        if kind == "corr" and index is not None:
            conditions.append(Condition(f"{job_id.partition('_')[0]}_{index}", "done", is_required))
        elif kind == "notok" and job_id in whole_arrays:
            # One failed element is enough, so no single one must fail.
            conditions.append(Condition(job_id, "failed", is_required=False))
        else:
            conditions.append(Condition(job_id, _WANTED.get(kind, "ended"), is_required))
    return tuple(conditions)


def read_licenses(text: str) -> dict[str, float]:
    """Read `solver:2,ansys@db`. Of alternatives, as in `a|b`, each is listed."""
    found = re.findall(r"([^\s,;|:*=()]+)(?:\([^()]*\))?(?:[:*=]([0-9]{1,9}))?", text)
    return {name: float(seats or 1) for name, seats in found}
