"""Listing and reading thousands of files, a few at a time. A dead mount is waited for once."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence

from bwhy_tools.base.concurrency import in_turns
from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.masking import PRIVATE_KEY
from bwhy_tools.base.wording import say
from bwhy_tools.facts.files import Entry
from bwhy_tools.logs.find import LOG_NAME
from bwhy_tools.site import FileHung, FileTail, MayRead, Reduce, Sifted, withheld
from bwhy_tools.sources.cache import Sources

MAX_ENTRIES = 200_000
AT_ONCE = 4
BATCH_FILES = 50
BATCH_BYTES = 16 * 2**20
# Only to tell a log by its name. Its content tells how it is packed.
_PACKED = re.compile(r"(?:\.tar)?\.(?:gz|gzip|bz2?|xz|zstd?|lz[4o]?|lzma|z|zip|7z|br|tgz)$", re.I)

# Takes each file of a batch with what was read of it.
Use = Callable[[list[tuple[str, Sifted]]], Awaitable[None]]


def unpacked_name(path: str) -> str:
    return _PACKED.sub("", posixpath.basename(path))


def is_named_like_a_log(path: str) -> bool:
    return bool(LOG_NAME.search(unpacked_name(path)))


class Files:
    def __init__(self, sources: Sources, may_read: MayRead):
        self._site = sources.site
        self._settings = sources.settings
        self.may_read = may_read
        self._listings: dict[str, list[Entry] | Gap] = {}
        self._dead: dict[str, Gap] = {}
        self.sizes: dict[str, int] = {}

    async def is_folder(self, path: str) -> bool:
        return await self._site.kind_of(path, self._settings.file_timeout) == "folder"

    async def listings(self, folders: Iterable[str]) -> dict[str, list[Entry] | Gap]:
        wanted = list(dict.fromkeys(folders))
        await in_turns(self._list, [each for each in wanted if each not in self._listings], AT_ONCE)
        return {folder: self._listings[folder] for folder in wanted}

    async def _list(self, folder: str) -> None:
        if gap := self._why_dead(folder):
            self._listings[folder] = gap
            return
        try:
            timeout = self._settings.file_timeout
            entries, is_whole = await self._site.list_folder(folder, 4 * timeout, MAX_ENTRIES)
        except CouldNotLook as error:
            self._listings[folder] = self._noted(folder, error)
            return
        self.sizes |= {entry.path: entry.size for entry in entries}
        too_many = Gap(folder, say("gap.too_many_entries", limit=MAX_ENTRIES))
        self._listings[folder] = entries if is_whole else too_many

    async def read(self, paths: Sequence[str], reduce: Reduce, use: Use) -> None:
        async def read_batch(batch: list[str]) -> None:
            await use(list(zip(batch, await self._sifted(batch, reduce), strict=True)))

        await in_turns(read_batch, list(self._batches(paths)), AT_ONCE)

    async def read_one(self, path: str, reduce: Reduce) -> Sifted:
        return (await self._sifted([path], reduce))[0]

    async def _sifted(self, batch: list[str], reduce: Reduce) -> list[Sifted]:
        gap = self._why_dead(batch[0])
        try:
            if gap is None:
                timeout = self._settings.scan_timeout
                answers = await self._site.sift_each(batch, timeout, reduce, self.may_read)
                return list(map(self._unless_secret, answers))
        except FileHung as error:
            # One large file may simply take too long.
            gap = self._noted(batch[0], error) if batch[1:] else error.gap
        return [Gap(path, gap.why) for path in batch]

    def _unless_secret(self, answer: Sifted) -> Sifted:
        is_secret = self.may_read and isinstance(answer, FileTail) and PRIVATE_KEY in answer.text
        return withheld(answer.entry.path) if is_secret and isinstance(answer, FileTail) else answer

    def _batches(self, paths: Sequence[str]) -> Iterator[list[str]]:
        batch: list[str] = []
        held = 0
        for path in paths:
            size = self.sizes.get(path, 0)
            is_full = len(batch) == BATCH_FILES or held + size > BATCH_BYTES
            if batch and (is_full or _mount_of(path) != _mount_of(batch[0])):
                yield batch
                batch, held = [], 0
            batch.append(path)
            held += size
        if batch:
            yield batch

    def _noted(self, path: str, error: CouldNotLook) -> Gap:
        if isinstance(error, FileHung):
            self._dead[_mount_of(path)] = error.gap
        return error.gap

    def _why_dead(self, path: str) -> Gap | None:
        gap = self._dead.get(_mount_of(path))
        return gap and Gap(path, gap.why)


def _mount_of(path: str) -> str:
    """Mounts are not known from here. Two levels, as in /proj/orion, usually name one."""
    return "/".join(path.split("/", 3)[:3]) if posixpath.isabs(path) else "."
