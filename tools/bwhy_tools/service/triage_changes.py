"""Finding the earlier run that a triage is set against, and putting what changed into words."""

from collections.abc import Awaitable, Callable, Iterator, Sequence

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import Text, one_line, say
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.regression.findings import Regression
from bwhy_tools.regression.nights import Changes, Night, changes_since
from bwhy_tools.service.core import Service
from bwhy_tools.service.past_triages import PastTriages

Examine = Callable[[Sequence[str]], Awaitable[Regression]]


async def since_earlier(
    service: Service, found: Regression, against: Sequence[str], examine: Examine, is_a_models: bool
) -> tuple[Changes | None, list[Text]]:
    """Raises `BwhyError` if `against` names nothing that can be had."""
    now = found.night
    if now is None:
        return None, []
    # What a person's triage has kept may come from logs that a model may not read.
    past = PastTriages(service, f"{found.name} for a model" if is_a_models else f"{found.name}")
    kept = await past.add(now if found.is_whole else None) if found.name else []
    earlier = await (
        _named(against, kept, examine) if against else _last(found, now, kept, examine)
    )
    if earlier is None:
        return None, [say("changes.nothing_read", source=one_line(" ".join(against), 100))] * bool(
            against
        )
    if not _is_readable(earlier):
        return None, [say("changes.nothing_read", source=one_line(earlier.source, 100))]
    changes = changes_since(earlier, now, found.outcomes)
    return changes, list(_notes(changes))


def _is_readable(night: Night) -> bool:
    return night.unknown <= night.total / 2 or bool(night.groups)


def _best(nights: Sequence[Night | None]) -> Night | None:
    """Of several readings of one run."""
    return max(filter(None, nights), key=lambda each: each.total - each.unknown, default=None)


async def _named(against: Sequence[str], kept: list[Night], examine: Examine) -> Night | None:
    try:
        fresh = (await examine(against)).night
    except BwhyError:
        if remembered := [each for each in kept if each.source == as_ranges(against)]:
            return remembered[-1]
        raise
    return fresh and _best([fresh, *filter(fresh.is_the_same_run, kept)])


async def _last(found: Regression, now: Night, kept: list[Night], examine: Examine) -> Night | None:
    has_jobs = any(each.job for each in found.outcomes)
    # Folders of one name may hold other tests altogether, and so may jobs.
    alike = [each for each in kept if has_jobs or set(each.tests) & set(now.tests)]
    earlier = [each for each in alike if each.at < now.at and each.total >= now.total / 2]
    last, known = earlier[-1] if earlier else None, found.comparison
    if known is None or (last and last.ended >= known.last_started):
        return last
    try:
        fresh = (await examine(known.last_jobs)).night
    except BwhyError:
        return last
    return fresh if fresh and (_is_readable(fresh) or last is None) else last


def _notes(changes: Changes) -> Iterator[Text]:
    if changes.earlier.unknown and "new" in changes.statuses:
        yield say("changes.partly_read", count=changes.earlier.unknown)
    if changes.unproven:
        example = one_line(changes.unproven[0].line or changes.unproven[0].signature, 100)
        yield say("changes.unproven", count=len(changes.unproven), line=example)
