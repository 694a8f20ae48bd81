"""Chooses whose stacks to take, and takes them beside the sample."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial

from . import java_stacks, native_stacks, polls, procfs, programs, python_stacks, snapshot
from .processes import Reading
from .procfs import Json, Mapping
from .programs import ToolFailed

MAX_PROCESSES = 64
MAX_NATIVE_THREADS = 4
MAX_PAUSED_THREADS = 16
SAMPLES = 10
GRACE_SECONDS = 1.0
SETTLE_SECONDS = 0.2
_RESTARTED_CALLS = ("futex", "mutex", "join", "sleep")
# Their stacks say nothing that their system calls do not.
_PLAIN_PROGRAMS = frozenset(
    {"bash", "sh", "dash", "csh", "tcsh", "zsh", "ksh", "slurm_script", "sleep", "flock", "timeout"}
)


class Stacks:
    def __init__(
        self, readings: dict[int, Reading], maps: dict[int, list[Mapping]], py_spy: str, end: float
    ):
        self._readings = readings
        self._maps = maps
        self._py_spy = py_spy
        self._end = end
        self._turns = threading.Semaphore(max(2, len(os.sched_getaffinity(0)) // 2))
        self._workers: list[threading.Thread] = []
        self._samples: dict[int, list[Json]] = defaultdict(list)
        self.attempts: dict[int, list[Json]] = {}
        self.failures: dict[tuple[str, str], None] = {}

    def start(self) -> None:
        own = [pid for pid in self._maps if procfs.owner(pid) == os.getuid()]
        own = [pid for pid in own if pid in self._readings and self._maps[pid]]
        if own and not procfs.read(f"/proc/{own[0]}/syscall") and procfs.owner(own[0]) is not None:
            self.failures["ptrace", "denied"] = None
        pollers = polls.choose({pid: self._readings[pid] for pid in own})
        for pid, tids in pollers.items():
            self._spawn(partial(self._watch, pid, tids))
        programs_ = [pid for pid in own if self._readings[pid].stat.name not in _PLAIN_PROGRAMS]
        for pid in programs_[:MAX_PROCESSES]:
            self._spawn(partial(self._sample, pid, pid in pollers))

    def finish(self) -> dict[int, list[Json]]:
        for worker in self._workers:
            worker.join(max(0.0, self._end + GRACE_SECONDS + 0.6 - time.monotonic()))
        return {pid: _merged(list(samples)) for pid, samples in list(self._samples.items())}

    def _spawn(self, work: Callable[[], None]) -> None:
        self._workers.append(threading.Thread(target=self._attempt, args=[work], daemon=True))
        self._workers[-1].start()

    def _attempt(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except ToolFailed as failure:
            self.failures[failure.tool, failure.reason] = None
            return False
        return True

    def _left(self) -> float:
        return self._end - time.monotonic()

    def _watch(self, pid: int, tids: list[int]) -> None:
        # It ends early, so that the last reading finds the process untraced.
        self.attempts[pid] = polls.watch(pid, tids, self._left() - SETTLE_SECONDS)

    def _sample(self, pid: int, is_traced: bool) -> None:
        time.sleep(SETTLE_SECONDS)
        names = {mapping.path.rpartition("/")[2] for mapping in self._maps[pid]}
        is_busy = bool(self._busy_threads(pid))
        takers: list[Callable[[], None]] = []
        if "libjvm.so" in names:
            # A thread dump shows why a JVM is idle. A busy one is not worth a safepoint.
            if not is_busy:
                self._attempt(lambda: self._add(pid, java_stacks.dump(pid, self._patience())))
            return
        is_python = any(name.startswith(("python", "libpython")) for name in names)
        if is_python and not any(name.startswith("python") for name in names):
            is_python = self._runs_python(pid)
        if is_python:
            takers.append(partial(self._take_python, pid, is_busy and not is_traced))
        uses_mpi = any(name.startswith("libmpi") for name in names)
        if (uses_mpi or not is_python) and not (is_traced and is_busy):
            writer = snapshot.CoreWriter(pid, self._maps[pid])
            takers.append(partial(self._take_native, pid, writer))
        for samples_left in range(SAMPLES if is_busy else 1, 0, -1):
            with self._turns:
                if self._left() <= 0:
                    return
                takers = [taker for taker in takers if self._attempt(taker)]
            if samples_left > 1:
                time.sleep(max(0.0, self._left() / samples_left - 0.05))

    def _runs_python(self, pid: int) -> bool:
        """Many programs link Python, and never start it."""
        try:
            py_spy = programs.find("py-spy", self._py_spy)
            return bool(python_stacks.dump(py_spy, pid, self._patience(), may_pause=False))
        except ToolFailed:
            return False

    def _patience(self) -> float:
        return self._left() + GRACE_SECONDS

    def _busy_threads(self, pid: int) -> list[int]:
        busy = []
        for tid, old in self._readings[pid].threads.items():
            now = procfs.stat(f"/proc/{pid}/task/{tid}")
            if now and (now.cpu - old.cpu > 0.025 or now.state == old.state == "R"):
                busy.append(tid)
        return busy

    def _bears_a_pause(self, pid: int) -> bool:
        """A pause makes some calls, such as epoll_wait, fail with EINTR. These just go on."""
        threads = self._readings[pid].threads.values()
        return len(threads) <= MAX_PAUSED_THREADS and all(
            each.state == "R" or (each.call and each.call["name"] in _RESTARTED_CALLS)
            for each in threads
        )

    def _take_python(self, pid: int, is_busy: bool) -> None:
        py_spy = programs.find("py-spy", self._py_spy)
        may_pause = is_busy and self._bears_a_pause(pid)
        for tries_left in (2, 1, 0):
            try:
                return self._add(pid, python_stacks.dump(py_spy, pid, self._patience(), may_pause))
            except ToolFailed as failure:
                # A running interpreter can change under the reader.
                if failure.reason != "failed" or not (tries_left or self._samples[pid]):
                    raise
        return None

    def _take_native(self, pid: int, writer: snapshot.CoreWriter) -> None:
        programs.find("eu-stack")
        threads = self._readings[pid].threads
        locked = [
            tid for tid, each in threads.items() if each.call and each.call["name"] == "mutex"
        ]
        chosen = self._busy_threads(pid)[:1] or dict.fromkeys([pid, *locked])
        for tid in list(chosen)[:MAX_NATIVE_THREADS]:
            if taken := snapshot.take(pid, tid):
                stack = {
                    "language": "native",
                    "tid": tid,
                    "fingerprint": taken.fingerprint(),
                    "paused": taken.paused * 1000,
                    "frames": native_stacks.unwind(writer.core(taken), self._patience()),
                }
                self._add(pid, [stack])

    def _add(self, pid: int, stacks: list[Json]) -> None:
        self._samples[pid] += stacks


def _merged(samples: list[Json]) -> list[Json]:
    """Fold equal stacks into one. Each sample leaves a number, equal where its values were."""
    numbers: dict[Hashable, int] = {None: 0}
    merged: dict[Hashable, Json] = {}
    for sample in samples:
        number = numbers.setdefault(sample.pop("fingerprint", None), len(numbers))
        paused = sample.pop("paused", 0.0)
        stack = merged.setdefault(repr(sample), sample | {"states": [], "paused_ms": 0.0})
        stack["states"].append(number)
        stack["paused_ms"] = max(stack["paused_ms"], paused)
    return list(merged.values())
