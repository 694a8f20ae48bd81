"""What was looked at and found not to be the cause."""

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks import cite, license_figures
from bwhy_tools.checks.causes import CAUSES
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Finding, Proof
from bwhy_tools.checks.license_expiry import outlasted
from bwhy_tools.checks.running.host import is_overloaded, is_short_of_memory
from bwhy_tools.facts.causes import Cause
from bwhy_tools.facts.job import NEAR_ITS_LIMIT, Phase
from bwhy_tools.licenses.general_wording import Meaning


def license_note(evidence: Evidence, finding: Finding) -> tuple[Text, bool] | None:
    """Say what the license check found, and whether that rules a license out."""
    if evidence.job.phase is not Phase.RUNNING or CAUSES[finding.cause].is_about_a_license:
        return None
    if evidence.busy:
        return say("ruled_out.license_computing"), True
    if evidence.denials:
        # Imported only at a site that names its license logs, to keep the start quick.
        from bwhy_tools.checks.license_refusal import note_on_denials

        if note := note_on_denials(evidence):
            text, is_history = note
            return about(Cause.LICENSE_WAIT, text) if is_history else text, is_history
    has_no_socket = evidence.inside and evidence.inside.has_license_socket is False
    if has_no_socket and not license_figures.latest_complaint(evidence):
        return say("ruled_out.license_no_socket"), True
    if queued := license_figures.queued_features(evidence):
        return say("ruled_out.license_queue_disputed", feature=queued[0].name), False
    if complaint := license_figures.latest_complaint(evidence):
        return say("ruled_out.license_log_disputed", line=complaint[1].line), False
    has_logs = any(reading.lines for reading in evidence.logs)
    licenses = evidence.licenses
    if licenses is None or not licenses.answered:
        return say("ruled_out.license_logs_only" if has_logs else "ruled_out.license_unseen"), False
    if not licenses.is_whole:
        return say("ruled_out.license_in_part"), False
    for reading in evidence.logs:
        if reading.trail and reading.trail.meaning is Meaning.ACQUIRED:
            return say("ruled_out.license_acquired", line=reading.trail.line), True
    if not has_logs or evidence.output_is_missing:
        return say("ruled_out.license_server_only"), False
    return say("ruled_out.license"), True


def is_without_licenses(evidence: Evidence, finding: Finding) -> bool:
    """True at a site that knows no license server, for a job that shows no sign of one."""
    if evidence.licenses is None or evidence.licenses.servers:
        return False
    is_about_one = CAUSES[finding.cause].is_about_a_license
    return not is_about_one and not license_figures.latest_complaint(evidence)


def ruled_out(evidence: Evidence, found: list[Finding]) -> list[Text]:
    if evidence.job.phase is not Phase.RUNNING:
        return []
    suspected = {finding.cause for finding in found}
    cleared: dict[str, Text] = {}
    hosts = evidence.hosts
    if hosts and all(host.load_per_core is not None and not is_overloaded(host) for host in hosts):
        cleared[Cause.HOST_OVERLOAD] = cite.host_load(hosts[0], evidence.hosts_source).text
    if hosts and all(host.free_mem_mb and not is_short_of_memory(host) for host in hosts):
        cleared[Cause.MEMORY_PRESSURE] = cite.host_memory(hosts[0], evidence.hosts_source).text
    if evidence.disk and not evidence.disk.full:
        cleared[Cause.DISK_FULL] = cite.disk_space(evidence.disk).text
    uses = evidence.analysis.graph.look.cpu.values()
    if uses and not any(each.waits_for_disk for each in uses):
        cleared[Cause.IO_HANG] = say("ruled_out.no_blocked_process")
    return [about(cause, why) for cause, why in cleared.items() if cause not in suspected]


def about(cause: str, why: Text) -> Text:
    return say("ruled_out.line", cause=say(f"cause.{cause}"), why=why)


def warnings(evidence: Evidence, finding: Finding) -> list[Proof]:
    """Note what is not the cause, but will end the job."""
    job = evidence.job
    if job.phase is not Phase.RUNNING:
        return []
    proofs = []
    if job.run_limit_seconds and (job.run_seconds or 0) > NEAR_ITS_LIMIT * job.run_limit_seconds:
        left = duration(job.run_limit_seconds - (job.run_seconds or 0))
        text = say("fact.run_limit_near", limit=duration(job.run_limit_seconds), left=left)
        proofs.append(Proof(text, job.source))
    if evidence.disk and evidence.disk.full and finding.cause != Cause.DISK_FULL:
        proofs.append(cite.disk_space(evidence.disk))
    return [each._replace(is_warning=True) for each in (*proofs, *outlasted(evidence, finding))]
