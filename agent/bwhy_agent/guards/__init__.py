"""Checking a model's answer against what the tools said, before anyone sees it.

Code does not try to understand the answer's prose. It checks its quotes, its figures and its
names, and takes its commands out.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from bwhy_agent.guards.commands import CommandFilter
from bwhy_agent.guards.figures import Givens
from bwhy_agent.guards.form import MAX_QUOTES, Form
from bwhy_agent.guards.known import Known, plain, sentences
from bwhy_agent.tool_result import ToolResult
from bwhy_tools.base.wording import Wording, one_line
from bwhy_tools.facts.causes import WORKING, Cause

MAX_QUOTE_CHARS = 400
# A shorter quote would be found in any result.
LEAST_QUOTE_BYTES = 10


class Quote(NamedTuple):
    text: str
    result: ToolResult


class Review(NamedTuple):
    form: Form  # as the model gave it
    text: str  # with its marks, and without its commands
    fix: str
    quotes: list[Quote]
    forged: list[str]
    unknown: list[str]  # figures and names
    hidden: list[str]  # commands
    disagrees: bool
    is_proven: bool

    @property
    def overrules(self) -> bool:
        return self.disagrees and self.is_proven

    @property
    def is_clean(self) -> bool:
        return self.is_proven and not self.unknown and not self.hidden


def review(
    form: Form,
    known: Known,
    diagnosis: dict[str, Any] | None,
    offered: Mapping[str, str],
    wording: Wording,
) -> Review:
    """`offered` has the words that stand for each command of the menu."""
    commands = CommandFilter(known, offered, wording.label("chat.no_command"))
    sources = {each: known.source_of(each) for each in form.quotes[:MAX_QUOTES]}
    quotes = [
        Quote(one_line(commands.quote(plain(text)), MAX_QUOTE_CHARS), result)
        for text, result in sources.items()
        if result and _says_something(plain(text), result)
    ]
    forged = [text for text, result in sources.items() if result is None]
    disagrees = diagnosis is not None and _disagrees(form, diagnosis["cause"])
    proof = [each for each in quotes if not disagrees or _may_overrule(each, diagnosis or {})]
    givens, unknown = Givens(known, form.text), list[str]()

    def marked(text: str, check: Callable[[str], list[str]]) -> str:
        parts = []
        for sentence in sentences(commands.answer(_tidied(text))):
            lacking, said = check(_without_options(sentence, offered)), sentence.rstrip()
            unknown.extend(lacking)
            mark = f" {wording.label('chat.unverified')}" if lacking else ""
            parts.append(said + mark + sentence[len(said) :])
        return "".join(parts)

    # A fix may well name a new value or a new file.
    text, fix = marked(form.text, givens.lacks), marked(form.fix or "", givens.lacks_in_advice)
    is_proven = bool(proof) and not forged
    return Review(form, text, fix, quotes, forged, unknown, commands.hidden, disagrees, is_proven)


def _says_something(quote: str, result: ToolResult) -> bool:
    headings = re.findall(r"(?m)^#+ .*", result.text) if result.tool == "diagnose_job" else []
    return len(quote.encode()) >= LEAST_QUOTE_BYTES and not any(quote in x for x in headings)


def _disagrees(form: Form, cause: str) -> bool:
    """Another id for the same fault may be a refinement. "Working" for "stuck" never is."""
    if form.cause in (None, cause):
        return False
    is_the_same_sort = (form.cause in WORKING) == (cause in WORKING)
    return form.stance == "overrules" or not is_the_same_sort or cause == Cause.UNDETERMINED


def _may_overrule(quote: Quote, diagnosis: dict[str, Any]) -> bool:
    """A document knows nothing of this job, and a confirmed verdict yields only to new evidence."""
    weighed = [diagnosis["summary"]]
    if diagnosis["confidence"] == "confirmed":
        weighed += [each["text"] for each in diagnosis["evidence"]]
        weighed += [quote.result.text] if quote.result.tool == "diagnose_job" else []
    return quote.result.tool != "search_docs" and quote.text not in plain(" ".join(weighed))


def _tidied(text: str) -> str:
    """Only the menu that code prints may have numbers, since a typed number means that one."""
    text = re.sub(r"\*\*|[\u200b-\u200f\u2060]", "", text)
    return re.sub(r"(?m)^([^\S\n]*)\d{1,2}[.)、](?!\d) ?", r"\1- ", text)


def _without_options(sentence: str, offered: Mapping[str, str]) -> str:
    for words in offered.values():
        sentence = sentence.replace(words, "")
    return sentence
