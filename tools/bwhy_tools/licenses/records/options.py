"""Reading a vendor daemon's options file, and finding the line that stops a user.

GROUP analog ada bo
MAX 6 solver GROUP analog
RESERVE 2 solver HOST cmp001
INCLUDE "solver asset_info=220668" USER ada
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.licenses import Feature

_WORD = re.compile(r'"([^"]*+)"|(\S++)')
_COUNTED, _LISTS = ("MAX", "RESERVE"), ("INCLUDE", "EXCLUDE", "INCLUDEALL", "EXCLUDEALL")
_TYPES = ("USER", "HOST", "GROUP", "HOST_GROUP", "DISPLAY", "INTERNET", "INTERNET_GROUP", "PROJECT")


class Rule(NamedTuple):
    number: int  # of its line
    line: str
    keyword: str
    seats: int
    feature: str | None  # None: all of the daemon's
    type: str
    name: str
    is_for_one_pool: bool = False  # so other pools of the feature may still serve


@dataclass
class Options:
    path: str
    rules: list[Rule] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=dict)  # by "GROUP name"
    ignores_case: bool = False
    silenced: list[str] = field(default_factory=list)  # the kinds of events that are not logged
    not_understood: list[int] = field(default_factory=list)


def parse_options(text: str, path: str) -> Options:
    """`text` has been `tidied`."""
    options = Options(path)
    for number, line in enumerate(text.split("\n"), start=1):
        if not line:
            continue
        keyword, *words = [quoted or plain for quoted, plain in _WORD.findall(line)]
        keyword = keyword.upper()
        if keyword in ("GROUP", "USER_GROUP", "HOST_GROUP") and words:
            group = f"{keyword.removeprefix('USER_')} {words[0]}"
            options.groups.setdefault(group, []).extend(words[1:])
        elif keyword == "GROUPCASEINSENSITIVE":
            options.ignores_case = [word.upper() for word in words[:1]] == ["ON"]
        elif keyword == "NOLOG":
            options.silenced += [word.upper() for word in words[:1]]
        elif keyword in (*_COUNTED, *_LISTS):
            if rule := _rule(number, line, keyword, words):
                options.rules.append(rule)
            else:
                options.not_understood.append(number)
        elif not keyword.isidentifier():
            options.not_understood.append(number)
    return options


def tidied(text: str) -> str:
    """Drop the comments and join continued lines. Each rule keeps the number of its line."""
    lines: list[list[str]] = []
    first, is_continued = 0, False
    for line in re.split(r"\r\n?|\n", text.replace("\ufeff", "")):
        line = re.sub(r"(?<!\S)#.*", "", line).strip()
        first = first if is_continued else len(lines)
        lines.append([])
        lines[first] += line.removesuffix("\\").split()
        is_continued = line.endswith("\\")
    return "\n".join(map(" ".join, lines))


def _rule(number: int, line: str, keyword: str, words: list[str]) -> Rule | None:
    count = words.pop(0) if keyword in _COUNTED and words else "0"
    feature = words.pop(0) if words and not keyword.endswith("ALL") else ""
    kind = words[0].upper().removeprefix("USER_") if words else ""
    if not (re.fullmatch(r"[0-9]{1,9}", count) and words[1:] and kind in _TYPES):
        return None
    name, *pool = re.split("[: ]", feature, maxsplit=1)
    keyword = keyword.removesuffix("ALL")
    return Rule(number, line, keyword, int(count), name or None, kind, words[1], bool(pool))


def governing(files: Sequence[Options], feature: str, vendor: str | None) -> list[Options]:
    """An options file does not say whose it is. Its name may, or else the features in it."""
    own = [each for each in files if vendor and _is_named_for(each, vendor)]
    naming = [each for each in files if any(rule.feature == feature for rule in each.rules)]
    return own or naming or [each for each in files if len(files) == 1 and not each.rules]


def _is_named_for(options: Options, vendor: str) -> bool:
    return vendor.lower() in re.split(r"[^a-z0-9_]+", str(PurePath(options.path)).lower())[-3:]


class Binding(NamedTuple):
    path: str
    rule: Rule
    sharers: tuple[tuple[str, int], ...] = ()  # under a cap: each user's seats that count for it

    @property
    def used(self) -> int:
        return sum(seats for _, seats in self.sharers)


class Asker(NamedTuple):
    """One user on one host, before one options file."""

    options: Options
    feature: Feature
    user: str
    host: str

    def excluded(self) -> Binding | None:
        rules = (x for x in self._rules("EXCLUDE") if not x.is_for_one_pool and self._is_in(x))
        return next((Binding(self.options.path, rule) for rule in rules), None)

    def not_included(self, is_said: bool) -> Binding | None:
        """Only the server can judge a project, a display, an address or a pool: `is_said`."""
        for is_for_all in (False, True):
            rules = [x for x in self._rules("INCLUDE") if (x.feature is None) is is_for_all]
            answers = [self._is_in(each) for each in rules]
            is_unsure = None in answers or any(each.is_for_one_pool for each in rules)
            # Managers differ on whether one of the two lists can make up for the other.
            is_unsure = is_unsure or any(map(self._is_in, self._rules("INCLUDE")))
            if rules and not any(answers) and (is_said or not is_unsure):
                return Binding(self.options.path, rules[0])
        return None

    def caps(self) -> list[Binding]:
        """List the MAX lines that hold for this user, the one with the least room first."""
        rules, found = self._rules("MAX"), []
        for kind, everyone in (("USER", "ALL_USERS"), ("GROUP", "ALL_GROUPS")):
            # A line for one name is an exception if it comes first, and void otherwise.
            if general := next((x for x in rules if (x.type, x.name) == (kind, everyone)), None):
                rules = [x for x in rules if x.type != kind or x.number < general.number]
                names = [self.user] if kind == "USER" else self._group_names()
                excepted = {each.name for each in rules if each.type == kind}
                rules += [general._replace(name=name) for name in names if name not in excepted]
        for rule in filter(self._is_in, rules):
            seats: dict[str, int] = {}
            for each in self.feature.checkouts:
                if self._replace(user=each.user, host=each.host)._is_in(rule):
                    seats[each.user] = seats.get(each.user, 0) + each.seats
            found.append(Binding(self.options.path, rule, tuple(seats.items())))
        return sorted(found, key=lambda each: each.rule.seats - each.used)

    def reserved_for_others(self) -> list[Binding]:
        """List the reservations that are not used up, and not this user's."""
        found = []
        for rule in (x for x in self._rules("RESERVE") if self._is_in(x) is not True):
            holders = [self._replace(user=x.user, host=x.host) for x in self.feature.checkouts]
            pairs = zip(holders, self.feature.checkouts, strict=True)
            if sum(seat.seats for holder, seat in pairs if holder._is_in(rule)) < rule.seats:
                found.append(Binding(self.options.path, rule))
        return found

    def _rules(self, keyword: str) -> list[Rule]:
        name = self.feature.name
        return [x for x in self.options.rules if x.keyword == keyword and x.feature in (None, name)]

    def _group_names(self) -> list[str]:
        return [x.removeprefix("GROUP ") for x in self.options.groups if x.startswith("GROUP ")]

    def _is_in(self, rule: Rule) -> bool | None:
        """None: that depends on something that a server's lists do not show."""
        is_group = rule.type.endswith("GROUP")
        names = self.options.groups.get(f"{rule.type} {rule.name}") if is_group else [rule.name]
        if names is None:
            return None
        fold = str.lower if is_group and self.options.ignores_case else str
        if rule.type in ("USER", "GROUP"):
            return any(fold(name) in (fold(self.user), "*") for name in names)
        if rule.type not in ("HOST", "HOST_GROUP"):
            return None
        if any(same_host(x, self.host) or fnmatchcase(fold(self.host), fold(x)) for x in names):
            return True
        return None if any(re.fullmatch(r"[\d.*]+", name) for name in names) else False
