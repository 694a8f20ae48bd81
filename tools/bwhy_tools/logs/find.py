"""Finding the files that a job writes its messages to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import timedelta

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import CouldNotLook, Gap, Refused
from bwhy_tools.base.wording import say
from bwhy_tools.facts.files import Entry, Log
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.logs.owners import bears_id
from bwhy_tools.site import FileHung, FileTail, Site, too_many_entries

MAX_NAMED_LOGS = 6
MAX_NEARBY_LOGS = 6
# The file server's clock and the scheduler's are not quite the same.
CLOCK_SLACK = timedelta(seconds=5)

LOG_NAME = re.compile(
    r"\.(?:log|out|err|lis|msg|stdout|stderr|transcript|[oe]\d++)(?:[._-]?\d++|\.txt)*$"
    r"|(?:^|[._-])(?:log|transcript|stdout|stderr|output|console)\d*(?:\.txt)?$",
    re.I,
)
_LOG_FOLDERS = ("log", "logs")
_WORD = re.compile(
    r"""(?:((?<!<)>>?|\btee(?: -a)? )\s*+)?(?:"([^"]+)"|'([^']+)'|([^\s;|&<>()=+"']+))"""
)

Reader = Callable[[str], Awaitable[FileTail | None]]


@dataclass
class FoundLogs:
    logs: list[Log] = field(default_factory=list)
    files: list[Entry] = field(default_factory=list)  # all that changed since the job started
    gaps: list[Gap] = field(default_factory=list)
    hung_paths: list[str] = field(default_factory=list)


class LogFinder:
    def __init__(self, site: Site, job: Job, timeout: float, read: Reader):
        """`read` applies the rule for what may be read."""
        self._site = site
        self._read_allowed = read
        self._job = job._replace(cwd=job.working_folder)
        self._timeout = timeout
        self._found = FoundLogs()

    async def find(self, nearby_too: bool = True) -> FoundLogs:
        """Logs that nothing names are found by listing the job's folder."""
        job = self._job
        outputs = [path for path in (job.output_file, job.error_file) if path]
        named = {path: _is_own_output(path, job) for path in outputs}
        in_command = _named_in_command(job, job.cwd)[:MAX_NAMED_LOGS]
        named |= dict.fromkeys(in_command, True)
        reads = [self._read(path, certain) for path, certain in named.items()]
        await gather([self._read_nearby(list(named)), *reads] if nearby_too else reads)
        accounted_for = {log.source for log in self._found.logs}
        accounted_for |= {gap.source for gap in self._found.gaps}
        if in_command and accounted_for.isdisjoint(in_command):
            self._found.gaps.append(Gap(in_command[0], say("gap.log_missing")))
        self._found.logs.sort(key=lambda log: (not log.certain, log.source))
        return self._found

    async def _read_nearby(self, named: list[str]) -> None:
        if self._job.cwd is None:
            return
        entries = await self._list(self._job.cwd)
        for entry in list(entries):
            if entry.is_folder and posixpath.basename(entry.path).lower() in _LOG_FOLDERS:
                entries += await self._list(entry.path)
        files = [
            entry for entry in entries if not entry.is_folder and is_of_this_run(entry, self._job)
        ]
        self._found.files = files
        logs = [entry for entry in files if LOG_NAME.search(posixpath.basename(entry.path))]
        nearby = [
            entry
            for entry in _not_of_other_jobs(logs, self._job)
            if entry.path not in named and entry.path not in self._job.known_outputs
        ]
        nearby.sort(key=lambda each: (bears_id(each.path, self._job), each.modified), reverse=True)
        await gather(self._read(entry.path, False) for entry in nearby[:MAX_NEARBY_LOGS])

    async def _list(self, folder: str) -> list[Entry]:
        try:
            entries, is_whole = await self._site.list_folder(folder, self._timeout)
        except CouldNotLook as error:
            self._note(error)
            return []
        if not is_whole:
            self._note(too_many_entries(folder))
        return entries

    async def _read(self, path: str, certain: bool) -> None:
        try:
            tail = await self._read_allowed(path)
        except Refused as refusal:
            self._found.gaps.append(Gap(path, say("gap.withheld", why=refusal.text)))
            return
        except CouldNotLook as error:
            self._note(error)
            return
        if tail and is_of_this_run(tail.entry, self._job):
            self._found.logs.append(self._log(tail, certain))

    def _log(self, tail: FileTail, certain: bool) -> Log:
        path = tail.entry.path
        name = path.removeprefix(f"{self._job.cwd}/")
        return Log(name, path, tail.text, tail.entry.size, tail.at, tail.entry.modified, certain)

    def _note(self, error: CouldNotLook) -> None:
        self._found.gaps.append(error.gap)
        if isinstance(error, FileHung):
            self._found.hung_paths.append(error.gap.source)


def is_of_this_run(entry: Entry, job: Job) -> bool:
    """A file last written before the job started holds an earlier run's messages."""
    started, ended = job.started_at, job.ended_at
    if started is None or entry.modified < started - CLOCK_SLACK:
        return False
    # A file that jobs only append to still holds this one's output after a later run.
    is_output = entry.path in (job.output_file, job.error_file)
    is_appended = is_output and job.output_is_own is None
    return is_appended or ended is None or entry.modified <= ended + 12 * CLOCK_SLACK


def is_unplaced(log: Log, job: Job) -> bool:
    """Tell whether nothing but its folder ties a log to the job."""
    if log.certain or log.source in (job.output_file, job.error_file):
        return False
    numbers = re.findall(r"\d+", posixpath.basename(log.source))
    return not bears_id(log.source, job) and set(job.id_numbers[1:]).isdisjoint(numbers)


def named_logs(job: Job) -> list[str]:
    """List the output files, and the logs that the command names."""
    in_command = _named_in_command(job, job.working_folder)[:MAX_NAMED_LOGS]
    return [*filter(None, (job.output_file, job.error_file)), *in_command]


def _is_own_output(path: str, job: Job) -> bool:
    if job.output_is_own is not None:
        return job.output_is_own
    # Until this job ends, a name without its id holds what other jobs have appended.
    return job.phase in FINISHED or bears_id(path, job)


def _named_in_command(job: Job, cwd: str | None) -> list[str]:
    command = job.command[:10_000]
    for name, value in job.command_variables.items() if "$" in command else ():
        command = re.sub(rf"\$\{{?{name}\}}?", value, command)
    paths = []
    for redirected, *spellings in _WORD.findall(command):
        word = "".join(spellings)
        is_output = redirected or LOG_NAME.search(posixpath.basename(word))
        if is_output and not word.startswith(("/dev/", "-")) and (cwd or word[0] == "/"):
            paths.append(posixpath.normpath(posixpath.join(cwd or "/", word)))
    return paths


def _not_of_other_jobs(entries: list[Entry], job: Job) -> list[Entry]:
    """Drop what other jobs, and other elements of the same array, write in the same folder."""
    own_numbers = job.id_numbers
    families = defaultdict(list)
    for entry in entries:
        name = posixpath.basename(entry.path)
        if not (job.output_name_pattern and re.fullmatch(job.output_name_pattern, name)):
            families[re.sub(r"\d+", "#", name)].append(entry)

    def numbers_shared(entry: Entry) -> int:
        numbers = re.findall(r"\d+", posixpath.basename(entry.path))
        return sum(number in numbers for number in own_numbers)

    kept = []
    for family in families.values():
        best = max(map(numbers_shared, family))
        kept += [entry for entry in family if numbers_shared(entry) == best]
    return kept
