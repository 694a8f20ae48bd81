"""The ends of the job's logs: what is new in them, and whether it says anything new."""

import re
from dataclasses import dataclass
from functools import cached_property

from bwhy_tools.base.patterns import Pattern, any_of
from bwhy_tools.base.wording import printable
from bwhy_tools.checks.running.inside.scene import Scene, Task

MAX_CHARS = 16_000
MAX_LINES = 400
MAX_LINE_CHARS = 300
_NUMBER = Pattern(r"[-+]?\d[\d.]*+(?:e[-+]?\d++)?")
_WALL_CLOCK = any_of(
    r"\b\d{4}[-/]\d\d[-/]\d\dT?",
    r"(?<!\d)\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?",
    r"\b1\d{9}\b",
)
_WAITING = any_of(
    r"\b(?:waiting|retry|retrying|polling|not (?:yet|ready)|try(?:ing)? again)\b",
    r"\bstill (?:alive|running|here)\b|等待|重试",
)
# Such as "dc_shell>", "(Pdb)", "Overwrite? [y/n]" and "Password:".
_PROMPT = any_of(r"[>$#%?:\])] {0,2}$", r"\b(?:press|hit) (?:enter|return|any key)")
_ERROR = any_of(r"(?:\b|_)(?:error|fatal)\b(?!s? ?[:=] ?0\b)|\bTraceback\b|\*[EF],")


def shape(line: str) -> str:
    return " ".join(_NUMBER.sub("#", line).split())


def without_clock(line: str) -> str:
    return _WALL_CLOCK.sub("", line)


def _split(text: str) -> list[str]:
    lines = (line.rstrip() for line in re.split(r"[\r\n]", text[-MAX_CHARS:]))
    # The end of a long line is kept, since that is where a row of dots grows.
    return [printable(line[-MAX_LINE_CHARS:]) for line in lines if line][-MAX_LINES:]


@dataclass(eq=False)
class WatchedLog:
    path: str
    host: str
    text: str
    age: float | None
    size: int
    # Bytes added in the sample, which took `seconds`.
    grown: int
    seconds: float
    writers: list[Task]
    # False for a log that merely lies in the job's folder.
    is_jobs: bool

    @cached_property
    def lines(self) -> list[str]:
        lines = _split(self.text)
        return lines[1:] if self.size > len(self.text.encode()) and len(lines) > 1 else lines

    @cached_property
    def new_count(self) -> int:
        """How many of the lines came in the sample."""
        return min(len(self.lines), len(_split(self.text[-self.grown :]))) if self.grown > 0 else 0

    @property
    def lines_in_file(self) -> float:
        return self.size / max(1, len(self.text.encode())) * len(re.findall(r"[\r\n]+", self.text))

    @cached_property
    def is_chatter(self) -> bool:
        """True if the latest lines only repeat earlier ones, or say that the job still waits."""
        count = max(1, min(self.new_count, len(self.lines) // 2))
        earlier = {without_clock(line) for line in self.lines[:-count]}
        shapes = {shape(line) for line in self.lines[:-count]}
        return all(
            without_clock(line) in earlier or (_WAITING.search(line) and shape(line) in shapes)
            for line in self.lines[-count:]
        )

    @cached_property
    def beat_count(self) -> int:
        """How many lines have the last line's shape."""
        shapes = [shape(line) for line in self.lines]
        return shapes.count(shapes[-1]) if shapes else 0

    def interval(self, age_of_writer: float) -> float | None:
        """Return the longest that the mean time between lines like the last one can have been."""
        if self.age is None or self.beat_count < 3:
            return None
        beats = max(self.beat_count, self.lines_in_file * self.beat_count / len(self.lines))
        return max(0.0, age_of_writer - self.age) / (beats - 1)

    @property
    def prompt(self) -> str | None:
        is_open = bool(self.lines) and not self.text.endswith("\n") and self.grown <= 0
        return self.lines[-1] if is_open and _PROMPT.search(self.lines[-1]) else None

    @property
    def last_error(self) -> str | None:
        return next((line for line in reversed(self.lines[-4:]) if _ERROR.search(line)), None)


def read_logs(scene: Scene) -> list[WatchedLog]:
    """Return each log that has text, the job's own and the freshest first."""
    given = {tail.path: tail for tail in scene.view.logs}
    logs: dict[str, WatchedLog] = {}
    for inspection in scene.view.inspections:
        host, seconds = inspection.host, inspection.seconds
        for tail in inspection.tails:
            file = scene.file(host, tail.path)
            writers = [task for task in scene.writers(host, tail.path) if task.in_job]
            if file is None or (tail.path in logs and not writers):
                continue
            grown = file.grown if file.grown is not None else file.size * (file.age < seconds)
            is_jobs = bool(writers) or tail.path in given
            logs[tail.path] = WatchedLog(
                tail.path, host, tail.text, file.age, file.size, grown, seconds, writers, is_jobs
            )
    for path, text, age in given.values():
        text = text[-MAX_CHARS:].encode(errors="replace").decode()
        logs.setdefault(path, WatchedLog(path, "", text, age, len(text.encode()), 0, 1.0, [], True))
    found = [log for log in logs.values() if log.lines]
    return sorted(found, key=lambda log: (not log.is_jobs, log.age is None, log.age))
