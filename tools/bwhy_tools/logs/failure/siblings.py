"""Reading the logs of many like runs. Most tell the same story, which is then read only once."""

import re
from collections.abc import Hashable
from functools import lru_cache, partial
from typing import NamedTuple

from bwhy_tools.logs.failure.catalogue import MARKED, Label, LineRole
from bwhy_tools.logs.failure.digest import Digester
from bwhy_tools.logs.failure.episodes import MESSAGE_LINES, REPORT_LINES
from bwhy_tools.logs.failure.reader import TROUBLE, FailureReader, FirstCause, LogVerdict, described
from bwhy_tools.logs.failure.rows import LogRow, lines_left_out, own_words, read_rows
from bwhy_tools.logs.failure.screen import has_a_word, without_figures
from bwhy_tools.logs.failure.signature import place_in, signature_of

END_LINES = 100
MAX_REMEMBERED = 20_000
_ORDINARY = (None, LineRole.HARMLESS)


class Story(NamedTuple):
    """What one log says, and what its siblings are needed to judge."""

    verdict: LogVerdict
    troubles: frozenset[str]  # the signatures of its lines of trouble
    roles: frozenset[LineRole | None]
    outlived: FirstCause | None  # its first error, if the run went on after it with no verdict

    @property
    def cause(self) -> FirstCause | None:
        return self.outlived or self.verdict.cause

    def quoting(self, number: int, line: str) -> "Story":
        """Tell the same story with another log's line."""
        assert self.cause
        shown = own_words(line)[0].strip()
        cause = self.cause._replace(line=shown, number=number, excerpt=[shown], details=[])
        if self.outlived:
            return self._replace(outlived=cause, verdict=self.verdict._replace(cause=None))
        return self._replace(verdict=self.verdict._replace(cause=cause))


class SiblingReader:
    def __init__(self, reader: FailureReader):
        self._reader = reader
        self._label = lru_cache(MAX_REMEMBERED)(self._label_of)
        self._token = lru_cache(MAX_REMEMBERED)(self._token_of)
        is_telling = lru_cache(MAX_REMEMBERED)(partial(reader.is_telling, self._label))
        self.digest = Digester(is_telling, END_LINES)
        self._seen_once: set[bytes] = set()
        self._ordinary: dict[bytes, Label | None] = {}
        # By plot: the story, and which of the plot's lines is its cause.
        self._stories: dict[Hashable, tuple[Story, int | None]] = {}

    def read(self, text: str, has_failed: bool, noise: frozenset[str] = frozenset()) -> Story:
        plot, notable = self._plot(text)
        key = plot, has_failed, noise
        if key in self._stories:
            story, position = self._stories[key]
            return story if position is None else story.quoting(*notable[position])
        story = self._story(read_rows(text, self._label), has_failed, noise)
        cause, numbers = story.cause, [number for number, _ in notable]
        # A plot says nothing of the paths or the features that a log names.
        is_general = not story.verdict.pointers and not (cause and cause.trail)
        if is_general and len(self._stories) < MAX_REMEMBERED:
            if cause is None:
                self._stories[key] = story, None
            elif cause.number in numbers:
                self._stories[key] = story, numbers.index(cause.number)
        return story

    def _story(self, rows: list[LogRow], has_failed: bool, noise: frozenset[str]) -> Story:
        verdict = self._reader.verdict_on(rows, has_failed, noise)
        # That one run got its license after a wait does not excuse another that never did.
        troubled = [r for r in rows if r.role in TROUBLE and not self._reader.meaning(r.text)]
        roles = frozenset(row.role for row in rows)
        errors = [position for position, row in enumerate(rows) if row.role in MARKED]
        is_open = verdict.outcome != "failed" and LineRole.PASSED not in roles
        outlived = described(rows, errors[0], None) if errors and is_open else None
        return Story(verdict, frozenset(signature_of(r.text) for r in troubled), roles, outlived)

    def _plot(self, text: str) -> tuple[Hashable, list[tuple[int, str]]]:
        """Reduce a log to its notable lines, and how far apart they are. Also return those."""
        plot: list[Hashable] = []
        notable = []
        lines = text.removesuffix("\n").split("\n")
        shapes = without_figures(text.encode(errors="replace")).split(b"\n")[: len(lines)]
        start = skipped = 0
        for at in [at for at, shape in enumerate(shapes) if not self._ordinary.get(shape)]:
            if left_out := lines_left_out(lines[at]):
                skipped += left_out - 1
            elif (token := self._notable(lines[at], shapes[at])) is not None:
                plot += _stretch(shapes[start:at]), token
                notable.append((at + 1 + skipped, lines[at]))
                start = at + 1
        return (*plot, _stretch(shapes[start:])), notable

    def _notable(self, line: str, shape: bytes) -> Hashable:
        if shape in self._seen_once and shape not in self._ordinary:
            self._ordinary[shape] = self._whatever_its_figures(line)
        elif len(self._seen_once) < MAX_REMEMBERED:
            self._seen_once.add(shape)
        return self._token(line)

    def _token_of(self, line: str) -> Hashable:
        """None for ordinary output."""
        words = own_words(line)[1]
        label = self._label(words)
        if label.role in (LineRole.PASSED, LineRole.FINISHED):
            return label.role, label.family
        says_where = words.startswith((" ", "\t")) and place_in(words)
        says_what = has_a_word(line.encode(errors="replace")) or self._reader.meaning(words)
        if label.role in _ORDINARY and not (says_where or says_what):
            return None
        return label.role, label.kind and label.kind.id, signature_of(words)

    def _whatever_its_figures(self, line: str) -> Label | None:
        """Give the label of a line that is ordinary with any figures, as "exit 0" is not."""
        variants = [line, *(re.sub(r"\d+", digit, line) for digit in "01")]
        return None if any(map(self._token, variants)) else self._label(own_words(line)[1])

    def _label_of(self, words: str) -> Label:
        known = self._ordinary.get(without_figures(words.encode(errors="replace")))
        return known or self._reader.catalogue.label(words)


def _stretch(shapes: list[bytes]) -> Hashable:
    """A few ordinary lines may belong to a message. Of more, only the rough number matters."""
    if len(shapes) <= MESSAGE_LINES:
        return tuple(shapes)
    return min(len(shapes) - 1, REPORT_LINES) // MESSAGE_LINES
