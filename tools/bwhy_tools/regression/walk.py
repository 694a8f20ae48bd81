"""Finding every log below the folders that a person names, and accounting for all else there."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from bwhy_tools.base.concurrency import in_turns
from bwhy_tools.base.errors import BwhyError, CouldNotLook, Gap, UsageError
from bwhy_tools.base.wording import Text, one_line, say
from bwhy_tools.facts.files import Entry
from bwhy_tools.facts.job_sets import in_order
from bwhy_tools.regression.files import (
    AT_ONCE,
    MAX_ENTRIES,
    Files,
    is_named_like_a_log,
    unpacked_name,
)
from bwhy_tools.regression.runs import Run
from bwhy_tools.site import FileHung, withheld
from bwhy_tools.sources.cache import Sources
from bwhy_tools.sources.read_rule import is_within

MAX_DEPTH = 12
# Of more paths than this, those that are named like logs are not looked up beforehand.
FEW_PATHS = 50
_RUN_LOG = re.compile(r"\.(?:log|out)$", re.I)
# Snapshots, version control and the like, which hold copies.
_OF_COPIES = re.compile(
    r"\.(?:snapshots?|snap|zfs|ckpt|git|hg|svn|repo|ipynb_checkpoints|venv|cache|trash.*)", re.I
)

# Each has its sentence in data/texts.
Reason = Literal["again", "copies", "no_log", "no_verdict"]
LeftOut = dict[Reason, list[str]]


class Walked(NamedTuple):
    runs: list[Run]
    # The ids of those with another name, such as sim.err, that lie beside a *.log or *.out.
    side_logs: set[str]
    left_out: LeftOut


class _Place(NamedTuple):
    path: str
    real: str  # with its links resolved
    depth: int


class Walk:
    """Whatever may be a log and cannot be reached is a run that cannot be read."""

    def __init__(self, sources: Sources, files: Files):
        self._site = sources.site
        self._timeout = sources.settings.file_timeout
        self._files = files
        self._tops: list[str] = []
        self._folders: list[_Place] = []
        self._links: list[_Place] = []
        self._seen: set[str] = set()
        self._logs: list[str] = []
        self._unread: list[Gap] = []
        self._left_out: LeftOut = defaultdict(list)
        self._hung: Gap | None = None

    async def below(self, paths: Sequence[str]) -> Walked:
        """Raises `BwhyError`."""
        for path in dict.fromkeys(map(posixpath.normpath, paths)):
            # A shell may have named thousands of logs, and their reading will tell what they are.
            if len(paths) > FEW_PATHS and _is_a_run_log(path):
                self._logs.append(path)
            else:
                await self._add_named(path)
        # Links come last, so that a log is known by its own path where it has one.
        while self._folders or self._links:
            await (self._list_folders() if self._folders else self._follow_links())
            if len(self._logs) + len(self._folders) + len(self._links) > MAX_ENTRIES:
                raise UsageError(say("triage.too_many_logs", limit=MAX_ENTRIES))
        runs = [Run(gap.source, gaps=[gap]) for gap in self._unread]
        runs += [Run(path, named=[path]) for path in dict.fromkeys(self._logs)]
        if not runs:
            raise BwhyError(say("triage.no_logs", paths=list(paths)))
        runs.sort(key=lambda run: in_order(run.id))
        return Walked(runs, self._side_logs() - set(paths), self._left_out)

    async def _add_named(self, path: str) -> None:
        real = await self._site.real_path(path, self._timeout)
        kind = await self._site.kind_of(real, self._timeout)
        if kind is None:
            raise UsageError(say("triage.neither", typed=path))
        if kind == "folder":
            self._tops.append(real)
            self._add_folder(_Place(path, real, 0))
        elif self._is_new(_Place(path, real, 0)):
            self._logs.append(path)

    async def _list_folders(self) -> None:
        folders, self._folders = self._folders, []
        listings = await self._files.listings(folder.path for folder in folders)
        for folder in folders:
            entries = listings[folder.path]
            if isinstance(entries, Gap):
                self._unread.append(Gap(folder.path, entries.why))
                continue
            for entry in sorted(entries):
                self._add_entry(entry, folder)

    def _add_entry(self, entry: Entry, folder: _Place) -> None:
        name = posixpath.basename(entry.path)
        real = posixpath.join(folder.real, name)
        place = _Place(posixpath.normpath(entry.path), real, folder.depth + 1)
        if (entry.is_folder or entry.is_link) and _OF_COPIES.fullmatch(name):
            self._left_out["copies"].append(place.path)
        elif entry.is_link:
            self._links.append(place)
        elif entry.is_folder:
            self._add_folder(place)
        else:
            self._add_file(place)

    def _add_folder(self, place: _Place) -> None:
        if not self._is_new(place):
            return
        if place.depth < MAX_DEPTH:
            self._folders.append(place)
        else:
            self._unread.append(Gap(place.path, say("triage.too_deep")))

    def _add_file(self, place: _Place) -> None:
        if not is_named_like_a_log(place.path):
            self._left_out["no_log"].append(place.path)
        elif self._is_new(place):
            self._logs.append(place.path)

    def _is_new(self, place: _Place) -> bool:
        if place.real in self._seen:
            self._left_out["again"].append(place.path)
            return False
        self._seen.add(place.real)
        return True

    async def _follow_links(self) -> None:
        links, self._links = self._links, []
        targets: dict[_Place, tuple[str, bool] | Gap] = {}

        async def resolve(link: _Place) -> None:
            targets[link] = await self._target_of(link.path)

        await in_turns(resolve, links, AT_ONCE)
        for link in links:
            target = targets[link]
            if isinstance(target, Gap):
                self._unread.append(target)
                continue
            real, is_folder = target
            may_read = self._files.may_read
            if not is_folder:
                self._add_file(link._replace(real=real))
            elif any(is_within(top, real) for top in self._tops):
                # It leads back up, to the named folder and all its neighbours.
                self._left_out["again"].append(link.path)
            elif may_read and not may_read(link.path, real):
                self._unread.append(withheld(link.path))
            else:
                self._add_folder(link._replace(real=real))

    async def _target_of(self, link: str) -> tuple[str, bool] | Gap:
        """Say where a link leads, and whether that is a folder. A dead mount is waited for once."""
        if self._hung:
            return Gap(link, say("triage.link_not_tried", other=self._hung.source))
        try:
            real = await self._site.real_path(link, self._timeout)
            kind = await self._site.kind_of(real, self._timeout)
        except CouldNotLook as error:
            gap = Gap(link, error.gap.why)
            self._hung = gap if isinstance(error, FileHung) else self._hung
            return gap
        return (real, kind == "folder") if kind else Gap(link, say("triage.broken_link"))

    def _side_logs(self) -> set[str]:
        main = set(filter(_is_a_run_log, self._logs))
        folders = set(map(posixpath.dirname, main))
        return {path for path in set(self._logs) - main if posixpath.dirname(path) in folders}


def _is_a_run_log(path: str) -> bool:
    return bool(_RUN_LOG.search(unpacked_name(path)))


def notes_on(left_out: LeftOut) -> list[Text]:
    return [
        say(f"triage.left_out-{reason}", count=len(paths), path=one_line(min(paths), 100))
        for reason, paths in left_out.items()
        if paths
    ]
