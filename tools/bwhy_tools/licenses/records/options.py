"""Reading a vendor daemon's options file, and finding the line that stops a user.

GROUP analog ada bo
MAX 6 solver GROUP analog
RESERVE 2 solver HOST cmp001
INCLUDE "solver asset_info=220668" USER ada
"""

import re
from collections import Counter, defaultdict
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


def _short(host: str) -> str:
    return host.lower().partition(".")[0]


class Names:
    """Whom a rule names. A group may have thousands, and is asked about every holder."""

    def __init__(self, names: Sequence[str]):
        self._exact, self._lowered = set(names), {name.lower() for name in names}
        self._patterns = [name for name in names if "*" in name or "?" in name]
        self._has_addresses = any(re.fullmatch(r"[\d.*]+", name) for name in names)
        self._by_short_name = defaultdict(list)
        for name in self._lowered:
            self._by_short_name[_short(name)].append(name)

    def has_user(self, user: str, ignores_case: bool) -> bool | None:
        """Managers and their versions differ on case and on wildcards."""
        is_alike = user.lower() in self._lowered
        if user in self._exact or "*" in self._exact or (is_alike and ignores_case):
            return True
        return None if is_alike or self._matches(user, ignores_case=True) else False

    def has_host(self, host: str, ignores_case: bool) -> bool | None:
        alike = self._by_short_name.get(_short(host), ())
        if any(same_host(each, host) for each in alike) or self._matches(host, ignores_case):
            return True
        # The server may know a host by its full name, and the scheduler by its short one.
        may_match = any(fnmatchcase(_short(host), _short(x)) for x in self._patterns)
        return None if may_match or self._has_addresses else False

    def _matches(self, name: str, ignores_case: bool) -> bool:
        fold = str.lower if ignores_case else str
        return any(fnmatchcase(fold(name), fold(each)) for each in self._patterns)


@dataclass
class Options:
    path: str
    rules: list[Rule] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=dict)  # by "GROUP name"
    ignores_case: bool = False
    silenced: list[str] = field(default_factory=list)  # the kinds of events that are not logged
    not_understood: list[int] = field(default_factory=list)
    _names: dict[str, Names] = field(default_factory=dict, compare=False)

    def names_in(self, rule: Rule) -> Names | None:
        """None for a group that this file does not define."""
        key = f"{rule.type} {rule.name}"
        names = self.groups.get(key) if rule.type.endswith("GROUP") else [rule.name]
        if names is not None and key not in self._names:
            self._names[key] = Names(names)
        return self._names.get(key)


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
        # A near miss, such as INCLUDE_ALL, is no keyword that can be passed over.
        elif not keyword.isidentifier() or keyword.replace("_", "") in _LISTS:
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
    # RLM's way to give each user a cap of their own.
    whom = "ALL_USERS" if (keyword, kind, words[1]) == ("MAX", "USER", "*") else words[1]
    return Rule(number, line, keyword, int(count), name or None, kind, whom, bool(pool))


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
        includes = self._rules("INCLUDE")
        # Managers differ on whether one of the two lists can make up for the other.
        may_be_in = any(x.is_for_one_pool or self._is_in(x) is not False for x in includes)
        if not is_said and (may_be_in or self.options.not_understood):
            return None
        for is_for_all in (False, True):
            rules = [each for each in includes if (each.feature is None) is is_for_all]
            if rules and not any(map(self._is_in, rules)):
                return Binding(self.options.path, rules[0])
        return None

    def capped(self, wanted: int, is_said: bool) -> Binding | None:
        """Find the MAX line with the least room, if that is too little or no other can be meant."""
        rules = self._caps()
        caps = [
            Binding(self.options.path, x, self._seats_under(x)) for x in rules if self._is_in(x)
        ]
        cap = min(caps, key=lambda each: each.rule.seats - each.used, default=None)
        if cap is None:
            return None
        if cap.used + wanted > cap.rule.seats:
            return cap if is_said or not cap.rule.is_for_one_pool else None
        return cap if is_said and None not in map(self._is_in, rules) else None

    def kept_from(self, wanted: int, is_said: bool) -> Binding | None:
        """Find a reservation for others that is not used up, where its seats would be enough."""
        free = self.feature.free
        if free is None or not free < wanted <= free + self.feature.reserved:
            return None
        for rule in self._rules("RESERVE"):
            is_in = self._is_in(rule)
            is_for_others = is_in is False or (is_in is None and is_said)
            if is_for_others and sum(seats for _, seats in self._seats_under(rule)) < rule.seats:
                return Binding(self.options.path, rule)
        return None

    def _caps(self) -> list[Rule]:
        rules = self._rules("MAX")
        for kind, everyone in (("USER", "ALL_USERS"), ("GROUP", "ALL_GROUPS")):
            # A line for one name is an exception if it comes first, and void otherwise.
            if general := next((x for x in rules if (x.type, x.name) == (kind, everyone)), None):
                rules = [x for x in rules if x.type != kind or x.number < general.number]
                names = [self.user] if kind == "USER" else self._group_names()
                excepted = {each.name for each in rules if each.type == kind}
                rules += [general._replace(name=name) for name in names if name not in excepted]
        return rules

    def _seats_under(self, rule: Rule) -> tuple[tuple[str, int], ...]:
        seats = Counter[str]()
        for each in self.feature.checkouts:
            if self._replace(user=each.user, host=each.host)._is_in(rule):
                seats[each.user] += each.seats
        return tuple(seats.items())

    def _rules(self, keyword: str) -> list[Rule]:
        name = self.feature.name
        return [x for x in self.options.rules if x.keyword == keyword and x.feature in (None, name)]

    def _group_names(self) -> list[str]:
        return [x.removeprefix("GROUP ") for x in self.options.groups if x.startswith("GROUP ")]

    def _is_in(self, rule: Rule) -> bool | None:
        """None: that depends on something that a server's lists do not show."""
        names = self.options.names_in(rule)
        if names is None or rule.type not in ("USER", "GROUP", "HOST", "HOST_GROUP"):
            return None
        is_group = rule.type.endswith("GROUP")
        if rule.type in ("USER", "GROUP"):
            return names.has_user(self.user, is_group and self.options.ignores_case)
        return names.has_host(self.host, is_group and self.options.ignores_case)
