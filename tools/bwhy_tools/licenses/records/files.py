"""Finding a server's logs among their rotated copies, and reading each from where it was left."""

import hashlib
import heapq
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from fnmatch import fnmatchcase
from operator import itemgetter
from pathlib import Path
from typing import IO, Annotated

from pydantic import Field

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.regular_files import open_regular, unpacked
from bwhy_tools.base.wording import Text, printable, say
from bwhy_tools.facts.license_use import DAY, wall
from bwhy_tools.licenses.records import flexnet_log, rlm_log
from bwhy_tools.licenses.records.events import CLOSED, Event
from bwhy_tools.licenses.records.flexnet_log import FlexNetLog
from bwhy_tools.licenses.records.rlm_log import RlmDebugLog, RlmReportLog

CHUNK_BYTES = 2**17
HEAD_BYTES = 4096
MAX_FILES = 500
# What rotation adds to a name: a date anywhere, or a number or a word after the extension.
_DATE_IN_NAME = re.compile(r"[._-](?:\d{4}[._-]?\d\d[._-]?\d\d)(?:[._:T-]?\d\d){0,3}")
_ROTATED = re.compile(r"(?:\.(?:\d{1,4}|old|bak|prev))?(?:\.(?:gz|bz2|xz|zst))?$")

Reader = FlexNetLog | RlmDebugLog | RlmReportLog


@dataclass
class Bookmark:
    """Knows its file by the first bytes, which stay when the file is renamed or compressed."""

    reader: Annotated[Reader, Field(discriminator="form")]
    head: str = ""
    offset: int = 0
    status: tuple[int, int] = (0, 0)  # the size and the time of the file when it was last read


def _unrotated(path: Path) -> str:
    return str(path.with_name(_ROTATED.sub("", _DATE_IN_NAME.sub("", path.name), count=1)))


def with_rotated(named: Sequence[Path], since: float = 0) -> tuple[list[Path], list[Gap]]:
    """List the files that the settings mean, the newest first. A name may hold `*`.

    Of those that were last written before `since`, only the ones that are named in full are kept.
    """
    found: dict[Path, float] = {}
    gaps = []
    for path in named:
        try:
            own = [
                each
                for each in path.parent.iterdir()
                if fnmatchcase(each.name, path.name) or _unrotated(each) == str(path)
            ]
            found |= {each: each.stat().st_mtime for each in own or [path]}
        except OSError as error:
            # A folder may let us read a file and not list it.
            if os.access(path, os.R_OK):
                found[path] = path.stat().st_mtime
            else:
                gaps.append(Gap(str(path), say("gap.failed", said=error.strerror)))
    kept = (each for each in found if found[each] >= since or each in named)
    return sorted(kept, key=found.__getitem__, reverse=True), gaps


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], os.stat_result]]:
    try:
        with open_regular(path) as file:
            status, start = os.fstat(file.fileno()), file.read(256)
            file.seek(0)
            yield unpacked(file, start), status
    except CouldNotLook:
        raise
    except Exception as error:
        # Each compression library has errors of its own for a file that is cut off or damaged.
        why = getattr(error, "strerror", None) or error
        raise CouldNotLook(Gap(str(path), say("gap.failed", said=why))) from error


def _mark(head: bytes) -> str:
    return hashlib.sha256(head).hexdigest()[:16]


