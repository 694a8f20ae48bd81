"""Adding a sample of the job's logs to the evidence."""

from dataclasses import replace

from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.listed_seats import feature_words
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.job import Job
from bwhy_tools.logs.find import FoundLogs, is_unplaced
from bwhy_tools.logs.reading import LogReading, read_log
from bwhy_tools.schedulers import BatchScheduler


def _own_part(scheduler: BatchScheduler, log: Log, job: Job) -> Log:
    """What the scheduler added to a log is neither the job's word nor its growth."""
    text = scheduler.own_output(log.text, job)
    return log._replace(text=text, size=log.size - len(log.text) + len(text))


def read_logs(
    scheduler: BatchScheduler, evidence: Evidence, streams: list[Log], files: list[Log]
) -> list[LogReading]:
    """Read a new sample of the logs. One that could not be read again keeps its last reading."""
    known = feature_words(evidence)
    read_before = evidence.logs + evidence.disputed_logs
    readings = {(each.log.source, each.log.name): each for each in read_before}
    for log in streams + [_own_part(scheduler, log, evidence.job) for log in files]:
        key = log.source, log.name
        readings[key] = read_log(log, evidence.messages, known, readings.get(key))
    return list(readings.values())


def with_logs(
    evidence: Evidence, readings: list[LogReading], found: FoundLogs, shares_folder: bool
) -> Evidence:
    disputed = tuple(
        each for each in readings if shares_folder and is_unplaced(each.log, evidence.job)
    )
    return replace(
        evidence,
        logs=tuple(each for each in readings if each not in disputed),
        disputed_logs=disputed,
        earlier_files=evidence.files,
        files=tuple(found.files),
        hung_paths=tuple(found.hung_paths),
        output_is_missing=bool(found.gaps or disputed) or not readings,
    )
