"""Printing to a terminal or a pipe."""

import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from pydantic import BaseModel
from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text as Styled

from bwhy_tools.base.progress import Progress, Seen
from bwhy_tools.base.wording import Text, Wording
from bwhy_tools.report.wrapping import Prose


def at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def warn(text: str) -> None:
    # In one pipe, a remark on a report should follow it.
    sys.stdout.flush()
    if sys.stderr.isatty():
        # Printed bare, it would be copied into a plain Text.
        Console(stderr=True).print(Group(Prose(text)))
    else:
        typer.echo(text, err=True)


@contextmanager
def showing_progress(wording: Wording, with_first_look: bool = False) -> Iterator[Progress]:
    """Spin in a terminal. Elsewhere, mention only long steps, and a job's new state."""
    console = Console(stderr=True)
    first_look: list[RenderableType] = []

    def take_first_look(text: Text) -> bool:
        is_wanted = with_first_look and not first_look
        if is_wanted:
            first_look.append(Prose(wording(text)))
        return is_wanted

    if not console.is_terminal:
        last_state = None

        async def mention(text: Text) -> None:
            nonlocal last_state
            state = text.values.get("state", last_state)
            is_news = take_first_look(text) if isinstance(text, Seen) else state != last_state
            if "seconds" in text.values or is_news:
                warn(wording(text))
            last_state = state

        yield mention
        return
    with console.status(Styled(wording.label("progress.asking"))) as status:

        async def update(text: Text) -> None:
            if isinstance(text, Seen):
                take_first_look(text)
            else:
                status.update(Group(_with_a_bar(text, Styled(wording(text))), *first_look))

        yield update


@contextmanager
def no_collection() -> Iterator[None]:
    """A cluster or a log is read into millions of objects, among which there is no garbage."""
    gc.disable()
    try:
        yield
    finally:
        # Or the search would be made just before the program ends.
        gc.freeze()
        gc.enable()


def _with_a_bar(text: Text, line: Styled) -> RenderableType:
    done, total = text.values.get("done"), text.values.get("total")
    if not (isinstance(done, int) and isinstance(total, int)):
        return line
    row = Table.grid(padding=(0, 1))
    row.add_row(ProgressBar(total, done, width=24), line)
    return row


def show(renderable: RenderableType) -> None:
    console = Console()
    with console.capture() as captured:
        console.print(renderable, crop=False)
    # Tables pad their last column, which only gets in the way of copying.
    for line in captured.get().splitlines():
        print(line.rstrip())


def show_table(table: str) -> None:
    """A terminal would break a long row inside a word. A pipe gets each row whole."""
    if not sys.stdout.isatty():
        print(table)
        return
    console = Console()
    for row in table.splitlines():
        width = console.width if cell_len(row) <= console.width else console.width - 4
        print("\n    ".join(line.plain.rstrip() for line in Prose(row).wrap(console, width)))


def print_json(result: BaseModel) -> None:
    # ASCII only, so that no locale can garble it and no control character reaches a terminal.
    print(json.dumps(result.model_dump(mode="json")), flush=True)
