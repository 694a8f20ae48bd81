"""A tool's own log, known by the tool's having it open."""

from datetime import timedelta

from bwhy_tools.checks.inside.look import Look
from bwhy_tools.checks.listed_seats import feature_words
from bwhy_tools.checks.readings import Readings
from bwhy_tools.facts.files import Log
from bwhy_tools.logs.reading import LogReading, read_log


def tool_logs(readings: Readings, look: Look) -> list[LogReading]:
    """List those with a word on licenses that were not known to be the job's already."""
    known = {each.log.source for each in readings.logs if each.log.certain}
    # What the scheduler shows of the output is often one of these files.
    shown = {tuple(each.lines[-3:]) for each in readings.logs if each.log.modified is None}
    at, words, found = readings.job.seen_at, feature_words(readings), []
    for inspection in look.inspections:
        for tail in (*inspection.tails, *inspection.license_tails):
            file = look.file(inspection.host, tail.path)
            is_open = any(task.in_job for task in look.writers(inspection.host, tail.path))
            if file and is_open and tail.path not in known:
                name, modified = look.short_path(tail.path), at - timedelta(seconds=file.age)
                log = Log(name, tail.path, tail.text, file.size, at, modified, certain=True)
                found.append(read_log(log, readings.messages, words))
    return [each for each in found if each.trail and tuple(each.lines[-3:]) not in shown]
