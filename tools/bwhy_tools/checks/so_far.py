"""What to tell someone who waits for a verdict."""

from bwhy_tools.base.progress import Seen
from bwhy_tools.base.wording import first_few, one_line, say
from bwhy_tools.checks import cite
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.facts.causes import WORKING, Cause


def so_far(evidence: Evidence, finding: Finding) -> Seen:
    """A fault may be named as a lead. Health is not, since the reader might stop there."""
    job = evidence.job
    is_a_lead = finding.cause not in (*WORKING, Cause.UNDETERMINED)
    text = say(
        "progress.so_far",
        job=job.id,
        name=one_line(job.name, 40),
        host=first_few(list(job.hosts), 3) or None,
        usage=cite.usage(job).text,
        output=next((each.text for each in cite.last_output(evidence)), None),
        lead=finding.statement if is_a_lead else None,
    )
    return Seen(*text)
