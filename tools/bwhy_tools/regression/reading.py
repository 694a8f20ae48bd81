"""Reading every log of every run, and judging each by its siblings."""

import io
from collections import defaultdict
from collections.abc import Sequence
from typing import IO, NamedTuple

from bwhy_tools.base.concurrency import in_turns, off_the_loop
from bwhy_tools.base.errors import CouldNotLook, Gap, GapKind
from bwhy_tools.base.progress import Progress
from bwhy_tools.base.wording import say
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.logs.failure.digest import SKIPPED
from bwhy_tools.logs.failure.noise import Noise, RunLogs, noise_in, verdict_among_siblings
from bwhy_tools.logs.failure.run_names import named_in
from bwhy_tools.logs.failure.siblings import LogSummary, SiblingReader
from bwhy_tools.logs.failure.trace import Traced, trace
from bwhy_tools.logs.find import is_of_this_run
from bwhy_tools.regression.files import AT_ONCE, BATCH_BYTES, Files
from bwhy_tools.regression.runs import Run
from bwhy_tools.site import FileTail, Sifted
from bwhy_tools.sources.cache import Sources

# What the checks see of a job's log, beside its first cause.
KEPT_LINES = 25
MAX_APPENDED_MB = 64

Place = tuple[str, str]  # a run's id, and the path of one of its logs


class Readings(NamedTuple):
    logs: dict[str, dict[Log, Traced]]  # by run
    noise: list[tuple[str, int]]  # signatures, each with the number of passing runs that print it


