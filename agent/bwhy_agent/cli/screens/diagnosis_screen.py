"""One job's diagnosis beside the end of its log, and the pick of an option."""

from datetime import datetime
from time import monotonic

from rich.console import Console, Group, RenderableType
from rich.text import Text as Styled
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.events import Key
from textual.screen import Screen
from textual.widgets import Static

from bwhy_agent.cli.approve import as_number
from bwhy_agent.cli.screens.app import Desk
from bwhy_agent.cli.screens.tab import edited, step_of
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.masking import mask_secrets, mask_values
from bwhy_tools.base.progress import Seen
from bwhy_tools.base.wording import Text, printable, say
from bwhy_tools.facts.caller import Pick
from bwhy_tools.report import terminal
from bwhy_tools.report.wrapping import Prose
from bwhy_tools.results.actions import Action, Outcome
from bwhy_tools.results.diagnosis import Diagnosis, PickOutcome
from bwhy_tools.service.diagnose import diagnose_jobs
from bwhy_tools.service.lookups import job_output
from bwhy_tools.service.picks import approvals_for_a_pick

SIDE_BY_SIDE_FROM = 120


class Pane(VerticalScroll, can_focus=False):
    def __init__(self, name: str, title: str):
        self._text = Static(markup=False)
        super().__init__(self._text, id=name)
        self.border_title = Styled(title)
        self.content: RenderableType = ""

    def show(self, content: RenderableType) -> None:
        self.content = content
        self._text.update(content)


