"""What a job's dated events say about its latest run."""

import re
from datetime import datetime
from itertools import pairwise

from bwhy_tools.facts.job import FINISHED, Phase
from bwhy_tools.schedulers.lsf.long_layout import Event, Record
from bwhy_tools.schedulers.lsf.values import NUMBER, Calendar, hosts_and_slots, seconds

_START = re.compile(r"(?:Started|Dispatched)\b", re.I)
_ENDINGS = ("Done successfully", "Exited", "Completed <")
_BACK_IN_QUEUE = re.compile(r"Pending|.{0,40}\bre-?queued", re.I)
_CPU_TIME = re.compile(rf"CPU ?time ?used ?is ?(\d+:\d\d:\d\d|{NUMBER})")


class Run:
    """The events of a job's latest run. A requeued job has had several."""

    def __init__(self, events: list[Event], calendar: Calendar):
        self._events = events[1:]
        self._start: Event | None = None
        self._runs = 0
        for position, event in enumerate(events):
            if _START.match(event.text):
                self._start, self._events = event, events[position:]
                self._runs += 1
            elif self._start and _BACK_IN_QUEUE.match(event.text):
                self._start, self._events = None, events[position:]
        self.text = "; ".join(event.text for event in self._events)
        is_over = any(event.text.startswith(_ENDINGS) for event in self._events)
        self._dates = calendar.read_in_order([event.date for event in self._events], is_over)
        self.started_at = self._dates[0] if self._start else None
        first_date = self._dates[0] if self._dates else None
        self.submitted_at = calendar.read(events[0].date, first_date) if events else None
        self.ended_at = self.date_of(_ENDINGS)

    def state(self) -> str:
        """Work out the state from the events, since `bhist` prints none."""
        for event in reversed(self._events):
            if event.text.startswith(("Done successfully", "Completed <done>")):
                return "DONE"
            if event.text.startswith(_ENDINGS):
                return "EXIT"
            if event.text.startswith("Suspended") and self._start:
                return "USUSP" if "by the user" in event.text else "SSUSP"
            if event.text.startswith("Running"):
                return "RUN"
        return "RUN" if self._start else "PEND"

    def date_of(self, opening: str | tuple[str, ...]) -> datetime | None:
        dated = zip(reversed(self._events), reversed(self._dates), strict=True)
        return next((date for event, date in dated if event.text.startswith(opening)), None)

    def hosts_and_slots(self) -> tuple[tuple[str, ...], int]:
        # "Started on <a>", "Started 2 Task(s) on Host(s) <2*a>, Allocated ...", "Dispatched to <a>"
        match = re.search(r"(?:<[^<>]+> ?)+", self._start.text) if self._start else None
        return hosts_and_slots(match[0] if match else "")

    def seconds(self, record: Record, until: datetime) -> float | None:
        if self.started_at is None:
            return None
        # bhist's table keeps suspended time apart, but adds up all the runs.
        if self._runs == 1:
            for heading, values in pairwise(record.other_lines):
                if heading.startswith("PEND ") and "TOTAL" in heading:
                    per_state = dict(zip(heading.split(), values.split(), strict=False))
                    return seconds(per_state.get("RUN"))
        return max(0.0, (until - self.started_at).total_seconds())

    def cpu_seconds(self, phase: Phase) -> float | None:
        if figures := _CPU_TIME.findall(self.text):
            return seconds(figures[-1])
        # Under one second of CPU, LSF leaves the sentence out of its report. A job on another
        # cluster may have no report at all.
        is_measured = self._start and "Resource usage collected" in self.text
        return 0.0 if is_measured and phase not in FINISHED else None

    def numbers_after(self, label: str) -> tuple[int, ...]:
        runs = re.findall(rf"\b{label}: *([0-9 ]+)", self.text)
        return tuple(int(word) for run in runs for word in run.split() if len(word) < 10)

    def exit_code(self) -> int | None:
        if match := re.search(r"Exited ?with ?exit ?code ?(\d{1,3})", self.text):
            return int(match[1])
        if match := re.search(r"Exited ?by ?(?:LSF )?signal ?(\d{1,2})", self.text):
            return 128 + int(match[1])
        return 0 if "Done successfully" in self.text else None

    def killed_by(self) -> str | None:
        requests = r"Signal ?<(?:KILL|TERM|INT|9|15|2)> ?requested ?by[a-z ]*+<([^<>]+)>"
        return next(reversed(re.findall(requests, self.text)), None)

    def end_reason(self) -> str | None:
        match = re.search(r"TERM_[A-Z_]+(?::[^;]*)?", self.text)
        return match[0].rstrip(". ") if match else None
