"""What a job's children say of it: that it waits for one that is stuck, or for ones that work."""

from dataclasses import replace

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks.awaited import by_cause, for_the_culprit, proofs_down, tally, worst_first
from bwhy_tools.checks.evidence import Awaited, Evidence
from bwhy_tools.checks.finding import (
    CONFIRMED,
    LIKELY,
    POSSIBLE,
    Confidence,
    Finding,
    Outlook,
    Proof,
)
from bwhy_tools.checks.flow.kept_out import depends_on, why_kept_out
from bwhy_tools.checks.flow.signs import DriverSigns
from bwhy_tools.checks.standing import HELD_UP, OVER, Link, Standing
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.kinds import FlowKind, Kind

# A flow manager may look at its jobs only every few minutes, and then gives them time to report.
NOTICED_AFTER_SECONDS = 600
# From inside, a wait for another job can look like one of these, and like no other fault.
_LOOK_ALIKES = {
    each.id
    for each in (
        *(Kind.MISSING_FILE, Kind.UNCHANGED_FILE, Kind.RETRY_LOOP, Kind.ENDLESS_SLEEP),
        *(Kind.ALL_ASLEEP, Kind.IDLE_HELPERS, Kind.FINISHED, Kind.RANKS_MISSING),
        *(Kind.CONNECT, Kind.SERVICE_POLL, Kind.PEER_SILENT, Kind.STALE_LOCK),
    )
}


def with_children(evidence: Evidence, own: list[Finding]) -> list[Finding]:
    """Put the children's word before the job's own findings, or beside them."""
    signs = DriverSigns(evidence)
    finding = _of_children(evidence, signs)
    if finding is None:
        has_a_failure = any(each.standing is Standing.FAILED for each in evidence.children)
        return _with_tally(evidence, own) if has_a_failure else own
    culprit = evidence.culprit_of(finding)
    faults = [each for each in own if _is_its_own_fault(each, culprit, signs)]
    has_a_fault = any(_stands(each, evidence) for each in faults)
    if has_a_fault or _works_itself(evidence, signs, own):
        if finding.cause != Cause.BLOCKED or finding.confidence is POSSIBLE:
            return _with_tally(evidence, own)
        if not has_a_fault and _may_only_report_its_wait(evidence):
            return [replace(finding, confidence=POSSIBLE), *own]
        return [*own, replace(finding, holds_anyway=True)]
    if finding.cause == Cause.HEALTHY and not _is_seen_to_wait(evidence, signs):
        # That the children work says little of a job that was not seen to wait for them.
        finding = replace(finding, confidence=POSSIBLE)
    unnoticed = _died(evidence, signs) if finding.cause == Cause.HEALTHY else None
    also = [each for each in own if each.holds_anyway and each.kind not in _LOOK_ALIKES]
    if unnoticed and unnoticed.confidence is LIKELY:
        also.append(replace(unnoticed, holds_anyway=True))
    return [finding, *also, *(each for each in faults if not each.holds_anyway)]


def _with_tally(evidence: Evidence, own: list[Finding]) -> list[Finding]:
    first, *others = own
    count = say("flow.has", count=len(evidence.children), tally=tally(evidence.children))
    proof = Proof(count, evidence.children[0].job.source)
    return [replace(first, proofs=[*first.proofs[:2], proof, *first.proofs[2:]]), *others]


def _is_its_own_fault(own: Finding, culprit: Awaited | None, signs: DriverSigns) -> bool:
    """False for a mere sign of its wait."""
    # With `bsub -I`, a child's complaint is in its driver's output.
    is_alike = culprit and culprit.finding and culprit.finding.cause == own.cause
    is_the_childs = is_alike and (own.kind is None or own.kind == Kind.CRASHED.id)
    is_a_sign = own.kind in _LOOK_ALIKES and signs.waits_for_jobs
    is_a_fault = own.cause not in (Cause.HEALTHY, Cause.UNDETERMINED)
    return is_a_fault and not (is_the_childs or is_a_sign)


def _stands(fault: Finding, evidence: Evidence) -> bool:
    """Tell whether a fault of its own comes before all that its children say."""
    if fault.confidence is POSSIBLE or fault.holds_anyway:
        return False
    links = {each.link for each in evidence.children}
    if fault.confidence is CONFIRMED or links == {Link.GUESSED}:
        return True
    # `make` reports a recipe that has failed, and waits for the others.
    is_reported = fault.cause == Cause.APP_ERROR and Link.WAITER in links
    return fault.kind not in _LOOK_ALIKES and not is_reported


