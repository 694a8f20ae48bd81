"""How each line of trouble stands, given what came after it.

Lines of trouble that stand together are an episode, and share a standing. An error that a tool or
a test runner counts stands to the end, however much output follows.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

from bwhy_tools.logs.failure.later_output import (
    MESSAGE_LINES,
    REPORT_LINES,
    WORK_LINES,
    LaterOutput,
    Standing,
    severity_of,
    standing_of,
)
from bwhy_tools.logs.failure.roles import ORDINARY, Family, LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.failure.signature import cites_the_design, is_a_comparison
from bwhy_tools.logs.failure.tools import Tool
from bwhy_tools.logs.lines import shape


@dataclass(eq=False)
class Episode:
    errors: list[int] = field(default_factory=list)  # positions of rows
    reports: list[int] = field(default_factory=list)
    families: set[Family] = field(default_factory=set)
    first: int = 0
    last: int = 0
    standing: Standing = Standing.FINAL


class Episodes:
    def __init__(self, rows: list[LogRow]):
        self.rows = rows = _in_order_of_events(rows)
        self._ordinary_before = [0, *accumulate(row.role in ORDINARY for row in rows)]
        self._passes = [at for at, row in enumerate(rows) if row.role is LineRole.PASSED]
        self.passed_at = self._last_pass()
        self.counted = self._counted()
        self.all = self._episodes()
        later = LaterOutput(rows)
        for episode in self.all:
            episode.standing = self._standing(episode, later)
        self._go_back_from_the_last_report()
        self.standing = max((each.standing for each in self.all), default=Standing.ANSWERED)

    def between(self, first: int, second: int) -> int:
        """Count the ordinary lines between two rows."""
        return self._ordinary_before[second] - self._ordinary_before[first + 1]

    def since(self, position: int) -> int:
        return self.between(position, len(self.rows))

    def _last_pass(self) -> int:
        """One test's success does not undo another's failure."""
        reports = (at for at, row in enumerate(self.rows) if row.role is LineRole.CONSEQUENCE)
        end = next((at for at in reports if self.rows[at].family == "test"), len(self.rows))
        return max((at for at in self._passes if at < end), default=-1)

    def _counted(self) -> set[int]:
        """Find the errors of failed checks and tests, and those that a tool keeps count of."""
        rows, counted = self.rows, set()
        steps = [at for at in self._passes if rows[at].family == "step"]
        # A test may provoke an error and pass. But of many verdicts, each speaks for one test.
        verdicts = [at for at in self._passes if not (rows[at].said or rows[at].family)]
        overall = [at for at in verdicts if not verdicts[1:] or "all " in rows[at].text.lower()]
        last_verdict = max(overall, default=-1)
        # A tool's last word may be that it had no errors. A count on the way covers only one step.
        ended: set[Tool] = set()
        denies: dict[Tool, bool] = {}
        for at in range(len(rows) - 1, max(steps, default=-1), -1):
            row, said = rows[at], rows[at].said
            if said and row.role in (LineRole.CLEAN, LineRole.PASSED):
                ended.add(said.tool)
            if said and said.errors is not None and not row.is_excused:
                is_none = not said.errors and said.tool in ended
                denies[said.tool] = is_none and denies.get(said.tool, True)
            if not row.is_marked:
                continue
            if row.family == "test" or (said and not denies.setdefault(said.tool, False)):
                counted.add(at)
            elif said is None and (cites_the_design(row.text) or row.is_in_simulation):
                is_a_check = cites_the_design(row.text) or is_a_comparison(row.text)
                is_of_the_bench = is_a_check or row.kind is None
                counted |= {at} if is_of_the_bench and at > last_verdict else set()
        return counted

    def _episodes(self) -> list[Episode]:
        episodes: list[Episode] = []
        for at, row in enumerate(self.rows):
            if not (row.is_marked or row.role is LineRole.CONSEQUENCE):
                continue
            if not episodes or self._has_gone_on(episodes[-1].last, at):
                episodes.append(Episode(first=at))
            episode = episodes[-1]
            episode.last = at
            (episode.errors if row.is_marked else episode.reports).append(at)
            episode.families.update(filter(None, [row.family]))
        return episodes

    def _has_gone_on(self, first: int, second: int) -> bool:
        """Lines that differ only in their figures are steps of work, and no part of a message."""
        if first < self.passed_at < second or self.between(first, second) > MESSAGE_LINES:
            return True
        ordinary = [row.text for row in self.rows[first + 1 : second] if row.role is None]
        steps = Counter(shape(text) for text in set(ordinary) if not text.startswith("  "))
        return any(count >= WORK_LINES for count in steps.values())

    def _standing(self, episode: Episode, later: LaterOutput) -> Standing:
        rows = self.rows
        is_a_tools_report = any(rows[at].said for at in episode.reports)
        if is_a_tools_report or not self.counted.isdisjoint(episode.errors):
            return Standing.FINAL
        if self._is_answered(episode):
            # Tests provoke errors, but seldom a loss, and those that pass may not have needed it.
            has_lost = any(kind.is_a_loss for at in episode.errors if (kind := rows[at].kind))
            is_retried = has_lost and later.after(episode.first, episode.last).retries
            return Standing.DOUBTFUL if has_lost and not is_retried else Standing.ANSWERED
        is_just_reported = episode.reports and self.since(episode.last) <= REPORT_LINES
        if "test" in episode.families or is_just_reported:
            return Standing.FINAL
        severity = max(severity_of(rows[at]) for at in (*episode.errors, *episode.reports))
        return standing_of(severity, later.after(episode.first, episode.last))

    def _is_answered(self, episode: Episode) -> bool:
        """Tests that pass after a failed build may have run the program of an earlier one."""
        if any(self.rows[at].family == "build" for at in episode.reports):
            builds = (at for at in self._passes if self.rows[at].family)
            return any(episode.last < at <= self.passed_at for at in builds)
        return episode.last < self.passed_at

    def _go_back_from_the_last_report(self) -> None:
        """A closing report stands for what it reports, which may lie far back."""
        episodes = [each for each in self.all if each.standing is not Standing.ANSWERED]
        final = [each for each in episodes if each.standing is Standing.FINAL]
        if not final:
            return
        last = final[-1]
        with_errors = [each for each in episodes if each.errors and each.first <= last.first]
        if not with_errors:
            return
        latest = with_errors[-1]
        if any(self.rows[at].role is LineRole.FATAL for at in latest.errors):
            latest.standing = Standing.FINAL
        # A build goes on after an error, and so does a compiler.
        is_a_build = "build" in latest.families | last.families
        does_not_compile = self._does_not_compile(latest)
        for each in with_errors:
            if (is_a_build and "build" in each.families) or (
                does_not_compile and self._does_not_compile(each)
            ):
                each.standing = Standing.FINAL
                each.families.add("build")

    def _does_not_compile(self, episode: Episode) -> bool:
        kinds = (self.rows[at].kind for at in episode.errors)
        return any(kind and kind.id == "compile-error" for kind in kinds)


def _in_order_of_events(rows: list[LogRow]) -> list[LogRow]:
    """End at a script's first failed step. A scheduler's report may head the output it ends."""
    for position, row in enumerate(rows):
        if row.role is LineRole.CONSEQUENCE and row.family == "step":
            return rows[: position + 1]
    return sorted(rows, key=lambda row: bool(row.said and row.said.tool.wraps))
