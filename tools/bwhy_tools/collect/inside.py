"""Looking inside a job, on all its hosts at once."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from bwhy_tools.base.concurrency import gather, off_the_loop
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.inside.counters import load_catalogue
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.look import Look
from bwhy_tools.checks.license_figures import latest_complaint
from bwhy_tools.collect.depth import Depth
from bwhy_tools.facts.host import Host, same_host
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.licenses import Licenses, place_of
from bwhy_tools.licenses.servers import Server, distinct, endpoints, servers_in
from bwhy_tools.node.clients import USUAL_PORTS, clients_in, unnamed_peers, variables_in
from bwhy_tools.node.inspection import Inspection, source_of
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.node.ps import Disk
from bwhy_tools.schedulers.entering import NoRoom
from bwhy_tools.schedulers.registry import JOB_VARIABLES, job_with
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.inspections import inspect_host, ways_onto
from bwhy_tools.sources.read_rule import is_within

# Of a wider job, the first are inspected and the rest are named as a gap.
MAX_HOSTS = 32
MAX_LOGS = 4
# In seconds: an idle job is watched until its sleepers have woken, if they do so by then.
LONGEST_FIRST_LOOK, LONGEST_LOOK = 5.5, 30.0


async def look_inside(
    sources: Sources, evidence: Evidence, depth: Depth = Depth.ENOUGH, may_queue: bool = True
) -> Evidence:
    """Add what is seen, or why nothing was. Without `may_queue`, no probe job is submitted."""
    job = evidence.job
    hosts = list(dict.fromkeys(job.hosts))[:MAX_HOSTS]
    if sources.access.caller and not sources.access.is_operator:
        return evidence.with_gaps(Gap(source_of(hosts[0]), say("gap.shared_no_inside")))
    marks = sources.batch.probes.marks_of(job)
    request = replace(request_for(sources, evidence, depth), tags=marks)
    # Another user's variables cannot be read. The listed pids do not say which host they are on.
    if job.user != sources.site.user and len(hosts) == 1:
        request = replace(request, roots=job.pids)
    answers = await gather(
        on_host(sources, job, evidence.hosts, host, request, may_queue) for host in hosts
    )
    inspections = _once_each([each for each in answers if isinstance(each, Inspection)])
    failures = [each for each in answers if isinstance(each, CouldNotLook)]
    gaps = [each.gap for each in failures]
    for no_room in (each for each in failures if isinstance(each, NoRoom)):
        evidence = replace(evidence, full_memory=no_room.memory)
    if not inspections:
        return evidence.with_gaps(*gaps[:1])
    return (await with_look(sources, evidence, inspections)).with_gaps(*gaps[:1])


def _once_each(inspections: list[Inspection]) -> list[Inspection]:
    """Some launchers go to the job's first host, whichever was asked for. The rest are unseen."""
    by_machine: dict[object, Inspection] = {}
    for each in inspections:
        by_machine.setdefault(each.machine or each.host, each)
    return list(by_machine.values())


async def on_host(
    sources: Sources,
    job: Job,
    hosts: Sequence[Host],
    name: str,
    request: InspectionRequest,
    may_queue: bool = True,
) -> Inspection | CouldNotLook | None:
    ways = [way for way in ways_onto(sources, job, name) if may_queue or not way.needs_a_slot]
    if not ways:
        return None
    for host in hosts:
        if same_host(host.name, name):
            ways = [way for way in ways if not host.is_shut(way.needs_a_slot)]
            if not ways:
                why = say("gap.host_closed", status=host.status)
                return CouldNotLook(Gap(source_of(name), why))
    try:
        return await inspect_host(sources, job, name, request, ways)
    except CouldNotLook as error:
        return error


def request_for(sources: Sources, evidence: Evidence, depth: Depth) -> InspectionRequest:
    settings, folder = sources.settings, evidence.job.working_folder
    logs = [reading.log for reading in evidence.logs]
    # A second look is taken only where the first did not decide, so it may well last longer.
    longest = min(settings.sample_interval, LONGEST_LOOK if evidence.looks else LONGEST_FIRST_LOOK)
    return InspectionRequest(
        labels=JOB_VARIABLES,
        folders=[folder] if folder else [],
        logs=[log.source for log in logs if log.certain and log.modified][:MAX_LOGS],
        peers=list({host: None for _, host in _license_servers(evidence)}),
        seconds=settings.inspect_seconds,
        longest=longest,
        stacks=settings.stacks and not settings.read_only and not sources.access.caller,
        may_pause=depth is Depth.WITH_PAUSES,
        with_settings=depth.shows_settings and not sources.access.caller,
    )


async def with_look(
    sources: Sources, evidence: Evidence, inspections: list[Inspection]
) -> Evidence:
    """Add a look, unless it saw no process of the job."""
    look = Look(evidence.job, inspections, _license_servers(evidence), job_with)
    source = inspections[0].source
    if not look.own:
        groups = {gap.source for each in inspections for gap in each.gaps if gap.reason == "group"}
        whys = [
            say("inside.gap.group", source=x, hosts=inspections[0].host) for x in sorted(groups)
        ]
        gaps = [Gap(source, why) for why in (say("gap.no_own_process"), *whys)]
        return replace(evidence, looks=()).with_gaps(*gaps)

    job, now = evidence.job, sources.site.now()
    seen = (each for each in inspections if each.has_clients)
    clients = {place_of(job.user, x.host): clients_in(x, now, job_with, job.id) for x in seen}

    def judged() -> Evidence:
        looked = replace(
            evidence,
            clients=clients,
            looks=(*evidence.looks, WaitGraph(look)),
            patience=sources.settings.sample_interval,
            counters=load_catalogue(sources.settings.progress_counters),
            disk=_disk_of(inspections[0], look.folder),
        )
        looked.analysis.faults  # noqa: B018 - so that a failure shows here, and is a gap
        return looked

    try:
        return await off_the_loop(judged)
    except Exception as error:
        # Like a check that fails, it must not take the rest of the diagnosis with it.
        logging.getLogger(__name__).info("The analysis failed", exc_info=error)
        return evidence.with_gaps(Gap(source, say("gap.check_failed", error=repr(error))))


def own_servers(sources: Sources, evidence: Evidence) -> list[Server]:
    """List the license servers that the job's processes name, or are connected to."""
    # A job is its user's to write, and must not point a shared server anywhere.
    if not evidence.looks or sources.access.caller:
        return []
    inspections = evidence.looks[-1].look.inspections
    servers = [server for each in inspections for server in servers_in(variables_in(each))]
    peers = [peer for each in inspections for peer in unnamed_peers(each) if "[" not in peer[0]]
    servers += [Server("flexnet", f"{port}@{host}") for host, port in peers if port in USUAL_PORTS]
    # A tool that found its server in a file of its own is connected to the vendor's daemon there.
    if not servers and len(peers) == 1 and latest_complaint(evidence):
        servers.append(Server("flexnet", f"@{peers[0][0]}"))
    return distinct(servers)


def _license_servers(evidence: Evidence) -> list[tuple[int, str]]:
    return endpoints(each.address for each in (evidence.licenses or Licenses()).servers)


def _disk_of(inspection: Inspection, folder: str) -> Disk | None:
    holding = [each for each in inspection.disks if each.size and is_within(folder, each.mount)]
    disk = max(holding, key=lambda each: len(each.mount), default=None)
    if disk is None:
        return None
    percent = round(100 * (1 - disk.free / disk.size))
    return Disk(
        source_of(inspection.host), disk.mount, disk.size / 2**20, disk.free / 2**20, percent
    )
