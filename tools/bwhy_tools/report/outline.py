"""What a report shows and in which order, the same in a terminal and in Markdown."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from bwhy_tools.base.wording import (
    Text,
    Verbatim,
    Wording,
    duration,
    first_few,
    one_line,
    say,
    size,
)
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job_sets import as_ranges
from bwhy_tools.facts.kinds import FlowKind, Kind
from bwhy_tools.results.actions import Action
from bwhy_tools.results.diagnosis import Diagnoses, Diagnosis, ProofInfo
from bwhy_tools.results.documents import Passage
from bwhy_tools.results.lookups import JobInfo

# How many items of each list fit on one screen.
BRIEF = 6
_TITLES = {
    "pending": "report.title_pending",
    "held": "report.title_pending",
    "failed": "report.title_failed",
}
_HEADER = (
    ("job",),
    ("host",),
    ("running_for", "waiting_for", "ended", "limits"),
    ("usage", "final_usage", "request"),
    ("command", "folder"),
)
# Lines that say nothing of the job. A history that is kept but cannot be read is still named.
_NO_TREND = (say("trend.none", why=say("gap.no_history")), say("trend.nothing_yet"))
_NO_ADVICE = (say("advice.healthy.done.prevention"), say("advice.healthy.moving.prevention"))


class Note(NamedTuple):
    label: str
    items: list[str]


class Outline(NamedTuple):
    title: str
    header: list[list[tuple[str, str]]]  # names and values, in groups that belong together
    summary: str
    evidence: list[ProofInfo]
    waits: list[tuple[int, str]]  # each line with its depth
    notes: list[Note]
    fix: str
    prevention: list[str]
    actions: list[Action]
    menu: str | None
    verbose: bool


def outline(diagnosis: Diagnosis, wording: Wording, items: int | None = BRIEF) -> Outline:
    """Keep `items` pieces of evidence, every warning, and fewer of each note. None keeps all."""
    note_items = None if items is None else max(1, items // 2)
    caveat_items = items if items == BRIEF else note_items
    evidence = _first(diagnosis.evidence, items)
    also = [f"{fault.summary} {fault.fix}" for fault in diagnosis.also]
    trend = diagnosis.trend if items is None else _telling(diagnosis.trend, _NO_TREND, wording)
    is_one_line = len(trend) == 1
    header = _header(diagnosis.details, wording)
    if diagnosis.details.ended_at:
        header.append(blame_lines(diagnosis.blame, diagnosis.rerun, wording))
    if is_one_line:
        header.append([(wording.label("header.trend"), trend[0])])
    if diagnosis.since_last:
        header.append([(wording.label("header.since_last"), diagnosis.since_last)])
    for line in cache_note(diagnosis.cache_age_seconds, wording):
        header.append([(wording.label("header.cache"), line)])
    start = diagnosis.start_estimate
    notes = [
        _note("seat.blocks", [each.text for each in diagnosis.blocks], note_items, wording),
        _note("seat.others", diagnosis.seats, note_items, wording),
        Note(wording.label("report.seen"), _also_seen(diagnosis, evidence, items)),
        _note("acted.title", diagnosis.operator_actions, None, wording),
        _note("report.when", _texts(start.notes if start else [], items), items, wording),
        _note("report.sooner", _texts(start.sooner if start else [], items), items, wording),
        _note("report.also", also, caveat_items, wording),
        _note("report.alternatives", diagnosis.alternatives, note_items, wording),
        _note("report.ruled_out", diagnosis.ruled_out, note_items, wording),
        _note("report.trend", [] if is_one_line else trend, note_items, wording),
        _note("report.gaps", diagnosis.gaps, caveat_items, wording),
    ]
    if passage := diagnosis.document:
        notes.append(Note(wording.label("documents.linked"), [passage_line(passage, wording, 240)]))
    return Outline(
        title=wording.label(_TITLES.get(diagnosis.details.phase, "report.title")),
        header=header,
        summary=diagnosis.summary,
        evidence=evidence,
        waits=_waits(diagnosis, wording, items),
        notes=[note for note in notes if note.items],
        fix=diagnosis.fix,
        prevention=_telling(diagnosis.prevention, _NO_ADVICE, wording),
        actions=diagnosis.actions if diagnosis.has_options else [],
        menu=diagnosis.menu,
        verbose=items is None,
    )


def _first(proofs: list[ProofInfo], count: int | None) -> list[ProofInfo]:
    """Warnings take the place of the later proofs, but never of the first."""
    if count is None:
        return proofs
    others = [each for each in proofs if not each.is_warning]
    room = max(1, count - (len(proofs) - len(others)))
    return [each for each in proofs if each.is_warning or each in others[:room]]


def short_outlines(diagnosis: Diagnosis, wording: Wording) -> Iterator[Outline]:
    """Yield the report for a person, and then ever shorter ones."""
    short = _without_details(diagnosis)
    yield outline(short, wording)
    short.prevention, short.seats = short.prevention[:1], []
    yield from (outline(short, wording, items) for items in (BRIEF, 4, 3))
    # The summary has said that others wait for its seat.
    short.blocks = []
    yield outline(short, wording, 3)
    short.details = short.details.model_copy(update={"command": None, "cwd": None})
    yield from (outline(short, wording, items) for items in (3, 2, 1))


def _without_details(diagnosis: Diagnosis) -> Diagnosis:
    """Leave out what a person needs only with -v: repeats, trends, and what is not the cause."""
    details = [x for x in diagnosis.evidence if x.is_detail or x.text in diagnosis.summary]
    proofs = [each for each in diagnosis.evidence if each not in details] or details[:1]
    seen = [each for each in unsaid(diagnosis.observations, details) if not each.is_detail]
    waits = diagnosis.waits if diagnosis.short_waits is None else diagnosis.short_waits
    kept = {
        "evidence": proofs,
        "observations": unsaid(seen, _first(proofs, BRIEF))[: BRIEF // 2],
        # The proofs of a license wait name the holders.
        "waits": [] if diagnosis.cause == Cause.LICENSE_WAIT else waits,
        "ruled_out": [diagnosis.no_license_wait] if diagnosis.no_license_wait else [],
        "trend": [],
    }
    return diagnosis.model_copy(update=kept)


def unsaid(observations: list[ProofInfo], proofs: list[ProofInfo]) -> list[ProofInfo]:
    said = {each.text for each in proofs}
    return [each for each in observations if each.text not in said]


def _also_seen(diagnosis: Diagnosis, shown: list[ProofInfo], items: int | None) -> list[str]:
    """Where the verdict is not proven, the reader must be able to judge by what was seen."""
    is_open = diagnosis.confidence == "possible" and diagnosis.cause != Cause.HEALTHY
    rest = unsaid(diagnosis.observations, shown)[:items]
    return _texts(rest, items) if is_open or items is None else []


def _telling(lines: list[str], empty: Sequence[Text], wording: Wording) -> list[str]:
    left_out = set(map(wording, empty))
    return [line for line in lines if line not in left_out]


def passage_line(passage: Passage, wording: Wording, limit: int | None = None) -> str:
    text = f"{passage.text[:limit]}…" if limit and len(passage.text) > limit else passage.text
    path, title = Verbatim(passage.path), Verbatim(passage.title)
    return wording(say("documents.passage", path=path, title=title, text=Verbatim(text)))


def _texts(proofs: list[ProofInfo], items: int | None) -> list[str]:
    """Only the whole report names their sources."""
    return [each.text if items else f"{each.text} [{each.source}]" for each in proofs]


def _waits(diagnosis: Diagnosis, wording: Wording, items: int | None) -> list[tuple[int, str]]:
    """A job that simply works waits for nothing worth a drawing."""
    waits = diagnosis.waits
    is_working = diagnosis.cause in (Cause.HEALTHY, Cause.INEFFICIENT, Cause.BUSY_HANG)
    is_waiting = not is_working or diagnosis.kind in (Kind.TURN.id, Kind.WAITING.id, *FlowKind)
    if len(waits) < 2 or not (is_waiting or items is None):
        return []
    shown = waits if items is None else waits[: 2 * items]
    lines = []
    for each in shown:
        line = say("waits.line", who=Verbatim(each.who), what=Verbatim(each.waits_for))
        lines.append((each.depth, wording(line)))
    if rest := len(waits) - len(shown):
        lines.append((waits[len(shown)].depth, wording(say("unit.more", count=rest))))
    return lines


def blame_lines(blame: str | None, rerun: str | None, wording: Wording) -> list[tuple[str, str]]:
    known = {name: value for name, value in (("blame", blame), ("rerun", rerun)) if value}
    return [
        (wording.label(f"header.{name}"), wording.label(f"{name}.{value}"))
        for name, value in known.items()
    ]


def cache_note(age_seconds: float | None, wording: Wording) -> list[str]:
    if age_seconds is None:
        return []
    return [wording(say("report.cache_age", age=duration(age_seconds)))]


def _note(key: str, items: list[str], limit: int | None, wording: Wording) -> Note:
    shown = items[:limit]
    if rest := len(items) - len(shown):
        shown[-1] += f" ({wording(say('report.and_more', count=rest))})"
    return Note(wording.label(key), shown)


def _header(job: JobInfo, wording: Wording) -> list[list[tuple[str, str]]]:
    values = {"job": _identity(job), **_figures(job), **_as_submitted(job)}
    return [
        [(wording.label(f"header.{key}"), wording(values[key])) for key in group if key in values]
        for group in _HEADER
    ]


def _identity(job: JobInfo) -> Text:
    key = "header.job_value" if job.queue else "header.job_value_no_queue"
    name = one_line(job.name, 40)
    return say(key, job=job.job, name=name, user=job.user, state=job.state, queue=job.queue)


def _figures(job: JobInfo) -> dict[str, Text]:
    if job.pending_seconds is not None:
        return {"waiting_for": duration(job.pending_seconds), **_request(job)}
    figures = {"host": say("header.host_value", hosts=first_few(job.hosts, 3))} if job.hosts else {}
    ran = duration(job.run_seconds)
    if job.ended_at:
        figures["ended"] = say("header.ended_value", at=job.ended_at, run=ran, code=job.exit_code)
    else:
        figures["running_for"] = ran
    if job.cpu_seconds is None and job.max_mem_mb is None and job.resources:
        return figures | _request(job)
    usage = say(
        "header.usage_value",
        cpu=duration(job.cpu_seconds),
        mem=size(job.max_mem_mb if job.mem_mb is None else job.mem_mb),
        idle=job.idle_factor,
    )
    return figures | {"final_usage" if job.ended_at else "usage": usage}


def _request(job: JobInfo) -> dict[str, Text]:
    if not job.resources and job.slots <= 1:
        return {}
    if not job.resources and not job.pods:
        return {"request": say("header.request_slots", slots=job.slots)}
    key = "header.request_pods" if job.pods else "header.request_value"
    return {"request": say(key, slots=job.slots, resources=job.resources or "-")}


def _as_submitted(job: JobInfo) -> dict[str, Text]:
    """Leave out what the scheduler does not give."""
    limits = []
    if job.run_limit_seconds:
        limits.append(say("header.run_limit", time=duration(job.run_limit_seconds)))
    if job.mem_limit_mb:
        limits.append(say("header.memory_limit", mem=size(job.mem_limit_mb)))
    elif job.requested_mem_mb and job.pending_seconds is None:
        limits.append(say("header.memory_asked", mem=size(job.requested_mem_mb)))
    parts = {
        "limits": limits,
        "command": one_line(job.command or "", 64),
        "folder": one_line(job.cwd or "", 64),
    }
    return {key: say("unit.list", items=value) for key, value in parts.items() if value}


def by_cause(result: Diagnoses, wording: Wording, width: int = 400) -> list[str]:
    """Sum up many jobs: one line for those that one sentence is true of, and the worst first."""
    groups: dict[Hashable, list[Diagnosis]] = defaultdict(list)
    for diagnosis in result.diagnoses:
        groups[diagnosis.likeness].append(diagnosis)
    lines = []
    for group in sorted(groups.values(), key=lambda each: (_urgency(each[0]), -len(each))):
        text = say(
            "report.group",
            cause=group[0].cause,
            count=len(group),
            jobs=first_few([each.job for each in group], 4),
            example=group[0].job,
        )
        lines.append(f"{wording(text)} {one_line(group[0].summary, width)}")
    if rest := result.total - len(result.diagnoses):
        lines.append(wording(say("report.not_diagnosed", count=rest)))
        lines.append(wording.label("triage.try_it"))
    return lines


def _urgency(diagnosis: Diagnosis) -> int:
    if diagnosis.outlook in ("never", "needs-action"):
        return 0
    return 2 if diagnosis.cause == Cause.HEALTHY or diagnosis.outlook == "in-time" else 1


def failed_lately(result: Diagnoses, wording: Wording) -> str:
    failed = result.failed_lately
    assert failed
    return wording(say("triage.failed_lately", count=failed.count, jobs=failed.ranges))


def shown_commands(action: Action) -> list[list[str]]:
    """Of an option with a list, show the first job's. Each has as many, for its own id."""
    if not action.jobs:
        return action.commands
    return list(takewhile(lambda argv: _is_about(argv, action.jobs[0]), action.commands))


def _is_about(argv: list[str], job_id: str) -> bool:
    return any(word.rpartition("=")[2] == job_id for word in argv)


def list_line(action: Action, wording: Wording, limit: int | None = None) -> str | None:
    if (action.count or 0) < 2:
        return None
    return wording(
        say("sets.for_each", jobs=Verbatim(as_ranges(action.jobs, limit).replace(",", ", ")))
    )


def prompt_of(argv: list[str]) -> str:
    """A request to an API is not for a shell."""
    return "" if argv[0] == "POST" else "$ "
