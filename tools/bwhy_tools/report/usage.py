"""The use of licenses as aligned text, or as CSV."""

import csv
import io
from collections.abc import Sequence

from bwhy_tools.base.wording import Text, Wording, duration, first_few, one_line, say
from bwhy_tools.report.listings import columns
from bwhy_tools.results.usage import Period, ReplayInfo, Usage, UsageInfo, WhatIf

MAX_USERS = 3
MAX_USERS_OF_ONE = 20
MAX_UNUSED = 30
LEAST_MISFIT_HOURS = 0.1
_CSV_FIGURES = (
    "issued", "peak", "checkouts", "seat_hours", "idle_seat_hours", "hours_full", "wait_hours",
    "denials", "true_denials",
)  # fmt: skip


def hours(value: float | None) -> str | None:
    """A few minutes must not read as none."""
    return None if value is None else "<0.1" if 0 < value < 0.05 else f"{value:,.1f}"


def used(usage: Usage) -> list[UsageInfo]:
    unused = set(usage.unused)
    return [each for each in usage.usage if each.feature not in unused]


def row(info: UsageInfo) -> list[object]:
    return [
        info.feature,
        info.issued,
        info.peak,
        hours(info.hours_full),
        hours(info.wait_hours),
        None if info.true_denials is None else f"{info.true_denials}/{info.denials}",
        hours(info.seat_hours),
        None if info.idle_share is None else f"{info.idle_share:.0%}",
    ]


def period_line(period: Period) -> Text:
    holes = sorted(period.holes, key=lambda hole: hole[0] - hole[1])
    named = [
        say("use.hole", since=f"{a:%Y-%m-%d %H:%M}", time=duration((b - a).total_seconds()))
        for a, b in holes
    ]
    return say(
        f"use.period_{period.source}",
        since=f"{period.since:%Y-%m-%d %H:%M}",
        until=f"{period.until:%Y-%m-%d %H:%M}",
        holes=say("use.holes", count=len(holes), holes=first_few(named, 3))
        if holes
        else say("use.no_holes"),
    )


def users_of(info: UsageInfo, limit: int) -> list[Text | str]:
    named = [
        say(
            "use.user",
            user=x.user,
            hours=hours(x.seat_hours),
            idle=hours(x.idle_seat_hours or None),
        )
        for x in (info.users or [])[:limit]
    ]
    return first_few(named, limit, len(info.users or ()))


def change(outcome: WhatIf, replay: ReplayInfo) -> Text:
    seats = outcome.seats if outcome.seats > 1 else None
    if outcome.idle_released:
        return say("use.idle_released", seats=seats)
    difference = f"{outcome.seats - replay.seats:+}" if outcome.seats != replay.seats else None
    return say("use.with_seats", seats=seats, change=difference)


def verdict(info: UsageInfo, replay: ReplayInfo) -> Text:
    """Name the cheapest change that removes half of the waiting, if any does."""
    today = next(x for x in replay.outcomes if x.seats == replay.seats)
    values = {"feature": info.feature, "now": hours(today.wait_hours), "refused": today.turned_away}
    # Something that the replay does not know, such as a reservation, made people wait.
    recorded = replay.recorded_wait_hours
    if today.wait_hours < recorded / 2 and recorded >= LEAST_MISFIT_HOURS:
        return say("use.misfit", recorded=hours(recorded), **values)
    if not (today.wait_hours or today.turned_away):
        spare = info.issued - info.peak if info.issued and info.peak else 0
        return say("use.enough", feature=info.feature, spare=spare if spare > 0 else None)
    changes = [x for x in replay.outcomes if x.idle_released or x.seats > replay.seats]
    changes.sort(key=lambda each: each.seats)
    if today.wait_hours:
        best = next((x for x in changes if x.wait_hours <= today.wait_hours / 2), changes[-1])
        return say("use.helps", change=change(best, replay), then=hours(best.wait_hours), **values)
    best = next((x for x in changes if x.turned_away <= today.turned_away / 2), changes[-1])
    return say("use.admits", change=change(best, replay), then=best.turned_away, **values)


def basis(replay: ReplayInfo) -> Text:
    since, recorded = f"{replay.since:%Y-%m-%d}", hours(replay.recorded_wait_hours)
    return say("use.basis", count=replay.requests, since=since, recorded=recorded)


def outcome_text(outcome: WhatIf) -> Text:
    return say("use.outcome", hours=hours(outcome.wait_hours), refused=outcome.turned_away or None)


def assumptions(usage: Usage) -> list[Text]:
    replayed = [each for each in usage.usage if each.replay]
    keys = ["use.assumes"] * bool(replayed)
    keys += ["use.assumes_retries"] * any(x.true_denials and x.wait_hours for x in usage.usage)
    outcomes = [x for each in replayed if each.replay for x in each.replay.outcomes]
    keys += ["use.assumes_idle"] * any(each.idle_released for each in outcomes)
    keys += ["use.assumes_sampled"] * any(each.source == "samples" for each in replayed)
    keys += ["use.assumes_peak"] * any(each.issued is None for each in replayed)
    return list(map(say, keys))


def as_text(usage: Usage, wording: Wording) -> str:
    shown, lines = used(usage), [wording(period_line(each)) for each in usage.periods]
    if shown:
        lines += ["", columns([wording.label("use.columns").split("|"), *map(row, shown)])]
    elif not usage.unused:
        lines += ["", wording.label("listing.no_features")]
    if usage.total > len(usage.usage):
        lines.append(wording(say("listing.cut", shown=len(usage.usage), total=usage.total)))
    limit = MAX_USERS_OF_ONE if len(shown) == 1 else MAX_USERS
    if by_user := [(x.feature, users_of(x, limit)) for x in shown if x.users]:
        lines += ["", wording.label("use.by_user")]
        lines += [
            f"  {wording(say('seat.of', whose=name, holds=users))}" for name, users in by_user
        ]
    if usage.unused:
        names = first_few(usage.unused, MAX_UNUSED)
        lines += ["", wording(say("use.unused", count=len(usage.unused), features=names))]
    if replays := [(each, each.replay) for each in shown if each.replay]:
        lines += ["", wording.label("use.what_helps")]
    for info, replay in replays:
        lines.append(f"  {wording(verdict(info, replay))}")
        if any(each.wait_hours or each.turned_away for each in replay.outcomes):
            table = [
                [wording(change(x, replay)), wording(outcome_text(x))] for x in replay.outcomes
            ]
            lines += [
                f"    {line}" for line in [*columns(table).split("\n"), wording(basis(replay))]
            ]
    return "\n".join([*lines, *map(wording, assumptions(usage))])


def as_csv(usage: Sequence[UsageInfo]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["feature", *_CSV_FIGURES, "users", "expires"])
    for info in usage:
        users = "; ".join(f"{each.user}={each.seat_hours}" for each in info.users or ())
        figures = [getattr(info, name) for name in _CSV_FIGURES]
        writer.writerow([_as_text(info.feature), *figures, _as_text(users), info.expires])
    return text.getvalue()


def _as_text(name: str) -> str:
    """A spreadsheet would run "=cmd", and turn "1E5" or "007" into a number."""
    name = one_line(name, len(name))
    return f"'{name}" if name.startswith(tuple("=+-@＝＋－＠")) or _is_a_figure(name) else name


def _is_a_figure(name: str) -> bool:
    return name[:1].isdigit() and not name.lower().strip("0123456789.,e+-/:%")
