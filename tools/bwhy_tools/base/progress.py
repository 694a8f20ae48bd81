"""Telling whoever waits what is being done."""

from collections.abc import Awaitable, Callable

from bwhy_tools.base.wording import Text

Progress = Callable[[Text], Awaitable[None]]


class Seen(Text):
    """What has been found so far, where other texts tell the next step."""


async def no_progress(_: Text) -> None:
    return None
