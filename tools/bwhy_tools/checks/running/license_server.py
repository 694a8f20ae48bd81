"""Is the job waiting for a license server, or a vendor daemon, that is down?"""

import re

from bwhy_tools.base.wording import first_few, say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.activity import Pace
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
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.licenses import Feature, ServerStatus
from bwhy_tools.licenses.general_wording import Meaning
from bwhy_tools.logs.license_trail import Trail
from bwhy_tools.logs.signs import Sign

CAUSE = Cause.LICENSE_SERVER_DOWN


def check_license_server(evidence: Evidence) -> Finding | None:
    if license_figures.is_working(evidence):
        return None
    servers = evidence.licenses.servers if evidence.licenses else ()
    broken = [server for server in servers if server.daemons_down or not server.answered]
    if evidence.is_bulk:
        return _from_outage(evidence, broken) if broken and evidence.idle else None
    complaint = license_figures.latest_complaint(evidence)
    if complaint is None:
        refused = _from_refused_port(evidence, broken) or _from_its_attempts(evidence, broken)
        return refused or _from_server_alone(evidence, broken)

    reading, trail = complaint
    named = license_figures.features_in_message(evidence, trail)
    is_served = any(feature.issued is not None for feature in named)
    culprits = [server for server in broken if _is_meant(server, trail, len(servers))]
    confidence = _weigh(evidence, trail, culprits, is_served)
    if confidence is None:
        return None

    proofs = [cite.log_line(reading, trail.line, trail.repeats), *_server_proofs(culprits)]
    if not culprits:
        answering = [server for server in servers if server.answered]
        proofs += [
            Proof(say("fact.server_up", server=up.address), up.source) for up in answering[:2]
        ]
    feature = named[0] if named else Feature(trail.features[0]) if trail.features else None
    if culprits:
        summary = say("summary.license_server_down", server=culprits[0].address)
    else:
        summary = say("summary.license_server_unreachable")
    if feature:
        summary = say("failure.license_named", summary=summary, feature=feature.name)
    return Finding(CAUSE, confidence, summary, proofs + evidence.cpu_proofs, feature)


def _weigh(
    evidence: Evidence, trail: Trail, culprits: list[ServerStatus], is_served: bool
) -> Confidence | None:
    is_down = bool(culprits) and not is_served
    is_last_word = not trail.lines_since
    # Many tools carry on for a while without their server, so the job must be seen to stop.
    has_stopped = evidence.activity.pace in (Pace.IDLE, Pace.SLOW) and is_last_word
    if trail.meaning is Meaning.UNREACHABLE or (trail.lost_server and is_down):
        return first_that_holds(
            (has_stopped and is_down, CONFIRMED),
            (has_stopped, LIKELY),
            (culprits and is_last_word, LIKELY),
            otherwise=POSSIBLE,
        )
    if is_down and _gives_no_reason(trail):
        return LIKELY
    # A tool that only says "waiting" or "no such feature" may be missing its vendor daemon.
    if is_down and any(server.daemons_down for server in culprits):
        return POSSIBLE if _something_is_full(evidence) else LIKELY
    return None


def _is_meant(server: ServerStatus, trail: Trail, server_count: int) -> bool:
    """Tell whether the message is about this server, as another may be down by chance."""
    words = trail.words.lower()
    if any(daemon.lower() in words for daemon in server.daemons_down):
        return True
    hosts = {host.partition(".")[0] for host in re.findall(r"@([\w.-]+)", server.address.lower())}
    named_hosts = {host.partition(".")[0] for host in re.findall(r"@([a-z0-9][\w.-]*)", words)}
    if hosts & (named_hosts | set(re.findall(r"[\w-]+", words))):
        return True
    return server_count == 1 and not (named_hosts and hosts)


def _gives_no_reason(trail: Trail) -> bool:
    """A bare "unable to obtain" fits an outage as well as a full feature."""
    blames_the_seats = re.search(
        r"in use|reached|available|busy|free|taken|-4\b", trail.words, re.I
    )
    return trail.meaning in (Meaning.DENIED, Meaning.RETRYING) and not blames_the_seats


