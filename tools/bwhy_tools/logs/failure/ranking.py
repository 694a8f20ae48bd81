"""Choosing the line that matters. Every line of trouble is a candidate, and POINTS ranks them."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from bwhy_tools.base.patterns import Pattern
from bwhy_tools.facts.causes import Cause
from bwhy_tools.logs.failure.catalogue import WARNING
from bwhy_tools.logs.failure.episodes import Episode, Episodes
from bwhy_tools.logs.failure.later_output import REPORT_LINES, Standing
from bwhy_tools.logs.failure.roles import LineRole
from bwhy_tools.logs.failure.rows import LogRow
from bwhy_tools.logs.failure.signature import place_in

NEAR_LINES = 4
# Python raises these to steer, and the exception that is raised while handling one is the news.
_STEERING = Pattern(r"^\W*(?:KeyError|StopIteration|AttributeError|_?queue\.Empty|IndexError)\b")
_MISSES = Pattern(r"import|not ?found|no (?:such|module|package)|can.t (?:locate|find)|SyntaxError")
_AROUND_A_NAME = Pattern(r"^\W+| \(\d{1,9} ms\)$")
# A wrapper's exception, which adds nothing to its child's error.
_ONLY_FAILED = Pattern(r"^[\w.]{1,200}: (?:\S{1,80} ){1,2}failed\W?$")
_EXCEPTION = Pattern(r"(?-i:\w(?:Error|Exception))\b")


class Feature(Enum):
    ERROR = auto()
    REASON = auto()
    LAST_WORDS = auto()
    REPORT = auto()
    EXPLAINS = auto()
    COUNTED = auto()
    REPORTED = auto()
    GIVES_WAY = auto()
    SUPERSEDED = auto()
    DOUBTFUL = auto()
    OUTLIVED = auto()
    FAR_BACK = auto()
    ANSWERED = auto()


# The candidate with the most points is the first cause. Of equals, the earliest is.
POINTS = {
    # What it is: one of these.
    Feature.ERROR: 100,  # marked as an error
    Feature.REASON: 55,  # words of trouble just before a report, or before the log's end
    Feature.LAST_WORDS: 40,  # a sentence just before a wrapper's report
    Feature.REPORT: 30,  # a count, a closing line or a wrapper's report
    # What speaks for it.
    Feature.EXPLAINS: 30,  # a full disk or the like, which causes the errors around it
    Feature.COUNTED: 25,  # a tool counts it, or it is a failed check or test
    Feature.REPORTED: 20,  # it stands with the report of a failed build or test
    # What speaks against it.
    Feature.GIVES_WAY: -10,  # an error just after it says more, as the root of an exception does
    Feature.SUPERSEDED: -15,  # the run went on to a later error, which stands as high
    Feature.DOUBTFUL: -20,  # so much followed that the run may have got over it
    Feature.OUTLIVED: -50,  # the run has got over it
    Feature.FAR_BACK: -15,  # and that was long before the end
    Feature.ANSWERED: -80,  # a verdict of success came after it
}
_OF_STANDING = {
    Standing.FINAL: [],
    Standing.DOUBTFUL: [Feature.DOUBTFUL],
    Standing.OUTLIVED: [Feature.OUTLIVED],
    Standing.ANSWERED: [Feature.ANSWERED],
}


class Candidate(NamedTuple):
    position: int  # among the rows of its `Episodes`
    features: tuple[Feature, ...]

    @property
    def points(self) -> int:
        return sum(POINTS[feature] for feature in self.features)


def ranked(episodes: Episodes) -> list[Candidate]:
    """List every candidate, the likeliest first."""
    found = sorted(_Ranking(episodes).candidates(), key=lambda each: (-each.points, each.position))
    best: dict[int, Candidate] = {}
    for each in found:
        best.setdefault(each.position, each)
    return list(best.values())


class _Ranking:
    def __init__(self, episodes: Episodes):
        self._episodes = episodes
        self._rows = episodes.rows
        self._first_counted = min(episodes.counted, default=len(self._rows))
        # A test runner lists the tests that fail, and names each again above its message.
        tests = ((at, row) for at, row in enumerate(self._rows) if _names_a_test(row))
        names = {at: _AROUND_A_NAME.sub("", row.text.split(" › ")[-1]) for at, row in tests}
        last = {name: at for at, name in names.items()}
        self._repeats = {at: last[name] for at, name in names.items() if last[name] != at}

    def candidates(self) -> Iterator[Candidate]:
        episodes = self._episodes
        # Of the later episodes with errors: how high they stand, and how high the graver ones.
        later = later_and_grave = Standing.ANSWERED - 1
        for episode in reversed(episodes.all):
            shared = list(_OF_STANDING[episode.standing])
            if (
                episode.standing is Standing.OUTLIVED
                and episodes.since(episode.last) > REPORT_LINES
            ):
                shared.append(Feature.FAR_BACK)
            is_superseded = (later_and_grave if episode.reports else later) >= episode.standing
            yield from self._errors(episode, shared, is_superseded)
            yield from self._reports(episode, shared)
            if episode.errors:
                later = max(later, episode.standing)
                if episode.reports or any(map(self._is_fatal, episode.errors)):
                    later_and_grave = max(later_and_grave, episode.standing)
        last_complaint = complaint_before(episodes, len(self._rows))
        if last_complaint is not None and episodes.standing <= Standing.OUTLIVED:
            yield Candidate(last_complaint, (Feature.REASON,))

    def _is_fatal(self, position: int) -> bool:
        return self._rows[position].role is LineRole.FATAL

    def _errors(
        self, episode: Episode, shared: list[Feature], is_superseded: bool
    ) -> Iterator[Candidate]:
        successors = self._successors(episode)
        counted = self._episodes.counted.intersection(episode.errors)
        is_reported = episode.standing is Standing.FINAL and episode.families & {"build", "test"}
        for at in episode.errors:
            if at in counted and at in successors:
                counted.add(successors[at])
            kind = self._rows[at].kind
            # After a first counted error, a tool's later ones mostly follow from that.
            is_a_sequel = at in counted and self._first_counted < episode.first
            explains = (
                kind and kind.explains_other_errors and not (kind.is_of_a_side_step or is_a_sequel)
            )
            has = {
                Feature.EXPLAINS: explains,
                Feature.COUNTED: at in counted,
                Feature.REPORTED: is_reported and at not in counted,
                Feature.GIVES_WAY: at in successors,
                Feature.SUPERSEDED: is_superseded and not (is_reported or at in counted),
            }
            yield Candidate(at, (Feature.ERROR, *shared, *(name for name in has if has[name])))

    def _successors(self, episode: Episode) -> dict[int, int]:
        """Pair each error that gives way with the later one that says more."""
        successors, following, grave = {}, None, None
        for at in reversed(episode.errors):
            if at in self._repeats:
                successors[at] = self._repeats[at]
            elif following is not None and self._is_only_a_cover(at, following):
                successors[at] = following
            elif grave is not None and self._is_survived(at, grave):
                successors[at] = grave
            kind = self._rows[at].kind
            following, grave = (
                at,
                at if self._is_fatal(at) and not (kind and kind.sets_up) else grave,
            )
        return successors

    def _is_only_a_cover(self, first: int, second: int) -> bool:
        """An exception may wrap another, and a failed test's name heads its message."""
        row, later = self._rows[first], self._rows[second]
        if row.is_the_tools_own:
            return False
        if later.text.lstrip().startswith(("Caused by: ", "what():")):
            return True
        is_raised = _EXCEPTION.search(later.text) or "Traceback (" in self._rows[first + 1].text
        if row.text.endswith(":") and row.kind is None and is_raised:
            return True
        if _STEERING.search(row.text):
            return any("During handling" in each.text for each in self._rows[first:second])
        return _names_a_test(row) and self._is_fatal(second) and _has_its_own_message(later)

    def _is_survived(self, first: int, fatal: int) -> bool:
        row, later = self._rows[first], self._rows[fatal]
        if row.kind and row.kind.sets_up:
            return not _may_follow_a_bad_set_up(later)
        if row.role is LineRole.FATAL or first in self._episodes.counted:
            return False
        if later.kind is None and _ONLY_FAILED.search(later.text):
            return False
        is_only_the_end = later.kind and later.kind.is_only_the_end
        is_apart = self._episodes.between(first, fatal) > NEAR_LINES and not is_only_the_end
        return is_apart or _has_its_own_message(later)

    def _reports(self, episode: Episode, shared: list[Feature]) -> Iterator[Candidate]:
        for at in episode.reports:
            yield Candidate(at, (Feature.REPORT, *shared))
        if episode.errors:
            return
        report, rows = episode.first, self._rows
        before = range(max(self._episodes.passed_at + 1, report - REPORT_LINES, 0), report)
        is_about_warnings = "warning" in rows[report].text.lower() and not _is_a_count(rows[report])
        warnings = [at for at in before if is_about_warnings and WARNING.search(rows[at].text)]
        reasons = (
            min(warnings, key=lambda at: place_in(rows[at].text) is None, default=None),
            _start_of_box(rows, report),
            complaint_before(self._episodes, report),
        )
        for at in [each for each in reasons if each is not None][:1]:
            yield Candidate(at, (Feature.REASON, *shared))
        if rows[report].family is None and not rows[report].said:
            for at in [each for each in before[-2:] if _is_a_sentence(rows[each])][-1:]:
                yield Candidate(at, (Feature.LAST_WORDS, *shared))


