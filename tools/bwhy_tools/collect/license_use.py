"""Gathering the use of licenses from the history, and from what is new in the servers' logs."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from bwhy_tools.base.concurrency import off_the_loop, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.license_use import (
    DAY,
    HOUR,
    Day,
    Request,
    Source,
    Total,
    Use,
    wall,
)
from bwhy_tools.history import sampled_use, usage
from bwhy_tools.history.migrations import fill_temporary_usage
from bwhy_tools.licenses.records.accounts import Requests
from bwhy_tools.licenses.records.following import Progress, Reading
from bwhy_tools.licenses.records.replay import replayed, with_idle_times
from bwhy_tools.site import NO_HISTORY
from bwhy_tools.sources.cache import Sources

# The features that get a replay and curves, and the requests that their replays share.
MAX_DETAILED = 8
MAX_REPLAYED = 40_000
# A live server writes the date this often, so its log speaks for that long after its last line.
QUIET_SECONDS = 6 * HOUR


class Question(NamedTuple):
    since: int  # a midnight
    logs: Sequence[Path]  # in place of the history and the logs of the settings
    issued: Mapping[str, int]  # as the servers list it now
    choose: Callable[[list[str]], list[str]]  # of some features, those that were asked for


async def read_use(sources: Sources, question: Question) -> Use:
    """Raises `CouldNotLook`."""
    return await sources.site.recall("usage", Use, _Gatherer(sources, question).gather)


def stored_progress(db: Connection, logs: Sequence[Path]) -> Progress:
    """Other logs than last time, or a state that another version wrote, mean a new start."""
    names = sorted(map(str, logs))
    try:
        progress = TypeAdapter(Progress).validate_json(usage.log_progress(db) or "")
    except ValidationError:
        return Progress(names)
    return progress if progress.logs == names else Progress(names)


class _Gatherer:
    def __init__(self, sources: Sources, question: Question):
        self._sources = sources
        self._question = question
        self._use = Use()
        self._logs = question.logs or sources.settings.license_logs
        self._progress = Progress(list(map(str, self._logs)))
        self._has_stored_logs = False
        # By feature: a day's number and its 24 peaks, then the next day's.
        self._peaks: dict[str, array[int]] = defaultdict(lambda: array("I"))
        self._requests = Requests()
        # By how much the servers' clocks are ahead of those of the samples.
        now, zone = sources.site.now(), sources.settings.license_zone
        self._ahead = wall(now.astimezone(zone)) - wall(now) if zone else 0

    async def gather(self) -> Use:
        history, timeout = self._sources.history, self._sources.settings.scan_timeout
        stored = (
            NO_HISTORY if self._question.logs else await or_gap(history.read(self._totals, timeout))
        )
        if isinstance(stored, Gap) and stored != NO_HISTORY:
            self._use.notes.append(stored.text)
        if self._logs:
            await self._read_logs()
        if isinstance(stored, Gap):
            await off_the_loop(self._details, None)
        else:
            await history.read(self._details, timeout)
        return self._use

    def _totals(self, db: Connection) -> None:
        use, since = self._use, self._question.since
        fill_temporary_usage(db)
        use.samples = usage.record(db, Source.SAMPLES, since)
        use.watched = usage.watched_features(db)
        use.unanswered = usage.spans(db, usage.UNANSWERED, since)
        if self._logs:
            self._progress = stored_progress(db, self._logs)
        # Logs that are read from their start would count twice.
        self._has_stored_logs = bool(self._progress.bookmarks) or not self._logs
        if self._has_stored_logs:
            use.log = usage.record(db, Source.LOG, since)

    async def _read_logs(self) -> None:
        use, question, settings = self._use, self._question, self._sources.settings
        now = self._sources.site.now()
        reading = Reading(self._progress, settings, now, are_final=bool(question.logs))
        known = {name: each.issued for name, each in use.samples.totals.items() if each.issued}
        batches, ledger = reading.days(known | dict(question.issued)), self._progress.ledger
        while isinstance(
            days := await or_gap(reading.next_of(batches, settings.scan_timeout)), list
        ):
            self._add(days)
        if days is not None:
            use.notes.append(days.text)
            return
        until = wall(self._sources.site.now()) + self._ahead
        is_live = not (question.logs or reading.gaps) and until - ledger.now <= QUIET_SECONDS
        self._add(ledger.finish(until if is_live else 0))
        stored = (
            [each for each in use.log.spans if each[1] < ledger.spans[0][0]] if ledger.now else []
        )
        read = [(max(first, question.since), last) for first, last in ledger.spans]
        use.log.spans = stored + [(first, last) for first, last in read if first <= last]
        use.vendors = {name: each.daemon for name, each in ledger.accounts.items()}
        for name, account in ledger.accounts.items():
            if account.issued:
                use.log.totals.setdefault(name, Total()).issued = sum(account.issued.values())
        if not question.since:
            use.unsupported = ledger.unsupported
        use.notes += [*(gap.text for gap in reading.gaps), *reading.files.notes]
        doubts = {"use.unmatched": ledger.unmatched, "use.late": ledger.late}
        use.notes += [say(key, count=count) for key, count in doubts.items() if count]
        self._requests = ledger.requests

    def _add(self, days: list[Day]) -> None:
        for day in (each for each in days if each.day >= self._question.since // DAY):
            self._use.log.totals.setdefault(day.feature, Total()).add(day)
            self._peaks[day.feature].extend([day.day, *day.peaks])

    def _details(self, db: Connection | None) -> None:
        """Replay and draw the features that were waited for most, and then the busiest."""
        use, since = self._use, self._question.since
        if db:
            fill_temporary_usage(db)
        names = self._question.choose(list(use.log.totals | use.samples.totals))
        totals = {name: use.total_of(name) for name in names}
        used = [name for name in names if totals[name].peak]
        chosen = sorted(used, key=lambda name: totals[name].rank)[:MAX_DETAILED]
        for name in chosen:
            source, total = use.source_of(name), totals[name]
            stored = db if source is Source.SAMPLES or self._has_stored_logs else None
            peaks = use.peaks[name] = usage.peaks(stored, source, name, since) if stored else {}
            read = self._peaks[name] if source is Source.LOG else array("I")
            for day, *more in (read[at : at + 25] for at in range(0, len(read), 25)):
                peaks[day] = list(map(max, peaks.get(day, [0] * 24), more))
            # With no count of the seats, the peak is one if anybody had to wait.
            seats = self._question.issued.get(name) or total.issued
            seats = seats or (total.peak if total.figures.wait_seconds else None)
            # One feature by itself may take longer.
            limit = MAX_REPLAYED * 5 if len(chosen) == 1 else MAX_REPLAYED // len(chosen)
            if seats and (requests := self._requests_for(db, name, limit)):
                use.replays[name] = replayed(requests, seats, use.record_of(name).spans)

    def _requests_for(self, db: Connection | None, feature: str, limit: int) -> list[Request]:
        since, spans, sampled = self._question.since, self._use.samples.spans, []
        if db and spans:
            sampled = usage.requests(db, Source.SAMPLES, feature, since, limit)
            sampled += sampled_use.still_held(db, feature, spans[-1][1])
        if self._use.source_of(feature) is Source.SAMPLES:
            return sampled
        logged = [each for each in self._requests.latest(feature, limit) if each.asked >= since]
        if db and self._has_stored_logs:
            logged += usage.requests(db, Source.LOG, feature, since, limit - len(logged))
        shifted = [each._replace(asked=each.asked + self._ahead) for each in sampled]
        return with_idle_times(logged, shifted)
