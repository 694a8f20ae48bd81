"""Getting the inspector onto a job's hosts, by the first way that works."""

from collections.abc import Sequence
from functools import partial

from bwhy_tools.base.concurrency import off_the_loop, or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.facts.host import same_host
from bwhy_tools.facts.job import Job
from bwhy_tools.node.inspection import (
    EXTRA_SECONDS,
    GIST,
    Inspection,
    InspectionRequest,
    parse_inspection,
    screened,
    source_of,
)
from bwhy_tools.schedulers import Probe, Way
from bwhy_tools.site import Output
from bwhy_tools.sources.cache import Sources


async def inspect_host(
    sources: Sources, job: Job, host: str, request: InspectionRequest, ways: Sequence[Way]
) -> Inspection:
    """Raises `CouldNotLook`, with what each way said."""
    may_read = await sources.access.read_rule([job]).for_real_paths()
    # A shared server's account can read files that its caller cannot.
    screen = partial(screened, may_read=(lambda _: False) if sources.access.caller else may_read)
    probe = Probe(request.argv(host), GIST, "inspector", request.seconds + EXTRA_SECONDS, screen)
    reasons = []
    for way in ways:
        result = await or_gap(way.run(job, probe, host))
        if isinstance(result, Gap) and result.why.key == "gap.probe_pending":
            raise CouldNotLook(result)
        if isinstance(result, Gap):
            why = result.why
        elif inspection := parse_inspection(await off_the_loop(screen, result.stdout)):
            return inspection
        else:
            why = result.failure().gap.why
        reasons.append(say("gap.way", way=way.program, why=why) if ways[1:] else why)
    raise CouldNotLook(Gap(source_of(host), say("unit.list", items=reasons)))


def ways_onto(sources: Sources, job: Job, host: str) -> list[Way]:
    is_here = sources.site.host is not None and same_host(sources.site.host, host)
    return [direct_way(sources)] if is_here else sources.batch.probes.ways_in(job)


def direct_way(sources: Sources) -> Way:
    async def run(job: Job, probe: Probe, host: str) -> Output:
        return await sources.site.run(probe.command(probe.argv, "^env ", sources.settings))

    return Way("python", run)
