"""Processes, places and waits as parts of a sentence, and the wait graph as a small tree."""

import re
from dataclasses import dataclass, field

from bwhy_tools.base.wording import Text, duration, one_line, say, size
from bwhy_tools.checks.inside import stacks
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.look import Look, Task
from bwhy_tools.checks.inside.process_waits import SCHEDULERS_OWN
from bwhy_tools.checks.inside.waits import On, Wait
from bwhy_tools.node.inspected_process import Stack

MAX_QUOTE_CHARS = 130
MAX_BRANCHES = 4
MAX_DEPTH = 12
MAX_NODES = 30
A_YEAR = 365 * 86_400
# LSF wraps a command in a script that it names for the time and the job.
_WRAPPER = re.compile(r"slurm_script|slurmstepd|sbatchd|\d{9,}\.\d.*")


@dataclass(frozen=True)
class WaitNode:
    who: Text
    waits_for: Text
    host: str | None
    pid: int | None = None
    job: str | None = None
    children: list["WaitNode"] = field(default_factory=list)
    on: On | None = None
    # A process of the scheduler's, which only passes the wait on.
    is_go_between: bool = False


def is_schedulers_own(task: Task) -> bool:
    return task.name in SCHEDULERS_OWN or bool(_WRAPPER.fullmatch(task.name))


def quote(text: str) -> str:
    return one_line(text, MAX_QUOTE_CHARS)


def amount(count: float) -> str | None:
    return f"{count:.0f} B" if count < 1024 else size(count / 2**20)


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def who(task: Task | None) -> Text:
    if task is None:
        return say("inside.who.job")
    key = "inside.who.process" if task.rank is None or not task.in_job else "inside.who.rank"
    return say(key, name=task.name, pid=task.process.pid, host=task.host, rank=task.rank)


def whose(look: Look, task: Task, asker: str | None) -> Text:
    """Like `who`, and for an outsider also its owner and its job."""
    if task.in_job:
        return who(task)
    job, user = look.other_job(task), task.process.user
    if job is None:
        return say("inside.who.outsider", who=who(task), user=user or None)
    key = "inside.who.your_job" if user == asker else "inside.who.other_job"
    return say(key, who=who(task), job=job, user=user or None)


def command_of(task: Task) -> str:
    program, _, arguments = (task.process.command or task.name).partition(" ")
    return quote(f"{program.rpartition('/')[2]} {arguments}")


def place(stack: Stack) -> Text | None:
    frame, calls = stacks.users_frame(stack), one_line(" → ".join(stacks.library_calls(stack)), 200)
    if frame is None:
        return say("inside.place.call", call=calls) if calls else None
    file, function = frame.file.rpartition("/")[2], quote(frame.function) or None
    text = say("inside.place.line", file=file, line=frame.line, function=function)
    if frame.text:
        text = say("inside.place.quoted", place=text, text=quote(frame.text))
    return say("inside.place.calling", place=text, call=calls) if calls else text


def waits_for(look: Look, task: Task | None, wait: Wait) -> Text:
    is_timed = wait.on in (On.SLEEP, On.FOR_EVER, On.PEER) and 1 <= (wait.seconds or 0) < A_YEAR
    on = On.SLEEP if is_timed and wait.on is On.FOR_EVER else wait.on
    return say(
        f"inside.wait.{on}{'_timed' if is_timed else ''}",
        thing=quote(look.short_path(wait.thing)) or None,
        time=duration(wait.seconds) if is_timed else None,
        cores=task.cores if task else None,
    )


def tree(graph: WaitGraph, named: dict[Task, Wait], asker: str | None) -> list[WaitNode]:
    """`named` has the waits that are known more exactly, now that they have been judged."""
    look, drawn = graph.look, set[Task]()

    def node(task: Task, depth: int) -> WaitNode:
        name, pid = whose(look, task, asker), task.process.pid
        job = (look.job.id if look.job.queue else None) if task.in_job else look.other_job(task)
        wait = named.get(task, graph.waits[task])
        passes_it_on = wait.on in (On.CHILDREN, On.LAUNCHED) and bool(graph.waits[task].targets)
        is_go_between = passes_it_on and is_schedulers_own(task)
        if task in drawn:
            above = say("inside.wait.above")
            return WaitNode(name, above, task.host, pid, job, is_go_between=is_go_between)
        drawn.add(task)
        # Of many alike, the odd one out is the one to show.
        targets = list(graph.waits[task].targets)
        things = [graph.waits[target].on for target in targets]
        targets.sort(key=lambda target: things.count(graph.waits[target].on))
        has_room = depth < MAX_DEPTH and len(drawn) < MAX_NODES
        shown = targets[: MAX_BRANCHES * has_room]
        children = [node(target, depth + 1) for target in shown]
        if rest := len(targets) - len(shown):
            children.append(
                WaitNode(say("unit.more", count=rest), say("waits.left_out"), task.host)
            )
        what = waits_for(look, task, wait)
        return WaitNode(name, what, task.host, pid, job, children, wait.on, is_go_between)

    path = set(graph.path)
    tops = [top for top in look.tops if top not in path or top is look.tops[0]]
    return [node(top, 1) for top in tops[:MAX_BRANCHES] if top not in drawn]
