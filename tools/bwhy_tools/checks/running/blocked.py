"""Is the job waiting for a person, a service, a lock or a signal, or has it crashed?"""

import re

from bwhy_tools.base.wording import say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.activity import Basis, Pace
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.facts.job import BUSY_CORES
from bwhy_tools.logs.signs import Sign
from bwhy_tools.node.waits import Wait


def _stalled(evidence: Evidence) -> bool:
    return not evidence.busy and evidence.advancing_log is None


def _likely_if_idle(evidence: Evidence) -> Confidence:
    return Confidence.LIKELY if evidence.idle else Confidence.POSSIBLE


def check_stopped(evidence: Evidence) -> Finding | None:
    stopped = evidence.waiting_on(Wait.STOPPED)
    if not stopped or not _stalled(evidence):
        return None
    proofs = cite.processes(evidence, stopped) + cite.cpu(evidence)
    summary = say("summary.stopped_by_signal")
    return Finding("suspended-user", Confidence.LIKELY, summary, proofs, variant="signal")


def check_input_wait(evidence: Evidence) -> Finding | None:
    if not _stalled(evidence):
        return None
    readers = evidence.waiting_on(Wait.TERMINAL, Wait.PIPE_READ)
    prompt = evidence.sign(Sign.PROMPT)
    # Under a terminal, a wait on a socket looks the same as a wait for a key.
    if evidence.job.interactive and not prompt and license_figures.may_be_queued(evidence):
        return None
    proofs = cite.processes(evidence, readers)
    if prompt:
        reading, sighting = prompt
        proofs.insert(
            0,
            Proof(say("fact.prompt", log=reading.log.name, line=sighting.line), reading.log.source),
        )
        errors = [line for line in reading.lines[-6:-1] if re.search(r"(?i)\berror\b", line)]
        proofs += [
            Proof(say("fact.before_prompt", line=line), reading.log.source) for line in errors[-1:]
        ]
        if readers:
            confidence = Confidence.CONFIRMED
        elif evidence.waiting_on(Wait.STORAGE, Wait.FILE_LOCK, Wait.SOCKET):
            confidence = Confidence.POSSIBLE
        else:
            confidence = _likely_if_idle(evidence)
    elif readers and evidence.idle:
        at_terminal = evidence.waiting_on(Wait.TERMINAL)
        confidence = Confidence.LIKELY if at_terminal else Confidence.POSSIBLE
        proofs += cite.last_output(evidence)
    else:
        return None
    variant = "interactive" if evidence.job.interactive else None
    summary = say("summary.input_wait_interactive" if variant else "summary.input_wait")
    return Finding("input-wait", confidence, summary, proofs + cite.cpu(evidence), variant=variant)


def check_service_wait(evidence: Evidence) -> Finding | None:
    if not _stalled(evidence):
        return None
    on_socket = evidence.waiting_on(Wait.SOCKET)
    complaint = evidence.sign(Sign.CONNECTION)
    license_complaint = license_figures.latest_complaint(evidence)
    if license_complaint and not license_complaint[1].lines_since:
        return None
    proofs = cite.processes(evidence, on_socket) + cite.cpu(evidence)
    sufficient = False
    if complaint:
        reading, sighting = complaint
        if sighting.repeats == 1 and Sign.CRASH in reading.signs:
            return None
        proofs.insert(0, cite.log_line(reading, sighting.line, sighting.repeats))
        keeps_failing = sighting.repeats > 2 and evidence.activity.pace is not Pace.UNKNOWN
        confidence = Confidence.LIKELY if keeps_failing else _likely_if_idle(evidence)
        sufficient = keeps_failing and evidence.idle and reading.log.certain
    elif evidence.idle and (on_socket or _keeps_waiting(evidence)):
        confidence = Confidence.POSSIBLE
        proofs += cite.last_output(evidence)
    else:
        return None
    summary = say("summary.service_wait")
    return Finding("service-wait", confidence, summary, proofs, sufficient=sufficient)


def check_step_wait(evidence: Evidence) -> Finding | None:
    """Steps also queue behind others that work, so only an idle job is held up by it."""
    found = evidence.sign(Sign.NO_STEP)
    if found is None or not _stalled(evidence):
        return None
    reading, sighting = found
    proofs = [cite.log_line(reading, sighting.line, sighting.repeats), *cite.cpu(evidence)]
    summary, confidence = say("summary.no_step"), _likely_if_idle(evidence)
    return Finding("blocked", confidence, summary, proofs, variant="step-unseen", kind="no-step")


def _keeps_waiting(evidence: Evidence) -> bool:
    found = evidence.sign(Sign.WAITING)
    return found is not None and found[1].repeats > 2


def check_app_error(evidence: Evidence) -> Finding | None:
    if not _stalled(evidence):
        return None
    crash = evidence.sign(Sign.CRASH) or evidence.sign(Sign.NO_MEMORY)
    complaint = crash or evidence.sign(Sign.ERROR)
    dead = evidence.waiting_on(Wait.DEAD)
    proofs = []
    if complaint:
        reading, sighting = complaint
        proofs.append(cite.log_line(reading, sighting.line, sighting.repeats))
    proofs += cite.processes(evidence, dead)
    proofs += cite.core_file(evidence)
    if not proofs or not (crash or evidence.idle):
        return None
    confidence = _likely_if_idle(evidence) if crash or len(proofs) > 1 else Confidence.POSSIBLE
    survivors = [process for process in evidence.workers if process not in dead]
    proofs += cite.processes(evidence, survivors[:1]) + cite.cpu(evidence)
    return Finding("app-error", confidence, say("summary.app_error"), proofs)


def check_deadlock(evidence: Evidence) -> Finding | None:
    if not evidence.idle or evidence.advancing_log:
        return None
    locked = evidence.waiting_on(Wait.FILE_LOCK, Wait.THREAD_LOCK, Wait.PIPE_WRITE)
    if not locked:
        return None
    # A launcher may wait on a lock for a child that itself waits for something else.
    leaves = [
        each for each in locked if all(other.parent != each.pid for other in evidence.workers)
    ]
    # Threads also park on a lock after a crash, which only the log would show.
    threads_are_stuck = leaves and not evidence.output_is_missing
    is_proven_still = evidence.activity.basis is Basis.TWO_SAMPLES
    is_likely = is_proven_still and (threads_are_stuck or evidence.waiting_on(Wait.FILE_LOCK))
    # Only the first host is probed, and there a launcher waits for the ranks on the others.
    if len(evidence.job.hosts) > 1 and (evidence.job.idle_factor or 0) >= BUSY_CORES:
        is_likely = False
    confidence = Confidence.LIKELY if is_likely else Confidence.POSSIBLE
    proofs = cite.processes(evidence, locked) + cite.cpu(evidence) + cite.last_output(evidence)
    return Finding("deadlock", confidence, say("summary.deadlock"), proofs)
