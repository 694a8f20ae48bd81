"""The application. All work is done on a second thread, so that no key has to wait for it."""

import asyncio
import codecs
import gc
import signal
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from time import monotonic
from typing import TypeVar

from anyio.from_thread import BlockingPortal
from rich.cells import cell_len
from textual.app import App
from textual.binding import Binding
from textual.drivers import linux_driver
from textual.screen import Screen

from bwhy_agent.cli.screens.pace import Pace
from bwhy_tools.service.core import Service

T = TypeVar("T")
COLLECT_SECONDS, QUIET_SECONDS = 60, 10
_PLAIN = dict(zip("─│├└…▁▂▃▄▅▆▇", "-||`~       ", strict=True))


def follow_the_locale() -> None:
    """textual takes every terminal for UTF-8, and login hosts also run in GBK and Latin-1."""

    def in_the_same_room(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        lacking = error.object[error.start : error.end]
        return "".join(_PLAIN.get(each, "?" * cell_len(each)) for each in lacking), error.end

    codecs.register_error("bwhy-screen", in_the_same_room)
    if sys.__stderr__:
        sys.__stderr__.reconfigure(errors="bwhy-screen")
    decoder = partial(codecs.getincrementaldecoder(sys.stdin.encoding), "replace")
    vars(linux_driver)["getincrementaldecoder"] = lambda _: decoder


class Desk:
    """What the screens share."""

    def __init__(self, service: Service, user: str | None, portal: BlockingPortal):
        self.service, self.wording, self._portal = service, service.wording, portal
        self.user, self.pace = user, Pace(key_at=monotonic())
        # What came of each pick, to be printed once the screen is gone.
        self.outcomes: list[Callable[[], str]] = []

    async def do(self, work: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Cancelling this cancels the work in an orderly way, so that probes are removed."""
        return await asyncio.wrap_future(self._portal.start_task_soon(work, *arguments))


class TopApp(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [Binding("ctrl+c", "quit", priority=True)]  # noqa: RUF012 (textual's convention)
    CSS = """
    Static { text-wrap: nowrap; text-overflow: ellipsis; }
    #tabs, #status, #keys { height: 1; }
    #about { height: 4; border-top: solid ansi_bright_black; }
    Tab, #panes { height: 1fr; }
    #panes { layout: vertical; }
    #panes.wide { layout: horizontal; }
    #panes Static, #pick { text-wrap: wrap; text-overflow: fold; }
    #panes > * { border-top: solid ansi_bright_black; scrollbar-size-vertical: 1; }
    #panes > .chosen { border-top: solid ansi_cyan; }
    #panes > #report { height: 3fr; }
    #panes > #log { height: 1fr; }
    #panes.wide > #report { width: 3fr; height: 1fr; margin-right: 1; }
    #panes.wide > #log { width: 2fr; }
    #pick { height: auto; max-height: 70%; }
    """

    def __init__(self, first: Screen[None], pace: Pace):
        super().__init__()
        self._first, self._pace = first, pace
        # The terminal's own colours, which suit a light one as well as a dark one.
        self.theme = "ansi-dark"

    def get_default_screen(self) -> Screen[None]:
        return self._first

    def on_mount(self) -> None:
        for number in (signal.SIGHUP, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self.exit, None, 128 + number)
        self.set_interval(COLLECT_SECONDS, self._collect_garbage)

    def _collect_garbage(self) -> None:
        if monotonic() - self._pace.key_at > QUIET_SECONDS:
            gc.collect()
