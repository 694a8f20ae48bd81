"""Many jobs at once: the array that an id belongs to, and ids written as ranges."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase

from bwhy_tools.base.errors import JobNotFound
from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.job import FINISHED, Job, Phase

_ID = re.compile(r"([0-9]+)(?:\[([0-9]+)\]|_([0-9]+))?")
_SPAN = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([1-9][0-9]{0,9}))?)?")
_PARTS = re.compile(r"([0-9]{1,18})")


def number_and_index(job_id: str) -> tuple[str, int | None]:
    """Split `5[3]` or `5_3`. Any other id is its own number."""
    match = _ID.fullmatch(job_id)
    index = match and (match[2] or match[3])
    return (match[1], int(index)) if match and index else (job_id, None)


def in_order(job_id: str) -> list[str | int]:
    """A key that sorts 9 before 10, in ids and in paths."""
    return [int(part) if at % 2 else part for at, part in enumerate(_PARTS.split(job_id))]


def name_of_set(job_name: str) -> str:
    """LSF puts an element's index at the end of its name."""
    return re.sub(r"\[[0-9]+\]$", "", job_name)


def spans(numbers: Iterable[int]) -> list[str]:
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][-1] == number - 1:
            runs[-1][1:] = [number]
        else:
            runs.append([number])
    return ["-".join(map(str, run)) for run in runs]


def read_spans(text: str) -> list[range]:
    """Read indexes such as `1-9:2,12`. A span that runs backwards is empty."""
    return [
        range(int(first), int(last or first) + 1, int(step or 1))
        for first, last, step in _SPAN.findall(text)
    ]


def as_ranges(job_ids: Iterable[str], max_chars: int | None = None) -> str:
    """Write ids as `bwhy triage` reads them: `5[1-3,7] 6_[2,4] 20-25`. A cut ends in "…"."""
    indexes: dict[str, list[int]] = defaultdict(list)
    plain, others = [], []
    for job_id in job_ids:
        number, index = number_and_index(job_id)
        if index is not None:
            indexes[f"{number}_" if "_" in job_id else number].append(index)
        elif _ID.fullmatch(job_id):
            plain.append(int(job_id))
        else:
            others.append(job_id)
    arrays = [f"{array}[{','.join(spans(each))}]" for array, each in indexes.items()]
    text = " ".join([*arrays, *spans(plain), *others])
    if max_chars is None or len(text) <= max_chars:
        return text
    kept = re.sub(r"(?<=[, ])[^, ]*$", "", text[: max_chars - 2])
    return f"{kept}…]" if kept.count("[") > kept.count("]") else f"{kept}…"


def first_few_sets(job_ids: Sequence[str], limit: int, total: int = 0) -> list[Text | str]:
    """As `first_few`, with the elements of an array as one item: `5[1-150], 8, 12 more`."""
    arrays = defaultdict(list)
    for job_id in job_ids:
        arrays[number_and_index(job_id)[0]].append(job_id)
    shown = list(arrays.values())[:limit]
    items: list[Text | str] = [as_ranges(ids, 40) if ids[1:] else ids[0] for ids in shown]
    if rest := max(total, len(job_ids)) - sum(map(len, shown)):
        items.append(say("unit.more", count=rest))
    return items


def is_wanted(job: Job, since: datetime, name: str | None) -> bool:
    """Tell whether a job had not ended by then, and has a name that fits the glob."""
    is_named = name is None or name == job.name or fnmatchcase(name_of_set(job.name), name)
    return is_named and (job.ended_at is None or job.ended_at >= since)


def by_array(jobs: Iterable[Job]) -> dict[str, dict[int, Job]]:
    """Sort elements by their array and their index. Other jobs are left out."""
    arrays: dict[str, dict[int, Job]] = defaultdict(dict)
    for job in jobs:
        number, index = number_and_index(job.id)
        if index is not None:
            arrays[number][index] = job
    return dict(arrays)


def unrecorded(job_id: str, sibling: Job) -> Job:
    """Stand in for an element that is known to have existed, and of which no record is left."""
    return Job(
        id=job_id,
        user=sibling.user,
        state="unrecorded",
        phase=Phase.UNKNOWN,
        queue=sibling.queue,
        source=sibling.source,
        seen_at=sibling.seen_at,
        name=name_of_set(sibling.name),
        cwd=sibling.cwd,
        submitted_at=sibling.submitted_at,
        forgotten=True,
    )


def has_ended_unseen(job: Job) -> bool:
    """The scheduler has dropped it, so it is over, and nothing says how it ended."""
    return job.forgotten and job.phase is Phase.UNKNOWN


def as_one_job(number: str, elements: Sequence[Job], throttle: int | None) -> Job:
    """An array stays the same while its elements start and end. Raises `JobNotFound`."""
    unfinished = [job for job in elements if job.phase not in FINISHED and job.id != number]
    if not unfinished:
        raise JobNotFound(say("error.no_array", job=number))
    first = min(elements, key=lambda job: job.submitted_at or job.seen_at)
    return Job(
        id=number,
        user=first.user,
        state="array",
        phase=Phase.PENDING,
        queue=first.queue,
        source=first.source,
        seen_at=first.seen_at,
        name=name_of_set(first.name),
        submitted_at=first.submitted_at,
        throttle=throttle,
    )
