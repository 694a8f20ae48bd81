"""Judging each run's logs by those of its siblings: what passing runs print too is noise.

Noise excuses only what the passing runs did with it. That one test provoked an error and passed
says nothing for a test that ends on that error.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bwhy_tools.logs.failure.cause import FirstCause
from bwhy_tools.logs.failure.reader import LogVerdict
from bwhy_tools.logs.failure.roles import LineRole
from bwhy_tools.logs.failure.siblings import LogSummary
from bwhy_tools.logs.failure.signature import place_in

# Fewer runs cannot show that a line is usual.
LEAST_RUNS = 3
NEARLY_ALL = 0.9


class RunLogs(NamedTuple):
    """All that one run has written."""

    summaries: Sequence[LogSummary]
    exited_well: bool | None  # None: there is no scheduler to say

    def has(self, role: LineRole) -> bool:
        return any(role in summary.roles for summary in self.summaries)

    @property
    def looks_failed(self) -> bool:
        return any(summary.verdict.outcome == "failed" for summary in self.summaries)

    @property
    def endings(self) -> list[FirstCause]:
        verdicts = (summary.verdict for summary in self.summaries)
        return [each.cause for each in verdicts if each.cause and each.outcome == "failed"]

    @property
    def has_died(self) -> bool:
        return any(cause.role is LineRole.FATAL for cause in self.endings)

    @property
    def troubles(self) -> set[str]:
        return {signature for summary in self.summaries for signature in summary.troubles}


class Noise(NamedTuple):
    counts: Counter[str]  # by signature: in how many runs that passed
    usual: frozenset[str]  # those that most of them print
    mostly_outlived: frozenset[str]  # those of which most runs that print them pass
    closing: frozenset[str]  # those that nearly every run that passed ends on

    @property
    def signatures(self) -> frozenset[str]:
        return frozenset(self.counts)


def noise_in(runs: Sequence[RunLogs]) -> Noise:
    claiming = [run for run in runs if _claims_success(run)]
    passed = [run for run in claiming if run.has(LineRole.PASSED) and not run.looks_failed]
    got_over, everywhere = _counted(passed), _counted(runs)
    routine = _routine_in_successes(claiming, runs) | _outlived_by_all(runs, everywhere)
    counts = got_over | routine
    usual = {line for line, count in counts.items() if count >= len(passed) / 2}
    outlived = {line for line in usual if counts[line] >= max(LEAST_RUNS, everywhere[line] / 2)}
    closing = routine.keys() & _ended_on_by_most(claiming)
    return Noise(counts, frozenset(usual), frozenset(outlived), frozenset(closing))


def _routine_in_successes(claiming: Sequence[RunLogs], runs: Sequence[RunLogs]) -> Counter[str]:
    # Exit code 0 vouches for a run that ends on an error only if this program gives no verdicts,
    # and is seen to report its failures by the code.
    reported = _endings(run for run in runs if run.exited_well is False) - _endings(claiming)
    codes_tell = bool(reported) and not any(run.has(LineRole.PASSED) for run in runs)
    trusted = [
        run
        for run in claiming
        if run.has(LineRole.PASSED) or not run.looks_failed or (codes_tell and not run.has_died)
    ]
    causes = (summary.cause for run in claiming for summary in run.summaries)
    checks = {cause.signature for cause in causes if cause and _is_a_failed_check(cause)}
    least = max(LEAST_RUNS, NEARLY_ALL * len(claiming))
    counts = _counted(trusted)
    return Counter({line: n for line, n in counts.items() if n >= least and line not in checks})


def _outlived_by_all(runs: Sequence[RunLogs], everywhere: Counter[str]) -> Counter[str]:
    """With no exit codes, an error that nearly every run outlives does not tell them apart."""
    outlived = Counter(
        summary.outlived.signature
        for run in runs
        if run.exited_well is None
        for summary in run.summaries
        if summary.outlived
        and not (summary.verdict.is_in_doubt or _is_a_failed_check(summary.outlived))
    )
    least = max(LEAST_RUNS, NEARLY_ALL * len(runs))
    return Counter({line: n for line, n in outlived.items() if everywhere[line] >= least})


def _ended_on_by_most(runs: Sequence[RunLogs]) -> set[str]:
    counts = Counter(signature for run in runs for signature in _endings([run]))
    return {signature for signature, count in counts.items() if count > len(runs) / 2}


def _endings(runs: Iterable[RunLogs]) -> set[str]:
    return {cause.signature for run in runs for cause in run.endings}


def _claims_success(run: RunLogs) -> bool:
    if run.exited_well is False or (run.looks_failed and run.has(LineRole.CONSEQUENCE)):
        return False
    says_so = run.has(LineRole.PASSED) or any(s.verdict.outcome == "passed" for s in run.summaries)
    return bool(run.exited_well or says_so)


def _counted(runs: Iterable[RunLogs]) -> Counter[str]:
    return Counter(signature for run in runs for signature in run.troubles)


def _is_a_failed_check(cause: FirstCause) -> bool:
    return cause.is_a_defect or place_in(cause.line) is not None


def verdict_among_siblings(
    plain: LogSummary, quiet: LogSummary, noise: Noise, exited_well: bool | None
) -> LogVerdict:
    """`quiet` is the same log as `plain`, read without the noise."""
    verdict = _by_itself(quiet, exited_well)
    if verdict.outcome == "failed" or _is_excused(plain, quiet, noise, exited_well):
        return verdict
    alone = _by_itself(plain, exited_well)
    return alone if alone.outcome == "failed" else verdict


def _by_itself(summary: LogSummary, exited_well: bool | None) -> LogVerdict:
    """An error that no passing sibling prints is a failure, though the run went on after it."""
    verdict, outlived = summary.verdict, summary.outlived
    if outlived is None:
        return verdict
    if verdict.outcome == "unknown" or exited_well is False or _is_a_failed_check(outlived):
        return verdict._replace(outcome="failed", cause=outlived)
    return verdict


def _is_excused(
    plain: LogSummary, quiet: LogSummary, noise: Noise, exited_well: bool | None
) -> bool:
    cause = plain.cause
    if cause is None:
        return True
    is_a_check, ends_on_it = _is_a_failed_check(cause), plain.verdict.outcome == "failed"
    would_pass = exited_well or quiet.verdict.outcome == "passed"
    if cause.signature in noise.closing:
        return True
    if not ends_on_it and not is_a_check:
        return cause.signature in noise.usual
    # It was cut off, by the look of it, on a line that most runs get over.
    is_beside_the_point = not would_pass and not (is_a_check and ends_on_it)
    return is_beside_the_point and cause.signature in noise.mostly_outlived
