"""What the end of a log says, apart from licenses. A sign counts only with no progress since."""

import re
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from bwhy_tools.base.patterns import any_of
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.logs.failure.roles import MARKED, LineRole
from bwhy_tools.logs.failure.screen import may_be_an_error
from bwhy_tools.logs.lines import shape


class Sign(StrEnum):
    NO_SPACE = "no-space"
    STORAGE = "storage"
    NO_MEMORY = "no-memory"
    CONNECTION = "connection"
    LOCK = "lock"
    NO_STEP = "no-step"
    CRASH = "crash"
    ERROR = "error"
    WAITING = "waiting"
    PROMPT = "prompt"


class Sighting(NamedTuple):
    line: str
    repeats: int = 1


# What a running program waits for. Which lines are errors, the catalogue of failures says.
_WAITS = {
    Sign.NO_SPACE: any_of(
        r"(?:out of|not enough|insufficient|low on) (?:disk|free space)|volume (?:is )?full",
        r"(?:waiting for|low) (?:free )?disk space|disk space (?:is )?(?:low|exhausted)|没有空间",
    ),
    Sign.CONNECTION: any_of(
        r"connect\w{0,9}\b.{0,80}\b(?:refused|timed? ?out|reset|fail)",
        r"\bE(?:CONNREFUSED|TIMEDOUT)\b",
        r"(?:cannot|can't|could ?not|unable to|failed to) (?:re)?(?:connect|reach|resolve)",
        r"no route to host|(?:network|host) (?:is )?unreachable|name or service not known",
        r"\bno listener|\w:\d{2,5}\b.{0,20}\b(?:not reachable|unreachable|not responding|is down)",
        r"(?:read|request|socket|rpc)\b.{0,40}\btimed? ?out|service unavailable|bad gateway",
        r"waiting for\b.{0,40}\b(?:server|service|database|connection|daemon|port)\b",
        r"(?:server|service|database|daemon)\b.{0,40}\b(?:not responding|unreachable|unavailable)",
        r"network error|connect(?:ion)?(?:timeout|error)",
        "连接被拒绝|拒绝连接|连接超时|无法连接",
    ),
    Sign.LOCK: any_of(
        r"\b(?:waiting|blocking|blocked) (?:for|on|to (?:acquire|get|obtain))\b.{0,60}\block\b",
        r"\bwaiting\b.{0,200}\b(?:is locked|to be unlocked)|等待.{0,20}锁",
    ),
    Sign.NO_STEP: any_of(r"step creation (?:temporarily|still) disabled"),
    Sign.WAITING: any_of(r"\b(?:waiting|retry(?:ing)?|try(?:ing)? again)\b|等待|重试"),
}
_SIGN_OF_A_KIND = {
    **dict.fromkeys(["no-space", "quota"], Sign.NO_SPACE),
    **dict.fromkeys(["stale-handle", "storage-error"], Sign.STORAGE),
    **dict.fromkeys(["gpu-memory", "java-heap", "program-memory"], Sign.NO_MEMORY),
    **dict.fromkeys(["host-memory", "allocation-failed"], Sign.NO_MEMORY),
}
_DENIES_IT = any_of(r"\b(?:0|no|non|without)[ -]failed")
_STARTS_A_STACK = any_of(
    r"^\s*(?:Traceback \(most recent|(?:stack|back) ?trace\b)|MPI_ABORT|^Execution halted"
)
_STACK_FRAME = any_of(r"0x[0-9a-f]{4}|^\W*#\d|^\s+(?:at|from|File) |^\W*$|retry|waiting|\.so\b")
# Stack frames, register dumps and version stamps: what a crash prints after its first line.
_CRASH_DETAIL = any_of(
    r"^\s|^#\d|0x[0-9a-f]{4}|^[\W\d]+$|\w ?= ?\S|\.so\b|^at ",
    r"\b(?:core|dump|crash|abort|support|report|contact|debugger|signal|exception|stack)",
)
# Such as "dc_shell>", "innovus 1>", "ucli%", "(Pdb)" and ">>>".
_SHELL_PROMPT = re.compile(
    r"(?:@?[A-Za-z][\w.@:/~-]*(?:[ (]\w+\)?){0,2} ?[>$#]|[A-Za-z_]+ ?%|\((?i:pdb|gdb)\)|>>>|[%$>])"
)
_QUESTION = any_of(
    r"[\[(] ?y(?:es)? ?[/|] ?no?\b[^\])]{0,12}[\])]\W{0,4}(?:\[\w+\]\W{0,2})?$",
    r"\b(?:press|hit) (?:<?enter>?|<?return>?|any key)|pass(?:word|phrase)[^:]{0,60}:$|请输入",
)
_NAME_OF_A_THING = any_of(r"(?<![\w#])[\w#]++(?:[./][\w#]+)+")
MAX_KINDS_OF_MESSAGE = 12
_OPEN_QUESTION = any_of(r"\?$", r"\b(?:enter|select|choose|choice|input|type)\b.{0,80}[:>]$")


