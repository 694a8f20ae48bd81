"""Ranking and summing up the jobs that a job waits for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bwhy_tools.base.wording import Text, say
from bwhy_tools.checks.evidence import Awaited
from bwhy_tools.checks.finding import Finding, Proof
from bwhy_tools.checks.standing import OVER, Standing
from bwhy_tools.facts.job_sets import as_ranges

MAX_GROUPS = 8


def worst_first(jobs: Iterable[Awaited]) -> list[Awaited]:
    return sorted(jobs, key=lambda each: each.rank)


def tally(jobs: Iterable[Awaited]) -> list[Text]:
    counts = Counter(each.standing for each in jobs)
    return [
        say("flow.count", count=counts[each], what=say(f"flow.standing.{each.value}"))
        for each in Standing
        if counts[each]
    ]


def for_the_culprit(finding: Finding, culprit: Awaited) -> Finding:
    """Give a finding the advice of the job at the end of the wait."""
    end = culprit.way_down[-1]
    if end.finding is None:
        return finding
    fix = say("flow.fix", job=end.job.id, fix=end.finding.fix)
    liability = end.finding.liability._replace(rerun=None)
    return replace(finding, culprit=culprit.job.id, own_fix=fix, own_liability=liability)


def proofs_down(first: Awaited) -> Iterator[Proof]:
    """Yield each step on the way down, and then what shows the state of the last."""
    *steps, end = first.way_down
    for step, below in zip(steps, first.way_down[1:], strict=True):
        yield Proof(say("flow.step", job=step.name, next=below.name), step.job.source)
    for proof in end.finding.proofs[:4] if end.finding and end.evidence else ():
        yield proof._replace(text=say("flow.of_job", job=end.job.id, text=proof.text))


def by_cause(jobs: Sequence[Awaited]) -> list[Proof]:
    """Sum up many jobs, with one line for those that stand alike for one cause."""
    groups: dict[object, list[Awaited]] = defaultdict(list)
    for each in worst_first(jobs):
        finding = each.finding if each.standing not in (Standing.WORKS, *OVER) else None
        feature = finding.feature.name if finding and finding.feature else None
        groups[each.standing, finding and finding.cause, feature].append(each)
    proofs = []
    for first, *rest in list(groups.values())[:MAX_GROUPS]:
        finding = first.finding if first.standing not in (Standing.WORKS, *OVER) else None
        text = say(
            "flow.group",
            count=1 + len(rest),
            what=say(f"flow.standing.{first.standing.value}"),
            cause=say(f"cause.{finding.cause}") if finding else None,
            feature=finding.feature.name if finding and finding.feature else None,
            jobs=as_ranges((each.job.id for each in (first, *rest)), 60),
        )
        proofs.append(Proof(text, first.job.source))
    if left_out := sum(map(len, list(groups.values())[MAX_GROUPS:])):
        proofs.append(Proof(say("unit.more", count=left_out), jobs[0].job.source))
    return proofs
