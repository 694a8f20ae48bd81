"""Waiting for a job to start or end, and saying why if it gets stuck on the way."""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import chain, repeat

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import BwhyError, JobNotFound
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import Text, Verbatim, duration, say
from bwhy_tools.collect.process_tree import PREFIX, job_or_process
from bwhy_tools.facts.causes import WORKING, Cause
from bwhy_tools.facts.job import IDLE_CORES, WAITING, Job, Phase
from bwhy_tools.facts.job_sets import as_ranges, has_ended_unseen
from bwhy_tools.facts.kinds import FlowKind
from bwhy_tools.results.diagnosis import Diagnosis
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.service.core import Service
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.service.past_looks import PastLooks
from bwhy_tools.service.wait_roll import Roll

FIRST_PAUSES = (2, 5, 15, 30)
PAUSE = 60
# Of the time for which the scheduler lists a job that has ended.
SHARE_OF_MEMORY = 0.5
MAX_RANGES_CHARS = 200
# A diagnosis is a dozen queries, so the time between two doubles, up to the last figure.
FIRST_GAP, LONGEST_GAP = timedelta(minutes=1), timedelta(minutes=30)
QUIET_FOR = timedelta(minutes=5)
_NOT_STUCK = (*WORKING, Cause.UNDETERMINED)


class Until(StrEnum):
    START = "start"
    END = "end"
    SUCCESS = "success"


