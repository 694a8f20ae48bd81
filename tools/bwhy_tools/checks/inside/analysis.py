"""Judges a running job, from a full look, from `ps`, or from its logs and figures alone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks import cite
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.finding import Confidence, Finding, Proof, Shared
from bwhy_tools.checks.inside import (
    limits,
    liveness,
    mounts,
    observations,
    output,
    pace,
    stacks,
    verdicts,
)
from bwhy_tools.checks.inside.counters import Catalogue
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.kinds import Verdict
from bwhy_tools.checks.inside.liveness import Doubt
from bwhy_tools.checks.inside.look import Task
from bwhy_tools.checks.inside.seen import Observation, Seen, folded, seen
from bwhy_tools.checks.inside.situation import Situation
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.inside.wording import WaitNode, amount, tree, who
from bwhy_tools.checks.readings import Readings
from bwhy_tools.facts.causes import WORKING, Cause
from bwhy_tools.facts.kinds import Kind
from bwhy_tools.logs.owners import is_anothers_output
from bwhy_tools.node.inspector import MAX_FILES_READ, MAX_THREADS

MAX_VERDICTS = 3
MAX_ENDS_SHOWN = 4
STEADY_IDLE_FACTOR = 0.8
LARGE_LOG_BYTES = 10 * 2**20


@dataclass(frozen=True)
class Analysis:
    readings: Readings
    graph: WaitGraph
    counters: Catalogue

    @cached_property
    def situation(self) -> Situation:
        return Situation(self.readings, self.graph, self.counters)

    @cached_property
    def ends(self) -> list[verdicts.Judged]:
        return verdicts.judge_ends(self.situation)

    @cached_property
    def progress(self) -> pace.JobProgress | None:
        return pace.find_progress(self.situation)

    @cached_property
    def faults(self) -> list[Finding]:
        """What keeps the job from going on, or spoils its results, the best supported first."""
        situation = self.situation
        crashes = [each for end in self.ends if (each := verdicts.crash_behind(situation, end))]
        waits = [each for end in self.ends if (each := verdicts.fault_of(situation, end))]
        # The kernel's view of a wait that follows from an error is no second fault.
        if crashes and self.graph.look.is_full:
            waits = [each for each in waits if each.confidence is Confidence.CONFIRMED]
        # A quota slows a loop that goes nowhere just as it does work.
        if any(each.kind is not Kind.THROTTLED for each in self._slowness):
            waits = [each for each in waits if each.kind.cause is not Cause.BUSY_HANG]
        found = [
            *output.output_faults(situation),
            *limits.out_of_files(situation),
            *crashes[:1],
            *waits,
        ]
        found.sort(key=lambda each: list(Confidence).index(each.confidence))
        first_of_each_kind: dict[Kind, Verdict] = {}
        for verdict in found:
            first_of_each_kind.setdefault(verdict.kind, verdict)
        return [self._finding(each) for each in first_of_each_kind.values()][:MAX_VERDICTS]

    @cached_property
    def _slowness(self) -> list[Verdict]:
        return list(pace.slowness(self.situation))

    @cached_property
    def otherwise(self) -> list[Finding]:
        """What is said of a job with no fault: slow, bound for a limit, healthy or undetermined."""
        situation, health = self.situation, verdicts.health(self.situation, self.ends)
        if self.faults:
            return [self._finding(each) for each in self._slowness[:1]]
        warnings = [*self._slowness, *pace.limits_ahead(situation, self.progress)]
        warnings += [] if self._slowness else pace.idle_cpus(situation)
        warnings += limits.many_files(situation) if health.kind.cause in WORKING else []
        with_proof = [each._replace(seen=[*each.seen, *health.seen]) for each in warnings]
        return [self._finding(each) for each in with_proof[:MAX_VERDICTS] or [health]]

    @cached_property
    def observations(self) -> list[Observation]:
        """All that was seen, the most telling first."""
        situation, look, graph = self.situation, self.graph.look, self.graph
        ends = [each.end for each in self.ends[:MAX_ENDS_SHOWN]]
        main, *others = [
            list(observations.of_an_end(graph, end, self.readings.asker)) for end in ends
        ]
        moves = [x for x in situation.moves if not is_anothers_output(x.path or "", look.job)]
        ranked = [
            *observations.errors(situation.logs, are_recent=True),
            *main[:4],
            *observations.last_words(situation.main_logs[:1]),
            *(observations.deleted(look, *each) for each in observations.deleted_outputs(look)),
            *observations.dead_children(look),
            *main[4:],
            *(each for of_one in others for each in of_one[:3]),
            *observations.on_the_way(graph),
            *map(observations.cpu_use, situation.computing[:2] if look.is_full else ()),
            *(move.seen for move in sorted(moves, key=lambda move: -move.weight)[:5]),
            *observations.last_words(
                log for log in situation.logs if log not in situation.main_logs[:1]
            ),
            *(each for end in ends if end.task for each in observations.sockets(look, end.task)),
            *observations.errors(situation.logs, are_recent=False),
            *(each for of_one in others for each in of_one[3:]),
        ]
        return folded(ranked)

    def states_of(self, tasks: list[Task]) -> list[Proof]:
        return [observations.state(self.graph, task).proof for task in tasks[:2]]

    def _finding(self, verdict: Verdict) -> Finding:
        readings, look, kind = self.readings, self.graph.look, verdict.kind
        is_working = kind.cause in WORKING
        is_plain = kind in (Kind.COMPUTING, Kind.SERVING, Kind.WAITING, Kind.TURN)
        rest = self.observations
        if is_working:
            rest = [*self._notes(), *(rest[:4] if is_plain else ())]
        # The part that was not seen may be the part that is stuck.
        if kind.cause is Cause.HEALTHY and look.is_full and not look.is_complete:
            verdict = verdict._replace(confidence=Confidence.POSSIBLE)
        finding = verdict._replace(seen=[*verdict.seen, *rest]).finding()
        if is_working and self.progress:
            finding = replace(
                finding, proofs=[Proof(self.progress.text, look.job.source), *finding.proofs]
            )
        if look.is_full:
            return replace(finding, is_harmless=self._may_be_working)
        # Without the inspector little can be named, so the cause's general advice fits best.
        has_general_advice = None in CAUSES[kind.cause].options
        is_general = has_general_advice and kind not in (Kind.SIGNAL, Kind.INTERACTIVE)
        variant = None if is_general else finding.variant
        figures = [*cite.core_file(readings), *cite.cpu(look.job, self.situation.activity)]
        return replace(
            finding,
            proofs=finding.proofs + figures,
            variant="step-unseen" if kind is Kind.NO_STEP else variant,
            sufficient=self._needs_no_probe(kind),
            shared=self._shared(kind, finding),
        )

    def _needs_no_probe(self, kind: Kind) -> bool:
        """A probe may cost a job in the queue, and half a minute."""
        situation, readings = self.situation, self.readings
        logs = [log for log in situation.own_logs if log.reading.log.certain]
        if kind is Kind.SERVICE_POLL:
            return situation.idle and any(log.complaint for log in logs)
        # Only a second sample shows whether a log is flooding.
        may_flood = any(
            log.reading.log.size > LARGE_LOG_BYTES or (log.reading.dominant and len(log.lines) > 60)
            for log in situation.own_logs
        )
        is_steady = (readings.job.idle_factor or 0) >= STEADY_IDLE_FACTOR and bool(readings.hosts)
        return kind is Kind.MOVING and is_steady and bool(logs) and not may_flood

    def _shared(self, kind: Kind, finding: Finding) -> Shared | None:
        folder = self.readings.idle_folder
        if folder is None or kind is not Kind.DISK_FULL:
            return None
        summary = say("sweep.disk_full", folder=folder.path)
        return Shared(folder.path, summary, [*finding.proofs[:1], folder.share])

    def _notes(self) -> Iterator[Observation]:
        """Yield what the owner of a working job may like to know."""
        situation, look = self.situation, self.graph.look
        for task in situation.computing[:1] if look.is_full else ():
            yield observations.cpu_use(task)
            yield from observations.standing(task)
            yield from observations.inputs(look, task)
            found = stacks.main_stacks(task, "python") or stacks.main_stacks(task, "native")
            if len(states := {state for each in found for state in each.states} - {0}) > 1:
                yield seen(
                    Seen.VARIES, task, samples=stacks.sample_count(found), states=len(states)
                )
            if self._buffers(task):
                yield seen(Seen.BUFFERED, task)
        for end, _ in self.ends[:1]:
            if end.task and look.is_full and not situation.computing:
                yield from (
                    *observations.time_spent(look, end.task),
                    *observations.standing(end.task),
                )
        for log in filter(output.is_flooding, situation.own_logs):
            yield seen(Seen.LARGE_LOG, log, rate=amount(log.bytes_per_second * 3600))

    def _buffers(self, task: Task) -> bool:
        process, stdout = task.process, task.files.get(1)
        is_to_a_file = stdout is not None and not stdout.target.startswith("/dev/")
        if not (is_to_a_file and task.name.startswith("python")):
            return False
        is_unbuffered = process.variables.get("PYTHONUNBUFFERED") or "-u" in process.command.split()
        least = min(self.readings.patience, self.graph.look.age / 2)
        return not is_unbuffered and self.situation.quiet_seconds >= least

    @property
    def _may_be_working(self) -> bool:
        """A branch that sleeps between two bursts loses its work with the branch that is stuck."""
        waits = (self.graph.waits[task] for task in self.graph.path if task.in_job)
        is_waiting = any(wait.on in (On.ELSEWHERE, On.SLEEP) for wait in waits)
        return is_waiting or not self.graph.look.is_complete

    @cached_property
    def signs_of_work(self) -> list[Text]:
        """What moves or computes, a monitor too. Any of it forbids an option that loses work."""
        situation = self.situation
        # To write the same lines over and over is no work, unless it has other output open.
        floods = [log for log in situation.own_logs if output.is_flooding(log) and log.repeated]
        paths = {log.reading.log.source for log in situation.own_logs}
        flooders = {
            task
            for log in floods
            for task in log.writers
            if all(f.target in paths for f in task.data_files if f.writes)
        }
        found = [move.seen for move in situation.own_moves]
        found += [
            observations.cpu_use(task) for task in situation.computing if task not in flooders
        ]
        found += [each for end in self.ends for each in end.judgement.others]
        return [each.text for each in found]

    @property
    def seconds_until_another_look(self) -> float | None:
        """None if a second look would tell no more. It lasts until each sleeper has woken."""
        situation, patience = self.situation, self.readings.patience
        if self.faults or self.otherwise[0].cause != Cause.UNDETERMINED:
            return None
        early = [liveness.seconds_too_early(situation, end) for end, _ in self.ends]
        if soon := [seconds for seconds in early if 0 < seconds <= patience]:
            return max(soon)
        nappers = (
            t
            for end, how in self.ends
            if how.doubt is Doubt.NAP
            for t in liveness.nappers(situation, end)
        )
        timers = [t.longest_timer or patience + 1 for t in nappers if not t.wakeups]
        return 0.0 if any(timer <= patience for timer in timers) else None

    @property
    def waits(self) -> list[WaitNode]:
        named = {end.task: end.wait for end, _ in self.ends if end.task}
        return tree(self.graph, named, self.readings.asker)

    @property
    def a_pause_would_show_more(self) -> bool:
        """A JVM names its lines only when asked, and a host may forbid the gentle ways."""
        look = self.graph.look
        gaps = {gap.source for each in look.inspections for gap in each.gaps}
        return any(task.is_java for task in look.own) or not gaps.isdisjoint({"perf", "calls"})

    @property
    def has_license_socket(self) -> bool | None:
        return self.situation.has_license_socket

    @cached_property
    def unseen_parts(self) -> list[Text]:
        """What hides a part of the job, which may be the part that works."""
        look, found = self.graph.look, []
        if look.missing_hosts:
            found.append(say("inside.gap.hosts", hosts=first_few(look.missing_hosts)))
        for each in look.inspections:
            if each.left_out:
                found.append(say("inside.gap.left_out", host=each.host, count=each.left_out))
            hung = (gap.source for gap in each.gaps if gap.source.startswith("/proc/"))
            found += [say("inside.gap.hung", source=source, hosts=each.host) for source in hung]
        return found

    @property
    def gaps(self) -> list[Text]:
        look, found = self.graph.look, list(self.unseen_parts)
        opaque = [task for task in look.own if task.is_opaque]
        has_other_group = any(g.reason == "group" for each in look.inspections for g in each.gaps)
        if any(task.process.uid != task.inspection.uid or not look.is_full for task in opaque):
            found.append(say("inside.gap.not_yours"))
        elif opaque and not has_other_group:
            found.append(say("inside.gap.guarded", who=who(opaque[0])))
        for task in look.own:
            for key, count, read in (
                ("inside.gap.threads", task.process.thread_count, MAX_THREADS),
                ("inside.gap.files", task.process.file_count, MAX_FILES_READ),
            ):
                found += [say(key, who=who(task), count=count, read=read)] * (count > read)
        hosts: dict[tuple[str, str], list[str]] = {}
        for each in look.inspections:
            for gap in (gap for gap in each.gaps if not gap.source.startswith("/proc/")):
                reason: str = "slow" if gap.source in mounts.alive_ones(each) else gap.reason
                reason = "calls" if gap.source == "calls" else reason
                hosts.setdefault((gap.source, reason), []).append(each.host)
        return found + [
            say(f"inside.gap.{reason}", source=source, hosts=first_few(names))
            for (source, reason), names in hosts.items()
        ]
