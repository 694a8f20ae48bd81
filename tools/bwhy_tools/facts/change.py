"""A change to a job: what is wanted, its commands, and how the job shows that they worked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from bwhy_tools.facts.job import WAITING, Job, Phase

# By a field of the job, the values of which it must have one.
Values = dict[str, list[Any]]


class Runner(Enum):
    """Who may have a shared server make a change, which it does with an administrator's rights."""

    OWNER = auto()
    OPERATOR = auto()
    NOBODY = auto()


class Change(NamedTuple):
    """Something to do to a job, before it is put into a scheduler's commands."""

    kind: str  # the name of an action
    host: str | None = None
    queue: str | None = None
    memory_mb: int | None = None
    minutes: int | None = None
    pid: int | None = None
    avoided: tuple[str, ...] = ()  # hosts
    throttle: int | None = None
    slots: int | None = None

    @property
    def values(self) -> Values:
        """Say what the job shows once it is modified. Each scheduler shows memory its own way."""
        seconds = self.minutes and self.minutes * 60
        by_kind: Mapping[str, Values] = {
            "move": {"asked_hosts": [[self.host]]},
            "any-host": {"asked_hosts": [[]]},
            "start-now": {"begin_at": [None]},
            "drop-dependency": {"dependency": [None]},
            "more-time": {"run_limit_seconds": [seconds]},
            "extend-time": {"run_limit_seconds": [seconds]},
            "extend-cpu": {"cpu_limit_seconds": [seconds]},
            "throttle": {"throttle": [self.throttle]},
            "more-cpu": {"cpu_limit_seconds": [seconds]},
        }
        return by_kind.get(self.kind, {}) | ({"queue": [self.queue]} if self.queue else {})


@dataclass(frozen=True)
class Expected:
    """How a job shows that a command has worked. Any one of these is enough."""

    phases: tuple[Phase, ...] = ()
    states: tuple[str, ...] = ()
    reason: str | None = None  # a part of one that it states
    leaves: tuple[Phase, ...] = ()
    renews: str | None = None  # a field that takes a new value
    values: Values = field(default_factory=dict)  # every one of them

    def is_met(self, before: Job, now: Job) -> bool:
        shown = [
            _plain(getattr(now, name)) in map(_plain, accepted)
            for name, accepted in self.values.items()
        ]
        return bool(
            now.phase in self.phases
            or now.state in self.states
            or (self.reason and any(self.reason in reason for reason in now.reasons))
            or (before.phase in self.leaves and now.phase not in self.leaves)
            or (
                self.renews
                and getattr(now, self.renews) not in (None, getattr(before, self.renews))
            )
            or (shown and all(shown))
        )


def _plain(value: object) -> object:
    if isinstance(value, str):
        return value.split()
    return set(value) if isinstance(value, list | tuple) else value


def requeued(job: Job) -> Expected:
    """It may have started again by the time that it is read."""
    return Expected(
        phases=() if job.phase in WAITING else tuple(sorted(WAITING)), renews="started_at"
    )


def modified(values: Values) -> Expected | None:
    return Expected(values=values) if values else None


class Step(NamedTuple):
    argv: list[str]
    expected: Expected | None  # None: its effect would not show
