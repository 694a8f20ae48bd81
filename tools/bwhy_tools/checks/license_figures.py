"""Which feature a job wants, and the figures of its seats."""

from bwhy_tools.base.patterns import any_of
from bwhy_tools.base.wording import Text, duration, first_few, say
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Proof
from bwhy_tools.checks.inside.waits import On
from bwhy_tools.checks.listed_seats import feature_words, own_requests, own_seats, server_features
from bwhy_tools.facts.licenses import Feature, Licenses, Seat
from bwhy_tools.licenses.general_wording import Meaning, words_of
from bwhy_tools.logs.license_trail import Trail
from bwhy_tools.logs.reading import LogReading
from bwhy_tools.logs.signs import Sign

# After more lines than this, a complaint about licenses is history.
MAX_LINES_SINCE = 3
_SHORTAGE = any_of(r"reached|in use|\bbusy|exhausted|not enough|insufficient|queu|\(-4\b|不足|已满")
_ABSENCE = any_of(r"does not exist|no such feature|not (?:found|present) in")
_GRAVER_SIGNS = {Sign.CRASH, Sign.NO_SPACE, Sign.CONNECTION, Sign.STORAGE}


def latest_complaint(evidence: Evidence) -> tuple[LogReading, Trail] | None:
    """Find the log that ends, or nearly ends, in trouble with a license."""
    complaints = [
        (reading, reading.trail)
        for reading in (*evidence.open_logs, *evidence.logs)
        if reading.trail
        and reading.trail.is_trouble
        and reading.trail.lines_since <= MAX_LINES_SINCE
        and not (reading.trail.lines_since and reading.signs.keys() & _GRAVER_SIGNS)
        # A wrapper may go on printing while its tool waits.
        and not (evidence.overtaken(reading) and not _is_queued_for_sure(evidence))
    ]
    return min(complaints, key=lambda pair: pair[1].lines_since, default=None)


def complains_of_a_shortage(evidence: Evidence) -> bool:
    complaint = latest_complaint(evidence)
    return bool(complaint and _SHORTAGE.search(complaint[1].words))


def is_working(evidence: Evidence) -> bool:
    """A job that wants the CPU is past its wait, unless it spends it on asking again."""
    complaint = latest_complaint(evidence)
    if complaint and complaint[0].is_looping and not complaint[1].lines_since:
        return False
    is_runnable = len(evidence.samples) > 1 and evidence.waiting_on(On.CPU)
    is_starved = evidence.inside and any(
        each.wanted >= 0.5 for each in evidence.inside.graph.look.cpu.values()
    )
    return evidence.busy or bool(is_runnable or is_starved)


def is_not_served(evidence: Evidence, feature: Feature, trail: Trail | None) -> bool:
    """Tell whether the servers themselves show that there is no seat to wait for."""
    if feature.server is not None:
        return feature.expired(evidence.job.seen_at.date()) or bool(feature.problem)
    if trail is None or not (evidence.licenses and evidence.licenses.is_whole):
        return False
    # A tool that reports a shortage, or has none of its features here, may use another server.
    is_bare_refusal = trail.meaning is Meaning.DENIED and not _SHORTAGE.search(trail.words)
    may_be_missing = is_bare_refusal or _ABSENCE.search(trail.words)
    return bool(may_be_missing and features_of_tool(evidence, trail))


def held_seats(evidence: Evidence, feature: Feature) -> list[Seat]:
    """List the seats that may be this job's, as far as the processes on its host tell."""
    index, job_id = evidence.job_index, evidence.job.id
    claims = (index.holder(feature, seat) for seat in own_seats(evidence, feature.checkouts))
    return [
        x.seat for x in claims if not x.clients or any(each.job == job_id for each in x.clients)
    ]


def is_its_request(evidence: Evidence, feature: Feature) -> bool:
    """Tell whether the processes on its host leave no doubt of that."""
    owners = ({client.job for client in each.clients} for each in own_requests(evidence, feature))
    return any(each == {evidence.job.id} for each in owners)


def _is_queued_for_sure(evidence: Evidence) -> bool:
    return any(is_its_request(evidence, each) for each in server_features(evidence))


