"""Reading IBM's License Scheduler, which counts tokens and knows the job behind each."""

import re

from bwhy_tools.facts.licenses import Feature, Seat
from bwhy_tools.schedulers.lsf.values import MONTHS

_TOTAL = re.compile(r"\b(TOTAL_INUSE|TOTAL_RESERVE|TOTAL_FREE|TOTAL_TOKENS|OTHERS): *(\d{1,9})")
# JOBID USER  HOST   PROJECT CLUSTER START_TIME
# 1234  ada   node01 vega    eda1    Dec 14 08:12:01
_JOB = re.compile(r"(\d+(?:\[\d+\])?) +(\S+) +(\S+) +\S+ +\S+ +(\w{3}) +(\d\d?) (\d\d:\d\d)")
# RESOURCE RUSAGE SERVICE_DOMAIN INUSE EFFECTIVE_PROJECT
# In cluster mode, a job may use more than it asked for, or have no RUSAGE at all.
_TOKENS = re.compile(r"([A-Za-z_][\w.-]*+)(?: +(\d{1,9})\b| +-)?(?: +[^\s\d]\S*+ +(\d{1,9})\b)?")


def parse_features(text: str, source: str) -> dict[str, Feature] | None:
    """Read `blstat`, which gives the totals once for each service domain of a feature."""
    features = {}
    for block in re.split(r"^\*?FEATURE: *", text, flags=re.M)[1:]:
        totals: dict[str, int] = {}
        for name, amount in _TOTAL.findall(block):
            totals[name] = totals.get(name, 0) + int(amount)
        name = block.split()[0].partition("@")[0]
        # In cluster mode there is no count of free tokens.
        if "TOTAL_FREE" in totals:
            totals.pop("TOTAL_TOKENS", None)
            issued = sum(totals.values())
            in_use = issued - totals["TOTAL_FREE"]
            features[name] = Feature(name, "scheduler", issued=issued, in_use=in_use)
        else:
            features[name] = Feature(name, "scheduler", issued=totals.get("TOTAL_TOKENS"))
    return features or None


def add_holders(features: dict[str, Feature], text: str) -> None:
    """Read `blusers -J`: each job, and below it the tokens that it has."""
    job = None
    for line in map(str.strip, text.splitlines()):
        if found := _JOB.match(line):
            job = found
        elif job and (tokens := _TOKENS.match(line)) and tokens[1] in features:
            month = MONTHS.index(job[4]) + 1 if job[4] in MONTHS else 0
            start = f"{month}/{job[5]} {job[6]}"
            if held := max(int(tokens[2] or 0), int(tokens[3] or 0)):
                features[tokens[1]].checkouts.append(Seat(job[2], job[3], held, start, job=job[1]))
