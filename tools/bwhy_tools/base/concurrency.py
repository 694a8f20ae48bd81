"""Asking several things at the same time, and asking each only once."""

import asyncio
import contextvars
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

import anyio
import anyio.to_thread

from bwhy_tools.base.errors import BwhyError, CouldNotLook, Gap

T = TypeVar("T")
U = TypeVar("U")


async def gather(work: Iterable[Awaitable[T]]) -> list[T]:
    """Await everything at once. A `BwhyError` is raised as itself, after the rest has ended."""
    results: dict[int, T] = {}
    errors: dict[int, BwhyError] = {}

    async def finish(position: int, awaitable: Awaitable[T]) -> None:
        try:
            results[position] = await awaitable
        except BwhyError as error:
            errors[position] = error

    async with anyio.create_task_group() as group:
        for position, awaitable in enumerate(work):
            group.start_soon(finish, position, awaitable)
    if errors:
        raise errors[min(errors)]
    return [results[position] for position in sorted(results)]


async def both(first: Awaitable[T], second: Awaitable[U]) -> tuple[T, U]:
    work: list[Awaitable[Any]] = [first, second]
    first_result, second_result = await gather(work)
    return first_result, second_result


async def in_turns(work: Callable[[T], Awaitable[None]], items: Iterable[T], at_once: int) -> None:
    """Work through many items, with only a few in hand at a time."""
    remaining = iter(items)

    async def worker() -> None:
        for item in remaining:
            await work(item)

    await gather(worker() for _ in range(at_once))


async def off_the_loop(work: Callable[..., T], *arguments: Any) -> T:
    """Parse in a thread, so that one user's large text does not hold up a shared server."""
    return await anyio.to_thread.run_sync(work, *arguments)


async def within(seconds: float, work: Callable[..., T], *arguments: Any) -> T:
    """Do file work that may hang, as it does on a dead mount. Raises TimeoutError.

    The thread is a daemon. Python would wait for one of a pool's before it exits, and so for ever.
    """
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work(*arguments))
        except BaseException as error:  # noqa: BLE001 - raised again in the task that waits
            outcome.set_exception(error)

    with anyio.fail_after(seconds):
        async with anyio.to_thread.current_default_thread_limiter():
            threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
            return await asyncio.wrap_future(outcome)


async def or_gap(work: Awaitable[T]) -> T | Gap:
    try:
        return await work
    except CouldNotLook as error:
        return error.gap


async def or_else(work: Awaitable[T], default: U) -> T | U:
    """For an answer that only adds to others, so that its gap need not be told."""
    answer = await or_gap(work)
    return default if isinstance(answer, Gap) else answer


class Once:
    """Shares one answer, or one failure, among all who ask the same question."""

    def __init__(self, recent: "Recent | None" = None):
        self._recent = recent
        self.oldest_age: float | None = None  # of the answers that came from `recent`
        self._locks: defaultdict[Hashable, anyio.Lock] = defaultdict(anyio.Lock)
        self._outcomes: dict[Hashable, object] = {}

    async def get(self, question: Hashable, ask: Callable[[], Awaitable[T]]) -> T:
        async with self._locks[question]:
            if question not in self._outcomes:
                self._outcomes[question] = await self._outcome(question, ask)
        outcome = self._outcomes[question]
        if isinstance(outcome, BwhyError):
            raise outcome
        return cast(T, outcome)

    async def _outcome(self, question: Hashable, ask: Callable[[], Awaitable[object]]) -> object:
        if self._recent is None:
            return await _answer_or_error(ask)
        outcome, age = await self._recent.get(question, ask)
        self.oldest_age = max(age, self.oldest_age or 0)
        return outcome


class Recent:
    """Shares answers and failures among requests, for `seconds` after each arrived."""

    def __init__(self, seconds: float):
        self._seconds = seconds
        self._locks: defaultdict[Hashable, anyio.Lock] = defaultdict(anyio.Lock)
        self._kept: dict[Hashable, tuple[object, float]] = {}

    async def get(
        self, question: Hashable, ask: Callable[[], Awaitable[object]]
    ) -> tuple[object, float]:
        """Return the outcome and its age."""
        asked_at = time.monotonic()
        async with self._locks[question]:
            if question not in self._kept or asked_at - self._kept[question][1] > self._seconds:
                # Others are waiting for this answer, so its first asker's leaving must not end it.
                with anyio.CancelScope(shield=True):
                    self._kept[question] = await _answer_or_error(ask), time.monotonic()
            outcome, arrived_at = self._kept[question]
        return outcome, time.monotonic() - arrived_at


async def _answer_or_error(ask: Callable[[], Awaitable[object]]) -> object:
    try:
        return await ask()
    except BwhyError as error:
        return error
