"""Reading FlexNet's debug log, whose events have a time of day and no date.

 7:56:05 (lmgrd) TIMESTAMP 3/30/2016
 8:01:10 (acmed) OUT: "solver" ada@cmp001  (4 licenses)
 8:02:44 (acmed) DENIED: "solver" bo@cmp002  (Licensed number of users already reached. (-4,342))
10:03:36 (lmgrd) (@lmgrd-SLOG@) Start-Date: Sat Feb 18 2017 10:03:36 EST
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from bwhy_tools.facts.license_use import DAY, HOUR, Reason
from bwhy_tools.facts.licenses import MONTHS
from bwhy_tools.licenses.records.events import (
    ALIVE,
    DENIED,
    SERVED,
    STARTED,
    STOPPED,
    UNSUPPORTED,
    Event,
    LogReader,
    Said,
    stated_seats,
)

LINE = re.compile(
    r"^[ \t]{0,8}+(\d{4}-\d\d-\d\d[ T]++|)(\d\d?:\d\d:\d\d)[ \t]++\(([\w.-]++)\)[ \t]*+"
    r'(?:(OUT|IN|DENIED|UNSUPPORTED|QUEUED|DEQUEUED):[ \t]++"?([^"\s]++)"?[ \t]++'
    r"(?:\([^)\n]*+\)[ \t]++)?([^@\n]++@\S++)[ \t]*+)?(.*)",
    re.MULTILINE | re.ASCII,
)
_CODE = re.compile(r"\((-\d{1,4}),")
_REASONS = {
    "-4": Reason.SEATS,
    "-87": Reason.MAX,
    "-38": Reason.EXCLUDED,
    "-39": Reason.NOT_INCLUDED,
    **dict.fromkeys(("-10", "-11", "-21", "-25"), Reason.NOT_SERVED),
    **dict.fromkeys(("-5", "-18"), Reason.ABSENT),
}
_NUMERIC_DATE = re.compile(r"(?:^TIMESTAMP | started on .{0,200}\()(\d\d?)/(\d\d?)/(\d{4})")
_WORDED_DATE = re.compile(
    r"(?:Time|Start-Date): \w{3} (\w{3}) {1,2}"
    r"(\d\d?) (\d{4}) (\d\d:\d\d:\d\d)"
)
_STARTS_DAEMON = re.compile(r"(?:RE)?Started (\S+)", re.IGNORECASE)
_DAEMON_EXITED = re.compile(r"(\S+) exited with status")
_STARTS_SERVER = re.compile(r"(?:FlexNet Licensing|FLEXlm) \(.{0,200} started on ", re.IGNORECASE)
_FEATURE_LIST = re.compile(r"Server started on \S+ for:(.*)")
_PACKAGE = re.compile(r"(?<!\S)\S++ \(consisting of:")
_NAME = re.compile(r"[\w.+-]+\)?")
_EVENT_WORDS = ("OUT:", "IN:", "DENIED:", "QUEUED:", "DEQUEUED:")
# A clock is set back by an hour in autumn, and daemons that share a log write out of turn.
_SET_BACK = HOUR + 120
# One start, or one reread, is announced by several lines.
_SAME_OCCASION = 60


@dataclass
class FlexNetLog(LogReader):
    form: Literal["flexnet"] = "flexnet"
    midnight: int = 0
    announced: dict[str, int] = field(default_factory=dict)  # by daemon: its last start or reread
    is_in_list: bool = False

    def find_start(self, chunks: Iterable[str], modified: int) -> bool:
        """Count the midnights up to the first date. False: there is none, but the file's own."""
        trial = self._up_to_a_date(chunks)
        by_the_file = (modified + HOUR - trial.now) // DAY * DAY
        self.now = self.midnight = by_the_file if trial.correction is None else trial.correction
        return trial.correction is not None

    def events(self, text: str) -> Iterator[Event]:
        log, shown, now = self.name, "", self.now
        for day, clock, daemon, kind, feature, who, rest in LINE.findall(text):
            if clock != shown or day:
                shown, now = clock, self._advance(clock, day)
            if not kind:
                yield from self._other(clock, daemon, rest.strip())
                now = self.now
            elif kind in (DENIED, UNSUPPORTED):
                code = _CODE.search(rest)
                reason = _REASONS.get(code[1] if code else "", Reason.OTHER)
                line = f'{clock} ({daemon}) {kind}: "{feature}" {who} {rest.strip()}'
                yield now, kind, feature, who, stated_seats(rest), log, daemon, Said(reason, line)
            else:
                yield now, kind, feature, who, stated_seats(rest) if rest else 1, log, daemon, None

    def _advance(self, clock: str, day: str) -> int:
        at = self.midnight + _seconds(clock)
        if day:
            self._set_day(int(day[:4]), int(day[5:7]), int(day[8:10]), clock)
        elif at < self.now - _SET_BACK:
            self.midnight += DAY
            self.now = at + DAY
        # A line of 23:59:59 may follow one of 0:00:00.
        elif self.now < at and not (at - self.now > DAY - 60 and self.now > self.midnight):
            self.now = at
        return self.now

    def _set_day(self, year: int, month: int, of_month: int, clock: str) -> None:
        if (day := self._day_number(year, month, of_month)) is None:
            self.not_understood += 1
            return
        if self.correction is None:
            self.correction = day * DAY - self.midnight
        self.midnight = day * DAY
        self.now = self.midnight + _seconds(clock)

    def _other(self, clock: str, daemon: str, text: str) -> Iterator[Event]:
        was_in_list, self.is_in_list = self.is_in_list, False
        if date := _NUMERIC_DATE.search(text):
            self._set_day(int(date[3]), int(date[1]), int(date[2]), clock)
        # Some of these lines tell of an earlier time.
        elif (date := _WORDED_DATE.search(text)) and _seconds(date[4]) == _seconds(clock):
            month = MONTHS.index(date[1].lower()) + 1 if date[1].lower() in MONTHS else 0
            self._set_day(int(date[3]), month, int(date[2]), clock)
        else:
            date = None
        own = "" if daemon == "lmgrd" else daemon
        if _STARTS_SERVER.match(text) or (date and "Start-Date" in text):
            yield from self._start(own)
        elif date and "System Date" not in text:
            yield self._event(ALIVE, own)
        elif not own and (started := _STARTS_DAEMON.match(text)):
            self.announced.pop(started[1], None)
            yield from self._start(started[1])
        elif not own and (exited := _DAEMON_EXITED.match(text)):
            yield self._event(STOPPED, exited[1])
        elif text.startswith(("EXITING", "Lost quorum", "Shutdown requested.")):
            self.announced.pop(own, None)
            yield self._event(STOPPED, own)
        elif text.lower().startswith("rereading"):
            self.announced[own] = self.now
        elif listing := _FEATURE_LIST.match(text):
            yield from self._start(own)
            yield from self._listed(own, listing[1])
        elif text.startswith(_EVENT_WORDS):
            self.not_understood += 1
        elif was_in_list and own:
            yield from self._listed(own, text)

    def _start(self, daemon: str) -> Iterator[Event]:
        if abs(self.now - self.announced.get(daemon, 0)) > _SAME_OCCASION:
            yield self._event(STARTED, daemon)
        self.announced[daemon] = self.now

    def _listed(self, daemon: str, text: str) -> Iterator[Event]:
        """A start lists the features, three to a line. A package is used by its parts' names."""
        names = _PACKAGE.sub("", text).split()
        self.is_in_list = len(names) <= 3 and all(map(_NAME.fullmatch, names))
        for name in names if self.is_in_list else ():
            yield self._event(SERVED, daemon, name.rstrip(")"))

    def _event(self, kind: str, daemon: str, feature: str = "") -> Event:
        return self.now, kind, feature, "", 0, self.name, daemon, None


def _seconds(clock: str) -> int:
    hours, minutes, seconds = clock.split(":")
    return (int(hours) * HOUR + int(minutes) * 60 + int(seconds)) % DAY
