"""A job that ended for want of a license, told apart by what would help."""

from dataclasses import replace
from typing import TYPE_CHECKING

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed import advice
from bwhy_tools.checks.failed.remains import LoggedCause
from bwhy_tools.checks.finding import Confidence, Finding
from bwhy_tools.checks.listed_seats import server_features
from bwhy_tools.checks.state import stated
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.logs.license_trail import Trail

if TYPE_CHECKING:
    from bwhy_tools.logs.failure.catalogue import FailureCatalogue
    from bwhy_tools.logs.failure.kinds import FailureKind


def at_the_run_limit(evidence: Evidence) -> Finding | None:
    complaint = license_figures.latest_complaint(evidence)
    if complaint is None:
        return None
    job, (reading, trail) = evidence.job, complaint
    feature = _wanted_feature(evidence, trail)
    proofs = [cite.log_line(reading, trail.line, trail.repeats)]
    proofs += license_figures.seats(evidence, feature) if feature else []
    proofs += [*stated(job)[1:], cite.usage(job)]
    limit, name = duration(job.run_limit_seconds), feature.name if feature else None
    summary = say("summary.license_ate_limit", limit=limit, feature=name)
    return Finding(Cause.EXIT_LICENSE, Confidence.LIKELY, summary, proofs, feature)


def refused(
    evidence: Evidence, catalogue: "FailureCatalogue", kind: "FailureKind", logged: LoggedCause
) -> Finding:
    trail = logged.cause.trail
    feature = _wanted_feature(evidence, trail) if trail else None
    # A bare refusal leaves open whether there are any seats to wait for.
    is_not_served = feature and license_figures.is_not_served(evidence, feature, trail)
    if kind.id == "license-seats" and is_not_served:
        kind = catalogue.kinds["license-missing"]
    is_about_seats = kind.id == "license-seats"
    proofs = logged.proofs
    if feature and kind.id != "license-server":
        proofs[1:1] = license_figures.seats(evidence, feature)
    is_last_word = trail is not None and not trail.lines_since and logged.is_own
    confidence = Confidence.CONFIRMED if is_last_word else Confidence.LIKELY
    finding = advice.of_kind(kind).finding(confidence, proofs)
    name = feature.name if feature else None
    if is_about_seats:
        # "Checkout failed" gives no reason, so the summary gives none either.
        key = "summary.exit_license" if name else "summary.exit_license_unnamed"
        own_fix = None if feature and feature.server else finding.own_fix
        return replace(finding, summary=say(key, feature=name), feature=feature, own_fix=own_fix)
    if name:
        summary = say("failure.license_named", summary=finding.summary, feature=name)
        finding = replace(finding, summary=summary)
    if kind.id == "license-server" and not server_features(evidence):
        finding = replace(finding, own_liability=Liability("license", "after-change"))
    return replace(finding, feature=feature, variant="unusable")


def _wanted_feature(evidence: Evidence, trail: Trail) -> Feature | None:
    if named := license_figures.features_in_message(evidence, trail):
        return named[0]
    if trail.features:
        return Feature(trail.features[0])
    return license_figures.full_feature_of_tool(evidence, trail)
