"""Is the job waiting for a license seat?"""

from bwhy_tools.base.wording import Text, first_few, say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.activity import Basis, Pace
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import (
    CONFIRMED,
    LIKELY,
    POSSIBLE,
    Confidence,
    Finding,
    Proof,
    Shared,
    first_that_holds,
)
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.license_figures import held_seats
from bwhy_tools.checks.listed_seats import own_seats, server_features
from bwhy_tools.checks.readings import FRESH_SECONDS
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import BUSY_CORES, IDLE_CORES
from bwhy_tools.facts.job_sets import first_few_sets
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.licenses.general_wording import Meaning
from bwhy_tools.logs.license_trail import Trail
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.logs.signs import Sign

# Above this lifetime idle factor a job has hardly waited at all, so its CPU is looked at first.
NEARLY_ALWAYS_COMPUTING = 0.8
# How a client that waits for a seat can look in ps.
_LICENSE_WAITS = (On.PEER, On.SLEEP, On.UNKNOWN)


def check_license_wait(evidence: Evidence) -> Finding | None:
    queued = license_figures.queued_features(evidence)
    complaint = license_figures.latest_complaint(evidence)
    if license_figures.is_working(evidence):
        return None
    if complaint:
        reading, trail = complaint
        if not queued and not reading.is_looping and evidence.has_worked_on(reading):
            return None
        # A refusal followed by a prompt is over: the tool now waits for a person.
        if trail.meaning is not Meaning.UNREACHABLE and Sign.PROMPT not in reading.signs:
            return _from_log(evidence, reading, trail, queued)
    if queued:
        return _from_queue(evidence, queued[0])
    return _from_tool(evidence) if evidence.is_bulk and evidence.idle else None


def _from_tool(evidence: Evidence) -> Finding | None:
    """Many tools poll for a seat and never queue. With no log, their name is all there is."""
    used = license_figures.features_of_tool(evidence)
    to_be_had = {each.name for each in used if each.free}
    exhausted = [each for each in used if each.full and each.name not in to_be_had]
    if not exhausted or any(held_seats(evidence, each) for each in used):
        return None
    feature, proofs = exhausted[0], evidence.cpu_proofs
    summary, shared = summary_of(feature), _shared(feature)
    return Finding(Cause.LICENSE_WAIT, POSSIBLE, summary, proofs, feature, shared=shared)


def _shared(feature: Feature) -> Shared:
    summary = say(
        "sweep.license_wait",
        feature=feature.name,
        server=feature.server,
        used=feature.in_use,
        issued=feature.issued,
        queued=len(feature.waiters),
    )
    return Shared(feature.name, summary, rests_on=feature.server or "")


def _from_log(
    evidence: Evidence, reading: LogReading, trail: Trail, queued: list[Feature]
) -> Finding:
    feature = _wanted_feature(evidence, trail, queued)
    hopeless = _waiting_cannot_help(evidence, trail, feature)
    proofs = [cite.log_line(reading, trail.line, trail.repeats)]
    if feature:
        proofs += license_figures.place_in_queue(evidence, feature)
        proofs += license_figures.seats(evidence, feature, is_summed_up=not hopeless)
    proofs += evidence.cpu_proofs

    if feature and feature in queued:
        confidence = _weigh_log_and_queue(evidence, reading, trail, feature)
    else:
        confidence = _weigh_log_and_seats(evidence, reading, trail, feature)
    # With no seats to compare, nothing on the host could add to a log that ends in a wait.
    seats_cannot_tell = not feature or feature.free is None or (feature.free and trail.repeats > 1)
    never_computed = evidence.activity.cores is not None and evidence.activity.cores < IDLE_CORES
    log_suffices = bool(seats_cannot_tell) and (
        confidence is LIKELY and trail.will_ask_again and never_computed
    )
    summary = summary_of(feature, hopeless)
    variant = "hopeless" if hopeless else None
    return Finding(Cause.LICENSE_WAIT, confidence, summary, proofs, feature, variant, log_suffices)