@dataclass
class LogFiles:
    """One reading of some logs. Its other fields are whole once the events have been read."""

    encoding: str
    now: datetime
    earlier: Sequence[Bookmark] = ()
    # The files will not grow, so a last line with no end counts, and one may continue another.
    are_final: bool = False
    zone: tzinfo | None = None  # of the servers' clocks, if not this machine's
    bookmarks: list[Bookmark] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    notes: list[Text] = field(default_factory=list)
    _heads: set[bytes] = field(default_factory=set)

    @property
    def _last_day(self) -> int:
        """The server's zone may be ahead. A final log may be a copy from a site with any clock."""
        return wall(self.now) // DAY + (366 if self.are_final else 1)

    def events(self, paths: Sequence[Path]) -> Iterable[Event]:
        """Merge the logs by time. The oldest file should come last."""
        if len(paths) > MAX_FILES:
            self.gaps.append(Gap(str(paths[MAX_FILES]), say("use.too_many_logs", limit=MAX_FILES)))
        streams = [self.read(path) for path in reversed(paths[:MAX_FILES])]
        return streams[0] if len(streams) == 1 else heapq.merge(*streams, key=itemgetter(0))

    def read(
        self, path: Path, last_bytes: int | None = None, only_with: re.Pattern[str] | None = None
    ) -> Iterator[Event]:
        """A file in whose `last_bytes` nothing matches `only_with` gives no events."""
        try:
            with _opened(path) as (file, status):
                start = max(0, status.st_size - last_bytes) if last_bytes else 0
                events = self._read(path, file, status, start)
                if only_with is None or any(
                    only_with.search(x) for x, _ in self._chunks(file, start)
                ):
                    yield from events
                else:
                    # What is no log at all must not pass for one with nothing to tell.
                    next(events, None)
        except CouldNotLook as error:
            self.gaps.append(error.gap)

    def _read(
        self, path: Path, file: IO[bytes], status: os.stat_result, start: int
    ) -> Iterator[Event]:
        file.seek(0)
        head, seen = file.read(HEAD_BYTES), (status.st_size, status.st_mtime_ns)
        # An empty file says nothing, and a copy would count twice.
        if not head.strip() or (head in self._heads and head[0]):
            return
        self._heads.add(head)
        known = (each for each in self.earlier if each.head == _mark(head[: each.offset]))
        bookmark = deepcopy(max(known, key=lambda each: each.offset, default=None))
        if bookmark is None:
            bookmark = Bookmark(self._reader(path, file, start, status), offset=start)
        reader, misread = bookmark.reader, bookmark.reader.not_understood
        reader.last_day = self._last_day
        self.bookmarks.append(bookmark)
        for chunk, offset in self._chunks(file, bookmark.offset) if bookmark.status != seen else ():
            yield from reader.events(chunk)
            bookmark.offset, bookmark.head = offset, _mark(head[:offset])
        bookmark.status = seen
        if count := reader.not_understood - misread:
            self.gaps.append(Gap(str(path), say("use.lines_not_understood", count=count)))
        if self.are_final:
            yield reader.now, CLOSED, "", "", 0, reader.name, "", None

    def _reader(self, path: Path, file: IO[bytes], start: int, status: os.stat_result) -> Reader:
        forms: list[tuple[re.Pattern[str], type[Reader]]] = [
            (flexnet_log.LINE, FlexNetLog),
            (rlm_log.REPORT_LINE, RlmReportLog),
            (rlm_log.DEBUG_LINE, RlmDebugLog),
        ]
        text = next((text for text, _ in self._chunks(file, start) if text.strip()), "")
        form = next((form for pattern, form in forms if pattern.search(text)), None)
        if form is None:
            raise CouldNotLook(Gap(str(path), say("use.not_a_log")))
        reader = form(_unrotated(path), self._last_day)
        modified = wall(datetime.fromtimestamp(status.st_mtime).astimezone(self.zone))
        if not reader.find_start((text for text, _ in self._chunks(file, start)), modified):
            key = "use.no_dates" if form is FlexNetLog else "use.no_years"
            self.notes.append(say(key, path=path))
        return reader

    def _chunks(self, file: IO[bytes], offset: int) -> Iterator[tuple[str, int]]:
        """Yield whole lines, and the offset after them."""
        file.seek(offset)
        rest = b""
        while data := file.read(CHUNK_BYTES):
            offset, data = offset + len(data), rest + data
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            # RLM gives a denial's reason on the next line.
            last = data.rfind(b"\n", 0, max(0, end - 2)) + 1
            if len(data) >= CHUNK_BYTES and last and b"DENIED: (" in data[last:end]:
                end = last
            rest = data[end:][-CHUNK_BYTES:]
            yield self._text(data[:end]), offset - len(rest)
        if rest and self.are_final:
            yield self._text(rest), offset

    def _text(self, data: bytes) -> str:
        # A log that was truncated under its writer begins with NULs.
        text = data.replace(b"\0", b"").decode(self.encoding, errors="replace")
        return printable(text).replace("\xa0", " ")
