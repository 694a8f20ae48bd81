"""Running `tail`, `grep` and the like on recorded text, in a scratch folder."""

import os
import posixpath
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bwhy_tools.site import Command, Output
from bwhy_tools.site.process import run_process
from bwhy_tools.site.recording import RecordedFile

# These show sizes, so they get files of the recorded size. The others get the recorded text.
_SIZE_READERS = ("ls", "du", "stat", "find")


async def run_on_recorded(command: Command, files: Iterable[RecordedFile]) -> Output:
    with tempfile.TemporaryDirectory(prefix="bwhy-replay-") as root:
        for file in files:
            path = posixpath.normpath("/" + file.path.lstrip("/"))
            with suppress(OSError, ValueError):
                _write(Path(root + path), file, command.argv[0] in _SIZE_READERS)
        # What follows "--" is a pattern, which may look like a path.
        pattern_at = command.argv.index("--") + 1 if "--" in command.argv else -1
        argv = [
            root + word if word.startswith("/") and at != pattern_at else word
            for at, word in enumerate(command.argv)
        ]
        result = await run_process(
            replace(command, argv=argv, env={**command.env, "PATH": os.defpath}), "utf-8"
        )
    return replace(
        result,
        command=command,
        stdout=result.stdout.replace(root, ""),
        stderr=result.stderr.replace(root, ""),
        head=result.head.replace(root, ""),
    )


def _write(path: Path, file: RecordedFile, at_full_size: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(file.tail, encoding="utf-8", errors="replace")
    if at_full_size:
        os.truncate(path, file.size)
    os.utime(path, (file.mtime.timestamp(), file.mtime.timestamp()))
