"""What every use case starts from: the settings, the language, and a cluster or a recording."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from bwhy_tools.base.settings import Settings
from bwhy_tools.base.state import StateFolder
from bwhy_tools.base.wording import Wording, first_few, one_line, say
from bwhy_tools.schedulers.registry import parse_job_id
from bwhy_tools.site.recording import Recording, load_recording
from bwhy_tools.site.replay import ReplaySite
from bwhy_tools.sources.cache import Sources

if TYPE_CHECKING:
    from bwhy_tools.remediation.approvals import Approvals, LookDeeper
    from bwhy_tools.remediation.store import MenuStore


class Service:
    """What only some commands need is imported where it is used, to keep the start quick."""

    is_shared = False

    def __init__(self, settings: Settings, wording: Wording, recording: Recording | None = None):
        self.settings = settings
        self.wording = wording
        self.recording = recording

    @classmethod
    def replaying(cls, settings: Settings, wording: Wording, path: Path) -> Self:
        return cls(settings, wording, load_recording(path))

    def sources(self) -> Sources:
        """Start a request. Nothing is remembered from an earlier one, and a replay starts over."""
        if self.recording:
            return Sources(ReplaySite(self.recording), self.recording.settings_over(self.settings))
        from bwhy_tools.site.live import LiveSite

        return Sources(LiveSite(self.settings.log_encoding), self.settings, self.history_path)

    def fresh_sources(self, user: str | None = None) -> Sources:
        """Start a request that shares no answers. On a shared server, it sees what `user` does."""
        return self.sources()

    @property
    def user(self) -> str:
        return self.sources().site.user

    @property
    def folder(self) -> str:
        """Where the reader is, so that paths can be shown from there."""
        return "" if self.recording else os.environ.get("PWD", "")

    @property
    def history_path(self) -> Path:
        return self.settings.history_file or StateFolder(self.settings).path / "history.db"

    @property
    def private_state(self) -> StateFolder | None:
        """A replay is no look at the present, and a shared server keeps nothing of its callers."""
        return None if self.recording or self.is_shared else StateFolder(self.settings)

    @property
    def makes_menus(self) -> bool:
        return not self.settings.read_only and (self.settings.server_actions or not self.is_shared)

    def approvals(
        self, sources: Sources | None = None, look_deeper: "LookDeeper | None" = None
    ) -> "Approvals":
        from bwhy_tools.remediation.approvals import Approvals
        from bwhy_tools.remediation.audit import AuditLog

        log = None if self.recording else AuditLog(StateFolder(self.settings))
        sources = sources or self.fresh_sources()
        return Approvals(sources, self.wording, self._menus, log, self.fresh_sources, look_deeper)

    @cached_property
    def _menus(self) -> "MenuStore":
        from bwhy_tools.remediation.store import FolderStore, MemoryStore

        return MemoryStore() if self.recording else FolderStore(StateFolder(self.settings))

    def job_ids(self, typed: Sequence[str]) -> list[str]:
        """Check the ids that someone typed. A replay defaults to its own job."""
        if not typed and self.recording:
            typed = [self.recording.job]
        return list(dict.fromkeys(parse_job_id(text) for text in typed))

    def recording_notice(self) -> str | None:
        if self.recording is None:
            return None
        recording = self.recording
        text = say(
            "report.recording_synthetic" if recording.synthetic else "report.recording",
            when=f"{recording.recorded_at:%Y-%m-%d %H:%M}",
            source=_first_clause(recording.source) or None,
            parts=first_few([_first_clause(part) for part in recording.synthetic], 1),
        )
        return self.wording(text)


def _first_clause(text: str) -> str:
    return one_line(re.split(r"[;:,] | \(", text, maxsplit=1)[0], 60)
