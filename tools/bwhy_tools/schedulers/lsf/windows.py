"""A queue's time windows, such as `5:19:00-1:8:30 20:00-8:30`. Each end is [day:]hour[:minute]."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import chain
from typing import NamedTuple

_DAY = 24 * 60
_WEEK = 7 * _DAY
_END = r"(?:\d:\d\d?:\d\d?|\d\d?(?::\d\d?)?)"


class Window(NamedTuple):
    """In minutes. It repeats each `period`, counted from Sunday's midnight."""

    start: int
    length: int
    period: int

    def is_open(self, minute: int) -> bool:
        return (minute - self.start) % self.period < self.length


def read_windows(text: str) -> list[Window] | None:
    """None: a part was not understood, such as a time zone."""
    windows = []
    for word in text.split():
        ends = re.fullmatch(f"({_END})-({_END})", word)
        if ends is None:
            return None
        period = _WEEK if ends[1].count(":") == 2 else _DAY
        start = _minute(ends[1])
        windows.append(Window(start, (_minute(ends[2]) - start) % period or period, period))
    return windows


def _minute(text: str) -> int:
    fields = [int(each) for each in text.split(":")]
    day, hour, minute = fields if len(fields) == 3 else [0, *fields, 0][:3]
    return day * _DAY + hour * 60 + minute


def next_opening(kinds: Sequence[list[Window]], now: datetime) -> datetime | None:
    """Find when a window of each kind, for dispatch and for running, is next open."""
    first = now.isoweekday() % 7 * _DAY + now.hour * 60 + now.minute

    def is_open(minute: int) -> bool:
        return all(any(window.is_open(minute) for window in windows) for windows in kinds)

    # They can open together only at a minute at which one of them opens.
    openings = {
        ahead
        for window in chain.from_iterable(kinds)
        for ahead in range((window.start - first) % window.period, _WEEK + 1, window.period)
    }
    for ahead in sorted(openings - {0}):
        if is_open(first + ahead) and not is_open(first + ahead - 1):
            return now.replace(second=0, microsecond=0) + timedelta(minutes=ahead)
    return None
