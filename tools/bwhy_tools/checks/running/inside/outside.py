"""Waits for something outside the job: a lock's holder, a server, or a file that is to come."""

import posixpath

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.running.inside import describe
from bwhy_tools.checks.running.inside.describe import proof, quote, standing, who, whose
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.polling import Poll
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.checks.running.inside.tree import waits_for
from bwhy_tools.checks.running.inside.waits import On, WaitEdge

# A server that cannot be seen may be at work on a long query.
LONG_SILENCE_SECONDS = 900.0
MIN_CONNECT_RETRIES = 2
LONG_NAP_SECONDS = 10.0


def _turn(picture: Picture, task: Task, work: list[Proof], holder: Task | None = None) -> Finding:
    holding = [proof(task, "behind", holder=whose(picture.scene, holder))] if holder else []
    wait = waits_for(picture.graph, task)
    return verdict("turn", LIKELY, [*holding, *work[:3]], who=who(task), wait=wait)


def lock(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    path = picture.scene.short_path(wait.thing) or None
    if not wait.targets:
        if picture.spoke_lately:
            return None
        return verdict("lock-held-elsewhere", POSSIBLE, standing(task), who=who(task), path=path)
    holder = wait.targets[0]
    ring = picture.graph.ring(task)
    if ring and all(picture.waits[each].is_certain for each in ring):
        has_threads = any(each.process.thread_count > 1 for each in ring)
        proofs = [picture.waiting(each) for each in ring[::-1]]
        confidence = POSSIBLE if has_threads else CONFIRMED
        return verdict("lock-cycle", confidence, proofs, who=who(task), path=path)
    if work := picture.work_of(wait.targets):
        return _turn(picture, task, work, holder)
    behind = picture.graph.reach(wait.targets)
    is_napping = any(map(picture.naps, behind))
    # A holder in the job is judged by what it waits for in turn.
    if holder.in_job and (is_napping or not ring):
        return None
    if not wait.is_certain and picture.worked_lately:
        return None
    is_hidden = any(each.process.io is None or picture.waits[each].on in _REMOTE for each in behind)
    proofs = [describe.command(holder), proof(holder, "idle", age=duration(holder.process.age))]
    proofs += [*map(picture.waiting, behind[1:][-1:]), *standing(task)]
    values = {"who": who(task), "path": path, "holder": whose(picture.scene, holder)}
    confidence = POSSIBLE if is_napping or is_hidden else LIKELY
    return verdict("lock-held", confidence, proofs, **values)


_REMOTE = (On.ELSEWHERE, On.PEER)


def connection(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    assert wait.socket is not None
    retries = wait.socket.retries
    if retries < MIN_CONNECT_RETRIES and wait.socket.is_new and picture.worked_lately:
        return None
    kind = "license-socket" if picture.scene.is_license_socket(wait.socket) else "connect"
    proofs = [proof(task, "syn_sent", peer=wait.thing, retries=retries), *standing(task, wait.tid)]
    is_lasting = retries >= MIN_CONNECT_RETRIES or not wait.socket.is_new
    confidence = LIKELY if is_lasting and not picture.worked_lately else POSSIBLE
    return verdict(kind, confidence, proofs, who=who(task), peer=wait.thing)


def peer(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    assert wait.socket is not None
    silence = picture.quiet_seconds if wait.seconds is None else wait.seconds
    proofs = [picture.waiting(task), *standing(task, wait.tid)]
    if picture.scene.is_license_socket(wait.socket):
        # A program that has its license keeps this socket too, and a thread that listens on it.
        if not wait.is_certain or picture.worked_lately:
            return None
        return verdict("license-socket", POSSIBLE, proofs, who=who(task), peer=wait.thing)
    server = next(iter(wait.targets), None)
    if silence >= task.inspection.seconds and (work := picture.work_of(wait.targets)):
        return _turn(picture, task, work, server)
    if silence < picture.view.patience or picture.worked_lately:
        return None
    proofs += [proof(task, "behind", holder=whose(picture.scene, server))] if server else []
    proofs += map(picture.waiting, wait.targets[:1])
    is_seen_idle = server is not None and not picture.naps(server)
    is_likely = wait.is_certain and (is_seen_idle or silence >= LONG_SILENCE_SECONDS)
    values = {"who": who(task), "peer": wait.thing or None, "time": duration(silence)}
    return verdict("peer-silent", LIKELY if is_likely else POSSIBLE, proofs, **values)


def may_be_served(picture: Picture) -> bool:
    """True if a part of the job is between two bursts, and may yet do what another waits for."""
    return any(
        picture.naps(task) and (picture.waits[task].seconds or 0) >= LONG_NAP_SECONDS
        for task in picture.scene.job
    ) or any(picture.waits[task].on is On.ELSEWHERE for task in picture.scene.job)


def poll(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    assert wait.poll is not None
    polled = wait.poll
    if polled.what != "service" and (work := _producers_work(picture, task, polled)):
        return _turn(picture, task, work)
    is_young = min(task.process.age, picture.scene.age) < picture.view.patience
    if polled.what == "command" or is_young or picture.worked_lately or may_be_served(picture):
        return None
    path = picture.scene.short_path(polled.target)
    source = [proof(task, "loop", source=quote(polled.source))] if polled.source else []
    proofs = [picture.waiting(task), *(source if task.is_shell else standing(task))]
    if polled.what == "service":
        proofs += picture.last_words()
        return verdict("service-poll", LIKELY, proofs, who=who(task), peer=quote(polled.target))
    if polled.what == "lock-file":
        return _lock_file(picture, task, polled.target, proofs)
    failures = _failures_near(picture, polled.target)
    proofs += [*failures, proof(task, "no_producer"), *picture.last_words()]
    kind = "missing-file" if polled.what == "file" else "unchanged-file"
    # What makes the file may run on a host that was not looked at.
    return verdict(kind, LIKELY if failures else POSSIBLE, proofs, who=who(task), path=path)


def _producers_work(picture: Picture, task: Task, polled: Poll) -> list[Proof]:
    if any(not sign.is_past and task in sign.tasks for sign in picture.signs):
        return []
    folder = posixpath.dirname(polled.target) + "/" if polled.what != "command" else "/"
    files = sorted(picture.changed_files, key=lambda each: not each[0].path.startswith(folder))
    work = [sign.proof for _, sign in files if task not in sign.tasks]
    others = [each for each in picture.scene.tasks if not picture.graph.is_polling(each)]
    leaves = [each for each in others if each not in task.lineage()]
    return work[:2] + picture.work_of(each for each in leaves if not each.in_job or each.is_busy)


def _lock_file(picture: Picture, task: Task, path: str, proofs: list[Proof]) -> Finding:
    name, file = picture.scene.short_path(path), picture.scene.file(task.host, path)
    for holder in (each for each, _ in picture.scene.openers(task.host, path) if each is not task):
        values = {"who": who(task), "path": name, "holder": whose(picture.scene, holder)}
        proofs = [*proofs, describe.command(holder)]
        return verdict("lock-held", POSSIBLE, proofs, **values)
    age = duration(file.age if file else None)
    proofs = [*proofs, proof(task, "lock_file", path=quote(name), age=age, host=task.host)]
    is_older_than_job = file is not None and file.age > picture.scene.age
    confidence = LIKELY if is_older_than_job else POSSIBLE
    return verdict("stale-lock", confidence, proofs, who=who(task), path=name)


def _failures_near(picture: Picture, path: str) -> list[Proof]:
    folder = posixpath.dirname(path) + "/"
    found = []
    for log in picture.logs:
        is_recent = log.age is not None and log.age <= picture.scene.age
        if is_recent and log.path.startswith(folder) and (line := log.last_error):
            name = quote(picture.scene.short_path(log.path))
            text = say("inside.proof.failed_log", log=name, line=quote(line))
            found.append(Proof(text, log.host))
    return found[:1]
