"""A simulated FlexNet server, which writes a debug log and knows its own true figures.

It shares no code with bwhy's reader or replay. The demand depends only on the seed, so the same
demand can be run again with other seats.
"""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

HOUR, DAY = 3600, 24 * 3600
VENDOR = "acmed"
SPARE = "Viewer"  # never full, so that a tool can fall back on it
_DENIAL = "(Licensed number of users already reached. (-4,342))"


class Product(NamedTuple):
    name: str
    seats: int
    per_day: int
    hold_minutes: float
    retry: int = 0  # the seconds between a tool's attempts. 0: it queues
    sizes: Sequence[int] = (1,)
    falls_back: float = 0  # the share of requests that take the spare feature when denied
    fails: float = 0  # the share that give up at the first denial
    idles: float = 0  # the share that keep their seats for hours after their work
    hosts: int = 200


@dataclass(eq=False)
class Job:
    product: Product
    user: str
    host: str
    seats: int
    work: int
    idle: int
    reaction: str
    asked: int = 0
    number: int = 0
    since: int | None = None  # while it has its seats


@dataclass
class Truth:
    peak: int = 0
    checkouts: int = 0
    denials: int = 0
    true_denials: int = 0
    full_seconds: int = 0
    wait_seconds: int = 0
    seat_seconds: Counter[str] = field(default_factory=Counter)


