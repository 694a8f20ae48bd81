"""Judging each run's logs by those of its siblings: what passing runs print too is noise."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bwhy_tools.logs.failure.catalogue import LineRole
from bwhy_tools.logs.failure.reader import FirstCause, LogVerdict
from bwhy_tools.logs.failure.siblings import Story
from bwhy_tools.logs.failure.signature import place_in

# Fewer runs cannot show that a line is usual.
LEAST_RUNS = 3
NEARLY_ALL = 0.9


class Told(NamedTuple):
    """All that one run has written."""

    stories: Sequence[Story]
    exited_well: bool | None  # None: there is no scheduler to say

    def has(self, role: LineRole) -> bool:
        return any(role in story.roles for story in self.stories)

    @property
    def looks_failed(self) -> bool:
        return any(story.verdict.outcome == "failed" for story in self.stories)

    @property
    def troubles(self) -> set[str]:
        return {signature for story in self.stories for signature in story.troubles}


class Noise(NamedTuple):
    counts: Counter[str]  # by signature: in how many runs that passed
    usual: frozenset[str]  # those that most of them print

    @property
    def signatures(self) -> frozenset[str]:
        return frozenset(self.counts)


def noise_in(runs: Sequence[Told]) -> Noise:
    claiming = [run for run in runs if _claims_success(run)]
    passed = [run for run in claiming if run.has(LineRole.PASSED) and not run.looks_failed]
    counts = _counted(passed)
    # Where no run ever exits badly, exit code 0 does not show that an error near the end is idle.
    codes_tell = any(run.exited_well is False for run in runs)
    trusted = [r for r in claiming if r.has(LineRole.PASSED) or codes_tell or not r.looks_failed]
    causes = (story.cause for run in claiming for story in run.stories)
    checks = {cause.signature for cause in causes if cause and _is_a_failed_check(cause)}
    for signature, count in _counted(trusted).items():
        if count >= max(LEAST_RUNS, NEARLY_ALL * len(claiming)) and signature not in checks:
            counts[signature] = count
    # With no exit codes, an error that nearly every run outlives does not tell them apart.
    outlived = Counter(
        s.outlived.signature
        for r in runs
        if r.exited_well is None
        for s in r.stories
        if s.outlived and not _is_a_failed_check(s.outlived)
    )
    everywhere = _counted(runs)
    for signature, count in outlived.items():
        if everywhere[signature] >= max(LEAST_RUNS, NEARLY_ALL * len(runs)):
            counts[signature] = max(count, counts[signature])
    usual = (signature for signature, count in counts.items() if count >= len(passed) / 2)
    return Noise(counts, frozenset(usual))


def _claims_success(run: Told) -> bool:
    if run.exited_well is False or (run.looks_failed and run.has(LineRole.CONSEQUENCE)):
        return False
    says_so = run.has(LineRole.PASSED) or any(s.verdict.outcome == "passed" for s in run.stories)
    return bool(run.exited_well or says_so)


def _counted(runs: Iterable[Told]) -> Counter[str]:
    return Counter(signature for run in runs for signature in run.troubles)


def _is_a_failed_check(cause: FirstCause) -> bool:
    is_the_programs = cause.kind is not None and cause.kind.blame == "program"
    return is_the_programs or place_in(cause.line) is not None


def verdict_among_siblings(
    plain: Story, quiet: Story, noise: Noise, has_failed: bool
) -> LogVerdict:
    """`quiet` is the same log as `plain`, read without the noise."""
    verdict, outlived = quiet.verdict, quiet.outlived
    # An error that no passing sibling prints is a failure, though the run went on after it.
    if outlived and (verdict.outcome == "unknown" or has_failed or _is_a_failed_check(outlived)):
        is_told = verdict.cause is not None and verdict.cause.kind is not None
        return verdict if is_told else verdict._replace(outcome="failed", cause=outlived)
    # A few siblings got over what this run ended on, as after a retry.
    cause = plain.verdict.cause
    is_unexplained = verdict.cause is None and (has_failed or verdict.outcome == "unknown")
    if is_unexplained and cause and cause.signature not in noise.usual:
        return plain.verdict
    return verdict
