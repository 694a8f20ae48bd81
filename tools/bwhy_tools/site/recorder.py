"""A site that notes down everything that another site answers."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from pydantic import TypeAdapter

from bwhy_tools.base.errors import CouldNotLook
from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Wording
from bwhy_tools.facts.files import Entry
from bwhy_tools.site import (
    MAX_FOLDER_ENTRIES,
    Command,
    FileHung,
    FileTail,
    Listing,
    MayRead,
    Output,
    PathKind,
    Reduce,
    Sifted,
    Site,
)
from bwhy_tools.site.recorder_api import RecorderApi
from bwhy_tools.site.recording import RecordedCommand, RecordedFile, RecordedFileError

T = TypeVar("T")
MAX_UNREAD_FILES = 50


class RecorderSite:
    def __init__(self, site: Site):
        self._site = site
        self.user = site.user
        self.host = site.host
        self.env = site.env
        self.zone = site.zone
        self.started = site.now()
        self.commands: list[RecordedCommand] = []
        self.file_errors: list[RecordedFileError] = []
        self.history: dict[str, Any] = {}
        self.digests: dict[str, str] = {}
        self.links: dict[str, str] = {}
        self.cut_folders: set[str] = set()
        self.used_api: RecorderApi | None = None
        self._read: list[RecordedFile] = []
        self._listed: dict[str, RecordedFile] = {}

    def now(self) -> datetime:
        return self._site.now()

    def has_program(self, name: str) -> bool:
        return self._site.has_program(name)

    def has_api(self) -> bool:
        return self._site.has_api()

    def api(self, settings: Settings) -> RecorderApi:
        self.used_api = self.used_api or RecorderApi(self._site.api(settings))
        return self.used_api

    async def sleep(self, seconds: float) -> None:
        await self._site.sleep(seconds)

    async def run(self, command: Command) -> Output:
        result = await self._site.run(command)
        self.commands.append(
            RecordedCommand(
                t=self._offset(result.at),
                argv=list(command.argv),
                exit=result.exit,
                stdout=command.redact(result.stdout) if command.redact else result.stdout,
                stderr=result.stderr,
                dropped_bytes=result.dropped_bytes,
            )
        )
        return result

    async def recall(self, question: str, form: Any, read: Callable[[], Awaitable[T]]) -> T:
        answer = await self._site.recall(question, form, read)
        self.history[question] = TypeAdapter(form).dump_python(answer, mode="json")
        return answer

    async def read_tail(self, path: str, timeout: float) -> FileTail | None:
        with self._noting_errors(path):
            tail = await self._site.read_tail(path, timeout)
        if tail:
            self._read.append(self._recorded(tail.entry, tail.at, mask_secrets(tail.text)))
        return tail

    async def sift(self, path: str, timeout: float, reduce: Reduce) -> str | None:
        text = await self._site.sift(path, timeout, reduce)
        if text is not None:
            self.digests[path] = mask_secrets(text)
        return text

    async def sift_input(self, reduce: Reduce) -> str | None:
        return await self._site.sift_input(reduce)

    async def sift_each(
        self, paths: Sequence[str], timeout: float, reduce: Reduce, may_read: MayRead
    ) -> list[Sifted]:
        answers = await self._site.sift_each(paths, timeout, reduce, may_read)
        for each in answers:
            if isinstance(each, FileTail):
                self._read.append(self._recorded(each.entry, each.at, mask_secrets(each.text)))
            elif each:
                self.file_errors.append(
                    RecordedFileError(path=each.source, error=Wording()(each.why))
                )
        return answers

    async def list_folder(
        self, path: str, timeout: float, limit: int = MAX_FOLDER_ENTRIES
    ) -> Listing:
        with self._noting_errors(path):
            listing = await self._site.list_folder(path, timeout, limit)
        if not listing.is_whole:
            self.cut_folders.add(path)
        for entry in listing.entries:
            if not entry.is_folder:
                self._listed.setdefault(entry.path, self._recorded(entry, self.now(), ""))
        return listing

    async def real_path(self, path: str, timeout: float) -> str:
        with self._noting_errors(path):
            real = await self._site.real_path(path, timeout)
        if real != path:
            self.links[path] = real
        return real

    async def kind_of(self, path: str, timeout: float) -> PathKind | None:
        return await self._site.kind_of(path, timeout)

    def files(self) -> list[RecordedFile]:
        """List every read, and the newest files that were only seen in a listing."""
        read_paths = {file.path for file in self._read}
        unread = [file for path, file in self._listed.items() if path not in read_paths]
        unread.sort(key=lambda file: file.mtime, reverse=True)
        return self._read + unread[:MAX_UNREAD_FILES]

    def _offset(self, moment: datetime) -> float:
        return round((moment - self.started).total_seconds(), 3)

    def _recorded(self, entry: Entry, at: datetime, tail: str) -> RecordedFile:
        return RecordedFile(
            t=self._offset(at), path=entry.path, size=entry.size, mtime=entry.modified, tail=tail
        )

    @contextmanager
    def _noting_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except CouldNotLook as error:
            said = None if isinstance(error, FileHung) else str(error.gap.why.values.get("said"))
            self.file_errors.append(RecordedFileError(path=path, error=said))
            raise