def find_signs(lines: list[str], ends_mid_line: bool, messages: Messages) -> dict[Sign, Sighting]:
    signs = {}
    said = [signs_in(line, messages) for line in lines]
    for sign in Sign:
        hits = [at for at, each in enumerate(said) if sign in each]
        if hits and (sighting := _last_word(lines, said, sign, hits)):
            signs[sign] = sighting
    if lines and _is_prompt(lines[-1].strip(), ends_mid_line):
        signs[Sign.PROMPT] = Sighting(lines[-1].strip())
    return signs


def path_in(line: str) -> str:
    """Find the file that a message is about."""
    found = re.search(r"(?<![\w/.])[\w.~-]{0,80}/[\w./+@-]{0,400}\w", line)
    return found[0] if found else ""


def says(line: str, wait: Sign) -> bool:
    return bool(_WAITS[wait].search(line))


@lru_cache(maxsize=4096)
def signs_in(line: str, messages: Messages) -> frozenset[Sign]:
    claim = _DENIES_IT.sub("", line)
    waits = [sign for sign, pattern in _WAITS.items() if pattern.search(claim)]
    is_suspect = messages.tool_files or may_be_an_error(line.encode(errors="replace"))
    failures = _failures_in(line, messages) if is_suspect else ()
    return frozenset([*waits, *failures, *[Sign.CRASH] * bool(_STARTS_A_STACK.search(line))])


def _failures_in(line: str, messages: Messages) -> Iterator[Sign]:
    # Imported only for a log that speaks of trouble, to keep the start quick.
    from bwhy_tools.logs.failure.reader import reader_for

    reader = reader_for(messages)
    label = reader.label_alone(line)
    # A write that is tried again is no error yet, and is what the job waits for.
    kind = label.kind or (reader.catalogue.kind_of(line) if says(line, Sign.WAITING) else None)
    if kind and kind.id in _SIGN_OF_A_KIND:
        yield _SIGN_OF_A_KIND[kind.id]
    if label.role in (*MARKED, LineRole.CONSEQUENCE):
        yield Sign.ERROR
    if label.role in MARKED and reader.ends_a_program(line, label):
        yield Sign.CRASH


def _is_prompt(line: str, ends_mid_line: bool) -> bool:
    if _QUESTION.search(line):
        return True
    if _SHELL_PROMPT.fullmatch(line):
        return ends_mid_line or line.endswith(">")
    return ends_mid_line and bool(_OPEN_QUESTION.search(line))


def _last_word(
    lines: list[str], said: list[frozenset[Sign]], sign: Sign, hits: list[int]
) -> Sighting | None:
    last = hits[-1]
    repeats = [at for at in hits if shape(lines[at]) == shape(lines[last])]
    if _has_moved_on(lines[last + 1 :]):
        return None
    after = [
        lines[at]
        for at in range(last + 1, len(lines))
        if not (said[at] or _goes_with(lines[at], sign))
    ]
    if len(repeats) > 1:
        # A retry loop prints the same few lines in every round.
        cycle = {shape(line) for line in lines[repeats[-2] : last]}
        if len(cycle) <= 12:
            after = [line for line in after if shape(line) not in cycle]
    allowed = 2 if sign is Sign.CRASH else 0
    return Sighting(lines[last].strip(), len(repeats)) if len(after) <= allowed else None


def _has_moved_on(lines: list[str]) -> bool:
    """Many tools indent their progress rows, which unlike a message's body all look alike."""
    shapes = Counter(shape(line) for line in lines if not _STACK_FRAME.search(line))
    return any(times > 5 for times in shapes.values())


def _goes_with(line: str, sign: Sign) -> bool:
    """Tell the rest of a message from progress."""
    return line[0].isspace() or bool(sign is Sign.CRASH and _CRASH_DETAIL.search(line))


def dominant_line(lines: list[str]) -> Sighting | None:
    """Find the message of a log whose end is nothing but a few messages, over and over."""
    # Rows of numbers are data. In a message, the names of nets and files vary too.
    kinds = [_NAME_OF_A_THING.sub("#", shape(line)) for line in lines]
    shapes = Counter(kind for kind in kinds if len(re.findall(r"[^\W\d]{3,}", kind)) > 1)
    commonest = shapes.most_common(MAX_KINDS_OF_MESSAGE)
    if len(lines) < 8 or sum(times for _, times in commonest if times > 3) < 0.5 * len(lines):
        return None
    top_kind, times = commonest[0]
    example = next(
        line for line, kind in zip(lines[::-1], kinds[::-1], strict=True) if kind == top_kind
    )
    return Sighting(example.strip(), times)
