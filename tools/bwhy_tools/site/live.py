"""The machine that bwhy runs on."""

import locale
import logging
import math
import os
import pwd
import stat
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

import anyio

from bwhy_tools.base.concurrency import within
from bwhy_tools.base.errors import BwhyError, CouldNotLook, Gap
from bwhy_tools.base.regular_files import NotRegular, open_regular, real_path_of
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import one_line, say
from bwhy_tools.facts.files import Entry
from bwhy_tools.site import (
    MAX_FOLDER_ENTRIES,
    STDIN,
    TAIL_BYTES,
    Command,
    FileHung,
    FileTail,
    Listing,
    MayRead,
    Output,
    PathKind,
    Reduce,
    Sifted,
    replaced,
    search_path,
    withheld,
)
from bwhy_tools.site.api import Api
from bwhy_tools.site.process import run_process

T = TypeVar("T")
log = logging.getLogger(__name__)
_KINDS: dict[int, PathKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class LiveSite:
    zone = None

    def __init__(self, log_encoding: str | None = None):
        self._log_encoding = log_encoding or locale.getpreferredencoding(False)

    @cached_property
    def user(self) -> str:
        # The scheduler goes by the uid, so $USER counts only where the uid has no name.
        try:
            return pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            return os.environ.get("USER") or str(os.getuid())

    @property
    def host(self) -> str:
        return os.uname().nodename

    @property
    def env(self) -> Mapping[str, str]:
        return os.environ

    def now(self) -> datetime:
        return datetime.now().astimezone()

    def has_program(self, name: str) -> bool:
        return search_path.has_program(name)

    def has_api(self) -> bool:
        is_named = os.environ.get("KUBECONFIG") or os.environ.get("KUBERNETES_SERVICE_HOST")
        return bool(is_named) or os.access(Path.home() / ".kube" / "config", os.R_OK)

    def api(self, settings: Settings) -> Api:
        try:
            from bwhy_tools.site.live_api import LiveApi
        except ModuleNotFoundError as error:
            raise BwhyError(say("error.no_extra")) from error
        return LiveApi(settings)

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def run(self, command: Command) -> Output:
        start = time.monotonic()
        output = await run_process(command, self._log_encoding if command.prints_a_log else None)
        seconds = time.monotonic() - start
        log.debug("%s: exit %s after %.2f s", one_line(command.source), output.exit, seconds)
        return output

    async def recall(self, question: str, form: Any, read: Callable[[], Awaitable[T]]) -> T:
        return await read()

    async def read_tail(self, path: str, timeout: float) -> FileTail | None:
        return await in_time(self._read_tail, path, timeout)

    async def sift(self, path: str, timeout: float, reduce: Reduce) -> str | None:
        def read(path: str) -> str | None:
            with self._opened(path) as opened:
                reduced = reduce(path, opened[0]) if opened else None
            return None if reduced is None else reduced.decode(self._log_encoding, errors="replace")

        return await in_time(read, path, timeout)

    async def sift_input(self, reduce: Reduce) -> str | None:
        def read(name: str) -> str:
            # Not sys.stdin, whose lock a thread that is left behind would hold as Python ends.
            with open(0, "rb", closefd=False) as file:
                return reduce(name, file).decode(self._log_encoding, errors="replace")

        return None if os.isatty(0) else await in_time(read, STDIN, math.inf)

    async def sift_each(
        self, paths: Sequence[str], timeout: float, reduce: Reduce, may_read: MayRead
    ) -> list[Sifted]:
        def read(path: str) -> Sifted:
            try:
                judged = os.path.realpath(path) if may_read else path
                if may_read and not may_read(path, judged):
                    return withheld(path)
                with self._opened(path) as opened:
                    if opened is None:
                        return None
                    if may_read and real_path_of(opened[0], path) != judged:
                        return replaced(path)
                    text = reduce(path, opened[0]).decode(self._log_encoding, errors="replace")
                    return FileTail(_entry(path, opened[1]), now, text)
            except CouldNotLook as error:
                return error.gap
            except (OSError, ValueError) as error:
                return _as_gap(path, error)

        now = self.now()
        return await in_time(lambda _: list(map(read, paths)), paths[0], timeout)

    async def list_folder(
        self, path: str, timeout: float, limit: int = MAX_FOLDER_ENTRIES
    ) -> Listing:
        return await in_time(partial(self._list_folder, limit), path, timeout)

    async def real_path(self, path: str, timeout: float) -> str:
        return await in_time(os.path.realpath, path, timeout)

    async def kind_of(self, path: str, timeout: float) -> PathKind | None:
        return await in_time(_kind_of, path, timeout)

    def may_see(self, status: os.stat_result) -> bool:
        """The system has already decided for our own account. A shared server asks more."""
        return True

    def check_opened(self, path: str, status: os.stat_result) -> None:
        """Raises `CouldNotLook` for a file that was opened, and may still not be read."""

    def _list_folder(self, limit: int, path: str) -> Listing:
        entries = []
        with os.scandir(path) as found:
            for item in islice(found, limit):
                try:
                    # A link may lead to a dead mount, where following it would hang the listing.
                    status = item.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if self.may_see(status):
                    entries.append(_entry(item.path, status))
            return Listing(entries, is_whole=next(found, None) is None)

    @contextmanager
    def _opened(self, path: str) -> Iterator[tuple[IO[bytes], os.stat_result] | None]:
        """None: there is no such regular file."""
        try:
            file = open_regular(path)
        except (FileNotFoundError, NotADirectoryError):
            yield None
            return
        except NotRegular as error:
            self.check_opened(path, error.status)
            yield None
            return
        with file:
            status = os.fstat(file.fileno())
            self.check_opened(path, status)
            yield file, status

    def _read_tail(self, path: str) -> FileTail | None:
        with self._opened(path) as opened:
            if opened is None:
                return None
            file, status = opened
            content = os.pread(file.fileno(), TAIL_BYTES, max(0, status.st_size - TAIL_BYTES))
            real = real_path_of(file, path)
        text = _as_text(content, self._log_encoding)
        return FileTail(_entry(path, status), self.now(), text, real)


async def in_time(read: Callable[[str], T], path: str, timeout: float) -> T:
    """Read in a thread that is left behind if it hangs, as it does on a dead mount."""
    try:
        return await within(timeout, read, path)
    except TimeoutError as error:
        raise FileHung(path, timeout) from error
    except (OSError, ValueError) as error:
        raise CouldNotLook(_as_gap(path, error)) from error


def _as_gap(path: str, error: OSError | ValueError) -> Gap:
    return Gap(path, say("gap.failed", said=getattr(error, "strerror", None) or error))


def _as_text(content: bytes, encoding: str) -> str:
    # A log on NFS can hold a run of NULs, so only the last bytes decide what is binary.
    if b"\0" in content.rstrip(b"\0")[-256:]:
        return ""
    return content.replace(b"\0", b"").decode(encoding, errors="replace")


def _kind_of(path: str) -> PathKind | None:
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    return _KINDS.get(stat.S_IFMT(mode), "other")


def _entry(path: str, status: os.stat_result) -> Entry:
    modified, mode = datetime.fromtimestamp(status.st_mtime).astimezone(), status.st_mode
    return Entry(path, status.st_size, modified, stat.S_ISDIR(mode), stat.S_ISLNK(mode))
