"""Finding the logs of many jobs."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence, Set
from datetime import datetime, timedelta
from typing import NamedTuple

from bwhy_tools.base.errors import Gap, GapKind
from bwhy_tools.base.wording import Text, one_line, say
from bwhy_tools.facts.files import Entry
from bwhy_tools.facts.job import FINISHED, Job
from bwhy_tools.facts.job_sets import number_and_index
from bwhy_tools.logs.find import CLOCK_SLACK, is_of_this_run, named_logs
from bwhy_tools.regression import pairing
from bwhy_tools.regression.files import Files, is_named_like_a_log
from bwhy_tools.regression.loose_logs import Loose, as_runs
from bwhy_tools.regression.runs import Run
from bwhy_tools.regression.template import Match, name_from

# Below a folder that jobs share, as in results/monday/run_17/logs/sim.log.
NEARBY_DEPTH = 5
SPARE_FOLDERS = 50
# Unasked, logs are taken for the jobs' only if there are about as many of them.
LEAST_SHARE = 0.8


class Found(NamedTuple):
    runs: list[Run]
    loose: list[Loose]  # of these jobs, though it is not known of which
    notes: list[Text]


class Named(NamedTuple):
    """The logs that a template or a folder has named."""

    typed: str
    matches: list[Match]


async def runs_of(
    jobs: Sequence[Job], siblings: Sequence[Job], files: Files, named: Named | None
) -> Found:
    started = [job for job in siblings if job.started_at]
    logs = {job.id: list(dict.fromkeys(named_logs(job))) for job in started}
    writers = Counter(path for paths in logs.values() for path in paths)
    await files.listings(map(posixpath.dirname, writers))
    known = set(writers).union(*{job.known_outputs for job in siblings})
    if named:
        owners, loose = _of_the_named(named, started, known)
        notes: list[Text] = []
    else:
        owners, loose, notes = await _found_nearby(siblings, files, known)
    nearby = defaultdict(list)
    for path, job in owners.items():
        nearby[job.id].append(path)
    names = {entry.path: name_from(fields) for entry, fields in named.matches} if named else {}
    runs = [Run(job.id, job, nearby=nearby[job.id]) for job in jobs]
    for run, job in zip(runs, jobs, strict=True):
        for path in logs.get(job.id, ()):
            _add_named(run, job, path, is_shared=writers[path] > 1)
    for run in (*runs, *(each.run for each in loose)):
        run.name = next((names[p] for p in (*run.nearby, *run.named) if p in names), run.name)
    _note_missing_logs(runs, named, names.keys(), bool(loose))
    if loose and len(jobs) < len(siblings):
        return Found(runs, [], [say("triage.loose_in_part", path=one_line(loose[0].run.id, 100))])
    return Found(runs, loose, notes)


def _of_the_named(
    named: Named, jobs: list[Job], known: set[str]
) -> tuple[dict[str, Job], list[Loose]]:
    written = _written_while(jobs)
    matches = [
        each for each in named.matches if each.entry.path not in known and written(each.entry)
    ]
    owners = {path: job for job, path in pairing.by_fields(matches, jobs)}
    rest = [each.entry for each in matches if each.entry.path not in owners]
    top = posixpath.dirname(posixpath.commonprefix([each.path for each in rest]))
    owners |= pairing.by_path(top, rest, jobs)
    return owners, as_runs([each for each in rest if each.path not in owners])


def _note_missing_logs(
    runs: list[Run], named: Named | None, matched: Set[str], has_loose: bool
) -> None:
    """Where a script writes a log for each job, one that has none is not known."""
    logging = {number_and_index(run.id)[0] for run in runs if run.nearby}
    for run in runs:
        if run.nearby or not (run.job and run.job.started_at):
            continue
        if named and matched.isdisjoint([*run.named, *run.appended]):
            why = say("triage.not_at_the_template", typed=one_line(named.typed, 100))
            run.missing = Gap(run.id, why)
        elif not named and (has_loose or number_and_index(run.id)[0] in logging):
            run.missing = Gap(run.id, say("triage.no_log_of_its_own"), GapKind.NEVER_WRITTEN)


def _add_named(run: Run, job: Job, path: str, is_shared: bool) -> None:
    is_output = path in (job.output_file, job.error_file)
    is_appended = is_output and job.output_is_own is None
    if is_appended and is_shared:
        run.appended += [path] if path == job.output_file and job.phase in FINISHED else []
    elif is_shared or (is_output and job.output_is_own is False):
        run.gaps += (
            [Gap(path, say("triage.shared_log"), GapKind.NEVER_WRITTEN)] if is_output else []
        )
    else:
        run.named.append(path)


async def _found_nearby(
    jobs: Sequence[Job], files: Files, known: set[str]
) -> tuple[dict[str, Job], list[Loose], list[Text]]:
    by_folder = defaultdict(list)
    for job in jobs:
        if folder := job.working_folder:
            by_folder[folder].append(job)
    used = {path: there for path, there in by_folder.items() if any(j.started_at for j in there)}
    await files.listings(used)
    owners, loose, notes = dict[str, Job](), list[Loose](), list[Text]()
    for folder, there in used.items():
        # Jobs with a folder each own all that was written there while they ran.
        owns_it = len(there) == 1 and (len(by_folder) > 1 or not there[0].shares_folder)
        entries = await _logs_below(folder, there, files, 1 if owns_it else NEARBY_DEPTH)
        if owns_it:
            own = (each for each in entries if is_of_this_run(each, there[0]))
            owners |= {each.path: there[0] for each in own if each.path not in known}
            continue
        paired = pairing.by_path(folder, entries, there)
        paired = {path: job for path, job in paired.items() if path not in known}
        owners |= paired
        with_logs = {job.id for job in paired.values()}
        without = [job for job in there if job.started_at and job.id not in with_logs]
        rest = [each for each in entries if each.path not in paired and each.path not in known]
        if len(without) > max(2, len(with_logs)) and (some := _one_for_each(rest, without)):
            loose += some
            notes.append(say("triage.found_loose", path=one_line(some[0].run.id, 100)))
    return owners, loose, notes


def _one_for_each(entries: list[Entry], jobs: list[Job]) -> list[Loose]:
    """Find the one folder that got about as many tests' logs as there are jobs, while they ran."""
    places = defaultdict(list)
    for entry in entries:
        folder = posixpath.dirname(entry.path)
        places[folder, "in it"].append(entry)
        places[posixpath.dirname(folder), "below it"].append(entry)
    fitting: dict[str, tuple[str, list[Loose]]] = {}
    for (folder, _), logs in places.items():
        if LEAST_SHARE * len(jobs) <= len(logs) and (runs := as_runs(logs)):
            is_enough = LEAST_SHARE * len(jobs) <= len(runs) <= len(jobs)
            fitting |= {runs[0].run.id: (folder, runs)} if is_enough else {}
    # Another regression may have run beside this one. A command often names its own folder.
    words = set(re.findall(r"[\w.-]+", jobs[0].command[:1000]))
    named = [each for each in fitting.values() if posixpath.basename(each[0]) in words]
    candidates = named or list(fitting.values())
    return candidates[0][1] if len(candidates) == 1 else []


