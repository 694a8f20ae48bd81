"""A true figure must keep its meaning: a host's free memory is not the job's use."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bwhy_agent.guards.known import Known, Problem
from bwhy_agent.guards.quantities import Quantity, quantities, with_digits
from bwhy_agent.guards.vocabulary import vocabulary
from bwhy_tools.base.patterns import any_of

_PHRASE_END = re.compile(
    r"[,.] (?!for |to \d|which is )|[;\n，。；、]|\b(?:and|but|while|against)\b"
)
_COMPARES = any_of(
    r"\b(?:above|over its|under its|below|more|less|higher|longer|short|times|at least)\b",
    r"\bof (?:a|one) core|\b(?:an?|per) (?:second|minute|hour)|倍|比|[高多少]了|超出|每(?!用户)",
)
# How many characters may stand between a word and the figure that it explains.
_REACH = 50
# Their fields are one of several things that the words can mean.
_SELDOM_EXACT = ("wanted", "cores", "limit", "held", "suspended")
_NOT_AN_AMOUNT = re.compile(
    r"(?:\b(?:jobs?|line|pid|rank)|作业|进程) ?\d[\d_\[\]]*|(?:\d{4}-)?\d\d-\d\d[ T][\d:+-]+", re.I
)
_PATH = re.compile(r"(?<![\w.])(?:/[\w.-]*\w)+", re.A)


class Reading(NamedTuple):
    quantity: Quantity
    meaning: str | None
    line: str


def readings(text: str) -> Iterator[Reading]:
    for line in with_digits(text).splitlines():
        for phrase in _PHRASE_END.split(_NOT_AN_AMOUNT.sub(" ", line)):
            rest = phrase
            for quantity in quantities(phrase):
                before, _, rest = rest.partition(quantity.text)
                yield Reading(quantity, _meaning(quantity, before[-_REACH:], rest), line)


def _meaning(quantity: Quantity, before: str, after: str) -> str | None:
    meanings = vocabulary().meanings[quantity.dimension]
    # In "2 GB of 8 GB free", the second figure is the whole.
    if re.search(r"(?:^|none|free|left) (?:out )?of (?:its |the )?$", before):
        return None
    for name, meaning in meanings.items():
        if re.match(f" ?(?:{meaning.after})", after, re.I | re.A):
            return name
    if after.startswith((" of ", " out of ")) and (whole := quantities(after[:30])):
        return _meaning(quantity, before, "") or _meaning(
            quantity, "", after.partition(whole[0].text)[2]
        )
    nearness = {
        name: found[-1].end()
        for name, meaning in meanings.items()
        if (found := list(re.finditer(meaning.before, before, re.I | re.A)))
    }
    return max(nearness, key=nearness.__getitem__, default=None)


class MeaningCheck:
    def __init__(self, known: Known):
        self._known = known
        self._given = list(readings(f"{known.tool_text}\n{known.question_text}"))

    def problems(self, sentence: str) -> Iterator[Problem]:
        if _COMPARES.search(sentence):
            return
        for quantity, meaning, _ in readings(sentence):
            if meaning and self._is_misplaced(quantity, meaning, sentence):
                yield Problem("figures", f'"{quantity.text}" is not what the tools show for that.')

    def _is_misplaced(self, quantity: Quantity, meaning: str, sentence: str) -> bool:
        alike = [each for each in self._given if each.quantity.dimension == quantity.dimension]
        meant = [each for each in alike if each.meaning == meaning]
        # A sentence about one file system is judged by the lines about that one.
        paths = _PATH.findall(sentence)
        if about_it := [each for each in meant if any(path in each.line for path in paths)]:
            return not any(quantity.matches(each.quantity.value) for each in about_it)

        sources = [each for each in alike if quantity.matches(each.quantity.value)]
        fields = self._known.values(*vocabulary().meanings[quantity.dimension][meaning].fields)
        true_values = [each.quantity.value for each in meant] + fields
        if any(_stands_for(quantity, value, sources) for value in true_values):
            return False
        if fields and meaning not in _SELDOM_EXACT:
            raw = quantities(self._known.raw_text)
            return bool(sources) and not any(quantity.matches(each.value) for each in raw)
        # Counts stand everywhere, so one whose meaning we cannot read vouches for nothing.
        if quantity.dimension == "plain" and meant and meaning != "cores":
            return True
        return bool(sources) and all(each.meaning for each in sources)


def _stands_for(quantity: Quantity, value: float, sources: list[Reading]) -> bool:
    """A peak of 3379 MB is no rounding of a limit of 3277 MB, if the tools give both."""
    has_three_digits = quantity.value >= 100 * quantity.step
    if has_three_digits and any(each.quantity.value == quantity.value for each in sources):
        return abs(value - quantity.value) <= quantity.step
    return quantity.matches(value)
