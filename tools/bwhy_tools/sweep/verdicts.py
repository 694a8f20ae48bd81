"""Asking the checks about each set of jobs that look alike, and keeping those that are stuck."""

from collections.abc import Iterable, Iterator

from bwhy_tools.base.errors import Gap
from bwhy_tools.base.wording import say
from bwhy_tools.checks.blocking import IDLE_AFTER_SECONDS, Trails
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Outlook, Proof
from bwhy_tools.checks.registry import findings
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.sweep.groups import Group, group_of, wasted_slot_hours
from bwhy_tools.sweep.started import Look

_NOT_BY_ITSELF = (Outlook.STUCK, Outlook.NEVER)


class Verdicts:
    def __init__(self, trails: Trails):
        self._trails = trails
        self.in_turn: list[tuple[str, list[Job]]] = []
        self.others = 0
        self.gaps: dict[str, Gap] = {}

    def _verdict(self, evidence: Evidence) -> Finding:
        finding = findings(evidence)[0]
        self.gaps |= {gap.source: gap for gap in evidence.gaps_of_failed_checks}
        return finding

    def on_started(self, looks: Iterable[tuple[Look, Evidence, list[Job]]]) -> Iterator[Group]:
        unexplained: list[Job] = []
        # By group and tool: the jobs that were tied to a feature by a guess.
        guesses: dict[tuple[str, str | None], tuple[Group, int]] = {}
        groups = []
        for look, evidence, jobs in looks:
            finding = self._verdict(evidence)
            # A weak lead says nothing about a job that may be working.
            is_suspect = evidence.idle or look.request is not None
            if not finding.shared or (finding.confidence is Confidence.POSSIBLE and not is_suspect):
                long_idle = [job for job in jobs if evidence.idle and _is_past_start_up(job)]
                unexplained += long_idle
                self.others += len(jobs) - len(long_idle)
                continue
            group = group_of(finding, jobs)
            groups.append(group)
            if finding.feature and look.request is None:
                key = group.key, look.tool
                first, count = guesses.get(key, (group, 0))
                guesses[key] = first, count + len(jobs)
        for (_, tool), (group, count) in guesses.items():
            note = say("sweep.unqueued", count=count, tool=tool)
            group.proofs.append(Proof(note, group.rests_on))
        yield from groups
        if unexplained:
            unexplained.sort(key=lambda job: wasted_slot_hours(job, self._trails), reverse=True)
            yield Group(Cause.UNDETERMINED, "idle", say("sweep.idle"), unexplained, True)

    def on_waiting(self, looks: Iterable[tuple[Evidence, list[Job]]]) -> Iterator[Group]:
        for evidence, jobs in looks:
            finding = self._verdict(evidence)
            if finding.cause == Cause.UNDETERMINED and jobs[0].has_waited_long:
                yield Group(
                    Cause.UNDETERMINED, "pending", say("sweep.pending_unexplained"), jobs, True
                )
            elif finding.cause == Cause.UNDETERMINED:
                self.in_turn.append((Cause.PEND_NEW, jobs))
            elif finding.cause == Cause.PEND_LICENSE or finding.outlook in _NOT_BY_ITSELF:
                yield group_of(finding, jobs)
            else:
                self.in_turn.append((finding.cause, jobs))


def _is_past_start_up(job: Job) -> bool:
    return job.phase is Phase.RUNNING and (job.run_seconds or 0) >= IDLE_AFTER_SECONDS
