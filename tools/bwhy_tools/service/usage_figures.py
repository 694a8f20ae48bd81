"""One feature's use as a result. What the sources cannot tell is null, and never zero."""

from collections.abc import Sequence
from datetime import tzinfo

from bwhy_tools.facts.license_use import HOUR, Outcome, Replayed, Total, Use, from_wall
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.results.usage import ReplayInfo, UsageInfo, UserUse, WhatIf

# By the kind of line that NOLOG keeps out of a log: the figures that need it.
_LEVELS = ("peak", "seat_hours", "hours_full", "users", "replay")
_NEEDS = {
    "IN": _LEVELS,
    "OUT": (*_LEVELS, "wait_hours", "checkouts", "true_denials"),
    "QUEUED": ("wait_hours", "replay"),
    "DENIED": ("wait_hours", "replay", "denials", "true_denials"),
}
_ONLY_IN_A_LOG = ("checkouts", "denials", "true_denials")


def _hours(seconds: int | None) -> float:
    return round((seconds or 0) / HOUR, 4)


def as_usage(name: str, use: Use, pools: Sequence[Feature], zone: tzinfo | None) -> UsageInfo:
    total, figures = use.total_of(name), use.total_of(name).figures
    logged, sampled = (each.totals.get(name, Total()) for each in (use.log, use.samples))
    is_logged, knows_idle = use.is_logged(name), sampled.figures.idle_seconds is not None
    idle = sampled.figures.idle_seconds or 0
    issued = sum(each.issued or 0 for each in pools) or total.issued or sampled.issued
    knows_full = issued and (figures.full_seconds is not None or not total.peak)
    users = [
        UserUse(
            user=user,
            seat_hours=_hours(seconds),
            idle_seat_hours=_hours(sampled.idle_users.get(user)) if knows_idle else None,
        )
        for user, seconds in sorted(total.users.items(), key=lambda pair: -pair[1])
    ]
    last_days = [each.last_day for each in pools]
    return UsageInfo(
        feature=name,
        issued=issued,
        peak=max(total.peak, logged.peak),
        checkouts=logged.figures.checkouts or 0 if is_logged else None,
        seat_hours=_hours(figures.seat_seconds),
        idle_seat_hours=_hours(idle) if knows_idle else None,
        hours_full=_hours(figures.full_seconds) if knows_full else None,
        wait_hours=_hours(figures.wait_seconds),
        denials=logged.figures.denials or 0 if is_logged else None,
        true_denials=max(0, logged.figures.true_denials or 0) if is_logged else None,
        # The samples of an older bwhy name no users.
        users=users if users or not total.peak else None,
        expires=max(filter(None, last_days)) if last_days and all(last_days) else None,
        idle_share=round(idle / (sampled.figures.seat_seconds or 1), 3) if knows_idle else None,
        source=use.source_of(name).value,
        replay=_replay(use.replays[name], zone) if name in use.replays else None,
    )


def without_the_unlogged(info: UsageInfo, silenced: Sequence[str]) -> None:
    for name in (name for kind in silenced for name in _NEEDS.get(kind, ())):
        if info.source == "log" or name in _ONLY_IN_A_LOG:
            setattr(info, name, None)


def _replay(replay: Replayed, zone: tzinfo | None) -> ReplayInfo:
    def what_if(outcome: Outcome, idle_released: bool = False) -> WhatIf:
        return WhatIf(
            seats=outcome.seats,
            idle_released=idle_released,
            wait_hours=_hours(outcome.wait_seconds),
            turned_away=outcome.turned_away,
        )

    released = [what_if(replay.without_idle_time, True)] if replay.without_idle_time else []
    return ReplayInfo(
        requests=replay.requests,
        since=from_wall(replay.since, zone),
        seats=replay.recorded.seats,
        recorded_wait_hours=_hours(replay.recorded.wait_seconds),
        outcomes=[*map(what_if, replay.outcomes), *released],
    )
