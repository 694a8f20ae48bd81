"""A site played back from a recording. It learns nothing from the machine that it runs on."""

import io
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from bwhy_tools.base.concurrency import or_gap
from bwhy_tools.base.errors import CouldNotLook, Gap, first_problem, not_recorded
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say
from bwhy_tools.facts.files import Entry
from bwhy_tools.site import (
    HEAD_BYTES,
    MAX_FOLDER_ENTRIES,
    NO_HISTORY,
    Command,
    FileHung,
    FileTail,
    Listing,
    MayRead,
    Output,
    PathKind,
    Reduce,
    Sifted,
    withheld,
)
from bwhy_tools.site.recording import RecordedCommand, RecordedFile, Recording

if TYPE_CHECKING:
    from bwhy_tools.site.api import Api

T = TypeVar("T")


def _what_is_asked(argv: Sequence[str], gist: str | None) -> Hashable:
    return frozenset(re.findall(gist, " ".join(argv))) if gist else tuple(argv)


def _next_sample(samples: deque[T]) -> T:
    return samples.popleft() if len(samples) > 1 else samples[0]


class ReplaySite:
    def __init__(self, recording: Recording):
        self._recording = recording
        self.user = recording.user
        self.host = recording.host
        self.env = recording.env
        self.zone = recording.recorded_at.tzinfo
        self._start = recording.recorded_at
        self._elapsed = 0.0
        self._file_errors = {item.path: item.error for item in recording.file_errors}
        self._commands = sorted(recording.commands, key=lambda item: item.t)
        self._samples: dict[Hashable, deque[RecordedCommand]] = {}
        self._files: dict[str, deque[RecordedFile]] = defaultdict(deque)
        for file in sorted(recording.files, key=lambda item: item.t):
            self._files[file.path].append(file)
        self._for_readers = {path: samples[-1] for path, samples in self._files.items()}
        self._job_files = {file.path: file for file in recording.job_files}
        self._for_readers |= self._job_files

    def now(self) -> datetime:
        return self._start + timedelta(seconds=self._elapsed)

    def has_program(self, name: str) -> bool:
        return any(command.argv[0] == name for command in self._commands)

    def has_api(self) -> bool:
        return bool(self._recording.objects)

    def api(self, settings: Settings) -> "Api":
        from bwhy_tools.site.replay_api import ReplayApi

        return ReplayApi(self._recording)

    async def sleep(self, seconds: float) -> None:
        self._elapsed += seconds

    async def run(self, command: Command) -> Output:
        if command.reads_only_files:
            return await self._run_text_tool(command)
        samples = self._samples_of(command)
        if not samples:
            raise CouldNotLook(not_recorded(command.source))
        sample = _next_sample(samples)
        text = sample.stdout + sample.stderr if command.stderr == "merge" else sample.stdout
        output = text.encode(errors="replace")
        kept = output[-command.max_bytes :]
        result = Output(
            command,
            at=self._reach(sample.t),
            exit=sample.exit,
            stdout=kept.decode(errors="replace"),
            stderr=sample.stderr if command.stderr == "keep" else "",
            dropped_bytes=sample.dropped_bytes + len(output) - len(kept),
            recorded_argv=sample.argv,
            head=output[: len(output) - len(kept)][:HEAD_BYTES].decode(errors="replace"),
        )
        if not command.filters or sample.exit is None:
            return result
        first, *others = command.filters
        filtered = await self._run_text_tool(
            replace(command, argv=first.argv, filters=others, stdin=text)
        )
        return replace(filtered, command=command, stderr=result.stderr + filtered.stderr)

    def _samples_of(self, command: Command) -> deque[RecordedCommand]:
        asked = _what_is_asked(command.argv, command.gist)
        if asked not in self._samples:
            self._samples[asked] = deque(
                each for each in self._commands if _what_is_asked(each.argv, command.gist) == asked
            )
        return self._samples[asked]

    async def _run_text_tool(self, command: Command) -> Output:
        from bwhy_tools.site.replay_tools import run_on_recorded

        return replace(await run_on_recorded(command, self._for_readers), at=self.now())

    async def recall(self, question: str, form: Any, read: Callable[[], Awaitable[T]]) -> T:
        if question not in self._recording.history:
            raise CouldNotLook(NO_HISTORY)
        try:
            return cast(T, TypeAdapter(form).validate_python(self._recording.history[question]))
        except ValidationError as error:
            why = say("gap.failed", said=first_problem(error))
            raise CouldNotLook(Gap(NO_HISTORY.source, why)) from error

    async def read_tail(self, path: str, timeout: float) -> FileTail | None:
        self._fail_as_recorded(path, timeout)
        samples = self._files.get(path)
        if not samples:
            return None
        sample = _next_sample(samples)
        return FileTail(Entry(path, sample.size, sample.mtime), self._reach(sample.t), sample.tail)

    async def sift(self, path: str, timeout: float, reduce: Reduce) -> str | None:
        return self._recording.digests.get(path)

    async def sift_input(self, reduce: Reduce) -> str | None:
        return None

    async def sift_each(
        self, paths: Sequence[str], timeout: float, reduce: Reduce, may_read: MayRead
    ) -> list[Sifted]:
        async def read(path: str) -> Sifted:
            if may_read and not may_read(path, await self.real_path(path, timeout)):
                return withheld(path)
            tail = await or_gap(self.read_tail(path, timeout))
            if (file := self._job_files.get(path)) and path not in self._recording.digests:
                tail = FileTail(Entry(path, file.size, file.mtime), self.now(), file.tail)
            if not isinstance(tail, FileTail):
                return tail
            recorded = self._recording.digests.get(path, tail.text).encode(errors="replace")
            reduced = reduce(path, io.BytesIO(recorded))
            return tail._replace(text=reduced.decode(errors="replace"))

        return [await or_gap(read(path)) for path in paths]

    async def list_folder(
        self, path: str, timeout: float, limit: int = MAX_FOLDER_ENTRIES
    ) -> Listing:
        self._fail_as_recorded(path, timeout)
        prefix = path.rstrip("/") + "/"
        entries: dict[str, Entry] = {}
        for file_path, samples in self._files.items():
            if file_path.startswith(prefix):
                name, deeper, _ = file_path.removeprefix(prefix).partition("/")
                child = posixpath.join(path, name)
                entries[child] = Entry(child, samples[0].size, samples[0].mtime, bool(deeper))
        return Listing(list(entries.values()), is_whole=path not in self._recording.cut_folders)

    async def real_path(self, path: str, timeout: float) -> str:
        real = self._recording.links.get(path, path)
        return posixpath.normpath(posixpath.join("/", real))

    async def kind_of(self, path: str, timeout: float) -> PathKind | None:
        path = posixpath.normpath(path)
        if path in self._for_readers:
            return "file"
        return "folder" if any(each.startswith(path + "/") for each in self._for_readers) else None

    def _reach(self, offset: float) -> datetime:
        self._elapsed = max(self._elapsed, offset)
        return self._start + timedelta(seconds=offset)

    def _fail_as_recorded(self, path: str, timeout: float) -> None:
        if path not in self._file_errors:
            return
        error = self._file_errors[path]
        if error is None:
            raise FileHung(path, timeout)
        raise CouldNotLook(Gap(path, say("gap.failed", said=error)))
