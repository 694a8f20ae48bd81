"""What is known about tools and their licenses, from the bundled data file and a site's own."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from fnmatch import fnmatch
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from bwhy_tools.base.bundled import DATA
from bwhy_tools.base.site_patterns import Matcher, TimedPattern
from bwhy_tools.base.user_files import read_model, read_toml
from bwhy_tools.licenses.general_wording import Meaning, general_meaning, named_features

BUNDLED_MESSAGES = DATA / "license_messages.toml"
BUNDLED_TOOLS = DATA / "failures" / "tools.toml"


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    tool: str = ""
    pattern: re.Pattern[str]
    meaning: Meaning


class _MessageFile(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    message: list[Message] = []
    programs: dict[str, list[str]] = {}


class _Tool(BaseModel):
    model_config = ConfigDict(defer_build=True)

    license: list[Message] = []


class _ToolFile(BaseModel):
    """The rest of such a file is for the reader of failures to check."""

    model_config = ConfigDict(defer_build=True)

    tool: list[_Tool] = []


class Statement(NamedTuple):
    meaning: Meaning
    features: list[str]


class Messages:
    def __init__(self, site_files: Sequence[Path] = (), tool_files: Sequence[Path] = ()):
        """`tool_files` hold a site's kinds of failure and its tools' profiles."""
        self.tool_files = tool_files
        self._own = [_checked(path, _MessageFile) for path in site_files]
        self._own += [_checked(path, _ToolFile) for path in tool_files]
        # Their lines need not have any of the usual words.
        self.has_own = bool(site_files) or any(
            "license" in tool for file in self._own for tool in file.get("tool", [])
        )
        files = [*self._own, read_bundled(BUNDLED_MESSAGES)]
        self._programs = [entry for file in files for entry in file.get("programs", {}).items()]

    @cached_property
    def _known(self) -> list[tuple[Matcher, Meaning]]:
        bundled = [read_bundled(BUNDLED_TOOLS), read_bundled(BUNDLED_MESSAGES)]
        return [*_known(self._own, TimedPattern), *_known(bundled, re.compile)]

    def __len__(self) -> int:
        return len(self._known)

    def read(self, line: str, known_features: Collection[str] = ()) -> Statement | None:
        """Say what a log line means. None: it is not about licenses."""
        for pattern, meaning in self._known:
            if match := pattern.search(line):
                feature = match.groupdict().get("feature")
                return Statement(meaning, feature.split("/") if feature else named_features(line))
        general = general_meaning(line, known_features)
        return Statement(general, named_features(line)) if general else None

    def known_program(self, program: str) -> str | None:
        """Name the licensed tool that a program is, if it is a known one."""
        names = (name for name, _ in self._programs if program.lower().startswith(name.lower()))
        return next(names, None)

    def asks_for(self, programs: Iterable[str], feature: str) -> bool:
        """Tell whether any of these programs is known to use the feature."""
        # "dc_shell-xg-t" and "simv_gls" are the same tools under other names.
        return any(
            fnmatch(feature.lower(), pattern.lower())
            for program in programs
            for name, patterns in self._programs
            if program.lower().startswith(name.lower())
            for pattern in patterns
        )


def _known(
    files: list[dict[str, Any]], compiled: Callable[[str, int], Matcher]
) -> list[tuple[Matcher, Meaning]]:
    return [
        (compiled(message["pattern"], re.I), Meaning(message["meaning"]))
        for file in files
        for table in (file, *file.get("tool", []))
        for message in table.get("message", table.get("license", []))
    ]


@cache
def read_bundled(path: Path) -> dict[str, Any]:
    return read_toml(path)


def _checked(path: Path, form: type[BaseModel]) -> dict[str, Any]:
    read_model(path, form)
    return read_toml(path)
