"""Masking keys, tokens and passwords in whatever leaves the terminal.

Mask first, and rewrite or cut afterwards: either can part a secret from what gives it away.
"""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from bwhy_tools.base.secret_names import NAME_PARTS, is_secret
from bwhy_tools.base.secret_rules import Span, find_secrets

MASK = "[masked]"
PRIVATE_KEY = "PRIVATE KEY-----"

# What a reader does not see: colour codes, also as JSON and repr spell them, and control codes.
_UNSEEN = re.compile(
    r"((?:\x1b|\\(?:u001[bB]|x1[bB]|033))(?:\[[0-?]*[ -/]*[@-~]|\(B)"
    r"|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff])"
)
_SECRET_KEY = re.compile(rf"[\w.-]{{0,80}}(?:{'|'.join(NAME_PARTS)})[\w-]{{0,30}}", re.I)
_BLANK = re.compile(r"\s")


def mask_secrets(text: str) -> str:
    """Masking the result again changes nothing."""
    # A triage lists up to 100,000 ids of jobs.
    if not text.strip("0123456789_[]"):
        return text
    # One mask can bring another secret into shape, as by taking a quote away.
    while (masked := _with_masks(text, secret_spans(text))) != text:
        text = masked
    return text


def mask_lines(lines: list[str]) -> list[str]:
    """Return as many lines, though a secret may be known by the line before it, or fill several."""
    text = "\n".join(lines)
    for start, end in reversed(secret_spans(text)):
        masks = "\n".join([MASK] * (text.count("\n", start, end) + 1))
        text = text[:start] + masks + text[end:]
    return [mask_secrets(line) for line in text.split("\n")] if lines else []


def mask_arguments(words: list[str]) -> list[str]:
    """In a list of arguments, a secret may be known only by a word before it."""
    line = " ".join(_BLANK.sub("_", word) for word in words)
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    masked = list(words)
    for start, _ in reversed(secret_spans(line)):
        number = bisect_right(starts, start) - 1
        # A word with blanks may be a whole script, which is masked by itself below.
        if start == starts[number] or not _BLANK.search(words[number]):
            masked[number] = words[number][: start - starts[number]] + MASK
    return [mask_secrets(word) for word in masked]


def mask_values(value: Any) -> Any:
    """Mask every string in a result, or in what is to become JSON."""
    match value:
        case str():
            return mask_secrets(value)
        case BaseModel():
            return value.model_copy(update=mask_values(dict(value)))
        case dict():
            return {key: _masked_entry(key, each) for key, each in value.items()}
        case list() if _is_command(value):
            return mask_arguments(value)
        case list():
            return [mask_values(each) for each in value]
        case _:
            return value


def _masked_entry(key: object, value: Any) -> Any:
    """As in `{"DB_PASS": "x"}`. A key that is a path or a sentence names no secret."""
    is_named = isinstance(key, str) and isinstance(value, str) and _SECRET_KEY.fullmatch(key)
    return MASK if is_named and value and is_secret(str(key), value) else mask_values(value)


def _is_command(items: list[Any]) -> bool:
    are_words = all(isinstance(each, str) for each in items)
    return are_words and any(word.startswith("-") or word == "login" for word in items)


def secret_spans(text: str) -> list[Span]:
    """Where the secrets are, in order. No two spans touch."""
    merged: list[Span] = []
    for start, end in sorted(_as_seen(text)):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _as_seen(text: str) -> list[Span]:
    """Search what a reader sees, and give the places in the text as it is."""
    pieces = _UNSEEN.split(text)
    if len(pieces) == 1:
        return list(find_secrets(text))
    seen, unseen = pieces[::2], pieces[1::2]
    ends = list(accumulate(map(len, seen)))
    skipped = [0, *accumulate(map(len, unseen))]

    def place(at: int) -> int:
        return at + skipped[bisect_right(ends, at)]

    return [(place(start), place(end - 1) + 1) for start, end in find_secrets("".join(seen))]


def _with_masks(text: str, spans: list[Span]) -> str:
    parts, done = [], 0
    for start, end in spans:
        # What follows an earlier mask, such as a closing bracket, was left on purpose.
        if not text.startswith(MASK, start) or any(map(str.isalnum, text[start + len(MASK) : end])):
            parts += [text[done:start], MASK]
            done = end
    return "".join([*parts, text[done:]])