def _something_is_full(evidence: Evidence) -> bool:
    return bool(
        license_figures.queued_features(evidence) or license_figures.full_feature_of_tool(evidence)
    )


def _from_refused_port(evidence: Evidence, broken: list[ServerStatus]) -> Finding | None:
    """A plain "connection refused" is about licenses if it names a license server's port."""
    found = evidence.sign(Sign.CONNECTION)
    if found is None:
        return None
    reading, sighting = found
    words = set(re.findall(r"[\w-]+", sighting.line.lower()))
    for server in broken:
        endpoints = re.findall(r"(\d{1,9})@([\w-]+)", server.address.lower())
        if any({port, host} <= words for port, host in endpoints):
            proofs = [cite.log_line(reading, sighting.line, sighting.repeats)]
            proofs += _server_proofs([server]) + evidence.cpu_proofs
            summary = say("summary.license_server_down", server=server.address)
            return Finding(CAUSE, LIKELY, summary, proofs)
    return None


def _from_its_attempts(evidence: Evidence, broken: list[ServerStatus]) -> Finding | None:
    """A tool may try its server again and again without a word."""
    inside = evidence.inside
    if inside is None or inside.situation.work:
        return None
    for end, _ in inside.ends:
        is_unanswered = end.wait.socket and end.wait.socket.state == "connecting"
        if end.task and end.wait.on is On.LICENSE and (end.wait.is_polled or is_unanswered):
            port = end.wait.thing.rpartition(":")[2]
            culprits = [each for each in broken if f"{port}@" in each.address]
            text = say(
                "seat.tries_server",
                name=end.task.name,
                pid=end.task.process.pid,
                peer=end.wait.thing,
            )
            proofs = [Proof(text, end.task.inspection.source), *_server_proofs(culprits)]
            summary = say("summary.license_server_unreachable")
            if culprits:
                summary = say("summary.license_server_down", server=culprits[0].address)
            is_early = inside.situation.quiet_seconds < evidence.patience / 2
            return Finding(
                CAUSE, POSSIBLE if is_early else LIKELY, summary, proofs + evidence.cpu_proofs
            )
    return None


def _from_server_alone(evidence: Evidence, broken: list[ServerStatus]) -> Finding | None:
    """Our own failed query is only a gap. A server that reports a dead daemon is a lead."""
    reported = [server for server in broken if server.daemons_down]
    if not reported or not evidence.idle or evidence.fresh_log:
        return None
    summary = say("summary.license_server_down", server=reported[0].address)
    proofs = _server_proofs(reported) + evidence.cpu_proofs
    return Finding(CAUSE, POSSIBLE, summary, proofs)


def _from_outage(evidence: Evidence, broken: list[ServerStatus]) -> Finding | None:
    """With no log, an idle job's program is all that ties it to a dead server."""
    used = license_figures.features_of_tool(evidence)
    is_served = any(each.issued and not each.problem for each in used)
    if is_served or evidence.job.interactive or license_figures.queued_features(evidence):
        return None
    # One dead entry in a list of servers is common, and must not take in every idle job.
    any_answers = evidence.licenses is not None and evidence.licenses.answered
    is_grave = not any_answers or any(each.daemons_down for each in broken)
    if not is_grave and not any(map(evidence.messages.known_program, evidence.programs)):
        return None
    addresses, proofs = [each.address for each in broken], _server_proofs(broken)
    of_all = say("sweep.server_down", servers=first_few(addresses))
    shared = Shared(", ".join(addresses), of_all, proofs, addresses[0])
    summary = say("summary.license_server_down", server=addresses[0])
    return Finding(CAUSE, POSSIBLE, summary, proofs, shared=shared)


def _server_proofs(servers: list[ServerStatus]) -> list[Proof]:
    proofs = []
    for server in servers[:3]:
        for daemon, said in list(server.daemons_down.items())[:3]:
            text = say("fact.daemon_down", server=server.address, daemon=daemon, said=said)
            proofs.append(Proof(text, server.source))
        if not server.answered:
            text = say("fact.server_down", server=server.address, said=server.error)
            proofs.append(Proof(text, server.source))
    return proofs
