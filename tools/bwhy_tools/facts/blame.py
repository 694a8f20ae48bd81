"""Whose fault a failure is, and whether to run the job again."""

from typing import Literal, NamedTuple

Blame = Literal["program", "request", "environment", "license", "farm", "person"]
# "after-change": only once the request or the set-up is changed. "no": the program is at fault.
Rerun = Literal["helps", "after-change", "no"]


class Liability(NamedTuple):
    blame: Blame | None = None
    rerun: Rerun | None = None

    @property
    def would_fail_again(self) -> bool:
        return self.rerun in ("after-change", "no")
