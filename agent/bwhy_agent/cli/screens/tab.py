"""A list that draws only what is in view, and the keys that move and type."""

from rich.text import Text
from textual.events import Key
from textual.message import Message
from textual.widget import Widget

from bwhy_agent.cli.screens.app import Desk


class Tab(Widget):
    """textual's own table measures every cell, which takes seconds for thousands of rows."""

    class Changed(Message):
        pass

    def __init__(self, desk: Desk):
        super().__init__()
        self.desk, self.wording = desk, desk.wording
        self.search = ""
        self.count = self.cursor = self._top = 0

    def tick(self) -> None:
        """Start whatever reading is due."""
        raise NotImplementedError

    def relist(self) -> None:
        raise NotImplementedError

    def line(self, position: int | None) -> Text:
        """None is the heading."""
        raise NotImplementedError

    def status(self) -> Text:
        raise NotImplementedError

    def about(self) -> list[str]:
        """Say what the table has no room for."""
        raise NotImplementedError

    def command(self, key: str) -> None:
        raise NotImplementedError

    def copy_text(self, is_whole: bool) -> str:
        return self.line(self.cursor).plain

    @property
    def is_reading(self) -> bool:
        return any(each.node is self and not each.is_finished for each in self.workers)

    @property
    def in_view(self) -> range:
        height = max(1, self.size.height - 1)
        top = min(self._top, self.cursor, max(0, self.count - height))
        self._top = max(top, self.cursor - height + 1)
        return range(self._top, min(self.count, self._top + height))

    def go_to(self, position: int) -> None:
        self.cursor = max(0, min(position, self.count - 1))
        self.refresh()

    def render(self) -> Text:
        lines = [Text(self.line(None).plain, style="bold")]
        for position in self.in_view:
            line = self.line(position)
            lines.append(Text(line.plain, style="reverse") if position == self.cursor else line)
        for line in lines:
            line.truncate(self.size.width, pad=True)
        return Text("\n", no_wrap=True).join(lines)


def step_of(key: str, page: int) -> int | None:
    """Say by how many lines a key moves."""
    down = {"down": 1, "j": 1, "pagedown": page, "ctrl+f": page, "end": 10**9, "G": 10**9}
    up = {"up": 1, "k": 1, "pageup": page, "ctrl+b": page, "home": 10**9, "g": 10**9}
    return -up[key] if key in up else down.get(key)


def edited(text: str, event: Key) -> str:
    if event.key in ("backspace", "ctrl+h"):
        return text[:-1]
    return text + (event.character or "") if event.is_printable else text