class RunReader:
    """What could not be read is added to the gaps of its run."""

    def __init__(self, runs: Sequence[Run], sources: Sources, files: Files, progress: Progress):
        self._runs = {run.id: run for run in runs}
        self._has_jobs = any(run.job for run in runs)
        self._sources = sources
        self._files = files
        self._progress = progress
        self._siblings = SiblingReader(sources.failure_reader)
        self._owner = {path: run for run in runs for path in (*run.named, *run.nearby)}
        self._logs: dict[Place, Log] = {}
        self._appended: dict[Place, str] = {}

    async def read(self) -> Readings:
        await self._read_appended()
        places = [(run.id, path) for path, run in self._owner.items()] + list(self._appended)
        plain = await self._summaries(places, frozenset())
        noise = noise_in(self._by_run(plain))
        signatures = noise.signatures
        noisy = [
            place
            for place, summary in plain.items()
            if summary.cause
            and not (summary.troubles.isdisjoint(signatures) or _stands(summary, noise))
        ]
        quiet = plain | await self._summaries(noisy, signatures)
        logs: dict[str, dict[Log, Traced]] = defaultdict(dict)
        for place in filter(plain.__contains__, places):
            run_id, path = place
            exited_well = _exited_well(self._runs[run_id])
            verdict = verdict_among_siblings(plain[place], quiet[place], noise, exited_well)
            logs[run_id][self._logs[place]] = Traced(path, verdict)
        await self._follow_pointers(logs)
        return Readings(logs, _that_mattered(noise, plain, logs))

    def _by_run(self, summaries: dict[Place, LogSummary]) -> list[RunLogs]:
        by_run = defaultdict(list)
        for (run_id, _), summary in summaries.items():
            by_run[run_id].append(summary)
        jobs = {run_id: self._runs[run_id].job for run_id in by_run}
        return [
            RunLogs(by_run[run_id], None if job is None else job.phase is Phase.DONE)
            for run_id, job in jobs.items()
            if job is None or job.phase in FINISHED
        ]

    async def _summaries(
        self, places: list[Place], noise: frozenset[str]
    ) -> dict[Place, LogSummary]:
        summaries: dict[Place, LogSummary] = {}
        done = 0

        def tell(place: Place, text: str) -> None:
            run = self._runs[place[0]]
            summary = summaries[place] = self._siblings.read(text, _has_failed(run), noise)
            # Only a failed test is reported by name, but a log may have to find its job by it.
            if not noise and (summary.cause or self._has_jobs):
                run.name = run.name.filled_from(named_in(text))

        def tell_each(batch: list[tuple[str, Sifted]]) -> None:
            for path, answer in batch:
                run = self._owner[path]
                if tail := self._accepted(run, path, answer):
                    self._keep(run, tail)
                    tell((run.id, path), tail.text)

        async def use(batch: list[tuple[str, Sifted]]) -> None:
            nonlocal done
            await off_the_loop(tell_each, batch)
            done += len(batch)
            await self._progress(say("triage.reading", done=done, total=len(places)))

        own = [place[1] for place in places if place not in self._appended]
        await self._files.read(own, self._reduced, use)
        for place in filter(self._appended.__contains__, places):
            await off_the_loop(tell, place, self._appended[place])
        return summaries

    def _reduced(self, path: str, file: IO[bytes]) -> bytes:
        job = self._owner[path].job
        if job is None or path not in (job.output_file, job.error_file):
            return self._siblings.digest(path, file)
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        content = self._siblings.digest(path, file) if size > BATCH_BYTES else file.read(size)
        # The scheduler's marks are ASCII, and this encoding carries any other byte unchanged.
        return self._own_part(content.decode("latin-1"), job, "latin-1")

    def _own_part(self, text: str, job: Job, encoding: str) -> bytes:
        """Digest what the job itself printed, with each line at its number in the file."""
        own = self._sources.batch.own_output(text, job).encode(encoding, errors="replace")
        if SKIPPED.encode() in own:
            return own
        before = self._sources.batch.lines_before_output(text, job)
        mark = f"{SKIPPED}{before}\n".encode() if before else b""
        return mark + self._siblings.digest("", io.BytesIO(own))

    def _accepted(self, run: Run, path: str, answer: Sifted) -> FileTail | None:
        if isinstance(answer, FileTail) and (not run.job or is_of_this_run(answer.entry, run.job)):
            return answer
        why = "triage.no_file" if answer is None else "triage.other_run"
        run.gaps.append(
            answer if isinstance(answer, Gap) else Gap(path, say(why), GapKind.NEVER_WRITTEN)
        )
        return None

    def _keep(self, run: Run, tail: FileTail) -> None:
        entry, end = tail.entry, ""
        if run.job:
            last = tail.text.rsplit("\n", KEPT_LINES + 1)[-KEPT_LINES - 1 :]
            end = "\n".join(line for line in last if not line.startswith(SKIPPED))
        name = entry.path.removeprefix(f"{run.job.cwd}/") if run.job else entry.path
        is_own = entry.path not in run.nearby
        log = Log(name, entry.path, end, entry.size, tail.at, entry.modified, is_own)
        self._logs[run.id, entry.path] = log

    async def _read_appended(self) -> None:
        writers = defaultdict(list)
        for run in self._runs.values():
            for path in run.appended:
                writers[path].append(run)
        for path, runs in writers.items():
            answer = await self._files.read_one(path, _whole)
            await off_the_loop(self._share_out, path, answer, runs)

    def _share_out(self, path: str, answer: Sifted, runs: list[Run]) -> None:
        for run in runs:
            tail = self._accepted(run, path, answer)
            if tail is None or run.job is None:
                continue
            # Without the scheduler's reports, every job would be given the whole file.
            if len(self._sources.batch.own_output(tail.text, run.job)) == len(tail.text):
                run.gaps.append(Gap(path, say("triage.shared_log"), GapKind.NEVER_WRITTEN))
                continue
            text = self._own_part(tail.text, run.job, "utf-8").decode(errors="replace")
            self._appended[run.id, path] = text
            self._keep(run, tail._replace(text=text))

    async def _follow_pointers(self, logs: dict[str, dict[Log, Traced]]) -> None:
        async def follow(place: tuple[Run, Log]) -> None:
            run, log = place

            async def fetch(path: str) -> str | None:
                answer = await self._files.read_one(path, self._siblings.digest)
                tail = self._accepted(Run(run.id, run.job), path, answer)
                return tail and tail.text

            folder = (run.job and run.job.working_folder) or "."
            reader = self._sources.failure_reader
            logs[run.id][log] = await trace(reader, logs[run.id][log], folder, fetch)

        pointing = [
            (self._runs[run_id], log)
            for run_id, verdicts in logs.items()
            for log, traced in verdicts.items()
            if traced.verdict.pointers
        ]
        await in_turns(follow, pointing, AT_ONCE)


def _stands(summary: LogSummary, noise: Noise) -> bool:
    """A tool's own error that is no noise would be the cause on a second reading too."""
    cause = summary.verdict.cause
    if cause is None or summary.verdict.outcome != "failed":
        return False
    return cause.message_id is not None and cause.signature not in noise.counts


def _has_failed(run: Run) -> bool:
    return run.job is not None and run.job.phase is Phase.FAILED


def _exited_well(run: Run) -> bool | None:
    """None: there is no exit code, or not yet."""
    return run.job.phase is Phase.DONE if run.job and run.job.phase in FINISHED else None


def _whole(path: str, file: IO[bytes]) -> bytes:
    content = file.read(MAX_APPENDED_MB * 2**20 + 1)
    if len(content) > MAX_APPENDED_MB * 2**20:
        raise CouldNotLook(Gap(path, say("triage.shared_too_large", limit=MAX_APPENDED_MB)))
    return content


def _that_mattered(
    noise: Noise, plain: dict[Place, LogSummary], logs: dict[str, dict[Log, Traced]]
) -> list[tuple[str, int]]:
    """List the noise that would have been taken for a cause, and was not."""
    verdicts = (traced.verdict for each in logs.values() for traced in each.values())
    taken = {each.cause.signature for each in verdicts if each.cause and each.outcome == "failed"}
    ignored = {summary.cause.signature for summary in plain.values() if summary.cause} - taken
    return [pair for pair in noise.counts.most_common() if pair[0] in ignored]
