"""Running `tail`, `grep` and the like on recorded text, in a scratch folder."""

import os
import posixpath
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bwhy_tools.base.errors import CouldNotLook, Gap, not_recorded
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.site import Command, Output
from bwhy_tools.site.process import run_process
from bwhy_tools.site.recording import RecordedFile

# These show sizes, so they get files of the recorded size. The others get the recorded text.
_SIZE_READERS = ("ls", "du", "stat", "find")


async def run_on_recorded(command: Command, files: Mapping[str, RecordedFile]) -> Output:
    """Raises `CouldNotLook` if none of the files that it names was recorded."""
    # What follows "--" is a pattern, which may look like a path.
    pattern_at = command.argv.index("--") + 1 if "--" in command.argv else -1
    places = [at for at, word in enumerate(command.argv) if word[:1] == "/" and at != pattern_at]
    lacks = [_what_is_lacking(command.argv[at], command.argv[0], files) for at in places]
    if places and all(each and each.kind for each in lacks):
        raise CouldNotLook(not_recorded(command.source))
    with tempfile.TemporaryDirectory(prefix="bwhy-replay-") as root:
        for file in files.values():
            path = posixpath.normpath("/" + file.path.lstrip("/"))
            with suppress(OSError, ValueError):
                _write(Path(root + path), file, command.argv[0] in _SIZE_READERS)
        argv = [root + word if at in places else word for at, word in enumerate(command.argv)]
        result = await run_process(
            replace(command, argv=argv, env={**command.env, "PATH": os.defpath}), "utf-8"
        )
    remarks = "".join(f"{Wording()(gap.text)}\n" for gap in lacks if gap)
    return replace(
        result,
        command=command,
        stdout=result.stdout.replace(root, ""),
        stderr=result.stderr.replace(root, "") + remarks,
        head=result.head.replace(root, ""),
    )


def _what_is_lacking(path: str, program: str, files: Mapping[str, RecordedFile]) -> Gap | None:
    """A file that was only listed must not pass for empty, nor one that was not for absent."""
    file = files.get(posixpath.normpath(path))
    if file is None and any(each.startswith(path.rstrip("/") + "/") for each in files):
        return Gap(path, say("file.in_a_replay"))
    if file and (program in _SIZE_READERS or file.is_whole):
        return None
    if file and file.tail:
        return Gap(path, say("file.end_recorded", size=len(file.tail.encode(errors="replace"))))
    return not_recorded(path)


def _write(path: Path, file: RecordedFile, at_full_size: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(file.tail, encoding="utf-8", errors="replace")
    if at_full_size:
        os.truncate(path, file.size)
    os.utime(path, (file.mtime.timestamp(), file.mtime.timestamp()))
