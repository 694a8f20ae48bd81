"""Slurm's words for why a job waits or has ended, put into kinds that any scheduler shares."""

import re
from functools import lru_cache

from bwhy_tools.base.patterns import any_of
from bwhy_tools.facts.job import Condition, Ending, PendingReason, ReasonKind

# The first that matches decides.
_KINDS = (
    (ReasonKind.LAUNCH_FAILED, any_of(r"failed,? requeued held|^JobHoldMaxRequeue|max requeue")),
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
        ),
    ),
    (ReasonKind.USER_LIMIT, any_of(r"^\w+PerUser|^AssocMax(?:Jobs|Submit)")),
    (ReasonKind.ARRAY_LIMIT, any_of("^JobArrayTaskLimit")),
    # Minutes that are used up do not come back, unlike those that running jobs may yet use.
    (ReasonKind.BUDGET, any_of(r"^(?:QOS|Assoc)Grp(?:Wall|\w*(?<!Run)Minutes)")),
    (ReasonKind.QUOTA, any_of(r"^(?:QOS|Assoc)|^\w+PerAccount|^AccountingPolicy")),
    (ReasonKind.LICENSE, any_of("^Licenses")),
    (ReasonKind.MAINTENANCE, any_of("Reserved for maintenance")),
    (ReasonKind.PRIORITY, any_of("^Priority|May be reserved")),
    (ReasonKind.HOST_DOWN_OR_TAKEN, any_of("^ReqNodeNotAvail|^Nodes required for job|^NodeDown")),
    (ReasonKind.CAPACITY, any_of("^Resources")),
    (ReasonKind.REQUIREMENT, any_of("^PartitionNodeLimit|^Constraints")),
    (ReasonKind.BOOKING, any_of("^Reservation$")),
    # A requeued job keeps the reason for its last end until it is looked at again.
    (
        ReasonKind.NEW,
        any_of("^(?:Cleaning|SchedDefer|NonZeroExitCode|RaisedSignal|TimeLimit|OutOf)"),
    ),
)
_ADMINS_HOLDS = ("JobHeldAdmin", "JobHoldMaxRequeue")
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
    kind = next((kind for kind, words in _KINDS if words.search(reason)), ReasonKind.UNKNOWN)
    if kind is ReasonKind.LICENSE and licenses:
        return tuple(PendingReason(kind, reason, resource=name) for name in licenses)
    if kind is ReasonKind.LAUNCH_FAILED:
        return PendingReason(kind, reason), PendingReason(ReasonKind.HOLD, reason)
    is_a_limit = kind in (ReasonKind.USER_LIMIT, ReasonKind.QUOTA)
    return (PendingReason(kind, reason, may_exceed_alone=is_a_limit and "Job" not in reason),)


def is_admins_hold(reasons: tuple[str, ...]) -> bool:
    return any(reason in _ADMINS_HOLDS for reason in reasons)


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
