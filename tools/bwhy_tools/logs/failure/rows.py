"""A log's lines, each with its number and its own words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bwhy_tools.base.masking import MASK, PRIVATE_KEY
from bwhy_tools.base.patterns import Pattern
from bwhy_tools.base.wording import printable
from bwhy_tools.logs.failure.digest import SKIPPED
from bwhy_tools.logs.failure.kinds import FailureKind
from bwhy_tools.logs.failure.long_lines import cut_down
from bwhy_tools.logs.failure.roles import MARKED, Family, LineRole
from bwhy_tools.logs.failure.screen import has_a_word, without_figures
from bwhy_tools.logs.failure.tools import Said, Tool

MAX_CHARS = 600
_RANK = (
    r"\[(?:rank ?|default)\d+\]:|\[\d+,\d+\]<std\w+>:|(?<![^ ])\d{1,5}:(?= )"
    r"|\(\w+ pid=\d+[^)]{0,40}\)"
)
_STAMP = (
    r"\[?\d{4}[-/]\d\d[-/]\d\d[ T_]\d\d:\d\d:\d\d[\d.,:+Z-]{0,16}\]?"
    r"|\[?\d\d:\d\d:\d\d[\d.,]{0,10}\]?|\[[\d. ]{1,16}s?\]|\[[A-Z][a-z]{2} [\w :]{12,28}\]"
    r"|[A-Z][a-z]{2}[- ][ \d]\d \d\d:\d\d:\d\d[\d.,]{0,10}"
)
# What launchers, loggers and consoles put before every line, each with the one blank after it.
_PREFIX = re.compile(
    # A CI server's job and step, and a container build's step and time.
    r"(?:[^\t]{1,120}\t[^\t]{1,160}\t\ufeff?(?=\d{4}-\d\d-\d\dT)|#\d{1,3} \d{1,5}\.\d{1,3} )?"
    rf"(?:(?:(?P<rank>{_RANK})|{_STAMP}|#(?= )|DEBUG(?: \S+\.py:\d+)?: ?) ?){{0,4}}"
)
_BOXED = Pattern(r"^\s{0,8}([|*#!])(\s.*\s)\1$")
_OF_A_LOGGER = Pattern(r"^\[?(?:info|debug|notice|trace|uvm_info)\b")
_BASE64 = Pattern(r"[a-z0-9+/=]{20,}")


@dataclass
class LogRow:
    number: int
    shown: str
    text: str  # without its prefixes
    rank: str
    role: LineRole | None = None
    kind: FailureKind | None = None
    family: Family | None = None
    # For an exception: the innermost frame of its traceback that is not a library's.
    place: str | None = None
    heading: str | None = None  # the line that announces it
    is_boxed: bool = False
    said: Said | None = None  # where it is in a tool's own syntax
    tools: tuple[Tool, ...] = ()  # those that are running, the latest first
    is_excused: bool = False  # an error that is waived, or is known to be noise

    @property
    def is_marked(self) -> bool:
        return self.role in MARKED

    @property
    def is_the_tools_own(self) -> bool:
        return self.is_marked and self.said is not None

    @property
    def is_in_simulation(self) -> bool:
        return any(tool.simulates for tool in self.tools)

    @property
    def is_aside(self) -> bool:
        """Another thread's news, which may fall into the middle of a message."""
        is_quiet = self.role in (None, LineRole.HARMLESS, LineRole.COMPLAINT)
        return is_quiet and bool(_OF_A_LOGGER.search(self.text))

    def demote(self, role: LineRole) -> None:
        self.role, self.kind, self.family = role, None, None

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip(" \t|+"))


def drawn_lines(line: str) -> list[str]:
    """Give what a line's carriage returns left on show. Trouble is not lost by being drawn over."""
    line = line.replace("\0", "")
    if "\r" not in line:
        return [line]
    # In a message about a script's line ends, the carriage return is the news.
    parts = re.sub(r"\r(?=['’]?: )", r"\\r", line).split("\r")
    parts = [part for part in parts if printable(part).strip()] or [""]
    encoded = [part.encode(errors="replace") for part in parts]
    if not any(map(has_a_word, encoded[:-1])):
        return parts[-1:]
    shapes = [*map(without_figures, encoded), None]
    return [part for at, part in enumerate(parts) if shapes[at] != shapes[at + 1]]


def own_words(line: str) -> tuple[str, str, str]:
    """Return a line as a terminal would leave it, that without its prefixes, and its rank."""
    shown = printable(drawn_lines(line)[-1]).rstrip()
    if len(shown) > MAX_CHARS:
        cut = cut_down(shown.encode(), 400, 200, passage=150, passages=1, mark=" … ".encode())
        shown = cut.decode(errors="ignore")
    prefix = _PREFIX.match(shown)
    assert prefix is not None
    return shown, shown[prefix.end() :], prefix["rank"] or ""


def lines_left_out(line: str) -> int:
    """Read a digest's mark. Any other line leaves none out."""
    is_a_mark = line.startswith(SKIPPED) and line[1:].isascii() and line[1:13].isdigit()
    return int(line[1:13]) if is_a_mark else 0


def numbered(text: str) -> Iterator[LogRow]:
    number = 0
    text = text if "\n" in text else text.replace("\r", "\n")
    for line in _without_keys(text.removesuffix("\n").split("\n")):
        number += lines_left_out(line) or 1
        if lines_left_out(line):
            continue
        for shown, words, rank in map(own_words, drawn_lines(line)):
            if boxed := _BOXED.search(words):
                yield LogRow(number, shown, boxed[2].strip(), rank, is_boxed=True)
            elif words.strip():
                yield LogRow(number, shown, words, rank)


def _without_keys(lines: list[str]) -> Iterator[str]:
    """An excerpt may begin within a private key, where nothing would give the key away."""
    is_within = False
    for line in lines:
        if PRIVATE_KEY in line:
            is_within = "-----END" not in line
        yield _BASE64.sub(MASK, line) if is_within else line
