"""What the job's logs say: whether it is news, and how they end."""

import posixpath
import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from bwhy_tools.base.patterns import Pattern, any_of
from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.checks.readings import FRESH_SECONDS, Readings
from bwhy_tools.facts.files import Log
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.reading import CLOCKS_DIFFER_SECONDS, Growth, LogReading, read_tail
from bwhy_tools.logs.signs import Sighting, Sign, find_signs, says, signs_in
from bwhy_tools.node.inspection import File, Inspection, Tail

MAX_PERIOD = 60
MIN_ROUNDS = 3
# A block of this many lines does not come twice in a row by chance.
LONG_BLOCK = 4
MAX_ERROR_LINES = 40
_ERRORS = {Sign.CRASH, Sign.ERROR}
_NUMBER = Pattern(r"[-+]?(?<![\d.])\d[\d.]{0,40}+(?:e[-+]?\d{1,4}+)?")
# Numbers that rise in a log whatever the job does: the date, the time that has passed, and tries.
_CLOCKS = any_of(
    r"\b\d{2,4}[-/]\d\d[-/]\d\dT?|(?<!\d)\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,9})?|\b1\d{9}(?:\.\d{1,9})?\b",
    r"\b(?:elapsed|waited|uptime|after|for|since)\W{1,3}\d[\d.]{0,12} ?(?:m?s|sec|min|m\b|h\b)",
    r"(?<![\d.])\d[\d.]{0,12} ?[a-z]{0,7} (?:elapsed|ago|so far)",
    r"\b(?:attempt|try|retry|restart|pid|poll|check|heartbeat)s?\W{1,3}\d{1,9}",
)
_SECONDS = Pattern(r"(?<![\d.])\d[\d.]{0,12} ?(?:m?s|secs?|seconds)\b")
_COMPLAINT = any_of(
    r"warn|error|fail|fatal|cannot|can't|could not|unable|refused|denied|not (?:yet|found|ready)",
    r"time[d ]{0,2}out|\blocked|\bbusy|unavailable|no such|insufficient|\*[WEF],|警告|错误|失败",
)
_SIGN_OF_LIFE = Pattern(
    r"heartbeat|keep.?alive|\balive\b|still running|reconnect|retrying|^\W{0,9}(?:error|fatal):"
)
_MEASURE = Pattern(r"\b(?:step|cycle|iter|epoch|batch|done|of\b|[pnu]s\b)|\d[pnu]s\b|\d/\d|\d%")
_RESTART = any_of(
    r"\b(?:restarting|restart\W{1,3}\d|respawn|relaunch)|\bkilled\b|exited with|\bdied\b"
)
_NOT_A_NUMBER = Pattern(r"(?<![\w/.])[-+]?nan\b")
_DONE = any_of(
    r"^\W{0,9}(?:all )?(?:done|finished|completed?|success)\b[\W\d]{0,9}(?:$|in \d)",
    r"\b(?:all|job|run|test|simulation|training|pipeline|workflow|processing)s? (?:\w{1,12} ){0,2}"
    r"(?:done|finished|completed?|passed)\b",
    r"\b(?:completed|finished) successfully|\b\d{1,9} (?:passed|passing)\b|[,;:] done\W{0,3}$",
)
_ANNOUNCES = Pattern(r"listening|serving|\bready\b|running (?:on|at)|started|https?://|\bport\b")
# Such as "dc_shell>", "(Pdb)", "Overwrite? [y/n]" and "Password:".
_OPEN_PROMPT = Pattern(r"[>$#%?:\])] {0,2}$")
_THREAD_HEADING = Pattern(r"^Exception in (?:thread|worker)|^Process \S{1,60}:$")


def shape(line: str) -> str:
    return " ".join(_NUMBER.sub("#", line).split())


def without_clocks(line: str) -> str:
    return _CLOCKS.sub("", line)


def _gist(line: str) -> str:
    """A wait or a retry is no news whatever it counts, and nor is a complaint's time."""
    is_a_sign_of_life = _SIGN_OF_LIFE.search(line) and not _MEASURE.search(line)
    if says(line, Sign.WAITING) or is_a_sign_of_life:
        return shape(line)
    return without_clocks(_SECONDS.sub("", line) if _COMPLAINT.search(line) else line)