class Server:
    def __init__(
        self,
        start: datetime,
        products: Sequence[Product],
        days: float,
        seed: int,
        restarts: Sequence[tuple[int, int, bool]] = (),
        idle_limit: int | None = None,
    ):
        """A restart is its time, how long the server stays down, and whether it is a crash."""
        self.start, self.now, self.end = start, 0, round(days * DAY)
        self.products = {each.name: each for each in [*products, Product(SPARE, 50, 0, 0)]}
        self.truth = {name: Truth() for name in self.products}
        self.holders: dict[str, list[Job]] = {name: [] for name in self.products}
        self.queues: dict[str, list[Job]] = {name: [] for name in self.products}
        self.lines: list[str] = []
        self._time_of_day = start.hour * HOUR + start.minute * 60 + start.second
        self._up_from, self._counted, self._idle_limit = 0, 0, idle_limit
        self._denied: list[tuple[int, Job, str]] = []
        self._agenda: list[tuple[int, int, str, object]] = []
        self._fell_back: set[tuple[int, str, str]] = set()
        self._order = itertools.count()
        for product in products:
            for at, job in _demand(
                product, start, self.end, random.Random(f"{seed} {product.name}")
            ):
                self._plan(at, "ask", job)
        for at in range(6 * HOUR, self.end, 6 * HOUR):
            self._plan(at, "stamp", None)
        for at, down, is_crash in restarts:
            self._plan(at, "stop", (down, is_crash))
        self._plan(0, "start", None)

    def run(self, until: int | None = None) -> "Server":
        until = self.end if until is None else until
        while self._agenda and self._agenda[0][0] <= until:
            at, _, what, subject = heapq.heappop(self._agenda)
            self.now = at
            getattr(self, f"_{what}")(subject)
        self.now = until
        self._count_time()
        if until == self.end:
            self._stamp(None)
        return self

    @property
    def log(self) -> str:
        return "".join(self.lines)

    @property
    def clock(self) -> datetime:
        return self.start + timedelta(seconds=self.now)

    def in_use(self, name: str) -> int:
        return sum(job.seats for job in self.holders[name])

    def _plan(self, at: int, what: str, subject: object) -> None:
        heapq.heappush(self._agenda, (at, next(self._order), what, subject))

    def _write(self, text: str, daemon: str = VENDOR) -> None:
        at = (self._time_of_day + self.now) % DAY
        self.lines.append(f"{at // HOUR:2}:{at // 60 % 60:02}:{at % 60:02} ({daemon}) {text}\n")

    def _event(self, kind: str, job: Job, more: str = "") -> None:
        seats = f"({job.seats} licenses) " if job.seats > 1 else ""
        self._write(f'{kind}: "{job.product.name}" {job.user}@{job.host}  {seats}{more}')

    def _count_time(self) -> None:
        """Call it before the holders or the queues change."""
        passed, self._counted = self.now - self._counted, self.now
        for name, truth in self.truth.items() if passed else ():
            truth.full_seconds += passed * (self.in_use(name) >= self.products[name].seats)
            truth.wait_seconds += passed * len(self.queues[name])
            for job in self.holders[name]:
                truth.seat_seconds[job.user] += passed * job.seats

    def _stamp(self, _: None) -> None:
        if self.now >= self._up_from:
            self._write(f"TIMESTAMP {self.clock.month}/{self.clock.day}/{self.clock.year}", "lmgrd")

    def _start(self, _: None) -> None:
        day = f"{self.clock.month}/{self.clock.day}/{self.clock.year}"
        self._write("  Please Note:", "lmgrd")
        self._write(f"FlexNet Licensing (v11.18.2.0) started on lic01 (linux) ({day})", "lmgrd")
        self._write(f"Started {VENDOR} (internet tcp_port 40001 pid 77)", "lmgrd")
        first, *others = self.products
        self._write(f"Server started on lic01 for:\t{first}\t")
        for at in range(0, len(others), 3):
            self._write("\t".join(others[at : at + 3]) + "\t")
        self._write("EXTERNAL FILTERS are OFF")

    def _stop(self, how: tuple[int, bool]) -> None:
        """Each tool asks again afterwards, for the work that it has left."""
        down, is_crash = how
        self._count_time()
        # A crash leaves no line, so here it comes right after one. Else no reader could time it.
        self._stamp(None)
        self._up_from = self.now + down
        self._plan(self._up_from, "start", None)
        for name in self.products:
            for job in self.holders[name]:
                if not is_crash:
                    self._event("IN", job, "(SHUTDOWN)")
                work = max(1, job.work - (self.now - (job.since or 0)))
                again = Job(job.product, job.user, job.host, job.seats, work, 0, "waits")
                self._plan(self._up_from + 20, "ask", again)
            for job in self.queues[name]:
                self._plan(self._up_from + 30, "ask", job)
            self.holders[name], self.queues[name] = [], []
        if not is_crash:
            self._write("EXITING DUE TO SIGNAL 15", "lmgrd")

    def _ask(self, job: Job) -> None:
        product, truth = job.product, self.truth[job.product.name]
        if self.now < self._up_from:
            self._plan(self._up_from + 40, "ask", job)
            return
        waits_in_line = not product.retry and job.reaction == "waits"
        is_free = self.in_use(product.name) + job.seats <= product.seats
        truth.wait_seconds += product.retry * bool(job.asked)
        if is_free and not self.queues[product.name]:
            self._grant(job)
        elif waits_in_line:
            self._count_time()
            self._event("QUEUED", job)
            self.queues[product.name].append(job)
        else:
            self._event("DENIED", job, _DENIAL)
            truth.denials += 1
            if (self.now, job.user, job.host) not in self._fell_back:
                truth.true_denials += 1
                self._denied.append((self.now, job, product.name))
            if job.reaction == "falls back":
                spare = Job(self.products[SPARE], job.user, job.host, 1, job.work, 0, "waits")
                self._plan(self.now + 1, "ask", spare)
            elif job.reaction == "waits":
                job.asked += 1
                self._plan(self.now + product.retry, "ask", job)

    def _grant(self, job: Job) -> None:
        name, truth = job.product.name, self.truth[job.product.name]
        self._count_time()
        self._event("OUT", job)
        if name == SPARE:
            self._fell_back.add((self.now, job.user, job.host))
        self.holders[name].append(job)
        truth.checkouts, truth.peak = truth.checkouts + 1, max(truth.peak, self.in_use(name))
        job.since, job.number = self.now, 1000 + len(self.lines)
        idle = job.idle if self._idle_limit is None else min(job.idle, self._idle_limit)
        self._plan(self.now + job.work + idle, "end", job)
        self._denied = [each for each in self._denied if self.now - each[0] <= 5]
        for each in [x for x in self._denied if (x[1].user, x[1].host) == (job.user, job.host)]:
            self.truth[each[2]].true_denials -= 1
            self._denied.remove(each)

    def _end(self, job: Job) -> None:
        name, queue = job.product.name, self.queues[job.product.name]
        self._count_time()
        if job in self.holders[name]:
            self._event("IN", job)
            self.holders[name].remove(job)
        while queue and self.in_use(name) + queue[0].seats <= job.product.seats:
            self._grant(queue.pop(0))


def _demand(
    product: Product, start: datetime, end: int, rng: random.Random
) -> Iterator[tuple[int, Job]]:
    """Requests come by day more than by night, and few come at the weekend."""
    at = 0.0
    while product.per_day and (at := at + rng.expovariate(2 * product.per_day / DAY)) < end:
        clock = start + timedelta(seconds=at)
        share = (1 if 8 <= clock.hour < 19 else 0.2) * (1 if clock.weekday() < 5 else 0.3)
        luck, kind, idles = rng.random(), rng.random(), rng.random() < product.idles
        work = 1 + round(rng.lognormvariate(-0.32, 0.8) * product.hold_minutes * 60)
        reaction = "falls back" if kind < product.falls_back else "waits"
        job = Job(
            product,
            f"{product.name[:2].lower()}{1 + int(12 * rng.random() ** 2)}",
            f"cmp{rng.randrange(product.hosts):03}",
            rng.choice(product.sizes),
            work,
            rng.randint(2 * HOUR, 9 * HOUR) * idles,
            "fails" if kind > 1 - product.fails else reaction,
        )
        if luck < share:
            yield round(at), job
