"""A kind of failure: the lines that show it, whose fault it is, and what to do."""

from pydantic import BaseModel, ConfigDict, field_validator

from bwhy_tools.base.bundled import cause_records
from bwhy_tools.base.wording import Bilingual
from bwhy_tools.facts.blame import Blame, Rerun
from bwhy_tools.facts.causes import Cause
from bwhy_tools.logs.failure.roles import Family, LineRole


class FailureKind(BaseModel):
    """data/failures/kinds.toml explains each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    id: str
    summary: Bilingual
    fix: Bilingual
    patterns: tuple[str, ...] = ()
    family: Family | None = None
    cause: Cause = Cause.EXIT_APP_ERROR
    blame: Blame | None = None
    rerun: Rerun | None = None
    samples: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    often_follows: bool = False
    often_survived: bool = False
    may_be_memory: bool = False
    sets_up: bool = False
    only_names: bool = False
    in_stack: bool = False

    @field_validator("cause", mode="before")
    @classmethod
    def _is_of_a_failed_job(cls, cause: str) -> str:
        known = [name for name in cause_records() if name.startswith("exit-")]
        if cause not in known:
            raise ValueError(f"must be one of {', '.join(known)}")
        return cause

    @property
    def marks_a_line(self) -> bool:
        return not (self.only_names or self.in_stack)

    @property
    def role(self) -> LineRole:
        return LineRole.ERROR if self.often_survived else LineRole.FATAL

    @property
    def is_often_incidental(self) -> bool:
        """Start-up files and side commands miss modules and libraries, and tools wait for seats."""
        return self.blame in ("environment", "license") and self.cause != Cause.EXIT_DISK_FULL

    @property
    def is_a_loss(self) -> bool:
        """A process has died, or a write was lost."""
        ends = Cause.EXIT_CRASH, Cause.EXIT_MEMLIMIT, Cause.EXIT_KILLED
        return self.cause in (*ends, Cause.EXIT_DISK_FULL)

    @property
    def is_beyond_repair(self) -> bool:
        """Work was lost, whatever the run did next."""
        return self.blame == "program" or self.is_a_loss

    @property
    def is_only_the_end(self) -> bool:
        """The error that comes just before it says more."""
        return self.often_follows or self.cause == Cause.EXIT_CRASH

    @property
    def explains_other_errors(self) -> bool:
        """A program reports a full disk in its own words too, and often before the system's."""
        return self.blame != "program" and self.marks_a_line and not self.often_follows

    @property
    def is_of_a_side_step(self) -> bool:
        """Scripts miss a command or a module in passing, before and after their real work."""
        return self.sets_up or self.id == "command-not-found"