@dataclass(eq=False)
class JobLog:
    reading: LogReading
    name: str
    # Where it was read, and who there has it open.
    source: str
    writers: list[Task]
    # False for one that merely lies in the job's folder.
    is_jobs: bool
    messages: Messages

    @property
    def lines(self) -> list[str]:
        return self.reading.lines

    @property
    def age(self) -> float | None:
        return self.reading.age_seconds

    @property
    def has_grown(self) -> bool:
        return bool(self.reading.growth and self.reading.growth.changed)

    @property
    def bytes_per_second(self) -> float:
        return self.reading.growth.bytes_per_second if self.reading.growth else 0.0

    @cached_property
    def new_count(self) -> int:
        """How many of the lines came during the look."""
        added = self.reading.growth.added_bytes if self.reading.growth else 0
        new = re.split(r"[\r\n]", self.reading.log.text[-added:]) if added else []
        return min(len(self.lines), sum(bool(line.strip()) for line in new))

    @property
    def lines_in_file(self) -> float:
        log = self.reading.log
        return log.size / max(1, len(log.text.encode())) * len(re.findall(r"[\r\n]+", log.text))

    @cached_property
    def _repeat(self) -> tuple[int, int]:
        """The length of a block that its last lines repeat, and how far back that goes."""
        keys = list(map(_gist, self.lines))
        for period in range(1, min(MAX_PERIOD, len(keys) // 2) + 1):
            length = period
            while length < len(keys) and keys[-length - 1] == keys[-length - 1 + period]:
                length += 1
            if length >= period * (2 if period >= LONG_BLOCK else MIN_ROUNDS):
                return period, length
        return 0, 0

    @property
    def block(self) -> list[str]:
        return self.lines[len(self.lines) - self._repeat[0] :]

    @property
    def repeated(self) -> list[str]:
        return self.lines[len(self.lines) - self._repeat[1] :]

    @property
    def is_news(self) -> bool:
        """False if it repeats itself, says NaN, or ends in trouble."""
        return not (self.repeated or self.first_nan or self.reading.reports_trouble)

    @cached_property
    def signs(self) -> dict[Sign, Sighting]:
        """A heartbeat that goes on after an error does not take the error back."""
        goes_on = self.has_grown or (self.age is not None and self.age < FRESH_SECONDS)
        earlier = self.lines[: -len(self.repeated)] if self.repeated and goes_on else []
        return find_signs(earlier, False, self.messages) | self.reading.signs

    @property
    def complaint(self) -> str | None:
        """The line by which a block that repeats says what it fails at, or waits for."""
        block = self.block
        found = [x for x in block if _COMPLAINT.search(x)] or [
            x for x in block if says(x, Sign.WAITING)
        ]
        return found[-1] if found else None

    @property
    def restarts(self) -> bool:
        block = self.block
        return len(block) > 1 and any(
            Sign.CRASH in signs_in(x, self.messages) or _RESTART.search(x) for x in block
        )

    @cached_property
    def first_nan(self) -> str | None:
        """The line from which on a figure that it reports is NaN."""
        last = next((x for x in reversed(self.lines[-4:]) if _NOT_A_NUMBER.search(x)), "")
        key = shape(_NOT_A_NUMBER.sub("0", last))
        alike = [x for x in self.lines if last and shape(_NOT_A_NUMBER.sub("0", x)) == key]
        sound = [place for place, line in enumerate(alike) if not _NOT_A_NUMBER.search(line)]
        lost = alike[sound[-1] + 1 :] if sound else alike
        # A figure that was NaN from the start, beside others that are sound, is merely unused.
        has_other_figures = re.search(r"\d\.\d", without_clocks(last))
        return lost[0] if len(lost) >= MIN_ROUNDS and (sound or not has_other_figures) else None

    @cached_property
    def last_error(self) -> tuple[list[str], int] | None:
        """Return the error that matters with what places it, and how many lines have come since."""
        lines = self.lines
        troubled = [at for at, line in enumerate(lines) if signs_in(line, self.messages) & _ERRORS]
        if not troubled:
            return None
        from bwhy_tools.logs.failure.reader import reader_for

        cause = reader_for(self.messages).read("\n".join([*lines, ""]), has_failed=True).cause
        if cause is None:
            return None
        above = lines[: cause.number - 1][-MAX_ERROR_LINES:]
        heading = [line.strip() for line in above if _THREAD_HEADING.search(line)][-1:]
        # Some programs give the reason, and then only say that they stop.
        last = max([cause.number - 1, *(at for at in troubled if not lines[at][0].isspace())])
        found = [*heading, cause.heading, lines[cause.number - 1].strip(), lines[last].strip()]
        return list(dict.fromkeys(filter(None, found))), len(lines) - last - 1

    @property
    def prompt(self) -> str | None:
        if Sign.PROMPT in self.reading.signs:
            return self.lines[-1]
        is_open = not self.reading.log.text.endswith("\n") and not self.has_grown
        return self.lines[-1] if is_open and _OPEN_PROMPT.search(self.lines[-1]) else None

    @property
    def ends_in_done(self) -> bool:
        return bool(_DONE.search(self.lines[-1])) and not self.announces_a_service

    @property
    def has_announced(self) -> bool:
        return any(map(_ANNOUNCES.search, self.lines))

    @property
    def announces_a_service(self) -> bool:
        return any(_ANNOUNCES.search(line) for line in self.lines[-3:])

    @cached_property
    def beat_count(self) -> int:
        """How many lines have the last line's shape."""
        shapes = [shape(line) for line in self.lines]
        return shapes.count(shapes[-1])

    def interval(self, age_of_writer: float) -> float | None:
        """Return the longest that the mean time between lines like the last one can have been."""
        if self.age is None or self.beat_count < 2:
            return None
        beats = max(self.beat_count, self.lines_in_file * self.beat_count / len(self.lines))
        return max(0.0, age_of_writer - self.age) / (beats - 1)


def job_logs(readings: Readings, look: Look) -> list[JobLog]:
    """Return each log that has text, the job's own and the freshest first."""
    logs: dict[tuple[str, str], JobLog] = {}
    for each in readings.logs:
        log = each.log
        # With its processes in sight, the job's own logs are known better than by their folder.
        is_jobs = log.certain or not look.is_full or _is_named(look, log.source)
        name = look.short_path(log.source) if log.modified and look.is_full else log.name
        logs[log.source, "" if log.modified else log.name] = JobLog(
            each, name, log.source, [], is_jobs, readings.messages
        )
    disputed = {each.log.source for each in readings.disputed_logs}
    for inspection in look.inspections:
        for tail in inspection.tails:
            known, file = logs.get((tail.path, "")), look.file(inspection.host, tail.path)
            writers = look.writers(inspection.host, tail.path)
            own = [task for task in writers if task.in_job]
            is_jobs = bool(own or (known and known.is_jobs)) or _is_named(look, tail.path)
            is_anothers = tail.path in disputed or (file and file.age > look.age)
            if file and (own or not (known and known.writers)) and (is_jobs or not is_anothers):
                reading = _reading(readings, inspection, tail, file)
                name = look.short_path(tail.path)
                logs[tail.path, ""] = JobLog(
                    reading, name, inspection.source, writers, is_jobs, readings.messages
                )
    # What the scheduler shows of the output is often the file that the inspector read too.
    ends = {tuple(log.lines[-3:]) for log in logs.values() if log.age is not None}
    found = [
        x
        for x in logs.values()
        if x.lines and (x.age is not None or tuple(x.lines[-3:]) not in ends)
    ]
    return sorted(found, key=lambda log: (not log.is_jobs, log.age is None, log.age))


def _is_named(look: Look, path: str) -> bool:
    """Tell whether one of the job's scripts sends output there."""
    name = re.escape(posixpath.basename(path))
    redirection = re.compile(rf"(?:>|tee(?: -a)?) {{0,4}}\S{{0,200}}?(?<![\w.-]){name}(?![\w.-])")
    return any(redirection.search(task.process.script) for task in look.own if task.process.script)


def _reading(readings: Readings, inspection: Inspection, tail: Tail, file: File) -> LogReading:
    is_new = file.age < inspection.seconds and file.ahead < CLOCKS_DIFFER_SECONDS
    grown = file.size * is_new if file.grown is None else file.grown
    at = readings.job.seen_at
    modified = at - timedelta(seconds=file.age - (0.0 if grown else file.ahead))
    log = Log(tail.path, tail.path, tail.text, file.size, at, modified)
    return read_tail(
        log,
        Growth(inspection.seconds, max(0, grown), grown > 0, turned_over=False),
        readings.messages,
    )
