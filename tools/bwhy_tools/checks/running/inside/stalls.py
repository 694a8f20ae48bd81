"""Waits that will not end by themselves: one rule for each thing that can be waited for."""

from collections.abc import Callable, Iterator

from bwhy_tools.base.wording import duration, say
from bwhy_tools.checks.finding import CONFIRMED, LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.running.inside import describe, outside, thread_waits
from bwhy_tools.checks.running.inside.describe import proof, quote, standing, who
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.checks.running.inside.waits import On, WaitEdge

A_DAY = 86_400.0


def find_stalls(picture: Picture) -> Iterator[Finding]:
    """Judge each wait on the job's path, and a thing that many wait for only once."""
    judged = set()
    for task in picture.graph.waiting_on(*_RULES):
        wait = picture.waits[task]
        if (wait.on, wait.thing) not in judged and (found := _RULES[wait.on](picture, task, wait)):
            judged.add((wait.on, wait.thing))
            yield found


def _stopped(picture: Picture, task: Task, wait: WaitEdge) -> Finding:
    values = {"who": who(task), "pid": task.process.pid, "host": task.host}
    return verdict("signal", CONFIRMED, [describe.command(task)], **values)


def _storage(picture: Picture, task: Task, wait: WaitEdge) -> Finding:
    assert wait.thread is not None
    hung = [gap.source for gap in task.inspection.gaps if gap.reason == "hung"]
    mounts = [mount for mount in hung if not mount.startswith("/proc/")]
    state, channel = wait.thread.state, wait.thread.channel or None
    proofs = [proof(task, "in_kernel", state=state, channel=channel), *standing(task, wait.tid)]
    proofs += [proof(task, "mount_hung", mount=mount) for mount in mounts[:1]]
    # To flush a large file takes many seconds on a sound disk, and so does a recall from tape.
    is_flushing = thread_waits.call_of(task, wait.thread).name == "sync"
    is_brief = is_flushing or picture.worked_lately
    confidence = POSSIBLE if is_brief else CONFIRMED if mounts else LIKELY
    path = picture.scene.short_path(wait.thing) or "".join(mounts[:1]) or None
    return verdict("storage", confidence, proofs, who=who(task), path=path, host=task.host)


def _thread_cycle(picture: Picture, task: Task, wait: WaitEdge) -> Finding:
    ring = thread_waits.thread_cycle(task)
    stacks = {stack.tid: stack for stack in reversed(task.process.stacks) if stack.tid in ring}
    names = [stacks[tid].thread or str(tid) if tid in stacks else str(tid) for tid in ring]
    proofs = describe.thread_places(task, [stacks[tid] for tid in ring if tid in stacks])
    # A JVM's dump is one moment, and a lock that it shows may have a timeout.
    is_java = any(stack.language == "java" for stack in stacks.values())
    is_timed = is_java and any(
        frame.function.endswith(".tryLock") for stack in stacks.values() for frame in stack.frames
    )
    confidence = POSSIBLE if is_timed else CONFIRMED
    proofs = proofs or [describe.command(task)]
    return verdict("thread-cycle", confidence, proofs, who=who(task), threads=names[:6])


