"""What a line of a license server's log says, whichever manager wrote it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import chain, islice
from typing import Final, NamedTuple, Self

from bwhy_tools.facts.license_use import Reason

OUT: Final = "OUT"
IN: Final = "IN"
DENIED: Final = "DENIED"
UNSUPPORTED: Final = "UNSUPPORTED"
QUEUED: Final = "QUEUED"
DEQUEUED: Final = "DEQUEUED"
HELD: Final = "HELD"  # a seat that was taken before the log began
SERVED: Final = "SERVED"  # a feature that the server has, with its seats if the log tells them
STARTED: Final = "STARTED"
STOPPED: Final = "STOPPED"
ALIVE: Final = "ALIVE"
CLOSED: Final = "CLOSED"  # the end of a file that another may continue

# How far into a log the seats are looked for that were out before it began.
LOOK_AHEAD = 50_000
MAX_SEATS = 1_000_000
_SEATS = re.compile(r"\((\d{1,9}) licenses?\)")
_EPOCH = date(1970, 1, 1).toordinal()


class Said(NamedTuple):
    """What comes with a denial."""

    reason: Reason
    line: str
    is_final: bool | None = None  # whether the tool gave up with it, where the log tells


# The time, the kind, the feature, user@host, the seats, the log, the vendor daemon ("" for all of
# them), and a denial's details. A plain tuple, since a log has millions.
Event = tuple[int, str, str, str, int, str, str, Said | None]


@dataclass
class LogReader:
    """Where the reading of one file stands."""

    name: str
    last_day: int = 0  # that a line may bear
    now: int = 0
    # What the first line with a whole date has added to the days or years that were counted.
    correction: int | None = None
    not_understood: int = 0

    def events(self, text: str) -> Iterator[Event]:
        raise NotImplementedError

    def _up_to_a_date(self, chunks: Iterable[str]) -> Self:
        """Let another reader go as far as the first whole date, or else to the end."""
        trial = type(self)(self.name, self.last_day)
        for chunk in chunks:
            deque(trial.events(chunk), maxlen=0)
            if trial.correction is not None:
                break
        return trial

    def _day_number(self, year: int, month: int, day: int) -> int | None:
        """None for a date that the log cannot have. One far ahead would stop its clock."""
        if not (1990 <= year <= 2100 and 1 <= month <= 12 and 1 <= day <= 31):
            return None
        number = date(year, month, 1).toordinal() + day - 1 - _EPOCH
        return number if number <= self.last_day else None


def seat_count(text: str) -> int:
    return max(0, min(MAX_SEATS, int(text)))


@lru_cache(maxsize=1024)
def stated_seats(text: str, otherwise: str = "1") -> int:
    stated = _SEATS.search(text)
    return seat_count(stated[1] if stated else otherwise)


def with_earlier_seats(events: Iterable[Event]) -> Iterator[Event]:
    """A log that was rotated checks in seats that it never checked out. They were out all along."""
    events = iter(events)
    ahead = list(islice(events, LOOK_AHEAD))
    held: dict[tuple[str, str], int] = {}
    began: dict[str, int] = {}
    started, earlier = set(), []
    for at, kind, feature, who, seats, log, daemon, _ in ahead:
        began.setdefault(log, at)
        if kind == STARTED:
            started.add((log, daemon))
        elif kind in (OUT, HELD):
            held[feature, who] = held.get((feature, who), 0) + seats
        elif kind == IN:
            missing = seats - held.get((feature, who), 0)
            held[feature, who] = max(0, -missing)
            if missing > 0 and started.isdisjoint([(log, daemon), (log, "")]):
                earlier.append((began[log], HELD, feature, who, missing, log, daemon, None))
    # With NOLOG OUT, every check-in would pass for one.
    if earlier and any(event[1] == OUT for event in ahead):
        ahead = sorted([*earlier, *ahead], key=lambda event: event[0])
    return chain(ahead, events)
