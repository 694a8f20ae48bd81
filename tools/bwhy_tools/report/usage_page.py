"""The use of licenses as one HTML page, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from math import ceil
from statistics import mean
from typing import NamedTuple

from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.license_use import DAY, HOUR, Span, Use, from_wall
from bwhy_tools.report import drawings
from bwhy_tools.report import usage as text
from bwhy_tools.report.html import render
from bwhy_tools.results.usage import Usage, UsageInfo

MAX_POINTS = 400
MAX_USERS = 8
# The first day of 1970 was a Thursday.
_FIRST_WEEKDAY = 3


class Panel(NamedTuple):
    info: UsageInfo
    plot: drawings.Plot
    # By weekday and hour: the mean of the hour's peaks. None: the data has no such hour.
    week: list[list[float | None]]


def usage_page(usage: Usage, use: Use, notice: str | None, wording: Wording) -> str:
    zone = usage.periods[0].since.tzinfo
    panels = [
        _panel(each, use.peaks[each.feature], use.record_of(each.feature).spans, zone)
        for each in usage.usage
        if each.feature in use.peaks and each.peak
    ]
    return render(
        "usage.html.j2",
        notice,
        wording,
        usage=usage,
        panels=panels,
        text=text,
        max_users=MAX_USERS,
        word=wording,
    )


def _panel(
    info: UsageInfo, peaks: Mapping[int, Sequence[int]], spans: Sequence[Span], zone: tzinfo | None
) -> Panel:
    covered = sorted({x for first, last in spans for x in range(first // HOUR, last // HOUR + 1)})
    hourly = {hour: peaks[hour // 24][hour % 24] if hour // 24 in peaks else 0 for hour in covered}
    width = ceil((covered[-1] - covered[0] + 1) / MAX_POINTS)
    points: dict[int, int] = {}
    week: list[list[list[int]]] = [[[] for _ in range(24)] for _ in range(7)]
    for hour, peak in hourly.items():
        start = hour - (hour - covered[0]) % width
        points[start] = max(peak, points.get(start, 0))
        week[(hour * HOUR // DAY + _FIRST_WEEKDAY) % 7][hour % 24].append(peak)

    def at(hour: int) -> int:
        return int(from_wall(hour * HOUR, zone).timestamp())

    # Each peak is drawn for the whole of its time.
    used = [(at(x), peak) for start, peak in points.items() for x in (start, start + width)]
    series: dict[str, Sequence[tuple[int, float]]] = {"used": used}
    if info.issued:
        series = {"limit": [(time, info.issued) for time, _ in used], **series}
    first, last = (from_wall(hour * HOUR, zone) for hour in (covered[0], max(points) + width))
    plot = drawings.plot(info.feature, series, first, last, width * HOUR // 3 + 1)
    return Panel(info, plot, [[mean(each) if each else None for each in day] for day in week])
