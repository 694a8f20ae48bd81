"""What the commands share: options, start-up, errors and signals."""

import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

import anyio
import typer

from bwhy_agent.cli.output import at_terminal, warn
from bwhy_tools.base.errors import BwhyError, UsageError
from bwhy_tools.base.log import start_logging
from bwhy_tools.base.settings import Settings
from bwhy_tools.base.settings_files import load_settings, load_wording, locale_language
from bwhy_tools.base.wording import Wording
from bwhy_tools.service.core import Service

T = TypeVar("T")


class Lang(StrEnum):
    EN = "en"
    ZH = "zh"


JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value a line.")]
LangOption = Annotated[Lang | None, typer.Option(help="Language. Default: from the locale.")]
ReplayOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use a recording in place of the cluster.")
]
NoProbeOption = Annotated[
    bool, typer.Option("--no-probe", help="Run no probe on the execution host.")
]
ReadOnlyOption = Annotated[
    bool, typer.Option("--read-only", help="Offer no actions, and submit no probes.")
]
MarkdownOption = Annotated[bool, typer.Option("--markdown", help="Print the report as Markdown.")]
VerboseOption = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show everything, with its sources.")
]


class Style(NamedTuple):
    json: bool
    markdown: bool
    verbose: bool

    @property
    def may_ask(self) -> bool:
        return at_terminal() and not self.json and not self.markdown


@contextmanager
def _reporting_errors(wording: Wording) -> Iterator[None]:
    try:
        yield
    except BwhyError as error:
        warn(f"bwhy: {wording(error.text)}")
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from error


@contextmanager
def started(
    lang: Lang | None,
    replay: Path | None = None,
    no_probe: bool = False,
    read_only: bool = False,
    settings: Settings | None = None,
) -> Iterator[Service]:
    """Load what a command needs, and turn its failures into one sentence and an exit status."""
    with _reporting_errors(Wording(lang.value if lang else locale_language())):
        settings = settings or load_settings()
        changes = {
            "lang": lang.value if lang else settings.lang,
            "probe": settings.probe and not no_probe,
            "read_only": settings.read_only or read_only,
        }
        settings = settings.model_copy(update=changes)
        wording = load_wording(settings)
    with _reporting_errors(wording):
        start_logging(settings.log_level)
        service = (
            Service.replaying(settings, wording, replay) if replay else Service(settings, wording)
        )
        if notice := service.recording_notice():
            warn(notice)
        yield service


def run(work: Callable[[], Awaitable[T]]) -> T:
    """Run the work. A signal cancels it in an orderly way, so that probes are removed."""
    outcome: list[T] = []
    received: list[int] = []

    async def cancel_on_signal(scope: anyio.CancelScope) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            async for number in signals:
                received.append(number)
                scope.cancel()

    async def supervised() -> BwhyError | None:
        async with anyio.create_task_group() as watcher:
            scope = anyio.CancelScope()
            watcher.start_soon(cancel_on_signal, scope)
            try:
                with scope:
                    outcome.append(await work())
            except BwhyError as error:
                return error
            finally:
                watcher.cancel_scope.cancel()
        return None

    if error := anyio.run(supervised):
        raise error
    if not outcome:
        raise typer.Exit(128 + received[0])
    return outcome[0]
