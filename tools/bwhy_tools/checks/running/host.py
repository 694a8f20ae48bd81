"""Is the job's host overloaded, short of memory, or out of contact?"""

from bwhy_tools.base.wording import first_few, say, size
from bwhy_tools.checks import cite
from bwhy_tools.checks.activity import Basis, Pace
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof, Shared, first_that_holds
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.state import lost_host
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.host import Host, same_host
from bwhy_tools.facts.job import NEAR_ITS_LIMIT, Phase

# A host may count cores while it runs two threads on each, so twice the cores is still no fault.
OVERLOAD_PER_CORE = 2.0
STARVED_CORES = 0.6
HEAVY_PAGING = 50


def is_overloaded(host: Host) -> bool:
    # Processes blocked on storage raise the load too, but leave the CPU unused.
    cpu_is_taken = host.cpu_percent is None or host.cpu_percent >= 80
    return (host.load_per_core or 0) > OVERLOAD_PER_CORE and cpu_is_taken


def is_short_of_memory(host: Host) -> bool:
    if host.free_mem_mb is None:
        return False
    return host.free_mem_mb < (0.05 * host.total_mem_mb if host.total_mem_mb else 500)


def is_troubled(host: Host) -> bool:
    """Tell whether any check here could blame this host."""
    return host.reachable is False or is_overloaded(host) or is_short_of_memory(host)


def check_host_unreachable(evidence: Evidence) -> Finding | None:
    lost = [host for host in evidence.hosts if host.reachable is False]
    if not lost or evidence.busy or evidence.fresh_log:
        return None
    proofs = [
        Proof(say("fact.host_status", host=host.name, status=host.status), evidence.hosts_source)
        for host in lost[:3]
    ]
    summary = say("summary.host_unreachable", host=lost[0].name)
    return Finding(
        Cause.HOST_UNREACHABLE,
        Confidence.LIKELY,
        summary,
        proofs + evidence.cpu_proofs,
        shared=lost_host(evidence),
    )


def check_idle_folder(evidence: Evidence) -> Finding | None:
    """A sweep sees no process. It does see that the jobs under one folder idle together."""
    folder = evidence.idle_folder
    if folder is None or evidence.busy or not (folder.hung or folder.stands_out):
        return None
    proofs = [*filter(None, [folder.hung]), folder.share]
    shared = Shared(folder.path, say("sweep.io_hang", folder=folder.path), proofs)
    summary = say("summary.io_hang")
    return Finding(Cause.IO_HANG, Confidence.POSSIBLE, summary, [folder.share], shared=shared)


def check_host_overload(evidence: Evidence) -> Finding | None:
    host = next(filter(is_overloaded, evidence.hosts), None)
    cores = evidence.activity.cores
    if host is None or cores is None:
        return None
    is_inspected = evidence.inside is not None
    confidence = (
        _starved_inside(evidence, host) if is_inspected else _starved(evidence, host, cores)
    )
    if confidence is None:
        return None
    load = cite.host_load(host, evidence.hosts_source)
    proofs = [load, *evidence.analysis.states_of(evidence.waiting_on(On.CPU))]
    if so_far := evidence.analysis.progress:
        proofs.insert(1, Proof(so_far.text, evidence.job.source))
    proofs += [*evidence.cpu_proofs, *_company(evidence, host)]
    summary = say("summary.host_overload", host=host.name, cores=cores)
    shared = Shared(host.name, say("sweep.host_overload", host=host.name), [load], "hosts")
    return Finding(Cause.HOST_OVERLOAD, confidence, summary, proofs, shared=shared)


def _starved_inside(evidence: Evidence, host: Host) -> Confidence | None:
    """A job that hangs, or that makes the load itself, would gain nothing on another host."""
    analysis = evidence.analysis
    if analysis.faults or analysis.otherwise[0].cause != Cause.HEALTHY:
        return None
    uses = [use for name, use in analysis.graph.look.cpu.items() if same_host(name, host.name)]
    is_starved = any(use.wanted >= 0.5 and use.got < STARVED_CORES * use.wanted for use in uses)
    return Confidence.CONFIRMED if is_starved else None


