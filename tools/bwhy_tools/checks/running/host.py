"""Is the job's host overloaded, short of memory, or out of contact?"""

from bwhy_tools.base.wording import say, size
from bwhy_tools.checks import cite
from bwhy_tools.checks.activity import Basis, Pace
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof, Shared
from bwhy_tools.checks.state import lost_host
from bwhy_tools.facts.host import Host
from bwhy_tools.node.waits import Wait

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
        "host-unreachable",
        Confidence.LIKELY,
        summary,
        proofs + cite.cpu(evidence),
        shared=lost_host(evidence),
    )


def check_host_overload(evidence: Evidence) -> Finding | None:
    host = next(filter(is_overloaded, evidence.hosts), None)
    activity = evidence.activity
    if host is None or activity.cores is None:
        return None
    # A job that sleeps loses nothing to a busy host, and one that gets its CPU is not starved.
    runnable = evidence.waiting_on(Wait.NOTHING)
    wanted_cores = max(len(runnable), _threads_wanted(evidence, host))
    if activity.cores >= STARVED_CORES * wanted_cores or (evidence.samples and not runnable):
        return None
    if runnable:
        is_measured = activity.basis is Basis.TWO_SAMPLES
        confidence = Confidence.CONFIRMED if is_measured else Confidence.LIKELY
    else:
        fair_share = wanted_cores / (host.load_per_core or 1)
        gets_its_share = activity.pace is not Pace.IDLE and activity.cores > fair_share / 3
        confidence = Confidence.LIKELY if gets_its_share else Confidence.POSSIBLE
    proofs = [cite.host_load(host, evidence.hosts_source), *cite.processes(evidence, runnable)]
    summary = say("summary.host_overload", host=host.name, cores=activity.cores)
    shared = Shared(host.name, say("sweep.host_overload", host=host.name), proofs[:1], "hosts")
    return Finding("host-overload", confidence, summary, proofs + cite.cpu(evidence), shared=shared)


def _threads_wanted(evidence: Evidence, host: Host) -> int:
    is_threaded = any("l" in process.flags for process in evidence.workers)
    slots_here = evidence.job.slots // max(1, len(evidence.job.hosts))
    return max(1, min(slots_here, host.cores or 1)) if is_threaded else 1


def check_memory_pressure(evidence: Evidence) -> Finding | None:
    activity = evidence.activity
    if activity.pace is Pace.BUSY and (activity.cores or 0) >= STARVED_CORES:
        return None
    # Paging makes a process wait for the disk or the CPU. It does not make it sleep.
    affected = [process for process in evidence.workers if process.state in "DR"]
    if evidence.samples and not affected:
        return None
    job = evidence.job
    proofs = cite.processes(evidence, affected) + cite.cpu(evidence)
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
            return Finding("memory-pressure", confidence, summary, proofs, shared=shared)
    at_limit = job.mem_mb and job.mem_limit_mb and job.mem_mb >= 0.97 * job.mem_limit_mb
    if at_limit and evidence.waiting_on(Wait.STORAGE):
        summary = say("summary.memory_limit", used=size(job.mem_mb), limit=size(job.mem_limit_mb))
        return Finding("memory-pressure", Confidence.LIKELY, summary, proofs)
    return None
