"""What has changed in a running job between two looks."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.inside import stacks
from bwhy_tools.checks.inside.graph import End
from bwhy_tools.checks.inside.wording import amount, number, quote
from bwhy_tools.facts.job import IDLE_CORES

MAX_FILES = 40
MAX_NAMED = 3
# A start that is worked out from an age differs a little from look to look.
START_TOLERANCE = timedelta(seconds=10)


class Sketch(BaseModel):
    """Enough of a look to compare it with the next. It holds no text of a log or a program."""

    model_config = ConfigDict(defer_build=True, frozen=True)

    at: datetime
    started_at: datetime | None
    cpu_seconds: float | None
    # A digest of where it waits. None if it computes, or if no process was seen.
    place: str | None
    sizes: dict[str, int]
    # The logs among `sizes` that only repeat themselves.
    repeating: list[str]
    done: float | None
    simulated: dict[str, int]


class Change(NamedTuple):
    text: Text
    has_moved: bool


def sketch_of(evidence: Evidence) -> Sketch:
    job, analysis = evidence.job, evidence.analysis
    look, logs = analysis.graph.look, analysis.situation.own_logs
    sizes = {log.name: log.reading.log.size for log in logs}
    for task in look.own:
        for opened in task.process.files:
            file = look.file(task.host, opened.target) if opened.writes else None
            if file and file.kind == "file" and len(sizes) < MAX_FILES:
                sizes.setdefault(look.short_path(file.path), file.size)
    used = sum(task.process.cpu_total + task.process.child_cpu_total for task in look.own)
    places = [_place(end) for end in analysis.graph.ends]
    is_waiting = look.own and not analysis.situation.computing
    return Sketch(
        at=job.seen_at,
        started_at=job.started_at,
        cpu_seconds=used if look.is_complete else None,
        place=hashlib.sha256(repr(places).encode()).hexdigest()[:16] if is_waiting else None,
        sizes=sizes,
        repeating=[log.name for log in logs if log.repeated],
        done=analysis.progress.done if analysis.progress else None,
        simulated={
            look.short_path(each.path): each.time
            for inspection in look.inspections
            for each in inspection.waveforms
        },
    )


def _place(end: End) -> object:
    # Each round of a loop has a `sleep` of its own.
    task = end.task.parent if end.task and end.task.name == "sleep" else end.task
    stack = stacks.usual_stack(task) if task else None
    frame = stacks.users_frame(stack) if stack and not end.wait.is_polled else None
    return task and task.process.pid, end.wait.on, end.wait.thing, frame and frame.line


def change_between(before: Sketch, now: Sketch) -> Change | None:
    """None if they are of two runs: a job that was requeued, or an id that was used again."""
    starts = before.started_at, now.started_at
    if now.at <= before.at or (
        starts[0] and starts[1] and abs(starts[0] - starts[1]) > START_TOLERANCE
    ):
        return None
    seconds = (now.at - before.at).total_seconds()
    moved = list(_what_moved(before, now, seconds))
    parts = moved or [say("since.nothing")]
    if before.place and before.place == now.place:
        parts = [*parts, say("since.same_place")]
    repeats = [name for name in now.repeating if now.sizes[name] > before.sizes.get(name, 0)]
    parts = [*parts, *(say("since.repeats", path=quote(name)) for name in repeats[:1])]
    text = parts[0]
    for part in parts[1:]:
        text = say("since.and", first=text, second=part)
    return Change(say("since.sentence", age=duration(seconds), changes=text), bool(moved))


def _what_moved(before: Sketch, now: Sketch, seconds: float) -> Iterator[Text]:
    if before.done is not None and now.done is not None and now.done != before.done:
        yield say("since.counter", before=number(before.done), now=number(now.done))
    for path, time in now.simulated.items():
        if time > before.simulated.get(path, time):
            yield say("since.simulated", path=quote(path), before=before.simulated[path], now=time)
    changed = [
        path
        for path, size in now.sizes.items()
        if size != before.sizes.get(path) and path not in now.repeating
    ]
    for path in changed[:MAX_NAMED]:
        grown = now.sizes[path] - before.sizes.get(path, now.sizes[path])
        if grown > 0:
            yield say("since.grew", path=quote(path), size=amount(grown))
        else:
            yield say("since.written", path=quote(path))
    if before.cpu_seconds is not None and now.cpu_seconds is not None:
        used = now.cpu_seconds - before.cpu_seconds
        if used >= max(1.0, IDLE_CORES * seconds):
            yield say("since.cpu", used=duration(used))
    if before.place and now.place and before.place != now.place:
        yield say("since.other_place")
