"""Telling which job wrote a log, by what its path has in common with the job."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from bwhy_tools.facts.files import Entry
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.job_sets import name_of_set, number_and_index
from bwhy_tools.logs.find import is_of_this_run
from bwhy_tools.regression.template import Fields, Match

_NUMBER = re.compile(r"[0-9]{1,18}")
# A job may well write compile_1.log beside sim_1.log, but hardly more.
MAX_LOGS_IN_A_FOLDER = 3
Pair = tuple[Job, str]


def fields_of(job: Job) -> dict[str, set[str]]:
    """Give the values that a template's fields can have for a job."""
    index = number_and_index(job.id)[1]
    return {
        "job": {job.id_numbers[0], job.raw_id} - {""},
        "index": {str(index or 0)},
        "name": {job.name, name_of_set(job.name)},
        "user": {job.user},
    }


def by_fields(matches: Sequence[Match], jobs: Sequence[Job]) -> Iterator[Pair]:
    """Pair each log whose fields fit exactly one job."""
    having = defaultdict(list)
    own = {job.id: fields_of(job) for job in jobs}
    for job in jobs:
        for field, values in own[job.id].items():
            for value in values:
                having[field, value].append(job)

    def fits(job: Job, fields: Fields) -> bool:
        return all(value in own[job.id].get(field, [value]) for field, value in fields.items())

    for entry, fields in matches:
        fewest = min(
            (having[each] for each in fields.items() if each in having), key=len, default=[]
        )
        if len(fewest) <= len(jobs) / 2 or len(jobs) == 1:
            fitting = [job for job in fewest if fits(job, fields) and is_of_this_run(entry, job)]
            yield from [(fitting[0], entry.path)] if len(fitting) == 1 else ()


def by_path(top: str, entries: Sequence[Entry], jobs: Sequence[Job]) -> dict[str, Job]:
    pairs = [*_by_words(top, entries, jobs), *_without_seeds(top, _by_numbers(top, entries, jobs))]
    return {path: job for job, path in reversed(pairs)}


def _words_of(text: str) -> set[str]:
    """A short number is no word of its own, since it may be an index as well as a seed."""
    names = re.findall(r"[A-Za-z][\w-]{2,200}", text)
    return {*names, *re.findall(r"(?<!\d)\d{4,80}+", text)}


def _by_words(top: str, entries: Sequence[Entry], jobs: Sequence[Job]) -> Iterator[Pair]:
    """A job's name or command often holds its test's name or its seed."""
    users = defaultdict(list)
    for job in jobs if jobs[1:] else ():
        for word in _words_of(f"{name_of_set(job.name)} {job.command[:1000]}"):
            users[word].append(job)
    owners = {word: alike[0] for word, alike in users.items() if len(alike) == 1}
    for entry in entries if owners else ():
        named = {
            owners[w].id: owners[w] for w in _words_of(entry.path.removeprefix(top)) if w in owners
        }
        fitting = [job for job in named.values() if is_of_this_run(entry, job)]
        yield from [(fitting[0], entry.path)] if len(fitting) == 1 else ()


def _by_numbers(top: str, entries: Sequence[Entry], jobs: Sequence[Job]) -> Iterator[Pair]:
    """Pair jobs with logs whose paths differ only in numbers, one of which is each job's own."""
    by_index, by_id = defaultdict(list), defaultdict(list)
    for job in jobs:
        if (index := number_and_index(job.id)[1]) is not None:
            by_index[index].append(job)
        by_id[int(job.raw_id or job.id_numbers[0])].append(job)
    families = defaultdict(list)
    for entry in entries:
        families[_NUMBER.sub("#", entry.path.removeprefix(top))].append(entry)
    for family in families.values():
        numbers = [map(int, _NUMBER.findall(each.path.removeprefix(top))) for each in family]
        numberings = (
            [jobs_by.get(number, []) for number in column]
            for column in zip(*numbers, strict=False)
            for jobs_by in (by_index, by_id)
            if _is_their_numbering(column, jobs_by.keys())
        )
        for entry, candidates in zip(family, next(numberings, []), strict=False):
            fitting = [job for job in candidates if is_of_this_run(entry, job)]
            if len(fitting) == 1:
                yield fitting[0], entry.path


def _is_their_numbering(numbers: Sequence[int], known: Set[int]) -> bool:
    """A scheduler may have forgotten the first jobs. Any other stray number shows an offset."""
    strays, last = set(numbers) - known, max(known, default=0)
    is_mostly_known = len(strays) <= len(numbers) / 2 and len(set(numbers)) == len(numbers)
    return is_mostly_known and all(1 <= number < last for number in strays)


def _without_seeds(top: str, pairs: Iterator[Pair]) -> Iterator[Pair]:
    """In usb.1/sim.log beside ddr.1/sim.log, the 1 is a seed and no job's index."""
    alike = defaultdict(list)
    for job, path in pairs:
        folder, name = posixpath.split(path.removeprefix(top))
        if _NUMBER.search(posixpath.basename(folder)):
            alike[posixpath.dirname(folder), _NUMBER.sub("#", name), 1].append((job, path))
        else:
            alike[folder, posixpath.splitext(name)[1], MAX_LOGS_IN_A_FOLDER].append((job, path))
    for (_, _, most), some in alike.items():
        yield from some if len(some) <= 1.2 * most * len({job.id for job, _ in some}) else ()
