"""Collecting the evidence on a process tree on this host, with no scheduler."""

import re
import unicodedata
from dataclasses import replace
from datetime import timedelta

from bwhy_tools.base.concurrency import gather, or_gap
from bwhy_tools.base.errors import Gap, JobNotFound, Refused, UsageError
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.flow.signs import DriverSigns
from bwhy_tools.checks.listed_seats import feature_words
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.site_checks import load_site_checks
from bwhy_tools.collect.awaited import Descent
from bwhy_tools.collect.children import with_children
from bwhy_tools.collect.depth import Depth
from bwhy_tools.collect.inside import own_servers, request_for, with_look
from bwhy_tools.collect.logs import with_logs
from bwhy_tools.collect.rounds import examiner_for
from bwhy_tools.collect.seats import with_seats
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.host import Host
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.licenses.servers import distinct
from bwhy_tools.logs.reading import read_log
from bwhy_tools.node.inspection import Inspection, Totals, source_of
from bwhy_tools.node.inspection_request import InspectionRequest
from bwhy_tools.schedulers.registry import parse_job_id
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.inspections import direct_way, inspect_host
from bwhy_tools.sources.jobs import one_job

PREFIX = "pid/"


def parse_pid(typed: str) -> int:
    """Read `4711` or `pid/4711`. Raises `UsageError`."""
    digits = unicodedata.normalize("NFKC", typed).strip().removeprefix(PREFIX)
    if not re.fullmatch(r"[1-9][0-9]{0,9}", digits):
        raise UsageError(say("error.bad_pid", typed=typed))
    return int(digits)


async def job_or_process(sources: Sources, typed: str) -> Job:
    """Read one job, or `pid/PID`. Raises `BwhyError`."""
    if typed.strip().startswith(PREFIX):
        return await find_process(sources, parse_pid(typed))
    return await one_job(sources, parse_job_id(typed))


async def find_process(sources: Sources, pid: int) -> Job:
    """Say which process has this id now. Raises `BwhyError`."""
    job = await _where_it_works(sources, pid)
    request = InspectionRequest(roots=[pid], seconds=0.1, stacks=False)
    inspection = await inspect_host(sources, job, job.hosts[0], request, [direct_way(sources)])
    return _as_seen(job._replace(seen_at=sources.site.now()), inspection, pid)


async def collect_tree(
    sources: Sources, pid: int, progress: Progress, depth: Depth = Depth.ENOUGH
) -> Evidence:
    """Raises `BwhyError`."""
    job = await _where_it_works(sources, pid)
    licenses = await sources.licenses.ask(await sources.licenses.servers())
    evidence = Evidence(
        job,
        sources.messages,
        site_checks=load_site_checks(sources.settings.site_checks),
        asker=sources.site.user,
        licenses=licenses,
    )
    evidence = await _look(sources, evidence, pid, progress, depth)
    if depth is not Depth.ONE_FULL_LOOK:
        evidence = await _with_children(sources, evidence, progress)
    wait = evidence.inside.seconds_until_another_look if evidence.inside else None
    if wait is not None and depth.may_look_again and not findings(evidence)[0].settled:
        await progress(say("progress.waiting", job=job.id, seconds=round(wait)))
        await sources.site.sleep(wait)
        evidence = await _look(sources, evidence, pid, progress, depth)
    licenses = evidence.licenses or licenses
    if depth is not Depth.ONE_FULL_LOOK:
        finding = findings(evidence)[0]
        wanted = finding.feature if finding.cause == Cause.LICENSE_WAIT else None
        evidence = await with_seats(sources, evidence, wanted, may_probe=True)
    return evidence.with_gaps(*licenses.gaps) if licenses.servers else evidence


async def _with_children(sources: Sources, evidence: Evidence, progress: Progress) -> Evidence:
    """A scheduler is asked only about a process that shows some dealings with one."""
    if not (sources.batch_names and DriverSigns(evidence).submits_jobs):
        return evidence
    examiner = examiner_for(sources, evidence.job, progress, Descent())
    return await with_children(sources, evidence, examiner)


async def _where_it_works(sources: Sources, pid: int) -> Job:
    async def target(link: str) -> str | None:
        path = await or_gap(sources.site.real_path(f"/proc/{pid}/{link}", timeout))
        return None if isinstance(path, Gap) or path.startswith(("/proc/", "/dev/")) else path

    # The server's host is not its caller's, and its processes are not theirs.
    if sources.access.caller:
        raise Refused(say("refusal.shared_process"))
    site, timeout = sources.site, sources.settings.file_timeout
    folder, output, errors = await gather(map(target, ("cwd", "fd/1", "fd/2")))
    host = site.host or "localhost"
    return Job(
        id=f"{PREFIX}{pid}",
        user=site.user,
        state="RUNNING",
        phase=Phase.RUNNING,
        queue="",
        source=source_of(host),
        seen_at=site.now(),
        hosts=(host,),
        cwd=folder,
        output_file=output,
        error_file=None if errors == output else errors,
        output_is_own=True,
    )


async def _look(
    sources: Sources, evidence: Evidence, pid: int, progress: Progress, depth: Depth
) -> Evidence:
    job, host = evidence.job, evidence.job.hosts[0]
    await progress(say("progress.probe", job=job.id, host=host))
    request = replace(request_for(sources, evidence, depth), roots=[pid])
    inspection = await inspect_host(sources, job, host, request, [direct_way(sources)])
    job = _as_seen(job._replace(seen_at=sources.site.now()), inspection, pid)
    found = await sources.log_finder(job).find()
    known = feature_words(evidence)
    readings = [read_log(log, evidence.messages, known) for log in found.logs]
    # Whatever else runs in its folder writes logs there too.
    evidence = with_logs(replace(evidence, job=job), readings, found, shares_folder=True)
    figures = Host(host, cores=inspection.cpus, load=inspection.load)
    evidence = replace(evidence, hosts=(figures,), hosts_source=job.source)
    evidence = await with_look(sources, evidence.with_gaps(*found.gaps), [inspection])
    servers = distinct([*own_servers(sources, evidence), *await sources.licenses.servers()])
    licenses = await sources.licenses.ask(servers, waits=max(0, len(evidence.looks) - 1))
    return replace(evidence, licenses=licenses)


def _as_seen(job: Job, inspection: Inspection, pid: int) -> Job:
    tree = [each for each in inspection.processes if each.in_job and each.state != "Z"]
    if not tree:
        raise JobNotFound(say("error.no_process", pid=pid, host=inspection.host))
    totals = inspection.totals or Totals(
        rss=sum(each.rss for each in tree),
        cpu_total=sum(each.cpu_total + each.child_cpu_total for each in tree),
    )
    root = max(tree, key=lambda each: (each.pid == pid, each.age))
    return job._replace(
        user=root.user,
        name=root.name,
        command=root.command,
        started_at=job.seen_at - timedelta(seconds=root.age),
        run_seconds=root.age,
        cpu_seconds=round(totals.cpu_total, 1),
        mem_mb=totals.rss / 2**20,
    )
