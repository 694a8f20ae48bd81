"""The one retry policy. It is for reads, never for actions."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def again_while_busy(
    read: Callable[[], Awaitable[T]],
    is_busy: Callable[[T], bool],
    sleep: Callable[[float], Awaitable[None]],
) -> T:
    """Repeat a read that was just turned away, and return its last result."""
    from tenacity import AsyncRetrying, retry_if_result, stop_after_attempt, wait_random

    await sleep(1)
    retrying = AsyncRetrying(
        retry=retry_if_result(is_busy),
        stop=stop_after_attempt(2),
        wait=wait_random(1, 3),
        sleep=sleep,
        retry_error_callback=lambda state: state.outcome and state.outcome.result(),
    )

    async def attempt() -> T:
        return await read()

    result: T = await retrying(attempt)
    return result
