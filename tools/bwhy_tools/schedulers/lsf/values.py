"""Dates, sizes, times and states as LSF prints them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from itertools import pairwise

from bwhy_tools.facts.job import Phase

PHASES = {
    "PEND": Phase.PENDING,
    "WAIT": Phase.PENDING,
    "PROV": Phase.PENDING,
    "PSUSP": Phase.HELD,
    "RUN": Phase.RUNNING,
    "USUSP": Phase.SUSPENDED_BY_USER,
    "SSUSP": Phase.SUSPENDED_BY_SYSTEM,
    "UNKWN": Phase.OUT_OF_CONTACT,
    "ZOMBI": Phase.OUT_OF_CONTACT,
    "DONE": Phase.DONE,
    "EXIT": Phase.FAILED,
}
MB_PER_UNIT = {"K": 1 / 1024, "M": 1.0, "G": 1024.0, "T": 1024.0**2, "P": 1024.0**3}
NUMBER = r"[0-9]{1,18}(?:\.[0-9]{1,9})?(?:e[+-]?[0-9]{1,2})?"

_LIMIT_VALUE = re.compile(rf"({NUMBER})(?: (min|[KMGTP])\b)?(?: of \S+|/\S+)?")
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
# "Sat Dec 26 00:42:19", "Mon Aug  4 12:28:51 2014", "Jan  7 09:59 L", "03/31-14:46:42"
_DATE = re.compile(
    rf"(?:(?P<month_name>{'|'.join(MONTHS)}) +|(?:(?P<year_first>\d{{4}})/)?(?P<month>\d\d)/)"
    r"(?P<day>\d\d?)[ -]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?"
    r"(?: (?P<year>\d{4}))?"
)
_CLOCK = re.compile(rf"([0-9]{{1,9}}):([0-9]{{2}}):({NUMBER})")
_SECONDS = re.compile(rf"({NUMBER})(?: second.*)?")
# The master's clock or zone may be ahead of ours.
_CLOCK_SLACK = timedelta(days=1)
_CLOCK_DRIFT = timedelta(minutes=1)
_SECONDS_PAST = {f"{second:02}": timedelta(seconds=second) for second in range(60)}

# What a date can mean, earliest first. In the repeated hour of a clock change there are two.
Readings = tuple[datetime, ...]


class Calendar:
    """Gives a year and a zone to dates that have neither."""

    def __init__(self, now: datetime, zone: tzinfo | None):
        self.now, self.zone = now, zone
        # Thousands of jobs share their dates.
        self._readings = cache(self._to_the_second)
        self._minutes = cache(self._in_latest_year)

    def read(self, text: str, before: datetime | None = None) -> datetime | None:
        """Read the latest date, up to now or to a later event, that the text can mean."""
        readings = self._readings(text)
        if len(readings) < 2:
            return readings[0] if readings else None
        return readings[1] if readings[1] <= (before or self.now) + _CLOCK_DRIFT else readings[0]

    def read_in_order(self, texts: Sequence[str], is_over: bool) -> list[datetime | None]:
        """Read one record's dates. Where the clock leaves a choice, take the shorter time."""
        dates = self._back_from(self.now, texts)
        if not is_over or not dates or (end := dates[0]) is None:
            return dates
        for choices in map(self._readings, texts):
            end = next((date for date in choices if date >= end - _CLOCK_DRIFT), end)
        return self._back_from(end, texts)

    def _back_from(self, end: datetime, texts: Sequence[str]) -> list[datetime | None]:
        dates = []
        for text in reversed(texts):
            dates.append(self.read(text, end))
            end = dates[-1] or end
        return dates[::-1]

    def _to_the_second(self, text: str) -> Readings:
        """Finding a date's year and offset is slow, and they hold for the whole minute."""
        minute, _, rest = text.rpartition(":")
        if ":" not in minute or (past := _SECONDS_PAST.get(rest[:2])) is None:
            return self._minutes(text)
        return tuple([date + past for date in self._minutes(minute + rest[2:])])

    def _in_latest_year(self, text: str) -> Readings:
        match = _DATE.search(text)
        if match is None:
            return ()
        if year := match["year"] or match["year_first"]:
            return self._in_year(match, int(year))
        latest = self.now + _CLOCK_SLACK
        # Five years back always reaches a 29 February.
        for candidate_year in range(latest.year, self.now.year - 5, -1):
            readings = self._in_year(match, candidate_year)
            if readings and readings[0] <= latest:
                return readings
        return ()

    def _in_year(self, match: re.Match[str], year: int) -> Readings:
        name = match["month_name"]
        month = MONTHS.index(name) + 1 if name else int(match["month"])
        day, hour, minute = int(match["day"]), int(match["hour"]), int(match["minute"])
        second = int(match["second"] or 0)
        try:
            date = datetime(year, month, day, hour, minute, second, tzinfo=self.zone)
            first, repeated = _with_fixed_offset(date), _with_fixed_offset(date.replace(fold=1))
        except (ValueError, OverflowError):
            return ()
        return (first, repeated) if first < repeated else (first,)


def _with_fixed_offset(date: datetime) -> datetime:
    """Python subtracts two dates of one zone by the wall clock, which a clock change upsets."""
    offset = date.utcoffset()
    return date.astimezone() if offset is None else date.replace(tzinfo=timezone(offset), fold=0)


def number(text: str | None) -> float | None:
    """Read `18.4`, `97%`, `6e+04`, or `*9.0`, where the star marks a passed threshold."""
    match = re.fullmatch(rf"\*?({NUMBER})%?", (text or "").strip())
    return float(match[1]) if match else None


def count(text: str | None) -> int | None:
    value = number(text)
    return None if value is None else int(value)


def megabytes(text: str | None, bare_unit: str = "M") -> float | None:
    """Read `233 Mbytes`, `23 G`, `1.7G`, `4GB`, or a bare number in `bare_unit`."""
    match = re.fullmatch(rf"\*?({NUMBER}) *(?:([KMGTP])(?:B|bytes)?)?", (text or "").strip(), re.I)
    if match is None:
        return None
    return float(match[1]) * MB_PER_UNIT[(match[2] or bare_unit[0]).upper()]


def seconds(text: str | None) -> float | None:
    """Read `115 second(s)`, `00:00:01` or `165:53:45.00`."""
    text = (text or "").strip()
    if match := _CLOCK.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
    match = _SECONDS.fullmatch(text)
    return float(match[1]) if match else None


@lru_cache(maxsize=16384)
def hosts_and_slots(text: str) -> tuple[tuple[str, ...], int]:
    """Read `<4*a> <b>` or `4*a:b` into distinct hosts and a count of slots."""
    hosts: dict[str, None] = {}
    slots = 0
    for entry in re.findall(r"<([^<>]+)>", text) or text.split(":"):
        repeat, _, host = entry.strip().rpartition("*")
        if host and host != "-":
            hosts[host] = None
            slots += count(repeat) or 1
    return tuple(hosts), slots


def parse_limits(lines: list[str]) -> dict[str, float | None]:
    """Read headings such as `CPULIMIT RUNLIMIT` with their values below, in seconds or MB."""
    limits: dict[str, float | None] = {}
    for heading, values in pairwise(lines):
        if heading.endswith("LIMIT"):
            found = _LIMIT_VALUE.findall(values)
            for name, (amount, unit) in zip(heading.split(), found, strict=False):
                limits[name] = float(amount) * 60 if unit == "min" else megabytes(amount + unit)
    return limits