def _span(jobs: Sequence[Job]) -> tuple[datetime, datetime]:
    since = min(job.started_at or job.seen_at for job in jobs) - CLOCK_SLACK
    return since, max(job.ended_at or job.seen_at for job in jobs) + 12 * CLOCK_SLACK


def _written_while(jobs: Sequence[Job]) -> Callable[[Entry], bool]:
    if not jobs:
        return lambda entry: False
    since, until = _span(jobs)
    return lambda entry: since <= entry.modified <= until


async def _logs_below(top: str, jobs: list[Job], files: Files, depth: int) -> list[Entry]:
    (since, until), written = _span(jobs), _written_while(jobs)

    def remoteness(folder: Entry) -> timedelta:
        return max(since - folder.modified, folder.modified - until, timedelta())

    at_once = SPARE_FOLDERS + 2 * len(jobs)
    logs, folders, budget = [], [top], 2 * at_once
    for _ in range(depth):
        listings = (await files.listings(folders)).values()
        entries = [entry for each in listings if not isinstance(each, Gap) for entry in each]
        logs += [
            e for e in entries if not e.is_folder and written(e) and is_named_like_a_log(e.path)
        ]
        below = sorted(filter(_is_open_folder, entries), key=remoteness)
        folders = [each.path for each in below[: min(at_once, budget)]]
        budget -= len(folders)
    return logs


def _is_open_folder(entry: Entry) -> bool:
    # A filer's .snapshot holds copies of everything.
    return entry.is_folder and not posixpath.basename(entry.path).startswith(".")


async def add_spooled(runs: Sequence[Run], files: Files) -> set[str]:
    """Give running jobs the files in which the scheduler keeps their output, and return those."""
    running = {
        (job.spool_folder, *job.id_numbers): run
        for run in runs
        if (job := run.job) and job.spool_folder and job.started_at and job.phase not in FINISHED
    }
    added = set()
    for folder, entries in (await files.listings(key[0] for key in running)).items():
        for entry in [] if isinstance(entries, Gap) else entries:
            # TIME.JOB.INDEX.out
            _, *numbers, suffix = f".{posixpath.basename(entry.path)}".split(".")
            if suffix in ("out", "err") and (run := running.get((folder, *numbers[1:]))):
                run.named.append(entry.path)
                added.add(entry.path)
    return added