def _is_a_count(row: LogRow) -> bool:
    return row.said is not None and row.said.errors is not None


def _names_a_test(row: LogRow) -> bool:
    return row.family == "test" and row.role is LineRole.ERROR and not row.is_in_simulation


def _may_follow_a_bad_set_up(row: LogRow) -> bool:
    return bool((row.kind and row.kind.cause == Cause.EXIT_COMMAND) or _MISSES.search(row.text))


def _has_its_own_message(row: LogRow) -> bool:
    if row.place or row.is_the_tools_own or _EXCEPTION.search(row.text):
        return True
    return row.kind is not None and not row.kind.is_only_the_end


def complaint_before(episodes: Episodes, position: int) -> int | None:
    """Find the first of the complaints that stand just before a row."""
    found = None
    for earlier in range(position - 1, max(-1, position - REPORT_LINES), -1):
        if episodes.between(earlier, position if found is None else found) > NEAR_LINES:
            break
        if episodes.rows[earlier].role is LineRole.COMPLAINT:
            found = earlier
    return found


def _start_of_box(rows: list[LogRow], position: int) -> int | None:
    start = end = position
    while start and rows[start].is_boxed and rows[start - 1].is_boxed:
        start -= 1
    while rows[end].is_boxed and end + 1 < len(rows) and rows[end + 1].is_boxed:
        end += 1
    said = (at for at in range(start, end + 1) if at != position)
    return next((at for at in said if rows[at].role in (None, LineRole.COMPLAINT)), None)


def _is_a_sentence(row: LogRow) -> bool:
    """Some programs sign off with a saying in capitals."""
    has_words = len(re.findall(r"[^\W\d_]{2,}", row.text)) > 2 and not row.text.isupper()
    return row.role is None and has_words and row.text.rstrip(" *").endswith((".", "!", ")"))
