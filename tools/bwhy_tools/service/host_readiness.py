"""Which ways onto an execution host work, and whether stacks can be read there."""

import re
import sys
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from bwhy_tools.base.concurrency import gather, or_else, or_gap
from bwhy_tools.base.errors import Gap, UsageError
from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.node.inspection_request import DIRECT_GIST, ISOLATION
from bwhy_tools.results.site import Readiness
from bwhy_tools.schedulers import GangScheduler, Probe, Way
from bwhy_tools.site import Output
from bwhy_tools.sources import trial
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.jobs import one_job

Verdict = tuple[Readiness, Text]
_ARRIVED = "bwhy-arrived"


class _Trial(BaseModel):
    host: str
    tools: dict[str, Literal["works", "fails", "present", "absent"]]
    ptrace: bool | None
    yama: int | None
    perf_paranoid: int | None = None


class _Attempt(NamedTuple):
    outcome: Literal["works", "partly", "fails", "untried"]
    text: Text
    seen: _Trial | None = None


async def host_readiness(
    sources: Sources, job_id: str | None, is_replay: bool
) -> list[tuple[str, Verdict]]:
    """A way enters a job or submits a probe, so none is tried unless the user names a job."""
    settings = sources.settings
    if is_replay:
        return [("ways", ("ok", say("check.ways_untried", why=say("check.untried_recording"))))]
    if not settings.may_probe:
        off = say("check.ways_untried", why=say("check.untried_off"))
        return [("ways", ("ok", off)), ("stacks", ("ok", say("check.stacks_off")))]
    if job_id is None:
        ways, seen = [_installed(sources)], None
    else:
        ways, seen = await _try_each(sources, await _own_running_job(sources, job_id))
    stacks: Verdict
    if not settings.stacks:
        stacks = "ok", say("check.stacks_off")
    else:
        stacks = _stacks(seen, "check.stacks") if seen else await _here(sources)
    return [*(("ways", way) for way in ways), ("stacks", stacks)]


def _installed(sources: Sources) -> Verdict:
    site = sources.site
    any_job = Job(
        id="",
        user=site.user,
        state="",
        phase=Phase.RUNNING,
        queue="",
        source="",
        seen_at=site.now(),
    )
    programs = [way.program for way in sources.batch.probes.ways_in(any_job)]
    if present := [program for program in programs if site.has_program(program)]:
        return "ok", say("check.ways_found", programs=present)
    return "missing", say("check.no_way", programs=programs)


async def _own_running_job(sources: Sources, job_id: str) -> Job:
    job = await one_job(sources, job_id)
    is_batch = not isinstance(sources.scheduler_of(job_id), GangScheduler)
    if not (
        is_batch and job.phase is Phase.RUNNING and job.hosts and job.user == sources.site.user
    ):
        raise UsageError(say("check.needs_own_job", job=job.id, user=job.user, state=job.state))
    return job


async def _try_each(sources: Sources, job: Job) -> tuple[list[Verdict], _Trial | None]:
    is_full = await _takes_no_job(sources, job.hosts[0])
    ways = sources.batch.probes.ways_in(job)
    attempts = await gather(_attempt(sources, way, job, is_full) for way in ways)
    # One way is enough.
    has_a_way = any(each.outcome != "fails" for each in attempts)
    statuses: dict[str, Readiness] = {"works": "ok", "fails": "warning" if has_a_way else "missing"}
    verdicts = [(statuses.get(each.outcome, "warning"), each.text) for each in attempts]
    return verdicts, next((each.seen for each in attempts if each.seen), None)


async def _takes_no_job(sources: Sources, name: str) -> bool:
    table = await or_else(sources.hosts(), None)
    hosts = table.hosts.values() if table else []
    return any(same_host(host.name, name) and host.is_shut(needs_a_slot=True) for host in hosts)


async def _attempt(sources: Sources, way: Way, job: Job, is_full: bool) -> _Attempt:
    host = job.hosts[0]
    about = {"way": way.program, "host": host, "job": job.id}
    if way.needs_a_slot and is_full:
        return _Attempt("untried", say("check.way_no_slot", **about))
    result = await or_gap(way.run(job, _probe(sources), host))
    if isinstance(result, Gap):
        return _Attempt("fails", say("check.way_fails", why=result.why, **about))
    if seen := _read(result):
        return _Attempt("works", say("check.way_works", **about), seen)
    # ps and df need only the way. The inspector needs bwhy's own files on that host too.
    echo = Probe(["echo", _ARRIVED])
    plain = None if result.exit is None else await or_gap(way.run(job, echo, host))
    why = result.failure().gap.why
    if isinstance(plain, Output) and _ARRIVED in plain.stdout.splitlines():
        return _Attempt("partly", say("check.way_partly", why=why, **about))
    return _Attempt("fails", say("check.way_fails", why=why, **about))


def _probe(sources: Sources) -> Probe:
    stacks = "stacks=yes" if sources.settings.stacks else "stacks=no"
    return Probe([*ISOLATION, sys.executable, trial.__file__, stacks], name="check")


def _read(result: Output) -> _Trial | None:
    found = re.search(rf"^{trial.MARKER} (.*)", result.stdout, re.M)
    try:
        return _Trial.model_validate_json(found[1]) if found else None
    except ValidationError:
        return None


async def _here(sources: Sources) -> Verdict:
    """This host is the one that `bwhy pid` looks at, and says little of the others."""
    probe = _probe(sources)
    result = await or_gap(
        sources.site.run(probe.command(probe.argv, DIRECT_GIST, sources.settings))
    )
    if isinstance(result, Gap):
        return "ok", say("check.stacks_untried", why=result.why)
    if seen := _read(result):
        return _stacks(seen, "check.stacks_here")
    return "warning", say("check.stacks_untried", why=result.failure().gap.why)


def _stacks(seen: _Trial, key: str) -> Verdict:
    tools = [say(f"check.tool_{state}", tool=tool) for tool, state in seen.tools.items()]
    is_yama = not seen.ptrace and seen.yama
    verdict = "allowed" if seen.ptrace else "yama" if is_yama else "denied"
    ptrace = say(f"check.ptrace_{verdict}", scope=seen.yama)
    # Debian and Ubuntu set it above 2, which shuts out all but root.
    is_perf_shut = (seen.perf_paranoid or 0) > 2
    if is_perf_shut:
        ptrace = say("check.perf_shut", ptrace=ptrace, level=seen.perf_paranoid)
    # jcmd comes with Java, so a host without it has most likely no JVM to read.
    is_whole = seen.ptrace and seen.tools["py-spy"] == seen.tools["eu-stack"] == "works"
    return "ok" if is_whole and not is_perf_shut else "warning", say(
        key, host=seen.host, tools=tools, ptrace=ptrace
    )
