"""Profiles of tools: how each announces itself, words its messages and ends."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ahocorasick_rs import AhoCorasick

from bwhy_tools.base.site_patterns import Matcher
from bwhy_tools.logs.failure.roles import LineRole

# A profile's lists of patterns, in the order in which they are tried, after its `count`.
ROLES = {
    "survived": LineRole.SURVIVED,
    "closing": LineRole.CONSEQUENCE,
    "heading": LineRole.FATAL,
    "fatal": LineRole.FATAL,
    "error": LineRole.ERROR,
    "passed": LineRole.PASSED,
    "clean": LineRole.CLEAN,
    "harmless": LineRole.HARMLESS,
}


class Said(NamedTuple):
    """What a line is in one tool's syntax."""

    tool: "Tool"
    role: LineRole
    message_id: str | None = None
    errors: int | None = None  # of a closing count
    is_heading: bool = False


@dataclass(eq=False)
class Tool:
    """data/failures/tools.toml explains each field."""

    id: str
    compile: Callable[[str], Matcher]
    patterns: dict[str, Sequence[str]]
    announces: Sequence[str] = ()
    signs: Sequence[str] = ()
    needs_a_sign: bool = False
    begins_at_a_sign: bool = False
    simulates: bool = False
    wraps: bool = False
    reports_at_length: bool = False

    @cached_property
    def _compiled(self) -> list[tuple[str, Matcher]]:
        lists = ((name, self.patterns.get(name, ())) for name in ("count", *ROLES))
        return [(name, self.compile(source)) for name, sources in lists for source in sources]

    def read(self, text: str) -> Said | None:
        """Raises `SlowPattern`, for a site's tool."""
        errors = None
        for name, pattern in self._compiled:
            if not (found := pattern.search(text)):
                continue
            groups = found.groupdict()
            if name != "count":
                return Said(self, ROLES[name], groups.get("id"), errors, name == "heading")
            figure = (groups.get("errors") or "0")[:12]
            if errors := int(figure) if figure.isdecimal() else 0:
                return Said(self, LineRole.CONSEQUENCE, errors=errors)
        return None if errors is None else Said(self, LineRole.HARMLESS, errors=errors)


ANY_SIMULATOR = Tool("", re.compile, {}, simulates=True)


class Sighted(NamedTuple):
    tool: Tool
    # Lines, from 0. A tool that shows no banner before its other signs has run from the start.
    since: int
    last_banner: int | None


class Toolbox:
    def __init__(self, tools: Sequence[Tool]):
        self.tools = tools
        self._users: dict[str, list[tuple[Tool, bool]]] = defaultdict(list)
        for tool in tools:
            for is_banner, words in ((True, tool.announces), (False, tool.signs)):
                for word in words:
                    self._users[word].append((tool, is_banner))
        self._words = list(self._users)
        self._finder = AhoCorasick(self._words)

    def words_in(self, text: str) -> frozenset[str]:
        return frozenset(self._finder.find_matches_as_strings(text, overlapping=True))

    def has_a_banner(self, text: str) -> bool:
        return any(is_banner for word in self.words_in(text) for _, is_banner in self._users[word])

    def named_by(self, words: frozenset[str]) -> tuple[Tool, ...]:
        named = {tool for word in words for tool, _ in self._users[word]}
        return tuple(tool for tool in self.tools if tool in named)

    def sighted(self, lines: Sequence[str]) -> list[Sighted]:
        """List the tools that wrote these lines, in the order in which they began."""
        banners, first_signs = defaultdict(list), dict[Tool, int]()
        for number, tool, is_banner in self._sightings("\n".join(lines)):
            if is_banner:
                banners[tool].append(number)
            else:
                first_signs.setdefault(tool, number)
        found = []
        for tool in self.tools:
            own, sign = banners.get(tool), first_signs.get(tool)
            if sign is None and (not own or tool.needs_a_sign):
                continue
            since = own[0] if own and (sign is None or own[0] <= sign) else 0
            since = sign if sign and tool.begins_at_a_sign and not own else since
            sighted = Sighted(tool, since, own[-1] if own else None)
            found.append((since, own[0] if own else sign, sighted))
        return [each for *_, each in sorted(found, key=lambda each: each[:2])]

    def _sightings(self, text: str) -> Iterator[tuple[int, Tool, bool]]:
        at = number = 0
        for word, _, end in self._finder.find_matches_as_indexes(text, overlapping=True):
            number, at = number + text.count("\n", at, end), end
            for tool, is_banner in self._users[self._words[word]]:
                yield number, tool, is_banner


def tool_from(
    table: dict[str, Any], known: Sequence[Tool], compile: Callable[[str], Matcher] = re.compile
) -> Tool:
    """A tool that is `like` a known one has that one's patterns where it gives none of its own."""
    patterns = {name: table[name] for name in ("count", *ROLES) if name in table}
    fields = {k: v for k, v in table.items() if k not in (*patterns, "like", "license")}
    like = next((tool for tool in known if tool.id == table.get("like")), None)
    if like is None:
        return Tool(compile=compile, patterns=patterns, **fields)
    fields = {"announces": (), "signs": ()} | fields
    return replace(like, compile=compile, patterns=like.patterns | patterns, **fields)
