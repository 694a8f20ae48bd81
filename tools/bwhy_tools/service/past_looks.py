"""The last look at each running job, kept in the user's private state folder."""

import hashlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.state import forget_old, put
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.facts.job import Phase
from bwhy_tools.service.core import Service

if TYPE_CHECKING:
    from bwhy_tools.checks.since_last import Change, Sketch

KEPT_SECONDS = 7 * 86_400
MAX_KEPT = 500


class PastLooks:
    def __init__(self, service: Service):
        self._folder = service.private_state
        self._own: dict[str, Sketch] = {}
        # By job: what has changed between the last two looks that were added here.
        self.own_changes: dict[str, Change | None] = {}

    async def add(self, evidence: Evidence) -> "Change | None":
        """Keep this look in place of the last, and say how the two differ."""
        job = evidence.job
        if job.phase is not Phase.RUNNING or evidence.survey or evidence.failed_checks:
            return None
        # Imported only for a job that runs, to keep the start quick.
        from bwhy_tools.checks.since_last import change_between, sketch_of

        now, before = sketch_of(evidence), self._own.get(job.id)
        self._own[job.id] = now
        self.own_changes[job.id] = change_between(before, now) if before else None
        if self._folder:
            name = hashlib.sha256(repr((job.id, job.user, job.hosts[:1])).encode()).hexdigest()
            # A full home directory may be the very fault, so the diagnosis must still arrive.
            with suppress(BwhyError):
                stored = await self._folder.use(partial(_swap, name[:24], now))
                before = before or stored
        return change_between(before, now) if before else None


def _swap(name: str, now: "Sketch", state: Path) -> "Sketch | None":
    path, before = state / "looks" / f"{name}.json", None
    with suppress(FileNotFoundError, ValidationError):
        before = now.model_validate_json(path.read_bytes())
    put(path, now.model_dump_json())
    if before is None:
        forget_old(path.parent, KEPT_SECONDS, MAX_KEPT)
    return before
