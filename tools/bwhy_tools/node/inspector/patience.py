"""Calls that may never return: any on a dead mount, and some on a process that is stuck on one."""

import queue
import threading
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")

PATIENCE_SECONDS = 1.0
MAX_HUNG = 6


class Patience:
    """Remembers the places that did not answer, so that each costs one wait at most."""

    def __init__(self, seconds: float = PATIENCE_SECONDS):
        self._seconds = seconds
        self.hung: list[str] = []

    def each(
        self, items: Iterable[Item], call: Callable[[Item], Value], place: Callable[[Item], str]
    ) -> dict[Item, Value]:
        """Return what `call` gives for each item, without the items whose place hangs."""
        results: dict[Item, Value] = {}
        left = list(items)
        while len(self.hung) < MAX_HUNG:
            if self.hung:
                left = [item for item in left if place(item) not in self.hung]
            done = self._until_one_hangs(left, call)
            results.update(zip(left, done, strict=False))
            left = left[len(done) :]
            if not left:
                break
            self.hung.append(place(left[0]))
        return results

    def _until_one_hangs(self, items: list[Item], call: Callable[[Item], Value]) -> list[Value]:
        done: list[Value] = []
        outcome: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()
        abandoned = threading.Event()

        def work() -> None:
            try:
                for item in items:
                    done.append(call(item))
                    if abandoned.is_set():
                        return
                outcome.put(None)
            except Exception as error:  # noqa: BLE001 - raised again in the calling thread
                outcome.put(error)

        threading.Thread(target=work, daemon=True).start()
        while True:
            count = len(done)
            try:
                if error := outcome.get(timeout=self._seconds):
                    raise error
                return done
            except queue.Empty:
                if len(done) == count:
                    abandoned.set()
                    return done[:count]


def process_place(pid: int) -> str:
    return f"/proc/{pid}"
