"""The licenses that Slurm counts itself, which jobs reserve with --licenses."""

from bwhy_tools.facts.host import SharedResource
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Feature, Seat
from bwhy_tools.schedulers.slurm import values


def parse_licenses(text: str, source: str) -> dict[str, SharedResource] | None:
    """Read `LicenseName=solver Total=4 Used=3 Free=1 Reserved=0 Remote=no`."""
    licenses = {}
    for record in values.records(text, "LicenseName"):
        total, free = (values.count(record.get(key, "")) for key in ("Total", "Free"))
        if total is not None and free is not None:
            # A count that was lowered below the use makes Free wrap round.
            free = free if free <= total else 0
            licenses[record["LicenseName"]] = SharedResource(free, total - free, source, True)
    return licenses if licenses or "No licenses configured" in text else None


def as_feature(name: str, resource: SharedResource, jobs: list[Job]) -> Feature:
    issued = int(resource.free + resource.reserved)
    feature = Feature(name, "scheduler", issued=issued, in_use=int(resource.reserved))
    for job in jobs:
        seats = int(job.reserves.get(name, 0))
        if seats and job.hosts:
            feature.checkouts.append(Seat(job.user, job.hosts[0], seats, job=job.id))
        elif any(reason.resource == name for reason in job.pending_reasons):
            feature.waiters.append(Seat(job.user, "-", seats))
    return feature
