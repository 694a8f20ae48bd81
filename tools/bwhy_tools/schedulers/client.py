"""Running a batch scheduler's query commands in a way that always ends."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from bwhy_tools.base.retry import again_while_busy
from bwhy_tools.base.settings import Settings
from bwhy_tools.site import MAX_OUTPUT_BYTES, Command, Output, Site

T = TypeVar("T")

_BUSY = re.compile(r"please wait|still trying|try later|query limit|temporarily unavailable", re.I)


def _gave_up_while_busy(result: Output) -> bool:
    # A command that hung has had its time already.
    return result.exit not in (0, None) and bool(_BUSY.search(result.last_words))


def is_whole(result: Output, harmless: re.Pattern[str] | None = None) -> bool:
    """A command that failed may have printed a part, unless its last words are `harmless`."""
    if result.exit is None or result.dropped_bytes:
        return False
    return result.exit == 0 or bool(harmless and harmless.search(result.last_words))


class QueryClient:
    def __init__(self, site: Site, settings: Settings, env: Mapping[str, str | None], gist: str):
        self._gist = gist
        self.site = site
        self.settings = settings
        self.env = env

    async def ask(
        self,
        *argv: str,
        max_bytes: int = MAX_OUTPUT_BYTES,
        redact: Callable[[str], str] | None = None,
        timeout: float | None = None,
        label: str | None = None,
        prints_a_log: bool = False,
    ) -> Output:
        """Run a read-only command, and again if the scheduler was too busy for it."""
        timeout = timeout or self.settings.command_timeout
        command = Command(
            argv,
            timeout,
            max_bytes,
            self.env,
            redact,
            label=label,
            prints_a_log=prints_a_log,
            gist=self._gist,
        )
        result = await self.site.run(command)
        if not _gave_up_while_busy(result):
            return result
        read = partial(self.site.run, command)
        return await again_while_busy(read, _gave_up_while_busy, self.site.sleep)

    async def ask_whole(
        self,
        *argv: str,
        timeout: float | None = None,
        label: str | None = None,
        harmless: re.Pattern[str] | None = None,
    ) -> Output:
        """Like `ask`, for output that misleads when it is incomplete."""
        result = await self.ask(*argv, timeout=timeout, label=label)
        if not is_whole(result, harmless):
            raise result.failure()
        return result

    async def read(
        self, parse: Callable[[str, str], T | None], *argv: str, label: str | None = None
    ) -> T:
        """Ask, and parse the text with its source. What does not parse is a gap."""
        result = await self.ask_whole(*argv, label=label)
        parsed = parse(result.stdout, result.source)
        if parsed is None:
            raise result.failure()
        return parsed
