"""Searching the site's documents: for a question, and for the line that decided a diagnosis."""

import logging
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from bwhy_tools.base.errors import BwhyError, UsageError
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import Text, first_few, printable, say
from bwhy_tools.checks.finding import Finding
from bwhy_tools.documents.index import Hit
from bwhy_tools.documents.library import Found, Library
from bwhy_tools.documents.ranking import best_first, message_of, quoting
from bwhy_tools.results.documents import Passage, Passages
from bwhy_tools.service.core import Service
from bwhy_tools.site.live import in_time
from bwhy_tools.sources.read_rule import ReadRule

log = logging.getLogger(__name__)
PASSAGES_SHOWN = 5
MAX_QUERY_CHARS = 2000


async def search_documents(service: Service, query: str, limit: int = PASSAGES_SHOWN) -> Passages:
    """Raises `BwhyError` when there is nothing to search, which is not the same as no match."""
    wording, settings = service.wording, service.settings
    if not query.strip():
        raise UsageError(say("documents.no_query"))
    if service.recording:
        raise BwhyError(say("documents.replay"))
    if not settings.docs_dirs:
        raise BwhyError(say("documents.not_set"))
    found = await _search(service, [query[:MAX_QUERY_CHARS]], settings.scan_timeout)
    if not found.file_count:
        empty = say("documents.empty", paths=first_few(list(map(str, settings.docs_dirs)), 3))
        raise BwhyError(found.notes[0] if found.notes else empty)
    passages = [_as_passage(hit) for hit in best_first(found.hits[0])[:limit]]
    return Passages(passages=passages, notes=[wording(note) for note in found.notes])


async def passages_for(service: Service, findings: Sequence[Finding]) -> list[Passage | None]:
    """A diagnosis is whole without one, so it waits only briefly, and nothing here fails it."""
    messages = [message_of(_decisive_line(finding)) for finding in findings]
    distinct = [message for message in dict.fromkeys(messages) if message.strip()]
    best: dict[str, Hit | None] = {}
    try:
        if distinct:
            found = await _search(service, distinct, service.settings.file_timeout)
            best = dict(zip(distinct, map(quoting, distinct, found.hits), strict=True))
    except BwhyError as error:
        log.info("No document is linked: %s", error)
    return [_as_passage(hit) if (hit := best.get(message)) else None for message in messages]


def _decisive_line(finding: Finding) -> str:
    """The first words of a log or of the scheduler that its leading proofs quote."""
    if finding.is_about_a_working_job:
        return ""
    return next(filter(None, (_quotation(proof.text) for proof in finding.proofs[:3])), "")


def _quotation(text: Text) -> str:
    for name in ("line", "reason", "said", "fact"):
        value = text.values.get(name)
        if isinstance(value, str | Text):
            return value if isinstance(value, str) else _quotation(value)
    return ""


async def _search(service: Service, questions: list[str], timeout: float) -> Found:
    settings, sources = service.settings, service.sources()
    try:
        state = await StateFolder(settings).use(lambda folder: folder)
    except BwhyError:
        state = None
    # A link may lead anywhere, so of the rule for logs only its test for secrets is wanted.
    anywhere = settings.model_copy(update={"read_roots": (Path("/"),)})
    rule = await ReadRule(sources.site, anywhere, []).for_many()
    caller = sources.access.caller
    library = Library(settings, state, rule, caller.name if caller else None)
    try:
        # Half of the time is kept back, to answer from as much as has been indexed.
        return await in_time(lambda _: library.search(questions, timeout / 2), "docs_dirs", timeout)
    except sqlite3.Error as error:
        raise BwhyError(say("documents.no_sqlite", why=error)) from error


def _as_passage(hit: Hit) -> Passage:
    title, heading, text = hit.piece
    whole = title if heading in title else f"{title} > {heading}"
    return Passage(path=printable(hit.path), title=whole, text=text)
