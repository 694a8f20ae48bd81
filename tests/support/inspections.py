"""Inspections built by hand, and their analysis."""

import json
from datetime import UTC, datetime

from bwhy_tools.base.wording import Wording
from bwhy_tools.checks.evidence import Evidence
from bwhy_tools.checks.inside.counters import load_catalogue
from bwhy_tools.checks.inside.graph import WaitGraph
from bwhy_tools.checks.inside.look import Look
from bwhy_tools.facts.job import Job, Phase
from bwhy_tools.licenses.messages import Messages
from bwhy_tools.node.inspection import Inspection
from bwhy_tools.node.inspector import MARKER

CATALOGUE = load_catalogue()
MESSAGES = Messages()
NOW = datetime(2027, 3, 10, 12, tzinfo=UTC)
LOG = "/proj/run.out"
AGE = 600.0
OUTPUT = {"fd": 1, "target": LOG, "inode": 9, "writes": True}


def process(pid, name="solver", call=None, *, state="S", channel="", **fields):
    """A process of the job that sleeps in `call`, or with no call one that computes."""
    cpu = fields.pop("cpu", 0.0 if call else 3.0)
    state = state if call else "R"
    thread = {"tid": pid, "state": state, "first_state": state, "cpu": cpu, "wakeups": 0}
    return {
        "pid": pid,
        "name": name,
        "command": name,
        "state": state,
        "in_job": True,
        "user": "ann",
        "folder": "/proj",
        "age": AGE - pid / 100,
        "cpu": cpu,
        "active_threads": int(cpu > 0),
        "io": {},
        "io_total": {},
        "threads": [thread | {"call": call, "channel": channel}],
    } | fields


def host(*processes, name="node1", log=None, log_age=AGE - 1, grown=0, **fields):
    if log is not None:
        file = {"path": LOG, "size": max(grown, len(log)), "age": log_age, "grown": grown}
        fields["files"] = [file, *fields.get("files", [])]
        fields["tails"] = [{"path": LOG, "text": log}]
    known = {"version": 1, "host": name, "seconds": 3.0, "cpus": 16, "processes": processes}
    return Inspection.model_validate(known | fields)


def stack(*frames, language="native", states=(1,), **fields):
    """Each frame is a function's name, or a function, a file and a line."""
    named = [(frame,) if isinstance(frame, str) else frame for frame in frames]
    described = [dict(zip(("function", "file", "line"), each, strict=False)) for each in named]
    return {"language": language, "frames": described, "states": states} | fields


def printed(inspection):
    return f"{MARKER} {json.dumps(inspection.model_dump(exclude_defaults=True))}\n"


def analysed(*inspections, license_servers=(), **facts):
    """`facts` are the job's."""
    known = {"id": "7", "user": "ann", "state": "RUN", "phase": Phase.RUNNING, "queue": "normal"}
    known |= {"source": "bjobs", "seen_at": NOW, "cwd": "/proj", "run_seconds": AGE}
    job = Job(**known | {"hosts": tuple(each.host for each in inspections)} | facts)
    looks = (WaitGraph(Look(job, inspections, license_servers)),)
    analysis = Evidence(job, MESSAGES, asker="ann", counters=CATALOGUE, looks=looks).analysis
    assert told(analysis, "zh") != told(analysis, "en")
    return analysis


def findings(analysis):
    return analysis.faults + analysis.otherwise


def told(analysis, language="en"):
    """Put every text of an analysis into words."""
    texts = [*analysis.signs_of_work, *analysis.gaps, *(x.text for x in analysis.observations)]
    for finding in findings(analysis):
        texts += [finding.summary, finding.fix, *(proof.text for proof in finding.proofs)]
    nodes = list(analysis.waits)
    for node in nodes:
        texts += [node.who, node.waits_for]
        nodes += node.children
    return "\n".join(map(Wording(language), texts))


def kinds(analysis):
    return [finding.kind for finding in findings(analysis)]


def is_protected(analysis):
    return bool(analysis.signs_of_work) or not findings(analysis)[0].justifies_lost_work
