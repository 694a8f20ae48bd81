"""Finding the figures and names in a sentence that no tool gave."""

import re
from functools import cache
from itertools import permutations
from typing import NamedTuple

from bwhy_agent.guards.known import Known
from bwhy_tools.base.patterns import any_of
from bwhy_tools.base.wording import bundled_texts

MAX_RECKONED = 12
# Memory comes first, so that "55M" is no time.
_UNITS = [
    ("bytes?|字节", "memory", 1 / 2**20),
    ("Ki?B|Kbytes|(?-i:K)", "memory", 1 / 1024),
    ("Mi?B|Mbytes|(?-i:M)", "memory", 1),
    ("Gi?B|Gbytes|G", "memory", 1024),
    ("Ti?B|Tbytes|T", "memory", 1024**2),
    ("seconds?|secs?|s|秒钟?", "time", 1),
    ("minutes?|mins?|m|分钟?", "time", 60),
    ("hours?|hrs?|h|个?小时", "time", 3600),
    ("days?|d|天", "time", 86400),
]
_UNIT = "|".join(f"({pattern})" for pattern, _, _ in _UNITS)
_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15})(?:\.\d{1,9})?"
_FIGURE = re.compile(rf"(?<![A-Z_\d.])({_NUMBER})(?:[ -]?(?:{_UNIT})(?![A-Z_]))?", re.I)
# What no ordinary word has: a digit after a letter, an underscore, or a file's ending.
_TOKEN = re.compile(r"\w[\w.-]{0,200}", re.ASCII)
_LOOKS_LIKE_A_NAME = re.compile(r"^[A-Za-z].*(?:\d|_\w|\w\.[a-z]{2})")
_PATH = re.compile(r"(?<![\w./])/[\w.-]{1,200}/[\w./-]{0,1000}\w", re.ASCII)
_PERSON = re.compile(
    r"(?:\b(?:held by|owned by|[Aa]sk|[Cc]ontact) |联系 ?)([a-z]\w{1,40})", re.ASCII
)
_NO_PERSON = "whoever someone somebody something either both her him them themselves again"
_DEEDS = "killed|cancell?ed|terminated|resumed|re-?queued|restarted|resubmitted|asked|sent"
# Only the plainest. For all others, bwhy says under each answer that nothing was changed.
CLAIMED_ACTION = any_of(
    rf"\b(?:I|we)(?:'ve| have)?(?: just| now| already)? (?:{_DEEDS})\b|^done[,.:!]|\bis gone now\b",
    "(?:我已经?|已经?[为帮替][你您])[^，。]{0,12}(?:终止|杀|取消|恢复|重启|重新提交|联系|通知)",
)


class Figure(NamedTuple):
    text: str
    value: float  # in MB, in seconds, or as it is
    dimension: str | None
    step: float  # the size of its last digit

    def rounds(self, other: "Figure") -> bool:
        """Allow for other units and for rounding. An id or an exit code is never rounded."""
        difference = abs(self.value - other.value)
        if self.dimension != other.dimension:
            return False
        is_round = self.dimension is not None or (self.value >= 1000 and self.value % 100 == 0)
        if is_round and difference <= 0.05 * other.value:
            return True
        # "1 hour" is no rounding of 5 minutes, though it is less than one step away.
        return difference < self.step and difference <= 0.34 * max(self.value, other.value)


def figures(text: str) -> list[Figure]:
    """Read "4 min 50 s" as one duration."""
    found: list[Figure] = []
    end = 0
    for match in _FIGURE.finditer(re.sub(r"(?<=\d[hmd])(?=\d{1,2}[hms]\b)", " ", text)):
        digits, *units = match.groups()
        named = [unit for unit, given in zip(_UNITS, units, strict=True) if given]
        _, dimension, scale = named[0] if named else ("", None, 1)
        step = scale / 10 ** len(digits.partition(".")[2])
        figure = Figure(match[0], float(digits.replace(",", "")) * scale, dimension, step)
        follows = bool(found) and match.start() <= end + 1 and step < found[-1].step
        if follows and dimension == found[-1].dimension == "time":
            first = found.pop()
            figure = Figure(f"{first.text} {figure.text}", first.value + figure.value, "time", step)
        found.append(figure)
        end = match.end()
    return found


class Givens:
    def __init__(self, known: Known, answer: str):
        self._has_acted = bool(known.actions_done)
        self._figures = set(figures(known.text))
        self._numbers = {float(each) for each in re.findall(r"\d+", known.text) if len(each) < 20}
        self._words = f"{known.text} {known.teaching} /dev/null".lower()
        # An answer may reckon with the figures that it states itself.
        stated = list(filter(self._has_figure, dict.fromkeys(figures(answer))))[:MAX_RECKONED]
        for a, b in [(a, b) for a, b in permutations(stated, 2) if a.dimension == b.dimension]:
            self._figures |= {a._replace(value=x) for x in (a.value + b.value, a.value - b.value)}
            self._figures |= {Figure("", 100 * a.value / b.value, None, 1)} if b.value else set()

    def lacks(self, sentence: str) -> list[str]:
        names = [token.rstrip(".-") for token in _TOKEN.findall(sentence)]
        names = [*filter(_LOOKS_LIKE_A_NAME.search, names), *_PATH.findall(sentence)]
        unknown = [name for name in names if not self._has_name(name)]
        unknown += [each.text for each in figures(sentence) if not self._has_figure(each)]
        return unknown + self.lacks_in_advice(sentence)

    def lacks_in_advice(self, sentence: str) -> list[str]:
        people = [each for each in _PERSON.findall(sentence) if each not in _our_words()]
        deeds = [] if self._has_acted else CLAIMED_ACTION.findall(sentence)
        return [each for each in people if not self._has_name(each)] + deeds

    def _has_figure(self, figure: Figure) -> bool:
        if figure.dimension is None:
            is_given = figure.value <= 2 or figure.value in self._numbers
            return is_given or any(map(figure.rounds, self._figures))
        # A program's source gives no units, as in sleep(30).
        bare = figures(re.split(r"[^\d.,]", figure.text)[0])[0]
        return bare in self._figures or any(map(figure.rounds, self._figures))

    def _has_name(self, name: str) -> bool:
        # In "cmp001-based", only the name needs a source. A path may be put together.
        name = re.sub(r"(?<=\d)-[a-z]{1,20}$", "", name.lower())
        parts = name.rsplit("/", 1) if name.startswith("/") else [name]
        return all(
            re.search(rf"(?<![a-z0-9]){re.escape(part)}(?![a-z0-9])", self._words) for part in parts
        )


@cache
def _our_words() -> set[str]:
    return set(re.findall("[a-z]+", " ".join([_NO_PERSON, *bundled_texts("en").values()]).lower()))
