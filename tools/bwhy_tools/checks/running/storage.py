"""Is the job held up by a full disk, or by storage that does not answer?"""

from bwhy_tools.base.wording import say
from bwhy_tools.checks import cite
from bwhy_tools.checks.activity import Pace
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.finding import Confidence, Finding, Proof, Shared
from bwhy_tools.logs.signs import Sign
from bwhy_tools.node.waits import Wait


def check_disk_full(evidence: Evidence) -> Finding | None:
    full_disk = evidence.disk if evidence.disk and evidence.disk.full else None
    complaint = evidence.sign(Sign.NO_SPACE)
    proofs = [cite.disk_space(full_disk)] if full_disk else []
    if complaint:
        reading, sighting = complaint
        proofs.insert(0, cite.log_line(reading, sighting.line, sighting.repeats))
        if full_disk:
            confidence = Confidence.CONFIRMED
        elif evidence.busy and not (reading.growth and reading.growth.changed):
            return None
        else:
            # A quota, or another file system than the working directory's.
            confidence = Confidence.LIKELY
    elif full_disk and not evidence.busy and not evidence.advancing_log:
        # A full disk also swallows the message about it, so a silent log is no objection.
        locked = evidence.waiting_on(Wait.FILE_LOCK, Wait.THREAD_LOCK, Wait.TERMINAL)
        confidence = Confidence.LIKELY if evidence.idle and not locked else Confidence.POSSIBLE
        proofs += cite.last_output(evidence)
    else:
        return None
    if full_disk:
        summary = say("summary.disk_full", mount=full_disk.mount)
    else:
        summary = say("summary.disk_full_unnamed")
    shared = _shared(evidence, "sweep.disk_full", proofs[:1])
    return Finding("disk-full", confidence, summary, proofs + cite.cpu(evidence), shared=shared)


def _shared(evidence: Evidence, key: str, proofs: list[Proof]) -> Shared | None:
    folder = evidence.idle_folder
    if folder is None:
        return None
    return Shared(folder.path, say(key, folder=folder.path), [*proofs, folder.share])


def check_io_hang(evidence: Evidence) -> Finding | None:
    if evidence.busy or evidence.advancing_log:
        return None
    if (folder := evidence.idle_folder) and (folder.hung or folder.stands_out):
        shared = _shared(evidence, "sweep.io_hang", [folder.hung] if folder.hung else [])
        summary = say("summary.io_hang")
        return Finding("io-hang", Confidence.POSSIBLE, summary, [folder.share], shared=shared)
    blocked = evidence.waiting_on(Wait.STORAGE)
    complaint = evidence.sign(Sign.STORAGE)
    proofs = cite.processes(evidence, blocked)
    if complaint:
        reading, sighting = complaint
        proofs.append(cite.log_line(reading, sighting.line, sighting.repeats))
    if blocked or evidence.idle:
        proofs += [
            Proof(say("fact.path_hung", path=path), path) for path in evidence.hung_paths[:1]
        ]
    if not proofs:
        return None
    # Any process is in state D now and then. Twice, with no CPU between, is a hang.
    stays_blocked = blocked and len(evidence.samples) > 1 and evidence.activity.pace is Pace.IDLE
    is_likely = stays_blocked or (
        evidence.idle and (complaint or (blocked and evidence.hung_paths))
    )
    confidence = Confidence.LIKELY if is_likely else Confidence.POSSIBLE
    proofs += cite.cpu(evidence) + ([] if complaint else cite.last_output(evidence))
    return Finding("io-hang", confidence, say("summary.io_hang"), proofs)
