"""The counters that programs print as they work. data/progress.toml explains each field."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, field_validator

from bwhy_tools.base.bundled import DATA
from bwhy_tools.base.user_files import Search, read_model
from bwhy_tools.checks.inside.logs import JobLog, shape

# A counter that has not been printed for this many lines belongs to an earlier phase.
RECENT_LINES = 30
_SECONDS_IN = {"fs": 1e-15, "ps": 1e-12, "ns": 1e-9, "us": 1e-6, "ms": 1e-3}


class ProgressCounter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    id: str
    pattern: Search
    clock: bool = False
    from_zero: bool = False

    @field_validator("pattern")
    @classmethod
    def _counts(cls, pattern: re.Pattern[str]) -> re.Pattern[str]:
        if "done" not in pattern.groupindex:
            raise ValueError("needs the group (?P<done>...)")
        return pattern


class _CounterFile(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    counter: list[ProgressCounter] = []


Catalogue = tuple[ProgressCounter, ...]


def load_catalogue(site_paths: Iterable[Path] = ()) -> Catalogue:
    """A site's counters come first, and replace bundled ones of the same id. Raises BwhyError."""
    counters: dict[str, ProgressCounter] = {}
    for path in (*site_paths, DATA / "progress.toml"):
        for counter in read_model(path, _CounterFile).counter:
            counters.setdefault(counter.id, counter)
    return tuple(counters.values())


class CounterReading(NamedTuple):
    line_index: int
    done: float
    total: float | None
    seconds_left: float | None
    # What stands before the number. It tells "epoch 3" from "batch 3".
    label: str


@dataclass(frozen=True)
class Series:
    counter: ProgressCounter
    log: JobLog
    readings: list[CounterReading]

    @property
    def last(self) -> CounterReading:
        return self.readings[-1]

    @property
    def line(self) -> str:
        return self.log.lines[self.last.line_index]

    @property
    def steps(self) -> list[float]:
        return [after.done - before.done for before, after in pairwise(self.readings)]

    @property
    def is_rising(self) -> bool:
        return min(self.steps) >= 0 and self.last.done > self.readings[0].done

    @property
    def is_finished(self) -> bool:
        """A count from 0 ends one short, and a count in strides up to a stride short."""
        total = self.last.total
        return total is not None and self.last.done + max(self.steps) >= total

    @property
    def new_count(self) -> int:
        first_new = len(self.log.lines) - self.log.new_count
        return sum(reading.line_index >= first_new for reading in self.readings)

    @property
    def present_rate(self) -> float | None:
        """The advance each second in the sample, if the log's end holds all of that."""
        growth = self.log.reading.growth
        if growth is None or not 3 <= self.new_count < len(self.readings):
            return None
        return sum(self.steps[-self.new_count :]) / growth.seconds


def find_series(log: JobLog, catalogue: Catalogue) -> list[Series]:
    found = []
    for counter in catalogue:
        matches = ((index, counter.pattern.search(line)) for index, line in enumerate(log.lines))
        readings = [each for index, match in matches if match and (each := _read(index, match))]
        if not readings or (last := readings[-1]).line_index < len(log.lines) - RECENT_LINES:
            continue
        # A bar is drawn before its number, and a clock stands in messages of every kind.
        is_unlabelled = counter.clock or last.seconds_left is not None
        alike = [r for r in readings if is_unlabelled or r.label == last.label]
        alike = [reading for reading in alike if reading.total == last.total]
        if len(alike) > 1:
            found.append(Series(counter, log, alike))
    return found


def _read(index: int, match: re.Match[str]) -> CounterReading | None:
    groups = match.groupdict()
    try:
        done = float(groups["done"]) * _SECONDS_IN.get((groups.get("unit") or "").lower(), 1.0)
        total = float(groups["total"].replace("%", "100")) if groups.get("total") else None
        left = _seconds(groups["left"]) if groups.get("left") else None
    except (ValueError, TypeError):
        return None
    if not math.isfinite(done) or (total is not None and not done <= total < math.inf):
        return None
    return CounterReading(index, done, total, left, shape(match.string[: match.start("done")]))


def _seconds(text: str) -> float:
    return float(sum(int(part) * 60**power for power, part in enumerate(text.split(":")[::-1])))
