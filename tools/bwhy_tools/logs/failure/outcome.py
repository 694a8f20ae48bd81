"""Whether a log shows a failure, a pass, or neither. Each of the two needs its proof."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bwhy_tools.logs.failure.episodes import Episode, Episodes
from bwhy_tools.logs.failure.later_output import (
    REPORT_LINES,
    WORK_LINES,
    Severity,
    Standing,
    severity_of,
)
from bwhy_tools.logs.failure.ranking import complaint_before
from bwhy_tools.logs.failure.roles import LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.failure.tools import Tool

LogOutcome = Literal["failed", "passed", "unknown"]
_OF = r"(?<![\d.])(\d{1,9}) ?(?:/|of|out of) ?(\d{1,9})\b"
_SHARE = re.compile(rf"\bpassed\W{{0,3}}{_OF}|{_OF} (?:\w{{1,20}} )?passed", re.I)
_BEGINS = re.compile(r"^\W{0,80}(?:run(?:ning)?|starting|launching|test session starts)\s", re.I)
_FAULTS = r"(?:errors|failed|failures|fails|mismatches)"
_FAULT_COUNT = re.compile(
    rf"(?<![\w.=:-])(\d{{1,9}}) {_FAULTS}\b(?! ?[=:])"
    rf"|(?<![\w-]){_FAULTS} ?[=:] ?(\d{{1,9}})(?![\w.])",
    re.I,
)


class Ending(NamedTuple):
    outcome: LogOutcome
    is_stated: bool = False  # it has passed by a verdict, and not by a mere "done"
    tool: str | None = None  # whose ending that is


def ending_of(episodes: Episodes, banners: Sequence[int]) -> Ending:
    """`banners` are the line numbers at which each tool last announced itself."""
    if episodes.standing is Standing.FINAL:
        return Ending("failed")
    rows, last_start = episodes.rows, max(banners, default=0)
    clean = _clean_ending(episodes, last_start)
    said = None if clean is None else rows[clean].said
    tool = said.tool.id if said else None
    doubtful = [each for each in episodes.all if each.standing is Standing.DOUBTFUL]
    if not all(said and _was_got_over(episodes, each, said.tool) for each in doubtful):
        return Ending("unknown")
    # That one step has passed says nothing of the next.
    verdict = rows[episodes.passed_at] if episodes.passed_at >= 0 else None
    has_a_verdict = verdict and verdict.family != "step" and verdict.number >= last_start
    if verdict and not verdict.said and _goes_on_to_more(rows[episodes.passed_at + 1 :]):
        has_a_verdict = False
    if has_a_verdict and episodes.standing is Standing.ANSWERED:
        return Ending("passed", True, tool)
    if clean is not None or _ends_in_its_own_last_word(episodes):
        return Ending("passed", False, tool)
    return Ending("unknown")


def _was_got_over(episodes: Episodes, episode: Episode, tool: Tool) -> bool:
    """The tool worked on for long after an error within its own run, and ended well."""
    rows = [episodes.rows[at] for at in (*episode.errors, *episode.reports)]
    is_mild = all(severity_of(row) < Severity.DEFECT for row in rows)
    is_within = tool in rows[0].tools and not (tool.wraps or tool.simulates)
    return is_mild and is_within and episodes.since(episode.last) > REPORT_LINES


def _clean_ending(episodes: Episodes, last_start: int) -> int | None:
    """It speaks for no tool that began later, and for no trouble that came after it."""
    for at in range(len(episodes.rows) - 1, _last_trouble(episodes), -1):
        row = episodes.rows[at]
        if row.role is not LineRole.CLEAN or row.said is None:
            continue
        is_at_the_end = row.said.tool.reports_at_length or episodes.since(at) <= REPORT_LINES
        if row.said.tool.wraps or (is_at_the_end and row.number >= last_start):
            return None if row.said.tool.simulates and _lacks_a_verdict(episodes, at) else at
    return None


def _lacks_a_verdict(episodes: Episodes, end: int) -> bool:
    """A test bench such as UVM's that has begun, and has no ending of its own, was cut short."""
    benches = {tool for tool in episodes.rows[end].tools if "passed" in tool.patterns}
    endings = (row.said for row in episodes.rows if row.role in (LineRole.PASSED, LineRole.CLEAN))
    return bool(benches - {said.tool for said in endings if said})


def _ends_in_its_own_last_word(episodes: Episodes) -> bool:
    """A script says "done" whatever happened, so that word cannot answer a complaint."""
    rows, end = episodes.rows, len(episodes.rows)
    since_trouble = range(_last_trouble(episodes) + 1, end)
    finished = [at for at in since_trouble if rows[at].role is LineRole.FINISHED]
    if not finished or episodes.since(finished[-1]) > WORK_LINES:
        return False
    if _goes_on_to_more(rows[finished[-1] + 1 :]):
        return False
    if _last_tally_falls_short(rows[max(0, finished[-1] - REPORT_LINES) :]):
        return False
    complaint = complaint_before(episodes, end)
    since = range(end if complaint is None else complaint, finished[-1])
    return not any(rows[at].role is LineRole.ACCOUNTING for at in since)


def _goes_on_to_more(later: Sequence[LogRow]) -> bool:
    """A word of success says nothing of work that began after it."""
    return any(row.role is None and _BEGINS.search(row.text) for row in later)


def _last_tally_falls_short(rows: Sequence[LogRow]) -> bool:
    """Such a line may also be a running total, so it bars a pass and proves no failure."""
    for row in reversed(rows):
        if share := _SHARE.search(row.text):
            passed, total = filter(None, share.groups())
            return int(passed) < int(total)
        if counts := _FAULT_COUNT.findall(row.text):
            return any(int(before or after) for before, after in counts)
    return False


def _last_trouble(episodes: Episodes) -> int:
    return episodes.all[-1].last if episodes.all else -1
