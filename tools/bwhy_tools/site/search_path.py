"""Finding programs, where a folder in PATH may be on a dead mount."""

import logging
import os
import shutil
import threading
import time
from contextlib import suppress

PATIENCE_SECONDS = 2.0
FRESH_SECONDS = 10.0
log = logging.getLogger(__name__)


class _Knock(threading.Thread):
    """Unlike a folder's status, its free space never comes from this host's cache."""

    def __init__(self, folder: str):
        super().__init__(daemon=True)
        self._folder = folder
        self._at = time.monotonic()
        self._is_reported = False
        self.start()

    def run(self) -> None:
        with suppress(OSError, ValueError):
            os.statvfs(self._folder)

    @property
    def is_stale(self) -> bool:
        return not self.is_alive() and time.monotonic() - self._at > FRESH_SECONDS

    def is_answered(self) -> bool:
        self.join(max(0.0, self._at + PATIENCE_SECONDS - time.monotonic()))
        if self.is_alive() and not self._is_reported:
            self._is_reported = True
            log.warning("The folder %s in PATH does not answer, and is passed over.", self._folder)
        return not self.is_alive()


_knocks: dict[str, _Knock] = {}


def answering(path: str) -> str:
    """Return `path` without the folders that hang."""
    folders = path.split(":")
    for folder in folders:
        if folder not in _knocks or _knocks[folder].is_stale:
            _knocks[folder] = _Knock(folder)
    return ":".join(folder for folder in folders if _knocks[folder].is_answered())


def has_program(name: str) -> bool:
    return shutil.which(name, path=answering(os.environ.get("PATH", os.defpath))) is not None
