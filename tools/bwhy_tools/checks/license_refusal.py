"""What the license server itself says of a job: its denials, and the rule behind them."""

from dataclasses import replace
from datetime import datetime, timedelta

from bwhy_tools.base.wording import Text, Verbatim, duration, first_few, one_line, say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.failed.remains import logged_causes
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Finding, Proof, first_that_holds
from bwhy_tools.checks.listed_seats import own_seats, server_features
from bwhy_tools.checks.running.license_wait import summary_of, uses_no_cpu, waits_on_something_else
from bwhy_tools.checks.state import stated
from bwhy_tools.facts.blame import Liability
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import Phase
from bwhy_tools.facts.license_use import Denial, Reason
from bwhy_tools.facts.licenses import Feature
from bwhy_tools.licenses.records.ledger import FALLBACK_SECONDS
from bwhy_tools.licenses.records.options import Asker, Binding, governing

LEAST_PAUSE = timedelta(minutes=2)
_BARRED = (Reason.EXCLUDED, Reason.NOT_INCLUDED)


def check_denials(evidence: Evidence) -> Finding | None:
    """A tool may retry, or give up, and write nothing. The server's log has each attempt."""
    denial = standing_denial(evidence)
    if denial is None:
        return None
    feature = _feature_of(evidence, denial)
    if evidence.job.phase is Phase.FAILED:
        return _of_a_failed_job(evidence, denial, feature)
    if license_figures.is_working(evidence) or evidence.advancing_log:
        return None
    complaint = license_figures.latest_complaint(evidence)
    has_a_seat = any(license_figures.held_seats(evidence, x) for x in server_features(evidence))
    is_retrying = _is_retrying(evidence, denial)
    # Tools ask for extras that they can do without.
    got_past_it = has_a_seat or _has_written_since(evidence, denial) or not uses_no_cpu(evidence)
    if not is_retrying and (complaint or got_past_it):
        return None
    is_still = uses_no_cpu(evidence) and not evidence.fresh_log
    is_alone = evidence.neighbours == ()
    logs_it = complaint and feature in license_figures.features_in_message(evidence, complaint[1])
    confidence = first_that_holds(
        (not is_retrying, POSSIBLE),
        (is_still and logs_it and complaint and complaint[0].log.certain, CONFIRMED),
        (not is_still or waits_on_something_else(evidence), POSSIBLE),
        (has_a_seat and not denial.reason.is_a_shortage, POSSIBLE),
        (is_alone and not has_a_seat, CONFIRMED),
        (is_alone or (not has_a_seat and (evidence.inside or evidence.samples)), LIKELY),
        otherwise=POSSIBLE,
    )
    proofs = [cite.log_line(complaint[0], complaint[1].line)] if complaint and logs_it else []
    if evidence.neighbours and not logs_it:
        caveat = say("refused.may_be_neighbours", jobs=first_few(list(evidence.neighbours)))
        proofs.append(Proof(caveat, evidence.job.source, is_warning=True))
    proofs += license_figures.seats(evidence, feature, is_summed_up=True) + evidence.cpu_proofs
    return Finding(Cause.LICENSE_WAIT, confidence, summary_of(feature), proofs, feature)


def _of_a_failed_job(evidence: Evidence, denial: Denial, feature: Feature) -> Finding | None:
    if not _is_fresh(evidence, denial):
        return None
    # An error in its own log says more, since the denial may be another job's.
    has_own_error = any(each.cause.is_marked for each in logged_causes(evidence))
    proofs = license_figures.seats(evidence, feature) + stated(evidence.job)
    summary = say("summary.exit_license", feature=feature.name)
    confidence = POSSIBLE if has_own_error or denial.outlived_the_job else LIKELY
    return Finding(Cause.EXIT_LICENSE, confidence, summary, proofs, feature, kind="license-seats")


def standing_denial(evidence: Evidence, feature: Feature | None = None) -> Denial | None:
    """Pick the denial that is most likely to be in the job's way."""

    def weight(denial: Denial) -> tuple[bool, bool, bool]:
        is_fresh = _is_fresh(evidence, denial)
        return _is_retrying(evidence, denial), is_fresh, denial.reason.is_a_shortage

    standing = (each for each in evidence.denials if not each.granted)
    named = (each for each in standing if feature is None or each.feature == feature.name)
    return max(named, key=weight, default=None)


def _is_retrying(evidence: Evidence, denial: Denial) -> bool:
    is_one_burst = (denial.last - denial.first).total_seconds() <= FALLBACK_SECONDS
    return not is_one_burst and _is_fresh(evidence, denial)


