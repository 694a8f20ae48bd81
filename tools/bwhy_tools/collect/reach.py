"""The files and folders that a job's processes show to be its own, and finding one by name."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.sources.read_rule import DELETED, Reach

MAX_PLACES = 8
_SECRET_OPTION = re.compile(
    r"(?i) -[\w.-]{0,40}(?:pass|pwd|secret|token|key|cred|auth)[\w-]{0,20}[= ](\S+)"
)


class Place(NamedTuple):
    host: str | None
    path: str
    # The descriptor of a process that has it open. That finds it when it is deleted, too.
    through: str | None = None


class JobPlaces:
    def __init__(self, look: Look):
        self.folders = _distinct(
            [Place(task.host, task.process.folder) for task in look.own if task.process.folder]
        )
        tasks = [*look.own, *_involved_outsiders(look)]
        self.secret_files = {path for task in tasks for path in _given_as_secrets(task)}
        files = _distinct(
            [
                place
                for each in (_open_files, _named_files)
                for task in tasks
                for place in each(task)
            ]
        )
        self.files = [each for each in files if each.path not in self.secret_files]

    @property
    def reach(self) -> Reach:
        return Reach([each.path for each in self.folders], {each.path for each in self.files})

    def meant_by(self, path: str, host: str | None) -> list[Place]:
        """A relative path may be the end of a file's, or lie in any process's folder."""
        ending = posixpath.join("/", path)

        def is_meant(place: Place) -> bool:
            names = (place.path, place.path.removesuffix(DELETED), place.through or "")
            if path.startswith("/"):
                return path in names
            return any(name.endswith(ending) for name in names)

        found = [each for each in self.files if is_meant(each)]
        found += [each._replace(path=joined(each.path, path)) for each in self.folders]
        return _distinct([each for each in found if host in (None, each.host)])[:MAX_PLACES]


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _distinct(places: Sequence[Place]) -> list[Place]:
    return list({(each.host, each.path): each for each in reversed(places)}.values())[::-1]


def _open_files(task: Task) -> Iterator[Place]:
    for file in task.process.files:
        if file.target.startswith("/") and not file.target.startswith("/memfd:"):
            yield Place(task.host, file.target, f"/proc/{task.process.pid}/fd/{file.fd}")


def _named_files(task: Task) -> Iterator[Place]:
    """Its script, the sources in its stacks, and whatever its command line names."""
    process = task.process
    names = [process.script_file]
    names += [frame.file for stack in process.stacks for frame in stack.frames]
    names += [word.rpartition("=")[2] for word in process.command.split()]
    # Slurm's copy of a script is as secret as the file that was submitted.
    hidden = "/slurm_script" if process.is_script_withheld or not process.script_file else None
    for name in names:
        is_a_path = "/" in name or "." in name
        if is_a_path and not (hidden and name.endswith(hidden)):
            yield Place(task.host, joined(process.folder or "/", name))


def _given_as_secrets(task: Task) -> Iterator[str]:
    for name in _SECRET_OPTION.findall(task.process.command):
        yield joined(task.process.folder or "/", name.removeprefix("file:"))


def _involved_outsiders(look: Look) -> list[Task]:
    """Those that hold a lock or the other end of a pipe or socket, and not every neighbour."""
    holders = {(each.host, lock.pid) for each in look.inspections for lock in each.locks}
    found = [task for task in look.tasks if (task.host, task.process.pid) in holders]
    for task in look.own:
        found += [peer for socket in look.sockets(task) for peer in look.peers(task, socket)]
        written = (file.target for file in task.process.files if file.target.startswith("pipe:"))
        found += [each for target in written for each, _ in look.openers(task.host, target)]
    family = (each for task in found if not task.in_job for each in task.family())
    return list(dict.fromkeys(family))
