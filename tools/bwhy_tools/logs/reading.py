"""One log with its signs read, and its growth once there is a second sample."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from bwhy_tools.facts.files import Log
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.license_trail import Trail, find_trail, trail_of_an_error
from bwhy_tools.logs.lines import last_lines
from bwhy_tools.logs.signs import Sighting, Sign, dominant_line, find_signs


class Growth(NamedTuple):
    seconds: float
    added_bytes: int
    changed: bool
    # Nothing of the first sample's end is left in the second, so at least that much was added.
    turned_over: bool

    @property
    def bytes_per_second(self) -> float:
        return self.added_bytes / self.seconds


CLOCKS_DIFFER_SECONDS = 5.0


@dataclass(frozen=True)
class LogReading:
    log: Log
    lines: list[str]
    signs: dict[Sign, Sighting]
    trail: Trail | None
    dominant: Sighting | None
    growth: Growth | None = None

    @property
    def age_seconds(self) -> float | None:
        """None also if a file server whose clock is ahead has dated it in the future."""
        if self.log.modified is None:
            return None
        age = (self.log.at - self.log.modified).total_seconds()
        return max(0.0, age) if age > -CLOCKS_DIFFER_SECONDS else None

    @property
    def is_looping(self) -> bool:
        """True if the log ends in one line repeated to the letter."""
        return len(self.lines) >= 10 and len(set(self.lines[-10:])) == 1

    @property
    def reports_trouble(self) -> bool:
        stuck_on_license = self.trail and self.trail.is_trouble and not self.trail.lines_since
        return bool(stuck_on_license or self.signs.keys() - {Sign.ERROR} or self.is_looping)


def read_log(
    log: Log, messages: Messages, known_features: Collection[str], earlier: LogReading | None = None
) -> LogReading:
    lines = last_lines(log.text)
    signs = find_signs(lines, not log.text.endswith("\n"), messages)
    trail = find_trail(lines, messages, known_features)
    if Sign.ERROR in signs and not (trail and trail.is_trouble):
        trail = trail_of_an_error([signs[Sign.ERROR].line]) or trail
    reading = LogReading(
        log=log,
        lines=lines,
        signs=signs,
        trail=trail,
        dominant=dominant_line(lines),
    )
    if earlier is None or log.at <= earlier.log.at:
        return reading
    before = earlier.log
    growth = Growth(
        seconds=(log.at - before.at).total_seconds(),
        added_bytes=max(0, log.size - before.size),
        changed=log.size != before.size or log.text != before.text,
        turned_over=len(before.text) > 4000 and before.text[-200:] not in log.text,
    )
    return replace(reading, growth=growth)


def read_tail(log: Log, growth: Growth, messages: Messages) -> LogReading:
    """Read a log that was watched on the job's host. Licenses are left to `read_log`."""
    lines = last_lines(log.text)
    signs = find_signs(lines, not log.text.endswith("\n"), messages)
    return LogReading(log, lines, signs, None, dominant_line(lines), growth)
