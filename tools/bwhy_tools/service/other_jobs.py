"""The parts of a diagnosis that are about other jobs: its children, and those that it holds up."""

from collections.abc import Hashable

from bwhy_tools.base.wording import Text, Wording, say
from bwhy_tools.checks.awaited import worst_first
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.finding import Finding
from bwhy_tools.checks.holder_side import Block
from bwhy_tools.checks.standing import Standing
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.kinds import FlowKind
from bwhy_tools.results.diagnosis import ChildInfo, ProgressInfo
from bwhy_tools.results.lookups import BlockInfo

MAX_CHILDREN = 50
# These values differ from job to job, however alike the jobs are.
_PARTICULARS = frozenset({"who", "pid", "time", "waited", "run", "cores", "used", "threads"})


def children_of(evidence: Evidence, wording: Wording) -> list[ChildInfo]:
    def cause(child: Awaited) -> str:
        unexamined = Cause.HEALTHY if child.standing is Standing.DONE else Cause.UNDETERMINED
        return child.finding.cause if child.finding else unexamined

    def summary(child: Awaited) -> Text:
        return (
            say("flow.guessed", summary=child.summary, job=child.job.id)
            if child.link.is_a_guess
            else child.summary
        )

    return [
        ChildInfo(
            job=each.job.id, state=each.job.state, cause=cause(each), summary=wording(summary(each))
        )
        for each in worst_first(evidence.children)[:MAX_CHILDREN]
    ]


def progress_of_children(evidence: Evidence, finding: Finding) -> ProgressInfo | None:
    if finding.kind not in (FlowKind.CHILDREN_WORK, FlowKind.CHILDREN_QUEUED):
        return None
    done = sum(each.standing in (Standing.DONE, Standing.GONE) for each in evidence.children)
    return ProgressInfo(done=done, total=len(evidence.children), seconds_left=None)


def as_block(block: Block, wording: Wording) -> BlockInfo:
    return BlockInfo(
        feature=block.contest.feature.name,
        count=block.holding.seats,
        waiting=len(block.waiters),
        text=wording(block.text),
    )


def likeness(finding: Finding, blocks: list[Block]) -> Hashable:
    held = tuple(each.contest.feature.name for each in blocks)
    return finding.topic, finding.kind, finding.confidence, held, _gist(finding.summary)


def _gist(value: object) -> Hashable:
    if isinstance(value, Text):
        return value.key, *(
            _gist(x) for name, x in value.values.items() if name not in _PARTICULARS
        )
    return tuple(map(_gist, value)) if isinstance(value, list | tuple) else str(value)
