"""A log's last word on licenses."""

import re
from collections.abc import Collection
from typing import NamedTuple

from bwhy_tools.base.patterns import any_of
from bwhy_tools.licenses.general_wording import (
    WILL_ASK_AGAIN,
    Meaning,
    is_about_licenses,
    named_features,
    words_of,
)
from bwhy_tools.licenses.messages import Messages, Statement
from bwhy_tools.logs.lines import shape

# One refusal can fill this many lines: FlexNet's lists feature, server, path, code and advice.
MAX_MESSAGE_LINES = 14

_OVER = frozenset({Meaning.ACQUIRED, Meaning.SKIPPED})
_STAMP = r"^(?>(?:[^\w\[]|\[[^\[\]]*+|\d|info\w*+:|note:|warning:)*)"
_NO_PROGRESS = any_of(
    r"^\W*$|further information|available at|www\.|documentation|administrator|ctrl.c|system error",
    _STAMP + r"(?:feature|server name|license path|filename|hostname|application|version)\b *[:=u]",
    _STAMP + r"(?:retry|will (?:re)?try|trying again|next (?:try|attempt)|still waiting|sleeping)",
    _STAMP + r"waiting (?:for |up to )?\d+ ?(?:s|min)",
    r"position in|in (?:the )?queue|current users|\S at \S+, started on|heartbeat|\balive\b",
)
_ASKS_FOR_ONE = any_of(r"checking (?:out|for)|requesting|attempting to get")
_SEATS_WANTED = any_of(
    r"(?:for|need\w{0,9}|request\w{0,9}) (\d{1,6}) (?:\S+ )?(?:licen[sc]es|tokens|seats)"
)
OF_COPYRIGHT = any_of(
    r"copyright|spdx|licen[sc]e (?:field|text|tag|agreement|header)s?\b(?!\.$)|%license|\bwarn",
    r"(?-i:\bLICEN[SC]E(?:\.\w{1,4}|['\"]))|\bclassifier|\bpackag|\bplugin|\bunapproved|\bGPL",
)


class Trail(NamedTuple):
    meaning: Meaning
    line: str
    features: tuple[str, ...] = ()
    words: str = ""  # the whole message, in which a server's feature names can be looked for
    repeats: int = 1
    lines_since: int = 0  # lines of anything else that came after it
    will_ask_again: bool = False
    lost_server: bool = False  # some part of the message says that the server cannot be reached
    seats_wanted: int = 1

    @property
    def is_trouble(self) -> bool:
        return self.meaning not in _OVER


def find_trail(lines: list[str], messages: Messages, known: Collection[str] = ()) -> Trail | None:
    statements = [messages.read(line, known) for line in lines]
    said = {at: each for at, each in enumerate(statements) if each and each.meaning != "benign"}
    if not said:
        return None
    last = max(said)
    if said[last].meaning in _OVER:
        return Trail(said[last].meaning, lines[last].strip(), tuple(said[last].features))

    repeats = [at for at in said if shape(lines[at]) == shape(lines[last])]
    # A retry loop prints the same few lines in every round.
    cycle = {shape(line) for line in lines[repeats[-2] : last]} if len(repeats) > 1 else set()
    if len(cycle) > MAX_MESSAGE_LINES:
        cycle = set()

    def is_progress(at: int) -> bool:
        line = lines[at]
        words = [word for word in words_of(line) if word[:1].isalpha()]
        only_names_a_feature = len(words) == 1 and words[0] in known
        is_list_item = at > last and lines[last].endswith(":") and re.match(r"\W*- ", line)
        belongs = statements[at] or _NO_PROGRESS.search(line) or shape(line) in cycle
        return not (belongs or only_names_a_feature or is_list_item)

    message = _last_message(said, lines)
    start = message[0] - bool(message[0] and _ASKS_FOR_ONE.search(lines[message[0] - 1]))
    body = [lines[at] for at in range(start, len(lines)) if at == start or not is_progress(at)]
    decisive = _decisive(message, said, lines)
    features = [name for at in reversed(message) for name in reversed(said[at].features)]
    features += [
        name for line in body if "feature" in line.lower() for name in named_features(line)
    ]
    meanings = {said[at].meaning for at in message}
    says_so = Meaning.WAITING in meanings or any(map(WILL_ASK_AGAIN.search, body))
    wanted = _SEATS_WANTED.search(lines[decisive])
    return Trail(
        meaning=said[decisive].meaning,
        line=lines[_best_quote(decisive, message, said, lines)].strip(),
        features=tuple(dict.fromkeys(features)),
        words="\n".join(body),
        repeats=len(repeats),
        lines_since=sum(map(is_progress, range(last + 1, len(lines)))),
        will_ask_again=len(repeats) > 1 or says_so,
        lost_server=Meaning.UNREACHABLE in meanings,
        seats_wanted=int(wanted[1]) if wanted else 1,
    )


def trail_of_an_error(lines: list[str]) -> Trail | None:
    """An error about licensing is a refusal, though its words give no known reason."""
    words = " ".join(lines)
    if not is_about_licenses(words) or OF_COPYRIGHT.search(words):
        return None
    return Trail(Meaning.DENIED, lines[0].strip(), tuple(named_features(words)), words)


def _last_message(said: dict[int, Statement], lines: list[str]) -> list[int]:
    """List the lines of trouble that stand together at the end, since the last checkout."""
    message, shapes = [], set()
    for at in range(max(said), -1, -1):
        shapes.add(shape(lines[at]))
        if len(shapes) > MAX_MESSAGE_LINES or (at in said and said[at].meaning in _OVER):
            break
        if at in said:
            message.append(at)
    return message[::-1]


def _decisive(message: list[int], said: dict[int, Statement], lines: list[str]) -> int:
    """Pick the line that gives the reason. "Retrying" and "checkout failed" give none."""
    reasons = [at for at in message if said[at].meaning is not Meaning.RETRYING] or message
    last, recent = reasons[-1], reasons[-3:]
    if said[last].meaning is Meaning.DENIED:
        return ([at for at in recent if said[at].meaning is not Meaning.DENIED] or [last])[-1]
    if said[last].meaning is Meaning.WAITING and len(recent) > 1:
        # A reason that comes back in every round of waiting is what the wait is for.
        before = recent[-2]
        recurs = sum(shape(lines[at]) == shape(lines[before]) for at in reasons) > 1
        if recurs and said[before].meaning in (Meaning.UNREACHABLE, Meaning.UNUSABLE):
            return before
    return last


def _best_quote(
    decisive: int, message: list[int], said: dict[int, Statement], lines: list[str]
) -> int:
    """Prefer quoting a sentence to quoting the error code below it."""
    if not re.search(r"error:? ?-\d", lines[decisive], re.I):
        return decisive
    alike = [at for at in message if at < decisive and said[at].meaning is said[decisive].meaning]
    return alike[-1] if alike else decisive