def _works_itself(evidence: Evidence, signs: DriverSigns, own: list[Finding]) -> bool:
    if _computes(evidence):
        return True
    # What a driver prints of its jobs, or exchanges with them, looks like progress.
    named = {x.job.id_numbers[0] for x in evidence.children if x.link is Link.NAMED}
    if signs.waits_for_jobs or not named.isdisjoint(signs.last_mentioned):
        return False
    return any(each.cause == Cause.HEALTHY and each.kind != Kind.TURN.id for each in own)


def _computes(evidence: Evidence) -> bool:
    return bool(evidence.inside.situation.computing) if evidence.inside else evidence.busy


def _may_only_report_its_wait(evidence: Evidence) -> bool:
    """A status line at every poll is new output too, and goes on for as long as the wait."""
    if _computes(evidence):
        return False
    inside = evidence.inside
    if inside is None:
        return True
    counts_to_a_total = inside.progress is not None and inside.progress.total is not None
    return not (inside.situation.moves_data or counts_to_a_total)


def _of_children(evidence: Evidence, signs: DriverSigns) -> Finding | None:
    job = evidence.job
    live = worst_first(each for each in evidence.children if each.standing not in OVER)
    # A job often submits its own successor, and does not wait for that.
    successors = [
        each for each in live if depends_on(each.job, job) and each.link is not Link.WAITER
    ]
    if len(successors) < len(live) or not signs.waits_for_jobs:
        live = [each for each in live if not depends_on(each.job, job) or each.link is Link.WAITER]
    if not live:
        return _died(evidence, signs) or _between_two(evidence, signs)
    for child in live:
        if why := why_kept_out(evidence, child, live):
            key = "flow.kept_waiting" if child.job.hosts else "flow.kept_out"
            summary = say(key, child=child.name, why=why)
            confidence = _at_most(LIKELY, child)
            return _finding(
                evidence, FlowKind.CHILD_KEPT_OUT, confidence, summary, child, "child-kept-out"
            )
    first, standings = live[0], {each.standing for each in live}
    if first.standing in HELD_UP:
        return _held_up(evidence, first)
    if first.standing is Standing.IN_DOUBT and first.finding:
        if first.finding.cause != Cause.UNDETERMINED:
            return _held_up(evidence, first)
        # Any job looks so while it starts.
        is_young = (first.job.run_seconds or 0) < evidence.patience
        if not (is_young and Standing.WORKS in standings):
            return _in_doubt(evidence, first)
    if standings.isdisjoint((Standing.WORKS, Standing.ACTIVE)) and Standing.UNSEEN in standings:
        return _in_doubt(evidence, next(x for x in live if x.standing is Standing.UNSEEN))
    return _healthy(evidence, live)


def _at_most(confidence: Confidence, child: Awaited) -> Confidence:
    most = {Link.WAITER: CONFIRMED, Link.GUESSED: POSSIBLE}.get(child.link, LIKELY)
    return confidence.at_most(most)


def _held_up(evidence: Evidence, child: Awaited) -> Finding:
    assert child.finding
    end = child.way_down[-1]
    assert end.finding
    is_never = child.standing is Standing.NEVER
    keys = {Standing.NEVER: "flow.never", Standing.IN_DOUBT: "flow.may_be_stuck"}
    key = keys.get(child.standing, "flow.stuck")
    summary = say(key, child=child.name, end=end.job.id, why=end.finding.summary)
    kind = FlowKind.CHILD_NEVER_STARTS if is_never else FlowKind.CHILD_STUCK
    finding = _finding(
        evidence, kind, _at_most(child.finding.confidence, child), summary, child, "child"
    )
    return for_the_culprit(finding, child)


def _in_doubt(evidence: Evidence, child: Awaited) -> Finding:
    summary = say("flow.in_doubt", child=child.name, end=child.job.id, why=child.summary)
    finding = _finding(evidence, FlowKind.CHILD_IN_DOUBT, POSSIBLE, summary, child, None)
    return replace(finding, cause=Cause.UNDETERMINED)


def _healthy(evidence: Evidence, live: list[Awaited]) -> Finding:
    working = [each for each in live if each.standing in (Standing.WORKS, Standing.ACTIVE)]
    first = (working or live)[0]
    is_all_seen = not any(each.standing in (Standing.IN_DOUBT, Standing.UNSEEN) for each in live)
    if working:
        is_sure = any(each.finding and each.finding.confidence is not POSSIBLE for each in working)
    else:
        is_sure = all(each.finding and each.finding.outlook is Outlook.IN_TIME for each in live)
    kind = FlowKind.CHILDREN_WORK if working else FlowKind.CHILDREN_QUEUED
    counts = {"count": len(evidence.children), "tally": tally(evidence.children)}
    summary = say("flow.work" if working else "flow.queued", **counts)
    confidence = _at_most(LIKELY if is_sure and is_all_seen else POSSIBLE, first)
    finding = _finding(evidence, kind, confidence, summary, first, "children")
    return replace(finding, cause=Cause.HEALTHY)


