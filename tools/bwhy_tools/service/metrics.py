"""A sweep's figures in Prometheus' text format. What could not be read has no series."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily as Gauge

from bwhy_tools.base.concurrency import Once, Recent
from bwhy_tools.base.errors import BwhyError, GapKind
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import one_line
from bwhy_tools.checks.license_expiry import expiring
from bwhy_tools.collect.snapshot import take_snapshot
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.licenses import Feature, Licenses
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.service.core import Service
from bwhy_tools.site import NO_HISTORY
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sweep.groups import HOUR
from bwhy_tools.sweep.ranking import Ranking, ranked

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# A cause with no jobs is shown as zero only if the sources in which it would show were all read.
_ALWAYS_NEEDED = ("jobs", "other_users", "checks")
_IDLENESS = ("cpu_use", "history")
_ALSO_NEEDED: dict[str, tuple[str, ...]] = {
    Cause.SUSPENDED_USER: (),
    Cause.SUSPENDED_SYSTEM: (),
    Cause.PEND_HELD: (),
    Cause.PEND_DEPENDENCY: (),
    Cause.PEND_LICENSE: (),
    Cause.PEND_QUEUE_CLOSED: (),
    Cause.PEND_USER_LIMIT: ("limits",),
    Cause.PEND_QUOTA: ("limits",),
    Cause.PEND_RESOURCES: ("hosts",),
    Cause.PEND_HOST_UNAVAILABLE: ("hosts",),
    Cause.HOST_UNREACHABLE: ("hosts",),
    Cause.HOST_OVERLOAD: ("hosts", *_IDLENESS),
    Cause.MEMORY_PRESSURE: ("hosts", *_IDLENESS),
    Cause.LICENSE_WAIT: ("licenses", *_IDLENESS),
    "license-cycle": ("licenses", *_IDLENESS),
    Cause.LICENSE_SERVER_DOWN: ("licenses", *_IDLENESS),
    Cause.DISK_FULL: _IDLENESS,
    Cause.IO_HANG: _IDLENESS,
    Cause.UNDETERMINED: _IDLENESS,
}

Labels = tuple[str, ...]


class RecentMetrics:
    """Scrapes share one sweep, or one failure, for `metrics_seconds`."""

    def __init__(self, service: Service):
        self._service = service
        self._recent = Recent(service.settings.metrics_seconds)

    async def text(self) -> str:
        return await Once(self._recent).get("metrics", self._measure)

    async def _measure(self) -> str:
        sources = self._service.sources()
        try:
            found = await ranked(await take_snapshot(sources), sources)
        except BwhyError:
            found = None
        return await metrics_text(sources, found)


async def metrics_text(sources: Sources, found: Ranking | None) -> str:
    """`found` is None if the scheduler could not be asked."""
    # `sources` remembers the sweep's answers, so no server is asked a second time.
    servers = await sources.licenses.servers()
    licenses = await sources.licenses.dated(servers)
    servers_up = _servers_up(licenses)
    health = await _health(sources, found) if found else {"jobs": False}
    if servers:
        health["licenses"] = licenses.is_whole and all(servers_up.values())
    at = found.snapshot.at if found else sources.site.now()
    gauges = [
        _single("sweep_timestamp_seconds", "When these figures were read", round(at.timestamp())),
        _by("source", "source_up", "1 if the source was read in full", health),
        _by("server", "license_server_up", "1 if the server and its daemons are up", servers_up),
    ]
    if found:
        # A sweep names no causes on Kubernetes, so it cannot say that one has no jobs.
        is_kubernetes = isinstance(sources.scheduler, GangScheduler)
        causes = [Cause.UNDETERMINED] if is_kubernetes else _ALSO_NEEDED
        gauges += _stuck_jobs(found, [each for each in causes if _would_show(each, health)])
        if health["jobs"] and health["other_users"]:
            count = len(found.snapshot.jobs)
            gauges.append(_single("unfinished_jobs", "Jobs that have not ended", count))
    if licenses.answered:
        rlm_servers = {each.address for each in servers if each.manager == "rlm"}
        gauges += _features(licenses, sources.settings.metrics_features, rlm_servers)
        gauges += _expiries(licenses, at, sources.settings)
    return generate_latest(_Collector(gauges)).decode()


async def _health(sources: Sources, found: Ranking) -> dict[str, bool]:
    snapshot = found.snapshot
    # Besides the snapshot's gaps, a ranking has those of failed checks and of unread limits.
    own_gaps = {gap.kind for gap in found.gaps if gap not in snapshot.gaps}
    health = {
        "jobs": snapshot.has_details,
        "other_users": all(gap.kind is not GapKind.JOBS_HIDDEN for gap in snapshot.gaps),
        "cpu_use": (await sources.census()).gap is None,
        "hosts": snapshot.has_all_hosts,
        "limits": own_gaps <= {GapKind.CHECK_FAILED},
        "checks": GapKind.CHECK_FAILED not in own_gaps,
    }
    if NO_HISTORY not in snapshot.gaps:
        health["history"] = all(gap.source != NO_HISTORY.source for gap in snapshot.gaps)
    return health


def _servers_up(licenses: Licenses) -> dict[str, bool]:
    """A query that timed out, broke off or could not be run does not show a server to be down."""
    return {
        each.address: each.answered and not each.daemons_down
        for each in licenses.servers
        if each.daemons_down or not each.broke_off
    }


def _would_show(cause: str, health: Mapping[str, bool]) -> bool:
    # A sweep works without a history, and sees no license trouble without a server.
    needed = *_ALWAYS_NEEDED, *_ALSO_NEEDED[cause]
    return all(health.get(source, source == "history") for source in needed)


def _stuck_jobs(found: Ranking, looked_for: Iterable[str]) -> Iterator[Gauge]:
    zeros = dict.fromkeys(looked_for, 0)
    stuck, suspected, wasted, waiting = (Counter(zeros) for _ in range(4))
    for group, cost in found.groups:
        stuck[group.cause] += len(group.jobs)
        suspected[group.cause] += len(group.jobs) if group.is_suspected else 0
        # Prometheus' conventions, which promtool enforces, allow no hours.
        wasted[group.cause] += round(cost.wasted_slot_hours * HOUR)
        waiting[group.cause] += round(cost.waiting_slot_hours * HOUR)
    yield _by("cause", "stuck_jobs", "Jobs that are stuck, or suspected to be", stuck)
    yield _by("cause", "suspected_jobs", "Stuck jobs in groups that are only suspected", suspected)
    yield _by("cause", "wasted_slot_seconds", "Slot time that stuck jobs held unused", wasted)
    yield _by("cause", "waiting_slot_seconds", "Slot time that stuck jobs spent pending", waiting)


def _features(licenses: Licenses, limit: int, rlm_servers: Collection[str]) -> Iterator[Gauge]:
    # A feature that its server cannot serve has no figures, whatever the listing prints.
    served = sorted((each for each in licenses.features if not each.problem), key=_most_wanted)
    labelled = [((_label(each.name), _label(each.server or "")), each) for each in served]
    ranks = list(dict.fromkeys(labels for labels, _ in labelled))
    kept = set(ranks[:limit])
    issued, in_use, queued = (Counter[Labels]() for _ in range(3))
    for labels, feature in labelled:
        if labels not in kept:
            continue
        if feature.issued is not None:
            issued[labels] += feature.issued
        if feature.in_use is not None:
            in_use[labels] += feature.in_use
        if feature.server not in rlm_servers:  # bwhy reads no queues from rlmstat
            queued[labels] += len(feature.waiters)
    by = "feature", "server"
    yield _gauge("license_seats", "Seats that the server has", by, issued)
    yield _gauge("license_seats_in_use", "Seats that are checked out", by, in_use)
    yield _gauge("license_queued_requests", "Requests that are queued at the server", by, queued)
    omitted = len(ranks) - len(kept)
    yield _single("license_features_omitted", "Features beyond metrics_features", omitted)


def _expiries(licenses: Licenses, now: datetime, settings: Settings) -> Iterator[Gauge]:
    """Those that expire first are listed, however little they are used."""
    today, features = now.date(), licenses.features
    days = [(day, each) for each in features if (day := each.next_expiry(today))]
    days.sort(key=lambda pair: abs(pair[0] - today))
    ends: dict[Labels, int] = {}
    for day, each in days[: settings.metrics_features]:
        end = datetime.combine(day + timedelta(days=1), time(), now.tzinfo)
        ends.setdefault((_label(each.name), _label(each.server or "")), round(end.timestamp()))
    meaning = "When the first of its seats expire"
    yield _gauge("license_expiry_timestamp_seconds", meaning, ("feature", "server"), ends)
    soon = Counter({each.server or "": 0 for each in features})
    for (day, server), names in expiring(features, today, settings.expiry_days).items():
        soon[server] += len(names) * (day >= today)
    yield _by(
        "server", "license_features_expiring", "Features that expire within expiry_days", soon
    )


def _most_wanted(feature: Feature) -> tuple[int, float, str]:
    share = (feature.in_use or 0) / feature.issued if feature.issued else 0
    return -len(feature.waiters), -share, feature.name


def _label(text: str) -> str:
    return one_line(mask_secrets(text))


def _gauge(name: str, meaning: str, labels: Labels, figures: Mapping[Labels, int]) -> Gauge:
    gauge = Gauge(f"bwhy_{name}", meaning, labels=labels)
    for values, figure in sorted(figures.items()):
        gauge.add_metric(values, figure)
    return gauge


def _by(label: str, name: str, meaning: str, figures: Mapping[str, int]) -> Gauge:
    return _gauge(name, meaning, (label,), {(_label(key),): figures[key] for key in figures})


def _single(name: str, meaning: str, figure: int) -> Gauge:
    return _gauge(name, meaning, (), {(): figure})


@dataclass
class _Collector:
    gauges: list[Gauge]

    def collect(self) -> list[Gauge]:
        return [each for each in self.gauges if each.samples]
