"""Whether a running job may lose its work: only if it was seen well enough to know that it idles.

A menu, a sweep's suggestion and the re-check after a pick all ask here.
"""

import errno
import os
from typing import NamedTuple

from bwhy_tools.base.errors import Gap, GapKind
from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks.activity import Basis, Pace
from bwhy_tools.checks.blocking import IDLE_AFTER_SECONDS
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence
from bwhy_tools.checks.registry import findings
from bwhy_tools.checks.standing import HELD_UP, OVER
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Phase
from bwhy_tools.facts.job_sets import as_ranges


class Objection(NamedTuple):
    why: Text
    is_working: bool  # False: it may be, since something could not be seen


def objection_to_a_loss(evidence: Evidence, is_a_holder: bool = False) -> Objection | None:
    """Say what forbids every option that loses work."""
    if why := evidence.why_to_keep_running:
        return Objection(why, is_working=bool(evidence.inside and evidence.inside.signs_of_work))
    # A job made of pods is judged by the states that the API server gives for them.
    if evidence.job.phase is not Phase.RUNNING or evidence.survey:
        return None
    if why := _working_children(evidence):
        return Objection(why, is_working=True)
    if evidence.failed_checks:
        return Objection(evidence.gaps_of_failed_checks[0].text, is_working=False)
    if was_seen_by_its_owner(evidence):
        return None
    if why := _progress(evidence):
        return Objection(why, is_working=True)
    if _output_was_read(evidence) or (not is_a_holder and _is_vouched_for(evidence)):
        return None
    return Objection(say("loss.output_unseen"), is_working=False)


def objection_to_ending_a_holder(evidence: Evidence) -> Objection | None:
    """Such a job has no fault of its own. All that is held against it is a long silence."""
    if evidence.job.phase is not Phase.RUNNING:
        return None
    if why := _progress(evidence) or _recent_output(evidence):
        return Objection(why, is_working=True)
    return objection_to_a_loss(evidence, is_a_holder=True)


def cpu_unseen(evidence: Evidence) -> Objection | None:
    """For the re-check, which has taken every sample that can be had."""
    is_running = evidence.job.phase is Phase.RUNNING and not evidence.survey
    if is_running and evidence.activity.pace is Pace.UNKNOWN:
        return Objection(say("loss.cpu_unseen"), is_working=False)
    return None


def was_seen_by_its_owner(evidence: Evidence) -> bool:
    """Only then does the inspector see every write. To others a process shows just its CPU."""
    return evidence.inside is not None and evidence.asker in (evidence.job.user, "root")


def _working_children(evidence: Evidence) -> Text | None:
    """A driver is idle by nature, and its end would leave its children's work uncollected."""
    live = [each.job.id for each in evidence.children if each.standing not in (*OVER, *HELD_UP)]
    return say("flow.has_children", jobs=as_ranges(live, 60)) if live else None


def _progress(evidence: Evidence) -> Text | None:
    # A log that may be another job's is no proof of a cause, but it is reason enough to doubt.
    for reading in evidence.logs + evidence.disputed_logs:
        if reading.growth and reading.growth.changed and not reading.reports_trouble:
            return say("loss.log_grows", log=reading.log.name)
    activity = evidence.activity
    if activity.pace is Pace.BUSY and activity.basis is not Basis.LIFETIME:
        return say("loss.computes")
    return None


def _recent_output(evidence: Evidence) -> Text | None:
    for reading in evidence.logs:
        age = reading.age_seconds
        is_recent = age is not None and age < IDLE_AFTER_SECONDS
        if is_recent and reading.log.certain and reading.lines and not reading.reports_trouble:
            return say("loss.wrote_lately", log=reading.log.name, age=duration(age))
    return None


def _is_vouched_for(evidence: Evidence) -> bool:
    """A shared server never shows an operator the output. Only a license server can stand in."""
    if not (evidence.idle and any(gap.kind is GapKind.NO_PEEK for gap in evidence.gaps)):
        return False
    finding = findings(evidence)[0]
    return (finding.cause, finding.confidence) == (Cause.LICENSE_WAIT, Confidence.CONFIRMED)


def _is_absence(gap: Gap) -> bool:
    """A recording keeps only the system's words for why a path could not be read."""
    return gap.why.values.get("said") == os.strerror(errno.ENOENT)


def _output_was_read(evidence: Evidence) -> bool:
    job, logs = evidence.job, [reading.log for reading in evidence.logs]
    # Where the scheduler keeps the output until the end, no file can stand in for its answer.
    is_spooled = job.output_is_own is None
    if not (any(log.modified is None for log in logs) if is_spooled else logs):
        return False
    unread = [gap for gap in evidence.gaps if gap.source.startswith("/") and not _is_absence(gap)]
    # From others, a closed folder can hide any number of logs.
    if evidence.asker != job.user:
        return not unread
    existing = {entry.path for entry in evidence.files}
    existing |= (
        set() if is_spooled else {path for path in (job.output_file, job.error_file) if path}
    )
    existing -= {reading.log.source for reading in evidence.disputed_logs}
    return existing.isdisjoint(gap.source for gap in unread)
