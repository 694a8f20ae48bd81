"""Describing the line that was chosen: its message, its kind, and the logs that it points to."""

import posixpath
import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.patterns import Pattern
from bwhy_tools.facts.causes import Cause
from bwhy_tools.logs.failure.catalogue import FailureCatalogue
from bwhy_tools.logs.failure.kinds import FailureKind
from bwhy_tools.logs.failure.roles import MARKED, LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.failure.signature import (
    cites_the_design,
    is_a_comparison,
    place_in,
    signature_of,
)
from bwhy_tools.logs.license_trail import Trail

EXCERPT_BEFORE, EXCERPT_LINES = 4, 12
STACK_LINES = 20
MAX_POINTERS = 3
_POINTS = Pattern(
    r"\b(?:see|check|consult|refer|look|found|logs?|logfile|details|stderr|written)\b|详见|查看"
)
_LOG_PATH = Pattern(r"(?<![\w/.:-])[\w/.+@=-]{1,300}(?:\.(?:log|err|out)|/stderr)(?![\w/-]|\.\w)")
_EXIT_CODE = Pattern(r"\bexit(?:ed with)?(?: exit)?(?: code| status)?\W{1,3}(1[3-5]\d)\b")
# The ids of the messages that compilers and elaborators give.
_OF_A_COMPILER = Pattern(
    r"^\W{0,9}(?:Error-\[|(?:xm|nc)(?:vlog|vhdl|elab))|\(v(?:log|com|opt)-|\[VRFC "
)


class RunnerUp(NamedTuple):
    line: str
    number: int


class FirstCause(NamedTuple):
    """Its secrets are masked, since it goes into pages, files and messages."""

    line: str
    number: int
    role: LineRole | None
    kind: FailureKind | None
    excerpt: list[str]
    # The lines that belong to it: the rest of its message, or its place in the source.
    details: list[str]
    signature: str
    trail: Trail | None = None  # for a license
    tool: str | None = None
    message_id: str | None = None
    place: str | None = None  # in a source file
    heading: str | None = None  # the frame that raised it, or the line that announces it
    runners_up: tuple[RunnerUp, ...] = ()

    @property
    def is_marked(self) -> bool:
        """False if it is only the likeliest line near a wrapper's report."""
        return self.role in MARKED

    @property
    def is_a_defect(self) -> bool:
        """A crash, or a check of the program's or the design's that has failed."""
        return bool(self.kind and self.kind.blame == "program" and not self.kind.only_names)


def described(rows: list[LogRow], row: LogRow, catalogue: FailureCatalogue) -> FirstCause:
    same_rank = [other for other in rows if other.rank == row.rank]
    middle = next(at for at, other in enumerate(same_rank) if other is row)
    # An exception comes after its frames, and any other message before its details.
    start = max(0, middle - (EXCERPT_LINES - 2 if row.place else EXCERPT_BEFORE))
    near = same_rank[start : start + EXCERPT_LINES]
    near = [each for each in near if abs(each.number - row.number) <= 100 * EXCERPT_LINES]
    at = next(at for at, each in enumerate(near) if each is row)
    below = near[at + 1 :]
    rest = [each for each in same_rank[middle + 1 : middle + 1 + STACK_LINES] if not each.is_aside]
    rest = [each for each in rest if each.number - row.number <= 100 * EXCERPT_LINES]
    where = row.place or row.heading
    details = [where] if where else _details(row, near, rest)
    kind = _kind_of(row, [] if where else details, catalogue)
    if kind and kind.cause == Cause.EXIT_CRASH:
        for frame in rest:
            if named := catalogue.kind_named_by(frame.text, in_stack=True):
                kind, details = named, [frame.text.strip()]
                break
    line, place_below = mask_secrets(row.shown), _place_below(row, rest[:8])
    # A library such as UVM has no banner, and runs within a tool that has one.
    running = sorted((each for each in row.tools if not each.wraps), key=lambda t: not t.announces)
    tools = [row.said.tool] if row.said else running
    return FirstCause(
        line=line.strip(),
        number=row.number,
        role=row.role,
        kind=kind,
        excerpt=[*_masked(near[:at]), line, *_masked(below)],
        details=list(map(mask_secrets, details)),
        signature=signature_of(f"{row.text} {where or place_below}"),
        tool=tools[0].id if tools else None,
        message_id=row.said and row.said.message_id and mask_secrets(row.said.message_id),
        place=place_in(row.text) or place_below or None,
        heading=where and mask_secrets(where),
    )


def _kind_of(row: LogRow, details: list[str], catalogue: FailureCatalogue) -> FailureKind | None:
    """None: nothing in the message, or in where it stands, tells whose fault it is."""
    if not row.is_marked:
        code = _EXIT_CODE.search(row.text) if row.role is LineRole.CONSEQUENCE else None
        by_code = catalogue.kind_with_code(int(code[1])) if code else None
        return (
            row.kind
            or by_code
            or (catalogue.kinds["failed-check"] if row.family == "test" else None)
        )
    message = " ".join([row.text, *details])
    if row.kind:
        return row.kind
    is_a_check = row.family == "test" or (row.is_in_simulation and is_a_comparison(message))
    if named := catalogue.kind_of(message) or catalogue.kind_named_by(message):
        return named
    if row.said and _OF_A_COMPILER.search(row.text):
        return catalogue.kinds["compile-error"]
    is_at_run_time = row.is_in_simulation and re.search(r"\bTime: \d", message)
    if is_a_check or is_at_run_time or cites_the_design(message):
        return catalogue.kinds[
            "code-error" if row.said and not row.is_in_simulation else "failed-check"
        ]
    return None


def _masked(rows: list[LogRow]) -> list[str]:
    """Together, since a secret's name may stand on the line before it."""
    return mask_secrets("\n".join(row.shown for row in rows)).split("\n") if rows else []


def _place_below(row: LogRow, below: list[LogRow]) -> str:
    """Questa and pytest say on a later line which assertion it was."""
    if place_in(row.text):
        return ""
    rest = takewhile(lambda each: each.indent > row.indent or row.text.startswith("E  "), below)
    return next(filter(None, (place_in(each.text) for each in rest)), "")


def _details(row: LogRow, near: list[LogRow], below: list[LogRow]) -> list[str]:
    if row.kind and row.kind.blame == "license":
        return [each.text.strip() for each in near if each.is_marked and each is not row][:2]
    goes_on = row.text.endswith((":", ",")) or (
        below
        and below[0].text.lstrip()[:1].islower()
        and below[0].role is None
        and not row.text.endswith(".")
    )
    rest = list(takewhile(lambda each: each.indent > row.indent, below))[:2]
    is_open = goes_on and (row.kind or row.said or row.text.endswith(":"))
    lines = below[:1] if is_open and (row.kind or not rest) else rest
    return [each.text.strip() for each in lines if len(re.findall(r"\w+", each.text)) > 1]


def pointers_from(rows: list[LogRow], first: int) -> tuple[str, ...]:
    """List the other logs that a failure sends its reader to."""
    paths: list[str] = []
    for before, row in pairwise([rows[first], *rows[max(0, first - 2) :]]):
        if before.text.strip() == "Work dir:":
            paths.append(posixpath.join(row.text.strip(), ".command.log"))
        elif _POINTS.search(row.text):
            paths += _LOG_PATH.findall(row.text)
    return tuple(dict.fromkeys(paths))[:MAX_POINTERS]
