"""The geometry of the sweep page's graph and plots. The template turns it into SVG."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.base.wording import Wording, duration, one_line, say
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.report.sweep import queued
from bwhy_tools.results.sweep import ContestInfo, Sweep

ROW = 34
MAX_CONTESTS = 6
MAX_SIDE = 6
LABEL_CHARS = 26
PLOT_WIDTH, PLOT_HEIGHT = 400, 110


class Box(NamedTuple):
    y: float
    label: str
    note: str
    kind: str
    tip: str = ""


class Band(NamedTuple):
    """One feature, between those who hold it and those who wait."""

    holders: list[Box]
    feature: Box
    waiters: list[Box]


class Plot(NamedTuple):
    title: str
    top: float
    lines: dict[str, list[str]]  # by kind: the points of each unbroken stretch
    start: datetime
    end: datetime


def graph(sweep: Sweep, wording: Wording) -> tuple[list[Band], int]:
    """Return the bands, and their height in all."""
    in_cycle = {job for cycle in sweep.cycles for job in cycle.jobs}
    bands, top = [], 0
    for contest in sweep.blocking[:MAX_CONTESTS]:
        holders = _capped(_holders(contest, in_cycle, wording), wording)
        waiters = _capped(_waiters(contest, in_cycle, wording), wording)
        height = ROW * max(len(holders), len(waiters), 1)
        middle = top + height / 2
        seats = wording(say("page.seats", used=contest.in_use, issued=contest.issued))
        tip = f"{contest.feature} {contest.server or ''}"
        feature = Box(middle, one_line(contest.feature, 24), seats, "feature", tip)
        bands.append(Band(_around(middle, holders), feature, _around(middle, waiters)))
        top += height + ROW // 2
    return bands, top


def _who(user: str, host: str, jobs: Sequence[str]) -> str:
    if not jobs:
        return one_line(f"{user}@{host}", LABEL_CHARS)
    if not jobs[1:]:
        return one_line(f"{jobs[0]} {user}", LABEL_CHARS)
    # Each part is cut by itself, as a cut through both would leave half an id.
    user = one_line(user, 10)
    return f"{as_ranges(jobs, LABEL_CHARS - len(user) - 1)} {user}"


def _holders(contest: ContestInfo, in_cycle: set[str], wording: Wording) -> list[Box]:
    boxes = []
    for each in contest.holders:
        kind = "idle" if each.idle else "unsure" if each.ambiguous or not each.jobs else "plain"
        kind = "cycle" if in_cycle & set(each.jobs) and not each.ambiguous else kind
        note = wording(say("page.held", count=each.count, held=duration(each.held_seconds)))
        boxes.append(Box(0, _who(each.user, each.host, each.jobs), note, kind, each.text))
    return boxes


def _waiters(contest: ContestInfo, in_cycle: set[str], wording: Wording) -> list[Box]:
    boxes = []
    for each in queued(contest.waiters, contest.holders[: MAX_SIDE - 1]):
        kind = "cycle" if in_cycle & set(each.jobs) else "plain"
        kind = "unsure" if each.ambiguous or not each.jobs else kind
        note = one_line(each.host, 16)
        if each.requests > 1:
            note = wording(say("page.queued", count=each.requests))
        boxes.append(Box(0, _who(each.user, each.host, each.jobs), note, kind))
    return sorted(boxes, key=lambda box: box.kind != "cycle")


def _capped(boxes: list[Box], wording: Wording) -> list[Box]:
    if len(boxes) <= MAX_SIDE:
        return boxes
    more = wording(say("unit.more", count=len(boxes) - MAX_SIDE + 1))
    return [*boxes[: MAX_SIDE - 1], Box(0, more, "", "more")]


def _around(middle: float, boxes: list[Box]) -> list[Box]:
    first = middle - ROW * (len(boxes) - 1) / 2
    return [box._replace(y=first + ROW * position) for position, box in enumerate(boxes)]


def plot(
    title: str,
    series: dict[str, Sequence[tuple[int, float]]],
    start: datetime,
    end: datetime,
    step: int,
) -> Plot:
    """A hole in the samples stays a hole, and is not drawn as zero or bridged."""
    top = max((value for points in series.values() for _, value in points), default=0) or 1
    span = (end - start).total_seconds()
    lines = {}
    for kind, points in series.items():
        stretches: list[list[str]] = []
        last = None
        for at, value in points:
            x, y = PLOT_WIDTH * (at - start.timestamp()) / span, PLOT_HEIGHT * (1 - value / top)
            place = f"{x:.1f},{y:.1f}"
            if last is None or at - last > 3 * step:
                # Twice, so that a lone sample shows as a dot.
                stretches.append([place])
            stretches[-1].append(place)
            last = at
        lines[kind] = [" ".join(stretch) for stretch in stretches]
    return Plot(title, top, lines, start, end)
