"""Is the job waiting for a license server, or a vendor daemon, that is down?"""

import re

from bwhy_tools.base.wording import say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.activity import Pace
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof
from bwhy_tools.facts.licenses import Feature, ServerStatus
from bwhy_tools.licenses.general_wording import Meaning
from bwhy_tools.logs.license_trail import Trail
from bwhy_tools.logs.signs import Sign

CAUSE = "license-server-down"


def check_license_server(evidence: Evidence) -> Finding | None:
    if license_figures.is_working(evidence):
        return None
    servers = evidence.licenses.servers if evidence.licenses else ()
    broken = [server for server in servers if server.daemons_down or not server.answered]
    complaint = license_figures.latest_complaint(evidence)
    if complaint is None:
        return _from_refused_port(evidence, broken) or _from_server_alone(evidence, broken)

    reading, trail = complaint
    named = license_figures.features_in_message(evidence, trail)
    is_served = any(feature.issued is not None for feature in named)
    culprits = [server for server in broken if _is_meant(server, trail, len(servers))]
    if trail.meaning is Meaning.UNREACHABLE or (trail.lost_server and culprits and not is_served):
        # Many tools carry on for a while without their server, so the job must be seen to stop.
        has_stopped = evidence.activity.pace in (Pace.IDLE, Pace.SLOW) and not trail.lines_since
        if has_stopped and culprits and not is_served:
            confidence = Confidence.CONFIRMED
        else:
            is_likely = has_stopped or (culprits and not trail.lines_since)
            confidence = Confidence.LIKELY if is_likely else Confidence.POSSIBLE
    elif culprits and not is_served and _gives_no_reason(trail):
        confidence = Confidence.LIKELY
    elif not is_served and any(server.daemons_down for server in culprits):
        # A tool that only says "waiting" or "no such feature" may be missing its vendor daemon.
        confidence = Confidence.POSSIBLE if _something_is_full(evidence) else Confidence.LIKELY
    else:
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
    return Finding(CAUSE, confidence, summary, proofs + cite.cpu(evidence), feature)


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
        endpoints = re.findall(r"(\d+)@([\w-]+)", server.address.lower())
        if any({port, host} <= words for port, host in endpoints):
            proofs = [cite.log_line(reading, sighting.line, sighting.repeats)]
            proofs += _server_proofs([server]) + cite.cpu(evidence)
            summary = say("summary.license_server_down", server=server.address)
            return Finding(CAUSE, Confidence.LIKELY, summary, proofs)
    return None


def _from_server_alone(evidence: Evidence, broken: list[ServerStatus]) -> Finding | None:
    """Our own failed query is only a gap. A server that reports a dead daemon is a lead."""
    reported = [server for server in broken if server.daemons_down]
    if not reported or not evidence.idle or evidence.fresh_log:
        return None
    summary = say("summary.license_server_down", server=reported[0].address)
    proofs = _server_proofs(reported) + cite.cpu(evidence)
    return Finding(CAUSE, Confidence.POSSIBLE, summary, proofs)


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
