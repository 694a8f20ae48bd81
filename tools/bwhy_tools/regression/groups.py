"""Putting failures that are alike together, and those of a bad host apart."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from bwhy_tools.checks.bad_hosts import UNKNOWN_SORT, BadHost, bad_hosts
from bwhy_tools.facts.job import Job
from bwhy_tools.facts.job_sets import name_of_set
from bwhy_tools.logs.failure.signature import cites_the_design, signature_of
from bwhy_tools.regression.outcomes import Fault, Outcome, blamed_on_its_host

# A scheduler deals neighbouring tests to one host, so a host must not answer for their bug.
_NOT_OF_A_HOST = {
    "assertion",
    "uvm-error",
    "uvm-fatal",
    "simulator-fatal",
    "failed-check",
    "license-seats",
}
# The farm's first, and the design's last.
BLAME_ORDER = ("farm", "license", "environment", "request", "person", "program", None)


class FailureGroup(NamedTuple):
    fault: Fault  # of its first member
    members: list[Outcome]

    @property
    def jobs(self) -> list[Job]:
        return [each.job for each in self.members if each.job]

    @property
    def is_the_farms(self) -> bool:
        """Whoever ended a job on purpose has not asked for it back."""
        blame, rerun = self.fault.liability
        return rerun == "helps" and blame in ("farm", "license", "environment")


def grouped(outcomes: Sequence[Outcome]) -> tuple[list[FailureGroup], list[BadHost]]:
    failed = _without_own_names([each for each in outcomes if each.fault])
    ended = [each.job for each in outcomes if each.job and each.state in ("passed", "failed")]
    sorts = {
        each.id: UNKNOWN_SORT if each.fault.is_by_code_alone else each.fault.key
        for each in failed
        if each.fault and _may_be_of_a_host(each.fault)
    }
    hosts = bad_hosts(ended, sorts)
    host_of = {job.id: each.host for each in hosts for job in each.victims}
    failed = [blamed_on_its_host(e, host_of[e.id]) if e.id in host_of else e for e in failed]
    groups = _by_signature(failed)
    groups.sort(
        key=lambda each: (BLAME_ORDER.index(each.fault.liability.blame), -len(each.members))
    )
    return groups, hosts


def _may_be_of_a_host(fault: Fault) -> bool:
    is_the_designs = fault.line and cites_the_design(fault.line.line)
    is_chosen = fault.liability.blame == "person"
    return not (fault.kind in _NOT_OF_A_HOST or is_the_designs or is_chosen)


def _by_signature(failed: Sequence[Outcome]) -> list[FailureGroup]:
    groups: dict[object, FailureGroup] = {}
    for outcome in failed:
        assert outcome.fault
        key = outcome.fault.key, outcome.fault.kind, outcome.fault.liability
        groups.setdefault(key, FailureGroup(outcome.fault, [])).members.append(outcome)
    return list(groups.values())


def _without_own_names(failed: list[Outcome]) -> list[Outcome]:
    """Join groups whose lines differ only in the name of each run's own test or host."""
    by_masked = defaultdict(list)
    for group in _by_signature([each for each in failed if each.fault and not each.fault.message]):
        masked = {_masked(group.fault.signature, member) for member in group.members}
        by_masked[masked.pop() if len(masked) == 1 else group.fault.signature].append(group)
    renamed = {
        member.id: member._replace(fault=member.fault._replace(signature=signature))
        for signature, groups in by_masked.items()
        for group in (groups if groups[1:] else ())
        for member in group.members
        if member.fault
    }
    return [renamed.get(each.id, each) for each in failed]


def keys_of(group: FailureGroup) -> list[str]:
    """Give the ways in which another night may word this failure."""
    fault = group.fault
    key = fault.key.rpartition(" @ ")[0] if fault.host else fault.key
    masked = (_masked(key, member) for member in group.members[:5] if not fault.message)
    return list(dict.fromkeys(f"{fault.kind}: {each}" for each in (key, *masked)))


def _masked(signature: str, outcome: Outcome) -> str:
    if job := outcome.job:
        names = [name_of_set(job.name), *job.hosts[:1]]
    else:
        folder, name = posixpath.split(outcome.id)
        names = [name.partition(".")[0], posixpath.basename(folder)]
    for name in (*names, outcome.name.test or ""):
        # A source file may bear the test's name too, and it tells two checks apart.
        if len(name) > 3 and (shape := signature_of(name[:200])) in signature:
            signature = re.sub(rf"(?<![\w#]){re.escape(shape)}(?![\w#]|\.\w)", "NAME", signature)
    return signature
