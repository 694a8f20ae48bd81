"""What happens between the two readings: memory, passing commands, and where the time goes."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from . import calls, procfs
from .procfs import Json

TICKS = 12
GLANCES_PER_TICK = 4
MAX_GLANCED = 16
MAX_PASSING = 12
MAX_SHARES = 3
OVERTIME_TICK_SECONDS = 0.1


class Watching:
    def __init__(self, everyone: Collection[int], job: Collection[int], glanced: list[int]):
        self._seen, self._family, self._job = set(everyone), set(job), list(job)
        self._glanced = glanced[:MAX_GLANCED]
        self._calls: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._in_storage: Counter[int] = Counter()
        self._passing: Counter[str] = Counter()
        self.memory: list[int] = []

    def until(self, end: float) -> None:
        for left in range(TICKS * GLANCES_PER_TICK, 0, -1):
            time.sleep(max(0.0, (end - time.monotonic()) / left))
            for pid in self._glanced:
                self._calls[pid][calls.name_and_target(pid)] += 1
                stat = procfs.stat(f"/proc/{pid}")
                self._in_storage[pid] += stat is not None and stat.state == "D"
            if left % GLANCES_PER_TICK == 1:
                stats = (procfs.stat(f"/proc/{pid}") for pid in self._job)
                self.memory.append(sum(stat.rss for stat in stats if stat))
                self._note_new_processes()

    def on_until(self, is_over: Callable[[], bool]) -> None:
        while not is_over():
            time.sleep(OVERTIME_TICK_SECONDS)
            self._note_new_processes()

    def passing(self) -> list[Json]:
        common = self._passing.most_common(MAX_PASSING)
        return [{"command": name, "count": count} for name, count in common]

    def time_spent(self, pid: int) -> list[Json]:
        """Return the share of the time that its main thread spent in each kind of call."""
        seen = self._calls.get(pid, Counter())
        return [
            {"call": name, "target": target, "share": count / seen.total()}
            for (name, target), count in seen.most_common(MAX_SHARES)
            if name
        ]

    def storage_share(self, pid: int) -> float | None:
        """Of the time, that its main thread waited for storage. This needs no ptrace."""
        return self._in_storage[pid] / (TICKS * GLANCES_PER_TICK) or None

    def _note_new_processes(self) -> None:
        for pid in sorted(set(procfs.numbered("/proc")) - self._seen):
            self._seen.add(pid)
            if (stat := procfs.stat(f"/proc/{pid}")) and stat.parent in self._family:
                self._family.add(pid)
                self._passing[stat.name] += 1
