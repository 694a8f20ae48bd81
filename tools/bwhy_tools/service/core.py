"""The one entry that the command line and the MCP server share."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bwhy_tools.base.concurrency import gather
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.progress import Progress, no_progress
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.collect.choose import choose_jobs, note_look_alikes
from bwhy_tools.history.reader import History
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis
from bwhy_tools.schedulers.detect import parse_job_id
from bwhy_tools.service.diagnose import Case, investigate, present
from bwhy_tools.site.recording import Recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources

if TYPE_CHECKING:
    from bwhy_tools.remediation.approvals import Approvals
    from bwhy_tools.remediation.store import MenuStore


class Service:
    """What only some commands need is imported where it is used, to keep the start quick."""

    is_shared = False

    def __init__(self, settings: Settings, wording: Wording, recording: Recording | None = None):
        self.settings = settings
        self.wording = wording
        self.recording = recording

    def sources(self) -> Sources:
        """Start a request. Nothing is remembered from an earlier one, and a replay starts over."""
        if self.recording:
            return Sources(ReplaySite(self.recording), self.recording.settings_over(self.settings))
        from bwhy_tools.site.live import LiveSite

        return Sources(LiveSite(self.settings.log_encoding), self.settings, self.history)

    def fresh_sources(self, user: str | None = None) -> Sources:
        """Start a request that shares no answers. On a shared server, it sees what `user` does."""
        return self.sources()

    @property
    def history_path(self) -> Path:
        return self.settings.history_file or StateFolder(self.settings).path / "history.db"

    @property
    def history(self) -> History:
        return History(None if self.recording else self.history_path, self.settings.file_timeout)

    @property
    def makes_menus(self) -> bool:
        return not self.settings.read_only and (self.settings.server_actions or not self.is_shared)

    def approvals(self, sources: Sources | None = None) -> "Approvals":
        from bwhy_tools.remediation.approvals import Approvals
        from bwhy_tools.remediation.audit import AuditLog

        log = None if self.recording else AuditLog(StateFolder(self.settings))
        sources = sources or self.fresh_sources()
        return Approvals(sources, self.wording, self._menus, log, self.fresh_sources)

    @cached_property
    def _menus(self) -> "MenuStore":
        from bwhy_tools.remediation.store import FolderStore, MemoryStore

        return MemoryStore() if self.recording else FolderStore(StateFolder(self.settings))

    def job_ids(self, typed: Sequence[str]) -> list[str]:
        """Check the ids that someone typed. A replay defaults to its own job."""
        if not typed and self.recording:
            typed = [self.recording.job]
        return list(dict.fromkeys(parse_job_id(text) for text in typed))

    async def diagnose(
        self, typed: Sequence[str], progress: Progress = no_progress, with_menus: bool = True
    ) -> Diagnoses:
        job_ids = self.job_ids(typed)
        sources = self.sources()
        jobs, look_alikes, total, errors = await choose_jobs(sources, job_ids)
        cases = await gather(investigate(sources, job, progress) for job in jobs)
        diagnoses = [present(case, self.wording) for case in cases]
        note_look_alikes(diagnoses, look_alikes)
        for diagnosis in diagnoses:
            diagnosis.cache_age_seconds = sources.cache_age
        if with_menus and self.makes_menus:
            pairs = zip(cases, diagnoses, strict=True)
            await gather(self._add_menu(sources, case, diagnosis) for case, diagnosis in pairs)
        reasons = [self.wording(error.text) for error in errors]
        return Diagnoses(diagnoses=diagnoses, total=total, errors=reasons)

    async def _add_menu(self, sources: Sources, case: Case, diagnosis: Diagnosis) -> None:
        if not any(
            action.commands or action.message or action.manifest for action in diagnosis.actions
        ):
            return
        try:
            menu = await self.approvals(sources).propose(
                case.evidence.job, diagnosis.cause, diagnosis.summary, diagnosis.actions
            )
        except BwhyError as error:
            # A full home directory may be the very fault, so the diagnosis must still arrive.
            diagnosis.gaps.append(self.wording(say("gap.no_menu", why=error.text)))
        else:
            diagnosis.menu = menu.menu
