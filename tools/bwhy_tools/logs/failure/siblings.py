"""Reading the logs of many like runs. Logs with the same skeleton are judged only once.

A log's skeleton is its notable lines, without their figures, and how far apart they are.
"""

import re
from collections import Counter
from collections.abc import Hashable
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.logs.failure.catalogue import Label
from bwhy_tools.logs.failure.cause import FirstCause
from bwhy_tools.logs.failure.digest import Digester
from bwhy_tools.logs.failure.later_output import MESSAGE_LINES, REPORT_LINES
from bwhy_tools.logs.failure.reader import FailureReader, LabelledLog, LogVerdict
from bwhy_tools.logs.failure.roles import TROUBLE, LineRole
from bwhy_tools.logs.failure.rows import LogRow, drawn_lines, lines_left_out, own_words
from bwhy_tools.logs.failure.screen import has_a_word, lines_with, without_figures
from bwhy_tools.logs.failure.signature import place_in, signature_of
from bwhy_tools.logs.failure.tools import Tool

END_LINES = 100
MAX_REMEMBERED = 20_000
_ORDINARY = (None, LineRole.HARMLESS)


class LogSummary(NamedTuple):
    """What one log says, and what its siblings are needed to judge."""

    verdict: LogVerdict
    troubles: frozenset[str]  # the signatures of its lines of trouble
    roles: frozenset[LineRole | None]
    outlived: FirstCause | None  # its likeliest error, if it went on after that with no verdict

    @property
    def cause(self) -> FirstCause | None:
        return self.outlived or self.verdict.cause

    def quoting(self, number: int, line: str) -> "LogSummary":
        """The same summary, with another log's line as its cause."""
        assert self.cause
        shown = mask_secrets(own_words(line)[0]).strip()
        cause = self.cause._replace(
            line=shown, number=number, excerpt=[shown], details=[], runners_up=()
        )
        if self.outlived:
            return self._replace(outlived=cause)
        return self._replace(verdict=self.verdict._replace(cause=cause))


class _Skeleton(NamedTuple):
    key: Hashable
    notable: list[tuple[int, str]]  # lines, with their numbers
    stretches: list[list[bytes]]  # the shapes of the ordinary lines around those


class SiblingReader:
    def __init__(self, reader: FailureReader):
        self._reader = reader
        self._catalogue = reader.catalogue
        self.digest = Digester(reader.judge(lru_cache(MAX_REMEMBERED)(reader.weight_of)), END_LINES)
        self._label = lru_cache(MAX_REMEMBERED)(self._label_of)
        self._reducer_for = lru_cache(MAX_REMEMBERED)(self._reducer_of)
        # By the shape of a line: the words in it by which tools are known.
        self._words: dict[bytes, frozenset[str]] = {}
        self._reducers: dict[frozenset[Tool], _Reducer] = {}
        # By skeleton: the summary, and which of the skeleton's lines is its cause.
        self._summaries: dict[Hashable, tuple[LogSummary, int | None]] = {}
        # The skeletons whose summary also depends on what their ordinary lines are.
        self._turning_on_output: set[Hashable] = set()

    def read(self, text: str, has_failed: bool, noise: frozenset[str] = frozenset()) -> LogSummary:
        if self._has_no_skeleton(text):
            return self._summary(self._reader.labelled(text, self._label), has_failed, noise)
        skeleton, notable, stretches = self._skeleton(text)
        key: Hashable = skeleton, has_failed, noise
        known = self._summaries.get(key)
        if known is None and key in self._turning_on_output:
            key = key, *map(_shape_counts, stretches)
            known = self._summaries.get(key)
        if known:
            summary, position = known
            return summary if position is None else summary.quoting(*notable[position])
        log = self._reader.labelled(text, self._label)
        summary = self._summary(log, has_failed, noise)
        if key == (skeleton, has_failed, noise) and _turns_on_ordinary_output(log.rows):
            if len(self._turning_on_output) < MAX_REMEMBERED:
                self._turning_on_output.add(key)
            key = key, *map(_shape_counts, stretches)
        cause, numbers = summary.cause, [number for number, _ in notable]
        # A skeleton says nothing of the paths or the features that a log names.
        is_general = not summary.verdict.pointers and not (cause and cause.trail)
        if is_general and len(self._summaries) < MAX_REMEMBERED:
            if cause is None:
                self._summaries[key] = summary, None
            elif cause.number in numbers:
                self._summaries[key] = summary, numbers.index(cause.number)
        return summary

    def _has_no_skeleton(self, text: str) -> bool:
        """A skeleton lacks what was drawn over, and the figures that a site's pattern may want."""
        if "\r" in text and any(drawn_lines(line)[1:] for line in text.split("\n") if "\r" in line):
            return True
        if not self._catalogue.own_clues:
            return False
        encoded = f"{text}\n".encode(errors="replace")
        starts = lines_with(self._catalogue.own_clues, encoded)
        lines = (encoded[at : encoded.index(b"\n", at)].decode() for at in starts)
        return any(self._catalogue.own_kind_of(own_words(line)[1]) for line in lines)

    def _summary(self, log: LabelledLog, has_failed: bool, noise: frozenset[str]) -> LogSummary:
        verdict = self._reader.verdict_on(log, has_failed, noise, wants_a_guess=True)
        # That one run got its license after a wait does not excuse another that never did.
        meaning = self._reader.licenses.meaning
        troubled = [row for row in log.rows if row.role in TROUBLE and not meaning(row.text)]
        roles = frozenset(row.role for row in log.rows)
        cause = verdict.cause
        is_open = verdict.outcome != "failed" and not verdict.is_stated
        outlived = cause if cause and cause.is_marked and is_open else None
        if outlived or (verdict.outcome == "passed" and not has_failed):
            verdict = verdict._replace(cause=None, pointers=())
        return LogSummary(
            verdict, frozenset(signature_of(r.text) for r in troubled), roles, outlived
        )

    def _skeleton(self, text: str) -> _Skeleton:
        lines = text.removesuffix("\n").split("\n")
        shapes = without_figures(text.encode(errors="replace")).split(b"\n")[: len(lines)]
        distinct, known = set(shapes), self._words
        if len(known) > MAX_REMEMBERED:
            known = self._words = {}
        for shape in distinct.difference(known):
            known[shape] = self._catalogue.toolbox.words_in(
                own_words(lines[shapes.index(shape)])[0]
            )
        words = frozenset[str]().union(*map(known.__getitem__, distinct))
        skeleton = self._reducer_for(words).skeleton(lines, shapes)
        return _Skeleton((words, skeleton.key), skeleton.notable, skeleton.stretches)

    def _reducer_of(self, words: frozenset[str]) -> "_Reducer":
        tools = self._catalogue.toolbox.named_by(words)
        return self._reducers.setdefault(frozenset(tools), _Reducer(self._reader, tools))

    def _label_of(self, words: str, tools: tuple[Tool, ...]) -> Label:
        reducer = self._reducers.get(frozenset(tools))
        known = reducer and reducer.ordinary.get(without_figures(words.encode(errors="replace")))
        if known and not self._catalogue.own_kind_of(words):
            return known
        return self._catalogue.label(words, tools)


