"""How licenses were used over a period, and what would have helped."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta, tzinfo
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import Text, duration, first_few, say
from bwhy_tools.checks.license_expiry import expiries
from bwhy_tools.collect.license_use import Question, read_use
from bwhy_tools.collect.refusals import read_options
from bwhy_tools.facts.license_use import DAY, Record, Source, Use, from_wall, wall
from bwhy_tools.facts.licenses import Feature, Licenses, issued_by_name
from bwhy_tools.licenses.records.options import governing
from bwhy_tools.results.usage import Period, Usage, UsageInfo
from bwhy_tools.service.core import Service
from bwhy_tools.service.licenses import matching
from bwhy_tools.service.usage_figures import as_usage, without_the_unlogged

DEFAULT_DAYS = 30


class Asked(NamedTuple):
    days: int | None = None
    logs: Sequence[Path] = ()
    feature: str | None = None
    user: str | None = None


async def license_usage(service: Service, asked: Asked) -> tuple[Usage, Use]:
    """Raises `BwhyError` if no source has anything on the period."""
    sources = service.sources()
    user = sources.access.whose_jobs(asked.user) if asked.user else None
    now, days = sources.site.now(), asked.days or (None if asked.logs else DEFAULT_DAYS)
    since = wall(now - timedelta(days=days)) // DAY * DAY if days else 0
    servers = await sources.licenses.servers()
    licenses = await sources.licenses.dated(servers) if servers else Licenses()
    choose = partial(matching, wanted=asked.feature)
    use = await read_use(sources, Question(since, asked.logs, issued_by_name(licenses), choose))
    if not (use.log.spans or use.samples.spans):
        key = "use.nothing_logged" if asked.logs else "use.nothing"
        raise BwhyError(say(key, days=days, why=first_few(use.notes, 3) or None))

    options, gaps = await read_options(sources)
    pools, infos = _pools(use, licenses), []
    log_zone = sources.settings.license_zone or sources.site.zone
    for name in sorted(choose(list(pools)), key=lambda name: (use.total_of(name).rank, name)):
        info = as_usage(name, use, pools[name], sources.site.zone)
        for each in governing(options, name, use.vendors.get(name)):
            without_the_unlogged(info, each.silenced)
        info.users = info.users and [
            x for x in info.users if sources.access.may_see(x.user) and user in (None, x.user)
        ]
        infos += [info] if info.users or not user else []

    notes = [*use.notes, *(gap.text for gap in (*licenses.gaps, *gaps)), *_caveats(use, infos)]
    unwatched = choose(sorted({each.name for each in licenses.features} - pools.keys()))
    if unwatched and use.samples.spans:
        notes.append(say("use.unwatched", features=first_few(unwatched)))
    silencing = [each for each in options if each.silenced and use.log.spans]
    notes += [say("use.silenced", path=each.path, kinds=each.silenced) for each in silencing]
    notes += [] if sources.access.may_see(None) else [say("use.own_only")]
    shown = [feature for each in infos for feature in pools[each.feature]]
    notes += expiries(shown, now.date(), sources.settings.expiry_days)
    records = [(Source.LOG, use.log, log_zone), (Source.SAMPLES, use.samples, sources.site.zone)]
    usage = Usage(
        usage=infos,
        total=len(infos),
        unused=[each.feature for each in infos if _is_unused(each, pools[each.feature])],
        periods=[_period(source, record, zone) for source, record, zone in records if record.spans],
        notes=list(map(service.wording, notes)),
    )
    return usage, use


def _pools(use: Use, licenses: Licenses) -> dict[str, list[Feature]]:
    """List the features for which some source speaks, each with what the servers have of it now."""
    # A log speaks for all of its daemon's features, also for those that it never names.
    logged = set(use.vendors.values())
    use.vendors |= {x.name: x.vendor for x in licenses.features if x.vendor and x.vendor in logged}
    served = defaultdict(list)
    for feature in licenses.features:
        served[feature.name].append(feature)
    # The caller may know a server that `watch` does not ask.
    watched = set(served if use.watched is None else use.watched)
    sampled = [name for name in served if name in watched] if use.samples.spans else []
    return {x: served[x] for x in [*use.log.totals, *use.vendors, *use.samples.totals, *sampled]}


def _is_unused(info: UsageInfo, pools: list[Feature]) -> bool:
    was_wanted = info.checkouts or info.denials or info.wait_hours
    is_wanted = any(each.taken or each.waiters or each.problem for each in pools)
    return info.peak == 0 and not (was_wanted or is_wanted)


def _period(source: Source, record: Record, zone: tzinfo | None) -> Period:
    spans = [(from_wall(first, zone), from_wall(last, zone)) for first, last in record.spans]
    holes = [(one[1], other[0]) for one, other in pairwise(spans) if one[1] < other[0]]
    return Period(source=source.value, since=spans[0][0], until=spans[-1][1], holes=holes)


def _caveats(use: Use, infos: list[UsageInfo]) -> list[Text]:
    notes = []
    if seconds := sum(last - first for first, last in use.unanswered):
        notes.append(say("use.unanswered", time=duration(seconds)))
    if any(each.issued is None and each.peak and each.source == "log" for each in infos):
        notes.append(say("use.no_seat_count"))
    if over := [x.feature for x in infos if x.issued and (x.peak or 0) > x.issued]:
        notes.append(say("use.over_issued", features=first_few(over)))
    if missing := [name for name in use.unsupported if name not in use.vendors]:
        notes.append(say("use.unsupported", features=first_few(missing)))
    return notes
