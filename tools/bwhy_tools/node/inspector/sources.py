"""The lines of the user's own code at which processes stand."""

from . import procfs
from .descriptors import Descriptor
from .procfs import Json
from .storage import Storage

MAX_FILES = 24
MAX_SOURCE_BYTES = 1 << 19
MAX_LINE_CHARS = 160
MAX_BEFORE_BYTES = 600
MAX_SCRIPT_CHARS = 1500
# bash reads its script through 255, and dash through 10.
_SCRIPT_FDS = (255, 10)
_LIBRARY_FOLDERS = ("/site-packages/", "/dist-packages/", "/lib/python", "/usr/include/")


def add_source_lines(stacks: list[Json], storage: Storage) -> None:
    """Give the text of its line to the innermost frame of each stack that is not a library's."""
    frames = []
    for stack in stacks:
        frames += [frame for frame in stack["frames"] if _is_users(frame.get("file") or "")][:1]
    paths = list(dict.fromkeys(frame["file"] for frame in frames))[:MAX_FILES]
    texts = storage.each(paths, lambda path: procfs.read_at(path, 0, MAX_SOURCE_BYTES).split(b"\n"))
    for frame in frames:
        lines = texts.get(frame["file"], [])
        if 0 < (frame.get("line") or 0) <= len(lines):
            text = lines[frame["line"] - 1].decode(errors="replace")
            frame["text"] = text.strip()[:MAX_LINE_CHARS]
            before = b"\n".join(lines[: frame["line"] - 1])[-MAX_BEFORE_BYTES:]
            frame["before"] = before.decode(errors="replace")


def _is_users(path: str) -> bool:
    return path.startswith("/") and not any(folder in path for folder in _LIBRARY_FOLDERS)


def script_so_far(descriptors: dict[int, Descriptor], storage: Storage) -> str:
    """Return the end of what a shell has read. bash reads no further than the running command."""
    for fd in _SCRIPT_FDS:
        script = descriptors.get(fd)
        if script and script.is_on_disk and script.offset and not script.writes:
            return _text_before(script.target, script.offset, storage)
    return ""


def _text_before(path: str, offset: int, storage: Storage) -> str:
    start = max(0, offset - MAX_SCRIPT_CHARS)
    read = storage.each([path], lambda path: procfs.read_at(path, start, offset - start))
    data = read.get(path, b"")
    return "" if b"\0" in data else data.decode(errors="replace")
