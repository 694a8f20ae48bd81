"""An answer must give the diagnosis's cause, no more surely, and no other without new evidence."""

import re
from collections.abc import Iterator

from bwhy_agent.guards.known import Known, Problem, clauses
from bwhy_tools.base.patterns import any_of
from bwhy_tools.checks.causes import CAUSES


def _named_alike(name: str) -> tuple[str, ...]:
    return (name, *(other for other, cause in CAUSES.items() if cause.named_like == name))


CUES = {_named_alike(name): "|".join(cause.cues) for name, cause in CAUSES.items() if cause.cues}
_SET_ASIDE = any_of(
    r"\b(?:not|no|nor|neither|never|without|unlikely|rather than|instead of|if|unless|whether|"
    r"avoid|prevent|future|next time|check\w*|so that)\b|n't|ruled? out|exclud",
    "不是|并非|没有|排除|不存在|如果|若|避免|预防|以免|是否",
)
_SURE = any_of(r"(?<!not )(?<!un)\bconfirmed\b|definitely|certainly|for sure|已确认|肯定|确定是")
_HEDGED = any_of(
    r"likely|probabl|possibl|\bmay\b|\bmight\b|appear|\bseem|looks|suggest|suspect",
    "疑似|可能|似乎|看起来|应该",
)
# A longer word, or a Chinese character.
_TERM = re.compile(r"[a-z]{4,}|[\u4e00-\u9fff]")


def is_hedged(text: str) -> bool:
    return bool(_HEDGED.search(text))


def _cue_of(cause: str) -> str | None:
    return next((cue for causes, cue in CUES.items() if cause in causes), None)


def asserted_causes(answer: str) -> list[tuple[str, ...]]:
    """List the groups of causes that the answer states, in order, leaving out those it denies."""
    found = []
    for clause in clauses(answer):
        for causes, cue in CUES.items():
            match = re.search(cue, clause, re.I)
            if match and not _is_set_aside(clause, match):
                found.append(causes)
    return found


def _is_set_aside(clause: str, match: re.Match[str]) -> bool:
    # A cue may hold a "not" of its own, as in "not stuck", so its inside is judged more narrowly.
    before, after = clause[: match.start()], clause[match.end() :][:40]
    return bool(
        _SET_ASIDE.search(before)
        or re.search(r"ruled out|excluded|unlikely|not the|排除", after)
        or re.search(r"(?:not|n't) (?:full|down|closed)|[未没].?满", match[0])
    )


def cause_problems(answer: str, known: Known) -> Iterator[Problem]:
    stated = asserted_causes(answer)
    for causes in dict.fromkeys(stated):
        if not _is_supported(causes, known):
            yield Problem("cause", f"Nothing that the tools found shows {causes[0]}.")
    if len(known.diagnoses) != 1 or not known.is_news:
        return
    [diagnosis] = known.diagnoses
    cause, confidence = diagnosis["cause"], diagnosis["confidence"]
    is_stated = any(cause in causes for causes in stated) or cause in answer
    is_stated = is_stated or restates(answer, diagnosis["summary"])
    if _cue_of(cause) and not is_stated and not (stated and known.new_evidence):
        yield Problem("cause", f"State the diagnosis, which is: {diagnosis['summary']}")
    is_modest = cause in ("undetermined", "healthy") or is_hedged(answer)
    if confidence != "confirmed" and (_SURE.search(answer) or not is_modest):
        yield Problem("confidence", f'The diagnosis is only "{confidence}". Word it so.')


def restates(answer: str, summary: str) -> bool:
    """A cause's cues cannot know the words of each of its kinds."""
    terms = set(_TERM.findall(summary.lower()))
    return len(terms & set(_TERM.findall(answer.lower()))) > len(terms) / 2


def _is_supported(causes: tuple[str, ...], known: Known) -> bool:
    if not known.diagnoses or any(each["cause"] in causes for each in known.diagnoses):
        return True
    cue = CUES[causes]
    # Proof for one cause may be worded like another, as a dead server's job "waits for a license".
    said = [each["summary"] for each in known.diagnoses]
    said += [fault["summary"] for each in known.diagnoses for fault in each["also"]]
    said += [proof["text"] for each in known.diagnoses for proof in each["evidence"]]
    if "license-wait" in causes and any(each["license"] for each in known.diagnoses):
        return True
    found = [
        each.text
        for each in known.new_evidence
        if not each.failed and each.tool not in ("diagnose_job", "read_skill")
    ]
    return bool(re.search(cue, "\n".join(said + found), re.I))
