"""What a line of a log can be."""

from enum import StrEnum
from typing import Literal

Family = Literal["build", "test", "step"]


class LineRole(StrEnum):
    """data/failures/lines.toml explains each."""

    HARMLESS = "harmless"
    PASSED = "passed"
    SURVIVED = "survived"
    FINISHED = "finished"
    CLEAN = "clean"
    AFTERMATH = "aftermath"
    ACCOUNTING = "accounting"
    CONSEQUENCE = "consequence"
    FATAL = "fatal"
    ERROR = "error"
    COMPLAINT = "complaint"


MARKED = (LineRole.FATAL, LineRole.ERROR)
TROUBLE = (*MARKED, LineRole.CONSEQUENCE, LineRole.COMPLAINT)
ORDINARY = (None, LineRole.HARMLESS, LineRole.FINISHED, LineRole.CLEAN, LineRole.COMPLAINT)
