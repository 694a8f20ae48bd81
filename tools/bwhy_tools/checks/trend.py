"""What the history adds to a report."""

from bwhy_tools.base.wording import Text, duration, say, size
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.history import LoadTrend


def trend_lines(evidence: Evidence, finding: Finding) -> list[Text]:
    past, job = evidence.past, evidence.job
    if past.gap:
        return [say("trend.none", why=past.gap.why)]
    feature = finding.feature.name if finding.feature else None
    lines = []
    # Past waits ended because a seat came free, which in a cycle none will.
    if past.waits and finding.cause == Cause.LICENSE_WAIT and finding.variant is None:
        median, longest, count, least = past.waits
        figures = {"median": duration(median), "longest": duration(longest), "count": count}
        lines.append(say("trend.waits", feature=feature, shortest=duration(least), **figures))
    if past.usual_run:
        usual = past.usual_run
        lines.append(say("trend.usual", median=duration(usual.median), count=usual.samples))
    if past.seats:
        lines.append(say("trend.seats", feature=feature, **past.seats._asdict()))
    if past.load:
        lines.append(load_line(job.hosts[0], past.load))
    return lines or [say("trend.nothing_yet")]


def load_line(host: str, trend: LoadTrend) -> Text:
    return say(
        "trend.load_no_cpu" if trend.mean_cpu_percent is None else "trend.load",
        host=host,
        since=trend.since,
        count=trend.samples,
        mean=trend.mean_load,
        peak=trend.peak_load,
        cpu=None if trend.mean_cpu_percent is None else round(trend.mean_cpu_percent),
        free=size(trend.least_free_mb),
    )
