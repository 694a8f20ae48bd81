"""How a job is tied to one that waits for it, and how it stands."""

from enum import Enum, IntEnum, auto


class Link(IntEnum):
    """What ties it to the job, the surest first. Each is worded by `flow.link.NAME`."""

    STATED = auto()  # by the scheduler, as a dependency
    WAITER = auto()  # a process of the job has been waiting since the moment of its submission
    SESSION = auto()  # the scheduler gives the session that submitted it
    NAMED = auto()  # the job's output or its commands have its id
    INFERRED = auto()  # no other job fits its user, host, folder and time
    GUESSED = auto()  # others fit those too

    @property
    def is_a_guess(self) -> bool:
        return self >= Link.INFERRED


class Standing(Enum):
    """The one that matters most comes first. Each is worded by `flow.standing.VALUE`."""

    NEVER = "never"
    STUCK = "stuck"
    IN_DOUBT = "in_doubt"
    FAILED = "failed"
    WORKS = "works"
    ACTIVE = "active"  # not examined, and its CPU time or its output shows life
    UNSEEN = "unseen"
    QUEUED = "queued"
    GONE = "gone"
    DONE = "done"


HELD_UP = (Standing.NEVER, Standing.STUCK)
OVER = (Standing.FAILED, Standing.GONE, Standing.DONE)
RANKS = {standing: rank for rank, standing in enumerate(Standing)}