def _wanted_feature(evidence: Evidence, trail: Trail, queued: list[Feature]) -> Feature | None:
    named = license_figures.features_in_message(evidence, trail)
    if named and (named[0] in queued or named[0].full or not queued):
        return named[0]
    # A tool may log one name and queue under another, but a neighbour's request is no such case.
    if queued and (not trail.features or _queue_is_ours(evidence, queued[0])):
        return queued[0]
    if named:
        return named[0]
    guess = license_figures.full_feature_of_tool(evidence, trail)
    # "An Innovus license" names the tool. Any other name is the feature, known to us or not.
    names_the_tool = guess and any(name.lower() in guess.name.lower() for name in trail.features)
    if trail.features and (not names_the_tool or trail.meaning is Meaning.UNUSABLE):
        return Feature(trail.features[0])
    return guess


def _waiting_cannot_help(evidence: Evidence, trail: Trail, feature: Feature | None) -> bool:
    if feature and own_seats(evidence, feature.waiters):
        return False
    server_agrees = feature is not None and license_figures.is_not_served(evidence, feature, trail)
    return server_agrees or (trail.meaning is Meaning.UNUSABLE and not (feature and feature.full))


def _weigh_log_and_queue(
    evidence: Evidence, reading: LogReading, trail: Trail, feature: Feature
) -> Confidence:
    """The log speaks of a wait, and the server lists this user and host as queued."""
    request_is_ours = _queue_is_ours(evidence, feature)
    log_went_on = bool(trail.lines_since)
    # This job may have got its seat without a word, while its neighbour is the one that queues.
    may_hold_it = bool(held_seats(evidence, feature)) and not evidence.idle
    return first_that_holds(
        (request_is_ours and not log_went_on, CONFIRMED),
        (request_is_ours and uses_no_cpu(evidence), CONFIRMED),
        (request_is_ours, LIKELY),
        (waits_on_something_else(evidence), POSSIBLE),
        (log_went_on or may_hold_it, LIKELY),
        (_is_own_log(evidence, reading, feature), CONFIRMED),
        otherwise=LIKELY,
    )


def _weigh_log_and_seats(
    evidence: Evidence, reading: LogReading, trail: Trail, feature: Feature | None
) -> Confidence:
    """The log speaks of a wait, and the server lists no request."""
    may_be_old = not (trail.repeats > 1 and _written_lately(reading))
    log_went_on = bool(trail.lines_since)
    has_a_rival_cause = waits_on_something_else(evidence) or _other_trouble(evidence, reading)
    may_hold_it = feature is not None and bool(held_seats(evidence, feature))
    # It may want one more, or the seat may be a neighbour's.
    seat_is_explained = evidence.neighbours or evidence.activity.basis is Basis.TWO_SAMPLES
    waits_beside_a_seat = seat_is_explained and evidence.idle and not log_went_on
    exhausted = feature is not None and _cannot_serve(evidence, feature, trail.seats_wanted)
    # A bare refusal is a wait too, once the process is seen to sleep on after it.
    seen_asleep = (evidence.inside or len(evidence.samples) > 1) and evidence.idle
    is_waiting = (trail.will_ask_again or seen_asleep) and not evidence.busy
    is_own_log = feature is not None and _is_own_log(evidence, reading, feature)
    return first_that_holds(
        (may_be_old and has_a_rival_cause, POSSIBLE),
        (may_be_old and may_hold_it and waits_beside_a_seat, LIKELY),
        (may_be_old and may_hold_it, POSSIBLE),
        (may_be_old and _may_be_computing(evidence), POSSIBLE),
        (may_be_old and evidence.cores_since(reading) > BUSY_CORES, POSSIBLE),
        (log_went_on and exhausted and evidence.idle, LIKELY),
        (log_went_on, POSSIBLE),
        (exhausted and is_waiting and is_own_log, CONFIRMED),
        otherwise=LIKELY,
    )


