"""How far the output after an error lowers its rank. It never deletes the error.

A script goes on when its program dies: it prints times, copies files and says "done". So the graver
the error, the more it takes to show that the run itself went on.
"""

from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from bwhy_tools.base.patterns import Pattern, any_of
from bwhy_tools.logs.failure.roles import ORDINARY, LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.failure.screen import without_figures
from bwhy_tools.logs.failure.signature import cites_the_design

# In ordinary lines. One message, with its advice and a closing summary, can take this many.
MESSAGE_LINES = 12
# A wrapper's report is followed by statistics, and by the rest of the job's script.
REPORT_LINES = 60
# Fewer show nothing.
WORK_LINES = 3
# More would change no standing.
MAX_WEIGHED_LINES = 200

_STEP = any_of(
    r"\b(?:(?:time)?step|iter|iteration|epoch|cycle|batch|frame|generation)[ :=#\[]{1,8}\d",
    r"\b(?:loss|residual|energy|time)[ :=]{1,8}-?\d{1,9}\.\d{1,20}(?:e[-+]?\d{1,3})?(?:,|$)",
)
_HOUSEKEEPING = Pattern(
    r"\b(?:cop(?:y|ying|ied)|(?:archiv|remov|delet|mov|sav|stag|releas)(?:ing|ed)|epilog(?:ue)?"
    r"|(?:upload|r?sync|compress|transferr|unmount|unload)(?:ing|ed)|post-?exec)\b|' -> '"
)
_RETRIES = Pattern(
    r"\b(?:retrying|retried|trying (?:again|with)|restarting|resuming|reconnect(?:ing|ed)"
    r"|recover(?:ing|ed)|attempt [2-9]|(?:reducing|halving) (?:the )?batch|using defaults?)\b"
)
# git and its like, which scripts call in passing.
_OF_A_HELPER = Pattern(r"^(?-i:fatal): ")


class Severity(IntEnum):
    ERROR = 0  # programs log these and carry on
    FATAL = 1  # ends a program, unless it was caught
    DEFECT = 2  # a crash, a lost write, a failed check or build: going on does not undo it


class Standing(IntEnum):
    ANSWERED = -1  # a verdict of success came after it
    OUTLIVED = 0  # the run may have passed
    DOUBTFUL = 1  # it cannot be said to have passed, nor to have failed
    FINAL = 2  # it has failed


class Sequel(NamedTuple):
    """The ordinary lines after an error."""

    lines: int
    work: int  # those that are no housekeeping
    steps: int  # those that count the steps of a computation
    resumes: bool  # they continue the output from before the error
    retries: bool  # they say that it is tried again


def severity_of(row: LogRow) -> Severity:
    kind = row.kind
    if row.family or row.is_the_tools_own or cites_the_design(row.text):
        return Severity.DEFECT
    if row.role is LineRole.ERROR or _OF_A_HELPER.search(row.text):
        return Severity.ERROR
    if row.role is LineRole.CONSEQUENCE or row.place or kind is None:
        return Severity.FATAL
    if kind.is_often_incidental:
        return Severity.ERROR
    return Severity.DEFECT if kind.is_beyond_repair else Severity.FATAL


def standing_of(severity: Severity, sequel: Sequel) -> Standing:
    if sequel.lines < WORK_LINES:
        return Standing.FINAL
    if sequel.retries:
        return Standing.OUTLIVED
    is_long = sequel.work > MESSAGE_LINES
    match severity:
        case Severity.ERROR:
            is_outlived = sequel.resumes or sequel.steps >= WORK_LINES or is_long
            is_doubtful = sequel.lines > MESSAGE_LINES
        case Severity.FATAL:
            is_outlived = sequel.resumes or sequel.steps > MESSAGE_LINES
            is_doubtful = sequel.steps > WORK_LINES or is_long
        case Severity.DEFECT:
            is_outlived, is_doubtful = False, is_long
    if is_outlived:
        return Standing.OUTLIVED
    return Standing.DOUBTFUL if is_doubtful else Standing.FINAL


class _Traits(NamedTuple):
    is_work: bool
    is_a_step: bool
    # Where a line of its shape first stood, if this one has new figures.
    continues: int | None


class LaterOutput:
    def __init__(self, rows: list[LogRow]):
        self._rows = rows

    def after(self, first: int, last: int) -> Sequel:
        """Describe what follows the trouble between these two positions."""
        later = (at for at in range(last + 1, len(self._rows)) if at in self._traits)
        positions = list(islice(later, MAX_WEIGHED_LINES))
        lines = [self._traits[at] for at in positions]
        continued = sum(line.continues is not None and line.continues < first for line in lines)
        near = [self._rows[at].text for at in (last, *positions[:WORK_LINES])]
        return Sequel(
            lines=len(lines),
            work=sum(line.is_work for line in lines),
            steps=sum(line.is_a_step for line in lines),
            resumes=continued >= WORK_LINES,
            retries=any(map(_RETRIES.search, near)),
        )

    @cached_property
    def _traits(self) -> dict[int, _Traits]:
        """Of each ordinary row, by its position."""
        traits = {}
        firsts: dict[bytes, tuple[int, bool, bool]] = {}
        seen: set[str] = set()
        for position, row in enumerate(self._rows):
            if row.role not in ORDINARY:
                continue
            shape = without_figures(row.text.encode(errors="replace"))
            if shape not in firsts:
                is_work = not _HOUSEKEEPING.search(row.text)
                firsts[shape] = position, is_work, is_work and bool(_STEP.search(row.text))
            first, is_work, is_a_step = firsts[shape]
            traits[position] = _Traits(is_work, is_a_step, None if row.text in seen else first)
            seen.add(row.text)
        return traits
