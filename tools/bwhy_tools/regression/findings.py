"""All that a triage has found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import Text
from bwhy_tools.checks.bad_hosts import BadHost
from bwhy_tools.regression.groups import FailureGroup
from bwhy_tools.regression.nights import Night
from bwhy_tools.regression.outcomes import Outcome

if TYPE_CHECKING:
    from bwhy_tools.regression.comparison import Comparison
    from bwhy_tools.regression.sizing import Sizing
    from bwhy_tools.regression.unfinished import OpenGroup


class Regression(NamedTuple):
    outcomes: list[Outcome]
    groups: list[FailureGroup]
    bad_hosts: list[BadHost]
    noise: list[tuple[str, int]]
    open_groups: Sequence["OpenGroup"] = ()
    sizing: "Sizing | None" = None
    comparison: "Comparison | None" = None
    gaps: Sequence[Gap] = ()
    notes: Sequence[Text] = ()
    night: Night | None = None
    name: str | None = None  # which its other runs have too
    is_whole: bool = True  # False: some elements of an array were left out
