"""The last runs of each regression, kept in the user's private state folder.

Tonight's run often overwrites last night's logs, and a scheduler soon forgets its jobs.
"""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import RootModel, ValidationError

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.state import forget_old, put
from bwhy_tools.regression.nights import Night
from bwhy_tools.service.core import Service

MAX_NIGHTS = 10
KEPT_SECONDS = 60 * 86_400
MAX_NAMES = 200


class _Nights(RootModel[list[Night]]):
    pass


class PastTriages:
    def __init__(self, service: Service, name: str):
        self._folder = service.private_state
        self._name = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]

    async def add(self, night: Night | None) -> list[Night]:
        """Give the runs that were kept, the latest last, and keep this one too."""
        # A full home directory must not cost the triage.
        with suppress(BwhyError):
            return await self._folder.use(partial(self._swap, night)) if self._folder else []
        return []

    def _swap(self, night: Night | None, state: Path) -> list[Night]:
        path, kept = state / "triages" / f"{self._name}.json", []
        with suppress(FileNotFoundError, ValidationError):
            kept = _Nights.model_validate_json(path.read_bytes()).root
        if night is None:
            return kept
        others = [each for each in kept if not each.is_the_same_run(night)]
        same = [each for each in kept if each.is_the_same_run(night)]
        # Its logs may have been overwritten or removed since it was first read.
        best = max([night, *same], key=lambda each: each.total - each.unknown)
        with suppress(OSError):
            put(
                path,
                _Nights(
                    sorted([*others, best], key=lambda e: e.at)[-MAX_NIGHTS:]
                ).model_dump_json(),
            )
            forget_old(path.parent, KEPT_SECONDS, MAX_NAMES)
        return others
