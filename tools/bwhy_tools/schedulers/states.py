"""Reading a job state as someone typed it."""

from collections.abc import Iterable, Mapping

from bwhy_tools.base.errors import UsageError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import Phase

States = Mapping[str, frozenset[Phase]]


def own_states(phases: Mapping[str, Phase]) -> dict[str, frozenset[Phase]]:
    return {word.upper(): frozenset({phase}) for word, phase in phases.items()}


def read_state(typed: str, known: States, suggested: Iterable[str]) -> frozenset[Phase]:
    word = typed.strip().upper()
    if word not in known:
        raise UsageError(say("error.bad_state", typed=typed, known=list(suggested)))
    return known[word]
