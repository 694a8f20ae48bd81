"""Which processes are the job's, and which others it may be waiting for."""

import os
from collections import defaultdict
from collections.abc import Iterable

from . import namespaces, procfs
from .patience import Patience, process_place
from .procfs import Stat
from .request import Request

OWN_FOLDER = __file__.rpartition("/")[0]
MAX_LINKS = 12_000
MAX_NEIGHBOURS = 48


def with_descendants(pids: Iterable[int], census: dict[int, Stat]) -> set[int]:
    children = defaultdict(list)
    for pid, stat in census.items():
        children[stat.parent].append(pid)
    found: set[int] = set()
    left = [pid for pid in pids if pid in census]
    while left:
        if (pid := left.pop()) not in found:
            found.add(pid)
            left += children[pid]
    return found


class Members:
    def __init__(self, request: Request, patience: Patience):
        self._request = request
        self._patience = patience
        self._seen: set[int] = set()
        self.job: set[int] = set()
        self.onlookers: set[int] = set()

    def update(self, census: dict[int, Stat]) -> None:
        """Take in the processes that are new since the last call."""
        new = [pid for pid in census if pid not in self._seen]
        self._seen.update(new)
        tagged = []
        if self._request.tags:
            answers = self._patience.each(new, self._is_tagged, process_place)
            # LSF gives a job's id also to `nios`, which waits for that job where it was submitted.
            tagged = [pid for pid in answers if answers[pid] and census[pid].name != "nios"]
        job = with_descendants([*self.job, *tagged, *self._request.roots], census)
        # A launcher gives an inspector, this one or another, the job's own variables.
        commands = self._patience.each(job.intersection(new), procfs.arguments, process_place)
        inspectors = [pid for pid, words in commands.items() if OWN_FOLDER in words]
        self.onlookers |= with_descendants([os.getpid(), *inspectors], census)
        self.onlookers |= _ancestors(os.getpid(), census)
        self.job = job - self.onlookers

    def _is_tagged(self, pid: int) -> bool:
        return procfs.variables(pid, list(self._request.tags)) == self._request.tags

    def hidden_by_their_group(self, census: dict[int, Stat]) -> set[int]:
        """Return the primary groups of the user's processes that cannot be read for that reason."""
        # With no process found, any of the user's may be the job's.
        ids = (procfs.ids(pid) for pid in self.job or census)
        groups = {each.gid for each in ids if each and each.uid == os.getuid() != 0}
        return groups - {os.getgid()}

    def neighbours(
        self, census: dict[int, Stat], shared: set[str], holders: set[int], folders: list[str]
    ) -> set[int]:
        """Find outsiders that hold a lock, have one of `shared` open, or work in `folders`."""
        inside = tuple(f"{folder.rstrip('/')}/" for folder in folders if folder != "/")
        sharing, nearby = [], []
        links_left = MAX_LINKS
        for pid in sorted(census.keys() - self.job - self.onlookers, reverse=True):
            if not (folder := namespaces.link(pid, "cwd")):
                continue
            fds = procfs.numbered(f"/proc/{pid}/fd")[:64] if links_left > 0 else []
            links_left -= len(fds)
            targets = [namespaces.link(pid, f"fd/{fd}") for fd in fds]
            if not shared.isdisjoint(targets):
                sharing.append(pid)
            elif any(path.startswith(inside) for path in (f"{folder}/", *targets)):
                nearby.append(pid)
        # A server's other workers often say in their titles what holds up this one.
        kin = {(census[pid].parent, census[pid].name) for pid in sharing}
        nearby += [pid for pid, stat in census.items() if (stat.parent, stat.name) in kin]
        found: list[int] = []
        for group in (holders - self.job, sharing, nearby):
            family = with_descendants(group, census) - self.job - self.onlookers
            found += sorted(family.difference(found))
        return set(found[:MAX_NEIGHBOURS])


def _ancestors(pid: int, census: dict[int, Stat]) -> set[int]:
    found = set()
    while pid in census and pid not in found:
        found.add(pid)
        pid = census[pid].parent
    return found