class _Reducer:
    """Reduces the logs of one set of tools to their skeletons."""

    def __init__(self, reader: FailureReader, tools: tuple[Tool, ...]):
        self._reader = reader
        self._tools = tools
        self._token = lru_cache(MAX_REMEMBERED)(self._token_of)
        self._seen_once: set[bytes] = set()
        self.ordinary: dict[bytes, Label | None] = {}

    def skeleton(self, lines: list[str], shapes: list[bytes]) -> _Skeleton:
        tokens, notable, stretches = [], [], []
        start = skipped = 0
        for at in [at for at, known in enumerate(map(self.ordinary.get, shapes)) if not known]:
            if left_out := lines_left_out(lines[at]):
                skipped += left_out - 1
            elif (token := self._notable(lines[at], shapes[at])) is not None:
                tokens.append(token)
                stretches.append(shapes[start:at])
                notable.append((at + 1 + skipped, lines[at]))
                start = at + 1
        stretches.append(shapes[start:])
        return _Skeleton((*tokens, *map(_stretch, stretches), skipped > 0), notable, stretches)

    def _notable(self, line: str, shape: bytes) -> Hashable:
        if shape in self._seen_once and shape not in self.ordinary:
            self.ordinary[shape] = self._whatever_its_figures(line)
        elif len(self._seen_once) < MAX_REMEMBERED:
            self._seen_once.add(shape)
        return self._token(line)

    def _token_of(self, line: str) -> Hashable:
        """None for ordinary output."""
        catalogue = self._reader.catalogue
        shown, words, _ = own_words(line)
        label = catalogue.label(words, self._tools)
        if label.role in (LineRole.FINISHED, LineRole.CLEAN):
            return label.role, label.said
        if label.role is LineRole.PASSED:
            return label.role, label.family, label.said, "all " in words.lower()
        says_where = words.startswith((" ", "\t")) and place_in(words)
        says_what = has_a_word(line.encode(errors="replace")) or self._reader.licenses.meaning(
            words
        )
        is_plain = label.role in _ORDINARY and not catalogue.toolbox.has_a_banner(shown)
        if is_plain and not (says_where or says_what):
            return None
        return label.role, label.kind and label.kind.id, label.said, signature_of(words)

    def _whatever_its_figures(self, line: str) -> Label | None:
        """Give the label of a line that is ordinary with any figures, as "exit 0" is not."""
        variants = [line, *(re.sub(r"\d+", digit, line) for digit in "01")]
        if any(map(self._token, variants)):
            return None
        return self._reader.catalogue.label(own_words(line)[1], self._tools)


def _turns_on_ordinary_output(rows: list[LogRow]) -> bool:
    """Without a verdict after it, an error is judged by the output around it."""
    since_a_pass = list(takewhile(lambda row: row.role is not LineRole.PASSED, reversed(rows)))
    is_settled = any(row.family == "test" or row.is_the_tools_own for row in since_a_pass)
    return not is_settled and any(row.role in TROUBLE for row in since_a_pass)


def _shape_counts(shapes: list[bytes]) -> Hashable:
    return frozenset((shape, min(n, MESSAGE_LINES + 1)) for shape, n in Counter(shapes).items())


def _stretch(shapes: list[bytes]) -> Hashable:
    """A few ordinary lines may belong to a message. Of more, only the rough number matters."""
    if len(shapes) <= MESSAGE_LINES:
        return tuple(shapes)
    return min(len(shapes) - 1, REPORT_LINES) // MESSAGE_LINES
