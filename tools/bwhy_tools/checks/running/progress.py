"""Is the job making progress, or only making output?"""

from bwhy_tools.base.patterns import Pattern
from bwhy_tools.base.wording import duration, say, size
from bwhy_tools.checks import cite
from bwhy_tools.checks.activity import YOUNG_SECONDS, Basis, Pace
from bwhy_tools.checks.evidence import FRESH_SECONDS, Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.node.waits import Wait

# 0.7 GB an hour: no person reads that, and it fills a project disk overnight.
FLOOD_BYTES_PER_SECOND = 200_000
LARGE_LOG_BYTES = 10 * 2**20
STEADY_IDLE_FACTOR = 0.8
_COMPLAINT = Pattern(r"warn|error|fail|violat|assert|cannot|unknown|invalid|\*[WE],|警告|错误")


def check_log_flood(evidence: Evidence) -> Finding | None:
    rated = [(reading, _flood_confidence(evidence, reading)) for reading in evidence.logs]
    floods = [(reading, confidence) for reading, confidence in rated if confidence]
    if not floods:
        return None
    ranks = list(Confidence)
    reading, confidence = min(floods, key=lambda flood: (ranks.index(flood[1]), -flood[0].log.size))
    proofs = cite.growth(reading)
    if not proofs:
        text = say("fact.log_size", log=reading.log.name, size=size(reading.log.size / 2**20))
        proofs = [Proof(text, reading.log.source)]
    if reading.dominant:
        proofs.append(cite.log_line(reading, reading.dominant.line, reading.dominant.repeats))
    summary = say("summary.log_flood", log=reading.log.name)
    return Finding("log-flood", confidence, summary, proofs + cite.cpu(evidence))


def _flood_confidence(evidence: Evidence, reading: LogReading) -> Confidence | None:
    growth = reading.growth
    if growth is None:
        is_stale = (reading.age_seconds or 0) > FRESH_SECONDS
        is_fast = _average_rate(evidence, reading) >= FLOOD_BYTES_PER_SECOND
        return Confidence.LIKELY if is_fast and _is_unwanted(reading) and not is_stale else None
    if growth.bytes_per_second >= FLOOD_BYTES_PER_SECOND:
        if not _is_unwanted(reading):
            return Confidence.POSSIBLE
        if reading.log.certain:
            return Confidence.CONFIRMED
        # A job that has output of its own is probably not what writes the log beside it.
        writes_elsewhere = any(
            log.log.certain and log.growth and log.growth.changed for log in evidence.logs
        )
        return Confidence.POSSIBLE if writes_elsewhere else Confidence.LIKELY
    # Only the end of a long output was kept, so its size says nothing.
    size_is_unknown = growth.turned_over and growth.added_bytes < len(reading.log.text) / 2
    if size_is_unknown and _is_unwanted(reading):
        return Confidence.POSSIBLE if evidence.busy else Confidence.LIKELY
    if growth.changed and reading.is_looping and not reading.signs and not evidence.idle:
        return Confidence.POSSIBLE
    return None


def _is_unwanted(reading: LogReading) -> bool:
    """Lines that differ, and that complain of nothing, may be a trace that someone asked for."""
    if reading.dominant is None:
        return False
    return reading.is_looping or bool(_COMPLAINT.search(reading.dominant.line))


def _average_rate(evidence: Evidence, reading: LogReading) -> float:
    return reading.log.size / max(YOUNG_SECONDS, evidence.job.run_seconds or 0)


def check_healthy(evidence: Evidence) -> Finding | None:
    job, activity = evidence.job, evidence.activity
    if any(log.is_looping and log.growth and log.growth.changed for log in evidence.logs):
        return None
    if any(log.is_looping and log.trail and log.trail.is_trouble for log in evidence.logs):
        return None
    writing = evidence.fresh_log
    proofs = cite.cpu(evidence) + cite.processes(evidence, evidence.waiting_on(Wait.NOTHING)[:1])
    proofs += (cite.growth(writing) if writing else []) + cite.last_output(evidence)
    is_steady = (job.idle_factor or 0) >= STEADY_IDLE_FACTOR
    # Only a second sample shows whether a log is flooding or looping.
    nothing_to_watch = not any(
        reading.log.size > LARGE_LOG_BYTES or reading.is_looping or len(reading.lines) > 60
        for reading in evidence.logs
        if reading.dominant or reading.log.size > LARGE_LOG_BYTES
    )

    if evidence.busy:
        summary = say("summary.computing", cores=activity.cores)
        # A job that spins in silence looks the same from here.
        confidence = Confidence.LIKELY if writing or evidence.samples else Confidence.POSSIBLE
        sufficient = is_steady and nothing_to_watch and writing is not None
        return Finding("healthy", confidence, summary, proofs, sufficient=sufficient)
    if writing and writing.log.certain and is_steady and activity.pace is Pace.UNKNOWN:
        summary = say("summary.computing", cores=activity.cores)
        sufficient = nothing_to_watch and bool(evidence.hosts)
        return Finding("healthy", Confidence.LIKELY, summary, proofs, sufficient=sufficient)
    if advancing := evidence.advancing_log:
        is_likely = advancing.log.certain and not evidence.idle
        confidence = Confidence.LIKELY if is_likely else Confidence.POSSIBLE
        return Finding("healthy", confidence, say("summary.slow_but_moving"), proofs)
    if growing := _other_growth(evidence):
        return Finding("healthy", Confidence.POSSIBLE, say("summary.loading"), growing + proofs)
    if activity.basis is Basis.LIFETIME and is_steady:
        return Finding("healthy", Confidence.POSSIBLE, say("summary.has_computed"), proofs)
    if job.run_seconds is not None and job.run_seconds < YOUNG_SECONDS:
        summary = say("summary.just_started", run=duration(job.run_seconds))
        return Finding("healthy", Confidence.POSSIBLE, summary, proofs)
    return None


def _other_growth(evidence: Evidence) -> list[Proof]:
    """A job that loads a design or writes a database needs little CPU."""
    job, earlier = evidence.job, evidence.earlier_job
    if earlier and earlier.mem_mb and job.mem_mb and job.mem_mb > earlier.mem_mb * 1.05 + 20:
        text = say("fact.memory_grew", before=size(earlier.mem_mb), after=size(job.mem_mb))
        return [Proof(text, job.source)]
    logs = {reading.log.source for reading in evidence.logs}
    sizes = {entry.path: entry.size for entry in evidence.earlier_files}
    for entry in evidence.files:
        added = entry.size - sizes.get(entry.path, entry.size)
        if added > 2**20 and entry.path not in logs:
            text = say("fact.file_grew", path=entry.path, added=size(added / 2**20))
            return [Proof(text, entry.path)]
    return []
