"""Reading `bjobs -A -w`, which counts all of an array's elements, also those no longer listed.

JOBID    ARRAY_SPEC  OWNER   NJOBS PEND DONE  RUN EXIT SSUSP USUSP PSUSP
2        th[1-9]%4   ada         9    5    0    4    0     0     0     0
"""

import re
from collections import Counter
from typing import NamedTuple

from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.facts.job_sets import read_spans, unrecorded

_SPEC = re.compile(r"\[([0-9,: -]+)\](?:%[0-9]+)?$")
_COUNTS = 8


class ArraySummary(NamedTuple):
    spans: list[range]
    size: int
    done: int
    failed: int

    def missing(self, number: str, listed: dict[int, Job]) -> list[Job]:
        """Stand in for those that are not listed. The counts may still tell how they ended."""
        if len(listed) >= self.size or sum(map(len, self.spans)) != self.size:
            return []
        sibling = next(iter(listed.values()))
        indexes = [index for span in self.spans for index in span if index not in listed]
        jobs = [unrecorded(f"{number}[{index}]", sibling) for index in indexes]
        seen = Counter(job.phase for job in listed.values())
        if self.failed == seen[Phase.FAILED]:
            return [job._replace(state="DONE", phase=Phase.DONE) for job in jobs]
        if self.done == seen[Phase.DONE]:
            return [job._replace(state="EXIT", phase=Phase.FAILED) for job in jobs]
        return jobs


def parse_summaries(text: str) -> dict[str, ArraySummary]:
    summaries = {}
    for words in map(str.split, text.splitlines()):
        counts = words[-_COUNTS:]
        if len(words) < _COUNTS + 3 or not all(re.fullmatch("[0-9]{1,10}", n) for n in counts):
            continue
        size, _, done, _, failed, *_ = map(int, counts)
        spec = _SPEC.search(" ".join(words[1 : -_COUNTS - 1]))
        spans = read_spans(spec[1]) if spec else []
        summaries[words[0]] = ArraySummary(spans, size, done, failed)
    return summaries
