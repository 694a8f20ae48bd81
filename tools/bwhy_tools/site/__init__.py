"""The one door to the outside: every command, file read and clock reading goes through a Site."""

import re
import shlex
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import IO, TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from bwhy_tools.base.errors import CouldNotLook, Gap
from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.files import Entry

if TYPE_CHECKING:
    from bwhy_tools.base.settings import Settings
    from bwhy_tools.site.api import Api

T = TypeVar("T")
STDIN = "-"
NO_HISTORY = Gap("history", say("gap.no_history"))
MAX_OUTPUT_BYTES = 128 * 2**20
TAIL_BYTES = 64 * 2**10
HEAD_BYTES = 8 * 2**10
MAX_FOLDER_ENTRIES = 20_000

Stderr = Literal["keep", "merge", "drop"]
Reduce = Callable[[str, IO[bytes]], bytes]
# Judges a file by its path, and by where that leads. None allows all.
MayRead = Callable[[str, str], bool] | None
PathKind = Literal["file", "folder", "link", "other"]


class Filter(NamedTuple):
    argv: Sequence[str]
    stderr: Stderr = "keep"


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    timeout: float
    max_bytes: int = MAX_OUTPUT_BYTES
    # Laid over the environment; None removes a variable.
    env: Mapping[str, str | None] = field(default_factory=dict)
    # Reduces stdout to what may be written into a recording.
    redact: Callable[[str], str] | None = None
    # Cleans up after a command that the time limit or Ctrl-C ended, given what it had printed.
    on_cut: Callable[[str], Awaitable[None]] | None = None
    stderr: Stderr = "keep"
    stdin: str | None = None
    filters: Sequence[Filter] = ()  # the later stages of a pipeline
    # True for a text tool, whose answer a replay can work out from the recorded files.
    reads_only_files: bool = False
    prints_a_log: bool = False  # so its output is in the logs' encoding, and not the locale's
    label: str | None = None  # stands in reports for arguments that are too long to read
    # A regular expression for the parts of the line that say what is asked. The rest, such as
    # columns and time limits, may change without a recording losing its answer.
    gist: str | None = None

    @property
    def source(self) -> str:
        if self.label:
            return self.label
        stages = [self.argv, *(stage.argv for stage in self.filters)]
        return " | ".join(map(shlex.join, stages))


@dataclass(frozen=True)
class Output:
    command: Command
    at: datetime
    exit: int | None  # None: it was ended at its time limit
    stdout: str
    stderr: str
    dropped_bytes: int = 0  # cut from the start of stdout
    head: str = ""  # the first of those
    recorded_argv: Sequence[str] | None = None

    def option(self, name: str) -> str:
        """Read an option of the command that printed this. A recording's may have other columns."""
        line = " ".join(self.recorded_argv or self.command.argv)
        values = re.findall(rf" {name}[ =](\S+)", line)
        return values[-1] if values else ""

    @property
    def source(self) -> str:
        return self.command.source

    @property
    def last_words(self) -> str:
        lines = (self.stderr.strip() or self.stdout.strip()).splitlines()
        return lines[-1] if lines else ""

    def failure(self) -> CouldNotLook:
        """Describe this result as the reason why a source gave no answer."""
        return CouldNotLook(Gap(self.source, self._why()))

    def _why(self) -> Text:
        if self.exit is None and self.stderr.strip():
            return say("gap.hung_saying", seconds=f"{self.command.timeout:g}", said=self.last_words)
        if self.exit is None:
            return say("gap.hung", seconds=f"{self.command.timeout:g}")
        if self.dropped_bytes:
            return say("gap.too_long", limit=self.command.max_bytes // 2**20)
        if not self.last_words:
            return say("gap.silent", status=self.exit)
        return say("gap.failed" if self.exit else "gap.not_understood", said=self.last_words)


class FileTail(NamedTuple):
    entry: Entry
    at: datetime
    text: str  # empty for a binary file
    opened: str | None = None  # where the file that was read really is. A replay does not know


# None: there is no such file.
Sifted = FileTail | Gap | None


def withheld(path: str) -> Gap:
    return Gap(path, say("gap.not_open"))


def not_regular(path: str) -> Gap:
    return Gap(path, say("gap.not_regular"))


def replaced(path: str) -> Gap:
    """The file that was opened is not the one that was judged a moment before."""
    return Gap(path, say("gap.replaced"))


class Listing(NamedTuple):
    entries: list[Entry]
    is_whole: bool = True  # False: the folder has more than the limit


def too_many_entries(folder: str) -> CouldNotLook:
    return CouldNotLook(Gap(folder, say("gap.too_many_entries", limit=MAX_FOLDER_ENTRIES)))


class FileHung(CouldNotLook):
    """A read did not return in time, as on a dead mount."""

    def __init__(self, path: str, timeout: float):
        super().__init__(Gap(path, say("gap.file_hung", seconds=f"{timeout:g}")))


class Site(Protocol):
    """Methods raise `CouldNotLook` when they cannot run or read what was asked."""

    @property
    def user(self) -> str: ...

    @property
    def host(self) -> str | None:
        """The name of the machine that bwhy runs on."""

    @property
    def env(self) -> Mapping[str, str]: ...

    @property
    def zone(self) -> tzinfo | None:
        """The zone of dates that name none. None is this machine's."""

    def now(self) -> datetime: ...

    def has_program(self, name: str) -> bool: ...

    def has_api(self) -> bool:
        """Tell whether a Kubernetes cluster is configured."""

    def api(self, settings: "Settings") -> "Api": ...

    async def sleep(self, seconds: float) -> None: ...

    async def run(self, command: Command) -> Output: ...

    async def recall(self, question: str, form: Any, read: Callable[[], Awaitable[T]]) -> T:
        """Get from `read` what the history says, whose type is `form`.

        A recording keeps it under `question`.
        """

    async def read_tail(self, path: str, timeout: float) -> FileTail | None:
        """Read the end of a file. None: there is no such file."""

    async def sift(self, path: str, timeout: float, reduce: Reduce) -> str | None:
        """Read a whole file through `reduce`. None: there is none, or it was not recorded."""

    async def sift_input(self, reduce: Reduce) -> str | None:
        """The same for this process's stdin, for as long as it takes. None: it is a terminal."""

    async def sift_each(
        self, paths: Sequence[str], timeout: float, reduce: Reduce, may_read: MayRead
    ) -> list[Sifted]:
        """Read many files through `reduce`, at less cost for each. Raises only `FileHung`."""

    async def list_folder(
        self, path: str, timeout: float, limit: int = MAX_FOLDER_ENTRIES
    ) -> Listing: ...

    async def real_path(self, path: str, timeout: float) -> str:
        """Make a path absolute, and resolve its links."""

    async def kind_of(self, path: str, timeout: float) -> PathKind | None:
        """A FIFO, a socket or a device is "other". None: there is no such path."""
