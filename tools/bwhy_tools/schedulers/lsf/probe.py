"""Looking at an execution host through `bsub -m`, since users cannot ssh there."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import PROBE_NAME, Job
from bwhy_tools.node.ps import Process
from bwhy_tools.schedulers import CLEAN_UP_SECONDS, MAX_PROBE_BYTES, Probe, launch
from bwhy_tools.schedulers.lsf.environment import LSF_ENV
from bwhy_tools.site import Command, Output, Site

_SUBMITTED = re.compile(r"^Job <([1-9][0-9]*)> is submitted to .*\n?", re.M)


# Every job runs below `res` and a shell, both given the script SPOOL/<time>.<id>[.<index>].
_WRAPPER = re.compile(
    r"(?:\S*/res |\S*sh )(?:.* )?\S*/\d{9,11}\.(\d+)(?:\.(\d+))?(?:\.shell)?(?: |$)"
)
_GIST = r"^bsub | -m \S+"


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


class LsfProbes:
    needs_a_slot = True
    wrapper_selection = ()

    def __init__(self, site: Site, settings: Settings):
        self._site = site
        self._settings = settings

    async def run(self, job: Job, probe: Probe, host: str | None = None) -> Output:
        queue = self._settings.probe_queue or job.queue
        return await self.run_anywhere(queue, host or job.hosts[0], probe)

    async def run_anywhere(self, queue: str | None, host: str | None, probe: Probe) -> Output:
        queue, timeout = queue or self._settings.probe_queue, self._settings.probe_timeout
        command = Command(
            probe_argv(queue, host, probe.argv),
            timeout,
            MAX_PROBE_BYTES,
            LSF_ENV,
            on_cut=partial(withdraw, self._site),
            gist=probe.gist_behind(_GIST),
        )
        source = f"{probe.argv[0]} @ {host or queue or 'bsub'}"
        result = await or_gap(self._site.run(command))
        if isinstance(result, Gap):
            raise CouldNotLook(Gap(source, result.why))
        if result.exit is None:
            why = "gap.probe_hung" if "<<Starting on" in result.stderr else "gap.probe_pending"
            raise CouldNotLook(Gap(source, say(why, seconds=f"{timeout:g}")))
        if result.exit and not _SUBMITTED.search(result.stdout):
            raise CouldNotLook(Gap(source, result.failure().gap.why))
        stdout = _SUBMITTED.sub("", result.stdout, count=1)
        return replace(result, stdout=stdout, stderr=re.sub(r"(?m)^<<.*>>\s*", "", result.stderr))

    def wrapped_job(self, process: Process) -> str | None:
        match = _WRAPPER.match(process.command)
        if match is None:
            return None
        return f"{match[1]}[{match[2]}]" if match[2] else match[1]
