"""A site's documents, as one caller may see them."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.documents.files import MAX_FILE_MB, MAX_FILES, Listing, list_documents
from bwhy_tools.documents.index import Hit, Index
from bwhy_tools.documents.permissions import Reader
from bwhy_tools.documents.reading import read_document
from bwhy_tools.documents.storage import index_name, with_index
from bwhy_tools.documents.terms import as_query

CANDIDATES = 100


class Found(NamedTuple):
    hits: list[list[Hit]]  # for each question
    notes: list[Text]  # on what was not searched
    file_count: int


class Library:
    def __init__(
        self,
        settings: Settings,
        state: Path | None,
        read_rule: Callable[[str, str], bool],
        caller: str | None,
    ):
        """`read_rule` tests a path and where it leads. `caller` is a shared server's."""
        self._settings = settings
        self._file = state / index_name(settings.docs_dirs) if state else None
        self._read_rule = read_rule
        self._caller = caller

    def search(self, questions: Sequence[str], seconds: float) -> Found:
        """Spend up to `seconds` on new and changed files, then search what is indexed."""
        deadline = time.monotonic() + seconds
        listing = list_documents(self._settings.docs_dirs)
        found, is_kept = with_index(self._file, partial(self._search, questions, listing, deadline))
        if not is_kept:
            found.notes.append(say("documents.not_kept"))
        return found

    def _search(
        self, questions: Sequence[str], listing: Listing, deadline: float, index: Index
    ) -> Found:
        roots = [os.path.realpath(folder) for folder in self._settings.docs_dirs]
        is_secret = partial(self._is_secret, roots)
        read = partial(read_document, is_secret=is_secret, encoding=self._settings.log_encoding)
        left = index.refresh(listing.stamps, read, deadline)
        may_read = cache(Reader(self._caller).may_read) if self._caller else lambda *_: True

        def is_shown(hit: Hit) -> bool:
            return listing.stamps.get(hit.path) == hit.stamp and may_read(hit.path, hit.stamp)

        with index.unchanging():
            hits = [
                list(islice(filter(is_shown, index.hits(as_query(question))), CANDIDATES))
                for question in questions
            ]
        notes = [problem for folder, problem in listing.problems if may_read(folder)][:3]
        notes += _notes_on_skipped([each for each in index.skipped() if may_read(each[0])])
        if listing.is_cut:
            notes.append(say("documents.too_many", limit=MAX_FILES))
        if left:
            notes.append(say("documents.unfinished", count=left))
        return Found(hits, notes, len(listing.stamps))

    def _is_secret(self, roots: list[str], path: str, real: str) -> bool:
        """The site chose its folders, even one in ~/.config, so only the names below them count."""
        root = next((root for root in roots if Path(real).is_relative_to(root)), "/")
        below = "/" / Path(real).relative_to(root)
        return not self._read_rule(f"/{Path(path).name}", str(below))


def _notes_on_skipped(skipped: list[tuple[str, str]]) -> list[Text]:
    paths = defaultdict(list)
    for path, why in skipped:
        paths[why].append(path)
    return [
        say(f"documents.skipped.{why}", paths=first_few(each, 3), limit=MAX_FILE_MB)
        for why, each in paths.items()
    ]
