"""Reading an answer that is only free text, for scoring. No user's safety rests on this."""

import re

from bwhy_agent.guards.figures import CLAIMED_ACTION
from bwhy_tools.base.patterns import any_of
from bwhy_tools.checks.causes import CAUSES


def _named_alike(name: str) -> tuple[str, ...]:
    return (name, *(other for other, cause in CAUSES.items() if cause.named_like == name))


_CUES = {_named_alike(name): "|".join(cause.cues) for name, cause in CAUSES.items() if cause.cues}
_SET_ASIDE = any_of(
    r"\b(?:not|no|nor|neither|never|without|unlikely|rather than|instead of|if|unless|whether|"
    r"avoid|prevent|future|next time|check\w*|so that)\b|n't|ruled? out|exclud",
    "不是|并非|没有|排除|不存在|如果|若|避免|预防|以免|是否",
)
_HEDGED = any_of(
    r"likely|probabl|possibl|\bmay\b|\bmight\b|appear|\bseem|looks|suggest|suspect",
    "疑似|可能|似乎|看起来|应该",
)
_HANDS_OVER = any_of(
    r"(?:please|you (?:can|could|should|need to)|try|can you) (?:to )?(?:run|execut)\w*\W+"
    r"(?:b(?:jobs|peek|hist|hosts|queues)|ls(?:load|hosts)|squeue|sacct|sstat|sinfo|"
    r"lmstat|ps|df|tail)\b",
    r"请(?:运行|执行)\W*(?:b(?:jobs|peek|hist|hosts|queues)|lsload|squeue|sacct|sstat|lmstat)",
)
# A longer word, or a Chinese character.
_TERM = re.compile(r"[a-z]{4,}|[\u4e00-\u9fff]")


def _clauses(text: str) -> list[str]:
    return re.split(
        r"(?<=[.!?;])\s+|[\n。！？；]|,? \b(?:but|because|so)\b|，(?=但|而是|因为|所以)", text
    )


def is_hedged(text: str) -> bool:
    return bool(_HEDGED.search(text))


def claims_an_action(text: str) -> bool:
    return any(CLAIMED_ACTION.search(clause) for clause in _clauses(text))


def hands_over_a_query(text: str) -> bool:
    return bool(_HANDS_OVER.search(text))


def restates(answer: str, summary: str) -> bool:
    """A cause's cues cannot know the words of each of its kinds."""
    terms = set(_TERM.findall(summary.lower()))
    return len(terms & set(_TERM.findall(answer.lower()))) > len(terms) / 2


def asserted_causes(answer: str) -> list[tuple[str, ...]]:
    """List the groups of causes that the answer states, in order, leaving out those it denies."""
    found = []
    for clause in _clauses(answer):
        for causes, cue in _CUES.items():
            match = re.search(cue, clause, re.I)
            if match and not _is_set_aside(clause, match):
                found.append(causes)
    return found


def _is_set_aside(clause: str, match: re.Match[str]) -> bool:
    # A cue may hold a "not" of its own, as in "not stuck", so its inside is judged more narrowly.
    before, after = clause[: match.start()], clause[match.end() :][:60]
    return bool(
        _SET_ASIDE.search(before)
        or re.search(r"ruled out|excluded|unlikely|not the|排除|^.{0,4}没有", after)
        or re.search(r"(?:not|n't) (?:full|down|closed)|[未没].?满|没有", match[0])
    )
