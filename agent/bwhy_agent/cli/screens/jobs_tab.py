"""The table of jobs."""

from time import monotonic

from rich.text import Text

from bwhy_agent.cli.screens.app import Desk
from bwhy_agent.cli.screens.diagnosis_screen import DiagnosisScreen
from bwhy_agent.cli.screens.folds import Folds, Node
from bwhy_agent.cli.screens.tab import Tab
from bwhy_tools.base.errors import BwhyError
from bwhy_tools.base.wording import say
from bwhy_tools.facts.job import Phase
from bwhy_tools.report import job_table
from bwhy_tools.report.job_table import NONE, short_time
from bwhy_tools.results.job_table import Standing
from bwhy_tools.service.job_table import JobTables

STALE_SECONDS = 90
_OPENING, _CLOSING = ("space", "right", "l"), ("space", "left", "h")


class JobsTab(Tab):
    def __init__(self, desk: Desk):
        super().__init__(desk)
        self.folds: Folds | None = None
        self._tables = JobTables(desk.service)
        self._arrived_at = 0.0
        self._problem = ""
        self._listed: list[Node] = []
        self._opened: set[str] = set()
        self._widths: dict[str, int] = {}

    def tick(self) -> None:
        if self.is_reading:
            return
        pace = self.desk.pace
        if pace.is_due(monotonic()) and not (self.desk.service.recording and pace.polled_at):
            self.run_worker(self._poll())
        elif unread := self._tables.unread(self._listed[at].job.job for at in self.in_view):
            self.run_worker(self._read_logs(unread))

    async def _poll(self) -> None:
        pace = self.desk.pace

        async def read(max_age: float) -> Folds:
            return Folds(await self._tables.next(self.desk.user, max_age), self.wording)

        try:
            self.folds = await self.desk.do(read, pace.shared_age(monotonic()))
        except BwhyError as error:
            self._problem = self.wording(error.text)
            pace.polled(monotonic(), None)
        else:
            self._problem, self._arrived_at = "", monotonic()
            pace.polled(monotonic(), self.folds.table.query_seconds)
        self.relist()
        if isinstance(self.app.screen, DiagnosisScreen):
            self.app.screen.read_log()

    async def _read_logs(self, job_ids: list[str]) -> None:
        await self.desk.do(self._tables.read_logs, job_ids)
        self.relist()

    def on_resize(self) -> None:
        self.relist()

    def relist(self) -> None:
        """The cursor stays on its job, wherever that has moved."""
        if self.folds:
            key = self._listed[self.cursor].key if self._listed else None
            self._listed = self.folds.shown(self._opened, self.search)
            self._widths = job_table.fitted(self.folds.widths, self.screen.size.width)
            self.count = len(self._listed)
            self.go_to(next((at for at, x in enumerate(self._listed) if x.key == key), self.cursor))
        self.post_message(self.Changed())

    def line(self, position: int | None) -> Text:
        if position is None or self.folds is None:
            titles = job_table.headings(self.wording)
            return job_table.line(titles | {"job": f" {titles['job']}"}, self._widths)
        node = self._listed[position]
        is_open = node.key in self._opened
        standing = (node.job if is_open else node.worst).standing
        return job_table.line(self.folds.cells(node, is_open), self._widths, standing)

    def status(self) -> Text:
        wording, problem = self.wording, Text(self._problem, "red")
        if self.folds is None:
            return problem or Text(wording.label("progress.asking"))
        table, age = self.folds.table, monotonic() - self._arrived_at
        time = f"{table.at:%H:%M:%S}"
        if notice := self.desk.service.recording_notice():
            as_of = Text(notice, "dim")
        elif problem or age > STALE_SECONDS:
            ago = short_time(age) if age >= 60 else None
            as_of = Text(wording(say("top.stale", time=time, age=ago)), "bold yellow")
        else:
            are_older = table.seats_at and (table.at - table.seats_at).seconds > STALE_SECONDS
            seats = f"{table.seats_at:%H:%M}" if are_older else None
            as_of = Text(wording(say("top.as_of", time=time, seats=seats)), "dim")
        gaps = Text(wording(say("top.gap", gap=table.gaps)) if table.gaps else "", "yellow")
        return Text("  ").join(filter(None, [as_of, problem, gaps]))

    def about(self) -> list[str]:
        wording = self.wording
        if self.folds is None or not self._listed:
            is_empty = self.folds and not (self.search or self._problem)
            return [wording.label("top.no_jobs") if is_empty else self._problem]
        node = self._listed[self.cursor]
        row, cells = node.job, job_table.cells(node.job)
        known = {name: None if cells[name] == NONE else cells[name] for name in ("hosts", "seats")}
        title = wording(say("top.about", **cells | known))
        summary = row.summary or job_table.users_text(" ".join(row.reasons))
        if node.members:
            counts = [f"{count}x {why}" for why, count in node.counts.items()]
            summary = wording(say("unit.list", items=counts))
        elif row.phase == Phase.DONE:
            summary = wording.label("top.done_long")
        elif not summary and row.standing is Standing.UNCHECKED:
            summary = wording.label("top.unchecked_long")
        if not row.last_line:
            return [title, summary]
        quiet = self.folds.table.at - row.last_line_at if row.last_line_at else None
        age = None if quiet is None else short_time(max(0, quiet.total_seconds()))
        return [title, summary, wording(say("top.last_line", age=age, line=row.last_line))]

    def copy_text(self, is_whole: bool) -> str:
        node = self._listed[self.cursor]
        return "\t".join(job_table.cells(node.job).values()) if is_whole else node.key

    def command(self, key: str) -> None:
        node = self._listed[self.cursor] if self._listed else None
        if node and key == "enter":
            self.app.push_screen(DiagnosisScreen(self.desk, node.job.job))
        elif node and node.members and node.key not in self._opened and key in _OPENING:
            self._opened.add(node.key)
            self.relist()
        elif node and key in _CLOSING:
            # From inside a fold, which may have thousands of rows, go up to its own.
            while (
                node.key not in self._opened and 0 < node.depth <= self._listed[self.cursor].depth
            ):
                self.cursor -= 1
            self._opened.discard(self._listed[self.cursor].key)
            self.relist()