def _fifo(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    if outside.may_be_served(picture):
        return None
    path = picture.scene.short_path(wait.thing) or None
    return verdict("fifo", LIKELY, standing(task, wait.tid), who=who(task), path=path)


def _prompt_proofs(picture: Picture, task: Task) -> list[Proof]:
    logs = [log for log in picture.own_logs if log.prompt]
    for log in sorted(logs, key=lambda log: task not in log.writers)[:1]:
        name, lines = quote(picture.scene.short_path(log.path)), quote(" ⏎ ".join(log.lines[-4:]))
        ends = quote(" ⏎ ".join(log.lines[-2:]))
        text = say("inside.proof.prompt", log=name, lines=lines if ends in lines else ends)
        before = [line for line in log.lines[-5:-2] if quote(line) not in lines]
        earlier = [say("inside.proof.before_prompt", line=quote(line)) for line in before[-2:]]
        return [Proof(each, log.host) for each in (text, *earlier)]
    return []


def _terminal(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    if picture.worked_lately:
        return None
    proofs = [picture.waiting(task), *_prompt_proofs(picture, task), *standing(task, wait.tid)]
    has_person = picture.view.interactive or not picture.view.job_id
    return verdict("interactive" if has_person else "stdin", LIKELY, proofs, who=who(task))


def _pipe_read(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    ring = picture.graph.ring(task)
    writers = [picture.waiting(writer) for writer in wait.targets[:1]]
    if any(picture.waits[each].on is On.PIPE_WRITE for each in ring):
        return None
    is_proven = bool(ring) and all(picture.waits[each].is_certain for each in ring)
    has_no_writer = not any(writer.in_job for writer in wait.targets)
    if wait.is_stdin and (ring or has_no_writer) and not picture.work_of(wait.targets):
        prompt = _prompt_proofs(picture, task)
        proofs = [*prompt, *standing(task, wait.tid), picture.waiting(task), *writers]
        if picture.view.interactive and has_no_writer:
            return verdict("interactive", LIKELY, proofs, who=who(task))
        if prompt and is_proven:
            return verdict("prompt", CONFIRMED, proofs, who=who(task))
        # A tool that a script drives through a pipe shows its prompt between two commands.
        is_driven = picture.worked_lately or any(map(picture.naps, picture.scene.job))
        if is_proven or (prompt and not is_driven):
            return verdict("stdin", LIKELY, proofs, who=who(task))
        if has_no_writer and not is_driven and not picture.spoke_lately:
            return verdict("stdin", POSSIBLE, proofs, who=who(task))
    elif is_proven and not picture.worked_lately and all(t.process.thread_count == 1 for t in ring):
        proofs = [*map(picture.waiting, ring[:3]), *standing(task, wait.tid)]
        return verdict("all-asleep", LIKELY, proofs, who=who(ring[-1]))
    return None


def _pipe_write(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    if wait.thread and not thread_waits.is_still(wait.thread):
        return None
    proofs = [describe.command(task), *map(picture.waiting, wait.targets[:1])]
    if ring := picture.graph.ring(task):
        reader = wait.targets[0]
        is_proven = all(picture.waits[t].is_certain and t.process.thread_count == 1 for t in ring)
        # A reader that is merely slow has read something, or will after its sleep.
        if not is_proven and (picture.worked_lately or picture.spoke_lately):
            return None
        confidence = CONFIRMED if is_proven else POSSIBLE
        proofs += standing(reader)
        return verdict("pipe-full", confidence, proofs, who=who(task), reader=who(reader))
    if any(reader.in_job for reader in wait.targets) or picture.work_of(wait.targets):
        return None
    if picture.worked_lately:
        return None
    return verdict("pipe-unread", POSSIBLE, proofs, who=who(task), path=wait.thing)


def _no_step(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    holders = [
        each for each in picture.graph.reach(wait.targets) if not picture.waits[each].targets
    ]
    # Steps that queue behind one another are a common way to run many small tasks.
    if not holders or picture.work_of(wait.targets) or task.process.age < picture.view.patience:
        return None
    if any(each.name == "sleep" and picture.naps(each) for each in holders):
        return None
    proofs = [describe.command(task), describe.command(holders[0]), picture.waiting(holders[0])]
    values = {"who": who(task), "holder": who(holders[0]), "time": duration(task.process.age)}
    confidence = POSSIBLE if picture.worked_lately else LIKELY
    return verdict("no-step", confidence, proofs, **values)


def _sleep(picture: Picture, task: Task, wait: WaitEdge) -> Finding | None:
    """A sleep is a fault only if it outlasts the job, and nothing else is waited for."""
    ends = [each for each in picture.graph.path if not picture.waits[each].targets]
    limit = picture.view.run_limit_seconds or A_DAY
    if ends != [task] or (wait.seconds or 0) <= limit or picture.worked_lately:
        return None
    proofs = [picture.waiting(task), *standing(task), *picture.last_words()]
    return verdict("endless-sleep", POSSIBLE, proofs, who=who(task))


_RULES: dict[On, Callable[[Picture, Task, WaitEdge], Finding | None]] = {
    On.SIGNAL: _stopped,
    On.STORAGE: _storage,
    On.THREADS: _thread_cycle,
    On.FIFO: _fifo,
    On.TERMINAL: _terminal,
    On.PIPE_READ: _pipe_read,
    On.PIPE_WRITE: _pipe_write,
    On.STEP: _no_step,
    On.SLEEP: _sleep,
    On.LOCK: outside.lock,
    On.CONNECT: outside.connection,
    On.PEER: outside.peer,
    On.POLL: outside.poll,
}
