"""Showing a part of one of a job's files, or what is in one of its folders."""

import locale
import re
from collections.abc import Iterator

from bwhy_tools.base.errors import (
    BwhyError,
    CouldNotLook,
    Gap,
    Refused,
    UsageError,
    not_recorded,
)
from bwhy_tools.base.masking import mask_lines
from bwhy_tools.base.site_patterns import SlowPattern, TimedPattern
from bwhy_tools.base.wording import Text, Wording, duration, one_line, printable, say
from bwhy_tools.collect.job_files import JobFiles, NoSuchFile
from bwhy_tools.collect.process_tree import job_or_process
from bwhy_tools.node.inspection import File, FilePart
from bwhy_tools.node.inspector.file_parts import MAX_ENTRIES, Wanted
from bwhy_tools.results.inspected import FileText
from bwhy_tools.service.core import Service
from bwhy_tools.site.recording import is_all_of
from bwhy_tools.sources.read_rule import Secret

# The text is sent twice, and both must fit into a tool's result.
MAX_CHARS = 4800
MAX_LINE_CHARS = 300
MAX_MARGIN = 40
MATCH_MARGIN, LINE_MARGIN = 2, 20


async def read_file(
    service: Service,
    typed: str,
    path: str,
    grep: str | None = None,
    around: int | None = None,
    tail: int | None = None,
) -> FileText:
    """`around` is a line's number, or with `grep` a count of lines. Raises `BwhyError`."""
    if not path.isprintable() or not path.strip():
        raise UsageError(say("file.bad_path"))
    sources = service.sources()
    job = await job_or_process(sources, typed)
    wanted = _wanted(grep, around, tail)._replace(encoding=log_encoding(service))
    try:
        part = await JobFiles(sources, job, wanted).read(path.strip())
    except SlowPattern as error:
        raise UsageError(say("file.slow_pattern")) from error
    except NoSuchFile as error:
        if service.recording:
            raise CouldNotLook(not_recorded(path)) from error
        raise
    _require_text(part)
    if wanted.line and not _is_all_there(part):
        raise CouldNotLook(not_recorded(f"{path}:{around}"))
    part = _masked(part, wanted)
    wording = service.wording
    is_folder = part.kind == "folder"
    lines = _listing(part.entries, wording) if is_folder else list(_numbered(part, wanted, wording))
    notes = list(_notes(part, wanted))
    if is_folder and service.recording:
        notes.append(say("file.in_a_replay"))
    return FileText(
        job=job.id,
        path=part.real,
        host=part.host,
        size=None if is_folder else part.whole_size or part.size,
        age_seconds=None if part.age is None else max(0, round(part.age)),
        line_count=part.line_count if _is_all_there(part) else None,
        text="\n".join(_fitted(lines, part, wanted, wording)),
        notes=[wording(note) for note in notes],
    )


def log_encoding(service: Service) -> str:
    if service.recording:
        return "utf-8"
    return service.settings.log_encoding or locale.getpreferredencoding(False)


def _wanted(grep: str | None, around: int | None, tail: int | None) -> Wanted:
    if grep:
        margin = MATCH_MARGIN if around is None else min(around, MAX_MARGIN)
        words = grep.lower().split("|") if re.fullmatch(r"[\w :=,/|-]+", grep) else []
        return Wanted(grep=_pattern(grep), words=words, margin=margin, tail=tail or 0)
    return Wanted(line=around, margin=LINE_MARGIN) if around else Wanted(tail=tail or 0)


def _pattern(typed: str) -> str:
    """It matches as a regular expression and as plain text, since either may be meant."""
    plain = re.escape(typed)
    either = "(?m)" + plain + "|" + typed.removeprefix("(?i)").replace(r"\|", "|")
    try:
        re.compile(either)
    except (re.error, RecursionError, OverflowError):
        return plain
    return either


def _require_text(part: FilePart) -> None:
    match part.kind:
        case "key":
            raise Secret(part.path)
        case "other":
            raise Refused(say("refusal.not_regular", path=part.path))
        case "binary":
            raise BwhyError(say("file.binary", path=part.path, size=part.size))
        case "unreadable":
            raise CouldNotLook(Gap(part.path, say("gap.failed", said=part.error)))
        case "file" if part.whole_size and not part.size:
            raise CouldNotLook(not_recorded(part.path))