class DiagnosisScreen(Screen[None]):
    """It keeps to its job and its menu, whatever becomes of the table meanwhile."""

    def __init__(self, desk: Desk, job: str):
        super().__init__()
        self._desk, self._wording, self._job = desk, desk.wording, job
        self._report = Pane("report", self._title(None))
        self._log = Pane("log", self._wording.label("top.log"))
        self._pane = self._report.add_class("chosen")
        self._pick = Static(id="pick", markup=False)
        self._menu: str | None = None
        self._actions: list[Action] = []
        self._typed: str | None = None  # None until a person starts to pick
        self._is_applying = False
        self._so_far: dict[bool, Prose] = {}  # the present step, and the first look

    def compose(self) -> ComposeResult:
        yield Container(self._report, self._log, id="panes")
        yield self._pick

    def on_mount(self) -> None:
        self._start_over()

    def on_resize(self) -> None:
        self.query_one("#panes").set_class(self.size.width >= SIDE_BY_SIDE_FROM, "wide")

    def _title(self, at: datetime | None) -> str:
        time = f"{at:%H:%M}" if at else None
        return self._wording(say("top.diagnosis", job=self._job, time=time))

    def _start_over(self) -> None:
        self._menu, self._so_far = None, {}
        self._report.border_title = Styled(self._title(None))
        self._report.show(Prose(self._wording.label("progress.asking")))
        self.run_worker(self._diagnose(), group="diagnosis", exclusive=True)
        self.read_log()
        self._prompt()

    async def _progress(self, text: Text) -> None:
        """This is called on the other thread."""
        self._so_far[isinstance(text, Seen)] = Prose(mask_secrets(self._wording(text)))
        self.call_later(self._report.show, Group(*self._so_far.values()))

    async def _diagnose(self) -> None:
        try:
            found = await self._desk.do(
                diagnose_jobs, self._desk.service, [self._job], self._progress
            )
        except BwhyError as error:
            self.call_later(self._report.show, Prose(self._wording(error.text), "red"))
            return
        # After any word of progress that is still on its way.
        self.call_later(self._offer, found.diagnoses[0])

    def _offer(self, diagnosis: Diagnosis) -> None:
        masked: Diagnosis = mask_values(diagnosis)
        self._report.show(terminal.report(masked, self._wording, verbose=False))
        # The log beside it keeps moving, so an old "healthy" would pass for the present.
        self._report.border_title = Styled(self._title(self._desk.service.sources().site.now()))
        self._menu, self._actions = diagnosis.menu, masked.actions
        self._prompt()

    def read_log(self) -> None:
        self.run_worker(self._read_log(), group="log", exclusive=True)

    async def _read_log(self) -> None:
        try:
            output = await self._desk.do(job_output, self._desk.service, self._job)
        except BwhyError as error:
            self._log.show(Prose(self._wording(error.text), "red"))
            return
        parts = [Styled(mask_secrets(gap), "yellow") for gap in output.gaps]
        for log in sorted(
            output.logs, key=lambda log: log.modified.timestamp() if log.modified else 0
        ):
            parts += [Styled(printable(log.name), "bold"), Styled(mask_secrets(log.tail).rstrip())]
        is_following = self._log.scroll_y >= self._log.max_scroll_y
        self._log.show(Styled("\n").join(parts or [Styled(self._wording.label("top.no_log"))]))
        if is_following:
            self._log.scroll_end(animate=False)

    def _prompt(self, remark: str = "") -> None:
        """While a number is typed, the option that it means stands above it."""
        wording, last = self._wording, len(self._actions)
        if self._typed is None:
            keys = say("top.pick_keys", last=last) if self._menu else say("top.report_keys")
            self._pick.update(Styled(remark or wording(keys), "dim"))
            return
        number = as_number(self._typed)
        option = [action for action in self._actions if action.number == number]
        asked = Styled(f"{remark}{wording(say('report.prompt', last=last))}{self._typed}_", "bold")
        self._pick.update(Group(terminal.menu(option, wording), asked))

    def on_key(self, event: Key) -> None:
        event.stop()
        self._desk.pace.key_at = monotonic()
        # Only Ctrl-C breaks off a change, as at the command line.
        if self._is_applying or not self.is_active:
            return
        if self._typed is not None:
            self._type(event)
        elif self._menu and as_number(event.character or "") is not None:
            self._typed = event.character
            self._report.scroll_end(animate=False)
            self._prompt()
        elif step := step_of(event.key, self._pane.size.height):
            self._pane.scroll_relative(y=step, animate=False, immediate=True)
        elif event.key in ("tab", "shift+tab"):
            self._pane.remove_class("chosen")
            self._pane = (self._log if self._pane is self._report else self._report).add_class(
                "chosen"
            )
        elif event.key in ("c", "y"):
            console = Console(width=100, color_system=None)
            with console.capture() as captured:
                console.print(self._pane.content)
            self.app.copy_to_clipboard("\n".join(x.rstrip() for x in captured.get().splitlines()))
            self._prompt(self._wording(say("top.copied", text=self._pane.border_title)))
        elif event.key == "r":
            self._start_over()
        elif event.key in ("escape", "q"):
            self.dismiss()

    def _type(self, event: Key) -> None:
        number, last, remark = as_number(self._typed or ""), len(self._actions), ""
        if event.key not in ("enter", "escape"):
            self._typed = edited(self._typed or "", event)
        elif event.key == "escape" or number is None:
            self._typed, remark = None, self._wording(say("outcome.declined", menu=self._menu))
        elif not 1 <= number <= last:
            refusal = say("refusal.no_such_option", number=number, last=last)
            self._typed, remark = "", f"{self._wording(refusal)}\n"
        elif self._menu:
            self.run_worker(self._apply(self._menu, Pick(number, "terminal")))
            self._typed, self._menu, self._is_applying = None, None, True
            remark = self._wording.label("top.applying")
        self._prompt(remark)

    async def _apply(self, menu: str, pick: Pick) -> None:
        approvals = approvals_for_a_pick(self._desk.service)
        said = self._wording.label("outcome.interrupted_before")
        self._desk.outcomes.append(lambda: _told(approvals.outcome) if approvals.outcome else said)
        outcome, self._so_far = None, {}
        try:
            outcome = await self._desk.do(approvals.apply, menu, pick, self._progress)
            said = _told(outcome)
        except BwhyError as error:
            said = self._wording(error.text)
        self.call_later(self._conclude, outcome, said)

    def _conclude(self, outcome: Outcome | None, said: str) -> None:
        self._is_applying = False
        self._desk.pace.is_asked_for = not self._desk.service.recording
        if isinstance(outcome, PickOutcome) and outcome.diagnosis:
            self._offer(outcome.diagnosis)
            return
        has_worked = outcome is not None and outcome.status in ("done", "shown")
        self._report.show(Prose(said, "" if has_worked else "bold red"))
        self._prompt()
        self.read_log()


def _told(outcome: Outcome) -> str:
    printed = [] if outcome.results else [step.output.strip() for step in outcome.steps]
    return mask_secrets(printable("\n".join(filter(None, [*printed, outcome.summary]))))