def _is_fresh(evidence: Evidence, denial: Denial) -> bool:
    age = (evidence.job.ended_at or evidence.job.seen_at) - denial.last
    # Two denials are no rhythm yet.
    return age <= LEAST_PAUSE or (denial.times > 2 and age <= 2.5 * denial.pause)


def _has_written_since(evidence: Evidence, denial: Denial) -> bool:
    times = (each.log.modified for each in evidence.logs if each.log.certain)
    return any(each and each > denial.last + LEAST_PAUSE for each in times)


def _goes_with_the_complaint(evidence: Evidence, denial: Denial) -> bool:
    written = _complained_at(evidence)
    return _is_fresh(evidence, denial) or bool(
        written and abs(written - denial.last) <= LEAST_PAUSE
    )


def _complained_at(evidence: Evidence) -> datetime | None:
    complaint = license_figures.latest_complaint(evidence)
    return complaint[0].log.modified if complaint else None


def _feature_of(evidence: Evidence, denial: Denial) -> Feature:
    named = [each for each in server_features(evidence) if each.name == denial.feature]
    return min(named, key=lambda x: x.vendor != denial.vendor, default=Feature(denial.feature))


def explained(evidence: Evidence, finding: Finding) -> Finding | None:
    """Add the server's denial and the rule that binds. None: the wait is over."""
    if finding.cause not in (Cause.LICENSE_WAIT, Cause.EXIT_LICENSE):
        return finding
    denial = standing_denial(evidence, finding.feature)
    feature = finding.feature
    if feature is None and denial and _goes_with_the_complaint(evidence, denial):
        feature = _feature_of(evidence, denial)
    if feature is None:
        return finding
    # A server that has queued the request has not turned it down for good.
    if denial and not denial.reason.is_a_shortage and own_seats(evidence, feature.waiters):
        denial = None
    if denial is None and (granted := _granted(evidence, feature)):
        if evidence.neighbours == ():
            return None
        proofs = [*finding.proofs, Proof(_history_line(granted), granted.log, is_warning=True)]
        return replace(finding, confidence=POSSIBLE, sufficient=False, proofs=proofs)
    reason, binding = _binding(evidence, feature, denial)
    proofs = [Proof(_denial_line(denial), denial.log)] if denial else []
    proofs += [Proof(_rule_line(binding), binding.path)] if binding else []
    finding = replace(finding, feature=feature, proofs=[*proofs, *finding.proofs])
    if reason in _BARRED or reason is Reason.MAX or binding:
        return _by_a_rule(evidence, finding, feature, reason, binding)
    if reason is Reason.ABSENT and (feature.server is None or feature.problem):
        reason = Reason.NOT_SERVED
    if reason is Reason.NOT_SERVED and finding.cause == Cause.LICENSE_WAIT:
        return replace(finding, summary=summary_of(feature, hopeless=True), variant="hopeless")
    if reason is Reason.NOT_SERVED:
        summary = say("refused.not_served", feature=feature.name)
        fix = say("advice.license-wait.hopeless.fix")
        return _after_a_change(replace(finding, summary=summary, own_fix=fix), "license-missing")
    return finding


def _granted(evidence: Evidence, feature: Feature) -> Denial | None:
    """A job that has complained or queued since may want one more seat."""
    if evidence.job.phase is not Phase.RUNNING or own_seats(evidence, feature.waiters):
        return None
    written = _complained_at(evidence)
    for denial in (each for each in evidence.denials if each.feature == feature.name):
        if denial.granted and not (written and written > denial.granted + LEAST_PAUSE):
            is_sure = evidence.neighbours == () and not denial.is_a_fallback
            return (
                denial if is_sure or evidence.job.seen_at - denial.granted > LEAST_PAUSE else None
            )
    return None


def note_on_denials(evidence: Evidence) -> tuple[Text, bool] | None:
    """For a job with another cause: what its denials say, and whether they rule a license out."""
    if denial := standing_denial(evidence):
        return say("refused.disputed", feature=denial.feature, at=denial.last), False
    latest = evidence.denials[0]
    is_seen = evidence.licenses and evidence.licenses.is_whole
    if not is_seen or license_figures.may_be_queued(evidence):
        return None
    if not _granted(evidence, _feature_of(evidence, latest)):
        return say("refused.disputed", feature=latest.feature, at=latest.last), False
    complaint = license_figures.latest_complaint(evidence)
    named = license_figures.features_in_message(evidence, complaint[1]) if complaint else []
    if complaint and latest.feature not in [each.name for each in named]:
        return None
    return _history_line(latest), True


