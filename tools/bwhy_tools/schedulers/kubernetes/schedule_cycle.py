"""Koordinator's schedule cycle: its course in the log, and the versions in which it can run away.

setChildScheduleCycle, pod: ns/b-0, childCycle: 13
trySetScheduleCycleTrue, gangName: ns/a, ScheduleCycle: 14, ScheduleCycleValid: true
"Pod rejected while waiting on permit" pod="ns/a-0" status="Gang \\"ns/b\\" gets rejected due to..."
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.gang import CycleTrace
from bwhy_tools.schedulers.kubernetes.installation import release_of
from bwhy_tools.schedulers.kubernetes.messages import read_message

_TRIED = re.compile(r"setChildScheduleCycle, pod: (\S+), childCycle: (\d{1,12})")
_VALID_AGAIN = re.compile(r"trySetScheduleCycleTrue, gangName: (\S+),")
_RELEASED = re.compile(r'"Pod rejected while waiting on permit" pod="([^"]+)"(.*)')


@dataclass
class _Stretch:
    """A gang's attempts since its cycle was last valid."""

    cycles: list[int] = field(default_factory=list)
    releases: set[int] = field(default_factory=set)


def traces(log: str, source: str, gang_of_pod: Mapping[str, str]) -> dict[str, CycleTrace]:
    stretches: dict[str, list[_Stretch]] = defaultdict(lambda: [_Stretch()])
    for line in log.splitlines():
        if (tried := _TRIED.search(line)) and tried[1] in gang_of_pod:
            stretches[gang_of_pod[tried[1]]][-1].cycles.append(int(tried[2]))
        elif valid := _VALID_AGAIN.search(line):
            stretches[valid[1]].append(_Stretch())
        elif (released := _RELEASED.search(line)) and released[1] in gang_of_pod:
            said = read_message(released[2], released[1], source)
            if said and said.blamed_gang:
                latest = stretches[said.blamed_gang][-1]
                # Pods that are released by the same attempt are one round.
                latest.releases.add(len(latest.cycles))
    return {gang: _trace(each, source) for gang, each in stretches.items() if each[-1].cycles}


def _trace(stretches: list[_Stretch], source: str) -> CycleTrace:
    *earlier, latest = stretches
    first, releases = latest.cycles[0], len(latest.releases)
    # A race can make the cycle valid for a moment. If a release follows, it is the same loop.
    for each in reversed(earlier if releases else []):
        if not each.releases or len(set(each.cycles)) < 2:
            break
        first, releases = each.cycles[0], releases + len(each.releases)
    return CycleTrace(first, latest.cycles[-1], releases, source)


def about_version(tag: str | None) -> Text:
    release = release_of(tag)
    if release is None:
        return say("livelock.unreleased", version=tag)
    key = "livelock.unproven" if release[:3] == (1, 4, 1) else "livelock.unaffected"
    return say(key, version=tag)
