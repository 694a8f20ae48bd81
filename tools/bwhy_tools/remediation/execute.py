"""Running an approved option's commands once each, and reading what really came of them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Literal, NamedTuple

import anyio

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import BwhyError, Gap, JobNotFound
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, both_ends, command_line, say
from bwhy_tools.facts.change import Expected, Step
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.results.actions import CommandRun
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.jobs import one_job

Status = Literal["done", "unverified", "failed"]
# Notes a command in the audit log: with None before it runs, and with its result after.
Note = Callable[[list[str], CommandRun | None], Awaitable[None]]

# The next command needs this one's effect, and LSF gives a job 20 s to die.
PATIENCE_BETWEEN_STEPS = 4
# The status of `timeout`, with which a trace normally ends.
TIME_IS_UP = 124


class Execution(NamedTuple):
    status: Status
    text: Text
    runs: list[CommandRun]
    job: Job | None
    # The command that frees the job, if we may have left it on hold.
    release: list[str] | None = None


class Executor:
    def __init__(
        self,
        sources: Sources,
        job: Job | None,
        kind: str,
        note: Note,
        progress: Progress,
        read_job: Callable[[str], Awaitable[Job]] | None = None,
    ):
        self._read_job = read_job or partial(one_job, sources)
        self._kind = kind
        self._sources = sources
        self._changes = sources.scheduler_of(job.id if job else None).changes
        self._job = job
        self._note = note
        self._progress = progress
        self._runs: list[CommandRun] = []
        self._started: list[str] | None = None
        self._why_unseen: BwhyError | None = None

    @property
    def _is_gone(self) -> bool:
        return isinstance(self._why_unseen, JobNotFound)

    async def run(self, steps: list[Step]) -> Execution:
        # Stopping between two commands would leave the job held.
        with anyio.CancelScope(shield=len(steps) > 1):
            return await self._run_in_order(steps)
        raise AssertionError("nothing cancels this scope itself")

    def so_far(self) -> Execution:
        """Say what had run when `run` was interrupted."""
        if self._started is None:
            return Execution("failed", say("outcome.interrupted_before"), [], None)
        command = command_line(self._started)
        if not self._runs:
            text = say("outcome.interrupted_during", command=command)
        else:
            text = say("outcome.interrupted_after", command=command, status=self._runs[-1].exit)
        return Execution("unverified", text, self._runs, None)

    async def _run_in_order(self, steps: list[Step]) -> Execution:
        for position, step in enumerate(steps):
            remaining = steps[position + 1 :]
            try:
                status = await self._step(step, PATIENCE_BETWEEN_STEPS if remaining else 1)
            except BwhyError as error:
                if position == 0:
                    raise
                return self._stopped_short("failed", error.text, steps[position:])
            text = self._describe(status, self._runs[-1])
            if status != "done" and remaining:
                return await self._give_up(status, text, remaining, is_held=position > 0)
        if status != "done" and len(steps) > 1:
            return self._maybe_held(status, text, steps[-1])
        if status == "done":
            text = say("outcome.done", command="; ".join(_lines(steps)))
        return self._ended(status, text)

    async def _give_up(
        self, status: Status, text: Text, remaining: list[Step], is_held: bool
    ) -> Execution:
        if not is_held and status == "failed":
            return self._ended(
                status, say("outcome.skipped", first=text, commands=_lines(remaining))
            )
        if not is_held:
            return self._stopped_short(status, text, remaining)
        # We put the job on hold in order to change it, so the last command must still free it.
        try:
            freed = await self._step(remaining[-1], patience=1)
        except BwhyError:
            return self._stopped_short(status, text, remaining)
        second = self._describe(freed, self._runs[-1])
        text = say("outcome.then", first=text, second=second)
        if freed != "done":
            return self._maybe_held(status, text, remaining[-1])
        return self._ended(status, text)

    def _stopped_short(self, status: Status, text: Text, not_run: list[Step]) -> Execution:
        text = say("outcome.skipped", first=text, commands=_lines(not_run))
        return self._maybe_held(status, text, not_run[-1])

    def _maybe_held(self, status: Status, text: Text, release: Step) -> Execution:
        text = say("outcome.may_be_held", first=text, command=command_line(release.argv))
        return self._ended(status, text)._replace(release=release.argv)

    async def _step(self, step: Step, patience: int) -> Status:
        (argv, expected), before = step, self._job
        await self._progress(say("progress.running", command=command_line(argv)))
        await self._note(argv, None)
        self._started = argv
        result = await or_gap(self._changes.act(argv))
        if isinstance(result, Gap):
            run = CommandRun(command=argv, started=False, exit=None, output="")
        else:
            output = both_ends(result.stdout + result.stderr)
            run = CommandRun(command=argv, started=True, exit=result.exit, output=output)
        self._runs.append(run)
        await self._note(argv, run)

        if not run.started:
            return "failed"
        refused = run.exit not in (0, None)
        if before is None or self._kind == "trace":
            await self._reread()
            return "done" if run.exit in (0, TIME_IS_UP) else "failed" if refused else "unverified"
        # An effect that would not show, or that was there before, cannot be put down to us.
        if expected is None or expected.is_met(before, before):
            await self._reread()
            is_as_wanted = expected is not None and run.exit == 0
            return "done" if is_as_wanted else "failed" if refused else "unverified"
        # A command can fail and still work, or succeed and do nothing. Only the job tells.
        seconds = self._sources.settings.verify_timeout * (0.3 if refused else patience)
        if await self._wait_for_effect(expected, before, seconds):
            return "done"
        return "failed" if refused else "unverified"

    async def _wait_for_effect(self, expected: Expected, before: Job, seconds: float) -> bool:
        site, pause = self._sources.site, 0.5
        start = site.now()
        while True:
            job = await self._reread()
            if job and expected.is_met(before, job):
                return True
            # Slurm keeps no record of an array's element that is cancelled before it starts.
            if self._kind == "kill" and self._is_gone:
                return True
            left = seconds - (site.now() - start).total_seconds()
            if left <= 0:
                return False
            await site.sleep(min(pause, left))
            pause = min(pause * 1.5, 4)

    async def _reread(self) -> Job | None:
        if self._job is None:
            return None
        try:
            self._job = await self._read_job(self._job.id)
        except BwhyError as error:
            self._why_unseen = error
            return None
        self._why_unseen = None
        return self._job

    def _describe(self, status: Status, run: CommandRun) -> Text:
        said = run.output.strip().rpartition("\n")[2]
        key = f"outcome.{status}"
        if not run.started:
            key = "outcome.not_started"
        elif run.exit is None and status != "done":
            key = "outcome.hung"
        return say(key, command=command_line(run.command), said=said, status=run.exit)

    def _ended(self, status: Status, text: Text) -> Execution:
        job = self._job
        if job is None:
            return Execution(status, text, self._runs, None)
        if self._why_unseen:
            key = "outcome.job_gone" if self._is_gone else "outcome.job_unseen"
            return Execution(status, say(key, first=text), self._runs, None)
        # An array has no state of its own.
        if self._kind == "throttle":
            return Execution(status, text, self._runs, job)
        is_placed = job.hosts and job.phase not in FINISHED
        key = "outcome.job_now_on" if is_placed else "outcome.job_now"
        text = say(key, first=text, job=job.id, state=job.state, hosts=job.hosts[:3])
        return Execution(status, text, self._runs, job)


def _lines(steps: list[Step]) -> list[str]:
    return [command_line(step.argv) for step in steps]
