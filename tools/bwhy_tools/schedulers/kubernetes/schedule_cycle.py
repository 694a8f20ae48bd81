"""Koordinator's schedule cycle: its course in the log, and the versions in which it can run away.

setChildScheduleCycle, pod: ns/b-0, childCycle: 13
trySetScheduleCycleTrue, gangName: ns/a, ScheduleCycle: 14, ScheduleCycleValid: true
"Pod rejected while waiting on permit" pod="ns/a-0" status="Gang \\"ns/b\\" gets rejected due to..."
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from bwhy_tools.base.wording import Text, say
from bwhy_tools.facts.gang import CycleTrace
from bwhy_tools.schedulers.kubernetes.installation import release_of
from bwhy_tools.schedulers.kubernetes.messages import read_message

_TRIED = re.compile(r"setChildScheduleCycle, pod: (\S+), childCycle: (\d{1,12})")
_VALID_AGAIN = re.compile(r"trySetScheduleCycleTrue, gangName: (\S+),")
_RELEASED = re.compile(r'"Pod rejected while waiting on permit" pod="([^"]+)"(.*)')


def traces(log: str, source: str, gang_of_pod: Mapping[str, str]) -> dict[str, CycleTrace]:
    cycles: dict[str, list[int]] = defaultdict(list)
    releases: dict[str, set[int]] = defaultdict(set)
    for line in log.splitlines():
        if (tried := _TRIED.search(line)) and tried[1] in gang_of_pod:
            cycles[gang_of_pod[tried[1]]].append(int(tried[2]))
        elif valid := _VALID_AGAIN.search(line):
            cycles[valid[1]].clear()
            releases[valid[1]].clear()
        elif (released := _RELEASED.search(line)) and released[1] in gang_of_pod:
            said = read_message(released[2], released[1], source)
            if said and said.blamed_gang:
                # Pods that are released by the same attempt are one round.
                releases[said.blamed_gang].add(len(cycles[said.blamed_gang]))
    return {
        gang: CycleTrace(numbers[0], numbers[-1], len(releases[gang]), source)
        for gang, numbers in cycles.items()
        if numbers
    }


def about_version(tag: str | None) -> Text:
    release = release_of(tag)
    if release is None:
        return say("livelock.unreleased", version=tag)
    key = "livelock.unproven" if release[:3] == (1, 4, 1) else "livelock.unaffected"
    return say(key, version=tag)
