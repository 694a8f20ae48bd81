"""Finding the line that says why a program gave up."""

from enum import Enum, auto

from bwhy_tools.base.patterns import any_of

RECENT_LINES = 60


class ErrorKind(Enum):
    COMMAND = auto()
    SIGNAL = auto()
    EXCEPTION = auto()
    ERROR = auto()
    FATAL = auto()


_PATTERNS = {
    ErrorKind.COMMAND: any_of(
        r"command not found|: not found$|cannot execute|bad interpreter|exec format error",
        r"error while loading shared libraries",
        r"(?:sh|\.\d+|line \d+): .*: (?:permission denied|no such)",
    ),
    ErrorKind.SIGNAL: any_of(
        r"segmentation (?:fault|violation)|SIG(?:SEGV|ABRT|BUS)|core dumped|bus error"
    ),
    ErrorKind.EXCEPTION: any_of(r"^(?-i:[\w.]+(?:Error|Exception))(?::|$)"),
    ErrorKind.ERROR: any_of(r"(?:\b|_)error\b|\*E,|no space left|disk quota exceeded"),
    ErrorKind.FATAL: any_of(r"(?:\b|_)fatal\b|\*F,|assertion.*failed|\bfailed\b|terminate called"),
}
_COUNTS = any_of(r"\b\d+ (?:errors?|failed)\b|(?:errors?|fatal)\s*[:=]\s*\d+\s*$|\bno errors?\b")


def decisive_line(lines: list[str], kind: ErrorKind) -> str | None:
    found = [
        line.strip()
        for line in lines[-RECENT_LINES:]
        if _PATTERNS[kind].search(line) and not _COUNTS.search(line)
    ]
    if not found:
        return None
    # A compiler's first error causes the rest. Of the other kinds, the last one ended the run.
    return found[0] if kind is ErrorKind.ERROR else found[-1]