def _cannot_serve(evidence: Evidence, feature: Feature, seats: int) -> bool:
    too_few = bool(feature.issued) and feature.free is not None and feature.free < seats
    return too_few or feature.expired(evidence.job.seen_at.date())


def _is_own_log(evidence: Evidence, reading: LogReading, feature: Feature) -> bool:
    """A log that was only found in the job's folder may be another job's."""
    job = evidence.job
    if reading.log.certain:
        return True
    if job.cwd == job.home or not uses_no_cpu(evidence) or _fits_a_rival(evidence, feature):
        return False
    has_another = any(
        each.log.certain and each.log.modified and each.lines for each in evidence.logs
    )
    is_in_doubt = (has_another or evidence.neighbours) and not (evidence.samples or evidence.inside)
    return _fits(evidence, evidence.programs, feature) or not is_in_doubt


def _from_queue(evidence: Evidence, feature: Feature) -> Finding | None:
    ours = _queue_is_ours(evidence, feature)
    contested = _other_trouble(evidence) or waits_on_something_else(evidence)
    if not ours and (contested or evidence.advancing_log or _fits_a_rival(evidence, feature)):
        return None
    if not ours and not (license_figures.may_be_queued(evidence) and _may_be_still(evidence)):
        return None
    is_still = not contested and not evidence.fresh_log and uses_no_cpu(evidence)
    # Where the user has other jobs, any idle one would pass for the waiter.
    is_the_only_sleeper = evidence.samples and not _could_be_another(evidence, feature)
    is_connected = evidence.inside and evidence.inside.has_license_socket
    fits = _fits(evidence, evidence.programs, feature)
    looks_like_a_client = is_the_only_sleeper or is_connected or fits
    confidence = first_that_holds(
        (is_still and ours, CONFIRMED),
        (is_still and looks_like_a_client, LIKELY),
        (ours and not contested and not evidence.advancing_log, LIKELY),
        otherwise=POSSIBLE,
    )
    proofs = license_figures.place_in_queue(evidence, feature)
    proofs += license_figures.seats(evidence, feature, is_summed_up=True) + evidence.cpu_proofs
    if not ours and evidence.neighbours:
        caveat = say("fact.may_be_neighbours", jobs=first_few_sets(list(evidence.neighbours), 5))
        proofs.insert(1, Proof(caveat, evidence.job.source, is_warning=True))
    summary, shared = summary_of(feature), _shared(feature)
    return Finding(Cause.LICENSE_WAIT, confidence, summary, proofs, feature, shared=shared)


def _queue_is_ours(evidence: Evidence, feature: Feature) -> bool:
    """The server names only a user and a host, so every other job of both must be accounted for."""
    if license_figures.is_its_request(evidence, feature):
        return True
    # A connection to the server is a seat or a request, and this job has no seat.
    has_a_seat = any(held_seats(evidence, x) for x in server_features(evidence))
    if evidence.inside and evidence.inside.has_license_socket and not has_a_seat:
        others = [x for x in license_figures.queued_features(evidence) if x is not feature]
        if not others or _fits(evidence, evidence.programs, feature):
            return True
    return evidence.neighbours is not None and not _could_be_another(evidence, feature)


def _could_be_another(evidence: Evidence, feature: Feature) -> bool:
    seen = _other_jobs(evidence)
    rivals = [
        job_id
        for job_id in evidence.neighbours or ()
        if job_id not in seen or _could_be_the_waiter(evidence, seen[job_id], feature)
    ]
    return len(rivals) >= len(own_seats(evidence, feature.waiters))


def _other_jobs(evidence: Evidence) -> dict[str, list[tuple[str, On]]]:
    """By the user's other jobs that `ps` shows: each program, and what it waits for."""
    found: dict[str, list[tuple[str, On]]] = {}
    if evidence.samples and not evidence.inside:
        graph = evidence.analysis.graph
        for task, wait in graph.waits.items():
            if (job_id := graph.look.other_job(task)) and wait.on is not On.CHILDREN:
                found.setdefault(job_id, []).append((task.name, wait.on))
    return found