class Waiter:
    def __init__(
        self, service: Service, typed: str, progress: Progress, report: Callable[[Diagnosis], None]
    ):
        self._service, self._progress, self._report = service, progress, report
        self._is_a_process = typed.startswith(PREFIX)
        [self._job_id] = [typed] if self._is_a_process else service.job_ids([typed])
        self._sources = service.sources()
        self._roll = Roll()
        self._reported: set[tuple[str, ...]] = set()
        self._look: object = None
        self._next_diagnosis: datetime | None = None
        self._gap = FIRST_GAP
        self._moved: tuple[datetime, float] | None = None  # when its CPU time last did, and to what
        self._forecast = ""
        self._looks = PastLooks(service)

    async def wait(self, until: Until) -> tuple[bool, Text]:
        """Tell whether it has happened, and how things stand."""
        await self._poll()
        longest = await self._longest_pause()
        for pause in chain(FIRST_PAUSES, repeat(PAUSE)):
            jobs = self._roll.jobs
            if not self._roll.unfinished:
                return await self._ended(until)
            if until is Until.START and (started := [job for job in jobs if job.hosts]):
                return True, say("waiting.started", job=started[0].id, host=started[0].hosts[0])
            if not await self._may_go_on(self._roll.unfinished):
                return False, say("waiting.never", job=self._job_id)
            await self._progress(self._line(jobs))
            await self._pause(min(pause, longest))
            try:
                # A scheduler that is restarting is no reason to give up a wait of hours.
                await or_gap(self._poll())
            except JobNotFound:
                self._roll.note_listing([])
        raise AssertionError

    async def _longest_pause(self) -> float:
        """An end is missed if the scheduler drops the job between two polls."""
        if self._is_a_process or isinstance(
            self._sources.scheduler_of(self._job_id), GangScheduler
        ):
            return PAUSE
        seconds = await self._sources.batch.sets.remembers_for()
        return max(FIRST_PAUSES[0], SHARE_OF_MEMORY * seconds) if seconds else PAUSE

    async def _poll(self) -> None:
        if self._is_a_process:
            self._roll.note_listing([await job_or_process(self._sources, self._job_id)])
            return
        jobs = await self._sources.scheduler_of(self._job_id).find_jobs(self._job_id)
        self._roll.note_listing([self._sources.access.require_visible(job) for job in jobs])
        if not self._roll.is_known_whole:
            await self._count_elements()

    async def _count_elements(self) -> None:
        """Ask also for the elements that only the scheduler's history, or their files, know of."""
        if any(
            job.id.startswith((f"{self._job_id}_", f"{self._job_id}[")) for job in self._roll.jobs
        ):
            self._roll.note_census(await or_gap(self._sources.batch.sets.read_set([self._job_id])))

    async def _pause(self, seconds: float) -> None:
        await self._sources.site.sleep(seconds)
        recording = self._service.recording
        if recording is None:
            self._sources = self._service.sources()
            return
        last = max((command.t for command in recording.commands), default=0)
        if self._sources.site.now() > recording.recorded_at + timedelta(seconds=last + PAUSE):
            raise BwhyError(say("waiting.recording_ends", job=self._job_id))

    async def _ended(self, until: Until) -> tuple[bool, Text]:
        if any(map(has_ended_unseen, self._roll.jobs)):
            await self._count_elements()
        jobs = self._roll.jobs
        failed = [job for job in jobs if job.phase is Phase.FAILED]
        if failed and (diagnosis := await self._diagnose(failed[0])):
            self._report(diagnosis)
        has_happened = {
            Until.START: any(job.started_at for job in jobs),
            Until.END: True,
            Until.SUCCESS: all(job.phase is Phase.DONE for job in jobs) and not self._roll.doubt,
        }
        return has_happened[until], self._how_it_ended(jobs, len(failed))

    def _how_it_ended(self, jobs: list[Job], failed: int) -> Text:
        unseen = [job.id for job in jobs if has_ended_unseen(job)]
        if len(jobs) > 1:
            text = say("waiting.array_ended", job=self._job_id, failed=failed, total=len(jobs))
        elif unseen:
            return say("waiting.gone", job=self._job_id)
        else:
            text = say("waiting.ended", job=self._job_id, state=jobs[0].state)
        if unseen:
            ranges = Verbatim(as_ranges(unseen, MAX_RANGES_CHARS))
            text = say("waiting.unrecorded", first=text, count=len(unseen), jobs=ranges)
        if self._roll.doubt:
            text = say("waiting.in_doubt", first=text, gap=self._roll.doubt.text)
        return text

    async def _may_go_on(self, unfinished: list[Job]) -> bool:
        """Of an array, one element stands for the others: one that runs, if any does."""
        job = next((each for each in unfinished if each.hosts), unfinished[0])
        diagnosis = await self._diagnose(job) if self._is_worth_a_look(job) else None
        if diagnosis is None:
            return True
        start = diagnosis.start_estimate
        self._forecast = start.notes[0].text if start and start.basis else ""
        if job.phase in WAITING:
            is_behind_one = diagnosis.kind == FlowKind.BEHIND_A_STUCK_JOB
            is_stuck = is_behind_one or diagnosis.outlook in ("never", "needs-action")
        else:
            is_stuck = diagnosis.cause not in _NOT_STUCK and diagnosis.confidence != "possible"
            # What one look cannot prove is worth telling once a second finds all as it was.
            change = self._looks.own_changes.get(job.id)
            is_stuck |= diagnosis.cause not in WORKING and bool(change and not change.has_moved)
        # A driver is held up by one child after another.
        news = diagnosis.cause, *(each.cause for each in diagnosis.children[:1])
        if is_stuck and news not in self._reported:
            self._reported.add(news)
            self._report(diagnosis)
        return diagnosis.outlook != "never"

    def _is_worth_a_look(self, job: Job) -> bool:
        now = self._sources.site.now()
        look = job.id, job.phase, {reason.kind for reason in job.pending_reasons}
        if job.phase is Phase.RUNNING:
            self._forecast = ""
            is_news = self._is_quiet(job, now)
        else:
            # A job that it depends on can get stuck with no change in this one's reasons.
            is_news = look != self._look or bool(job.conditions)
        if not is_news or (self._next_diagnosis and now < self._next_diagnosis):
            return False
        self._look, self._next_diagnosis = look, now + self._gap
        self._gap = min(self._gap * 2, LONGEST_GAP)
        return True

    def _is_quiet(self, job: Job, now: datetime) -> bool:
        used = job.cpu_seconds or 0
        if self._moved is None:
            has_idled = (job.idle_factor or 0) < IDLE_CORES
            self._moved = (job.started_at or now) if has_idled else now, used
        elif abs(used - self._moved[1]) > IDLE_CORES * PAUSE:
            self._moved = now, used
        return now - self._moved[0] >= QUIET_FOR

    async def _diagnose(self, job: Job) -> Diagnosis | None:
        try:
            found = await diagnose_jobs(
                self._service, [job.id], self._progress, past_looks=self._looks
            )
        except BwhyError:
            return None
        return next(iter(found.diagnoses), None)

    def _line(self, jobs: list[Job]) -> Text:
        job = jobs[0]
        if len(jobs) > 1:
            ended = len(jobs) - len(self._roll.unfinished)
            running = sum(each.phase is Phase.RUNNING for each in jobs)
            return say(
                "waiting.array", job=self._job_id, done=ended, total=len(jobs), running=running
            )
        seconds = job.pending_seconds if job.phase in WAITING else job.run_seconds
        detail = self._forecast or next(iter(job.reasons), "")
        key = "waiting.line_with" if detail else "waiting.line"
        return say(key, job=job.id, state=job.state, time=duration(seconds or 0), detail=detail)
