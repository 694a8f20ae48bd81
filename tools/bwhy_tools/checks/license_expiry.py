"""Which licenses expire soon, and which jobs would outlast theirs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding, Proof
from bwhy_tools.checks.license_figures import held_seats
from bwhy_tools.checks.listed_seats import server_features
from bwhy_tools.facts.licenses import Feature


def expiring(
    features: Sequence[Feature], today: date, ahead: int
) -> dict[tuple[date, str], list[str]]:
    """Group the features that expire within `ahead` days, or have, by that day and the server."""
    by_day = defaultdict(list)
    for feature in features:
        if (day := feature.next_expiry(today)) and (day - today).days <= ahead:
            by_day[day, feature.server or ""].append(feature.name)
    return dict(sorted(by_day.items()))


def expiry_line(day: date, server: str, names: list[str], today: date) -> Text:
    key, days = "seat.expired" if day < today else "seat.expires", (day - today).days
    return say(key, features=first_few(names), server=server, day=day, days=days)


def expiries(features: Sequence[Feature], today: date, ahead: int) -> list[Text]:
    found = expiring(features, today, ahead)
    return [expiry_line(day, server, names, today) for (day, server), names in found.items()]


def outlasted(evidence: Evidence, finding: Finding) -> Iterator[Proof]:
    """A license holds through its last day. What a tool does after that is up to its vendor."""
    job, today = evidence.job, evidence.job.seen_at.date()
    if evidence.licenses is None:
        return
    basis, seconds = _time_left(evidence)
    end = job.seen_at + timedelta(seconds=min(seconds, 10**9))
    for feature in server_features(evidence):
        day = feature.last_day
        if day is None or day >= max(end.date(), today + timedelta(days=1)):
            continue
        is_held = held_seats(evidence, feature)
        if is_held or (feature is finding.feature and day >= today):
            key = f"outlast.{basis}" if today <= day < end.date() else "outlast.now"
            text = say(key, feature=feature.name, day=day, end=end)
            yield Proof(text, evidence.licenses.source_of(feature))


def _time_left(evidence: Evidence) -> tuple[str, float]:
    job, usual = evidence.job, evidence.past.usual_run
    progress, ran = evidence.inside.progress if evidence.inside else None, job.run_seconds or 0
    allowed = job.run_limit_seconds - ran if job.run_limit_seconds else None
    if progress and progress.seconds_left is not None:
        return "pace", min(progress.seconds_left, allowed or progress.seconds_left)
    if usual and usual.median > ran:
        return "usual", min(usual.median - ran, allowed or usual.median)
    # With nothing else to go by, a job may well run as long again.
    return ("limit", allowed) if allowed else ("age", ran)
