"""Choosing among the hits: for a question, and for a diagnosis's decisive line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from bwhy_tools.documents.index import Hit
from bwhy_tools.documents.page import SENTENCE_END, Piece
from bwhy_tools.documents.terms import STOP_WORDS, humps, is_chinese, words_of

# A page's later passages give way to other pages.
REPEAT = 0.75
# A report shows only the start of a passage, so the quoted words must be this near it.
LEAD_CHARS = 200

_PATH_OR_FIGURE = re.compile(r"(?<![\w/])\.{0,2}/[\w.+/-]+|\b(?:0x[0-9a-f]+|\d+)\b", re.A)
_CLAUSE_END = re.compile(r"[:;,.()\[\]\"'：；，。（）]")
# Any failure has these, so they tie no line to a page.
_ALARMS = "error errors exception fail failed failure fatal job jobs line no not warning"
_VAGUE = STOP_WORDS | set(_ALARMS.split()) | {"错误", "失败", "作业"}


def best_first(hits: Sequence[Hit]) -> list[Hit]:
    """The whole page counts as much as the passage, since a long reference mentions everything."""
    if not hits:
        return []
    best, best_page = hits[0].score, max(hit.page_score for hit in hits) or 1
    earlier: Counter[str] = Counter()
    # By their words, since a copy of a page, or a link to it, says nothing new.
    scored: dict[Piece, tuple[float, Hit]] = {}
    for hit in hits:
        score = (hit.score / best + hit.page_score / best_page) * REPEAT ** earlier[hit.path]
        scored.setdefault(hit.piece, (score, hit))
        earlier[hit.path] += 1
    return [hit for _, hit in sorted(scored.values(), key=lambda pair: -pair[0])]


def message_of(line: str) -> str:
    """Leave out what differs from one job to the next."""
    return _PATH_OR_FIGURE.sub(" ", line[:1000])


def quoting(message: str, hits: Iterable[Hit]) -> Hit | None:
    """The hit that quotes most of the message. Sharing some of its words is not enough."""
    best = max(hits, key=lambda hit: _quoted(message, hit.piece), default=None)
    if best is None or not (strength := _quoted(message, best.piece)):
        return None
    sentences = SENTENCE_END.split(best.piece.text)
    for text in ("".join(sentences[start:]) for start in range(len(sentences))):
        if _quoted(message, best.piece._replace(text=text[:LEAD_CHARS])) == strength:
            return best._replace(piece=best.piece._replace(text=text))
    return best


def _quoted(message: str, piece: Piece) -> float:
    """Weigh the longest telling part of the message that the passage has word for word."""
    typed = words_of(message)
    words, heading = _lowered(message), _lowered(piece.heading)
    passage = heading + _lowered(piece.text)
    # A reason such as Priority is too common a word to count anywhere but as a whole heading.
    weights = [3.0] if words == heading and _weight(words) else []
    weights += [3 for word in typed if _is_a_name(word, len(typed)) and word.lower() in passage]

    def is_central(part: list[str]) -> bool:
        return _has(heading, part) or 2 * _weight(part) >= _weight(words)

    match = SequenceMatcher(None, words, passage, autojunk=False).find_longest_match()
    clauses = [each for each in map(_lowered, _CLAUSE_END.split(message)) if _has(passage, each)]
    # A whole clause, such as "Permission denied", may be shorter than just any run of words.
    for part, least in [(words[match.a :][: match.size], 4), *((each, 3) for each in clauses)]:
        if _weight(part) >= least - is_central(part):
            weights.append(_weight(part))
    return max(weights, default=0)


def _has(words: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(words)} "


def _lowered(text: str) -> list[str]:
    return [word.lower() for word in words_of(text) if not word.isdigit()]


def _weight(words: list[str]) -> float:
    """Pairs of Chinese characters overlap, so each is less than a word."""
    return sum(0.6 if is_chinese(word) else 1 for word in words if word not in _VAGUE)


def _is_a_name(word: str, among: int) -> bool:
    """TERM_MEMLIMIT and QOSMaxCpuPerUser name one thing. UVM_ERROR and ValueError do not."""
    parts = word.split("_") if word.isupper() else humps(word)
    least = 2 if word.isupper() or among == 1 else 3
    return len(parts) >= least and _weight([part.lower() for part in parts if part]) >= 2
