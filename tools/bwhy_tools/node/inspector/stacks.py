"""Chooses whose stacks to take, and takes them beside the sample."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from functools import partial

from . import (
    JVM_THREADS,
    frame_pointers,
    namespaces,
    native_stacks,
    procfs,
    programs,
    python_stacks,
    shells,
    snapshot,
)
from .processes import Reading
from .procfs import Json, Mapping
from .programs import Failures, ToolFailed, noting_failure
from .request import Request

MAX_PROCESSES = 64
MAX_NATIVE_THREADS = 6
# A stack that ends early says enough if it has more. A JIT compiler's frames always end one.
FEW_FRAMES = 4
SAMPLES = 10
GRACE_SECONDS = 1.0
SETTLE_SECONDS = 0.2
# Their stacks say nothing that their system calls do not.
_PLAIN_PROGRAMS = frozenset(
    {"bash", "sh", "dash", "csh", "tcsh", "zsh", "ksh", "slurm_script", "sleep", "flock", "timeout"}
)


class Stacks:
    def __init__(
        self,
        readings: dict[int, Reading],
        maps: dict[int, list[Mapping]],
        request: Request,
        end: float,
        failures: Failures,
    ):
        self._readings = readings
        self._maps = maps
        self._request = request
        self._end = end
        self._failures = failures
        self._turns = threading.Semaphore(programs.allowance.turns)
        self._workers: list[threading.Thread] = []
        self._samples: dict[int, list[Json]] = defaultdict(list)

    def start(self, traced: Collection[int]) -> None:
        """A process can have only one tracer, so those in `traced` are not paused."""
        pids = [
            pid for pid, each in self._readings.items() if each.stat.name not in _PLAIN_PROGRAMS
        ]
        pids = [pid for pid in pids if not shells.name_of(pid)]
        if len(pids) > MAX_PROCESSES:
            self._failures["stacks", "limit"] = None
        for pid in pids[:MAX_PROCESSES]:
            work = partial(self._sample, pid, self._request.may_pause and pid not in traced)
            self._workers.append(threading.Thread(target=work, daemon=True))
            self._workers[-1].start()

    def finish(self) -> dict[int, list[Json]]:
        for worker in self._workers:
            worker.join(max(0.0, self._end + GRACE_SECONDS + 0.6 - time.monotonic()))
            if worker.is_alive():
                self._failures["stacks", "timeout"] = None
        return {pid: _merged(list(samples)) for pid, samples in list(self._samples.items())}

    def _attempt(self, work: Callable[[], None]) -> bool:
        with noting_failure(self._failures):
            work()
            return True
        return False

    def _left(self) -> float:
        return self._end - time.monotonic()

    def _sample(self, pid: int, may_pause: bool) -> None:
        time.sleep(SETTLE_SECONDS)
        is_busy = bool(self._busy_threads(pid))
        if procfs.is_32_bit(self._maps[pid]):
            return
        takers = self._takers(pid, is_busy, may_pause)
        for samples_left in range(SAMPLES if is_busy else 1, 0, -1):
            with self._turns:
                if self._left() <= 0:
                    return
                takers = [taker for taker in takers if self._attempt(taker)]
            if samples_left > 1:
                time.sleep(max(0.0, self._left() / samples_left - 0.05))

    def _takers(self, pid: int, is_busy: bool, may_pause: bool) -> list[Callable[[], None]]:
        names = {mapping.path.rpartition("/")[2] for mapping in self._maps[pid]}
        is_java = any(each.name == "VM Thread" for each in self._readings[pid].threads.values())
        if is_java and self._request.may_pause:
            from . import java_stacks

            if self._attempt(lambda: self._add(pid, java_stacks.dump(pid, self._patience()))):
                return []
        # eu-stack cannot name the code that a JVM has compiled.
        if is_java and is_busy:
            return []
        is_python = any(name.startswith("python") for name in names)
        if not is_python and any(name.startswith("libpython") for name in names):
            is_python = self._runs_python(pid)
        takers: list[Callable[[], None]] = []
        if is_python:
            takers.append(partial(self._take_python, pid, is_busy, may_pause and is_busy))
        # Python's own frames end where it calls a library that is written in C.
        main_call = getattr(self._readings[pid].threads.get(pid), "call", None) or {}
        is_locked = main_call.get("name") in ("futex", "mutex") and not main_call.get("timed")
        if not is_python or is_locked or any(name.startswith("libmpi") for name in names):
            writer = snapshot.CoreWriter(pid, self._maps[pid])
            takers.append(partial(self._take_native, pid, writer, is_java, may_pause))
        return takers

    def _runs_python(self, pid: int) -> bool:
        """Many programs link Python, and never start it."""
        try:
            with self._turns:
                return bool(python_stacks.dump(self._py_spy(), pid, self._patience()))
        except ToolFailed:
            return False

    def _py_spy(self) -> str:
        return programs.find("py-spy", self._request.py_spy)

    def _patience(self) -> float:
        return self._left() + GRACE_SECONDS

    def _busy_threads(self, pid: int) -> list[int]:
        busy = []
        for tid, old in self._readings[pid].threads.items():
            now = procfs.stat(f"/proc/{pid}/task/{tid}")
            if now and (now.cpu - old.cpu > 0.025 or now.state == old.state == "R"):
                busy.append(tid)
        return busy

    def _take_python(self, pid: int, is_busy: bool, may_pause: bool) -> None:
        dump = partial(python_stacks.dump, self._py_spy(), pid, may_pause=may_pause)
        # A running interpreter can change under the reader, and its variables most of all.
        for tries_left in (2, 1, 0):
            try:
                return self._add(pid, dump(self._patience(), is_busy and tries_left > 0))
            except ToolFailed as failure:
                if failure.reason != "failed" or not (tries_left or self._samples[pid]):
                    raise
        return None

    def _take_native(
        self, pid: int, writer: snapshot.CoreWriter, is_java: bool, may_pause: bool
    ) -> None:
        programs.find("eu-stack")
        threads = self._readings[pid].threads
        for tid in self._busy_threads(pid)[:1] or self._waiting_threads(pid, is_java):
            if taken := _snapshot(pid, tid, may_pause):
                stack = {
                    "language": "native",
                    "tid": tid,
                    "thread": threads[tid].name if is_java else None,
                    "fingerprint": taken.fingerprint,
                    "frames": self._unwind(pid, writer, taken),
                }
                self._samples[pid].append(stack)

    def _unwind(
        self, pid: int, writer: snapshot.CoreWriter, taken: snapshot.Snapshot
    ) -> list[Json]:
        frames, stopped_at = native_stacks.unwind(writer.core(taken), self._patience())
        if stopped_at and taken.lacks("bp"):
            stack_pointer = taken.register("sp")
            if pointer := frame_pointers.find(pid, self._maps[pid], stack_pointer, stopped_at):
                whole = writer.core(taken.with_register("bp", pointer))
                frames, stopped_at = native_stacks.unwind(whole, self._patience())
        if stopped_at and len(frames) <= FEW_FRAMES:
            self._failures["stacks", "cut"] = None
        return _on_the_host(pid, frames)

    def _waiting_threads(self, pid: int, is_java: bool) -> list[int]:
        threads = self._readings[pid].threads
        if is_java:
            # Its first thread only waits for the one that runs `main`.
            chosen = [
                tid
                for tid in threads
                if tid != pid and not threads[tid].name.startswith(JVM_THREADS)
            ]
        else:
            locked = (
                tid for tid, each in threads.items() if (each.call or {}).get("name") == "mutex"
            )
            chosen = list(dict.fromkeys([pid, *locked]))
        return chosen[:MAX_NATIVE_THREADS]

    def _add(self, pid: int, stacks: list[Json]) -> None:
        """A runtime in a container names its threads and its files as it knows them."""
        for stack in stacks:
            stack["frames"] = _on_the_host(pid, stack["frames"])
            for key in ("tid", "blocked_by") if namespaces.has_its_own(pid, "pid") else ():
                if stack.get(key) and stack[key] not in self._readings[pid].threads:
                    stack[key] = namespaces.host_tid(pid, stack[key])
        self._samples[pid] += stacks


def _on_the_host(pid: int, frames: list[Json]) -> list[Json]:
    return [
        frame | {"file": namespaces.host_path(pid, frame["file"])} if frame.get("file") else frame
        for frame in frames
    ]


def _snapshot(pid: int, tid: int, may_pause: bool) -> snapshot.Snapshot | None:
    """Return nothing for a thread that is gone, stopped or stuck outside a call."""
    if asleep := snapshot.of_sleeping_thread(pid, tid):
        return asleep
    stat = procfs.stat(f"/proc/{pid}/task/{tid}")
    if not stat or stat.state != "R":
        return None
    if may_pause:
        from . import pauses

        return pauses.of_running_thread(pid, tid)
    return snapshot.of_running_thread(tid)


def _merged(samples: list[Json]) -> list[Json]:
    """Fold equal stacks into one. Each sample leaves a number, equal where its values were."""
    python_stacks.add_fingerprints(samples)
    numbers: dict[Hashable, int] = {None: 0}
    merged: dict[Hashable, Json] = {}
    for sample in samples:
        number = numbers.setdefault(sample.pop("fingerprint", None), len(numbers))
        stack = merged.setdefault(repr(sample), sample | {"states": []})
        stack["states"].append(number)
    return list(merged.values())
