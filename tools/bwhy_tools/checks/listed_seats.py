"""What the license servers list, and which of it may be one job's."""

from bwhy_tools.checks.readings import Readings
from bwhy_tools.facts.licenses import Feature, Seat
from bwhy_tools.licenses.claims import Claim


def server_features(readings: Readings) -> list[Feature]:
    return readings.licenses.features if readings.licenses else []


def feature_words(readings: Readings) -> set[str]:
    """Some features are called "1" or "all", which a message may hold by chance."""
    names = {feature.name.lower() for feature in server_features(readings)}
    return {name for name in names if len(name) > 2 and not name.isdigit()} - {"all", "the", "for"}


def own_seats(readings: Readings, seats: list[Seat]) -> list[Seat]:
    """Keep the seats of this user on this job's hosts. They may be another job's."""
    return [seat for seat in seats if seat.belongs_to(readings.job.user, readings.job.hosts)]


def own_requests(readings: Readings, feature: Feature) -> list[Claim]:
    """List the queued requests that may be this job's."""
    if not own_seats(readings, feature.waiters):
        return []
    job = readings.job
    claims = readings.job_index.requests(feature)
    own = (each for each in claims if each.seat.belongs_to(job.user, job.hosts))
    return [x for x in own if not x.clients or any(each.job == job.id for each in x.clients)]