def _starved(evidence: Evidence, host: Host, cores: float) -> Confidence | None:
    # A job that sleeps loses nothing to a busy host, and one that gets its CPU is not starved.
    activity, runnable = evidence.activity, evidence.waiting_on(On.CPU)
    wanted_cores = max(len(runnable), _threads_wanted(evidence, host))
    if cores >= STARVED_CORES * wanted_cores or (evidence.samples and not runnable):
        return None
    fair_share = wanted_cores / (host.load_per_core or 1)
    # A session that nobody types into is idle on any host.
    if evidence.is_bulk and evidence.idle and evidence.job.interactive:
        return None
    return first_that_holds(
        (runnable and activity.basis is Basis.TWO_SAMPLES, Confidence.CONFIRMED),
        (runnable, Confidence.LIKELY),
        (activity.pace is not Pace.IDLE and cores > fair_share / 3, Confidence.LIKELY),
        otherwise=Confidence.POSSIBLE,
    )


def _company(evidence: Evidence, host: Host) -> list[Proof]:
    proofs = []
    if largest := sorted(evidence.jobs_beside, key=lambda job: -job.slots):
        jobs = [say("fact.job_of", job=job.id, user=job.user, slots=job.slots) for job in largest]
        text = say("fact.jobs_beside", host=host.name, jobs=first_few(jobs, 4))
        proofs.append(Proof(text, largest[0].source))
    if quieter := evidence.quieter_hosts:
        hosts = [say("fact.quiet_host", host=each.name, load=f"{each.load:g}") for each in quieter]
        text = say("fact.quieter_hosts", hosts=first_few(hosts, 3))
        proofs.append(Proof(text, evidence.hosts_source))
    return proofs


def _threads_wanted(evidence: Evidence, host: Host) -> int:
    is_threaded = any(task.process.thread_count > 1 for task in evidence.workers)
    slots_here = evidence.job.slots // max(1, len(evidence.job.hosts))
    return max(1, min(slots_here, host.cores or 1)) if is_threaded else 1


def near_its_memory_limit(evidence: Evidence) -> Finding | None:
    """It is no reason to be stuck, and so it stands beside the cause."""
    memory = evidence.full_memory or evidence.job.memory_now
    if evidence.job.phase is not Phase.RUNNING or memory is None:
        return None
    if memory.used_mb < NEAR_ITS_LIMIT * memory.limit_mb:
        return None
    summary = say(
        "summary.near_memory_limit", used=size(memory.used_mb), limit=size(memory.limit_mb)
    )
    return Finding(
        Cause.MEMORY_PRESSURE,
        Confidence.CONFIRMED,
        summary,
        variant="near-limit",
        holds_anyway=True,
    )


def check_memory_pressure(evidence: Evidence) -> Finding | None:
    activity = evidence.activity
    if activity.pace is Pace.BUSY and (activity.cores or 0) >= STARVED_CORES:
        return None
    # Paging makes a process wait for the disk or the CPU. It does not make it sleep.
    affected = [task for task in evidence.workers if task.process.state in "DR"]
    if evidence.samples and not affected:
        return None
    uses = evidence.inside.graph.look.cpu.values() if evidence.inside else ()
    if uses and not any(use.waits_for_disk for use in uses):
        return None
    job = evidence.job
    proofs = evidence.analysis.states_of(affected) + evidence.cpu_proofs
    if job.mem_mb is not None and job.requested_mem_mb is not None:
        text = say("fact.job_memory", used=size(job.mem_mb), asked=size(job.requested_mem_mb))
        proofs.insert(0, Proof(text, job.source))
    for host in filter(is_short_of_memory, evidence.hosts):
        if (host.paging_rate or 0) >= HEAVY_PAGING:
            is_likely = affected or (activity.cores or 0) < STARVED_CORES
            confidence = Confidence.LIKELY if is_likely else Confidence.POSSIBLE
            summary = say("summary.memory_pressure", host=host.name)
            proofs.insert(0, cite.host_memory(host, evidence.hosts_source))
            of_all = say("sweep.memory_pressure", host=host.name)
            shared = Shared(host.name, of_all, proofs[:1], "hosts")
            return Finding(Cause.MEMORY_PRESSURE, confidence, summary, proofs, shared=shared)
    at_limit = job.mem_mb and job.mem_limit_mb and job.mem_mb >= 0.97 * job.mem_limit_mb
    if at_limit and evidence.waiting_on(On.STORAGE):
        summary = say("summary.memory_limit", used=size(job.mem_mb), limit=size(job.mem_limit_mb))
        return Finding(Cause.MEMORY_PRESSURE, Confidence.LIKELY, summary, proofs)
    return None
