"""Trying many patterns on many lines. A line needs one of a pattern's fixed words to match it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from re import _parser  # type: ignore[attr-defined]
from typing import Any, Generic, TypeVar

from ahocorasick_rs import AhoCorasick

from bwhy_tools.base.site_patterns import Matcher

T = TypeVar("T")


class PatternTable(Generic[T]):
    """Entries with their patterns, which ignore case. Each is compiled once a line needs it."""

    def __init__(
        self,
        entries: Iterable[tuple[T, Sequence[str]]],
        compile: Callable[[str, int], Matcher] = re.compile,
    ):
        self._rows = [(entry, source) for entry, sources in entries for source in sources]
        self._compiled = cache(lambda source: compile(source, re.I))
        rows_of = defaultdict(list)
        for position, (_, source) in enumerate(self._rows):
            for clue in _clues_of(source, lambda letter: True):
                rows_of[clue].append(position)
        self._always = rows_of.pop("", [])
        self._rows_of = list(rows_of.values())
        self._finder = AhoCorasick(list(rows_of))

    def matching(self, text: str) -> Iterator[T]:
        """Yield the entries that match, in their order. A site's pattern raises `SlowPattern`."""
        found = self._finder.find_matches_as_indexes(text.lower(), overlapping=True)
        rows = {row for clue, _, _ in found for row in self._rows_of[clue]}
        for position in sorted(rows.union(self._always)):
            entry, source = self._rows[position]
            if self._compiled(source).search(text):
                yield entry


def checked(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Raises `ValueError`."""
    for pattern in patterns:
        try:
            re.compile(pattern, re.I)
        except re.error as error:
            raise ValueError(f"{pattern!r} is no regular expression: {error}") from error
    return patterns


def clues_in_a_file(sources: Iterable[str]) -> frozenset[bytes]:
    """Colour codes may stand between words, and other letters depend on the log's encoding."""
    clues = partial(_clues_of, may_use=lambda letter: letter.isascii() and letter.isalnum())
    return frozenset(clue.encode() for source in sources for clue in clues(source))


def _clues_of(source: str, may_use: Callable[[str], bool]) -> set[str]:
    """Give words of which every match has one. The empty word is in every line."""

    def clues(parts: Any) -> list[str]:
        return max(choices(parts), key=lambda words: min(map(len, words)))

    def choices(parts: Any) -> Iterator[list[str]]:
        word = ""
        for operation, value in parts:
            if operation is _parser.LITERAL and may_use(chr(value)):
                word += chr(value).lower()
                continue
            yield [word]
            word = ""
            if operation is _parser.SUBPATTERN:
                yield clues(value[-1])
            elif operation is _parser.BRANCH:
                yield [clue for branch in value[1] for clue in clues(branch)]
        yield [word]

    return set(clues(_parser.parse(source, re.I).data))
