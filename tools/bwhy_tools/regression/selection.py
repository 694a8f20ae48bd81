"""Reading which jobs or logs a person means."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from itertools import chain, islice
from typing import NamedTuple

from bwhy_tools.base.errors import Gap, JobNotFound, UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.job_sets import as_ranges, in_order, is_wanted, number_and_index, read_spans
from bwhy_tools.sources.cache import Sources

# Each is one word of a command line. An array counts as one.
MAX_NUMBERS = 5000
# Ranges with a step, as in 5[1-99:2], cannot be merged, so each is tried on every element.
MAX_STEPPED_RANGES = 100
DEFAULT_WINDOW = timedelta(days=1)
LONGEST_WINDOW = timedelta(days=366)

_SPAN = r"[0-9]{1,10}(?:-[0-9]{1,10}(?::[1-9][0-9]{0,9})?)?"
_ITEM = rf"([0-9]{{1,10}})(?:_?\[({_SPAN}(?:,{_SPAN})*)\]|_({_SPAN})|-([0-9]{{1,10}}))?"
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Named(NamedTuple):
    """What was typed."""

    # By job or array: the indexes that are meant. An empty list means all.
    numbers: dict[str, list[range]]
    # Those that only lie within a range of ids, and may be anyone's.
    in_a_range: set[str]
    paths: list[str]


class Chosen(NamedTuple):
    jobs: list[Job]
    siblings: list[Job]  # those, and the elements of their arrays that were left out
    gaps: list[Gap]
    glob: str | None = None  # of their names


def read_words(words: Sequence[str]) -> Named:
    """A word that is no list of ids is a path. Raises `UsageError`."""
    spans: dict[str, list[range]] = defaultdict(list)
    whole: list[str] = []
    ranges_of_ids = []
    paths = []
    for word in words:
        plain = unicodedata.normalize("NFKC", word).strip().removeprefix("<").removesuffix(">")
        plain = plain.replace(", ", ",")
        if not re.fullmatch(rf"{_ITEM}(?:[, ]+{_ITEM})*,?", plain):
            paths.append(word)
            continue
        for first, listed, one, last in re.findall(_ITEM, plain):
            if int(first) == 0:
                raise UsageError(say("error.job_zero"))
            if listed or one:
                spans[str(int(first))] += map(_span, (listed or one).split(","))
            elif last:
                ranges_of_ids.append(_span(f"{first}-{last}"))
            else:
                whole.append(str(int(first)))
    ids = chain.from_iterable(_merged(ranges_of_ids))
    in_a_range = set(map(str, islice(ids, MAX_NUMBERS + 1)))
    if sum(span.step > 1 for each in spans.values() for span in each) > MAX_STEPPED_RANGES:
        raise UsageError(say("triage.too_many_steps", limit=MAX_STEPPED_RANGES))
    numbers = dict(spans)
    numbers |= {number: [] for number in (*whole, *sorted(in_a_range, key=int))}
    if len(numbers) > MAX_NUMBERS:
        raise UsageError(say("triage.too_many_ids", limit=MAX_NUMBERS))
    return Named(numbers, in_a_range - set(whole), paths)


def _span(text: str) -> range:
    [span] = read_spans(text)
    if not span:
        raise UsageError(say("triage.backwards", typed=text))
    return span


def _merged(spans: list[range]) -> list[range]:
    """Put ranges without a step in order, with no number in two of them."""
    merged: list[range] = []
    for span in sorted(spans, key=lambda each: each.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


class _Indexes:
    """The elements of an array that are meant, which may be typed as thousands of ranges."""

    def __init__(self, spans: list[range]):
        self._stepped = [span for span in spans if span.step > 1]
        self._plain = _merged([span for span in spans if span.step == 1])

    def __contains__(self, index: int) -> bool:
        after = bisect_right(self._plain, index, key=lambda span: span.start)
        return any(index in span for span in (*self._plain[after - 1 : after], *self._stepped))


def read_since(typed: str, now: datetime) -> datetime:
    """Read 90m, 12h, 2d, 1w, today, yesterday, 18:00 or an ISO date. Raises `UsageError`."""
    text = unicodedata.normalize("NFKC", typed).strip().lower()
    midnight = datetime.combine(now.date(), time(), now.tzinfo)
    try:
        if length := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([mhdw])[a-z]{0,6}", text):
            is_months = re.search("mo", text)
            since = now if is_months else now - timedelta(**{_UNITS[length[2]]: float(length[1])})
        elif text in ("today", "yesterday"):
            since = midnight - timedelta(days=text == "yesterday")
        elif re.fullmatch(r"[0-9]{1,2}:[0-9]{2}", text):
            since = datetime.combine(now.date(), time.fromisoformat(text.zfill(5)), now.tzinfo)
            since -= timedelta(days=since > now)
        else:
            since = datetime.fromisoformat(text.upper())
            since = since if since.tzinfo else since.replace(tzinfo=now.tzinfo)
    except (ValueError, OverflowError) as error:
        raise UsageError(say("triage.bad_since", typed=typed)) from error
    if not now - LONGEST_WINDOW <= since < now:
        raise UsageError(say("triage.bad_since", typed=typed))
    return since


async def choose(
    sources: Sources, named: Named, name: str | None, since: datetime | None
) -> Chosen:
    """With no ids, take the caller's jobs of the last day. Raises `JobNotFound`."""
    sets, access = sources.batch.sets, sources.access
    if not named.numbers:
        since = since or sources.site.now() - DEFAULT_WINDOW
        jobs, gap, _ = await sets.jobs_since(access.own_name, since, name)
        jobs = sorted((job for job in jobs if access.may_see(job.user)), key=_position)
        return Chosen(jobs, jobs, [gap] if gap else [], name)

    found, gap, _ = await sets.read_set(list(named.numbers))
    siblings = [
        access.require_visible(job)
        for job in sorted(found, key=_position)
        if job.user == access.own_name or number_and_index(job.id)[0] not in named.in_a_range
    ]
    indexes = {number: _Indexes(spans) for number, spans in named.numbers.items() if spans}
    jobs = [job for job in siblings if _is_named(job, named, indexes)]
    seen = {number for job in jobs for number in _numbers_of(job)}
    missing = as_ranges(named.numbers.keys() - seen - (named.in_a_range if jobs else set()), 100)
    if not jobs:
        key = "error.job_not_found_no_history" if gap else "error.job_not_found"
        raise JobNotFound(say(key, job=missing, gap=gap and gap.text))
    gaps = [gap] if gap else []
    gaps += [Gap(missing, say("triage.unknown_ids"))] if missing else []
    earliest = since or datetime.min.replace(tzinfo=sources.site.now().tzinfo)
    return Chosen([job for job in jobs if is_wanted(job, earliest, name)], siblings, gaps, name)


def _position(job: Job) -> list[str | int]:
    return in_order(job.id)


def _numbers_of(job: Job) -> list[str]:
    """On Slurm, an element and a part of a job each have a second id."""
    return [job.id_numbers[0], job.raw_id]


def _is_named(job: Job, named: Named, indexes: dict[str, _Indexes]) -> bool:
    number, index = job.id_numbers[0], number_and_index(job.id)[1]
    if number not in named.numbers:
        return named.numbers.get(job.raw_id) == []
    return number not in indexes or (index is not None and index in indexes[number])
