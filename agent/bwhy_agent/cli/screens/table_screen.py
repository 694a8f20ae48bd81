"""The screen with the two tabs, and the keys that they share."""

from time import monotonic

from rich.text import Text
from textual.app import ComposeResult
from textual.events import Key, Paste
from textual.screen import Screen
from textual.widgets import Static

from bwhy_agent.cli.screens.app import Desk
from bwhy_agent.cli.screens.jobs_tab import JobsTab
from bwhy_agent.cli.screens.licenses_tab import LicensesTab
from bwhy_agent.cli.screens.tab import Tab, edited, step_of
from bwhy_tools.base.wording import one_line, say
from bwhy_tools.report.job_table import STYLES


class TableScreen(Screen[None]):
    def __init__(self, desk: Desk):
        super().__init__()
        self._desk, self._wording = desk, desk.wording
        self._jobs, self._licenses = JobsTab(desk), LicensesTab(desk)
        self._licenses.display = False
        self._tab: Tab = self._jobs
        self._lines = [Static(id=name) for name in ("tabs", "status", "about", "keys")]
        self._remark = ""
        self._is_typing = False

    def compose(self) -> ComposeResult:
        yield from (*self._lines[:2], self._jobs, self._licenses, *self._lines[2:])

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)
        self._tick()

    def _tick(self) -> None:
        self._licenses.tick()
        self._jobs.tick()
        self.on_tab_changed()

    def on_tab_changed(self) -> None:
        tab, wording = self._tab, self._wording
        tabs = Text()
        for key, each in (("top.jobs", self._jobs), ("top.licenses", self._licenses)):
            tabs.append(f" {wording.label(key)} ", "bold reverse" if each is tab else "dim")
        for standing, count in self._jobs.folds.standings if self._jobs.folds else ():
            tabs.append(f" {wording(say(f'top.count.{standing}', count=count))} ", STYLES[standing])
        usual = "top.keys" if tab is self._jobs else "top.license_keys"
        hint = "top.refreshing" if self._desk.pace.is_asked_for else usual
        keys = Text(self._remark or wording.label(hint), "dim")
        if self._is_typing or (tab.search and not self._remark):
            found = wording(say("top.found", count=tab.count))
            keys = Text.assemble(f"/{tab.search}{'_' * self._is_typing}  ", (found, "dim"))
        texts = tabs, tab.status(), Text("\n".join(tab.about())), keys
        for widget, text in zip(self._lines, texts, strict=True):
            # Drawing the same again would end a selection in some terminals.
            if widget.content != text:
                widget.update(text, layout=False)

    def _search_for(self, text: str) -> None:
        self._tab.search = text
        self._tab.relist()
        if text:
            self._tab.go_to(0)

    def on_paste(self, event: Paste) -> None:
        if self._is_typing:
            self._search_for(self._tab.search + one_line(event.text))

    def on_key(self, event: Key) -> None:
        event.stop()
        # Keys that were typed ahead are not meant for this screen any more.
        if not self.is_active:
            return
        tab, self._remark, self._desk.pace.key_at = self._tab, "", monotonic()
        if event.key == "escape":
            self._is_typing = False
            self._search_for("")
        elif self._is_typing and (typed := edited(tab.search, event)) != tab.search:
            self._search_for(typed)
        elif self._is_typing and event.key in ("enter", "tab"):
            self._is_typing = False
        elif step := step_of(event.key, tab.size.height - 1):
            tab.go_to(tab.cursor + step)
        else:
            self._command(event.key)
        self.on_tab_changed()

    def _command(self, key: str) -> None:
        match key:
            case "q":
                self.app.exit()
            case "slash":
                self._is_typing = True
            case "tab" | "shift+tab":
                self._tab.display = False
                self._tab = self._licenses if self._tab is self._jobs else self._jobs
                self._tab.display = True
                self._tab.tick()
            case "r" if not self._desk.service.recording:
                self._desk.pace.is_asked_for = True
                self._tick()
            case "c" | "y" if self._tab.count:
                text = self._tab.copy_text(is_whole=key == "y")
                self.app.copy_to_clipboard(text)
                self._remark = self._wording(say("top.copied", text=text))
            case _:
                self._tab.command(key)
