"""The private folder in which a user's menus and audit log are kept."""

import math
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from bwhy_tools.base.concurrency import within
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.wording import say

T = TypeVar("T")


def open_private(path: str, flags: int) -> int:
    """An opener for `open`: only the owner may read a new file, and a link is not followed."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def put(path: Path, text: str) -> None:
    """Write a file whole, in a folder of its kind. Another run may be reading it."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)


def forget_old(folder: Path, seconds: float, most: float = math.inf) -> None:
    ages = {}
    for path in folder.iterdir():
        # Another run may be doing the same.
        with suppress(FileNotFoundError):
            ages[path] = time.time() - path.stat().st_mtime
    for place, path in enumerate(sorted(ages, key=ages.__getitem__)):
        if ages[path] > seconds or place >= most:
            path.unlink(missing_ok=True)


class StateFolder:
    def __init__(self, settings: Settings):
        state_home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
        self.path = settings.state_dir or state_home / "bwhy"
        self._timeout = settings.file_timeout

    async def use(self, work: Callable[[Path], T]) -> T:
        """Do file work under a time limit, since home directories are on NFS."""
        try:
            return await within(self._timeout, self._in_folder, work)
        except OSError as error:
            why = error.strerror or say("gap.file_hung", seconds=f"{self._timeout:g}")
            raise BwhyError(say("error.state_unusable", path=self.path, why=why)) from error

    def _in_folder(self, work: Callable[[Path], T]) -> T:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = self.path.stat()
        # Whoever can write here can put commands into a menu.
        if status.st_uid != os.geteuid() or status.st_mode & 0o022:
            raise BwhyError(say("error.state_not_private", path=self.path))
        return work(self.path)
