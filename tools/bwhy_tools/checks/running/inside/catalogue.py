"""The counters that programs print as they work. data/progress.toml explains each field."""

import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict, field_validator

from bwhy_tools.base.bundled import DATA
from bwhy_tools.base.user_files import Search, read_model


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
