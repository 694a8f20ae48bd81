"""What to say of a job in which no fault was found."""

from bwhy_tools.base.wording import say
from bwhy_tools.checks.finding import LIKELY, POSSIBLE, Finding, Proof
from bwhy_tools.checks.running.inside import describe, frames
from bwhy_tools.checks.running.inside.describe import proof, standing, who
from bwhy_tools.checks.running.inside.kinds import verdict
from bwhy_tools.checks.running.inside.output import is_flooding
from bwhy_tools.checks.running.inside.picture import Picture
from bwhy_tools.checks.running.inside.result import JobProgress
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.checks.running.inside.thread_waits import call_of, leading_thread
from bwhy_tools.checks.running.inside.tree import waits_for
from bwhy_tools.checks.running.inside.waits import On

STIRRING_SECONDS = 0.02
# A shorter sleep that goes on in silence is a loop that waits for something.
DELIBERATE_SLEEP_SECONDS = 5.0


def describe_health(picture: Picture, progress: JobProgress | None) -> Finding:
    busy = picture.computing or [task for task in picture.scene.job if task.is_busy]
    signs = [sign.proof for sign in picture.telling_signs[:3]]
    if signs:
        proofs = [Proof(progress.text, signs[0].source)] if progress else []
        proofs += [*signs, *_notes(picture), *map(describe.cpu_use, busy[:1])]
        return verdict("moving", LIKELY if picture.works_now else POSSIBLE, proofs)
    if busy:
        task = busy[0]
        proofs = [describe.cpu_use(task), *standing(task), *_variety(task), *_notes(picture)]
        return verdict("computing", POSSIBLE, [*proofs, *picture.last_words()], who=who(task))
    ends = [task for task in picture.graph.path if not picture.waits[task].targets]
    ends = [task for task in ends if task.in_job] or picture.graph.path[-1:]
    servers = [task for task in picture.graph.path if _address(picture, task)]
    if servers and any(picture.waits[task].on is On.CLIENTS for task in ends):
        task = servers[0]
        proofs = [describe.command(task), *picture.last_words()]
        return verdict("serving", LIKELY, proofs, who=who(task), address=_address(picture, task))
    going_on = [each for each in picture.graph.path if _will_go_on(picture, each)]
    is_young = picture.spoke_lately
    kind = "waiting" if going_on or is_young else "idle"
    task = (going_on or ends)[0]
    proofs = [*standing(task), *map(picture.waiting, [t for t in ends if t is not task][:2])]
    proofs += picture.last_words()
    return verdict(kind, POSSIBLE, proofs, who=who(task), wait=waits_for(picture.graph, task))


def _address(picture: Picture, task: Task) -> str:
    """Return where a server listens. It may have workers, which it is then said to wait for."""
    if not task.in_job or task.is_shell or picture.waits[task].on not in (On.CLIENTS, On.CHILDREN):
        return ""
    listening = [each for each in picture.scene.sockets(task) if each.state == "listening"]
    return next((each.local for each in sorted(listening, key=lambda s: s.kind != "tcp")), "")


def _will_go_on(picture: Picture, task: Task) -> bool:
    """True if there is a reason to think that this wait ends by itself."""
    wait, lead = picture.waits[task], leading_thread(task)
    if not task.in_job:
        return False
    if wait.on in (On.ELSEWHERE, On.POLL):
        return True
    if wait.on is On.PEER:
        return wait.seconds is not None and wait.seconds < picture.view.patience
    if wait.on is On.SLEEP and task.name == "sleep":
        return True
    call = call_of(task, lead) if lead else None
    if call and call.name == "sleep" and (call.seconds or 0) >= DELIBERATE_SLEEP_SECONDS:
        return True
    return not wait.targets and task.process.cpu >= STIRRING_SECONDS


def _variety(task: Task) -> list[Proof]:
    stacks = frames.main_stacks(task, "python") or frames.main_stacks(task, "native")
    states = {state for stack in stacks for state in stack.states} - {0}
    if len(states) < 2:
        return []
    return [proof(task, "varies", samples=frames.sample_count(stacks), states=len(states))]


def _notes(picture: Picture) -> list[Proof]:
    notes = [proof(task, "buffered") for task in picture.computing if _buffers(picture, task)][:1]
    for log in filter(is_flooding, picture.own_logs):
        rate = describe.amount(log.grown / log.seconds * 3600)
        name = describe.quote(picture.scene.short_path(log.path))
        notes.append(Proof(say("inside.proof.large_log", log=name, rate=rate), log.host))
    return notes


def _buffers(picture: Picture, task: Task) -> bool:
    process, output = task.process, task.files.get(1)
    if not task.name.startswith("python") or output is None or output.target.startswith("/dev/"):
        return False
    is_unbuffered = process.variables.get("PYTHONUNBUFFERED") or "-u" in process.command.split()
    return not is_unbuffered and picture.quiet_seconds >= min(
        picture.view.patience, picture.scene.age / 2
    )
