"""Failures that a user can act on, each as one sentence."""

import textwrap
from enum import Enum, auto
from typing import NamedTuple

from pydantic import ValidationError

from bwhy_tools.base.wording import Text, Wording, say


class BwhyError(Exception):
    """The work could not be done. `text` says why, and what to try."""

    def __init__(self, text: Text):
        super().__init__(text)
        self.text = text

    def __str__(self) -> str:
        return Wording()(self.text)


class UsageError(BwhyError):
    """The request itself is malformed."""


class Refused(BwhyError):
    """A command that is not allowed. `text` names the nearest thing that is."""


class JobNotFound(BwhyError):
    """The scheduler answered, and does not know the job."""


class GapKind(Enum):
    """The reasons for a gap on which something else depends."""

    NOT_RECORDED = auto()
    PROBE_PENDING = auto()
    NO_PEEK = auto()
    JOBS_HIDDEN = auto()
    CHECK_FAILED = auto()
    NEVER_WRITTEN = auto()


class Gap(NamedTuple):
    """Something that could not be looked at. It never reads as zero, empty or healthy."""

    source: str
    why: Text
    kind: GapKind | None = None

    @property
    def text(self) -> Text:
        return say("gap.line", source=self.source, why=self.why)

    def shortened(self) -> "Gap":
        """For a command that names many jobs or hosts."""
        return self._replace(source=textwrap.shorten(self.source, 60, placeholder=" …"))


class CouldNotLook(BwhyError):
    """Ends a look-up. A diagnosis catches it, keeps the gap, and goes on."""

    def __init__(self, gap: Gap):
        super().__init__(say("error.could_not_look", gap=gap.text))
        self.gap = gap


def first_problem(error: ValidationError) -> str:
    """Name the first thing that pydantic objects to, such as `commands.3.argv: Field required`."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    return f"{place}: {problem['msg']}" if place else problem["msg"]


def not_recorded(source: str) -> Gap:
    return Gap(source, say("gap.not_recorded"), GapKind.NOT_RECORDED)
