"""Collecting the evidence on a job made of pods."""

from dataclasses import replace

from bwhy_tools.base.concurrency import both, or_gap
from bwhy_tools.base.errors import Gap
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.listed_seats import feature_words
from bwhy_tools.facts.files import Log
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.logs.reading import read_log
from bwhy_tools.schedulers import GangScheduler
from bwhy_tools.sources.cache import Sources


async def collect_gang(
    sources: Sources, scheduler: GangScheduler, job: Job, everything: bool
) -> Evidence:
    survey, output = await both(scheduler.survey(job, everything), or_gap(sources.output(job)))
    logs, gaps = ([], (*survey.gaps, output)) if isinstance(output, Gap) else (output, survey.gaps)
    evidence = _with_logs(Evidence(job, sources.messages, survey=survey, gaps=gaps), logs)
    in_trouble = any(reading.trail and reading.trail.is_trouble for reading in evidence.logs)
    if not (in_trouble and job.phase is Phase.RUNNING):
        return evidence
    licenses = await sources.licenses.ask(await sources.licenses.servers())
    return _with_logs(replace(evidence, licenses=licenses, gaps=(*gaps, *licenses.gaps)), logs)


def _with_logs(evidence: Evidence, logs: list[Log]) -> Evidence:
    known = feature_words(evidence)
    return replace(evidence, logs=tuple(read_log(log, evidence.messages, known) for log in logs))
