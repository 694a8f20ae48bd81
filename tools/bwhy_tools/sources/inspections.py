"""Getting the inspector onto a job's hosts, by the first way that works."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.concurrency import off_the_loop
from bwhy_tools.base.errors import CouldNotLook, Gap, GapKind
from bwhy_tools.base.wording import say
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import Job, Memory
from bwhy_tools.node.inspection import Inspection, parse_inspection, source_of
from bwhy_tools.node.inspection_request import DIRECT_GIST, EXTRA_SECONDS, GIST, InspectionRequest
from bwhy_tools.node.screening import screened
from bwhy_tools.schedulers import Probe, Way
from bwhy_tools.schedulers.entering import NoRoom
from bwhy_tools.site import Output
from bwhy_tools.sources.cache import Sources


async def inspect_host(
    sources: Sources, job: Job, host: str, request: InspectionRequest, ways: Sequence[Way]
) -> Inspection:
    """Raises `CouldNotLook`, with what each way said. It is `NoRoom` if that kept one out."""
    screen = partial(screened, may_read=await _may_read(sources, job))
    if not sources.access.caller:
        screen = partial(
            screen, may_read_if_used=await sources.access.read_rule([job]).for_used_files()
        )
    reasons, no_room = [], None
    for way in ways:
        try:
            return await _by_way(way, job, host, request, screen)
        except NoRoom as error:
            no_room = error
        except CouldNotLook as error:
            why = error.gap.why
            if error.gap.kind is GapKind.PROBE_PENDING:
                raise
            reasons.append(say("gap.way", way=way.program, why=why) if ways[1:] else why)
    raise no_room or CouldNotLook(Gap(source_of(host), say("unit.list", items=reasons)))


async def _by_way(
    way: Way, job: Job, host: str, request: InspectionRequest, screen: Callable[[str], str]
) -> Inspection:
    if way.enters_the_job and (memory := job.memory_now):
        request = replace(request, room_mb=int(memory.room_mb))
    seconds = max(request.seconds, request.longest) + EXTRA_SECONDS
    probe = Probe(request.argv(host), GIST, "inspector", seconds, screen)
    result = await way.run(job, probe, host)
    inspection = parse_inspection(await off_the_loop(screen, result.stdout))
    if inspection is None:
        raise result.failure()
    if inspection.left_for_want_of_memory and (cgroup := inspection.own_cgroup):
        no_room = NoRoom(source_of(host), Memory(cgroup.used / 2**20, cgroup.limit / 2**20))
        # Outside the job, the cgroup that is full is another's.
        raise no_room if way.enters_the_job else CouldNotLook(no_room.gap)
    return inspection


async def _may_read(sources: Sources, job: Job) -> Callable[[str], bool]:
    # A shared server's account can read files that its caller cannot.
    if sources.access.caller:
        return lambda path: False
    by_rule = await sources.access.read_rule([job]).for_real_paths()
    # Slurm runs a copy of the script, and for `--wrap` there is no other.
    submitted = (job.command or "").partition(" ")[0]
    is_copy_open = not submitted.startswith("/") or by_rule(submitted)
    return lambda path: is_copy_open if path.endswith("/slurm_script") else by_rule(path)


def ways_onto(sources: Sources, job: Job, host: str) -> list[Way]:
    is_here = sources.site.host is not None and same_host(sources.site.host, host)
    return [direct_way(sources)] if is_here else sources.batch.probes.ways_in(job)


def direct_way(sources: Sources) -> Way:
    async def run(job: Job, probe: Probe, host: str) -> Output:
        return await sources.site.run(probe.command(probe.argv, DIRECT_GIST, sources.settings))

    return Way("python", run)
