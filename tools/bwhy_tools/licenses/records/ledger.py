"""Adding up a stream of events, day by day, in memory that does not grow with the log."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice

from bwhy_tools.facts.license_use import (
    DAY,
    FELL_BACK,
    GAVE_UP,
    HOUR,
    SERVED,
    STILL_WAITS,
    Day,
    Reason,
    Span,
)
from bwhy_tools.licenses.records import events as kinds
from bwhy_tools.licenses.records.accounts import Account, Hold, Requests, Wait, denied_wait
from bwhy_tools.licenses.records.events import IN, OUT, Event, Said

# A tool that tries several features in turn has one within this time.
FALLBACK_SECONDS = 5
# A tool that has not asked again for this long has given up.
RETRY_SECONDS = 15 * 60
# A server writes the date every six hours, so a longer silence is a part that is missing.
SILENCE_SECONDS = 25 * HOUR
LOST_SECONDS = 7 * DAY
QUICK_RESTART_SECONDS = 60
BATCH = 10_000
MAX_STEPS = 100_000


@dataclass
class Ledger:
    """It can be stored between two readings, and goes on where it was."""

    now: int = 0
    settled: int = 0
    since: int = 0  # the end of the last hole
    stopped: int = 0
    accounts: dict[str, Account] = field(default_factory=dict)
    earlier_spans: list[Span] = field(default_factory=list)
    # By user@host: the denials that a checkout could still prove harmless.
    fresh: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    taken: dict[str, tuple[int, str]] = field(default_factory=dict)  # the latest checkout
    closed: set[str] = field(default_factory=set)
    unsupported: dict[str, int] = field(default_factory=dict)
    unmatched: int = 0  # check-ins of seats that were not out
    late: int = 0  # events that came after much later ones, and were given their time

    def __post_init__(self) -> None:
        self.requests = Requests()
        self.issued: Mapping[str, int] = {}  # as the servers list it

    def read(self, events: Iterable[Event]) -> Iterator[list[Day]]:
        """Yield what is finished after each batch of events, which may be nothing."""
        events = iter(events)
        while batch := list(islice(events, BATCH)):
            days = list(self._enter(batch))
            if sum(len(each.times) for each in self.accounts.values()) > MAX_STEPS:
                days += self._settle()
            self.requests.trim()
            yield days
        yield list(self._settle())

    def finish(self, until: int) -> list[Day]:
        """End the reading. The seats that are still out, and the waits, count up to `until`."""
        days = list(self._advance(until, False)) if self.now and until > self.now else []
        days += self._settle()
        self._stop(None, "")
        return days

    @property
    def spans(self) -> list[Span]:
        return [*self.earlier_spans, (self.since, self.now)] if self.now else []

    def _enter(self, batch: list[Event]) -> Iterator[Day]:
        accounts = self.accounts
        for event in batch:
            at, kind, feature, who, seats, log, daemon, _ = event
            if kind == kinds.STARTED:
                # After a crash, the last line is the last that is known of its seats.
                self._stop(log, daemon)
            if at > self.now and (kind == kinds.STARTED or at // DAY > self.now // DAY):
                yield from self._advance(at, kind == kinds.STARTED)
            elif at > self.now:
                self.now = at
            elif who and at < self.now - 2 * HOUR:
                self.late += 1
            if not feature or kind == kinds.UNSUPPORTED:
                self._about_the_server(kind, feature, log, daemon)
                continue
            account = accounts.get(feature) or accounts.setdefault(feature, Account(daemon))
            if kind == OUT:
                self._check_out(account, feature, who, Hold(self.now, self.now, seats, log, daemon))
            elif kind == IN:
                self._check_in(account, feature, who, seats)
            else:
                self._other(account, event)

    def _advance(self, at: int, is_a_start: bool) -> Iterator[Day]:
        if at - self.now > (QUICK_RESTART_SECONDS if is_a_start else SILENCE_SECONDS):
            self.earlier_spans, self.since = self.spans, at
        if at - self.now > LOST_SECONDS:
            self._stop(None, "")
            yield from self._settle()
            self.settled = self.now = at
        while (midnight := self.now // DAY * DAY + DAY) <= at:
            self.now = midnight
            yield from self._settle()
        self.now = at

    def _about_the_server(self, kind: str, feature: str, log: str, daemon: str) -> None:
        if kind == kinds.STOPPED:
            self.stopped = self.now
            self._stop(log, daemon)
        elif kind == kinds.STARTED:
            waits = (x for each in self.accounts.values() for x in chain(*each.waits.values()))
            for wait in (each for each in waits if each.is_paused):
                wait.until = self.now + RETRY_SECONDS
        elif kind == kinds.CLOSED:
            self.closed.add(log)
        elif kind == kinds.UNSUPPORTED:
            self.unsupported[feature] = self.unsupported.get(feature, 0) + 1

    def _check_out(self, account: Account, feature: str, who: str, hold: Hold) -> None:
        account.checkouts += 1
        self.taken[who] = self.now, feature
        if who in self.fresh:
            self._forgive(who, feature)
        if who in account.waits:
            hold.wait = self._served(account, feature, who, hold.seats)
        self._take(account, who, hold)

    def _take(self, account: Account, who: str, hold: Hold) -> None:
        if hold.seats:
            account.holds.setdefault(who, []).append(hold)
            account.times.append(self.now)
            account.steps.append(hold.seats)

    def _check_in(self, account: Account, feature: str, who: str, seats: int) -> None:
        """No line says which of a user's checkouts ends. It is taken for the oldest of its size."""
        while seats and (holds := account.holds.get(who)):
            hold = holds[0]
            if hold.seats != seats:
                hold = next((each for each in holds if each.seats == seats), hold)
            part = seats if seats < hold.seats else hold.seats
            self._release(account, feature, who, hold, part)
            seats -= part
        # A daemon that exits may list its seats afterwards.
        if seats and self.now - self.stopped > QUICK_RESTART_SECONDS:
            self.unmatched += 1

    def _release(self, account: Account, feature: str, who: str, hold: Hold, seats: int) -> None:
        now, since, wait = self.now, hold.since, hold.wait
        account.charged[who] = account.charged.get(who, 0) + (now - hold.counted) * seats
        account.times.append(now)
        account.steps.append(-seats)
        asked, waited = (wait.since, wait.seconds) if wait else (since, 0)
        retry = round(waited / wait.denials) if wait and wait.denials else 0
        self.requests.add(feature, (asked, waited, now - since, seats, retry, SERVED, 0))
        hold.seats -= seats
        if len(holds := account.holds[who]) == 1 and not hold.seats:
            del account.holds[who]
        elif not hold.seats:
            holds.remove(hold)

    def _other(self, account: Account, event: Event) -> None:
        _, kind, feature, who, seats, log, daemon, said = event
        if kind == kinds.SERVED and seats:
            account.issued[log] = seats
        elif kind == kinds.HELD:
            self._take(account, who, Hold(self.now, self.now, seats, log, daemon))
        elif said:
            self._deny(account, feature, who, seats, said)
        elif kind == kinds.QUEUED:
            self._queue(account, feature, who, seats)
        elif kind == kinds.DEQUEUED:
            for wait in [x for x in account.waits.get(who, ()) if x.until is None][:1]:
                # Its checkout may follow at once.
                self._count(account, wait).until = self.now + FALLBACK_SECONDS

    def _queue(self, account: Account, feature: str, who: str, seats: int) -> None:
        waits, lately = self._waits(account, feature, who), self.now - FALLBACK_SECONDS
        # A tool may be denied once before it queues, and queues again after a restart.
        earlier = (x for x in waits if x.is_paused or (x.denials and x.counted >= lately))
        if wait := next(earlier, None):
            self._count(account, wait).until, wait.denials = None, 0
        else:
            waits.append(Wait(self.now, self.now, seats))

    def _deny(self, account: Account, feature: str, who: str, seats: int, said: Said) -> None:
        account.denials += 1
        if said.is_final is False:
            return
        at, taken = self.taken.get(who, (0, ""))
        # Within a second, the order of the lines says nothing.
        is_harmless = said.is_final is None and at == self.now and taken != feature
        account.true_denials += not is_harmless
        if said.is_final is None and not is_harmless:
            self.fresh.setdefault(who, []).append((self.now, feature))
        if said.reason is not Reason.SEATS:
            return
        wait = denied_wait(self._waits(account, feature, who), self.now, seats)
        wait.note_denial(self.now)
        self._count(account, wait).until = self.now + RETRY_SECONDS

    def _forgive(self, who: str, taken: str) -> None:
        lately = self.now - FALLBACK_SECONDS
        for feature in (feature for at, feature in self.fresh.pop(who) if at >= lately):
            account = self.accounts[feature]
            account.true_denials -= 1
            waits = account.waits.get(who, []) if feature != taken else []
            for wait in [each for each in waits if each.denials and each.since >= lately]:
                waits.remove(wait)
                self.requests.add(feature, (wait.since, 0, 0, wait.seats, 0, FELL_BACK, 0))

    def _waits(self, account: Account, feature: str, who: str) -> list[Wait]:
        """List the waits that go on, having closed those that were given up."""
        waits = account.waits.setdefault(who, [])
        for wait in [each for each in waits if each.until and each.until < self.now]:
            waits.remove(wait)
            retry = round(wait.seconds / (wait.denials - 1)) if wait.denials > 1 else 0
            ending = STILL_WAITS if wait.is_paused else GAVE_UP
            self.requests.add(feature, (wait.since, wait.seconds, 0, wait.seats, retry, ending, 0))
        return waits

    def _served(self, account: Account, feature: str, who: str, seats: int) -> Wait | None:
        waits = self._waits(account, feature, who)
        # One that has just left the queue goes before those that are still in it.
        due = (each for each in waits if each.is_due(self.now))
        wait = min(due, key=lambda x: (x.until is None, x.seats != seats, x.counted), default=None)
        if wait:
            waits.remove(self._count(account, wait))
        if not waits:
            del account.waits[who]
        return wait

    def _count(self, account: Account, wait: Wait) -> Wait:
        """While a server is down, nobody waits for a seat to come free."""
        seconds = 0 if wait.is_paused else self.now - wait.counted
        account.wait_seconds += seconds
        wait.seconds, wait.counted, wait.is_paused = wait.seconds + seconds, self.now, False
        return wait

    def _stop(self, log: str | None, daemon: str) -> None:
        """A daemon's seats and its queue end with it. No log means all of them."""
        for feature, account in self.accounts.items():
            for who, hold in [(who, x) for who, holds in account.holds.items() for x in holds]:
                is_own = log in (None, hold.log) or hold.log in self.closed
                if is_own and daemon in ("", hold.daemon):
                    self._release(account, feature, who, hold, hold.seats)
            for who in list(account.waits) if daemon in ("", account.daemon) else ():
                for wait in self._waits(account, feature, who):
                    if wait.until is None:
                        self._count(account, wait)
                    wait.until, wait.is_paused = self.now + LOST_SECONDS if log else 1, True
                self._waits(account, feature, who)

    def _settle(self) -> Iterator[Day]:
        """Put what was counted since the last time into a day. No midnight lies in between."""
        lately = self.now - FALLBACK_SECONDS
        self.fresh = {who: each for who, each in self.fresh.items() if each[-1][0] >= lately}
        self.taken = {who: each for who, each in self.taken.items() if each[0] >= lately}
        for feature, account in self.accounts.items():
            counts = account.checkouts, account.denials, account.true_denials
            if account.holds or account.times or account.waits or any(counts):
                for who in list(account.waits):
                    for wait in self._waits(account, feature, who):
                        if wait.until is None:
                            self._count(account, wait)
                yield account.as_day(feature, self.settled, self.now, self.issued.get(feature))
                self.accounts[feature] = account.carried_over()
        self.settled = self.now
