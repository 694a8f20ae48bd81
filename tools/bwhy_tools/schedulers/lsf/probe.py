"""Looking at an execution host through `bsub -m`, since users cannot ssh there."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import PROBE_NAME
from bwhy_tools.schedulers import CLEAN_UP_SECONDS, MAX_PROBE_BYTES, launch
from bwhy_tools.schedulers.lsf.environment import LSF_ENV
from bwhy_tools.site import Command, Output, Site

_SUBMITTED = re.compile(r"^Job <([1-9][0-9]*)> is submitted to .*\n?", re.M)


async def withdraw(site: Site, printed: str) -> None:
    """Remove the job that our own `bsub` submitted. Ending `bsub` alone leaves it pending."""
    if submitted := _SUBMITTED.search(printed):
        await or_gap(site.run(Command(["bkill", submitted[1]], CLEAN_UP_SECONDS, env=LSF_ENV)))


def probe_argv(queue: str | None, host: str | None, argv: Sequence[str]) -> list[str]:
    bsub = ["bsub"]
    for option, name in (("-q", queue), ("-m", host)):
        if name:
            bsub += [option, launch.checked_place(name)]
    return launch.for_a_shell([*bsub, "-J", PROBE_NAME, "-W", "1", "-I"], argv)


async def run_probe(
    site: Site, settings: Settings, queue: str | None, host: str | None, argv: Sequence[str]
) -> Output:
    """Return what the command printed on the host. Raises `CouldNotLook` if it did not run."""
    command = Command(
        probe_argv(queue, host, argv),
        settings.probe_timeout,
        MAX_PROBE_BYTES,
        LSF_ENV,
        on_cut=partial(withdraw, site),
    )
    source = f"{argv[0]} @ {host or queue or 'bsub'}"
    result = await or_gap(site.run(command))
    if isinstance(result, Gap):
        raise CouldNotLook(Gap(source, result.why))
    if result.exit is None:
        why = "gap.probe_hung" if "<<Starting on" in result.stderr else "gap.probe_pending"
        raise CouldNotLook(Gap(source, say(why, seconds=f"{settings.probe_timeout:g}")))
    if result.exit and not _SUBMITTED.search(result.stdout):
        raise CouldNotLook(Gap(source, result.failure().gap.why))
    stdout = _SUBMITTED.sub("", result.stdout, count=1)
    return replace(result, stdout=stdout, stderr=re.sub(r"(?m)^<<.*>>\s*", "", result.stderr))
