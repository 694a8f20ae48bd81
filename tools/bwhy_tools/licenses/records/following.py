"""Reading a site's license logs into days, from where the last reading ended."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.settings import Settings
from bwhy_tools.facts.license_use import Day
from bwhy_tools.licenses.records.events import with_earlier_seats
from bwhy_tools.licenses.records.files import Bookmark, LogFiles, with_rotated
from bwhy_tools.licenses.records.ledger import Ledger
from bwhy_tools.site.live import in_time

# The bookmarks of files that were not seen, which may only be out of reach for now.
MAX_SPARE_BOOKMARKS = 100


@dataclass
class Progress:
    """What `bwhy watch` stores between two rounds."""

    logs: list[str]
    ledger: Ledger = field(default_factory=Ledger)
    bookmarks: list[Bookmark] = field(default_factory=list)


class Reading:
    def __init__(
        self, progress: Progress, settings: Settings, now: datetime, are_final: bool = False
    ):
        """Final logs are named one by one. Others bring their rotated copies with them."""
        self.progress, encoding = progress, settings.log_encoding or "utf-8"
        self.files = LogFiles(encoding, now, progress.bookmarks, are_final, settings.license_zone)

    def days(self, issued: Mapping[str, int]) -> Iterator[list[Day]]:
        progress, files = self.progress, self.files
        paths: Sequence[Path] = list(map(Path, progress.logs))
        if not files.are_final:
            paths, files.gaps = with_rotated(paths)
        events, progress.ledger.issued = files.events(paths), issued
        yield from progress.ledger.read(
            events if progress.bookmarks else with_earlier_seats(events)
        )
        heads = {each.head for each in files.bookmarks}
        spare = [each for each in progress.bookmarks if each.head not in heads and files.gaps]
        progress.bookmarks = [*files.bookmarks, *spare[:MAX_SPARE_BOOKMARKS]]

    async def next_of(self, batches: Iterator[list[Day]], timeout: float) -> list[Day] | None:
        """A log may take any time while it moves, and a dead mount may not. Raises `FileHung`."""
        return await in_time(lambda _: next(batches, None), self.progress.logs[0], timeout)

    @property
    def gaps(self) -> list[Gap]:
        return self.files.gaps
