"""What a look saw, and a part of a file, in the same layout for a terminal and for a model."""

from collections.abc import Iterator
from typing import NamedTuple

from bwhy_tools.base.wording import Verbatim, Wording, duration, first_few, one_line, say, size
from bwhy_tools.report.markdown import code_block, escape
from bwhy_tools.results.inspected import FileText, Inspected, ProcessInfo

MAX_MODEL_CHARS = 5400


class Section(NamedTuple):
    title: str
    lines: list[str]
    depth: int = 0
    # True for a log, whose end is the news.
    keeps_its_end: bool = False

    @property
    def chars(self) -> int:
        return sum(len(line) + 2 * self.depth + 3 for line in self.lines)


def sections(result: Inspected, wording: Wording, is_overview: bool) -> Iterator[Section]:
    if is_overview and result.observations:
        yield Section(wording.label("inspect.seen"), [f"- {x.text}" for x in result.observations])
    if result.since_last:
        yield Section(wording.label("header.since_last"), [result.since_last])
    for process, *alike in _grouped(result.processes):
        yield from _process(process, alike, wording)
    if rest := result.total - len(result.processes):
        yield Section(wording(say("unit.more", count=rest)), [])
    if result.files:
        yield Section(wording.label("inspect.files"), result.files)
    for log in result.logs:
        title = say("inspect.log", path=log.path, age=duration(log.age_seconds))
        yield Section(wording(title), log.lines, keeps_its_end=True)
    if result.gaps:
        yield Section(wording.label("report.gaps"), [f"- {gap}" for gap in result.gaps])


def _grouped(processes: list[ProcessInfo]) -> list[list[ProcessInfo]]:
    groups: dict[str, list[ProcessInfo]] = {}
    for each in processes:
        key = each.model_dump_json(exclude={"pid", "parent", "cores", "mem_mb"})
        groups.setdefault(key, []).append(each)
    return list(groups.values())


def _process(process: ProcessInfo, alike: list[ProcessInfo], wording: Wording) -> Iterator[Section]:
    title = say(
        "inspect.process" if process.in_job else "inspect.outsider",
        name=process.name,
        pid=process.pid,
        parent=process.parent,
        host=process.host,
        user=process.user or None,
        job=process.job,
        wait=Verbatim(process.waits_for),
    )
    usage = say(
        "inspect.usage",
        state=process.state,
        cores=process.cores,
        mem=size(process.mem_mb),
        folder=process.folder,
        alike=first_few([str(each.pid) for each in alike], 8) or None,
    )
    yield Section(wording(title), [f"$ {one_line(process.command, 400)}", wording(usage)])
    if process.source:
        yield Section(wording.label("inspect.source"), process.source, 1, keeps_its_end=True)
    yield from (Section(name, lines, 1) for name, lines in process.details.items() if lines)


def for_model(result: Inspected, wording: Wording, is_overview: bool) -> str:
    """Short sections stay whole, and the long ones share the room that is left."""
    parts = list(sections(result, wording, is_overview))
    if _title_chars(parts) > MAX_MODEL_CHARS / 3 and len(result.processes) > 1:
        fewer = result.processes[: len(result.processes) * 3 // 4]
        return for_model(result.model_copy(update={"processes": fewer}), wording, is_overview)
    room, shares = MAX_MODEL_CHARS - _title_chars(parts), {}
    for done, at in enumerate(sorted(range(len(parts)), key=lambda at: parts[at].chars)):
        shares[at] = min(parts[at].chars, room // (len(parts) - done))
        room -= shares[at]
    lines = []
    for at, section in enumerate(parts):
        indent = "  " * section.depth
        lines += [indent + section.title]
        lines += [f"{indent}  {line}" for line in _within(section, shares[at], wording)]
    is_cut = any(shares[at] < section.chars for at, section in enumerate(parts))
    is_cut = is_cut or len(result.processes) < result.total
    return code_block("\n".join(lines)) + f"\n{wording.label('inspect.ask_for_less')}" * is_cut


def _title_chars(parts: list[Section]) -> int:
    return sum(len(section.title) + 3 for section in parts)


def _within(section: Section, room: int, wording: Wording) -> list[str]:
    if section.chars <= room:
        return section.lines
    kept = []
    for line in reversed(section.lines) if section.keeps_its_end else section.lines:
        room -= section._replace(lines=[line]).chars
        if room < 0:
            break
        kept.append(line)
    more = wording(say("unit.more", count=len(section.lines) - len(kept)))
    return [more, *reversed(kept)] if section.keeps_its_end else [*kept, more]


def file_for_model(file: FileText, wording: Wording) -> str:
    title = say(
        "file.title",
        path=Verbatim(file.path),
        host=file.host,
        size=file.size,
        lines=file.line_count,
        age=duration(file.age_seconds),
    )
    return "\n".join([code_block(f"{wording(title)}\n{file.text}"), *map(escape, file.notes)])