def _could_be_the_waiter(evidence: Evidence, rival: list[tuple[str, On]], feature: Feature) -> bool:
    things = {on for _, on in rival} - {On.STDIN}
    if _fits(evidence, [program for program, _ in rival], feature):
        return things != {On.CPU}
    return not things.isdisjoint(_LICENSE_WAITS) and not _fits(evidence, evidence.programs, feature)


def _fits_a_rival(evidence: Evidence, feature: Feature) -> bool:
    programs = [program for rival in _other_jobs(evidence).values() for program, _ in rival]
    return _fits(evidence, programs, feature) and not _fits(evidence, evidence.programs, feature)


def _fits(evidence: Evidence, programs: list[str], feature: Feature) -> bool:
    return evidence.messages.asks_for(programs, feature.name)


def uses_no_cpu(evidence: Evidence) -> bool:
    activity = evidence.activity
    if activity.basis is Basis.LIFETIME or activity.pace is Pace.UNKNOWN:
        return activity.cores is not None and activity.cores < BUSY_CORES
    return activity.pace is Pace.IDLE


def _may_be_still(evidence: Evidence) -> bool:
    """A job that computes is no waiter on the strength of a request that may be another's."""
    if evidence.inside and evidence.inside.situation.computing:
        return False
    return uses_no_cpu(evidence) or evidence.activity.cores is None


def _may_be_computing(evidence: Evidence) -> bool:
    activity = evidence.activity
    if activity.pace is Pace.UNKNOWN:
        return activity.cores is None or activity.cores >= NEARLY_ALWAYS_COMPUTING
    return activity.pace is Pace.SLOW and activity.basis is not Basis.LIFETIME


def waits_on_something_else(evidence: Evidence) -> bool:
    if evidence.disk and evidence.disk.full:
        return True
    is_at_a_terminal = evidence.job.interactive and license_figures.may_be_queued(evidence)
    if evidence.inside is None:
        waits = (*_LICENSE_WAITS, On.TERMINAL) if is_at_a_terminal else _LICENSE_WAITS
        return bool(evidence.workers and not evidence.waiting_on(*waits))
    fault = next(iter(evidence.inside.faults), None)
    # With a connection to the server, the other fault is a second one, in another branch.
    if fault is None or fault.confidence is POSSIBLE or evidence.inside.has_license_socket:
        return False
    is_like_it = fault.cause in (Cause.LICENSE_WAIT, Cause.SERVICE_WAIT)
    return not is_like_it and not (is_at_a_terminal and fault.cause == Cause.INPUT_WAIT)


def _other_trouble(evidence: Evidence, besides: LogReading | None = None) -> bool:
    serious = (Sign.NO_SPACE, Sign.CRASH, Sign.CONNECTION, Sign.PROMPT, Sign.STORAGE)
    for sign in serious:
        found = evidence.sign(sign)
        # bpeek and a log file often hold the same text.
        if found and not (besides and found[1].line in map(str.strip, besides.lines)):
            return True
    return False


def _written_lately(reading: LogReading) -> bool:
    if reading.growth and reading.growth.changed:
        return True
    return reading.age_seconds is not None and reading.age_seconds < 2 * FRESH_SECONDS


def summary_of(feature: Feature | None, hopeless: bool = False) -> Text:
    if feature is None:
        return say("summary.license_hopeless_unnamed" if hopeless else "summary.license_unnamed")
    if hopeless:
        return say("summary.license_hopeless", feature=feature.name)
    if feature.issued is None:
        return say("summary.license_named", feature=feature.name)
    users = list(dict.fromkeys(seat.user for seat in feature.checkouts))
    holders = first_few(users, 3)
    return say(
        "summary.license_full" if feature.full else "summary.license_free",
        feature=feature.name,
        used=feature.in_use,
        issued=feature.issued,
        holders=holders
        + [say("seat.reservations", count=feature.reserved)] * bool(feature.reserved)
        or say("unit.nobody_listed"),
    )
