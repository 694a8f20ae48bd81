"""Reading the history, which may be missing, locked or on a dead mount."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bwhy_tools.base.concurrency import within
from bwhy_tools.base.errors import BwhyError, CouldNotLook, Gap
from bwhy_tools.base.wording import say
from bwhy_tools.site import NO_HISTORY, Site

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")

SOURCE = NO_HISTORY.source


class History:
    def __init__(self, site: Site, path: Path | None, timeout: float):
        self._site = site
        self._path = path
        self._timeout = timeout

    async def ask(self, question: str, form: Any, query: Callable[["Connection"], T]) -> T:
        """`question` names the answer in a recording. Raises `CouldNotLook`."""
        return await self._site.recall(question, form, lambda: self.read(query, self._timeout))

    async def read(self, query: Callable[["Connection"], T], timeout: float) -> T:
        """For a part of an answer that is recorded as a whole."""
        if self._path is None:
            raise CouldNotLook(NO_HISTORY)
        try:
            return await within(timeout, _ask, self._path, query)
        except OSError as error:
            why = error.strerror or say("gap.file_hung", seconds=f"{timeout:g}")
            raise CouldNotLook(Gap(SOURCE, say("gap.failed", said=why))) from error


def _ask(path: Path, query: Callable[["Connection"], T]) -> T:
    if not path.exists():
        raise CouldNotLook(NO_HISTORY)
    from bwhy_tools.history.database import reading

    try:
        with reading(path) as db:
            return query(db)
    except CouldNotLook:
        raise
    except BwhyError as error:
        raise CouldNotLook(Gap(SOURCE, error.text)) from error
