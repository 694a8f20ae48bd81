"""Reading RLM's debug log and its report log, whose events have a date and no year.

05/11 15:25 (acme) OUT: solver v2.04 by ada@cmp001 (4 licenses)
05/11 15:26 (acme) DENIED: (1) solver v2.1 to bo@cmp002
05/11 15:26 (acme)         All licenses in use

OUT solver 2.04 1 ada cmp001 "" 4 4 0 41 41 3ec "" "" "" 05/11 15:25:00
DENY solver 2.1 bo cmp002 "" 1 -22 1 05/11 15:26
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from bwhy_tools.facts.license_use import DAY, HOUR, Reason, from_wall
from bwhy_tools.licenses.records.events import (
    ALIVE,
    DENIED,
    DEQUEUED,
    HELD,
    IN,
    OUT,
    QUEUED,
    SERVED,
    STARTED,
    STOPPED,
    Event,
    LogReader,
    Said,
    seat_count,
    stated_seats,
)

DEBUG_LINE = re.compile(r"^(\d\d/\d\d {1,2}\d\d?:\d\d(?::\d\d)?) \(([\w.-]++)\)(.*)", re.MULTILINE)
REPORT_LINE = re.compile(
    r'^(?:RLM Report Log Format|(?:OUT|DENY|IN \d{1,2}) \S++ \S++ (?:\S++ ){2,3}")', re.MULTILINE
)
_STAMP = re.compile(r"(?<![\d/:])(?:(\d\d)/(\d\d)(?:/(\d{4}))? {1,2})?(\d\d?):(\d\d)(?::(\d\d))?")
_DEBUG_EVENT = re.compile(
    r"(OUT|IN|DENIED|QUEUED|DEQUEUED): (?:\(([^)]*+)\) )?"
    r"(.{1,80}?) v\S++ (?:by|to|for) ([^@]++@\S++)"
)
_WORD = re.compile(r'"[^"]*+"|\S++')
_CODES = {
    "-22": Reason.SEATS,
    "-14": Reason.MAX,
    **dict.fromkeys(("-10", "-11"), Reason.EXCLUDED),
    **dict.fromkeys(("-12", "-13"), Reason.NOT_INCLUDED),
    **dict.fromkeys(("-3", "-6"), Reason.NOT_SERVED),
    **dict.fromkeys(("-1", "-18"), Reason.ABSENT),
}
_WORDS = {
    "in use": Reason.SEATS,
    "max": Reason.MAX,
    "exclude": Reason.EXCLUDED,
    "include": Reason.NOT_INCLUDED,
    **dict.fromkeys(("expired", "version"), Reason.NOT_SERVED),
    **dict.fromkeys(("support", "no license"), Reason.ABSENT),
}
_SOME_YEAR = 2000


@dataclass
class _Dated(LogReader):
    year: int = _SOME_YEAR
    month: int = 0

    def find_start(self, chunks: Iterable[str], modified: int) -> bool:
        """Count the new years up to the first year. False: there is none, but the file's own."""
        trial = self._up_to_a_date(chunks)
        if trial.correction is not None:
            self.year += trial.correction
            return True
        last, latest = from_wall(trial.now, None), from_wall(modified + DAY, None)
        is_last_years = (last.month, last.day) > (latest.month, latest.day)
        self.year += latest.year - is_last_years - trial.year
        return False

    def _advance(self, stamp: re.Match[str]) -> None:
        month, day, year, hours, minutes, seconds = (int(part or 0) for part in stamp.groups())
        own_year = year or self.year + (0 < month < self.month - 1)
        number = self._day_number(own_year, month, day) if month else self.now // DAY
        if number is None:
            raise ValueError(stamp[0])
        if year and self.correction is None:
            self.correction = year - self.year - (0 < month < self.month)
        self.year, self.month = own_year, month or self.month
        at = number * DAY + hours * HOUR + minutes * 60 + seconds
        # The small format has only the time of day, and a denial only the minute.
        self.now = max(self.now, at + DAY if not month and at < self.now - 2 * HOUR else at)


@dataclass
class RlmDebugLog(_Dated):
    form: Literal["rlm-debug"] = "rlm-debug"

    def events(self, text: str) -> Iterator[Event]:
        lines = DEBUG_LINE.findall(text)
        for (stamp, daemon, said), following in zip(lines, [*lines[1:], None], strict=False):
            try:
                for each in _STAMP.finditer(stamp):
                    self._advance(each)
                yield self._event(stamp, daemon, said.strip(), following[2] if following else "")
            except ValueError:
                self.not_understood += 1

    def _event(self, stamp: str, daemon: str, text: str, following: str) -> Event:
        if text.startswith(("OUT:", "IN:", "DENIED:")) and not _DEBUG_EVENT.match(text):
            raise ValueError(text)
        if event := _DEBUG_EVENT.match(text):
            kind, note, feature, who = event.groups()
            seats = stated_seats(text, note if note and note.isdigit() else "1")
            why = following.strip() if following.startswith("  ") else ""
            reason = next((_WORDS[word] for word in _WORDS if word in why.lower()), Reason.OTHER)
            said = Said(reason, f"{stamp} ({daemon}) {text} {why}") if kind == DENIED else None
            return self.now, kind, feature, who, seats, self.name, daemon, said
        is_start = text.startswith("Server started on")
        kind = STARTED if is_start else STOPPED if text.startswith("Shutdown request") else ALIVE
        return self.now, kind, "", "", 0, self.name, "" if daemon == "rlm" else daemon, None


