"""How much evidence is wanted."""

from enum import Enum, auto


class Depth(Enum):
    ENOUGH = auto()  # stop at the first round that settles the cause
    BEFORE_A_LOSS = auto()  # and look inside even then, at the cost of a probe job
    ONE_FULL_LOOK = auto()  # to show what is seen: always inside, with the settings, and only once
    EVERYTHING = auto()
    WITH_PAUSES = auto()  # only when a person has asked to look deeper

    @property
    def shows_settings(self) -> bool:
        """No verdict needs a process's limits and variables, but a reader may."""
        return self in (Depth.ONE_FULL_LOOK, Depth.EVERYTHING)

    @property
    def may_look_again(self) -> bool:
        """One approval is for one round of pauses."""
        return self not in (Depth.ONE_FULL_LOOK, Depth.WITH_PAUSES)
