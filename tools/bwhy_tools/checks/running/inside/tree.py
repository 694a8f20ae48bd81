"""The wait graph as a small tree."""

from bwhy_tools.base.wording import Text, duration, say
from bwhy_tools.checks.running.inside import describe
from bwhy_tools.checks.running.inside.graph import Graph
from bwhy_tools.checks.running.inside.result import WaitNode
from bwhy_tools.checks.running.inside.scene import Task
from bwhy_tools.checks.running.inside.waits import On

MAX_BRANCHES = 4
MAX_DEPTH = 12
MAX_NODES = 30


def waits_for(graph: Graph, task: Task) -> Text:
    wait = graph.waits[task]
    key = wait.on.value
    if wait.socket and graph.scene.is_license_socket(wait.socket):
        key = "license"
    elif wait.poll:
        key = f"poll_{wait.poll.what}"
    elif wait.on in (On.SLEEP, On.PEER) and wait.seconds is not None and wait.seconds >= 1:
        key += "_timed" if wait.seconds < float("inf") else "_endless"
    thing = describe.quote(graph.scene.short_path(wait.thing)) or None
    time = duration(wait.seconds) if key.endswith("_timed") else None
    return say(f"inside.wait.{key}", thing=thing, time=time, cores=task.cores)


def draw(graph: Graph) -> list[WaitNode]:
    drawn: set[Task] = set()

    def node(task: Task, depth: int) -> WaitNode:
        who, pid = describe.whose(graph.scene, task), task.process.pid
        job = (graph.scene.view.job_id or None) if task.in_job else graph.scene.other_job(task)
        if task in drawn:
            return WaitNode(who, say("inside.wait.above"), task.host, pid, job)
        drawn.add(task)
        # Of many alike, the odd one out is the one to show.
        targets = list(graph.waits[task].targets)
        kinds = [graph.waits[target].on for target in targets]
        targets.sort(key=lambda target: kinds.count(graph.waits[target].on))
        has_room = depth < MAX_DEPTH and len(drawn) < MAX_NODES
        shown = targets[: MAX_BRANCHES * has_room]
        children = [node(target, depth + 1) for target in shown]
        if rest := len(targets) - len(shown):
            more = say("unit.more", count=rest)
            children.append(WaitNode(more, say("waits.left_out"), task.host))
        return WaitNode(who, waits_for(graph, task), task.host, pid, job, children)

    path = set(graph.path)
    tops = [top for top in graph.scene.tops if top not in path or top is graph.scene.tops[0]]
    return [node(top, 1) for top in tops[:MAX_BRANCHES] if top not in drawn]