@dataclass
class RlmReportLog(_Dated):
    form: Literal["rlm-report"] = "rlm-report"
    vendor: str = ""
    pools: dict[str, dict[str, int]] = field(default_factory=dict)
    # Processes can share a seat, which is then free when the last of them has checked it in.
    shares: dict[str, str] = field(default_factory=dict)  # by handle
    seats: dict[str, tuple[str, str, int, int]] = field(default_factory=dict)  # by share

    def events(self, text: str) -> Iterator[Event]:
        for line in text.split("\n"):
            # A quoted field may hold anything.
            words = ['""' if word[0] == '"' else word for word in _WORD.findall(line)]
            try:
                yield from self._read(words, line.strip()) if words else ()
            except (ValueError, IndexError):
                self.not_understood += 1

    def _read(self, words: list[str], line: str) -> Iterator[Event]:
        kind = words[0]
        if kind == "ISV:":
            self.vendor = words[1].rstrip(",")
        elif kind == "PRODUCT":
            pools = self.pools.setdefault(words[1], {})
            pools[words[3]] = seat_count(words[4])
            yield self._event(SERVED, words[1], seats=sum(pools.values()))
        elif stamp := _STAMP.search(" ".join(words)):
            self._advance(stamp)
            yield from self._dated(kind, words, line)
        elif kind in (OUT, IN, "DENY"):
            raise ValueError(line)

    def _dated(self, kind: str, words: list[str], line: str) -> Iterator[Event]:
        if kind == IN:
            yield from self._check_in(words)
        elif kind in (OUT, "INUSE"):
            feature, who, (count, *figures) = _request(words)
            # Only the full forms of OUT give the seats in use, and only a later INUSE its share.
            handle, share = figures[2:4] if kind == OUT and len(figures) > 3 else figures[:2]
            share = handle if kind == "INUSE" and len(figures) < 5 else share
            if handle not in self.shares:
                self.shares[handle] = share
                _, holder, seats, sharers = self.seats.get(share, ("", who, seat_count(count), 0))
                self.seats[share] = feature, holder, seats, sharers + 1
                yield self._event(OUT if kind == OUT else HELD, feature, who, seats * (not sharers))
        elif kind == "DENY":
            feature, who, (count, why, is_last, *_) = _request(words)
            said = Said(_CODES.get(why, Reason.OTHER), line, is_last != "0")
            yield self._event(DENIED, feature, who, seat_count(count), said)
        elif kind in ("QUE", "DEQUE") and '""' in words:
            feature, who, (count, *_) = _request(words[kind == "DEQUE" :])
            yield self._event(
                QUEUED if kind == "QUE" else DEQUEUED, feature, who, seat_count(count)
            )
        elif kind in ("START", "SHUTDOWN"):
            # Each file starts with a list of the seats that are out.
            self.shares, self.seats, self.pools = {}, {}, {}
            yield self._event(STARTED if kind == "START" else STOPPED)
        else:
            if kind == "REREAD":
                self.pools = {}
            yield self._event(ALIVE)

    def _check_in(self, words: list[str]) -> Iterator[Event]:
        is_small = '""' not in words
        handle = words[3] if is_small else _request(words[1:])[2][3]
        if (share := self.shares.pop(handle, None)) is not None:
            feature, who, seats, sharers = self.seats.pop(share)
            if sharers > 1:
                self.seats[share] = feature, who, seats, sharers - 1
            yield self._event(IN, feature, who, seats * (sharers == 1))
        elif not is_small:
            feature, who, (count, *_) = _request(words[1:])
            yield self._event(IN, feature, who, seat_count(count))

    def _event(
        self, kind: str, feature: str = "", who: str = "", seats: int = 0, said: Said | None = None
    ) -> Event:
        return self.now, kind, feature, who, seats, self.name, self.vendor, said


def _request(words: list[str]) -> tuple[str, str, list[str]]:
    """Split a record at the vendor's own quoted field, which follows the user and the host."""
    at = words.index('""', 6 if words[3].isdigit() and words[0] in (OUT, "INUSE") else 5)
    return words[1], f"{words[at - 2]}@{words[at - 1]}", words[at + 1 :]