def _is_all_there(part: FilePart) -> bool:
    return is_all_of(part.size, part.whole_size)


def _masked(part: FilePart, wanted: Wanted) -> FilePart:
    """A match inside a secret is none, or one could test guesses at it."""
    search, stretches, hidden = TimedPattern(wanted.grep, re.I).search, [], 0
    for each in part.stretches:
        lines = mask_lines([*each.lead, *each.lines])[len(each.lead) :]
        pairs = zip(each.lines, lines, strict=True)
        hidden += sum(1 for raw, shown in pairs if search(raw) and not search(shown))
        if lines == each.lines or any(map(search, lines)):
            stretches.append(each.model_copy(update={"lines": lines, "lead": []}))
    matches = part.matches - hidden if stretches else 0
    return part.model_copy(update={"stretches": stretches, "matches": matches})


def _shortened(line: str, wanted: Wanted) -> str:
    line = printable(line).rstrip()
    if len(line) <= MAX_LINE_CHARS:
        return line
    match = TimedPattern(wanted.grep, re.I).search(line)
    start = max(0, match.start() - MAX_LINE_CHARS // 2) if match else 0
    return "…" * bool(start) + line[start : start + MAX_LINE_CHARS] + "…"


def _numbered(part: FilePart, wanted: Wanted, wording: Wording) -> Iterator[str]:
    is_numbered = not part.is_unnumbered and _is_all_there(part)
    last = None
    for stretch in part.stretches:
        if last is not None:
            key = "file.repeats" if stretch.follows_repeats else "file.left_out"
            is_known = is_numbered or stretch.follows_repeats
            yield wording(say(key, count=stretch.first - last - 1 if is_known else None))
        for last, line in enumerate(stretch.lines, start=stretch.first):
            shown = _shortened(line, wanted)
            yield f"{last}: {shown}" if is_numbered else shown


def _listing(entries: list[File], wording: Wording) -> list[str]:
    """The newest come first."""
    return [
        wording(
            say(
                "file.entry",
                name=one_line(each.path) + "/" * (each.kind == "folder"),
                size=None if each.kind == "folder" else each.size,
                age=duration(each.age),
            )
        )
        for each in sorted(entries, key=lambda each: each.age)
    ]


def _notes(part: FilePart, wanted: Wanted) -> Iterator[Text]:
    if part.kind == "folder":
        if wanted.grep:
            yield say("file.folder_not_searched")
        if len(part.entries) >= MAX_ENTRIES:
            yield say("gap.too_many_entries", limit=MAX_ENTRIES)
        return
    if not _is_all_there(part):
        yield say("file.end_recorded", size=part.size)
    if wanted.grep:
        yield say("file.matches", count=part.matches)
    is_cut_short = part.line_count is None and (wanted.grep or not part.matches)
    if (wanted.grep or wanted.line) and is_cut_short:
        yield say("file.searched_in_part", count=part.lines_searched)
    elif wanted.line and not part.matches:
        yield say("file.no_such_line", count=part.line_count)


def _fitted(lines: list[str], part: FilePart, wanted: Wanted, wording: Wording) -> list[str]:
    if sum(len(line) + 1 for line in lines) <= MAX_CHARS:
        return lines
    if wanted.line:
        at = wanted.line - part.stretches[0].first
        before = _as_many_as_fit(lines[:at][::-1], MAX_CHARS / 2)[::-1]
        return before + _as_many_as_fit(lines[at:], MAX_CHARS / 2)
    start_share = 0 if wanted.tail else 1 if part.kind == "folder" else 0.6
    start = _as_many_as_fit(lines, MAX_CHARS * start_share)
    end = _as_many_as_fit(lines[::-1], MAX_CHARS * (1 - start_share))[::-1]
    return [*start, wording(say("file.left_out", count=None)), *end]


def _as_many_as_fit(lines: list[str], room: float) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        kept.append(line)
    return kept