def _between_two(evidence: Evidence, signs: DriverSigns) -> Finding | None:
    """A driver of short jobs is often caught with none unfinished."""
    now = evidence.job.seen_at
    done = (each for each in evidence.children if each.standing is Standing.DONE)
    lately = [
        x
        for x in done
        if x.job.ended_at and (now - x.job.ended_at).total_seconds() < evidence.patience / 2
    ]
    if not (lately and signs.waits_for_jobs):
        return None
    summary = say("flow.work", count=len(evidence.children), tally=tally(evidence.children))
    finding = _finding(evidence, FlowKind.CHILDREN_WORK, POSSIBLE, summary, lately[0], "children")
    return replace(finding, cause=Cause.HEALTHY)


def _died(evidence: Evidence, signs: DriverSigns) -> Finding | None:
    """It has not noticed, if it has said nothing new since, and submitted nothing in its place."""
    children, now = evidence.children, evidence.job.seen_at
    failed = [each for each in children if each.standing is Standing.FAILED and each.job.ended_at]
    child = max(failed, key=lambda x: (x.job.ended_at or now, bool(x.evidence)), default=None)
    if child is None:
        return _gone(evidence, signs)
    ended_at = child.job.ended_at or now
    if any(each.job.submitted_at and each.job.submitted_at > ended_at for each in children):
        return None
    since = (now - ended_at).total_seconds()
    # Its end is stamped to the second, and may come just before the driver's last line on it.
    is_silent = evidence.analysis.situation.quiet_seconds >= since - 2
    still_asks = child.job.id_numbers[0] in signs.last_mentioned or _polls_for_a_file(evidence)
    if not (is_silent or still_asks):
        return None
    # A job may as well have left that one to itself, and be silent over a long query.
    is_awaited = still_asks or signs.waits_for_jobs
    is_overdue = is_awaited and since >= evidence.patience / 2
    confidence = _at_most(LIKELY if is_overdue else POSSIBLE, child)
    why = child.finding.summary if child.finding else child.summary
    summary = say("flow.died", child=child.name, time=duration(since), end=child.job.id, why=why)
    finding = _finding(evidence, FlowKind.CHILD_DIED, confidence, summary, child, "child-died")
    culprit = child.job.id if child.evidence else None
    return replace(finding, culprit=culprit, is_harmless=since < NOTICED_AFTER_SECONDS)


def _gone(evidence: Evidence, signs: DriverSigns) -> Finding | None:
    """The scheduler has forgotten the job that the driver's last words are about."""
    gone = (each for each in evidence.children if each.standing is Standing.GONE)
    child = next((each for each in gone if each.job.id in signs.last_mentioned), None)
    if child is None or not _is_seen_to_wait(evidence, signs):
        return None
    summary = say("flow.gone", child=child.name)
    finding = _finding(evidence, FlowKind.CHILD_DIED, LIKELY, summary, child, "child-died")
    return replace(finding, is_harmless=True)


def _is_seen_to_wait(evidence: Evidence, signs: DriverSigns) -> bool:
    return signs.waits_for_jobs or _polls_for_a_file(evidence)


def _polls_for_a_file(evidence: Evidence) -> bool:
    kinds = (Kind.MISSING_FILE.id, Kind.UNCHANGED_FILE.id)
    return any(each.kind in kinds for each in evidence.analysis.faults)


def _finding(
    evidence: Evidence,
    kind: FlowKind,
    confidence: Confidence,
    summary: Text,
    child: Awaited,
    variant: str | None,
) -> Finding:
    if child.link.is_a_guess:
        summary = say("flow.guessed", summary=summary, job=child.job.id)
    link = say(f"flow.link.{child.link.name.lower()}", job=child.job.id, host=child.job.submit_host)
    proofs = [Proof(link, child.job.source), *proofs_down(child)]
    if evidence.children[1:]:
        proofs[1:1] = by_cause(evidence.children)
    values = {"job": child.job.id}
    return Finding(
        Cause.BLOCKED,
        confidence,
        summary,
        proofs,
        variant=variant,
        sufficient=True,
        kind=kind,
        values=values,
    )
