"""Logs that are of the jobs, though their paths do not say of which, as in results/TEST.SEED.

Where neither a test's name nor the time tells, no job is named: the log is counted in the place of
one of the jobs that ran at that time, and ended as the log did.
"""

import heapq
import posixpath
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from bwhy_tools.facts.files import Entry
from bwhy_tools.facts.job import FINISHED, Job, Phase
from bwhy_tools.facts.job_sets import in_order
from bwhy_tools.logs.find import CLOCK_SLACK, MAX_NEARBY_LOGS
from bwhy_tools.regression.outcomes import Outcome
from bwhy_tools.regression.runs import Run


class Loose(NamedTuple):
    run: Run
    written: datetime


def as_runs(entries: Sequence[Entry]) -> list[Loose]:
    """A test has a folder of its own, or else files that differ only in their suffix."""
    folders = defaultdict(list)
    for entry in entries:
        folders[posixpath.dirname(entry.path)].append(entry)
    has_folders = len(folders) > 1 and max(map(len, folders.values())) <= MAX_NEARBY_LOGS
    tests = defaultdict(list)
    for entry in entries:
        tests[(posixpath.dirname if has_folders else _stem)(entry.path)].append(entry)
    found = []
    for logs in tests.values():
        last = max(logs, key=lambda each: (each.size > 0, each.modified, each.path))
        found.append(Loose(Run(last.path, named=[each.path for each in logs]), last.modified))
    return sorted(found, key=lambda each: in_order(each.run.id))


def _stem(path: str) -> str:
    return posixpath.splitext(path)[0]


def _window(job: Job) -> tuple[datetime, datetime]:
    return (job.started_at or job.seen_at) - CLOCK_SLACK, (
        job.ended_at or job.seen_at
    ) + CLOCK_SLACK


def sure_pairs(loose: Sequence[Loose], runs: Sequence[Run]) -> Iterator[tuple[Run, Run]]:
    """Pair a log with the one job that names its test and seed, or that ran when it ended."""
    named = defaultdict(list)
    for run in runs:
        named[run.name].append(run)
    windows = [(*_window(run.job), run) for run in runs if run.job]
    windows.sort(key=lambda each: each[0])
    starts, ends = [each[0] for each in windows], sorted(each[1] for each in windows)
    # Of the jobs that have started by each time, the one that ends last.
    longest: list[tuple[datetime, datetime, Run]] = []
    for window in windows:
        longest.append(max([window, *longest[-1:]], key=lambda each: each[1]))
    pairs = []
    for run, written in loose:
        started = bisect_right(starts, written)
        if any(run.name) and len(named[run.name]) == 1:
            pairs.append((named[run.name][0], run))
        elif started - bisect_left(ends, written) == 1:
            pairs.append((longest[started - 1][2], run))
    return iter(pairs)


def with_stand_ins(
    of_jobs: Sequence[Outcome], of_logs: Sequence[Outcome], written: Mapping[str, datetime]
) -> tuple[dict[str, Outcome], list[Outcome]]:
    """Give by job the outcome of the log that counts in its place, and the logs that are over."""
    jobs, logs, replaced = {e.id: e for e in of_jobs}, {e.id: e for e in of_logs}, {}

    told = {each.fault.key for each in of_jobs if each.fault and each.fault.line}

    def state_of(log: Outcome) -> str:
        """A script may copy a log's error into the job's output."""
        return "repeats" if log.fault and log.fault.key in told else log.state

    def sort_of(outcome: Outcome) -> str:
        assert outcome.job
        if outcome.job.phase not in FINISHED:
            return "open"
        if outcome.state == "failed" and outcome.fault and not outcome.fault.is_by_code_alone:
            return "explained"
        return "done" if outcome.job.phase is Phase.DONE else "failed"

    # A log's state, the jobs that it is set against, and whether it then takes their place.
    for state, sort, takes_over in (
        ("repeats", "explained", False),
        ("failed", "failed", True),
        ("failed", "done", True),
        ("passed", "done", True),
        ("unfinished", "explained", False),
        ("unfinished", "open", False),
        ("unfinished", "failed", False),
        ("unfinished", "done", True),
        ("failed", "open", True),
        ("passed", "open", False),
        ("passed", "failed", False),
        ("unread", "failed", True),
        ("unread", "done", True),
    ):
        some_jobs = [each.job for each in jobs.values() if each.job and sort_of(each) == sort]
        some_logs = [
            (written[name], name)
            for name, each in logs.items()
            if state in (each.state, state_of(each))
        ]
        for job, name in _matched(some_jobs, some_logs):
            log = logs.pop(name)
            del jobs[job.id]
            if takes_over:
                is_a_pass = (state, sort) == ("unfinished", "done")
                replaced[job.id] = log._replace(state="passed") if is_a_pass else log
    return replaced, list(logs.values())


def _matched(jobs: list[Job], logs: list[tuple[datetime, str]]) -> Iterator[tuple[Job, str]]:
    """Match as many logs as can be with jobs that ran when they were last written."""
    waiting = sorted(jobs, key=_window, reverse=True)
    running: list[tuple[datetime, str, Job]] = []
    for written, name in sorted(logs):
        while waiting and _window(waiting[-1])[0] <= written:
            job = waiting.pop()
            heapq.heappush(running, (_window(job)[1], job.id, job))
        while running and running[0][0] < written:
            heapq.heappop(running)
        if running:
            yield heapq.heappop(running)[2], name