def queued_features(evidence: Evidence) -> list[Feature]:
    queued = [each for each in server_features(evidence) if own_requests(evidence, each)]
    programs, asks_for = evidence.programs, evidence.messages.asks_for
    return sorted(
        queued, key=lambda x: (not is_its_request(evidence, x), not asks_for(programs, x.name))
    )


def may_be_queued(evidence: Evidence) -> bool:
    """Tell whether a request that a server lists could be this job's."""
    has_no_socket = evidence.inside is not None and evidence.inside.has_license_socket is False
    return bool(queued_features(evidence)) and not has_no_socket


def features_in_message(evidence: Evidence, trail: Trail) -> list[Feature]:
    """List the servers' features that a message names, the one that blocks the job first."""
    stated = [name.lower() for name in trail.features]
    mentioned = stated + words_of(trail.words)[::-1]
    usable = (feature_words(evidence) | set(stated)) & set(mentioned)
    named = [each for each in server_features(evidence) if each.name.lower() in usable]

    def rank(feature: Feature) -> tuple[bool, bool, bool, int]:
        is_queued = bool(own_requests(evidence, feature))
        name = feature.name.lower()
        return not is_queued, name not in stated, not feature.full, mentioned.index(name)

    return sorted(named, key=rank)


def features_of_tool(evidence: Evidence, trail: Trail | None = None) -> list[Feature]:
    """List the features of the job's program. Under make, only its message may name it."""
    programs = [*evidence.programs, *(words_of(trail.words) if trail else ())]
    asks_for = evidence.messages.asks_for
    return [each for each in server_features(evidence) if asks_for(programs, each.name)]


def full_feature_of_tool(evidence: Evidence, trail: Trail | None = None) -> Feature | None:
    exhausted = [feature for feature in features_of_tool(evidence, trail) if feature.full]
    return exhausted[0] if len(exhausted) == 1 else None


def seats(evidence: Evidence, feature: Feature, is_summed_up: bool = False) -> list[Proof]:
    """`is_summed_up`: the summary gives the counts."""
    if evidence.licenses is None:
        return []
    if feature.server is None:
        return _absence(evidence.licenses, feature)
    proofs, source = [], evidence.licenses.source_of(feature)
    if feature.problem:
        text = say("fact.feature_problem", feature=feature.name, said=feature.problem)
        proofs.append(Proof(text, source))
    if feature.expired(evidence.job.seen_at.date()):
        text = say("fact.feature_expired", feature=feature.name, day=feature.last_day)
        proofs.append(Proof(text, source))
    if feature.issued is not None:
        counts = {"used": feature.in_use, "issued": feature.issued, "queued": len(feature.waiters)}
        text = say("fact.seats", feature=feature.name, server=feature.server, **counts)
        proofs.append(Proof(text, source, is_summed_up))
    if feature.reserved:
        proofs.append(Proof(say("fact.reserved", count=feature.reserved), source, is_summed_up))
    if holders := sorted(feature.holders(), key=lambda seat: -seat.seats):
        described = [_holder(evidence, feature, seat) for seat in holders[:5]]
        text = say("fact.holders", holders=first_few(described, total=len(holders)))
        proofs.append(Proof(text, source))
    return proofs


def _absence(licenses: Licenses, feature: Feature) -> list[Proof]:
    if not licenses.is_whole:
        return []
    text = say("fact.feature_unlisted", feature=feature.name, count=len(licenses.features))
    return [Proof(text, licenses.servers[0].source)]


def _holder(evidence: Evidence, feature: Feature, seat: Seat) -> Text:
    now = evidence.job.seen_at
    own = [each for each in feature.checkouts if (each.user, each.host) == (seat.user, seat.host)]
    starts = {since for each in own if (since := each.since(now))}
    held = duration((now - min(starts)).total_seconds() if starts else None)
    if len(starts) > 1:
        held = say("unit.up_to", time=held)
    return say("fact.holder", user=seat.user, host=seat.host, count=seat.seats, held=held)


def place_in_queue(evidence: Evidence, feature: Feature) -> list[Proof]:
    ours = own_seats(evidence, feature.waiters)
    if not ours or evidence.licenses is None:
        return []
    text = say(
        "fact.queued",
        user=ours[0].user,
        host=ours[0].host,
        feature=feature.name,
        server=feature.server,
        count=ours[0].seats,
        place=feature.waiters.index(ours[0]) + 1,
    )
    return [Proof(text, evidence.licenses.source_of(feature))]
