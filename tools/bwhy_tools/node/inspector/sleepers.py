"""Chooses whose attempts to watch, and watches them beside the sample."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable

from . import JVM_THREADS, attempts, c_library, procfs, shells
from .attempts import Attempt, Watch
from .processes import Reading, turns_on_a_cpu
from .procfs import Json, Mapping
from .programs import Failures, noting_failure

MAX_PROCESSES = 8
MAX_THREADS = 12
MAX_WATCHES = 24
MAX_TRACED = 4
# A trace ends this early, so that the last reading finds the process untraced.
SETTLE_SECONDS = 0.2
# What a poller tries, it tries this soon after it wakes.
WAKING_SECONDS = 0.25
NEAR_SECONDS = 5.5
BUSY_SHARE = 0.5


class Sleepers:
    def __init__(
        self,
        readings: dict[int, Reading],
        maps: dict[int, list[Mapping]],
        end: float,
        failures: Failures,
    ):
        self._readings = readings
        self._maps = maps
        self._failures = failures
        self._workers: list[threading.Thread] = []
        self._attempts: dict[int, list[Attempt]] = defaultdict(list)
        self._end = end
        self._is_over = threading.Event()
        self.traced: set[int] = set()

    def watch(self) -> None:
        watches: list[Watch] = []
        for pid in self._chosen():
            # These shells' paths are gone before they can be read, so their script is read instead.
            if shells.name_of(pid) in shells.BOURNE or pid in self.traced:
                continue
            if procfs.is_32_bit(self._maps[pid]):
                continue
            functions = c_library.functions(pid, self._maps[pid])
            for tid in self._threads_of(pid)[: MAX_WATCHES - len(watches)]:
                with noting_failure(self._failures):
                    watches.append(Watch(pid, tid, functions))
        self._spawn(threading.Thread(target=self._read, args=[watches], daemon=True))

    def trace(self) -> None:
        """Unlike a watch this sees every program and every call, and pauses it at each."""
        self.traced = set([pid for pid in self._chosen() if self._naps(pid)][:MAX_TRACED])
        for pid in self.traced:
            self._spawn(threading.Thread(target=self._trace, args=[pid], daemon=True))

    def wake_ups(self, start: float, longest: float) -> Callable[[], bool]:
        """Make a test of whether each thread whose nap ends within `longest` has woken since."""
        due = {
            (pid, tid): start + seconds + WAKING_SECONDS
            for pid in self._chosen()
            if shells.name_of(pid) not in shells.BOURNE
            for tid, seconds in self._timers(pid).items()
            # A timeout that is not a plain sleep may be any server's or runtime's.
            if seconds <= (longest if self._sleeps(pid, tid) else min(longest, NEAR_SECONDS))
        }

        def have_all_woken() -> bool:
            now = time.monotonic()
            for (pid, tid), deadline in due.items():
                if turns_on_a_cpu(pid, tid) != self._readings[pid].threads[tid].runs:
                    due[pid, tid] = min(deadline, now + WAKING_SECONDS)
            return all(deadline <= now for deadline in due.values())

        # For those that woke in the sample, there is nothing to wait for.
        for pid, tid in list(due):
            if turns_on_a_cpu(pid, tid) != self._readings[pid].threads[tid].runs:
                del due[pid, tid]
        return have_all_woken

    def _timers(self, pid: int) -> dict[int, float]:
        """Return for how long, at most, each thread goes on sleeping. A shell has `sleep` do so."""
        threads = self._readings[pid].threads
        calls = {
            tid: each.call for tid, each in threads.items() if not each.name.startswith(JVM_THREADS)
        }
        for child, reading in self._readings.items():
            if reading.stat.parent == pid and reading.stat.name == "sleep":
                calls[pid] = reading.threads[child].call if child in reading.threads else None
        return {tid: call["seconds"] for tid, call in calls.items() if call and call.get("seconds")}

    def _sleeps(self, pid: int, tid: int) -> bool:
        call = self._readings[pid].threads[tid].call or {}
        return call.get("name") not in ("poll", "futex")

    def finish(self) -> dict[int, list[Json]]:
        self._is_over.set()
        for worker in self._workers:
            worker.join(1)
        return {pid: attempts.counted(found) for pid, found in list(self._attempts.items())}

    def _spawn(self, worker: threading.Thread) -> None:
        self._workers.append(worker)
        worker.start()

    def _chosen(self) -> list[int]:
        """Those that are seen to nap come first, and then the youngest."""
        readings = self._readings
        idle = [pid for pid in readings if readings[pid].stat.name != "sleep"]
        idle = [pid for pid in idle if not _has_been_busy(readings[pid])]
        idle.sort(key=lambda pid: (not self._naps(pid), -readings[pid].stat.started))
        return idle[:MAX_PROCESSES]

    def _naps(self, pid: int) -> bool:
        children = (each.stat for each in self._readings.values() if each.stat.parent == pid)
        calls = (thread.call for thread in self._readings[pid].threads.values())
        is_timed = any(call and (call.get("timed") or call["name"] == "restart") for call in calls)
        return is_timed or any(child.name == "sleep" for child in children)

    def _threads_of(self, pid: int) -> list[int]:
        threads = self._readings[pid].threads
        tids = [tid for tid in threads if not threads[tid].name.startswith(JVM_THREADS)]
        return tids if len(tids) <= MAX_THREADS and self._naps(pid) else [pid]

    def _read(self, watches: list[Watch]) -> None:
        attempts.read_until(watches, self._is_over.is_set)
        for watch in watches:
            self._attempts[watch.pid] += watch.attempts
            watch.close()

    def _trace(self, pid: int) -> None:
        from . import pauses

        seconds = self._end - time.monotonic() - SETTLE_SECONDS
        with noting_failure(self._failures):
            self._attempts[pid] = pauses.traced_attempts(pid, self._threads_of(pid), seconds)


def _has_been_busy(reading: Reading) -> bool:
    stat = reading.stat
    return stat.state == "R" and stat.cpu > BUSY_SHARE * (procfs.uptime() - stat.started)
