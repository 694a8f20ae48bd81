"""This run's failures against those of an earlier one: which are new, known or fixed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel

from bwhy_tools.facts.job_sets import name_of_set, number_and_index
from bwhy_tools.regression.groups import FailureGroup, keys_of
from bwhy_tools.regression.outcomes import Outcome

Status = Literal["new", "known"]
# So many of a run's tests are kept, by which it is known again, and so many of a group's.
MAX_TESTS = 200
_SEED = re.compile(r"(?<=\.)\d+|(?<=seed)[_=]?\d+|\d{4,}")


class PastGroup(BaseModel):
    keys: list[str]
    tests: list[str]
    count: int
    signature: str
    kind: str | None
    line: str | None
    tool: str | None
    message_id: str | None


class Night(BaseModel):
    """What is kept of one run of a regression."""

    source: str  # its jobs' numbers, or its folders
    at: datetime  # the middle of it
    ended: datetime
    total: int
    unknown: int  # runs that were unread or unfinished
    tests: list[str]
    groups: list[PastGroup]

    def is_the_same_run(self, other: "Night") -> bool:
        """A folder holds another run once most of its logs are newer."""
        is_later = self.at > other.ended or other.at > self.ended
        return self.source == other.source and not (is_later and self.source.startswith("/"))


class Changes(NamedTuple):
    earlier: Night
    statuses: list[Status]  # of each group
    fixed: list[PastGroup]
    unproven: list[PastGroup]  # they did not come again, and their tests did not pass either


def tests_of(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """Name each run as another night would, with another seed and in another folder."""
    folders = [posixpath.dirname(each.id) for each in outcomes if not each.job]
    shared = posixpath.commonprefix([f"{each}/" for each in folders]).rfind("/") + 1

    def name(outcome: Outcome) -> str:
        if outcome.job is None:
            return _SEED.sub("#", outcome.id[shared if "/" in outcome.id else 0 :])
        index = number_and_index(outcome.id)[1]
        return _SEED.sub("#", name_of_set(outcome.job.name)) if index is None else f"[{index}]"

    return {each.id: name(each) for each in outcomes}


def night_of(
    source: str,
    times: Sequence[datetime],
    outcomes: Sequence[Outcome],
    groups: Sequence[FailureGroup],
) -> Night:
    tests, in_order = tests_of(outcomes), sorted(times)

    def past(group: FailureGroup) -> PastGroup:
        fault, cause = group.fault, group.fault.line
        return PastGroup(
            keys=keys_of(group),
            tests=sorted({tests[each.id] for each in group.members})[:MAX_TESTS],
            count=len(group.members),
            signature=fault.signature,
            kind=fault.kind,
            line=cause and cause.line,
            tool=cause and cause.tool,
            message_id=cause and cause.message_id,
        )

    return Night(
        source=source,
        at=in_order[len(in_order) // 2],
        ended=in_order[-1],
        total=len(outcomes),
        unknown=sum(each.state in ("unread", "unfinished") for each in outcomes),
        tests=sorted(set(tests.values()))[:MAX_TESTS],
        groups=list(map(past, groups)),
    )


def changes_since(earlier: Night, now: Night, outcomes: Sequence[Outcome]) -> Changes:
    before, after = (
        {key for each in night.groups for key in each.keys} for night in (earlier, now)
    )
    new = [each for each in now.groups if before.isdisjoint(each.keys)]
    gone = [each for each in earlier.groups if after.isdisjoint(each.keys)]
    # An edit moves a check to another line. It is the same one if it fails the same test.
    moved = set(map(_placeless, gone)) & set(map(_placeless, new))
    traces = [{(_placeless(g), t) for g in some for t in g.tests} for some in (gone, new)]
    moved &= {gist for gist, _ in traces[0] & traces[1]}
    is_new = {id(each) for each in new if _placeless(each) not in moved}
    statuses: list[Status] = ["new" if id(each) in is_new else "known" for each in now.groups]

    tonight, tests = defaultdict(list), tests_of(outcomes)
    for outcome in outcomes:
        tonight[tests[outcome.id]].append(outcome)
    are_named_alike = any(test in tonight for test in earlier.tests)
    is_a_full_run = not are_named_alike and now.total >= earlier.total / 2
    fixed, unproven = list[PastGroup](), list[PastGroup]()
    for group in (each for each in gone if _placeless(each) not in moved):
        again = outcomes if is_a_full_run else [o for test in group.tests for o in tonight[test]]
        (fixed if _shows_it_gone(again) else unproven).append(group)
    return Changes(earlier, statuses, fixed, unproven)


def _placeless(group: PastGroup) -> tuple[str | None, str]:
    return group.kind, re.sub(r"\d+", "#", group.signature)


def _shows_it_gone(outcomes: Sequence[Outcome]) -> bool:
    """A test that was not run, or was not read, proves no fix."""
    states = {each.state for each in outcomes}
    return "passed" in states and states <= {"passed", "failed"}
