"""Collecting evidence in rounds, from the cheapest to the dearest, until it decides."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from bwhy_tools.base.concurrency import both, gather, off_the_loop
from bwhy_tools.base.errors import CouldNotLook, Gap, GapKind, JobNotFound
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.failed.remains import logged_causes
from bwhy_tools.checks.finding import Confidence, Finding
from bwhy_tools.checks.pending.chain import follow
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.site_checks import load_site_checks
from bwhy_tools.checks.so_far import so_far
from bwhy_tools.checks.standing import Link
from bwhy_tools.collect.awaited import Descent, Examiner
from bwhy_tools.collect.context import running_beside, shares_folder, with_company, with_past
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.gang import collect_gang
from bwhy_tools.collect.inside import look_inside, own_servers
from bwhy_tools.collect.logs import read_logs, with_logs
from bwhy_tools.collect.pending import PendingContextReader
from bwhy_tools.collect.refusals import server_files
from bwhy_tools.collect.seats import with_kept_pending, with_seats
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import FINISHED, SUSPENDED, WAITING, Job, Phase
from bwhy_tools.licenses.servers import Server, distinct
from bwhy_tools.logs.find import FoundLogs, is_unplaced
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources

T = TypeVar("T")
log = logging.getLogger(__name__)


async def collect(
    sources: Sources, job: Job, progress: Progress, depth: Depth = Depth.ENOUGH
) -> Evidence:
    scheduler = sources.scheduler_of(job.id)
    if not isinstance(scheduler, GangScheduler):
        return await Collector(sources, job, progress, depth, Descent()).collect()
    await progress(say("progress.survey", job=job.id))
    evidence = await collect_gang(sources, scheduler, job, depth is Depth.EVERYTHING)
    if evidence.logs:
        evidence = await with_remains(sources, evidence)
    return await with_past(sources, evidence, None)


def examiner_for(sources: Sources, job: Job, progress: Progress, descent: Descent) -> Examiner:
    async def collect_below(other: Job, descent: Descent) -> Evidence:
        return await Collector(sources, other, progress, Depth.ENOUGH, descent).collect()

    return Examiner(sources, job, descent, collect_below)


async def with_remains(sources: Sources, evidence: Evidence) -> Evidence:
    # Imported only for a job that has ended, to keep the start quick.
    from bwhy_tools.collect.remains import RemainsReader

    return await RemainsReader(sources, evidence).with_remains()


class Collector:
    def __init__(
        self, sources: Sources, job: Job, progress: Progress, depth: Depth, descent: Descent
    ):
        self._sources = sources
        self._progress = progress
        self._depth = depth
        self._descent = descent
        self._examiner = examiner_for(sources, job, progress, descent)
        site_checks = load_site_checks(sources.settings.site_checks)
        asker = sources.site.user
        self._evidence = Evidence(
            job, sources.messages, site_checks=site_checks, asker=asker, gaps=job.gaps
        )
        self._may_probe = bool(job.hosts) and job.phase not in FINISHED
        self._has_tried_inside = False
        self._own_servers: list[Server] = []
        self._waits = 0
        self._shares_folder = job.shares_folder

    async def collect(self) -> Evidence:
        self._evidence = await with_past(self._sources, self._evidence, None)
        for collect_round in self._rounds():
            log.debug("Job %s: round %s", self._job.id, collect_round.__name__.strip("_"))
            await collect_round()
            if self._depth is not Depth.EVERYTHING and self._is_running and self._finding.settled:
                break
            if collect_round == self._first_look and not self._descent.above:
                await self._progress(so_far(self._evidence, self._finding))
        # A cause that is settled may still hold for only one branch of the job.
        if not self._has_tried_inside:
            await self._inspect_with_children(may_queue=self._depth is not Depth.ENOUGH)
        return await self._with_context(self._finding)

    def _rounds(self) -> Sequence[Callable[[], Awaitable[None]]]:
        running = [
            self._first_look,
            self._read_hosts,
            self._inspect_with_children,
            self._probe,
            self._second_sample,
        ]
        also = running if self._depth is Depth.EVERYTHING else []
        if self._job.phase in WAITING:
            return [self._read_pending_context, *also]
        if self._job.phase in FINISHED:
            return [self._read_remains, *also]
        if self._is_running or also:
            return running
        if self._job.phase is Phase.OUT_OF_CONTACT:
            return [self._read_hosts, self._read_logs]
        # A suspended job keeps its seats.
        if self._job.phase is Phase.SUSPENDED_BY_SYSTEM:
            return [self._read_seats, self._read_hosts]
        return [self._read_seats] if self._job.phase in SUSPENDED else []

    async def _with_context(self, finding: Finding) -> Evidence:
        sources, evidence, is_first = self._sources, self._evidence, not self._descent.above
        wanted = finding.feature if finding.cause == Cause.LICENSE_WAIT else None
        has_processes = self._job.phase in (Phase.RUNNING, *SUSPENDED)
        if wanted or (is_first and has_processes and self._depth is not Depth.ONE_FULL_LOOK):
            evidence = await with_seats(sources, evidence, wanted, may_probe=is_first)
        if is_first and has_processes:
            evidence = await with_kept_pending(sources, evidence)
        if finding.cause == Cause.HOST_OVERLOAD:
            return await with_company(sources, evidence)
        return await with_past(sources, evidence, wanted) if wanted else evidence

    @property
    def _finding(self) -> Finding:
        return findings(self._evidence)[0]

    @property
    def _job(self) -> Job:
        return self._evidence.job

    @property
    def _is_running(self) -> bool:
        return self._job.phase is Phase.RUNNING

    async def _first_look(self) -> None:
        await self._progress(say("progress.first_look", job=self._job.id))
        others = gather([self._read_licenses(), self._read_neighbours()])
        (streams, found), _ = await both(self._fetch_logs(), others)
        if self._shares_folder is None and any(is_unplaced(log, self._job) for log in found.logs):
            self._shares_folder = await shares_folder(self._sources, self._job)
        # Only now are the servers' feature names known, which the logs are searched for.
        await self._add_logs(streams, found)
        if self._sources.licenses.has_slow_servers and self._wanted_features:
            await self._read_licenses()

    @property
    def _wanted_features(self) -> list[str]:
        trails = [reading.trail for reading in self._evidence.logs if reading.trail]
        logged = [name for trail in trails if trail.is_trouble for name in trail.features]
        return logged + [each.resource for each in self._job.pending_reasons if each.resource]

    async def _read_pending_context(self) -> None:
        reader = PendingContextReader(self._sources, self._job)
        await both(reader.read(), self._read_hosts())
        if reader.wants_license_servers:
            await self._read_licenses(reader.may_read_environment)
        self._note(*reader.gaps)
        ends = follow(reader.job, reader.found.depended_on).ends
        examined = await self._examiner.examined([Awaited(x.job, Link.STATED) for x in ends])
        self._evidence = replace(
            self._evidence, job=reader.job, pending=reader.found, chain_ends=examined
        )

    async def _read_remains(self) -> None:
        history = self._attempt(self._sources.batch.with_history(self._job))
        job, (_, found) = await both(history, self._fetch_logs())
        self._evidence = replace(self._evidence, job=job or self._job)
        await self._add_logs([], found)
        self._evidence = await with_remains(self._sources, self._evidence)
        self._evidence = (await server_files(self._sources, self._job)).added_to(self._evidence)
        kinds = [each.cause.kind for each in logged_causes(self._evidence)]
        trails = [reading.trail for reading in self._evidence.logs]
        has_signs = self._evidence.denials or any(each and each.is_trouble for each in trails)
        is_blamed = any(each and each.blame == "license" for each in kinds)
        if is_blamed or (self._job.phase is Phase.FAILED and has_signs):
            await self._read_licenses()

    async def _read_logs(self) -> None:
        await self._add_logs(*await self._fetch_logs())

    async def _fetch_logs(self) -> tuple[list[Log], FoundLogs]:
        finder = self._sources.log_finder(self._job)
        return await both(self._peek(), finder.find())

    async def _add_logs(self, streams: list[Log], found: FoundLogs) -> None:
        readings = await off_the_loop(
            read_logs, self._sources.batch, self._evidence, streams, found.logs
        )
        self._evidence = with_logs(self._evidence, readings, found, bool(self._shares_folder))
        self._note(*found.gaps)
        for reading in self._evidence.disputed_logs[:1]:
            self._note(Gap(reading.log.source, say("gap.shared_folder")))

    async def _peek(self) -> list[Log]:
        # Peeking at a job whose host is out of contact could only hang.
        if self._job.phase in FINISHED | WAITING | {Phase.OUT_OF_CONTACT}:
            return []
        return await self._attempt(self._sources.output(self._job)) or []

    async def _read_licenses(self, with_environment: bool = True) -> None:
        query, job_env = self._sources.licenses, None
        if with_environment:
            job_env, _ = await both(
                self._attempt(self._sources.license_variables(self._job)),
                query.ask(await query.servers(), self._waits),
            )
        servers = distinct([*self._own_servers, *await query.servers(job_env)])
        licenses = await query.ask(servers, self._waits, self._wanted_features)
        # What was said of servers that had not been found yet no longer holds.
        earlier = self._evidence.licenses.gaps if self._evidence.licenses else ()
        gaps = tuple(gap for gap in self._evidence.gaps if gap not in earlier)
        self._evidence = replace(self._evidence, gaps=gaps)
        self._note(*licenses.gaps)
        self._evidence = replace(self._evidence, licenses=licenses)
        self._evidence = (await server_files(self._sources, self._job)).added_to(self._evidence)

    async def _read_seats(self) -> None:
        query = self._sources.licenses
        self._evidence = replace(self._evidence, licenses=await query.ask(await query.servers()))

    async def _read_neighbours(self) -> None:
        jobs = await self._attempt(self._sources.jobs_of(self._job.user))
        if jobs is not None:
            beside = running_beside(self._job, self._job.hosts, jobs)
            self._evidence = replace(self._evidence, neighbours=tuple(each.id for each in beside))

    async def _read_hosts(self) -> None:
        await self._progress(say("progress.hosts", job=self._job.id))
        table = await self._attempt(self._sources.hosts())
        if table is None:
            return
        self._note(*table.gaps)
        names = self._job.hosts
        own = [
            host for name in names for host in table.hosts.values() if same_host(host.name, name)
        ]
        self._evidence = replace(self._evidence, hosts=tuple(own), hosts_source=table.source)

    async def _inspect_with_children(self, may_queue: bool = True) -> None:
        # Imported only now, to keep the start quick.
        from bwhy_tools.collect import children

        if self._depth is Depth.ONE_FULL_LOOK or self._job.phase not in (Phase.RUNNING, *FINISHED):
            await self._inspect(may_queue)
            return
        work = [self._inspect(may_queue)]
        if self._is_running:
            work.insert(0, children.head_start(self._sources, self._evidence, self._examiner))
        await gather(work)
        finding = self._finding
        is_explained = finding.is_about_a_working_job or finding.confidence is Confidence.CONFIRMED
        self._evidence = await children.with_children(
            self._sources, self._evidence, self._examiner, is_explained
        )
        if self._is_running and not self._descent.above:
            self._evidence = await children.with_failed_driver(self._sources, self._evidence)

    async def _inspect(self, may_queue: bool = True) -> None:
        self._has_tried_inside = True
        if not (self._is_running and self._may_probe and self._sources.settings.may_probe):
            return
        job = self._job
        await self._progress(say("progress.probe", job=job.id, host=first_few(list(job.hosts), 3)))
        self._evidence = await look_inside(self._sources, self._evidence, self._depth, may_queue)
        if self._evidence.inside:
            self._own_servers = own_servers(self._sources, self._evidence)
            known = self._evidence.licenses
            asked = {each.address for each in known.servers} if known else set()
            await self._read_again(any(each.address not in asked for each in self._own_servers))
        # A probe that found no room or no slot would find none for `ps` either.
        elif self._evidence.full_memory or any(
            gap.kind is GapKind.PROBE_PENDING for gap in self._evidence.gaps
        ):
            self._may_probe = False

    async def _probe(self) -> None:
        job = self._job
        if self._evidence.inside or not self._may_probe:
            return
        if why_not := self._why_not_probe():
            self._may_probe = False
            self._note(Gap(f"ps, df @ {job.hosts[0]}", why_not))
            return
        await self._progress(say("progress.probe", job=job.id, host=job.hosts[0]))
        await both(self._sample_processes(), self._read_disk())
        if len(job.hosts) > 1:
            self._note(
                Gap(f"ps @ {job.hosts[1]}", say("gap.first_host_only", count=len(job.hosts)))
            )

    def _why_not_probe(self) -> Text | None:
        if not self._sources.settings.may_probe:
            return say("gap.probes_off")
        needs_a_slot = self._sources.batch.probes.needs_a_slot
        for host in self._evidence.hosts:
            if same_host(host.name, self._job.hosts[0]) and host.is_shut(needs_a_slot):
                return say("gap.host_closed", status=host.status)
        return None

    async def _sample_processes(self) -> None:
        samples = self._evidence.samples
        sample = await self._attempt(self._sources.probes.processes(self._job, len(samples)))
        self._may_probe = sample is not None
        if sample and not (samples and sample.at <= samples[-1].at):
            self._evidence = replace(self._evidence, samples=(*samples, sample))

    async def _read_disk(self) -> None:
        if self._job.cwd:
            disk = await self._attempt(self._sources.probes.disk(self._job, self._job.cwd))
            self._evidence = replace(self._evidence, disk=disk)

    async def _second_sample(self) -> None:
        if self._descent.is_one_of_many:
            return
        if inside := self._evidence.inside:
            wait = inside.seconds_until_another_look
            is_open = self._finding.confidence is Confidence.POSSIBLE
            if wait is not None and is_open and self._depth.may_look_again:
                await self._wait(wait)
                await self._read_again()
                await self._inspect()
            return
        if self._depth is Depth.ONE_FULL_LOOK:
            return
        if self._job.phase in FINISHED or await self._history_stands_in():
            return
        samples = self._evidence.samples
        first = samples[0].at if samples else self._job.seen_at
        passed = (self._sources.site.now() - first).total_seconds()
        await self._wait(self._sources.settings.sample_interval - passed)
        work = [self._read_again()]
        await gather([*work, self._sample_processes()] if self._may_probe else work)

    async def _wait(self, seconds: float) -> None:
        if seconds > 0:
            await self._progress(say("progress.waiting", job=self._job.id, seconds=round(seconds)))
            await self._sources.site.sleep(seconds)
        await self._progress(say("progress.second_sample", job=self._job.id))

    async def _read_again(self, has_new_servers: bool = False) -> None:
        """While we waited, the job may have ended, written more, or been given its seat."""
        self._waits += 1
        # Of many that are examined for another's sake, the look must do.
        work = [] if self._descent.is_one_of_many else [self._reread_job(), self._read_logs()]
        # The servers may be slow, and a job that computes waits for no seat.
        needs_licenses = has_new_servers or not self._evidence.busy
        await gather([*work, self._read_licenses()] if needs_licenses else work)

    async def _history_stands_in(self) -> bool:
        """With the CPU known to be flat, a second look at the processes need not wait."""
        if not self._evidence.flat_since or self._evidence.fresh_log or not self._evidence.idle:
            return False
        if self._may_probe:
            await self._sample_processes()
        return self._evidence.idle

    async def _reread_job(self) -> None:
        try:
            jobs = await self._attempt(self._sources.batch.find_jobs(self._job.id))
        except JobNotFound as error:
            self._note(Gap(self._job.source, error.text))
            return
        if jobs:
            earlier = self._job
            self._evidence = replace(self._evidence, job=jobs[0], earlier_job=earlier)
            if jobs[0].phase in FINISHED and earlier.phase not in FINISHED:
                await self._read_remains()

    async def _attempt(self, work: Awaitable[T]) -> T | None:
        try:
            return await work
        except CouldNotLook as error:
            self._note(error.gap)
            return None

    def _note(self, *gaps: Gap) -> None:
        self._evidence = self._evidence.with_gaps(*gaps)
