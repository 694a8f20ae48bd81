"""What a license server reports, whichever manager it is."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from bwhy_tools.base.errors import Gap
from bwhy_tools.facts.host import same_host

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


class Seat(NamedTuple):
    """One checkout, or one queued request."""

    user: str
    host: str
    seats: int
    start: str = ""  # such as "Fri 12/25 15:49"; read only when needed, as there can be 100,000
    pid: int | None = None
    job: str | None = None  # where whoever counts the seats knows it
    display: str = ""

    @property
    def terminal(self) -> str | None:
        """A tool with none shows /dev/tty, its host's name, or anything else."""
        return self.display if self.display.startswith("/dev/pts/") else None

    def belongs_to(self, user: str, hosts: tuple[str, ...]) -> bool:
        return self.user == user and any(same_host(self.host, host) for host in hosts)

    def since(self, now: datetime) -> datetime | None:
        # Equal moments in different zones compare equal, so the zone is part of the key.
        return _read_start(self.start, now, now.tzinfo)


Place = tuple[str, str]


def place_of(user: str, host: str) -> Place:
    return user, host.lower().partition(".")[0]


class Client(NamedTuple):
    """A process that may be behind a seat or a queued request."""

    pid: int
    name: str
    started_at: datetime
    is_busy: bool = False
    terminal: str | None = None
    terminal_idle: float | None = None  # seconds since anything was typed or printed there
    ancestors: tuple[int, ...] = ()
    job: str | None = None
    # False for another user's. Then its job, its connections and its variables are unknown.
    is_readable: bool = True
    connected_to: frozenset[str] = frozenset()  # of the license servers' hosts, by short name
    servers: frozenset[str] = frozenset()  # that its variables name


# Only for the places that were looked at, and there all that there are.
Clients = Mapping[Place, Sequence[Client]]


@lru_cache(maxsize=16384)
def _read_start(text: str, now: datetime, zone: tzinfo | None) -> datetime | None:
    """A start is given to the minute, so many seats share one."""
    match = re.search(r"(\d\d?)/(\d\d?)(?:/\d+)? (\d\d?):(\d\d)", text)
    if match is None:
        return None
    month, day, hour, minute = (int(part) for part in match.groups())
    for year in (now.year + 1, now.year, now.year - 1):
        try:
            start = datetime(year, month, day, hour, minute, tzinfo=zone)
        except ValueError:
            continue
        # The server's zone may be ahead of ours.
        if (start - now).days < 1:
            return start
    return None


@dataclass
class Feature:
    name: str
    server: str | None = None
    vendor: str | None = None
    issued: int | None = None  # None: uncounted or unknown
    in_use: int | None = None
    reserved: int = 0
    problem: str | None = None  # the server's words, when it cannot serve the feature
    expiries: list[date | None] = field(default_factory=list)  # one a pool; None never expires
    checkouts: list[Seat] = field(default_factory=list)
    waiters: list[Seat] = field(default_factory=list)
    # One for each checkout, such as "lic01/27000 3402". In a `Seat`, no two would be equal.
    handles: list[str] = field(default_factory=list)

    @property
    def taken(self) -> int:
        """FlexNet counts a reservation that nobody uses as in use."""
        listed = sum(seat.seats for seat in self.checkouts)
        return (
            listed
            if self.in_use is None
            else max(min(listed, self.in_use), self.in_use - self.reserved)
        )

    @property
    def free(self) -> int | None:
        if self.issued is None or self.in_use is None:
            return None
        return max(0, self.issued - self.in_use)

    @property
    def full(self) -> bool:
        return self.free == 0 and bool(self.issued)

    @property
    def last_day(self) -> date | None:
        days = [day for day in self.expiries if day]
        return max(days) if days and len(days) == len(self.expiries) else None

    def next_expiry(self, today: date) -> date | None:
        """The last day of the pool that ends first, or of the feature if that is past."""
        # A pool that expired long ago beside a valid one is a leftover in the license file.
        ahead = [day for day in self.expiries if day and day >= today]
        return min(ahead, default=self.last_day)

    def expired(self, today: date) -> bool:
        return self.last_day is not None and self.last_day < today

    def holders(self) -> list[Seat]:
        """List one entry for each user and host, seats summed, with the first line's start."""
        merged: dict[tuple[str, str], Seat] = {}
        for seat in self.checkouts:
            earlier = merged.get((seat.user, seat.host))
            summed = earlier._replace(seats=earlier.seats + seat.seats) if earlier else seat
            merged[seat.user, seat.host] = summed
        return list(merged.values())


@dataclass
class ServerStatus:
    address: str
    source: str = ""
    answered: bool = False
    error: str | None = None  # why nothing answered, in the manager's words
    daemons_down: dict[str, str] = field(default_factory=dict)
    hosts_down: dict[str, str] = field(default_factory=dict)  # of a redundant set
    features: list[Feature] = field(default_factory=list)
    members: list[tuple[int, str]] = field(
        default_factory=list
    )  # by the names that it gives itself
    broke_off: bool = False  # it began to answer, so what it did not list may still exist

    def break_off(self, said: str) -> None:
        """The feature that was being listed may lack holders or waiters, and is dropped."""
        if not self.broke_off:
            del self.features[-1:]
        self.broke_off, self.error = True, said


class Licenses(NamedTuple):
    servers: tuple[ServerStatus, ...] = ()
    gaps: tuple[Gap, ...] = ()

    @property
    def answered(self) -> bool:
        return any(server.answered for server in self.servers)

    @property
    def is_whole(self) -> bool:
        """Tell whether every server that was asked has listed everything."""
        return self.answered and not self.gaps

    @property
    def features(self) -> list[Feature]:
        return [feature for server in self.servers for feature in server.features]

    def source_of(self, feature: Feature) -> str:
        owners = (server for server in self.servers if any(f is feature for f in server.features))
        return next((server.source for server in owners), "")


def issued_by_name(licenses: Licenses) -> dict[str, int]:
    seats = Counter[str]()
    for feature in licenses.features:
        seats[feature.name] += feature.issued or 0
    return +seats


def with_jobs_named(feature: Feature, counted: ServerStatus | None) -> list[Seat]:
    """A scheduler that counts the same feature knows which job is behind each holder."""
    known: dict[tuple[str, str], list[Seat]] = defaultdict(list)
    for other in counted.features if counted else ():
        for seat in other.checkouts if other.name == feature.name else ():
            known[seat.user, seat.host.partition(".")[0]].append(seat)
    places = [(seat.user, seat.host.partition(".")[0]) for seat in feature.checkouts]
    counts = Counter(places)
    seats = []
    for seat, place in zip(feature.checkouts, places, strict=True):
        jobs = known[place]
        # Both list the oldest first, so equally long lists pair up.
        is_paired = len(jobs) == counts[place]
        seats.append(seat._replace(job=jobs.pop(0).job) if is_paired else seat)
        counts[place] -= is_paired
    return seats


def parse_expiry(text: str) -> date | None:
    """Read `30-jun-2027`. `permanent` and year 0 never expire."""
    match = re.match(r"(\d\d?)-([a-z]{3})-(\d{4})", text.strip().lower())
    if match is None:
        return None
    try:
        return date(int(match[3]), MONTHS.index(match[2]) + 1, int(match[1]))
    except ValueError:
        return None