def _history_line(denial: Denial) -> Text:
    return say("refused.history", feature=denial.feature, at=denial.last, granted=denial.granted)


def _binding(
    evidence: Evidence, feature: Feature, denial: Denial | None
) -> tuple[Reason | None, Binding | None]:
    """The file may have been edited since the server read it, so a denial's reason goes first."""
    job, said = evidence.job, denial.reason if denial else None
    host = denial.host if denial else next(iter(job.hosts), "")
    vendor = denial.vendor if denial else feature.vendor
    files = governing(evidence.license_options, feature.name, vendor)
    pools = [each for each in server_features(evidence) if each.name == feature.name]
    # A file says nothing of the seats of another server.
    has_one_server = len(files) == 1 and len(pools) <= 1
    is_open = said in (None, Reason.OTHER) and has_one_server
    # Whoever has a seat or a place in the queue, or was told of a shortage, is not shut out.
    is_let_in = own_seats(evidence, feature.checkouts + feature.waiters)
    may_be_barred = is_open and not (is_let_in or license_figures.complains_of_a_shortage(evidence))
    # Today's seats say nothing of a job that has ended.
    may_lack_seats = (is_open or said is Reason.SEATS) and job.ended_at is None
    wanted = max((each.seats for each in own_seats(evidence, feature.waiters)), default=1)
    for options in files:
        asker = Asker(options, feature, job.user, host)
        if (may_be_barred or said is Reason.EXCLUDED) and (found := asker.excluded()):
            return Reason.EXCLUDED, found
        is_said = said is Reason.NOT_INCLUDED
        if (may_be_barred or is_said) and (found := asker.not_included(is_said)):
            return Reason.NOT_INCLUDED, found
        is_said = said is Reason.MAX
        if (may_lack_seats or is_said) and (found := asker.capped(wanted, is_said)):
            return Reason.MAX, found
        if may_lack_seats and (found := asker.kept_from(wanted, said is Reason.SEATS)):
            return Reason.SEATS, found
    return said, None


def _by_a_rule(
    evidence: Evidence,
    finding: Finding,
    feature: Feature,
    reason: Reason | None,
    found: Binding | None,
) -> Finding:
    variant = "barred" if reason in _BARRED else "capped" if reason is Reason.MAX else "reserved"
    has_ended = finding.cause == Cause.EXIT_LICENSE
    rule, sharers = (
        (found.rule, found.sharers) if found and not has_ended else (found and found.rule, ())
    )
    values = {
        "feature": feature.name,
        "free": None if has_ended else feature.free or None,
        "reserved": feature.reserved,
        "line": rule and rule.number,
        "limit": rule and rule.seats,
        "whom": rule and _whom(rule.type, rule.name),
        "used": sum(seats for _, seats in sharers) or None,
        "sharers": first_few([f"{user} x{seats}" for user, seats in sharers]) or None,
    }
    why = say(f"refused.{reason if variant == 'barred' else variant}", **values)
    summary = say("refused.ended" if has_ended else "refused.waits", feature=feature.name, why=why)
    fix = say(f"advice.license-wait.{variant}.fix")
    finding = replace(finding, summary=summary, own_fix=fix, variant=variant)
    if not has_ended:
        return replace(finding, sharers=[user for user, _ in sharers])
    if variant == "barred":
        return _after_a_change(finding, "license-forbidden")
    fix = say("refused.run_again", fix=fix)
    liability = Liability("license", "helps")
    return replace(finding, variant="unusable", own_fix=fix, own_liability=liability)


def _after_a_change(finding: Finding, kind: str) -> Finding:
    liability = Liability("license", "after-change")
    return replace(finding, variant="unusable", kind=kind, own_liability=liability)


def _whom(kind: str, name: str) -> Text:
    return say(f"refused.whom.{kind.lower()}", name=name)


def _denial_line(denial: Denial) -> Text:
    line = Verbatim(one_line(denial.line, 300))
    if denial.times == 1:
        return say("refused.once", at=denial.last, line=line)
    pause = duration(denial.pause.total_seconds())
    return say("refused.often", count=denial.times, since=denial.first, pause=pause, line=line)


def _rule_line(found: Binding) -> Text:
    return say("refused.rule", line=found.rule.number, text=found.rule.line)
